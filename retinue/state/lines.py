"""The line of modes that wait for things from one table, and whom each new thing serves.

A thing that appears, is freed or comes to match walks down the line. It is offered to as many at a time as it could
serve. If they take something else, or still have no plan, it goes on to the next.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.declarations import Layout
from retinue.model.errors import UsageError
from retinue.model.tables.table import Row, Table, ThingId, rank_of
from retinue.model.tables.table_view import claimed_in_all, filter_of, unclaimed
from retinue.model.values import Value
from retinue.state.mind import Mind, Offer, Want

Ticket: TypeAlias = tuple[int, int, str]
"""The tick at which a mode began to wait, its NPC's instance, and its path."""


class Fresh(Struct, array_like=True):
    """A thing on its way down the line."""

    was: Value
    """Its row before the change that made it worth offering."""
    passed: Ticket = (0, 0, "")
    serving: list[tuple[Ticket, float]] = []
    """Those who have yet to answer, and how much each would take."""


class Line:
    def __init__(self) -> None:
        self._tickets: list[Ticket] = []
        self._wants: dict[Ticket, tuple[Want, ...]] = {}
        self._kinds: Counter[Want] = Counter()
        """The wants, leaving out where from."""

    def __bool__(self) -> bool:
        return bool(self._tickets)

    def join(self, ticket: Ticket, wants: tuple[Want, ...]) -> None:
        insort(self._tickets, ticket)
        self._wants[ticket] = wants
        self._kinds.update(map(_kind, wants))

    def leave(self, ticket: Ticket) -> None:
        del self._tickets[bisect_left(self._tickets, ticket)]
        for kind in map(_kind, self._wants.pop(ticket)):
            self._kinds[kind] -= 1
            if not self._kinds[kind]:
                del self._kinds[kind]

    def serve(
        self,
        fresh: dict[ThingId, Fresh],
        table: Table,
        olds: Mapping[ThingId, Row | None],
        minds: Mapping[int, Mind],
        now: int,
    ) -> Iterator[int]:
        """`olds` are the changed things' rows as they were. It yields the instances to which it makes an offer."""
        for thing, old in olds.items():
            if self.would_want(thing, old, table, now):
                serving = fresh[thing].serving if thing in fresh else []
                fresh[thing] = Fresh(fresh[thing].was if thing in fresh else old, serving=serving)
        for thing in sorted(fresh, key=rank_of):
            yield from self._walk(thing, fresh[thing], table, minds, now)
            if not fresh[thing].serving:
                del fresh[thing]

    def would_want(self, thing: ThingId, old: Row | None, table: Table, now: int) -> bool:
        """Whether the change from that row has made it of use to someone."""
        return any(_gain(kind, thing, old, table, now) for kind in self._kinds)

    def _walk(self, thing: ThingId, fresh: Fresh, table: Table, minds: Mapping[int, Mind], now: int) -> Iterator[int]:
        fresh.serving = [
            (t, amount) for t, amount in fresh.serving if t in self._wants and minds[t[1]].waits[t[2]].served
        ]
        promised = claimed_in_all([amount for _, amount in fresh.serving])
        gains: dict[Want, float] = {}
        if not self.would_want(thing, fresh.was, table, now):
            return
        for at in range(bisect_right(self._tickets, fresh.passed), len(self._tickets)):
            _, instance, mode = ticket = self._tickets[at]
            for want in self._wants[ticket]:
                if want not in gains:
                    gains[want] = _gain(want, thing, fresh.was, table, now)
            mind, want_met = minds[instance], next(filter(gains.get, self._wants[ticket]), None)
            if want_met is not None and not (mind.dormant or mind.waits[mode].served):
                if promised and (promised == math.inf or promised + want_met.need.amount > gains[want_met]):
                    return
                promised += want_met.need.amount
                fresh.serving.append((ticket, want_met.need.amount))
                mind.waits[mode] = replace(mind.waits[mode], served=True)
                mind.inbox.append(Offer(mode, want_met.table, thing))
                yield instance
            fresh.passed = ticket


def _kind(want: Want) -> Want:
    return want if want.search.radius is None else Want(want.scope, replace(want.search, origin=None, radius=None))


def _gain(want: Want, thing: ThingId, old: Row | None, table: Table, now: int) -> float:
    """How much of the thing there is for this want, if that is enough and more than before; otherwise 0."""
    supply = _supply(want, thing, table.get(thing), table.layout, now)
    return supply if supply >= want.need.amount and supply > _supply(want, thing, old, table.layout, now) else 0


def _supply(want: Want, thing: ThingId, row: Row | None, layout: Layout, now: int) -> float:
    search = want.search
    try:
        if row is None or not filter_of(search.where, layout).passes(thing, row, now):
            return 0
        if (
            search.radius is not None
            and math.dist(search.origin, row[layout.columns[layout.position or ""]]) > search.radius
        ):
            return 0
        return unclaimed(row, want.need.field, layout, 0)
    except (UsageError, LookupError, TypeError, ValueError, ArithmeticError):  # such a want waits out its cooldown
        return 0
