"""A quick way to take the commonest step on slots: adding constants to facts that are compared with constants."""

from typing import TypeAlias

from retinue.model.conditions import Compare
from retinue.model.effects import Effect
from retinue.model.values import Value, ref_of, total
from retinue.planners.goap.problem import Operator, Problem
from retinue.planners.goap.relevance import Atom
from retinue.planners.goap.states import State, StateFacts


class _Truths(dict[Value, int]):
    """The true atoms of one fact, by its value."""

    def __init__(self, atoms: list[Atom]) -> None:
        self.atoms, self.others = atoms, ~sum([atom.bit for atom in atoms])

    def __missing__(self, value: Value) -> int:
        self[value] = bits = sum([atom.bit for atom in self.atoms if atom.holds_for(value)])
        return bits


_Addition: TypeAlias = tuple[int, float, int, _Truths]


class Successors:
    def __init__(self, problem: Problem, view: StateFacts) -> None:
        self._slots, self._view = problem.slots, view
        self._additions: dict[Operator, list[_Addition]] = {}
        self._truths: dict[int, _Truths] = {}
        self.work: dict[Operator, float] = {}
        """What each operator that has been taken counts for."""

    def after(self, bits: int, values: tuple[Value, ...], operator: Operator) -> State:
        if (additions := self._additions.get(operator)) is None:
            additions = self._additions[operator] = self._study(operator, values)
        if not additions:
            return self._view.successor(bits, values, operator)
        changed = list(values)
        for slot, amount, others, truths in additions:
            changed[slot] = value = (values[slot] or 0) + amount
            bits = bits & others | truths[value]
        return bits, tuple(changed)

    def _study(self, operator: Operator, values: tuple[Value, ...]) -> list[_Addition]:
        """Its additions, if they are all that it does to slots."""
        writes, atoms = operator.writes, operator.rechecks
        copied = len(values) / 20 + total([len(values[at]) / 2 for at, _ in writes if isinstance(values[at], dict)])
        is_plain = all(isinstance(atom.condition, Compare) and atom.condition.other is None for atom in atoms)
        if not is_plain or len(atoms) > 16 * len(writes) or not all(self._is_addition(*write) for write in writes):
            self.work[operator] = 2 + copied + 1.5 * len(writes) + len(atoms) * (1 if is_plain else 3)
            return []
        self.work[operator] = 1 + copied + len(writes) / 4
        for slot, effect in writes:
            if slot not in self._truths:
                self._truths[slot] = _Truths([a for a in atoms if a.refs == (ref_of(effect.fact, effect.key),)])
        return [(slot, effect.value, self._truths[slot].others, self._truths[slot]) for slot, effect in writes]

    def _is_addition(self, slot: int, effect: Effect) -> bool:
        has_own_slot = self._slots.get(ref_of(effect.fact, effect.key)) == slot
        return has_own_slot and type(effect) is Effect and effect.op == "+=" and effect.has_fixed_operand
