"""A* over compiled states."""

import math
from collections import Counter
from enum import Enum, auto
from heapq import heappop, heappush

from retinue.model.conditions import first_unmet
from retinue.model.values import split_ref
from retinue.model.view import Facts
from retinue.planners.goap.heuristic import Landmarks, each_bit, reachable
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


_SCANNED = 128
"""Up to this many operators, trying them all is quicker than an index."""
_Move = tuple[int, int, int, Operator]


class _Index:
    """Files each operator under the precondition that the fewest others share."""

    def __init__(self, moves: list[_Move]) -> None:
        demand = Counter(bit for move in moves for bit in each_bit(move[0]))
        self._filed: dict[int, list[_Move]] = {0: []}
        for move in moves:
            self._filed.setdefault(min(each_bit(move[0]), key=demand.__getitem__, default=0), []).append(move)
        self._mask = sum(self._filed)

    def offered(self, bits: int) -> list[_Move]:
        return [move for bit in (0, *each_bit(bits & self._mask)) for move in self._filed[bit]]


class Search:
    def __init__(self, problem: Problem, landmarks: Landmarks, snapshot: Facts) -> None:
        self.problem = problem
        self.view = StateFacts(problem, snapshot)
        self.callable_view = self.view.apart()
        bits = sum([atom.bit for atom in problem.atoms if atom.condition.holds(snapshot)])
        self.start: State = (bits, self.view.slot_values)
        self.end = self.start
        self.within_reach, self.operators = reachable(problem, bits)
        self.expansions = 0
        self.best: dict[State, tuple[float, State | None, Operator | None]] = {self.start: (0, None, None)}
        self._landmarks = landmarks

    def run(self, budget: int, weight: float) -> Ending:
        problem, landmarks, best = self.problem, self._landmarks, self.best
        goal, mask, counters = problem.goal_bits, landmarks.mask, landmarks.counters
        if goal & ~self.within_reach:
            return Ending.EXHAUSTED
        operators = [(op.needs, op.keeps, op.sets, op) for op in self.operators]
        index = _Index(operators) if len(operators) > _SCANNED else None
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
            for needs, keeps, sets, operator in operators if index is None else index.offered(bits):
                if bits & needs != needs or ((changed := bits & keeps | sets) == bits and not operator.writes):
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

    def _passes_goal_checks(self, state: State) -> bool:
        self.callable_view.slot_values = state[1]
        return first_unmet(self.problem.goal_checks, self.callable_view) is None

    def _price(self, operator: Operator, state: State) -> float | None:
        """What the operator costs here, or None if one of its checks fails."""
        self.callable_view.slot_values = state[1]
        if first_unmet(operator.checks, self.callable_view) is not None:
            return None
        return operator.ground.action.cost_in(self.callable_view, operator.ground.step.args)
