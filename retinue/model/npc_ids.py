"""An NPC's id: the game's own string or integer."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from retinue.model.errors import UsageError, suggest
from retinue.model.values import Keep, freeze

if TYPE_CHECKING:  # a game has ids of one type, and should not have to narrow a union at each use
    NpcId: TypeAlias = Any
else:
    NpcId = int | str


def checked_npc_id(given: object) -> NpcId:
    try:
        npc = freeze(given, Keep.NONE)
    except UsageError as error:
        raise UsageError(f"an NPC's id is a string or an integer, and {given!r:.80} will not do: {error}") from None
    if type(npc) not in (int, str):
        raise UsageError(f"an NPC's id is a string or an integer, not {given!r:.80}")
    return npc


def unknown_npc(npc: object, known: Iterable[NpcId]) -> UsageError:
    return UsageError(f"there is no NPC {npc!r}. {suggest(npc, known)}")


def stream_name(seed: int, npc: NpcId, born: int) -> str:
    """What an NPC's random streams are seeded from. No string id can give an integer's."""
    return f"{seed}{'/' if type(npc) is str else '#'}{npc}/{born}"
