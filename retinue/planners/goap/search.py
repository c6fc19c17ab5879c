"""A* over compiled states."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from heapq import heappop, heappush
from itertools import islice
from typing import Any, TypeVar

from retinue.model.conditions import first_unmet
from retinue.model.values import Ref, split_ref
from retinue.model.view import View
from retinue.planners.goap.beam import Beam, Entry, alternatives_in
from retinue.planners.goap.effort import Effort
from retinue.planners.goap.heuristic import Landmarks, reachable
from retinue.planners.goap.moves import Move, applicable, indexed
from retinue.planners.goap.problem import Operator, Problem
from retinue.planners.goap.states import State, StateFacts
from retinue.planners.goap.variables import refs_of_key

_Kept = TypeVar("_Kept")

COARSE = 2.0**20
"""Adding and then subtracting this drops a sum's rounding noise, so that equal estimates tie."""


class Ending(Enum):
    FOUND = auto()
    EXHAUSTED = auto()
    SPENT = auto()
    NARROW = auto()
    """A callable read a fact that actions write but states do not carry, so the problem must be widened."""


_MOST_KEPT = 32
_SCANS = 4000
"""A search that has tried so many operators is long enough for an index to pay."""


class Search:
    def __init__(self, problem: Problem, kept: dict[object, Any], snapshot: View) -> None:
        """`kept` holds what the problem's earlier searches worked out, such as landmarks by what was within reach."""
        self.problem = problem
        if problem.tables or problem.jobs.facts:
            self.effort = Effort(remembers=not problem.watched)
            values = self.effort.metering(snapshot.untracked, problem.tables) | problem.jobs.facts
            snapshot = View(values, snapshot.statics)
        self.snapshot = snapshot
        self.view = StateFacts(problem, snapshot)
        self.callable_view, self.term_view = self.view.for_code(), self.view.apart()
        bits = sum([atom.bit for atom in problem.atoms if atom.condition.holds(snapshot)])
        self.start: State = (bits, self.view.slot_values)
        self.end = self.start
        self.within_reach, self.operators = reachable(problem.operators, bits)
        self.expansions = 0
        self.best: dict[State, tuple[float, State | None, Operator | None]] = {self.start: (0, None, None)}
        self._earlier = kept

    def run(self, budget: int, weight: float) -> Ending:
        goal, best = self.problem.goal_bits, self.best
        if goal & ~self.within_reach:
            return Ending.EXHAUSTED
        landmarks = self._kept(self.within_reach, lambda: Landmarks(self.problem, self.operators))
        mask, counters = landmarks.mask, landmarks.counters
        moves: Callable[[int], list[Move]] = partial(applicable, self.operators)
        index_at = 1 + _SCANS // (len(self.operators) or 1)
        estimates: dict[int, tuple[float, int]] = {}
        successor, callable_reads = self.view.successor, self.callable_view.seen
        frontier: list[Entry] = [(0, 0, 0, 0, self.start)]
        alternatives = self._kept("alternatives", lambda: alternatives_in(self.problem.operators))
        beam = Beam(alternatives, frontier, self._price) if alternatives else None
        pushed = reads_checked = 0
        while frontier or (beam and beam.widen()):
            _, _, _, spent, state = entry = heappop(frontier)
            if spent > best[state][0]:
                continue
            bits, values = state
            if bits & goal == goal and self._passes_goal_checks(state):
                self.end = state
                return Ending.NARROW if self.strays() else Ending.FOUND
            if beam and not beam.admits(entry, self.path_to(state)):
                continue
            if self.expansions >= budget:
                return Ending.SPENT
            self.expansions += 1
            if self.expansions == index_at:
                moves = indexed(self.operators)
            for keeps, sets, operator in beam.narrow(entry, moves(bits)) if beam else moves(bits):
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
                    heappush(frontier, ((total + weight * to_come + COARSE) - COARSE, to_come, pushed, total, after))
            if len(callable_reads) > reads_checked:
                if self.strays(reads_checked):
                    return Ending.NARROW
                reads_checked = len(callable_reads)
        return Ending.EXHAUSTED

    def strays(self, known: int = 0) -> frozenset[Ref]:
        """What callables have read, after the first so many reads, that actions write and states do not carry."""
        seen, tables = self.callable_view.seen, self.problem.tables
        refs: list[Ref] = []
        for fact, key in map(split_ref, islice(reversed(seen), len(seen) - known)):
            refs += refs_of_key(fact, key, tables) if fact in tables else (fact,)
        return self.problem.unwatched.intersection(refs)

    def path_to(self, state: State) -> list[Operator]:
        path = []
        _, parent, operator = self.best[state]
        while parent is not None and operator is not None:
            path.append(operator)
            _, parent, operator = self.best[parent]
        return path[::-1]

    def _kept(self, key: object, work_out: Callable[[], _Kept]) -> _Kept:
        found: _Kept | None = self._earlier.get(key)
        if found is None:
            if len(self._earlier) >= _MOST_KEPT:
                self._earlier.clear()
            found = self._earlier[key] = work_out()
        return found

    def _passes_goal_checks(self, state: State) -> bool:
        self.callable_view.slot_values = state[1]
        return first_unmet(self.problem.goal_checks, self.callable_view) is None

    def _price(self, operator: Operator, state: State) -> float | None:
        """What the operator costs here, or None if one of its checks fails."""
        self.callable_view.slot_values = state[1]
        if first_unmet(operator.checks, self.callable_view) is not None:
            return None
        if (schema := operator.ground.schema) is None:
            return operator.ground.action.cost_in(self.callable_view, operator.ground.step.args)
        self.term_view.slot_values = state[1]
        return None if (cost := schema.cost_in(self.term_view, schema.args)) == math.inf else cost
