"""What NPCs have in common: shared facts and tables, and the versions of them on which open queries plan.

A dict of facts and a table are both replaced, never changed. So a version is pinned by keeping it.
"""

from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from typing import Any, NamedTuple, Self, TypeAlias

from msgspec import Struct

from retinue.machines.outline import SharedOutline
from retinue.model.declarations import CLAIMS, FIRST_FIELD, SEEN_AT, Declaration, Layout
from retinue.model.packing import convert
from retinue.model.tables.table import Row, Table, ThingId, rank_of
from retinue.model.values import Value, is_point
from retinue.state.deltas import Delta, delta_between, edited, is_bulky
from retinue.state.inputs import Put, Shared
from retinue.state.mind import Holding, Mind, Ticket

WORLD = "world"


def squad_scope(squad: str) -> str:
    return f"squad {squad}"


def npc_scope(mind: Mind) -> str:
    return f"npc {mind.instance}"


def scope_of(declaration: Declaration, mind: Mind) -> str:
    return scope_for(declaration.shared, mind)


def scope_for(known_by: str | None, mind: Mind) -> str:
    return WORLD if known_by == WORLD else squad_scope(mind.squad) if known_by == "squad" else npc_scope(mind)


def shared_value(declaration: Declaration, values: Mapping[str, Value]) -> Value:
    """The default stands in for a fact that was never shared, or that a patch has given another type."""
    value = values.get(declaration.name, declaration.default)
    return value if declaration.is_like_default(value) else declaration.default


def scopes_in_reach(mind: Mind) -> tuple[str, ...]:
    return WORLD, squad_scope(mind.squad), npc_scope(mind)


Address: TypeAlias = tuple[str, str]
"""The scope and the name of a fact or a table."""
Olds: TypeAlias = dict[Address, dict[ThingId, Row | None]]


class Pin(NamedTuple):
    """What an NPC shared with others, and what it held, when its query was committed."""

    query: int
    values: dict[str, Any]
    """By name. What has never been shared or put is left out."""
    holdings: tuple[Holding, ...]


class Fresh(Struct, array_like=True):
    """A thing on its way down the line of those who wait for such things."""

    was: Value
    """Its row before the change that made it worth offering."""
    passed: Ticket = (0, 0, "")
    serving: list[tuple[Ticket, float]] = []
    """Those who have yet to answer, and how much each would take."""


class _Version(Struct, array_like=True):
    """Whole, or as a delta from an earlier one. The present tables come before the first."""

    whole: Value = None
    """None and a fact's value, or a table's name and shards."""
    earlier: int = 0
    delta: Delta | None = None


class _Stored(Struct, array_like=True):
    facts: dict[str, dict[str, Value]]
    layouts: dict[str, Layout] = {}
    tables: list[tuple[Address, Value]] = []
    olds: list[tuple[Address, Value]] = []
    fresh: list[tuple[Address, list[tuple[Value, Fresh]]]] = []
    versions: list[_Version] = []
    pins: list[tuple[int, str, int, dict[str, int], tuple[Holding, ...]]] = []


