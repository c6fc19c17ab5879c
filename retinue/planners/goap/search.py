"""What every search is and gives, and A* over ground operators."""

import math
from collections import Counter
from enum import Enum, auto
from functools import reduce
from heapq import heappop, heappush
from operator import or_
from typing import NamedTuple, Protocol, TypeAlias

from retinue.planners.goap.heuristics import Landmarks
from retinue.planners.goap.states import StateSpace
from retinue.planners.goap.task import CompiledTask, Operator, State, each_bit

COARSE = 2.0**20
"""Adding and then subtracting this drops a sum's rounding noise, so that equal estimates tie."""

Tree: TypeAlias = dict[State, tuple[float, State | None, Operator | None]]
"""For each state: the cost of the best way to it, the state before, and the step from there."""


class Status(Enum):
    SOLVED = auto()
    UNSOLVABLE = auto()
    OUT_OF_BUDGET = auto()
    UNTRACKED_READ = auto()
    """A callable read a fact that actions write but states do not carry, so the task must be compiled again."""


class Outcome(NamedTuple):
    """How a search ended. What it read is in its state space."""

    status: Status
    path: tuple[Operator, ...] = ()
    cost: float = 0
    lower_bound: float = 0
    """No plan costs less."""
    explored: Tree | None = None
    """If there is no plan."""
    closest: State | None = None
    """Of those, if the search can tell."""


class Algorithm(Protocol):
    def run(self) -> Outcome:
        """Once it is out of budget, it can be allowed more and run again."""


def path_to(tree: Tree, state: State) -> tuple[Operator, ...]:
    path = []
    _, parent, operator = tree[state]
    while parent is not None and operator is not None:
        path.append(operator)
        _, parent, operator = tree[parent]
    return tuple(path[::-1])


_SCANS = 4000
"""A search that has tried so many operators is long enough for an index to pay."""


class AStar:
    def __init__(self, space: StateSpace, weight: float) -> None:
        self._space, self._weight = space, weight
        self._tree: Tree = {space.start: (0, None, None)}
        self._frontier: list[tuple[float, float, int, float, State]] = [(0, 0, 0, 0, space.start)]
        """The priority, the estimate, a tie-breaker, the cost so far and the state."""
        self._pushed = 0
        self._estimates: dict[int, tuple[float, int]] = {}

    def run(self) -> Outcome:
        space, weight, best, frontier, estimates = (
            self._space,
            self._weight,
            self._tree,
            self._frontier,
            self._estimates,
        )
        task, budget, landmarks, generator = (
            space.task,
            space.budget,
            space.derived(Landmarks),
            space.derived(_generator),
        )
        goal, mask, counters, code_reads = task.goal_bits, landmarks.mask, landmarks.counters, space.code_view.seen
        expansions, index_at = budget.expansions, budget.expansions + 1 + _SCANS // (len(space.operators) or 1)
        most_expansions, most_work, pushed = budget.expansions_allowed, budget.work_allowed, self._pushed
        per_move, with_writes = 1 + len(task.atoms) / 300 + len(counters) / 4, space.with_writes
        # With no slots, the bits alone are the state, and a number is quicker to look up than a pair.
        cheapest: dict[int, float] = {}
        is_plain, never = not task.slots, math.inf
        while frontier:
            _, _, _, spent, state = entry = heappop(frontier)
            if spent > best[state][0]:
                continue
            bits, values = state
            if bits & goal == goal and space.is_goal(state):
                return Outcome(Status.SOLVED, path_to(best, state), spent, spent if weight == 1 else 0)
            if expansions >= most_expansions or budget.work >= most_work:
                return self._pause(entry, pushed)
            budget.expansions = expansions = expansions + 1
            if expansions == index_at and generator.is_slow:
                generator = space.derived(_Index)
            offered = generator.at(bits)
            budget.work += 2 + generator.work + per_move * len(offered)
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
                    if budget.work > budget.most_work:  # one state can have thousands of costly successors
                        return self._pause(entry, pushed)
                    cost = operator.cost
                    if (cost is None or operator.checks) and (cost := space.price(operator, values)) is None:
                        continue
                    total, after = spent + cost, (changed, values)
                    if operator.writes:
                        changed, _ = after = with_writes(changed, values, operator)
                if (known := best.get(after)) is not None and known[0] <= total:
                    continue
                best[after] = (total, state, operator)
                if (estimate := estimates.get(changed & mask)) is None:
                    estimate = estimates[changed & mask] = landmarks.estimate(changed)
                    budget.work += estimate[1].bit_count() / 4
                to_come = estimate[0] + landmarks.counting_cost(estimate[1], after[1]) if counters else estimate[0]
                if to_come != never:
                    pushed += 1
                    heappush(frontier, ((total + weight * to_come + COARSE) - COARSE, to_come, pushed, total, after))
            if code_reads and space.untracked_reads():
                return Outcome(Status.UNTRACKED_READ)
        return Outcome(Status.UNSOLVABLE, explored=best)

    def _pause(self, entry: tuple[float, float, int, float, State], pushed: int) -> Outcome:
        heappush(self._frontier, entry)
        self._pushed = pushed
        return Outcome(Status.OUT_OF_BUDGET, lower_bound=entry[0] if self._weight == 1 else 0)


