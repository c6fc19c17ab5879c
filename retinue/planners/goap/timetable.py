"""Taking steps with a clock: the waits that they need, the conditions that they miss, and why no plan is on time."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.actions import open_rules, ticks_for
from retinue.model.clock import NOW
from retinue.model.conditions import first_unmet, in_words
from retinue.model.effects import after, resolved
from retinue.model.expr import Compare, Condition, Search
from retinue.model.reads import Read, distinct, read, reads_by_value
from retinue.model.steps import Step
from retinue.model.timing import Miss, carried, fewest_of, is_timed, miss_at, miss_during, rates_of, ticks_until
from retinue.model.view import View, view_of
from retinue.model.waiting import Wait
from retinue.planners.goap.relaxing import Relaxation
from retinue.planners.goap.task import Job
from retinue.planners.protocol import Query
from retinue.planners.results import NoPlan, Plan

_MOST_OBSTACLES, _MOST_SEARCHES = 64, 16


class Stop(Struct, eq=False):
    """Where some steps lead."""

    facts: View
    jobs: tuple[Job, ...]
    """Those that are left."""
    steps: tuple[Step, ...] = ()
    cost: float = 0

    @property
    def tick(self) -> int:
        return self.facts.untracked[NOW]  # type: ignore[no-any-return]


class _Setback(NamedTuple):
    stop: Stop
    step: Step | None
    """None for the goal."""
    miss: Miss


class Timetable:
    def __init__(
        self, relaxation: Relaxation, query: Query, jobs: tuple[Job, ...] = (), waits: Sequence[Wait] = ()
    ) -> None:
        self._waits = waits or relaxation.waits
        self._relaxation, self._query, self.start = relaxation, query, Stop(view_of(query.facts), jobs)
        self.wanted: set[tuple[str, str]] = set()
        """The facts with a rate that have held a step up, with "<" if it wanted less and ">" if more."""
        self.too_late = math.inf
        """A tick at which a plan has ended past its deadline."""
        self._setbacks: dict[object, tuple[_Setback, _Setback]] = {}
        """For each step and condition, the earliest and the cheapest. Any other has only been longer on its way."""
        self._obstacles: dict[Condition, None] = {}
        """The other conditions that have stopped a step."""

    def on_time(self, plan: Plan) -> Plan | None:
        """The same plan with the waits that it needs, if that is all that it needs."""
        if (end := self.follow(plan.steps)) is None:
            return None
        has_waits = len(end.steps) > len(plan.steps)
        return replace(plan, steps=end.steps, cost=end.cost, optimal=False) if has_waits else plan

    def follow(self, steps: Iterable[Step]) -> Stop | None:
        stop: Stop | None = self.start
        for step in steps:
            stop = stop and self.take(stop, step)
        return stop and self.finish(stop)

    def take(self, stop: Stop, step: Step) -> Stop | None:
        action, args, under_way = self._relaxation.actions[step.name], step.args, self._query.under_way
        rules = open_rules(action, args)
        if under_way and not stop.steps and under_way[0] == step.call:
            ticks = under_way[1]
        elif (ready := self._when_met(stop, step, rules.requires)) is not None:
            stop, ticks = ready, ticks_for(action, ready.facts, args)
        else:
            return None
        if (miss := miss_during(rules.during, stop.facts, args, ticks)) is not None:
            self._note(_Setback(stop, step, miss))
            return None
        if (cost := action.cost_in(stop.facts, args)) == math.inf:
            return None
        jobs = list(stop.jobs)
        for job in {step.call, (step.name, None)}.intersection(jobs):
            jobs.remove(job)
        facts = after(resolved(rules.effects, stop.facts, args), carried(stop.facts, ticks))
        return Stop(facts, tuple(jobs), (*stop.steps, step), stop.cost + cost)

    def finish(self, stop: Stop) -> Stop | None:
        return None if stop.jobs else self._when_met(stop, None, self._query.goal)

    def _when_met(self, stop: Stop, step: Step | None, conditions: Sequence[Condition]) -> Stop | None:
        """The same stop, or one that has waited for those of a step or of the goal."""
        facts, args, waits = stop.facts, step.args if step else (), self._waits
        if (unmet := first_unmet([c for c in conditions if not is_timed(c, facts, args)], facts, args)) is not None:
            self._obstacles[unmet] = None
            return None
        if (miss := miss_at(conditions, facts, args, max([wait.at_most for wait in waits], default=0))) is None:
            return stop
        self._note(_Setback(stop, step, miss))
        if waits and (ticks := ticks_until(miss.needs, facts, miss.patience)) is not None:
            cost, name = min([(wait.cost_of(ticks), wait.name) for wait in waits if wait.at_most >= ticks])
            return Stop(carried(facts, ticks), stop.jobs, (*stop.steps, Step(name)), stop.cost + cost)
        is_last = step is None or (not args and (step.name, None) in stop.jobs)
        if is_last and miss.unmet.names == {NOW} and miss.lateness > 0:
            self.too_late = min(self.too_late, stop.tick)
        return None

    def _note(self, setback: _Setback) -> None:
        (unmet := setback.miss.unmet).evaluate(probe := setback.miss.facts.apart())
        ways = unmet.op[0] if type(unmet) is Compare and unmet.op[0] in "<>" else "<>"
        self.wanted |= {(name, way) for name in rates_of(probe) if name != NOW and name in probe.seen for way in ways}
        key = setback.step and setback.step.call, unmet
        known = [*self._setbacks.get(key, ()), setback]
        self._setbacks[key] = min(known, key=lambda each: each.stop.tick), min(known, key=lambda each: each.stop.cost)

    def _failures(self) -> list[_Setback]:
        """Those that no wait could mend."""
        setbacks = {id(setback): setback for pair in self._setbacks.values() for setback in pair}.values()
        return [each for each in setbacks if (each.miss.early or math.inf) > each.miss.patience]

    def refusal(self) -> NoPlan:
        """It names the narrowest miss, of those that were nearest to the goal."""
        goal = " and ".join(filter(None, [in_words(self._query.goal), *[name for name, _ in self.start.jobs]]))
        if not (failures := self._failures()):
            return NoPlan(f"no plan for {goal}: none works as time passes", goal, reads=self.causes())
        stop, step, miss = min(failures, key=self._distance_from_success)
        way = f"after {', '.join(map(str, stop.steps[-8:]))}, " * bool(stop.steps)
        why, chain = f"no plan for {goal}: {way}{step or 'the goal'} needs {miss}", (str(step),) * bool(step)
        fact = min(miss.unmet.names & rates_of(miss.facts).keys(), default=NOW)
        return NoPlan(why, goal, chain, fact, str(miss.unmet), miss.facts.read(fact), self.causes())

    def _distance_from_success(self, setback: _Setback) -> tuple[int, float]:
        stop, step, miss = setback
        if step is None:
            return 0, abs(miss.lateness or math.inf)
        writes = self._relaxation.actions[step.name].writes
        is_last = (step.name, None) in stop.jobs or any(not need.names.isdisjoint(writes) for need in self._query.goal)
        return 1 if is_last else 2, abs(miss.lateness or math.inf)

    def causes(self) -> tuple[Read, ...]:
        facts, declared = self.start.facts, self._query.declared
        reads = fewest_of([cause for setback in self._failures() for cause in setback.miss.causes(facts)])
        obstacles = islice((unmet for unmet in self._obstacles if unmet.is_data), _MOST_OBSTACLES)
        reads += [read(unmet, False) for unmet in obstacles if not unmet.holds(facts)]
        others = [ref for ref in facts.seen if type(ref) is str and not (declared[ref].rate or declared[ref].table)]
        searches = islice((ref for ref in facts.seen if isinstance(ref, Search)), _MOST_SEARCHES)  # a thing may come
        return distinct(reads + reads_by_value([*others, *searches], facts, declared))
