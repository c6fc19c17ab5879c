"""An admissible estimate of the cost to come, from landmarks.

A false goal atom must be made true, and so must every false precondition that all of its achievers share. Each
such landmark is charged the cheapest share of an achiever's cost, where an action's cost is split evenly among
the landmarks that it can achieve. No action is then charged more than it costs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_

from retinue.model.conditions import Compare
from retinue.model.values import Value, total
from retinue.planners.goap.arithmetic import Linear, linear
from retinue.planners.goap.problem import Operator, Problem
from retinue.planners.goap.relevance import Atom, stride

MAX_LANDMARKS = 256
"""Leaving landmarks out keeps the estimate admissible, and its cost bounded."""


def each_bit(mask: int) -> Iterator[int]:
    while mask:
        yield (lowest := mask & -mask)
        mask ^= lowest


def bit_numbers(mask: int) -> list[int]:
    numbers = []
    while mask:
        numbers.append(highest := mask.bit_length() - 1)
        mask ^= 1 << highest
    return numbers[::-1]


@dataclass(slots=True)
class _Counter:
    """A landmark on a number, or a sum of numbers, that only ever has constants added to it."""

    bit: int
    slot: int
    op: str
    target: float
    share: float
    up: float
    down: float
    weights: tuple[tuple[int, float], ...] = ()
    """For a sum, by slot."""

    def further_uses(self, values: tuple[Value, ...]) -> float:
        """How many achievers it takes after the first."""
        value = (
            total([(values[at] or 0) * weight for at, weight in self.weights]) if self.weights else values[self.slot]
        )
        gap = self.target - (value or 0)
        rising = gap > 0 if self.op == "==" else self.op in (">", ">=")
        gap, stride = (gap, self.up) if rising else (-gap, self.down)
        if stride <= 0:
            return math.inf
        if self.op in (">", "<") and type(gap) is int and type(stride) is int:
            gap += 1
        return max(math.ceil(min(gap / stride, 1e15) - 1e-6) - 1, 0)


class Landmarks:
    """Only operators within reach count as achievers, since fewer achievers share more preconditions."""

    def __init__(self, problem: Problem, within_reach: list[Operator]) -> None:
        usable = set(within_reach)
        shared_needs: dict[int, int] = {}
        achievers_of: dict[int, list[Operator]] = {}
        self.achievers = achievers_of
        queue = list(each_bit(problem.goal_bits))
        for bit in queue:
            if bit not in shared_needs and len(shared_needs) < MAX_LANDMARKS:
                operators = [problem.operator_of[ground] for ground in problem.atom_by_bit[bit].achievers]
                achievers_of[bit] = [operator for operator in operators if operator in usable]
                shared_needs[bit] = reduce(and_, [operator.needs for operator in achievers_of[bit]] or [0])
                queue += each_bit(shared_needs[bit])
        self.mask = sum(shared_needs)
        self._goal = problem.goal_bits & self.mask
        self._table: dict[int, tuple[float, int]] = {}
        self.counters: list[_Counter] = []
        for bit, needs in shared_needs.items():
            atom, achievers = problem.atom_by_bit[bit], achievers_of[bit]
            share = min(map(self._share, achievers), default=math.inf)
            self._table[bit] = (share, needs & self.mask)
            if achievers and (counter := _counter(problem, atom, share)):
                self.counters.append(counter)

    def _share(self, operator: Operator) -> float:
        return operator.least / (operator.may_set & self.mask).bit_count()

    def estimate(self, bits: int) -> tuple[float, int]:
        """The cost of achieving each open landmark once, and which they are."""
        table = self._table
        total = 0.0
        todo = found = self._goal & ~bits
        while todo:
            bit = todo & -todo
            share, needs = table[bit]
            total += share
            fresh = needs & ~(bits | found)
            found |= fresh
            todo ^= bit | fresh
        return total, found

    def counting_cost(self, open_landmarks: int, values: tuple[Value, ...]) -> float:
        total = 0.0
        for counter in self.counters:
            if counter.bit & open_landmarks:
                uses = counter.further_uses(values)
                if uses == math.inf:
                    return uses
                total += counter.share * uses
        return total


def _counter(problem: Problem, atom: Atom, share: float) -> _Counter | None:
    condition, slot = atom.condition, problem.slots.get(atom.refs[0])
    if form := linear(condition):
        return _sum_counter(problem, atom, form, share)
    if slot is None or not isinstance(condition, Compare) or condition.op in ("is", "!="):
        return None
    effects = [effect for operator in problem.operators for at, effect in operator.writes if at == slot]
    if condition.other is not None or type(condition.value) not in (int, float) or math.isinf(condition.value):
        return None
    if any(effect.op != "+=" or not effect.has_fixed_operand for effect in effects):
        return None
    amounts = [effect.value for effect in effects]
    return _Counter(atom.bit, slot, condition.op, condition.value, share, max(amounts), -min(amounts))


def _sum_counter(problem: Problem, atom: Atom, form: Linear, share: float) -> _Counter | None:
    weights = {problem.slots.get(ref, -1): weight for ref, weight in form.weights.items()}
    effects = [effect for operator in problem.operators for at, effect in operator.writes if at in weights]
    if -1 in weights or any(effect.op != "+=" or not effect.has_fixed_operand for effect in effects):
        return None
    strides = [stride(operator.ground, form) for operator in problem.operators]
    return _Counter(atom.bit, -1, form.op, form.target, share, max(strides), -min(strides), tuple(weights.items()))


def reachable(operators: list[Operator], bits: int) -> tuple[int, list[Operator]]:
    """The atoms and operators within reach if nothing were ever undone. What is not has been proved impossible."""
    blocked: dict[int, list[Operator]] = {}
    stack = list(operators)
    while stack:
        operator = stack.pop()
        if missing := operator.needs & ~bits:
            blocked.setdefault(missing & -missing, []).append(operator)
        elif fresh := operator.may_set & ~bits:
            bits |= fresh
            for bit in each_bit(fresh):
                stack += blocked.pop(bit, ())
    return bits, [op for op in operators if not op.needs & ~bits] if blocked else operators
