"""Who holds each place and thing, and who waits. It follows from the minds, so it is never stored.

Waiters stand in order of when they began to wait, the same order in every line. Two rules make that fair:

- Room is *kept* for those who wait for a named place or thing, as if they held it. So the longest waiter gets all that
  it needs as soon as the holders finish: nobody is overtaken for ever, and there is no cycle to deadlock on.
- A thing that appears, is freed or comes to match is *offered* down the line of those who wait for any such thing, to
  as many at a time as it could serve. If they take something else, or still have no plan, it goes on to the next.

Planners see the result in a resource's `taken`, and in marks on the rows of a table.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.declarations import CLAIMS, Layout
from retinue.model.errors import UsageError
from retinue.model.expr import Search
from retinue.model.refs import Free
from retinue.model.tables.table import Row, ThingId, rank_of
from retinue.model.tables.table_view import claimed_in_all, filter_of, unclaimed
from retinue.model.values import Keyed
from retinue.state.mind import Gone, Holding, Mind, Offer, Reservation, Spot, Ticket, Wait
from retinue.state.store import Address, Fresh, Store

Claims: TypeAlias = tuple[Reservation, ...]
_NOBODY = 0
_NONE_TAKEN = Keyed()


class _Line(Struct, gc=False):
    """Who waits for one spot, or for any of some things from one table."""

    tickets: list[Ticket] = []
    requests: dict[Ticket, Claims] = {}
    kinds: dict[Reservation, int] = {}
    """How many there are of each search, leaving out where from."""

    def set(self, ticket: Ticket, requests: Claims) -> None:
        """With no requests, the ticket leaves."""
        if before := self.requests.pop(ticket, ()):
            del self.tickets[bisect_left(self.tickets, ticket)]
        if requests:
            insort(self.tickets, ticket)
            self.requests[ticket] = requests
        for request, change in (*[(old, -1) for old in before], *[(new, 1) for new in requests]):
            if isinstance(search := request.ref, Search):
                _count(self.kinds, replace(request, ref=replace(search, origin=None, radius=None)), change)


class _Queue(_Line):
    """One place or thing."""

    holders: dict[int, Claims] = {}
    kept: dict[Ticket, Claims] = {}
    capacities: dict[int, int] = {}
    """How many of its members state each. Empty for a thing. After a patch, they may disagree."""
    is_changing_hands: bool = False
    """Whether room has come free in this batch, and has yet to go to the line."""

    def is_kept_for(self, instance: int, mode: str | None = None) -> bool:
        return instance in [at for _, at, of_mode in self.kept if mode is None or mode == of_mode]

    def marks(self, kept: Mapping[Ticket, Claims]) -> tuple[tuple[int, str, float], ...]:
        """For a thing's row."""
        marks = [(at, claim.field, claim.amount) for at, claims in self.holders.items() for claim in claims]
        if kept:
            marks += [(ticket[1], claim.field, claim.amount) for ticket, claims in kept.items() for claim in claims]
        return tuple(sorted(marks))

    @property
    def room(self) -> int:
        """Of a place: how many more it can take, beside its holders."""
        return max(self.capacities, default=1) - len(self.holders)


class _Standing(Struct, frozen=True, gc=False):
    """A mind, as the table last saw it."""

    holdings: tuple[Holding, ...] = ()
    waits: Mapping[str, Wait] = Keyed()
    held: Mapping[Spot, Claims] = Keyed()
    asked: Mapping[tuple[Spot | Address, Ticket], Claims] = Keyed()
    named: Claims = ()
    spots: tuple[Spot, ...] = ()


_NO_STANDING = _Standing()