_Unpacked: TypeAlias = tuple[int, int, Operator, float | None]
"""For the inner loop: what an operator keeps and sets, and its cost if there is no more to it."""

_GROUP = 12
_GROUPED = 128
_MOST_SEEN = 1024
_WORK_PER_TEST = 0.1


def _unpacked(operator: Operator) -> _Unpacked:
    return operator.keeps, operator.sets, operator, None if operator.checks or operator.writes else operator.cost


class _SuccessorGenerator:
    """Finds the operators whose atoms hold in a state. This one tries them all."""

    is_slow = False

    def __init__(self, operators: list[Operator]) -> None:
        self._all = [(operator.needs, _unpacked(operator)) for operator in operators]
        self.work = len(operators) * _WORK_PER_TEST
        """That of the last call."""
        self.is_slow = len(operators) > _GROUPED

    def at(self, bits: int) -> list[_Unpacked]:
        return [unpacked for needs, unpacked in self._all if needs & bits == needs]


def _generator(task: CompiledTask, operators: list[Operator]) -> _SuccessorGenerator:
    """It keeps to the order of declaration."""
    return (_Groups if _GROUP < len(operators) <= _GROUPED else _SuccessorGenerator)(operators)


class _Groups(_SuccessorGenerator):
    """A few operators need few atoms between them, so most states look to them like one seen before."""

    def __init__(self, operators: list[Operator]) -> None:
        groups = [operators[start : start + _GROUP] for start in range(0, len(operators), _GROUP)]
        self._groups: list[tuple[int, dict[int, list[_Unpacked]], _SuccessorGenerator]] = [
            (reduce(or_, [operator.needs for operator in group]), {}, _SuccessorGenerator(group)) for group in groups
        ]
        self.work = 2 * len(groups) * _WORK_PER_TEST

    def at(self, bits: int) -> list[_Unpacked]:
        offered = []
        for mask, seen, group in self._groups:
            if (found := seen.get(bits & mask)) is None:
                if len(seen) >= _MOST_SEEN:
                    seen.clear()
                found = seen[bits & mask] = group.at(bits)
            offered += found
        return offered


class _Index(_SuccessorGenerator):
    """Files each operator under the precondition that the fewest others share."""

    def __init__(self, task: CompiledTask, operators: list[Operator]) -> None:
        demand = Counter(bit for operator in operators for bit in each_bit(operator.needs))
        self._filed: dict[int, list[tuple[int, _Unpacked]]] = {0: []}
        for operator in operators:
            rarest = min(each_bit(operator.needs), key=demand.__getitem__, default=0)
            self._filed.setdefault(rarest, []).append((operator.needs, _unpacked(operator)))
        self._mask = sum(self._filed)

    def at(self, bits: int) -> list[_Unpacked]:
        offered = [pair for bit in (0, *each_bit(bits & self._mask)) for pair in self._filed[bit]]
        self.work = 3 * len(offered) * _WORK_PER_TEST
        return [unpacked for needs, unpacked in offered if needs & bits == needs]
