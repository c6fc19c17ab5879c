"""Looking at the sleepers whose facts may have left their bands, to wake them or to give them new ones.

A look is far cheaper than a round, and comes once in a tick, when all the reports are in.
"""

from collections.abc import Mapping, Sequence

from retinue.deciding.bands import Limits
from retinue.deciding.guards import Leeway, holds
from retinue.deciding.waking import Sleeper, Waker
from retinue.model.rates import NEVER
from retinue.model.values import Value
from retinue.model.view import View
from retinue.state.crowd import Column, Crowd
from retinue.state.store import scope_of, shared_value


class Lookout:
    def __init__(self, waker: Waker, sleepers: Mapping[int, Sleeper], crowd: Crowd) -> None:
        self._waker, self._sleepers, self._crowd, self._unsure = waker, sleepers, crowd, waker.unsure

    def note_column(self, column: Column, limits: Limits, values: Sequence[Value]) -> None:
        """Before its values are stored."""
        fact = column.fact
        if not limits.is_current:
            self._seat(fact, column.instances, limits)
        for at in limits.strays(values):
            self._unsure.add(instance := column.instances[at])
            if fact in self._sleepers[instance].watched and (column.drifting or values[at] != column.facts[at][fact]):
                self._waker.wake(instance)
        for at, mind in column.drifting:  # most corrections leave it in its band until the look that is set already
            if mind.drifts and (sleeper := self._sleepers.get(mind.instance)) is not None:
                ticks = NEVER if sleeper.next_look is None else sleeper.next_look - 1 - (self._crowd.tick + 1)
                if not limits.lows[at] <= mind.drifts[fact].rate.carry(values[at], ticks) <= limits.highs[at]:
                    self._unsure.add(mind.instance)

    def _seat(self, fact: str, instances: tuple[int, ...], limits: Limits) -> None:
        for at, sleeper in enumerate(map(self._sleepers.get, instances)):
            if sleeper is not None:  # or it is dormant
                leeway = sleeper.leeway = sleeper.leeway or Leeway()
                if leeway.sit(fact, limits, at):
                    leeway.pin(sleeper.watched, self._crowd.facts_of(sleeper.mind))
                    self._unsure.add(sleeper.mind.instance)
        limits.is_current = True

    def look(self, only: set[int] | None) -> None:
        """Before a batch's rounds. If `only` some are to play one, the others can wait."""
        waker, tick, facts = self._waker, self._crowd.tick, View({})
        self._unsure.update(waker.looks.pop(tick, ()))
        instances, woken = (self._unsure.copy(), waker.woken) if only is None else (self._unsure & only, only)
        self._unsure -= instances
        for sleeper in filter(None, map(self._sleepers.get, instances)):
            mind, guards, leeway = sleeper.mind, sleeper.guards or {}, sleeper.leeway
            if (is_woken := mind.instance in woken) and not (sleeper.selection and sleeper.selection.guards):
                continue
            values = mind.facts_at(tick) if mind.drifts else mind.facts
            facts.untracked = values = values | self._shared_values(sleeper) if sleeper.watched_shared else values
            if not (leeway and leeway.still_fits(guards, values)):
                if is_woken:  # it will have new guards, so all that matters is whether its selection stands
                    if not holds(sleeper.selection.guards, facts):  # type: ignore[union-attr]
                        waker.unsettle(sleeper)
                    elif mind.drifts:  # the tick may have no time for it
                        self._unsure.add(mind.instance)
                    continue
                leeway = sleeper.leeway = leeway or Leeway()
                if not leeway.fit(guards, facts, sleeper.watched):
                    waker.unsettle(sleeper)
                    continue
                if sleeper.watched_shared:
                    waker.watch_shared(sleeper)
            if mind.drifts:
                waker.look_again(sleeper, self._first_tick_outside(sleeper, leeway))

    def _shared_values(self, sleeper: Sleeper) -> dict[str, Value]:
        stored, declared = self._crowd.store.facts, sleeper.chart.facts
        return {
            name: shared_value(declared[name], stored.get(scope_of(declared[name], sleeper.mind), {}))
            for name, _ in sleeper.watched_shared
        }

    def _first_tick_outside(self, sleeper: Sleeper, leeway: Leeway) -> int | None:
        """At the earliest, for a fact with a rate."""
        mind, ends = sleeper.mind, []
        for name, drift in (mind.drifts or {}).items():
            band = leeway.bands.get(name)
            if band and (ticks := drift.rate.ticks_within(mind.facts[name], band.low, band.high)) is not None:
                ends.append(drift.since + ticks)
        return max(min(ends), self._crowd.tick) + 1 if ends else None
