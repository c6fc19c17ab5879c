"""What NPCs have in common: shared facts, tables, claims and squads."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from retinue.deciding.queues import Queues
from retinue.model.declarations import Declaration, Layout
from retinue.model.tables.table import Table
from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.state.crowd import Crowd
from retinue.state.mind import Lease, Mind
from retinue.state.scopes import scope_of, shared_value, squad_scope
from retinue.state.tables import Address


class SharedFacts:
    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self.published: Mapping[Address, Table] | None = None
        """During a batch, the tables as it found them. Its rounds see alike, so one more awake changes nothing."""
        self.queues = Queues()
        self.members: Counter[str] = Counter()
        """How many NPCs each squad has, by scope. The default squad is not counted."""
        self.emptied: set[str] = set()
        for mind in crowd.minds.values():
            self.queues.update(mind)
            self.join(mind)

    def join(self, mind: Mind) -> None:
        if mind.squad:
            self.members[squad_scope(mind.squad)] += 1

    def leave(self, mind: Mind) -> None:
        if mind.squad:
            self.members[scope := squad_scope(mind.squad)] -= 1
            if not self.members[scope]:
                del self.members[scope]
                self.emptied.add(scope)

    def view(self, mind: Mind, declarations: Iterable[Declaration], latest: bool = True) -> dict[str, Value]:
        crowd, values = self._crowd, dict[str, Value]()
        tables = crowd.tables.current if latest or self.published is None else self.published
        leases = crowd.tables.leases.get(mind.instance, ())
        for declaration in declarations:
            scope, name = scope_of(declaration, mind), declaration.name
            if declaration.table is not None:
                values[name] = view_of_table(declaration, scope, tables, crowd.tick, mind.instance, leases)
            elif declaration.places:
                values[name] = self.queues.taken_for(mind, scope, name)
            else:
                values[name] = shared_value(declaration, crowd.shared.get(scope, {}))
        return values


def view_of_table(
    declaration: Declaration, scope: str, tables: Mapping[Address, Table], now: int, npc: int, leases: Iterable[Lease]
) -> TableView:
    rules, name = declaration.table, declaration.name
    assert rules is not None
    held = tuple([lease.thing for lease in leases if lease.table == name and lease.scope == scope]) if leases else ()
    return TableView(tables.get((scope, name)) or _empty(rules.layout), rules, now, npc, held)


@lru_cache(256)
def _empty(layout: Layout) -> Table:
    return Table(layout)
