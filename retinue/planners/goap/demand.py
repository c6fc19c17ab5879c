"""How often any plan must take each action, worked back from the goal, and whether there are things enough."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from retinue.model.conditions import Compare
from retinue.model.effects import Effect, operand_of
from retinue.model.formulas import Formula, evaluate
from retinue.model.tables.searches import WHOLE
from retinue.model.values import Value, total
from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.problem import Operator, Problem, Source
from retinue.planners.goap.states import State
from retinue.planners.goap.survey import Survey

_ROUNDS = 12
"""Each follows a chain one link further. Stopping early only asks for less."""
_MOST_ADDED_UP = 256
_SLACK = 1e-6


@dataclass(slots=True)
class Stock:
    """A number that is only ever added to, and of which atoms ask for at least so much."""

    slot: int
    changes: dict[Operator, Effect]
    levels: dict[int, Compare]
    bits: int = 0

    def level(self, bits: int, value: Value) -> float:
        """The most that those atoms ask for."""
        tests = [test for bit, test in self.levels.items() if bit & bits]
        return max([test.value + (test.op == ">" and self._is_whole(test, value)) for test in tests], default=-math.inf)

    def _is_whole(self, test: Compare, value: Value) -> bool:
        return all(type(n) is int for n in (test.value, value, *[effect.value for effect in self.changes.values()]))


def stocks_of(problem: Problem) -> list[Stock]:
    stocks: dict[int, Stock] = {}
    for atom in problem.atoms:
        test, slot = atom.condition, problem.slots.get(atom.refs[0])
        if slot is None or not isinstance(test, Compare) or test.op not in (">", ">="):
            continue
        changes = {operator: effect for operator in problem.operators for at, effect in operator.writes if at == slot}
        is_number = type(test.value) in (int, float) and math.isfinite(test.value)
        if is_number and all(effect.op == "+=" for effect in changes.values()):
            stock = stocks.setdefault(slot, Stock(slot, changes, {}))
            stock.levels[atom.bit] = test
            stock.bits |= atom.bit
    return list(stocks.values())


class Shortage(NamedTuple):
    operators: list[Operator]
    sources: list[Source]
    supply: float
    needed: float
    unit: str = ""
    """What is counted, unless it is things."""


class Demand:
    def __init__(self, survey: Survey, stocks: list[Stock], start: State) -> None:
        self._survey, self._stocks = survey, stocks
        self.times: dict[Operator, int] = {}
        self.enough: dict[int, float] = {}
        """For each stock's slot, the most that a plan is known to have a use for."""
        self.facts = survey.facts.apart()
        self.shortage = self._work_back(start) or self._pool_shortage()

    def _work_back(self, start: State) -> Shortage | None:
        problem, times, live = self._survey.problem, self.times, set(self._survey.live)
        for _ in range(_ROUNDS):
            before, required = dict(times), problem.goal_bits
            for operator in times:
                required |= operator.needs
            for bit in each_bit(required & ~start[0]):
                achievers = [problem.operator_of[ground] for ground in problem.atom_by_bit[bit].achievers]
                if len(achievers := [operator for operator in achievers if operator in live]) == 1:
                    times.setdefault(achievers[0], 1)
            for stock in self._stocks:
                if stock.bits & required and (shortage := self._supply(stock, required, start[1][stock.slot], live)):
                    return shortage
            if times == before:
                break
        return None

    def _supply(self, stock: Stock, required: int, value: Value, live: set[Operator]) -> Shortage | None:
        value, taken, left, givers = value or 0, 0.0, [], []
        for operator, effect in stock.changes.items():
            if not effect.has_fixed_operand or effect.value > 0:
                givers.append(operator)
            elif operator in self.times and operator.needs & stock.bits:
                taken -= effect.value * self.times[operator]
                left.append(stock.level(operator.needs, value) + effect.value)
        at_the_end = max(min(left, default=-math.inf), stock.level(self._survey.problem.goal_bits, value))
        self.enough[stock.slot] = enough = max(stock.level(required, value), taken + at_the_end)
        if (gap := enough - value) <= _SLACK:
            return None
        able = [operator for operator in givers if operator in live]
        if len(able) == 1 and (effect := stock.changes[able[0]]).has_fixed_operand:
            self.times[able[0]] = max(self.times.get(able[0], 0), _times(gap, effect.value))
            return None
        supply = total([self._most_added(operator, stock.changes[operator], gap) for operator in able])
        lifted = [operator for operator in able or givers if (able or self._survey.first_empty(operator))]
        if supply >= gap - _SLACK or not lifted:
            return None
        sources = [source for operator in lifted for source in operator.sources]
        sources = [source for source in sources if (source.target.need if able else source in self._survey.empty)]
        return Shortage(lifted, sources, supply, gap, str(next(iter(stock.levels.values()))).rsplit(" ", 2)[0])

    def _most_added(self, operator: Operator, effect: Effect, gap: float) -> float:
        if effect.has_fixed_operand:
            uses = [self._uses(source, _times(gap, effect.value)) for source in operator.sources]
            return min(uses, default=math.inf) * effect.value  # type: ignore[no-any-return]
        for source in operator.sources:
            target, operand = source.target, operand_of(effect)
            if target.is_used_up and operand[:2] == ("fact", target.table) and operand[2][0] is target.param:
                field = operand[2][1]
                if (target.table, field) not in self._survey.changing:
                    return self._sum(source, field, gap)
        return math.inf

    def _uses(self, source: Source, wanted: int) -> float:
        """How many steps its things can serve, or at least `wanted`."""
        target, need = source.target, self._survey.pool(source)[8]
        if target.is_used_up:
            return self._survey.count(source, wanted)
        if not need or need == WHOLE or not source.takes_its_amount:
            return math.inf
        return self._sum(source, f".unclaimed {need[0]}", wanted, need[1])

    def _sum(self, source: Source, field: str, wanted: float, portion: float = 0) -> float:
        """Of a field over the pool, or of the portions in it. It stops once it has what is wanted."""
        pool = self._survey.pool(source)
        for limit in (4, _MOST_ADDED_UP):
            things = evaluate((*pool[:2], "all", *pool[3:7], limit, pool[8]), self._survey.facts.apart())
            amounts = [max(self.facts.read(pool[1], (thing, field)) or 0, 0) for thing in things]
            found = total([(amount + _SLACK) // portion for amount in amounts] if portion else amounts)
            if found >= wanted or len(things) < limit:
                return found
        return math.inf

    def _pool_shortage(self) -> Shortage | None:
        users: dict[Formula, list[tuple[Operator, Source]]] = {}
        for operator, times in self.times.items():
            for source in operator.sources:
                if source.target.is_used_up:
                    users.setdefault(self._survey.pool(source), []).append((operator, source))
                elif times > 1 and (uses := self._uses(source, times)) < times:
                    return Shortage([operator], [source], uses, times, "steps")
        for pairs in users.values():
            needed = sum([self.times[operator] for operator, _ in pairs])
            if (count := self._survey.count(pairs[0][1], needed)) < needed:
                return Shortage([operator for operator, _ in pairs], [source for _, source in pairs], count, needed)
        return None


def _times(gap: float, amount: float) -> int:
    return max(math.ceil(min(gap / amount, 1e15) - _SLACK), 1)
