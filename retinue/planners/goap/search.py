"""A* over compiled states."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from heapq import heappop, heappush

from retinue.model.conditions import first_unmet
from retinue.model.values import split_ref
from retinue.model.view import View
from retinue.planners.goap.heuristic import Landmarks, reachable
from retinue.planners.goap.moves import Move, applicable, indexed
from retinue.planners.goap.problem import Operator, Problem
from retinue.planners.goap.states import State, StateFacts

_COARSE = 2.0**20
"""Adding and then subtracting this drops a sum's rounding noise, so that equal estimates tie."""


class Ending(Enum):
    FOUND = auto()
    EXHAUSTED = auto()
    SPENT = auto()
    NARROW = auto()
    """A callable read a fact that actions write but states do not carry, so the problem must be widened."""


_LANDMARK_TABLES = 16
_SCANS = 4000
"""A search that has tried so many operators is long enough for an index to pay."""


class Search:
    def __init__(self, problem: Problem, landmarks: dict[int, Landmarks], snapshot: View) -> None:
        """`landmarks` holds those of the problem's earlier searches, by what was within reach."""
        self.problem = problem
        self.view = StateFacts(problem, snapshot)
        self.callable_view = self.view.apart()
        bits = sum([atom.bit for atom in problem.atoms if atom.condition.holds(snapshot)])
        self.start: State = (bits, self.view.slot_values)
        self.end = self.start
        self.within_reach, self.operators = reachable(problem, bits)
        self.expansions = 0
        self.best: dict[State, tuple[float, State | None, Operator | None]] = {self.start: (0, None, None)}
        self._landmark_tables = landmarks

    def run(self, budget: int, weight: float) -> Ending:
        goal, best = self.problem.goal_bits, self.best
        if goal & ~self.within_reach:
            return Ending.EXHAUSTED
        landmarks = self._landmarks()
        mask, counters = landmarks.mask, landmarks.counters
        moves: Callable[[int], list[Move]] = partial(applicable, self.operators)
        index_at = 1 + _SCANS // (len(self.operators) or 1)
        estimates: dict[int, tuple[float, int]] = {}
        successor, callable_reads = self.view.successor, self.callable_view.seen
        frontier: list[tuple[float, float, int, float, State]] = [(0, 0, 0, 0, self.start)]
        pushed = reads_checked = 0
        while frontier:
            _, _, _, spent, state = heappop(frontier)
            if spent > best[state][0]:
                continue
            bits, values = state
            if bits & goal == goal and self._passes_goal_checks(state):
                self.end = state
                return Ending.NARROW if self.strays() else Ending.FOUND
            if self.expansions >= budget:
                return Ending.SPENT
            self.expansions += 1
            if self.expansions == index_at:
                moves = indexed(self.operators)
            for keeps, sets, operator in moves(bits):
                if (changed := bits & keeps | sets) == bits and not operator.writes:
                    continue
                cost = operator.cost
                if (cost is None or operator.checks) and (cost := self._price(operator, state)) is None:
                    continue
                after = successor(changed, values, operator) if operator.writes else (changed, values)
                total = spent + cost
                if (known := best.get(after)) is not None and known[0] <= total:
                    continue
                best[after] = (total, state, operator)
                if (estimate := estimates.get(after[0] & mask)) is None:
                    estimate = estimates[after[0] & mask] = landmarks.estimate(after[0])
                to_come = estimate[0] + landmarks.counting_cost(estimate[1], after[1]) if counters else estimate[0]
                if to_come != math.inf:
                    pushed += 1
                    heappush(frontier, ((total + weight * to_come + _COARSE) - _COARSE, to_come, pushed, total, after))
            if len(callable_reads) > reads_checked:
                reads_checked = len(callable_reads)
                if self.strays():
                    return Ending.NARROW
        return Ending.EXHAUSTED

    def strays(self) -> frozenset[str]:
        return self.problem.unwatched.intersection(split_ref(ref)[0] for ref in self.callable_view.seen)

    def path_to(self, state: State) -> list[Operator]:
        path = []
        _, parent, operator = self.best[state]
        while parent is not None and operator is not None:
            path.append(operator)
            _, parent, operator = self.best[parent]
        return path[::-1]

    def _landmarks(self) -> Landmarks:
        tables = self._landmark_tables
        if (landmarks := tables.get(self.within_reach)) is None:
            if len(tables) >= _LANDMARK_TABLES:
                tables.clear()
            landmarks = tables[self.within_reach] = Landmarks(self.problem, self.within_reach)
        return landmarks

    def _passes_goal_checks(self, state: State) -> bool:
        self.callable_view.slot_values = state[1]
        return first_unmet(self.problem.goal_checks, self.callable_view) is None

    def _price(self, operator: Operator, state: State) -> float | None:
        """What the operator costs here, or None if one of its checks fails."""
        self.callable_view.slot_values = state[1]
        if first_unmet(operator.checks, self.callable_view) is not None:
            return None
        return operator.ground.action.cost_in(self.callable_view, operator.ground.step.args)
