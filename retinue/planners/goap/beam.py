"""Narrowing a ground search among many options whose costs the estimate cannot see.

At a width of n, a state tries the n cheapest of each set of alternatives, and n / 2 states are expanded among those
whose paths differ only in order and in which alternatives they took. The rest is put off and never dropped, so a
search that runs out of states is still a proof.
"""

from collections import Counter
from collections.abc import Callable
from heapq import heappush, nsmallest
from typing import TypeAlias

from retinue.planners.goap.moves import Move
from retinue.planners.goap.problem import Operator
from retinue.planners.goap.states import State

WIDTH = 4
GROWTH = 4
PATIENCE = 500
"""For each unit of width, the work after which a search that has got no closer widens."""
_MANY = 16
_EXACT_WORK = 1000
"""Until it has been offered so many alternatives, a search tries them all."""

Entry: TypeAlias = tuple[float, float, int, float, State]
"""On the frontier: the priority, the estimate, a tie-breaker, the cost so far and the state."""


def alternatives_in(operators: list[Operator]) -> dict[Operator, int]:
    """Numbers the large sets of one action's options that achieve the same atoms at a computed cost.

    An option that achieves something of its own, such as being at one place, has no substitute among the cheapest.
    One that changes only atoms is left out too, so that STRIPS problems keep their cheapest plans.
    """
    alike: dict[tuple[str, int], list[Operator]] = {}
    for operator in operators:
        if operator.cost is None and operator.writes:
            alike.setdefault((operator.ground.step.name, operator.may_set), []).append(operator)
    return {op: number for number, options in enumerate(alike.values()) if len(options) > _MANY for op in options}


class Beam:
    def __init__(
        self,
        alternatives: dict[Operator, int],
        frontier: list[Entry],
        price: Callable[[Operator, State], float | None],
    ) -> None:
        self._alternatives, self._frontier, self._price = alternatives, frontier, price
        self._width = WIDTH
        self._offered = self._since_widening = 0
        self._put_off: list[Entry] = []
        self._expanded: dict[object, set[State]] = {}

    @property
    def has_put_off(self) -> bool:
        return bool(self._put_off)

    def admits(self, entry: Entry, path: list[Operator]) -> bool:
        """Whether to expand the state now. If not, it is put off."""
        steps = Counter([self._alternatives.get(operator, operator) for operator in path])
        peers = self._expanded.setdefault(frozenset(steps.items()), set())
        if self._offered > _EXACT_WORK and len(peers) >= self._width // 2 and entry[-1] not in peers:
            self._put_off.append(entry)
            return False
        peers.add(entry[-1])
        self._since_widening += 1
        if self._since_widening > PATIENCE * self._width:  # a counter can keep the frontier from ever running out
            self.widen()
        return True

    def narrow(self, entry: Entry, moves: list[Move]) -> list[Move]:
        """The moves to try now. If that is not all, the state is put off too, to be expanded again."""
        alternatives = self._alternatives
        self._offered += sum([move[2] in alternatives for move in moves])
        if self._offered <= _EXACT_WORK:
            return moves
        kept: list[Move] = []
        priced: dict[int, list[tuple[float, tuple[int, int], Move]]] = {}
        for move in moves:
            if (number := alternatives.get(operator := move[2])) is None:
                kept.append(move)
            elif (cost := self._price(operator, entry[-1])) is not None:
                priced.setdefault(number, []).append((cost, operator.ground.order, move))
        if any(len(options) > self._width for options in priced.values()):
            self._put_off.append(entry)
        return kept + [move for options in priced.values() for _, _, move in nsmallest(self._width, options)]

    def widen(self) -> bool:
        """Return what was put off to the frontier. False if there was nothing."""
        self._since_widening = 0
        if not self._put_off:
            return False
        self._width *= GROWTH
        while self._put_off:
            heappush(self._frontier, self._put_off.pop())
        return True
