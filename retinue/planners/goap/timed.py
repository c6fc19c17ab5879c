"""Planning against the clock.

A plan is first found with time left out, by the usual searches. Most such plans are on time, and then nothing more is
done. One that is not gives the measure for a second search, in which each state has its own clock.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import accumulate, count

from retinue.model.conditions import first_unmet
from retinue.model.steps import Step
from retinue.model.timing import rates_of
from retinue.model.view import View, view_of
from retinue.model.waiting import Wait
from retinue.planners.goap.demand import Demand
from retinue.planners.goap.relaxing import Relaxation
from retinue.planners.goap.schemas import Args, Schema
from retinue.planners.goap.states import GROWTH, WIDTH
from retinue.planners.goap.task import Job
from retinue.planners.goap.timetable import Stop, Timetable
from retinue.planners.protocol import Query
from retinue.planners.results import OutOfBudget, Plan, Result
from retinue.planners.simulation import ReadSet, simulate

_EXPANSIONS_PER_TRY = 10
_TRIES_FOR_A_CHEAPER_PLAN = 200
_MORE_STEPS = 8
"""A plan may have so many, and twice those of the one that left time out."""
_MOST_VISITS = 16
"""To one state, at different times or with different needs."""
_SHORT_PLAN = 6
"""The search keeps close to a longer one, and may then miss the cheapest."""
_NOISE = 1e-6
_DONE = -1


class TimedSearch:
    def __init__(self, relaxation: Relaxation, query: Query, jobs: tuple[Job, ...]) -> None:
        self._relaxation, self._query, self._timetable = relaxation, query, Timetable(relaxation, query, jobs)
        self._facts, self._tries_left = view_of(query.facts), query.budget // _EXPANSIONS_PER_TRY
        self._has_more_things = self._is_cut_short = False

    def run(self, first: Plan | None, as_things_stand: Callable[[], Result]) -> Result:
        """`first` has left time out, and `as_things_stand` plans with the clock stopped."""
        timetable, steps = self._timetable, first.steps if first else ()
        best = timetable.on_time(first) if first else None
        if first and best:
            if best.cost <= first.cost + _NOISE:
                return best
            self._tries_left = min(self._tries_left, _TRIES_FOR_A_CHEAPER_PLAN)
        width, demand = WIDTH, Demand(self._relaxation, self._query, steps)
        while self._tries_left > 0:
            wanted, bound = timetable.wanted.copy(), best.cost - _NOISE if best else math.inf
            best = self._plan(self._search(steps, width, bound, wanted, demand)) or best
            if not demand.has_grown() and timetable.wanted == wanted:  # or there are more steps to try
                if best or not self._has_more_things or width > WIDTH:
                    break
                width *= GROWTH
        is_unproved = self._has_more_things or self._is_cut_short or self._tries_left <= 0
        if not best and is_unproved and (other := as_things_stand()):
            best = self._plan(timetable.follow(other.steps))
        if best or self._tries_left > 0:
            return best or timetable.refusal()
        return OutOfBudget(self._query.budget, timetable.causes())

    def _search(
        self, first: Sequence[Step], width: int, bound: float, wanted: set[tuple[str, str]], demand: Demand
    ) -> Stop | None:
        """Cheapest first. After its priority, an entry has how many steps of the guide it has matched."""
        relaxation, timetable, order = self._relaxation, self._timetable, count(1)
        schemas, state = relaxation.relevant(self._query, timetable.start.jobs, needs := {name for name, _ in wanted})
        demand.attend_to(state)
        guide = first if len(first) > _SHORT_PLAN else ()
        costs = [moment.cost() for moment in simulate(guide, self._facts.apart(), relaxation.untimed)]
        to_come = [*accumulate(reversed(costs), initial=0.0)][::-1]
        frontier: list[tuple[float, float, int, int, int, Stop]] = [(0, 0, 0, 0, 0, timetable.start)]
        reached: dict[object, list[Stop]] = {}
        while frontier:
            *_, matched, stop = heappop(frontier)
            if matched == _DONE:
                return stop
            rivals = reached.setdefault((stop.jobs, *[stop.facts.untracked[name] for name in state]), [])
            if stop.tick > timetable.too_late or any(_outdoes(rival, stop, wanted) for rival in rivals):
                continue
            if (end := timetable.finish(stop)) is not None and end.cost < bound and not self._is_padded(end, first):
                heappush(frontier, (end.cost, 0, end.tick, next(order), _DONE, end))
            if len(stop.steps) >= 2 * len(first) + _MORE_STEPS or len(rivals) >= _MOST_VISITS + len(guide):
                self._is_cut_short = True
                continue
            rivals.append(stop)
            useful = demand.among([schema.action.name for schema in schemas], stop, needs)
            for child in self._children(stop, [schema for schema in schemas if schema.action.name in useful], width):
                if child.cost < bound:
                    at = matched + (matched < len(guide) and relaxation.are_alike(child.steps[-1], guide[matched]))
                    heappush(frontier, (child.cost + to_come[at], to_come[at], child.tick, next(order), at, child))
        return None

    def _is_padded(self, end: Stop, first: Sequence[Step]) -> bool:
        """Whether a step that the first plan did without only passes time: standing about would do as well."""
        start, relaxation = self._timetable.start, self._relaxation
        steps = [step for step in end.steps if step.name in relaxation.actions]
        added = Counter([step.name for step in steps]) - Counter([step.name for step in first])
        patient = Timetable(relaxation, self._query, start.jobs, [Wait(at_most=end.tick - start.tick + 1, cost=0)])
        for at, step in enumerate(steps):
            if step.name in added:
                other = patient.follow(steps[:at] + steps[at + 1 :])
                if other and len(other.steps) >= len(steps) and other.tick <= end.tick and other.cost <= end.cost:
                    return True
        return False

    def _children(self, stop: Stop, schemas: Sequence[Schema], width: int) -> Iterator[Stop]:
        relaxation, under_way = self._relaxation, self._query.under_way
        last = stop.steps[-1].name if stop.steps else ""
        steps = [Step(*under_way[0])] if under_way and not last and under_way[0][0] in relaxation.actions else []
        for schema in schemas if self._tries_left > 0 else ():
            name = schema.action.name
            if not relaxation.undoes(name, last) or any(job == name for job, _ in stop.jobs):
                steps += [Step(name, args) for args in self._options(schema, stop.facts, width)]
        for step in steps[: self._tries_left]:
            self._tries_left -= 1
            if step.call not in self._query.avoid and (child := self._timetable.take(stop, step)) is not None:
                yield child

    def _options(self, schema: Schema, facts: View, width: int) -> list[Args]:
        found: list[Args] = [()]
        targets = {target.at: target for target in schema.targets}
        for at, param in enumerate(schema.action.params):
            partial, found = found, []
            for args in partial:
                options = targets[at].search(width).evaluate(facts, args) if at in targets else param.options(facts)
                self._has_more_things |= at in targets and len(options) == width
                found += [(*args, option) for option in options]
        return [args for args in found if first_unmet(schema.distinctness, facts, args) is None]

    def _plan(self, end: Stop | None) -> Plan | None:
        """Its reads leave time out, as a simulation checks that anyway."""
        if end is None:
            return None
        untimed, reads = self._relaxation.untimed, ReadSet(self._facts, self._query.declared)
        for moment in simulate([step for step in end.steps if step.name in untimed], reads.facts, untimed):
            reads.add_step(moment)
        return Plan(end.steps, end.cost, reads.reads())


def _outdoes(rival: Stop, stop: Stop, wanted: set[tuple[str, str]]) -> bool:
    """Whether it got to the same state as soon and as cheaply, with needs that are no worse but for time."""
    if rival.cost > stop.cost + _NOISE or rival.tick > stop.tick:
        return False
    for name, way in wanted:
        old, new = rival.facts.untracked[name], stop.facts.untracked[name]
        low, high = sorted((old, rates_of(stop.facts)[name].carry(old, stop.tick - rival.tick)))
        if new < low - _NOISE if way == "<" else new > high + _NOISE:
            return False
    return True
