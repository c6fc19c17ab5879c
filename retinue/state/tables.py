"""All of a game's tables, with the claims on their rows, and the versions on which open queries plan."""

from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from typing import Any, NamedTuple, Self, TypeAlias

from msgspec import Struct

from retinue.model.declarations import CLAIMS, FIRST_FIELD, SEEN_AT, Declaration, Layout
from retinue.model.packing import convert
from retinue.model.tables.table import Row, Table, ThingId, rank_of
from retinue.model.values import Value, is_point
from retinue.state.inputs import Put
from retinue.state.lines import Fresh, Line, Ticket
from retinue.state.mind import Gone, Lease, Mind, Want

Address: TypeAlias = tuple[str, str]
"""A table's scope and name."""
Olds: TypeAlias = dict[Address, dict[ThingId, Row | None]]


class Pin(NamedTuple):
    """The tables as they were when a query was committed."""

    query: int
    tables: dict[Address, Table]
    leases: tuple[Lease, ...]


class _Stored(Struct, array_like=True):
    layouts: dict[str, Layout]
    tables: list[tuple[Address, Value]]
    olds: list[tuple[Address, Value]]
    fresh: list[tuple[Address, list[tuple[Value, Fresh]]]]
    leases: dict[int, tuple[Lease, ...]]
    versions: list[tuple[Address, Value]]
    """Those that are pinned, newest first, each as its differences from the one before."""
    pins: list[tuple[int, str, int, list[int], tuple[Lease, ...]]]


