"""Estimates of what is still to come: an admissible one from landmarks, and FF's relaxed plan."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import and_

from retinue.model.declarations import clamped
from retinue.model.operators import Interval
from retinue.model.values import Value, total
from retinue.planners.goap.task import Atom, CompiledTask, Operator, State, bit_numbers, each_bit, is_stride

MAX_LANDMARKS = 256
"""Leaving landmarks out keeps the estimate admissible, and its cost bounded."""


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
    terms: tuple[tuple[int, float, Interval | None], ...] = ()
    """Unless it is one plain fact: the slot, weight and range of each."""

    def further_uses(self, values: tuple[Value, ...]) -> float:
        """How many achievers it takes after the first."""
        value = values[self.slot]
        if self.terms:
            value = total([clamped(values[at] or 0, ends) * weight for at, weight, ends in self.terms])
        gap = self.target - (value or 0)
        rising = gap > 0 if self.op == "==" else self.op in (">", ">=")
        gap, stride = (gap, self.up) if rising else (-gap, self.down)
        if stride <= 0:
            return math.inf
        if self.op in (">", "<") and type(gap) is int and type(stride) is int:
            gap += 1
        return max(math.ceil(min(gap / stride, 1e15) - 1e-6) - 1, 0)


class Landmarks:
    """A false goal atom must be made true, and so must every false precondition that all of its achievers share.

    Each such landmark is charged the cheapest share of an achiever's cost, where an action's cost is split evenly among
    the landmarks that it can achieve. No action is then charged more than it costs. Only operators within reach count
    as achievers, since fewer achievers share more preconditions.
    """

    def __init__(self, task: CompiledTask, within_reach: list[Operator]) -> None:
        usable = set(within_reach)
        shared_needs: dict[int, int] = {}
        achievers_of: dict[int, list[Operator]] = {}
        self.achievers = achievers_of
        queue = list(each_bit(task.goal_bits))
        for bit in queue:
            if bit not in shared_needs and len(shared_needs) < MAX_LANDMARKS:
                achievers_of[bit] = [operator for operator in task.atoms[bit].achievers if operator in usable]
                shared_needs[bit] = reduce(and_, [operator.needs for operator in achievers_of[bit]] or [0])
                queue += each_bit(shared_needs[bit])
        self.mask = sum(shared_needs)
        self._goal = task.goal_bits & self.mask
        self._table: dict[int, tuple[float, int]] = {}
        self.counters: list[_Counter] = []
        for bit, needs in shared_needs.items():
            atom, achievers = task.atoms[bit], achievers_of[bit]
            share = min(map(self._share, achievers), default=math.inf)
            self._table[bit] = (share, needs & self.mask)
            if achievers and (counter := _counter(task, atom, share)):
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

    def still_to_pay(self, state: State) -> tuple[float, int]:
        """At least, with the work of telling. It is infinite at a dead end."""
        cost, open_landmarks = self.estimate(state[0])
        return cost + self.counting_cost(open_landmarks, state[1]), open_landmarks.bit_count() + len(self.counters)

    def counting_cost(self, open_landmarks: int, values: tuple[Value, ...]) -> float:
        total = 0.0
        for counter in self.counters:
            if counter.bit & open_landmarks:
                uses = counter.further_uses(values)
                if uses == math.inf:
                    return uses
                total += counter.share * uses
        return total


def _counter(task: CompiledTask, atom: Atom, share: float) -> _Counter | None:
    if (form := atom.form) is None or not all(ref in task.slots for ref in form.weights):
        return None
    weights = [(task.slots[ref], weight) for ref, weight in form.weights.items()]
    writes = [write for slot, _ in weights for write in task.writes.get(slot, ())]
    if not all(is_stride(effect) for _, effect in writes):
        return None
    strides = [stride for operator, _ in writes for stride in operator.strides(form)]
    ranges = {task.slots[effect.ref]: effect.range for _, effect in writes}
    terms = tuple([(slot, weight, ranges.get(slot)) for slot, weight in weights])
    terms = () if terms == ((slot := weights[0][0], 1, None),) else terms
    return _Counter(atom.bit, slot, form.op, form.target, share, max(strides), -min(strides), terms)


def work_to_set_up(operators: int, atoms: int) -> float:
    """It bounds the memory too."""
    return operators * (4 + atoms / 500)


class RelaxedPlans:
    """Plans that would work if nothing were ever undone. Their length is the estimate of the FF planner.

    Sets of operators are bitmasks here, so that a layer of the planning graph takes two operations for each atom.
    """

    def __init__(self, operators: list[Operator], goal: int, atoms: int) -> None:
        self._operators, self._goal = operators, goal
        self._all = (1 << len(operators)) - 1
        needers, adders = [0] * atoms, [0] * atoms
        for number, operator in enumerate(operators):
            for rows, mask in ((needers, operator.needs), (adders, operator.may_set)):
                for atom in bit_numbers(mask):
                    rows[atom] |= 1 << number
        self._atoms = [(1 << atom, needers[atom], adders[atom]) for atom in range(atoms)]
        self._work_per_atom = 0.12 + len(operators) / 12_000
        self.work = 0.0
        """That of the last plan."""

    def plan(self, bits: int, most_work: float) -> tuple[list[Operator] | None, int]:
        """Its steps, and the operators that apply at once, for `operators_in`.

        The steps are None at a dead end, and also where the work has come to more than `most_work`.
        """
        goal, reached, applicable = self._goal, bits, None
        waiting = [atom for atom in self._atoms if not atom[0] & bits]
        layers, looked_at = [], len(self._atoms)
        while applicable is None or goal & ~reached:
            blocked = 0
            for _, needers, _ in waiting:
                blocked |= needers
            enabled, layer, still_waiting = self._all ^ blocked, [], []
            if applicable is None:
                applicable = enabled
            for atom in waiting:
                if adders := atom[2] & enabled:
                    layer.append((atom[0], adders))
                    reached |= atom[0]
                else:
                    still_waiting.append(atom)
            looked_at += len(waiting)
            self.work = 5 + looked_at * self._work_per_atom
            if (not layer and goal & ~reached) or self.work > most_work:
                return None, 0
            layers.append(layer)
            waiting = still_waiting
        return self._extract(layers, bits), applicable

    def _extract(self, layers: list[list[tuple[int, int]]], bits: int) -> list[Operator]:
        wanted, steps = self._goal & ~bits, []
        for layer in reversed(layers):
            in_layer = sum([bit for bit, _ in layer])
            for bit, adders in layer:
                if bit & wanted:
                    operator = self._easiest(adders, bits | wanted)
                    steps.append(operator)
                    wanted = (wanted & ~(operator.may_set & in_layer)) | (operator.needs & ~bits)
        self.work += 4 * len(steps)
        return steps[::-1]

    def _easiest(self, adders: int, in_hand: int) -> Operator:
        """Of the first few, the one that asks for the least that is new."""
        options: list[Operator] = []
        while adders and len(options) < 8:
            lowest = adders & -adders
            options.append(self._operators[lowest.bit_length() - 1])
            adders ^= lowest
        if len(options) == 1:
            return options[0]
        return min(options, key=lambda operator: ((operator.needs & ~in_hand).bit_count(), operator.least))

    def operators_in(self, mask: int) -> list[Operator]:
        return [self._operators[number] for number in bit_numbers(mask)]
