"""A* over compiled states, and what every search of them shares: taking a step, and the two limits.

One limit is the budget of expansions. The other is on *work*, which counts successors, prices and estimates by their
size, in units of about a microsecond. Both are counted and not timed, so a search stops at the same point anywhere.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from heapq import heappop, heappush
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

from retinue.model.conditions import first_unmet
from retinue.model.values import Ref, split_ref
from retinue.model.view import View
from retinue.planners.goap.beam import Beam, Entry, alternatives_in
from retinue.planners.goap.counting import Successors
from retinue.planners.goap.effort import Effort
from retinue.planners.goap.heuristic import Landmarks, reachable
from retinue.planners.goap.moves import Index, moves_of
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


class Hop(NamedTuple):
    """A step that has been taken, with the state after it."""

    operator: Operator
    cost: float
    state: State


Tree: TypeAlias = dict[State, tuple[float, State | None, Operator | None]]
"""For each state: the cost of the best way to it, the state before, and the step from there."""

_PRICING_WORK, _BEAM_WORK = 3, 10
_MOST_KEPT = 64
_SCANS = 4000
"""A search that has tried so many operators is long enough for an index to pay."""


def _most_work(budget: int, operators: int) -> int:
    """20 for each expansion. A small budget is quick anyway, so it has more, and enough for a few wide states."""
    return 20 * budget + min(10_000 + 120 * budget + 40 * operators, 500_000)


class Search:
    def __init__(self, problem: Problem, kept: dict[object, Any], snapshot: View, budget: int = 0) -> None:
        """`kept` holds what the problem's earlier searches worked out, such as landmarks by what was within reach."""
        self.problem = problem
        if problem.tables or problem.jobs.facts:
            self.effort = Effort(remembers=not problem.watched)
            values = self.effort.metering(snapshot.untracked, problem.tables) | problem.jobs.facts
            snapshot = snapshot.over(values)
        self.snapshot = snapshot
        self.view = StateFacts(problem, snapshot)
        self.callable_view, self.term_view = self.view.for_code(), self.view.apart()
        bits = sum([atom.bit for atom in problem.atoms if atom.condition.holds(snapshot)])
        self.start: State = (bits, self.view.slot_values)
        self.within_reach, self.operators = reachable(problem.operators, bits)
        self.best: Tree = {self.start: (0, None, None)}
        self._earlier = kept
        self.budget, self.most_work = budget, _most_work(budget, len(self.operators))
        self.expansions, self.work = 0, 0.0
        self._expansions_allowed, self._work_allowed = budget, float(self.most_work)
        self.is_roaming = False
        """Whether a radius moves with the plan, so that a hopeless search would never end."""
        self.lower_bound = 0.0
        """No plan costs less."""
        self.path: list[Operator] = []
        self.cost = 0.0
        self._successors = Successors(problem, self.view)
        self._open: list[Entry] = [(0, 0, 0, 0, self.start)]
        self._numbered = 0
        self._beam: Beam | None = None
        self._estimates: dict[int, tuple[float, int]] = {}

    def allow(self, work: float, expansions: int | None = None) -> None:
        """Let what comes next have so much of what is left."""
        self._work_allowed = min(self.work + work, self.most_work)
        self._expansions_allowed = self.budget if expansions is None else min(self.expansions + expansions, self.budget)

    def is_spent(self) -> bool:
        return self.work >= self._work_allowed or self.expansions >= self._expansions_allowed

    @property
    def work_left(self) -> float:
        return self._work_allowed - self.work

    def count_expansion(self) -> None:
        self.expansions += 1

    def is_goal(self, state: State) -> bool:
        return not self.problem.goal_bits & ~state[0] and self._passes_goal_checks(state)

    def step(self, state: State, operator: Operator) -> Hop | None:
        """For an operator whose atoms hold. None if one of its checks fails."""
        cost = operator.cost
        if (cost is None or operator.checks) and (cost := self._price(operator, state)) is None:
            return None
        return Hop(operator, cost, self._after(state, operator))

    def still_to_pay(self, state: State) -> float:
        """At least. It is infinite at a dead end."""
        landmarks = self._landmarks()
        cost, open_landmarks = landmarks.estimate(state[0])
        self.work += open_landmarks.bit_count() + len(landmarks.counters)
        return cost + landmarks.counting_cost(open_landmarks, state[1])

    def settle_for(self, path: list[Operator], cost: float) -> None:
        self.path, self.cost = path, cost

    def run(self, weight: float = 1) -> Ending:
        """Once it is spent, it can be allowed more and run again."""
        goal, best, frontier = self.problem.goal_bits, self.best, self._open
        if goal & ~self.within_reach:
            return Ending.EXHAUSTED
        landmarks = self._landmarks()
        mask, counters = landmarks.mask, landmarks.counters
        moves = self.kept(("moves", self.within_reach), lambda: moves_of(self.operators))
        expansions, index_at = self.expansions, self.expansions + 1 + _SCANS // (len(self.operators) or 1)
        successor, work_of, callable_reads = self._successors.after, self._successors.work, self.callable_view.seen
        alternatives = self.kept("alternatives", lambda: alternatives_in(self.problem.operators))
        if alternatives and self._beam is None:
            self._beam = Beam(alternatives, frontier, self._price)
        beam, estimates, pushed, reads_checked = self._beam, self._estimates, self._numbered, 0
        most_expansions, most_work = self._expansions_allowed, self._work_allowed
        per_move = 1 + len(self.problem.atoms) / 300 + len(counters) / 4
        # With no slots, the bits alone are the state, and a number is quicker to look up than a pair.
        cheapest: dict[int, float] = {}
        is_plain, never = not self.problem.slots, math.inf
        while frontier or (beam and beam.widen()):
            priority, _, _, spent, state = entry = heappop(frontier)
            if spent > best[state][0]:
                continue
            bits, values = state
            is_goal = bits & goal == goal and self._passes_goal_checks(state)
            if is_goal or expansions >= most_expansions or self.work >= most_work:
                if weight == 1 and not (beam and beam.has_put_off):
                    self.lower_bound = spent if is_goal else priority
                if is_goal:
                    self.settle_for(self.path_to(state), spent)
                    return Ending.NARROW if self.strays() else Ending.FOUND
                return self._pause(entry, pushed)
            if beam:
                self.work += _BEAM_WORK
                if not beam.admits(entry, *best[state][1:]):
                    continue
            self.expansions = expansions = expansions + 1
            if expansions == index_at and moves.is_slow:
                moves = self.kept(("index", self.within_reach), lambda: Index(self.operators))
            offered = beam.narrow(entry, moves.at(bits)) if beam else moves.at(bits)
            self.work += 2 + moves.work + per_move * len(offered)
            for keeps, sets, operator, cost in offered:
                changed = bits & keeps | sets
                if cost is not None and is_plain:
                    if cheapest.get(changed, never) <= (total := spent + cost):
                        continue
                    cheapest[changed] = total
                    after = (changed, values)
                else:
                    if changed == bits and not operator.writes:
                        continue
                    if self.work > self.most_work:  # one state can have thousands of costly successors
                        return self._pause(entry, pushed)
                    cost = operator.cost
                    if (cost is None or operator.checks) and (cost := self._price(operator, state)) is None:
                        continue
                    total, after = spent + cost, (changed, values)
                    if operator.writes:
                        changed, _ = after = successor(changed, values, operator)
                        self.work += work_of[operator]
                if (known := best.get(after)) is not None and known[0] <= total:
                    continue
                best[after] = (total, state, operator)
                if (estimate := estimates.get(changed & mask)) is None:
                    estimate = estimates[changed & mask] = landmarks.estimate(changed)
                    self.work += estimate[1].bit_count() / 4
                to_come = estimate[0] + landmarks.counting_cost(estimate[1], after[1]) if counters else estimate[0]
                if to_come != never:
                    pushed += 1
                    heappush(frontier, ((total + weight * to_come + COARSE) - COARSE, to_come, pushed, total, after))
            if len(callable_reads) > reads_checked:
                if self.strays(reads_checked):
                    return Ending.NARROW
                reads_checked = len(callable_reads)
        return Ending.EXHAUSTED

    def _pause(self, entry: Entry, pushed: int) -> Ending:
        heappush(self._open, entry)
        self._numbered = pushed
        return Ending.SPENT

    def _after(self, state: State, operator: Operator) -> State:
        bits = state[0] & operator.keeps | operator.sets
        self.work += 2
        if not operator.writes:
            return bits, state[1]
        after = self._successors.after(bits, state[1], operator)
        self.work += self._successors.work[operator]
        return after

    def _landmarks(self) -> Landmarks:
        return self.kept(self.within_reach, lambda: Landmarks(self.problem, self.operators))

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

    def kept(self, key: object, work_out: Callable[[], _Kept]) -> _Kept:
        found: _Kept | None = self._earlier.get(key)
        if found is None:
            if len(self._earlier) >= _MOST_KEPT:
                self._earlier.clear()
            found = self._earlier[key] = work_out()
        return found

    def _passes_goal_checks(self, state: State) -> bool:
        self.work += _PRICING_WORK * len(self.problem.goal_checks)
        self.callable_view.slot_values = state[1]
        return first_unmet(self.problem.goal_checks, self.callable_view) is None

    def _price(self, operator: Operator, state: State) -> float | None:
        """What the operator costs here, or None if one of its checks fails."""
        self.work += _PRICING_WORK * (1 + len(operator.checks))
        self.callable_view.slot_values = state[1]
        if first_unmet(operator.checks, self.callable_view) is not None:
            return None
        if (schema := operator.ground.schema) is None:
            return operator.ground.action.cost_in(self.callable_view, operator.ground.step.args)
        self.term_view.slot_values = state[1]
        return None if (cost := schema.cost_in(self.term_view, schema.args)) == math.inf else cost
