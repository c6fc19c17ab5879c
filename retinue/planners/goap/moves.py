"""Finding the operators whose preconditions a state meets, without trying them all."""

from collections import Counter
from functools import reduce
from operator import or_
from typing import TypeAlias

from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.problem import Operator

Move: TypeAlias = tuple[int, int, Operator, float | None]
"""Unpacked for the search's inner loop: what an operator keeps and sets, and its cost if there is no more to it."""

_GROUP = 12
_GROUPED = 128
_MOST_SEEN = 1024
_WORK_PER_TEST = 0.1


def _move(operator: Operator) -> Move:
    return operator.keeps, operator.sets, operator, None if operator.checks or operator.writes else operator.cost


class Moves:
    """Tries them all."""

    is_slow = False

    def __init__(self, operators: list[Operator]) -> None:
        self._all = [(operator.needs, _move(operator)) for operator in operators]
        self.work = len(operators) * _WORK_PER_TEST
        """That of the last call."""
        self.is_slow = len(operators) > _GROUPED

    def at(self, bits: int) -> list[Move]:
        return [move for needs, move in self._all if needs & bits == needs]


def moves_of(operators: list[Operator]) -> Moves:
    """In the order of declaration."""
    return (_Groups if _GROUP < len(operators) <= _GROUPED else Moves)(operators)


class _Groups(Moves):
    """A few operators need few atoms between them, so most states look to them like one seen before."""

    def __init__(self, operators: list[Operator]) -> None:
        groups = [operators[start : start + _GROUP] for start in range(0, len(operators), _GROUP)]
        self._groups: list[tuple[int, dict[int, list[Move]], Moves]] = [
            (reduce(or_, [operator.needs for operator in group]), {}, Moves(group)) for group in groups
        ]
        self.work = 2 * len(groups) * _WORK_PER_TEST

    def at(self, bits: int) -> list[Move]:
        moves = []
        for mask, seen, group in self._groups:
            if (found := seen.get(bits & mask)) is None:
                if len(seen) >= _MOST_SEEN:
                    seen.clear()
                found = seen[bits & mask] = group.at(bits)
            moves += found
        return moves


class Index(Moves):
    """Files each operator under the precondition that the fewest others share."""

    def __init__(self, operators: list[Operator]) -> None:
        demand = Counter(bit for operator in operators for bit in each_bit(operator.needs))
        self._filed: dict[int, list[tuple[int, Move]]] = {0: []}
        for operator in operators:
            rarest = min(each_bit(operator.needs), key=demand.__getitem__, default=0)
            self._filed.setdefault(rarest, []).append((operator.needs, _move(operator)))
        self._mask = sum(self._filed)

    def at(self, bits: int) -> list[Move]:
        offered = [pair for bit in (0, *each_bit(bits & self._mask)) for pair in self._filed[bit]]
        self.work = 3 * len(offered) * _WORK_PER_TEST
        return [move for needs, move in offered if needs & bits == needs]
