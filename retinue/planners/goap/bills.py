"""A bill of materials: the recipes, in order and with how many times each, that would meet some needs.

Amounts are kept exactly, so leftovers and by-products are used, and a tool is made once. A flag is taken to stay true
once it is set. A bill is thus only a guide: it proves nothing, and its steps are checked as they are taken.
"""

import math
from contextlib import suppress
from typing import NamedTuple

from retinue.model.values import total
from retinue.planners.goap.prices import Prices
from retinue.planners.goap.recipes import Needs, Recipe, Recipes

_DEEPEST = 100
_PASSES = 6
"""Getting one ingredient can use up another, which must then be got again."""
_MAKERS_TRIED = 4
_NOISE = 1e-9


class Line(NamedTuple):
    recipe: Recipe
    times: int
    is_errand: bool
    """It is there for a flag that may not last, so when to do it is left to whoever follows the bill."""


class Policy(NamedTuple):
    """What a bill would not think of, as it makes each choice for the need in hand."""

    first: tuple[int, ...] = ()
    """Atoms to achieve before the goal, such as having an axe."""
    shunned: frozenset[Recipe] = frozenset()


class _TooLongError(Exception):
    pass


class Bill:
    def __init__(
        self, recipes: Recipes, prices: Prices, bits: int, amounts: list[float], goal: int, policy: Policy
    ) -> None:
        self._recipes, self._prices = recipes, prices
        self._bits, self._amounts, self._made = bits, list(amounts), 0
        self._barred = set(policy.shunned)
        """With those under way, so that nothing is its own ingredient."""
        self._depth, self._tries_left = 0, 1000
        self.lines: list[Line] = []
        self.work = 5
        self.is_whole = False
        """If not, the lines are a beginning."""
        with suppress(_TooLongError):
            self.is_whole = all(self._meet(recipes.needs(atoms), {}, 1) for atoms in (*policy.first, goal))
        self.cost = total([line.recipe.cost * line.times for line in self.lines])

    def _meet(self, needs: Needs, adds: dict[int, float], times: int) -> bool:
        """What lasts comes first, and the dearest first, since its tools may serve for the rest."""
        prices, fleeting = self._prices, self._recipes.fleeting
        for _ in range(_PASSES):
            self.work += 2 + len(needs.levels)
            lacks = [
                (2 * bool(b & fleeting), -prices.flags.get(b, 0), b, 0.0) for b in needs.flags if not b & self._bits
            ]
            for good, least in needs.levels:
                used = max(-adds.get(good, 0), 0)
                if (gap := (level := least + used * (times - 1)) - self._amounts[good]) > _NOISE:
                    lacks.append((used > 0, -prices.of_good(good, gap, self._made), ~good, level))
            if not lacks:
                return True
            for _, _, lack, level in sorted(lacks):
                if not (self._set(lack) if lack > 0 else self._stock_up(~lack, level)):
                    return False
        return False

    def _set(self, flag: int) -> bool:
        if flag & self._bits:
            return True
        options = [(recipe, 1) for recipe in self._recipes.setters.get(flag, ()) if recipe not in self._barred]
        return any(self._run(recipe, 1, bool(flag & self._recipes.fleeting)) for recipe, _ in self._ranked(options))

    def _stock_up(self, good: int, level: float) -> bool:
        while (gap := level - self._amounts[good]) > _NOISE:
            options = []
            for recipe in self._recipes.makers[good]:
                if recipe in self._barred:
                    continue
                if (amount := recipe.adds.get(good, 0)) > 0:
                    options.append((recipe, max(math.ceil(min(gap / amount, 1e12) - _NOISE), 1)))
                elif recipe.assigns.get(good, -math.inf) >= level:
                    options.append((recipe, 1))
            batches = self._batches(options, good, gap) if len(options) > 1 else options
            if not any(self._run_some(recipe, times) for recipe, times in batches):
                return False
            self._made |= 1 << good
        return True

    def _batches(self, options: list[tuple[Recipe, int]], good: int, gap: float) -> list[tuple[Recipe, int]]:
        """The best first. A batch stops short where another recipe may suit the remainder."""
        by_products, ranked, batches = self._recipes.by_products, self._ranked(options), []
        for recipe, times in ranked:
            if times > 1 and good in by_products:
                times = times // 3 or 1
            elif times > 1 and times * recipe.adds[good] > gap + _NOISE:
                times -= 1
            batches.append((recipe, times))
        for recipe, times in options if by_products else ():
            used = [(self._amounts[other] / -amount, other) for other, amount in recipe.adds.items() if amount < 0]
            if used and all(other in by_products for _, other in used) and 1 <= (lots := min(used)[0]) < times:
                rate = self._price(ranked[0]) / gap
                cost = self._price((recipe, int(lots)))
                if cost < rate * int(lots) * recipe.adds[good]:  # it uses up what is lying about
                    return [(recipe, int(lots)), *batches]
        return batches

    def _ranked(self, options: list[tuple[Recipe, int]]) -> list[tuple[Recipe, int]]:
        if len(options) > 1:
            self.work += 1 + len(options)
            options = sorted(options, key=self._price)
        return options[:_MAKERS_TRIED]

    def _price(self, batch: tuple[Recipe, int]) -> float:
        return self._prices.of(batch[0], batch[1], self._bits, self._amounts, self._made)

    def _run_some(self, recipe: Recipe, times: int) -> bool:
        """As many times as can be provided for at once."""
        for good, level in recipe.needs.levels:
            if good in recipe.assigns:
                times = 1
            elif good in self._recipes.limits and (used := -recipe.adds.get(good, 0)) > 0:
                times = min(times, max(int((self._amounts[good] - level) / used) + 1, 1))
        while times and not self._run(recipe, times, False):
            times = 0 if times == 1 else max(times // 4, 1)
        return times > 0

    def _run(self, recipe: Recipe, times: int, is_errand: bool) -> bool:
        self._tries_left -= 1
        self.work += 3 + len(self._amounts) // 100
        if self._tries_left < 0 or self._depth > _DEEPEST:
            raise _TooLongError
        before = self._bits, list(self._amounts), self._made, len(self.lines)
        self._barred.add(recipe)
        self._depth += 1
        is_met = self._meet(recipe.needs, recipe.adds, times)
        self._depth -= 1
        self._barred.remove(recipe)
        if not is_met:
            self._bits, self._amounts, self._made, length = before
            del self.lines[length:]
            return False
        self._bits |= recipe.operator.may_set
        for good, amount in recipe.adds.items():
            self._amounts[good] += amount * times
        for good, value in recipe.assigns.items():
            self._amounts[good] = value
        self.lines.append(Line(recipe, times, is_errand))
        return True