class Reservations:
    def __init__(self, store: Store, minds: Mapping[int, Mind], tick: int) -> None:
        self._store, self._minds, self._tick = store, minds, tick
        self.taken: dict[Address, Keyed] = {}
        """The keys of each resource that are full for a newcomer. Each dict is replaced, so views can share it."""
        self.changed: set[Address] = set()
        """The resources of which `taken` has changed. Whoever wakes their watchers clears it."""
        self.concerned: set[int] = set()
        """Likewise, the instances for which something has changed that others do not see."""
        self.told: list[int] = []
        """Those of them to whom it has given news since the last batch."""
        self._queues: dict[Spot, _Queue] = {}
        self._lines: dict[Address, _Line] = {}
        self._standings: dict[int, _Standing] = {}
        self._unsettled: set[Spot] = set()
        self._open_places: set[Spot] = set()
        """Those with room and with a line."""
        for mind in minds.values():
            self._enter(mind)
        self._unsettled.update(self._queues)
        self.settle()

    def named_by(self, instance: int) -> Claims:
        """The places and things that it holds or waits for. Any thread may ask."""
        return self._standings.get(instance, _NO_STANDING).named

    def taken_for(self, mind: Mind, address: Address, full: Keyed) -> Keyed:
        """Those of a resource's full keys that are so for this NPC, which may be in the middle of its round."""
        own, at = set(), mind.instance
        for holding in mind.holdings:
            own.update([spot[2] for claim in holding.claims if (spot := claim.spot)[:2] == address])
        for spot in self._standings.get(at, _NO_STANDING).spots:
            if spot[:2] == address and (at in (queue := self._queues[spot]).holders or queue.is_kept_for(at)):
                own.add(spot[2])
        return full if own.isdisjoint(full) else Keyed({key: True for key in full if key not in own})

    def in_front_at(self, spot: Spot) -> tuple[list[int], list[int]]:
        """The instances that hold it, and those in line for whom room is kept."""
        queue = self._queues.get(spot) or _Queue()
        return sorted(queue.holders), [ticket[1] for ticket in queue.kept]

    def is_kept_in_full(self, instance: int, mode: str, request: Reservation) -> bool:
        if (queue := self._queues.get(request.spot)) is None:
            return False
        if request.capacity:
            return queue.is_kept_for(instance)
        return any(ticket[1:] == (instance, mode) and request in kept for ticket, kept in queue.kept.items())

    def refused(
        self, mind: Mind, mode: str, claims: Sequence[Reservation], beside: Sequence[Reservation] = ()
    ) -> Claims:
        """Those that the mode cannot have now. `beside` is what the NPC holds for other work, and cannot use twice."""
        held, others, full = _by_spot(mind.claims()), _by_spot(beside), set()
        for spot, wanted in _by_spot(claims).items():
            if not self._can_have(mind.instance, mode, spot, wanted, others.get(spot, ()), spot in held):
                full.add(spot)
        return tuple([claim for claim in claims if claim.spot in full]) if full else ()

    def _can_have(self, instance: int, mode: str, spot: Spot, wanted: Claims, beside: Claims, holds: bool) -> bool:
        capacity, queue = wanted[0].capacity, self._queues.get(spot)
        # An NPC's regions can share a place, but each waits its own turn for a thing.
        has_turn = holds or (queue is not None and queue.is_kept_for(instance, None if capacity else mode))
        if not has_turn and queue is not None:
            has_just_let_go = bool(queue.tickets) and instance in queue.holders
            if queue.is_changing_hands or has_just_let_go or queue.is_kept_for(instance):
                return False
            if capacity:
                return len(queue.holders) - (instance in queue.holders) + len(queue.kept) < capacity
        if capacity:
            return True
        if (row := self._row(spot)) is None or any(_clash(claim, other) for claim in wanted for other in beside):
            return False
        amounts = (*wanted, *[other for other in beside if other.field])
        return self._fits(spot, row, amounts, instance) and (
            has_turn or not self._is_owed_to_others(instance, mode, spot)
        )

    def _fits(self, spot: Spot, row: Row, claims: Claims, instance: int) -> bool:
        """Beside the marks of others."""
        layout = self._store.layouts[spot[1]]
        return all(
            (not field or field in layout.fields)
            and unclaimed(row, field, layout, instance)
            >= claimed_in_all([c.amount for c in claims if c.field == field])
            for field in {claim.field for claim in claims}
        )

    def _is_owed_to_others(self, instance: int, mode: str, spot: Spot) -> bool:
        """What is on offer is for those whose turn it is. Nor may a job that loops take its thing back for ever."""
        address, thing = spot[:2], spot[2]
        if (line := self._lines.get(address)) is None:
            return False
        if self._serving(line, address, thing):
            asked = self._standings.get(instance, _NO_STANDING).asked
            return not any(at == address and ticket[2] == mode and self._is_served(ticket) for at, ticket in asked)
        row: Any = self._row(spot)
        old = row if _is_marked(row, instance) else self._store.olds.get(address, {}).get(thing)
        freed = (tuple([mark for mark in row[CLAIMS] if mark[0] != instance]), *row[1:])
        return _is_marked(old, instance) and any(self._gain(kind, thing, old, freed) for kind in line.kinds)

    def follow(self, mind: Mind) -> None:
        """Catch up with a mind's claims and requests. What it lets go reaches those in line at the next `settle`."""
        if mind.holdings or mind.waits or mind.instance in self._standings:
            for spot in self._enter(mind):
                self._show(spot)

    def note_rows(self, address: Address, things: Iterable[ThingId], dropped: Iterable[ThingId]) -> None:
        """After things have been put or dropped."""
        for thing in dropped:
            for holder in queue.holders if (queue := self._queues.get((*address, thing))) else ():
                self._tell(self._minds[holder], Gone(*address, thing))
        for spot in self._queues.keys() & [(*address, thing) for thing in things] if self._queues else ():
            self._show(spot)
            for ticket in self._queues[spot].tickets:  # what else is kept for them depends on this
                self._unsettled.update(self._standings[ticket[1]].spots)
        self.settle()

    def begin_tick(self, tick: int) -> None:
        store, self._tick = self._store, tick
        for address, thing in store.expire(tick):
            self.note_rows(address, [thing], [thing])
        for address in sorted(store.fresh.keys() | (store.olds.keys() & self._lines.keys())):
            if line := self._lines.get(address):
                self._offer(line, address)
            else:
                del store.fresh[address]
        self.settle()
        store.changed, store.olds = store.olds, {}

    def _enter(self, mind: Mind) -> set[Spot]:
        """Returns the spots at which it stands otherwise than before."""
        at, before = mind.instance, self._standings.get(mind.instance, _NO_STANDING)
        if before.holdings == mind.holdings and before.waits == mind.waits:
            return set()
        if mind.holdings or mind.waits:
            self._standings[at] = now = _standing_of(mind)
        else:
            now = _NO_STANDING
            del self._standings[at]
        moved = set()
        for spot in {**before.held, **now.held}:
            if (claims := now.held.get(spot, ())) != (old := before.held.get(spot, ())):
                holders = self._queue_at(spot, old, claims).holders
                holders[at] = claims
                if not claims:
                    del holders[at]
                moved.add(spot)
        for key in {**before.asked, **now.asked}:
            place: Any = key[0]
            old, requests = before.asked.get(key, ()), now.asked.get(key, ())
            if len(place) == 3:
                self._queue_at(place, old, requests).set(key[1], requests)
                moved.add(place)
            elif requests != old:
                self._lines.setdefault(place, _Line()).set(key[1], requests)
                if not self._lines[place].tickets:
                    del self._lines[place]
        for spot in moved:
            queue = self._queues[spot]
            gone = [ticket for ticket in queue.kept if ticket[1] == at and ticket not in queue.requests]
            for ticket in gone:
                del queue.kept[ticket]
            if (gone or spot in before.held) and queue.tickets and at not in queue.holders:
                queue.is_changing_hands = True
                self.concerned.add(at)
            if queue.tickets or spot in self._open_places:
                self._unsettled.add(spot)
        return moved

    def _queue_at(self, spot: Spot, old: Claims, new: Claims) -> _Queue:
        if (queue := self._queues.get(spot)) is None:
            queue = self._queues[spot] = _Queue()
        for claims, change in ((old, -1), (new, 1)):
            if claims and claims[0].capacity:
                _count(queue.capacities, claims[0].capacity, change)
        return queue

    def _show(self, spot: Spot) -> None:
        """Bring `taken`, or the thing's row, up to date."""
        queue, address, key = self._queues[spot], spot[:2], spot[2]
        if (row := self._row(spot)) is not None:
            marks = queue.marks(queue.kept)
            if marks != row[CLAIMS]:
                self._store.change(address, {key: (marks, *row[1:])})
        else:
            taken = self.taken.get(address, _NONE_TAKEN)
            is_full = bool(queue.capacities) and (queue.is_changing_hands or len(queue.kept) >= queue.room)
            if is_full != (key in taken):
                self.taken[address] = Keyed(taken | {key: True} if is_full else {k: True for k in taken if k != key})
                self.changed.add(address)
                if not self.taken[address]:
                    del self.taken[address]
        if not (queue.holders or queue.tickets):
            del self._queues[spot]

    def _tell(self, mind: Mind, news: Gone | Offer) -> None:
        mind.inbox.append(news)
        self.told.append(mind.instance)
        self.concerned.add(mind.instance)

    def _row(self, spot: Spot) -> Row | None:
        return self._store.row(spot[:2], spot[2])

    def settle(self) -> None:
        """Keep room for those in front. It gives the same, in whatever order the minds were followed."""
        if not self._unsettled:
            return
        spots, self._unsettled = self._unsettled | self._open_places, set()
        self._open_places, shares = set(), Counter[Ticket]()
        for spot in sorted(spots & self._queues.keys(), key=repr):
            queue = self._queues[spot]
            kept = self._keep_places(spot, queue, shares) if queue.capacities else self._keep_thing(spot, queue)
            self.concerned.update([ticket[1] for ticket, _ in kept.items() ^ queue.kept.items()])
            queue.kept, queue.is_changing_hands = kept, False
            self._show(spot)

    def _keep_places(self, spot: Spot, queue: _Queue, shares: Counter[Ticket]) -> dict[Ticket, Claims]:
        """One that could use any of thirty beds has one of them kept, so that the others go to the others."""
        kept, room, occupants = dict[Ticket, Claims](), queue.room, set(queue.holders) if queue.room > 0 else set()
        for ticket in queue.tickets if room > 0 else ():
            self._open_places.add(spot)
            needs = self._standings[at := ticket[1]].waits[ticket[2]].needs or math.inf
            if shares[ticket] < needs and at not in occupants and self._could_be_served(ticket):
                kept[ticket] = queue.requests[ticket]
                shares[ticket] += 1
                occupants.add(at)
                if len(kept) == room:
                    break
        return kept

    def _keep_thing(self, spot: Spot, queue: _Queue) -> dict[Ticket, Claims]:
        kept = dict[Ticket, Claims]()
        if not queue.tickets or (row := self._row(spot)) is None:
            return kept
        marked = {mark[0] for mark in row[CLAIMS]} - queue.holders.keys()  # what was kept for them stays so
        row, layout = (queue.marks(kept), *row[1:]), self._store.layouts[spot[1]]
        rival = self._first_owed(spot, row)
        for ticket in filter(self._could_be_served, queue.tickets):
            if rival is not None and rival < ticket and ticket[1] not in marked:
                self._unsettled.add(spot)
                break
            if not self._fits(spot, row, requests := queue.requests[ticket], _NOBODY):
                # It keeps what is left, or those who want less would overtake it for ever.
                left = {
                    field: unclaimed(row, field, layout, _NOBODY)
                    for _, field, _ in row[CLAIMS]
                    if field in layout.fields
                }
                shares = [Reservation(spot[0], Free(*spot[1:], field), left[field]) for field in left if left[field]]
                return kept | {ticket: tuple(shares)} if shares else kept
            kept[ticket] = requests
            row = (queue.marks(kept), *row[1:])
        return kept

    def _could_be_served(self, ticket: Ticket) -> bool:
        """Nothing is kept for one that also waits for a thing which is not there, or of which there is too little."""
        requests = self._standings[ticket[1]].waits[ticket[2]].requests
        return all(
            (row := self._row(spot)) is not None and self._fits(spot, ((), *row[1:]), claims, _NOBODY)
            for spot, claims in _by_spot([request for request in requests if type(request.ref) is Free]).items()
        )

    def _first_owed(self, spot: Spot, row: Row) -> Ticket | None:
        """Of those who wait for any such thing: the first to whom this one is offered, or is about to be."""
        address, thing = spot[:2], spot[2]
        if (line := self._lines.get(address)) is None:
            return None
        olds = self._store.olds.get(address, {})
        wanting = (
            ticket
            for ticket in (line.tickets if thing in olds else ())
            if any(self._gain(request, thing, olds[thing], row) for request in line.requests[ticket])
        )
        return min(self._serving(line, address, thing), default=None) or next(wanting, None)

    def _serving(self, line: _Line, address: Address, thing: ThingId) -> dict[Ticket, float]:
        """Those who have yet to answer its offer."""
        fresh = self._store.fresh.get(address, {}).get(thing)
        offers = fresh.serving if fresh else ()
        return {t: amount for t, amount in offers if t in line.requests and self._is_served(t)}

    def _is_served(self, ticket: Ticket) -> bool:
        return (wait := self._minds[ticket[1]].waits.get(ticket[2])) is not None and wait.served

    def _offer(self, line: _Line, address: Address) -> None:
        store = self._store
        fresh = store.fresh.setdefault(address, {})
        for thing, old in store.olds.get(address, {}).items():
            if any(self._gain(kind, thing, old, store.row(address, thing)) for kind in line.kinds):
                before = fresh.get(thing) or Fresh(old)
                fresh[thing] = Fresh(before.was, serving=before.serving)
        for thing in sorted(fresh, key=rank_of):
            fresh[thing].serving = list(self._serving(line, address, thing).items())
            for ticket in self._walk(line, thing, fresh[thing], store.row(address, thing)):
                mind, mode = self._minds[ticket[1]], ticket[2]
                mind.waits[mode] = replace(mind.waits[mode], served=True)
                self._tell(mind, Offer(mode, address[1], thing))
            if not fresh[thing].serving:
                del fresh[thing]
        if not fresh:
            del store.fresh[address]

    def _walk(self, line: _Line, thing: ThingId, fresh: Fresh, row: Row | None) -> Iterator[Ticket]:
        """Take the thing further down the line, and yield those whom it serves."""
        promised, gains = claimed_in_all([amount for _, amount in fresh.serving]), dict[Reservation, float]()
        if not any(self._gain(kind, thing, fresh.was, row) for kind in line.kinds):
            return
        for at in range(bisect_right(line.tickets, fresh.passed), len(line.tickets)):
            for request in line.requests[ticket := line.tickets[at]]:
                if request not in gains:
                    gains[request] = self._gain(request, thing, fresh.was, row)
            met = next(filter(gains.get, line.requests[ticket]), None)
            if met is not None and not (self._minds[ticket[1]].dormant or self._is_served(ticket)):
                if promised and (promised == math.inf or promised + met.amount > gains[met]):
                    return
                promised += met.amount
                fresh.serving.append((ticket, met.amount))
                yield ticket
            fresh.passed = ticket

    def _gain(self, request: Reservation, thing: ThingId, old: Row | None, row: Row | None) -> float:
        """How much of the thing there is for the request, if that is enough and more than before; otherwise 0."""
        layout = self._store.layouts[request.ref.fact]
        supply = _supply(request, thing, row, layout, self._tick)
        return supply if supply >= request.amount and supply > _supply(request, thing, old, layout, self._tick) else 0


