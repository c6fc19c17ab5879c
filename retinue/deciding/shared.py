"""What NPCs have in common, as each of them sees it: shared facts, tables, places, squads and capacity."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from retinue.machines.machine import Chart
from retinue.model.declarations import Declaration, Layout
from retinue.model.refs import Used, store
from retinue.model.tables.table import Table
from retinue.model.tables.table_view import TableView, claimed_in_all
from retinue.model.values import Keyed, Value
from retinue.state.crowd import Crowd
from retinue.state.mind import EXECUTING, READY, Holding, Mind, Reservation
from retinue.state.settings import Settings
from retinue.state.store import Address, scope_of, shared_value, squad_scope

_Common: TypeAlias = tuple[dict[str, Value], list[tuple[Address, Keyed]], list[Declaration]]
"""What all the members of a squad see alike; the places that are full; and the tables."""


class Published(NamedTuple):
    """What a batch's rounds can change, as the batch found it."""

    tables: Mapping[Address, Table]
    taken: Mapping[Address, Keyed]
    common: dict[tuple[int, str], _Common]


class SharedFacts:
    def __init__(self, crowd: Crowd) -> None:
        self._crowd, self._reservations = crowd, crowd.reservations
        self.published: Published | None = None
        self.members = Counter(squad_scope(mind.squad) for mind in crowd.minds.values() if mind.squad)
        """How many NPCs each squad has, by scope. The default squad is not counted."""
        self.emptied: set[str] = set()

    def join(self, mind: Mind) -> None:
        if mind.squad:
            self.members[squad_scope(mind.squad)] += 1

    def leave(self, mind: Mind) -> None:
        if mind.squad:
            self.members[scope := squad_scope(mind.squad)] -= 1
            if not self.members[scope]:
                del self.members[scope]
                self.emptied.add(scope)

    def publish(self) -> Published:
        """A batch's rounds see alike, so that one more NPC awake changes nothing."""
        self.published = Published(self._crowd.store.tables.copy(), self._reservations.taken.copy(), {})
        return self.published

    def view(self, mind: Mind, declarations: Sequence[Declaration], latest: bool = True) -> dict[str, Value]:
        """Do not change what it returns."""
        crowd, reservations, published = self._crowd, self._reservations, None if latest else self.published
        tables, taken, known = published or (crowd.store.tables, reservations.taken, {})
        if (common := known.get(key := (id(declarations), mind.squad))) is None:
            common = known[key] = self._common(mind, declarations, taken)
        values, full, of_tables = common
        own = reservations.named_by(mind.instance)
        for declaration in of_tables:
            table = tables.get((scope_of(declaration, mind), declaration.name))
            values = values | {declaration.name: view_of_table(declaration, table, crowd.tick, mind.instance, own)}
        for address, keys in full if own or mind.holdings else ():
            if (seen := reservations.taken_for(mind, address, keys)) is not keys:
                values = values | {address[1]: seen}
        return values

    def _common(self, mind: Mind, declarations: Sequence[Declaration], taken: Mapping[Address, Keyed]) -> _Common:
        values, full, facts = dict[str, Value](), [], self._crowd.store.facts
        for declaration in declarations:
            if declaration.table is not None:
                continue
            address = scope, name = scope_of(declaration, mind), declaration.name
            if not declaration.places:
                values[name] = shared_value(declaration, facts.get(scope, {}))
            elif (keys := taken.get(address)) is None:
                values[name] = declaration.default
            else:
                values[name] = keys
                full.append((address, keys))
        return values, full, [declaration for declaration in declarations if declaration.table]


def view_of_table(
    declaration: Declaration, table: Table | None, now: int, npc: int = 0, own: Sequence[Reservation] = ()
) -> TableView:
    rules, name = declaration.table, declaration.name
    assert rules is not None
    held = tuple([claim.thing for claim in own if claim.ref.fact == name]) if own else ()
    return TableView(table or _empty(rules.layout), rules, now, npc, held)


def held_beside(holdings: Iterable[Holding], chart: Chart, path: str) -> list[Reservation]:
    """The things that an NPC's other work is going to use. A mode that has ended only has amounts still to take."""
    nodes = chart.nodes
    return [
        claim
        for holding in holdings
        if holding.mode != path
        for claim in holding.claims
        if claim.field
        or (not claim.capacity and holding.mode in nodes and nodes[holding.mode].runs_beside(nodes[path]))
    ]


def without(values: Mapping[str, Value], beside: Sequence[Reservation], uses_up: bool) -> dict[str, Value]:
    """With those claims counted as used, since an NPC sees all its own as free."""
    values = dict(values)
    for claim in beside:
        if (name := claim.ref.fact) in values and (claim.field or uses_up or not claim.reusable):
            used = claim.field == "" or claimed_in_all([other.amount for other in beside if other.ref == claim.ref])
            store(values, Used(name, claim.thing, claim.field), used)
    return values


@lru_cache(256)
def _empty(layout: Layout) -> Table:
    return Table(layout)


class Usage(NamedTuple):
    contexts: float = 0
    trees: float = 0
    commands: float = 0

    def plus(self, other: "Usage", sign: int = 1) -> "Usage":
        return Usage(*(mine + sign * theirs for mine, theirs in zip(self, other, strict=True)))


UNLIMITED = Usage(math.inf, math.inf, math.inf)


def limits_of(settings: Settings) -> Usage:
    limits = (settings.max_contexts, settings.max_trees, settings.max_commands)
    return Usage(*(math.inf if limit is None else limit for limit in limits))


def usage_of(mind: Mind, new_trees: int = 0) -> Usage:
    """A tree holds a command slot from start to end, so a plan never stalls between its steps.

    It shares that slot with a cancelled command, as it waits for that one to close before it issues its own.
    """
    if mind.dormant and mind.lapsed:
        return Usage()
    running = [active for active in mind.active.values() if active.phase is EXECUTING]
    of_steps = {active.run.command for active in running if active.run is not None}
    cancelled = sum(command.is_unwanted for command in mind.commands.values())
    of_hooks = len(mind.commands.keys() - of_steps) - cancelled
    trees = len(running) + new_trees
    has_context = any(active.phase is not READY for active in mind.active.values())
    return Usage(has_context, trees, of_hooks + max(trees, cancelled))
