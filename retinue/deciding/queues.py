"""Who holds each shared place, and who waits for it. It is worked out from the minds, so it is never stored.

Waiters stand in order of when they began to wait, the same order in every queue. A place is free for an NPC if its
holders and the waiters ahead of that NPC leave room. So the longest waiter is first everywhere, and gets all that it
needs as soon as the holders finish: nobody is overtaken for ever, and there is no cycle to deadlock on.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from retinue.model.values import Keyed, Value
from retinue.state.mind import Mind, Place

Ticket: TypeAlias = tuple[int, int]
"""The tick at which an NPC began to wait, and its instance."""
Standing: TypeAlias = dict[Place, Ticket | None]
"""An NPC's places: None for one that it holds, and its ticket for one that it waits for."""


_NONE = Keyed()


@dataclass(slots=True)
class _Line:
    holders: set[int] = field(default_factory=set)
    queue: list[Ticket] = field(default_factory=list)


def standing_of(mind: Mind) -> Standing:
    standing: Standing = {}
    for wait in sorted(mind.waits.values(), key=lambda wait: -wait.since):
        standing |= dict.fromkeys(wait.places, (wait.since, mind.instance))
    for holding in mind.holdings:
        standing |= dict.fromkeys(holding.places)
    return standing


class Queues:
    def __init__(self) -> None:
        self._lines: dict[Place, _Line] = {}
        self._standings: dict[int, Standing] = {}
        self._taken: dict[tuple[str, str], dict[Value, bool]] = {}
        """The keys that are full for a newcomer. Each dict is replaced, never changed, so views can share it."""
        self._granted: Counter[Place] = Counter()
        """Places given out since the last `update`. Views leave them out, so that all of a tick's rounds see alike."""

    def taken_for(self, mind: Mind, scope: str, fact: str) -> dict[Value, bool]:
        """The keys that are full for this NPC. `mind` may be ahead of the queues, in the middle of its round."""
        taken = self._taken.get((scope, fact), _NONE)
        before = self._standings.get(mind.instance, {})
        if not (before or mind.waits or mind.holdings):
            return taken
        now = standing_of(mind)
        free = {
            place.key
            for place in before | now
            if place.key in taken and (place.scope, place.fact) == (scope, fact) and self._has_room(place, before, now)
        }
        return Keyed({key: True for key in taken if key not in free}) if free else taken

    def has_room_for_newcomer(self, place: Place) -> bool:
        return self._has_room(place, {}, {})

    def in_front_at(self, place: Place) -> tuple[list[int], list[int]]:
        """The instances that hold the place, and those in line for whom its remaining room is kept."""
        line = self._lines.get(place) or _Line()
        return sorted(line.holders), [at for _, at in line.queue[: max(place.places - len(line.holders), 0)]]

    def grant(self, mind: Mind) -> None:
        before = self._standings.get(mind.instance, {})
        held = {place for holding in mind.holdings for place in holding.places}
        self._granted.update(place for place in held if before.get(place, False) is not None)

    def filled_just_now(self, mind: Mind) -> list[Place]:
        """The places that others have filled earlier in this tick."""
        before, now = self._standings.get(mind.instance, {}), standing_of(mind)
        return [place for place, count in self._granted.items() if not self._has_room(place, before, now, count)]

    def any_filled_just_now(self, mind: Mind, places: Iterable[Place]) -> bool:
        before, now = self._standings.get(mind.instance, {}), standing_of(mind)
        return any(not self._has_room(p, before, now, self._granted[p]) for p in places if p in self._granted)

    def _has_room(self, place: Place, before: Standing, now: Standing, granted: int = 0) -> bool:
        if place in now and now[place] is None:
            return True
        line = self._lines.get(place) or _Line()
        ticket, old = now.get(place), before.get(place)
        holders = len(line.holders) - (place in before and old is None)
        ahead = len(line.queue) if ticket is None else bisect_left(line.queue, ticket)
        ahead -= old is not None and (ticket is None or old < ticket)
        return holders + granted + ahead < place.places

    def update(self, mind: Mind) -> list[tuple[Place, bool, list[int]]]:
        """Catch up with a mind. For each change: the place, whether newcomers see it, and who else may."""
        self._granted.clear()
        before, now = self._standings.pop(mind.instance, {}), standing_of(mind)
        if now:
            self._standings[mind.instance] = now
        changes = []
        for place in before | now:
            if before.get(place, False) != now.get(place, False):
                line = self._lines.setdefault(place, _Line())
                if place in before:
                    _step_out(line, mind, before[place])
                if place in now:
                    _step_in(line, mind, now[place])
                room = place.places - len(line.holders)
                concerned = [at for _, at in line.queue[max(room - 2, 0) : max(room + 2, 0)]]
                if place not in now and len(line.queue) >= room:  # it left unaware of those who joined in this tick
                    concerned.append(mind.instance)
                changes.append((place, self._mark(place, line), concerned))
        return changes

    def _mark(self, place: Place, line: _Line) -> bool:
        if not line.holders and not line.queue:
            del self._lines[place]
        taken = self._taken.get((place.scope, place.fact), {})
        if (len(line.holders) + len(line.queue) >= place.places) == (place.key in taken):
            return False
        taken = dict(taken)
        if taken.pop(place.key, None) is None:
            taken[place.key] = True
        self._taken[place.scope, place.fact] = Keyed(taken)
        if not taken:
            del self._taken[place.scope, place.fact]
        return True


def _step_in(line: _Line, mind: Mind, ticket: Ticket | None) -> None:
    if ticket is None:
        line.holders.add(mind.instance)
    else:
        insort(line.queue, ticket)


def _step_out(line: _Line, mind: Mind, ticket: Ticket | None) -> None:
    if ticket is None:
        line.holders.remove(mind.instance)
    else:
        del line.queue[bisect_left(line.queue, ticket)]