class Store:
    def __init__(self) -> None:
        self.facts: dict[str, dict[str, Value]] = {}
        """By scope."""
        self.layouts: dict[str, Layout] = {}
        self.tables: dict[Address, Table] = {}
        self.pins: dict[int, dict[str, Pin]] = {}
        """By instance and mode."""
        self.olds: Olds = {}
        """The rows that have changed since the start of this tick, as they were."""
        self.changed: Olds = {}
        """The same, for the tick before."""
        self.fresh: dict[Address, dict[ThingId, Fresh]] = {}
        self._names: dict[str, set[str]] = {}
        self._expiries: list[tuple[int, Address, Any, ThingId]] = []
        self._expiring: set[tuple[Address, ThingId]] = set()

    def has_scope(self, scope: str) -> bool:
        return scope in self.facts or scope in self._names

    def tables_of(self, scope: str) -> dict[str, Table]:
        return {name: self.tables[scope, name] for name in sorted(self._names.get(scope, ()))}

    def row(self, address: Address, thing: ThingId) -> Row | None:
        return None if (table := self.tables.get(address)) is None else table.get(thing)

    def values_for(self, mind: Mind, shared: Iterable[SharedOutline | Declaration]) -> dict[str, Any]:
        values = {}
        for fact in shared:
            scope, name = scope_for(fact.shared, mind), fact.name
            if (table := self.tables.get((scope, name))) is not None:
                values[name] = table
            elif name in (facts := self.facts.get(scope, ())):
                values[name] = facts[name]  # type: ignore[call-overload]
        return values

    def share(self, shared: Shared) -> None:
        facts = self.facts.get(shared.scope, {})
        facts = self.facts[shared.scope] = facts | shared.changes | edited(facts, shared.edits)
        for name in shared.unset:
            facts.pop(name, None)

    def put(self, put: Put, now: int) -> list[ThingId]:
        """Returns the things that were there, and are dropped."""
        address, layout = (put.scope, put.table), self.layouts[put.table]
        if (table := self.tables.get(address)) is None:
            self._install(address, table := Table(layout))
        rows: dict[ThingId, Row | None] = {}
        for thing, fields in put.rows:
            old = table.get(thing)
            seen_at = 0 if not layout.forget_after else now if put.seen or old is None else old[SEEN_AT]
            rows[thing] = None if fields is None else (old[CLAIMS] if old else (), seen_at, *fields)
            if fields is not None and layout.forget_after:
                self._expire_at(seen_at + layout.forget_after, address, thing)
        self.change(address, rows)
        return [thing for thing, row in rows.items() if row is None and table.get(thing) is not None]

    def change(self, address: Address, rows: Mapping[ThingId, Row | None]) -> None:
        table, olds = self.tables[address], self.olds.setdefault(address, {})
        for thing in rows:
            if thing not in olds:
                olds[thing] = table.get(thing)
        self.tables[address] = table.changed(rows)

    def bring(self, address: Address, rows: Iterable[tuple[ThingId, Row]]) -> None:
        """A whole table, which a loaded NPC has with it."""
        self._install(address, Table(self.layouts[address[1]], rows))

    def declare(self, name: str, layout: Layout) -> None:
        """Stored rows keep the fields that are still there, and can hold what they held."""
        before, self.layouts[name] = self.layouts.get(name), layout
        for address in [address for address in self.tables if address[1] == name] if before else ():
            old = self.tables[address]
            self._install(address, Table(layout, ((t, migrated(row, old.layout, layout)) for t, row in old.items())))
            self.olds.pop(address, None)
            self.fresh.pop(address, None)
        if before:
            self._unpin(name)

    def forget(self, scope: str) -> None:
        self.facts.pop(scope, None)
        for name in self._names.pop(scope, ()):
            for by_address in (self.tables, self.olds, self.fresh):
                by_address.pop((scope, name), None)

    def expire(self, tick: int) -> list[tuple[Address, ThingId]]:
        """Drop the things that have not been seen for too long, and say which."""
        due, dropped = [], []
        while self._expiries and self._expiries[0][0] <= tick:
            due.append(heappop(self._expiries)[1:])
        for address, _, thing in sorted(due):
            self._expiring.remove((address, thing))
            if (row := self.row(address, thing)) and (lifetime := self.layouts[address[1]].forget_after):
                if row[SEEN_AT] + lifetime > tick:
                    self._expire_at(row[SEEN_AT] + lifetime, address, thing)
                else:
                    dropped.append((address, thing))
                    self.change(address, {thing: None})
        return dropped

    def pin(self, mind: Mind, mode: str, query: int, shared: Iterable[SharedOutline]) -> None:
        self.pins.setdefault(mind.instance, {})[mode] = Pin(query, self.values_for(mind, shared), mind.holdings)

    def drop_closed_pins(self, minds: Iterable[Mind]) -> None:
        for mind in minds:
            pins = self.pins.pop(mind.instance, {})
            if pins := {mode: pin for mode, pin in pins.items() if mind.open_query(mode, pin.query) is not None}:
                self.pins[mind.instance] = pins

    def _unpin(self, name: str) -> None:
        """The queries that have pinned it will plan on the present instead."""
        for pins in self.pins.values():
            for mode in [mode for mode, pin in pins.items() if name in pin.values]:
                del pins[mode]

    def _install(self, address: Address, table: Table) -> None:
        self.tables[address] = table
        self._names.setdefault(address[0], set()).add(address[1])
        for thing, row in table.items() if table.layout.forget_after else ():
            self._expire_at(row[SEEN_AT] + table.layout.forget_after, address, thing)

    def _expire_at(self, tick: int, address: Address, thing: ThingId) -> None:
        if (address, thing) not in self._expiring:
            self._expiring.add((address, thing))
            heappush(self._expiries, (tick, address, rank_of(thing), thing))

    def stored(self) -> _Stored:
        """Each pinned version is stored once for all its queries."""
        values: list[Any] = list(self.tables.values())
        numbers = {id(value): at for at, value in enumerate(values)}
        latest: dict[object, int] = {table.history: at for at, table in enumerate(values)}
        latest |= {name: at for at, (_, name) in enumerate(self.tables)}
        versions = []

        def number_of(name: str, value: Any) -> int:
            if id(value) not in numbers:
                lineage = value.history if isinstance(value, Table) else name
                earlier = latest.get(lineage, latest.get(name))
                delta = None if earlier is None or not is_bulky(value) else delta_between(name, values[earlier], value)
                whole = (name, value.shards) if isinstance(value, Table) else (None, value)
                versions.append(_Version(whole) if delta is None else _Version(None, earlier or 0, delta))
                numbers[id(value)] = latest[lineage] = latest[name] = len(values)
                values.append(value)
            return numbers[id(value)]

        pins = [
            (instance, mode, pin.query, {name: number_of(name, pin.values[name]) for name in pin.values}, pin.holdings)
            for instance, by_mode in self.pins.items()
            for mode, pin in by_mode.items()
        ]
        tables = [(address, table.shards) for address, table in self.tables.items()]
        fresh = [(address, list(things.items())) for address, things in self.fresh.items()]
        return _Stored(self.facts, self.layouts, tables, list(self.olds.items()), fresh, versions, pins)

    @classmethod
    def restored(cls, plain: object) -> Self:
        store, stored = cls(), convert(plain, _Stored)

        def table_of(name: str, shards: Value) -> Table:
            return Table(stored.layouts[name], (row for shard in shards for row in shard.items()))

        store.facts, store.layouts = stored.facts, stored.layouts
        store.olds = {address: dict(olds) for address, olds in stored.olds}
        store.fresh = {address: dict(fresh) for address, fresh in stored.fresh}
        for address, shards in stored.tables:
            store._install(address, table_of(address[1], shards))
        values: list[Any] = [table.branched() for table in store.tables.values()]
        for version in stored.versions:
            if version.delta is not None:
                values.append(version.delta.applied_to(values[version.earlier]))
            else:
                values.append(version.whole[1] if version.whole[0] is None else table_of(*version.whole))
        values[: len(store.tables)] = store.tables.values()
        for instance, mode, query, numbers, holdings in stored.pins:
            pinned = {name: values[number] for name, number in numbers.items()}
            store.pins.setdefault(instance, {})[mode] = Pin(query, pinned, holdings)
        return store


def migrated(row: Row, old: Layout, new: Layout) -> Row:
    values = []
    for field, default in zip(new.fields, new.defaults, strict=True):
        value = row[old.columns[field]] if field in old.fields else default
        fits = is_point(value, len(default)) if field == new.position else Declaration(field, default).can_hold(value)
        values.append(value if fits else default)
    return (*row[:FIRST_FIELD], *values)
