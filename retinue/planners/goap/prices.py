"""Roughly what each flag and good would cost from one state, for choosing among the recipes that give it."""

from heapq import heapify, heappop, heappush

from retinue.model.values import total
from retinue.planners.goap.recipes import Recipe, Recipes

DEAR = 1e9
"""The price of what there seems to be no way to get."""
_LEAST = 1e-3
"""Free steps count for something, so that no circle of them looks as good as the direct way."""


class Prices:
    """Spreads from what is in hand to the recipes that it allows, the cheapest first."""

    def __init__(self, recipes: Recipes, bits: int, amounts: list[float]) -> None:
        self.flags: dict[int, float] = {}
        self.each: dict[int, float] = {}
        """By good, for one more."""
        self.outlay: dict[int, float] = {}
        """By good, for the tools and the way there."""
        self._bits, self._amounts = bits, amounts
        # Flags are filed by their bit, and goods by their number inverted, which is negative.
        waiting: dict[int, list[int]] = {}
        missing, queue = [], []
        for number, recipe in enumerate(recipes.all):
            lacks = [bit for bit in recipe.needs.flags if not bit & bits]
            lacks += [~good for good, level in recipe.needs.levels if amounts[good] < level]
            missing.append(len(lacks))
            for lack in lacks:
                waiting.setdefault(lack, []).append(number)
            if not lacks:
                queue.append((recipe.cost + _LEAST, number))
        heapify(queue)
        while queue:
            cost, number = heappop(queue)
            for gained in self._gains(recipes.all[number], cost, recipes.flags):
                for waiter in waiting.pop(gained, ()):
                    missing[waiter] -= 1
                    if not missing[waiter]:
                        heappush(queue, (self.of(recipes.all[waiter], 1, bits, amounts, 0), waiter))

    def of(self, recipe: Recipe, times: int, bits: int, amounts: list[float], made: int) -> float:
        """With what it lacks. `made` has a bit for each good whose outlay has been paid."""
        cost = (recipe.cost + _LEAST) * times
        for bit in recipe.needs.flags:
            if not bit & bits:
                cost += self.flags.get(bit, DEAR)
        for good, level in recipe.needs.levels:
            if (gap := level - min(recipe.adds.get(good, 0), 0) * (times - 1) - amounts[good]) > 0:
                cost += self.of_good(good, gap, made)
        return cost

    def of_good(self, good: int, amount: float, made: int) -> float:
        return amount * self.each.get(good, DEAR) + (0 if made >> good & 1 else self.outlay.get(good, 0))

    def _gains(self, recipe: Recipe, cost: float, flags: int) -> list[int]:
        gains, fresh = [], recipe.operator.may_set & flags & ~self._bits
        self._bits |= fresh
        while fresh:
            gains.append(bit := fresh & -fresh)
            self.flags[bit] = cost
            fresh ^= bit
        refills = [(good, value - self._amounts[good]) for good, value in recipe.assigns.items()]
        for good, amount in (*recipe.adds.items(), *refills):
            if amount > 0 and good not in self.each:
                running = recipe.cost - total([n * self.each.get(used, 0) for used, n in recipe.adds.items() if n < 0])
                self.each[good], self.outlay[good] = running / amount, max(cost - running, 0)
                gains.append(~good)
        return gains
