"""Reading `tick(only=...)`: whose turn it is."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from retinue.model.errors import UsageError
from retinue.model.npc_ids import NpcId, unknown_npc
from retinue.runtime.npc import Npc
from retinue.state.crowd import Crowd

Movers: TypeAlias = Npc | NpcId | Iterable[Npc | NpcId] | None


def instances_of(only: Movers, npcs: Mapping[Any, Npc], turn_based: bool) -> tuple[int, ...]:
    if not turn_based:
        raise UsageError("tick(only=...) is for turns; open the runtime with turn_based=True")
    named = only if isinstance(only, Iterable) and not isinstance(only, str) else [only]
    return tuple(sorted({_instance_of(npc, npcs) for npc in named}))


def clocks_of(only: tuple[int, ...] | None, npcs: Mapping[Any, Npc], crowd: Crowd) -> dict[Npc, int]:
    """The coming tick for each NPC that moves in it, less the turns that were others'."""
    minds = [crowd.minds[instance] for instance in ([npc.instance for npc in npcs.values()] if only is None else only)]
    return {npcs[m.npc]: crowd.tick + 1 - m.turns_sat_out - (crowd.named_turns - m.turns_seen) for m in minds}


def _instance_of(npc: object, npcs: Mapping[Any, Npc]) -> int:
    if isinstance(npc, Npc):
        if npcs.get(npc.id) is not npc:
            raise UsageError(f"{npc.id} has been removed" if npc.removed else f"{npc.id} is another runtime's NPC")
        return npc.instance
    try:
        return npcs[npc].instance
    except KeyError:
        raise unknown_npc(npc, npcs) from None
    except TypeError:
        raise UsageError(f"only= takes an NPC, its id, or a list of them, not {npc!r:.80}") from None
