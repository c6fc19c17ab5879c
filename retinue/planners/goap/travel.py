"""A lower bound on the walking to come: the NPC must still get to a thing for each open landmark.

It holds where every action that moves the NPC pays for the distance, all by one measure. No detour is then shorter
than the direct way, and none leads where the direct way does not.
"""

import math

from retinue.model.formulas import Formula, evaluate, straight_line
from retinue.planners.goap.candidates import Candidates
from retinue.planners.goap.heuristic import Landmarks
from retinue.planners.goap.problem import Operator, Problem, Source
from retinue.planners.goap.schemas import Args
from retinue.planners.goap.states import StateFacts
from retinue.planners.goap.variables import coarse, refs_of_formula


class TravelLandmarks:
    """The landmarks to which the bound applies, each with the targets of its achievers."""

    def __init__(self, problem: Problem, landmarks: Landmarks) -> None:
        self.sources: dict[int, list[Source]] = {}
        self.rates: list[Formula] = []
        self.start = ""
        self.measured_by: str | None = None
        for bit, achievers in landmarks.achievers.items():
            sources = [source for operator in achievers if (source := _first_stop(problem, operator))]
            routes = [source.schema.route for source in sources if source.schema.route]
            if not sources or len(sources) < len(achievers):
                continue
            start, table = (self.start, self.measured_by) if self.sources else (routes[0].start, routes[0].measured_by)
            walks = problem.walks(start, table)
            if walks is None or any(
                r.start != start or not problem.measure_alike(r.measured_by, table) for r in routes
            ):
                continue
            rates = [route.rate for route in routes + walks]
            if not any(problem.changes & coarse(refs_of_formula(r, problem.tables), problem.tables) for r in rates):
                self.start, self.measured_by, self.sources[bit] = start, table, sources
                self.rates += [rate for rate in dict.fromkeys(rates) if rate not in self.rates]


def _first_stop(problem: Problem, operator: Operator) -> Source | None:
    """The target to which it walks, if the first candidate is the nearest that it could ever have."""
    if not operator.sources or not (route := operator.sources[0].schema.route):
        return None
    for source in operator.sources:
        target = source.target
        is_stop = route.stops[0] == ("fact", target.table, (target.param, target.position))
        is_by_distance = target.origin == ("fact", route.start, None) and not target.score
        is_steady = not (target.is_dependent or problem.changes & source.chosen_by)
        if is_stop and is_by_distance and is_steady and (target.table, target.position) not in problem.changes:
            is_alike = problem.measure_alike(route.measured_by, target.table)
            return source if is_alike and not (target.calls_code and problem.watched) else None
    return None


class Travel:
    def __init__(self, landmarks: TravelLandmarks, candidates: Candidates, facts: StateFacts, width: int) -> None:
        self._landmarks, self._candidates, self._facts, self._width = landmarks, candidates, facts, width
        try:
            self._rate = max(min([evaluate(rate, facts) or 0 for rate in landmarks.rates], default=0), 0)
        except ZeroDivisionError:  # the cost says so, if it is ever worked out
            self._rate = 0

    def still_to_walk(self, open_landmarks: int, uses: dict[int, float], values: Args) -> float:
        """`uses` says how many further achievers a landmark takes. If each uses up its thing, they go further."""
        if not self._rate:
            return 0
        furthest = 0.0
        for bit, sources in self._landmarks.sources.items():
            if bit & open_landmarks:
                skip = uses.get(bit, 0) if len(sources) == 1 and sources[0].target.is_used_up else 0
                skip = 0 if sources[0].target.limit else int(min(skip, self._width - 1))
                furthest = max(furthest, min([self._distance(source, values, skip) for source in sources]))
        return furthest * self._rate

    def _distance(self, source: Source, values: Args, skip: int) -> float:
        things, _ = self._candidates.best(source, (), values, skip + 1)
        if len(things) <= skip:  # from another place, a radius may take in more
            return 0 if source.target.radius else math.inf
        facts, target, table = self._facts, source.target, self._landmarks.measured_by
        facts.slot_values = values
        ends = facts.read(self._landmarks.start), facts.read(target.table, (things[skip], target.position))
        return straight_line(*ends) if table is None else facts.untracked[table].measure(facts, *ends)
