"""The walk that is still to come, as a part of a search's estimate.

Some landmarks are achieved only at a thing. The NPC must get to one, and if the landmark is needed for another such, on
from there to one of those. That is a bound where every action that moves the NPC pays for the distance, all by one
measure. No detour is then shorter than the direct way, and none leads where the direct way does not.
"""

import math
from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from retinue.model.expr import Expr
from retinue.model.values import Value
from retinue.planners.goap.heuristics import Landmarks
from retinue.planners.goap.nearby import Nearby
from retinue.planners.goap.schemas import Target, coarse, measure_alike, variables_in
from retinue.planners.goap.task import CompiledTask, Operator, each_bit


class Stop(NamedTuple):
    """An open landmark that takes a walk."""

    bit: int
    targets: tuple[Target, ...]
    """One for each of its achievers."""
    then: "Stop | None"
    """One that needs it."""


class Travel:
    def __init__(self, task: CompiledTask, operators: list[Operator]) -> None:
        self.rates: dict[Expr, None] = {}
        self.start, self.measured_by = "", None
        self._goal, self._achievers = task.goal_bits, Landmarks(task, operators).achievers
        self._targets: dict[int, tuple[Target, ...]] = {}
        self._stops: dict[int, list[Stop]] = {}
        if task.is_complete and any(op.schema.route and op.schema.least_rest < 0 for op in operators):
            return  # the rest of a cost might pay for the way
        for bit, achievers in self._achievers.items():
            stops = [t for op in achievers for t in op.schema.targets if _is_nearest_stop(t, task)]
            routes = [target.schema.route for target in stops if target.schema.route]
            if not stops or len(stops) < len(achievers):
                continue
            start, table = (self.start, self.measured_by) if self._targets else (routes[0].start, routes[0].measured_by)
            walks = task.walks(start, table)
            if walks is None or not all(
                r.start == start and measure_alike(r.measured_by, table, task.tables) for r in routes
            ):
                continue
            rates = dict.fromkeys(route.rate for route in routes + walks)
            if not task.changes & coarse(variables_in(*rates)):
                self.start, self.measured_by, self._targets[bit] = start, table, tuple(stops)
                self.rates |= rates

    def stops(self, open_landmarks: int) -> list[Stop]:
        """Each comes after the one that needs it."""
        if (stops := self._stops.get(open_landmarks)) is None:
            stops, queued = [], self._goal & open_landmarks
            queue: list[tuple[int, Stop | None]] = [(bit, None) for bit in each_bit(queued)]
            for bit, later in queue:
                if targets := self._targets.get(bit):
                    stops.append(later := Stop(bit, targets, later if all(t.is_walked_to for t in targets) else None))
                needs = reduce(and_, [op.needs for op in self._achievers[bit]] or [0]) & open_landmarks & ~queued
                queue += [(need, later) for need in each_bit(needs)]
                queued |= needs
            self._stops[open_landmarks] = stops
        return stops


def _is_nearest_stop(target: Target, task: CompiledTask) -> bool:
    """Whether the step goes there first, and its first thing is the nearest that it could ever have."""
    changes = task.changes & coarse([*target.filtered_by, target.position])
    changes -= {target.stack} if target.stack and not task.may_raise(target.stack) else set()
    is_unforeseen = target.find.has_args or (target.calls_code and task.watched)
    return target.is_first_stop and not (changes or is_unforeseen or target.limit)


class Onward(dict[Value, float]):
    """By place: the least that it can be in straight lines through a stop, and through those after it."""

    def __init__(self, lists: list[Nearby], then: "Onward | None") -> None:
        self.lists, self.then = lists, then

    def __missing__(self, place: Value) -> float:
        least = math.inf
        for nearby in self.lists:
            way = nearby.gap(place) if self.then is None else nearby.way(place, 0, (), self.then)
            least = way if way < least else least
        self[place] = least
        return least


class Leg(NamedTuple):
    """A stop as one state has it."""

    stop: Stop
    skip: int
    """If each achiever uses up its thing, the later ones go further."""
    spent: Sequence[Collection[Value]]
    """The things that are used up, for each target."""
    through: Onward

    def length(self, place: Value, step: Operator | None = None) -> float:
        """In straight lines. With a step, it is from the state that follows."""
        stop, skip, spent, through = self
        if step is not None and stop.bit & step.may_set:
            if not skip:
                return 0 if through.then is None else through.then[place]
            skip, target = skip - 1, stop.targets[0]
            spent = [(*spent[0], step.step.args[target.at])]
        if not skip and not any(spent):
            return through[place]
        least = math.inf
        for nearby, gone in zip(through.lists, spent):  # noqa: B905
            way = nearby.way(place, skip, gone, through.then)
            least = way if way < least else least
        return least
