"""Drawing up bills for a search's states, and turning a bill into steps that really apply."""

import math

from retinue.planners.goap.bills import Bill, Line, Policy
from retinue.planners.goap.prices import DEAR, Prices
from retinue.planners.goap.recipes import Recipe, Recipes
from retinue.planners.goap.search import Hop, Search
from retinue.planners.goap.states import State

_NO_POLICY = Policy()
_ERRANDS_DEEP = 3


class Workshop:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.recipes = recipes = Recipes(search.problem, search.operators)
        self._uncertain = [
            r for r in recipes.all if r.guessed or r.operator.cost is None or r.operator.checks or r.operator.sources
        ]
        self._size = sum([2 + len(r.needs.flags) + len(r.needs.levels) + len(r.adds) for r in recipes.all])
        self._prices: dict[int, Prices] = {}
        search.work += 3 * self._size

    def amounts(self, state: State) -> list[float]:
        self.search.view.slot_values = state[1]
        self.search.work += len(self.recipes.makers)
        return self.recipes.amounts(self.search.view)

    def prices(self, state: State, amounts: list[float]) -> Prices:
        """The recipes whose cost or yield is computed are tried out first, if they apply."""
        for recipe in self._uncertain:
            if not recipe.operator.needs & ~state[0]:
                hop = self.search.step(state, recipe.operator)
                recipe.cost = DEAR if hop is None else hop.cost
                if hop and recipe.guessed:
                    after = self.amounts(hop.state)
                    recipe.adds |= {g: after[g] - amounts[g] for g in recipe.guessed if after[g] != amounts[g]}
        self.search.work += self._size
        prices = self._prices[state[0] & self.recipes.flags] = Prices(self.recipes, state[0], amounts)
        return prices

    def bill(self, state: State, goal: int, policy: Policy = _NO_POLICY, *, afresh: bool = False) -> Bill:
        """Unless `afresh`, the prices of any state with the same flags will do."""
        amounts = self.amounts(state)
        prices = (not afresh and self._prices.get(state[0] & self.recipes.flags)) or self.prices(state, amounts)
        bill = Bill(self.recipes, prices, state[0], amounts, goal, policy)
        self.search.work += bill.work
        return bill


class Follower:
    """Does all that it can where it stands, and only then goes to where the next line can be done.

    `turns` says, for each time that it has to go, how many of the possible places to pass over.
    """

    def __init__(self, workshop: Workshop, state: State, turns: tuple[int, ...] = ()) -> None:
        self._workshop, self._search, self._turns = workshop, workshop.search, turns
        self.state = state
        self.hops: list[Hop] = []
        self.forks: list[int] = []
        """How many places there were to choose from, each time."""

    def follow(self, bill: Bill) -> list[Hop]:
        """As far as it can be followed."""
        lines, goal = [line for line in bill.lines if not line.is_errand], self._search.problem.goal_bits
        leader = None
        while lines and goal & ~self.state[0]:
            done = len(self.hops)
            lines, ready = self._sweep(lines, leader)
            if not lines:
                break
            if leader and len(self.hops) == done:
                return self.hops
            turn = self._turns[len(self.forks)] if len(self.forks) < len(self._turns) else 0
            self.forks.append(len(ready))
            leader = ready[turn % len(ready)]
            if not self._see_to(leader.operator.needs, _ERRANDS_DEEP):
                return self.hops
        if bill.is_whole:
            self._see_to(goal, _ERRANDS_DEEP)
        return self.hops

    def _sweep(self, lines: list[Line], leader: Recipe | None) -> tuple[list[Line], list[Recipe]]:
        """Gives the lines that are left, and a recipe for each place where some of them could be done now."""
        ahead = self._workshop.amounts(self.state)
        now, flags = list(ahead), self._workshop.recipes.flags
        spare: dict[int, float] = {}  # what can be taken now without leaving an earlier line short
        left: list[Line] = []
        ready: dict[object, Recipe] = {}
        self._search.work += 4 * len(lines)
        for recipe, times, _ in lines:
            operator, done = recipe.operator, 0
            most = 0 if left and recipe.assigns else times
            for good, amount in recipe.adds.items():
                if amount < 0 and good in spare:
                    most = min(most, int(spare[good] / -amount))
            while done < most and self._take(recipe, is_free_to_walk=recipe is leader):
                done += 1
            for good, amount in recipe.adds.items():
                now[good] += amount * done
                ahead[good] += amount * done
                if good in spare:
                    spare[good] += amount * done
            if rest := times - done:
                if not left or (done < most and all(now[good] >= level for good, level in recipe.needs.levels)):
                    ready.setdefault(operator.needs & flags if operator.cost is not None else operator, recipe)
                left.append(Line(recipe, rest, False))
                for good, level in recipe.needs.levels:
                    margin = ahead[good] - level + min(recipe.adds.get(good, 0), 0) * (rest - 1)
                    spare[good] = min(spare.get(good, math.inf), margin)
                for good, amount in recipe.adds.items():
                    ahead[good] += amount * rest
            for good, value in recipe.assigns.items():
                ahead[good] = value
                now[good] = value if done else now[good]
        return left, list(ready.values())

    def _take(self, recipe: Recipe, is_free_to_walk: bool = True) -> bool:
        """A step that costs more than its least is taken to involve a walk."""
        operator = recipe.operator
        if operator.needs & ~self.state[0] or self._search.is_spent():
            return False
        hop = self._search.step(self.state, operator)
        if hop is None or (hop.cost > operator.least and not is_free_to_walk):
            return False
        self._search.count_expansion()
        self.hops.append(hop)
        self.state = hop.state
        return True

    def _see_to(self, atoms: int, depth: int) -> bool:
        for _ in range(depth):
            if not atoms & ~self.state[0] or self._search.is_spent():
                break
            for recipe, times, _ in self._workshop.bill(self.state, atoms).lines:
                if not all(self._see_to(recipe.operator.needs, depth - 1) and self._take(recipe) for _ in range(times)):
                    return False
        return not atoms & ~self.state[0]
