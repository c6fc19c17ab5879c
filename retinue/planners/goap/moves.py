"""Finding the operators whose preconditions a state meets, without trying them all."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from operator import or_

from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.problem import Operator

Move = tuple[int, int, Operator]
"""What an operator keeps and what it sets, unpacked for the search's inner loop."""

_GROUP = 12
_GROUPED = 128


def indexed(operators: list[Operator]) -> Callable[[int], list[Move]]:
    return (_Groups if len(operators) <= _GROUPED else _Index)(operators).moves


def applicable(operators: list[Operator], bits: int) -> list[Move]:
    absent = ~bits
    return [(operator.keeps, operator.sets, operator) for operator in operators if not operator.needs & absent]


class _Groups:
    """A few operators need few atoms between them, so most states look to them like one seen before."""

    def __init__(self, operators: list[Operator]) -> None:
        groups = [operators[start : start + _GROUP] for start in range(0, len(operators), _GROUP)]
        self._groups: list[tuple[int, dict[int, list[Move]], list[Operator]]] = [
            (reduce(or_, [operator.needs for operator in group]), {}, group) for group in groups
        ]

    def moves(self, bits: int) -> list[Move]:
        moves = []
        for mask, seen, group in self._groups:
            if (found := seen.get(bits & mask)) is None:
                found = seen[bits & mask] = applicable(group, bits)
            moves += found
        return moves


class _Index:
    """Files each operator under the precondition that the fewest others share."""

    def __init__(self, operators: list[Operator]) -> None:
        demand = Counter(bit for operator in operators for bit in each_bit(operator.needs))
        self._filed: dict[int, list[Operator]] = {0: []}
        for operator in operators:
            rarest = min(each_bit(operator.needs), key=demand.__getitem__, default=0)
            self._filed.setdefault(rarest, []).append(operator)
        self._mask = sum(self._filed)

    def moves(self, bits: int) -> list[Move]:
        offered = [operator for bit in (0, *each_bit(bits & self._mask)) for operator in self._filed[bit]]
        return applicable(offered, bits)
