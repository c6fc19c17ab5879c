"""How the page writes NPCs, values and everything else that it can show.

A name is always text, since a browser would round a large integer. A *subject* is a kind and a name, as in "npc:ada",
"mode:combat/engage" or "thing:bed[2] of squad red".
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice

from retinue.model.commands import NpcId
from retinue.model.expr import Search
from retinue.model.values import Value
from retinue.state.mind import Mind, Reservation
from retinue.state.store import WORLD, squad_scope

INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")
_LONGEST_TEXT = 50_000
_MOST_ITEMS = 5_000


def npc_name(npc: NpcId) -> str:
    """A string that could be taken for another id stands in double quotes."""
    is_ambiguous = type(npc) is str and (not npc or npc.startswith('"') or INTEGER.fullmatch(npc))
    return f'"{npc}"' if is_ambiguous else str(npc)


def npc_of(name: str) -> NpcId:
    return int(name) if INTEGER.fullmatch(name) else name[1:-1] if name.startswith('"') else name


def npc_subject(npc: NpcId) -> str:
    return f"npc:{npc_name(npc)}"


@lru_cache(4096)
def innermost(modes: tuple[str, ...]) -> tuple[str, ...]:
    """Those with none inside them, which is how an NPC's state is named. Parallel regions have one each."""
    return tuple(sorted({*modes} - {path.rpartition("/")[0] for path in modes}))


def owner_in_words(scope: str, minds: Mapping[int, Mind]) -> str:
    """What tells a squad's or an NPC's own things from others of the same name."""
    if scope in (WORLD, squad_scope("")):
        return ""
    kind, _, which = scope.partition(" ")
    return f" of {npc_name(minds[int(which)].npc)}" if kind == "npc" and int(which) in minds else f" of {scope}"


def table_subject(table: str, owner: str) -> str:
    return f"table:{table}{owner}"


def thing_subject(table: str, thing: Value, owner: str) -> str:
    return f"thing:{table}[{thing!r}]{owner}"


def claim_subject(claim: Reservation, minds: Mapping[int, Mind]) -> str:
    owner = owner_in_words(claim.scope, minds)
    if isinstance(claim.ref, Search):
        return table_subject(claim.source, owner)
    return f"thing:{claim}{owner}" if claim.capacity else thing_subject(claim.source, claim.thing, owner)


def value_in_words(value: Value) -> str:
    """In full, unless it is vast. Then it says what is left out."""
    if isinstance(value, dict | tuple) and len(value) > _MOST_ITEMS:
        head = dict(islice(value.items(), _MOST_ITEMS)) if isinstance(value, dict) else value[:_MOST_ITEMS]
        return f"{_within_limit(repr(head))} and {len(value) - _MOST_ITEMS:,} more items"
    return _within_limit(repr(value))


def _within_limit(text: str) -> str:
    over = len(text) - _LONGEST_TEXT
    return text if over <= 0 else f"{text[:_LONGEST_TEXT]}… and {over:,} more characters"