def _supply(request: Reservation, thing: ThingId, row: Row | None, layout: Layout, now: int) -> float:
    search = request.ref
    assert isinstance(search, Search)
    try:
        if row is None or not filter_of(search.where, layout).passes(thing, row, now):
            return 0
        if search.radius is not None and math.dist(search.origin, row[layout.position_column]) > search.radius:
            return 0
        return unclaimed(row, request.field, layout, _NOBODY)
    except (UsageError, LookupError, TypeError, ValueError, ArithmeticError):  # such a mode waits out its cooldown
        return 0


def _standing_of(mind: Mind) -> _Standing:
    held, asked = _by_spot(named := mind.claims()), dict[tuple[Spot | Address, Ticket], Claims]()
    spots = list(held)
    for mode, wait in mind.waits.items():
        for request in wait.requests:
            spot, is_search = request.spot, isinstance(request.ref, Search)
            key = spot[:2] if is_search else spot, (wait.since, mind.instance, mode)
            asked[key] = (*asked.get(key, ()), request)
            if not is_search:
                named.append(request)
                spots.append(spot)
    return _Standing(mind.holdings, mind.waits.copy(), held, asked, tuple(named), tuple(spots))


def _by_spot(claims: Iterable[Reservation]) -> dict[Spot, Claims]:
    grouped: dict[Spot, list[Reservation]] = {}
    for claim in claims:
        grouped.setdefault(claim.spot, []).append(claim)
    return {spot: tuple(group) for spot, group in grouped.items()}


def _clash(claim: Reservation, other: Reservation) -> bool:
    """Whether one NPC cannot have both, whatever there is of the thing."""
    return not (claim.field and other.field) and not (claim.reusable and other.reusable)


def _is_marked(row: Row | None, instance: int) -> bool:
    return row is not None and any(mark[0] == instance for mark in row[CLAIMS])


def _count(counts: dict[Any, int], item: Any, change: int) -> None:
    counts[item] = counts.get(item, 0) + change
    if not counts[item]:
        del counts[item]