class Tables:
    def __init__(self) -> None:
        self.layouts: dict[str, Layout] = {}
        self.current: dict[Address, Table] = {}
        self.pins: dict[int, dict[str, Pin]] = {}
        """By instance and mode."""
        self.told: list[int] = []
        """The instances to which it has given news since the last batch."""
        self.changed: Olds = {}
        """The rows that changed between the start of the last tick and the start of this one, as they were."""
        self._olds: Olds = {}
        self._names: dict[str, set[str]] = {}
        self.leases: dict[int, tuple[Lease, ...]] = {}
        """By instance: those that are marked on the rows."""
        self._fresh: dict[Address, dict[ThingId, Fresh]] = {}
        self._lines: dict[Address, Line] | None = None
        self._tickets: dict[int, dict[tuple[Address, Ticket], tuple[Want, ...]]] = {}
        self._expiries: list[tuple[int, Address, Any, ThingId]] = []
        self._expiring: set[tuple[Address, ThingId]] = set()

    def has_scope(self, scope: str) -> bool:
        return scope in self._names

    def of(self, scope: str) -> dict[str, Table]:
        return {name: self.current[scope, name] for name in sorted(self._names.get(scope, ()))}

    def bring(self, address: Address, rows: Iterable[tuple[ThingId, Row]]) -> None:
        """A whole table, which a loaded NPC has with it."""
        self._install(address, Table(self.layouts[address[1]], rows))

    def declare(self, name: str, layout: Layout) -> None:
        """Stored rows keep the fields that are still there, and can hold what they held."""
        before, self.layouts[name] = self.layouts.get(name), layout
        for address in [address for address in self.current if address[1] == name] if before else ():
            old = self.current[address]
            self._install(address, Table(layout, ((t, migrated(row, old.layout, layout)) for t, row in old.items())))
            self._olds.pop(address, None)
            self._fresh.pop(address, None)
            for pin in (pin for pins in self.pins.values() for pin in pins.values() if address in pin.tables):
                pin.tables[address] = self.current[address]

    def put(self, put: Put, now: int, minds: Mapping[int, Mind]) -> None:
        address, layout = (put.scope, put.table), self.layouts[put.table]
        if (table := self.current.get(address)) is None:
            self._install(address, table := Table(layout))
        rows: dict[ThingId, Row | None] = {}
        for thing, fields in put.rows:
            old = table.get(thing)
            seen_at = 0 if not layout.forget_after else now if put.seen or old is None else old[SEEN_AT]
            rows[thing] = None if fields is None else (old[CLAIMS] if old else (), seen_at, *fields)
            if fields is None and old is not None:
                self._tell_holders(address, thing, old, minds)
            elif layout.forget_after:
                self._expire_at(seen_at + layout.forget_after, address, thing)
        self._change(address, rows)

    def forget(self, scope: str) -> None:
        for name in self._names.pop(scope, ()):
            for by_address in (self.current, self._olds, self._fresh):
                by_address.pop((scope, name), None)

    def begin_tick(self, tick: int, minds: Mapping[int, Mind]) -> None:
        self._expire(tick, minds)
        self.changed, self._olds = self._olds, {}
        lines = self.lines_of(minds)
        for address in sorted(self._fresh.keys() | (self.changed.keys() & lines.keys())):
            fresh = self._fresh.pop(address, {})
            if line := lines.get(address):
                self.told += line.serve(fresh, self.current[address], self.changed.get(address, {}), minds, tick)
                if fresh:
                    self._fresh[address] = fresh

    def follow(self, mind: Mind) -> None:
        """Catch up with a mind's claims and its places in line, and drop the versions that it no longer plans on."""
        leases = tuple([lease for holding in mind.holdings for lease in holding.leases])
        if leases != (before := self.leases.get(mind.instance, ())):
            self._mark_claims(mind.instance, before, leases)
        if self._lines is not None and (mind.waits or mind.instance in self._tickets):
            self._queue(mind, self._lines)
        if pins := self.pins.pop(mind.instance, None):
            pins = {mode: pin for mode, pin in pins.items() if mind.open_query(mode, pin.query) is not None}
            if pins:
                self.pins[mind.instance] = pins

    def owes_a_turn(self, instance: int, address: Address, thing: ThingId, now: int) -> bool:
        """Whether the NPC has just let the thing go, and those in line have yet to have their chance."""

        def was_held(row: Row | None) -> bool:
            return row is not None and any(claim[0] == instance for claim in row[CLAIMS])

        if (line := (self._lines or {}).get(address)) is None:
            return False
        if (fresh := self._fresh.get(address, {}).get(thing)) and was_held(fresh.was):
            return any(ticket[1] != instance for ticket, _ in fresh.serving)
        old = self._olds.get(address, {}).get(thing)
        return was_held(old) and line.would_want(thing, old, self.current[address], now)

    def pin(self, mind: Mind, mode: str, query: int, addresses: Iterable[Address]) -> None:
        tables = {address: self.current[address] for address in addresses if address in self.current}
        self.pins.setdefault(mind.instance, {})[mode] = Pin(query, tables, self.leases.get(mind.instance, ()))

    def _install(self, address: Address, table: Table) -> None:
        self.current[address] = table
        self._names.setdefault(address[0], set()).add(address[1])
        for thing, row in table.items() if table.layout.forget_after else ():
            self._expire_at(row[SEEN_AT] + table.layout.forget_after, address, thing)

    def _change(self, address: Address, rows: Mapping[ThingId, Row | None]) -> None:
        table, olds = self.current[address], self._olds.setdefault(address, {})
        for thing in rows:
            if thing not in olds:
                olds[thing] = table.get(thing)
        self.current[address] = table.changed(rows)

    def _tell_holders(self, address: Address, thing: ThingId, row: Row, minds: Mapping[int, Mind]) -> None:
        for holder in dict.fromkeys(claim[0] for claim in row[CLAIMS]):
            minds[holder].inbox.append(Gone(*address, thing))
            self.told.append(holder)

    def _mark_claims(self, instance: int, before: tuple[Lease, ...], leases: tuple[Lease, ...]) -> None:
        self.leases[instance] = leases
        if not leases:
            del self.leases[instance]
        for address, thing in {((lease.scope, lease.table), lease.thing) for lease in {*before} ^ {*leases}}:
            if address in self.current and (row := self.current[address].get(thing)) is not None:
                own = [
                    (instance, o.field, o.amount) for o in leases if (o.scope, o.table, o.thing) == (*address, thing)
                ]
                claims = tuple(sorted([claim for claim in row[CLAIMS] if claim[0] != instance] + own))
                if claims != row[CLAIMS]:
                    self._change(address, {thing: (claims, *row[1:])})

    def lines_of(self, minds: Mapping[int, Mind]) -> dict[Address, Line]:
        """They follow from the minds, so they are not stored."""
        if self._lines is None:
            self._lines = {}
            for mind in minds.values():
                self._queue(mind, self._lines)
        return self._lines

    def _queue(self, mind: Mind, lines: dict[Address, Line]) -> None:
        tickets: dict[tuple[Address, Ticket], tuple[Want, ...]] = {}
        for mode, wait in mind.waits.items():
            for want in wait.wants:
                key = (want.scope, want.table), (wait.since, mind.instance, mode)
                tickets[key] = (*tickets.get(key, ()), want)
        if tickets != (before := self._tickets.pop(mind.instance, {})):
            for address, ticket in before:
                lines[address].leave(ticket)
                if not lines[address]:
                    del lines[address]
            for (address, ticket), wants in tickets.items():
                lines.setdefault(address, Line()).join(ticket, wants)
        if tickets:
            self._tickets[mind.instance] = tickets

    def _expire_at(self, tick: int, address: Address, thing: ThingId) -> None:
        if (address, thing) not in self._expiring:
            self._expiring.add((address, thing))
            heappush(self._expiries, (tick, address, rank_of(thing), thing))

    def _expire(self, tick: int, minds: Mapping[int, Mind]) -> None:
        due = []
        while self._expiries and self._expiries[0][0] <= tick:
            due.append(heappop(self._expiries)[1:])
        for address, _, thing in sorted(due):
            self._expiring.remove((address, thing))
            table = self.current.get(address)
            if table is not None and (row := table.get(thing)) and (lifetime := table.layout.forget_after):
                if row[SEEN_AT] + lifetime > tick:
                    self._expire_at(row[SEEN_AT] + lifetime, address, thing)
                else:
                    self._tell_holders(address, thing, row, minds)
                    self._change(address, {thing: None})

    def stored(self) -> _Stored:
        pinned = [(instance, mode, pin) for instance, by_mode in self.pins.items() for mode, pin in by_mode.items()]
        distinct = dict.fromkeys(version for _, _, pin in pinned for version in pin.tables.items())
        numbers = {version: at for at, version in enumerate(sorted(distinct, key=lambda item: -item[1].version))}
        pins = [(i, mode, pin.query, [numbers[v] for v in pin.tables.items()], pin.leases) for i, mode, pin in pinned]
        newer, versions = self.current.copy(), []
        for address, table in numbers:
            versions.append((address, (newer.get(address) or Table(table.layout)).changes_to(table)))
            newer[address] = table
        return _Stored(
            self.layouts,
            [(address, table.shards) for address, table in self.current.items()],
            list(self._olds.items()),
            [(address, list(fresh.items())) for address, fresh in self._fresh.items()],
            self.leases,
            versions,
            pins,
        )

    @classmethod
    def restored(cls, plain: object) -> Self:
        tables, stored = cls(), convert(plain, _Stored)
        tables.layouts, tables.leases = stored.layouts, stored.leases
        tables._olds = {address: dict(olds) for address, olds in stored.olds}
        tables._fresh = {address: dict(fresh) for address, fresh in stored.fresh}
        for address, shards in stored.tables:
            rows = (row for shard in shards for row in shard.items())
            tables._install(address, Table(stored.layouts[address[1]], rows))
        newer, versions = tables.current.copy(), []
        for address, changes in stored.versions:
            table = newer.get(address) or Table(stored.layouts[address[1]])
            newer[address] = table.branched(changes) if table is tables.current.get(address) else table.changed(changes)
            versions.append((address, newer[address]))
        for instance, mode, query, numbers, leases in stored.pins:
            tables.pins.setdefault(instance, {})[mode] = Pin(query, dict(versions[n] for n in numbers), leases)
        return tables


def migrated(row: Row, old: Layout, new: Layout) -> Row:
    values = []
    for field, default in zip(new.fields, new.defaults, strict=True):
        value = row[old.columns[field]] if field in old.fields else default
        fits = is_point(value, len(default)) if field == new.position else Declaration(field, default).can_hold(value)
        values.append(value if fits else default)
    return (*row[:FIRST_FIELD], *values)
