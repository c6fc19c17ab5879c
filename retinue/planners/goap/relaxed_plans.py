"""A plan that would work if nothing were ever undone. Its length is the estimate of the FF planner.

Sets of operators are bitmasks here, so that a layer of the planning graph takes two operations for each atom.
"""

from retinue.planners.goap.heuristic import bit_numbers
from retinue.planners.goap.problem import Operator


def work_to_set_up(operators: int, atoms: int) -> float:
    """It bounds the memory too."""
    return operators * (4 + atoms / 500)


class RelaxedPlans:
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
