"""The crafting heuristic: a bill of materials, which lists the recipes that would meet some needs, in order.

A *good* is a counted fact, or a sum of them, of which a condition wants at least so much. An upper limit is a good
too, with its sign turned: the room that is left. Every other condition is a *flag*.

Amounts are kept exactly, so leftovers and by-products are used, and a tool is made once. A flag is taken to stay true
once it is set. A bill is thus only a guide: it proves nothing, and its steps are checked as they are taken.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from typing import NamedTuple, TypeAlias

from retinue.model.declarations import clamped
from retinue.model.effects import Effect
from retinue.model.expr import Compare, Get
from retinue.model.operators import Interval
from retinue.model.refs import Ref, fact_of
from retinue.model.values import total
from retinue.model.view import View
from retinue.planners.goap.schemas import variable_written
from retinue.planners.goap.states import StateSpace
from retinue.planners.goap.task import Atom, CompiledTask, Linear, Operator, State, each_bit, linear

_Weights: TypeAlias = tuple[tuple[Ref, float], ...]
_PLENTY = 1e15
_SIGNS = {">": (1,), ">=": (1,), "<": (-1,), "<=": (-1,), "==": (1, -1)}
DEAR = 1e9
"""The price of what there seems to be no way to get."""
_LEAST = 1e-3
"""Free steps count for something, so that no circle of them looks as good as the direct way."""
_DEEPEST = 100
_PASSES = 6
"""Getting one ingredient can use up another, which must then be got again."""
_MAKERS_TRIED = 4
_NOISE = 1e-9


class Needs(NamedTuple):
    flags: list[int]
    levels: list[tuple[int, float]]
    """Goods by number, each with the least that will do."""


@dataclass(eq=False, slots=True)
class Recipe:
    operator: Operator
    needs: Needs
    cost: float
    adds: dict[int, float] = field(default_factory=dict)
    """By good. What it uses up is negative."""
    assigns: dict[int, float] = field(default_factory=dict)
    guessed: list[int] = field(default_factory=list)
    """The goods to which it adds a computed amount. That counts as 1 until a step has shown better."""
    tops_up: bool = False
    """Whether it adds to a good that can be full, so that doing it early may be a waste."""


class Recipes:
    def __init__(self, task: CompiledTask, operators: list[Operator]) -> None:
        self._writes: dict[Ref, list[tuple[Operator, Effect]]] = {}
        self.fleeting = 0
        """The flags that a step can undo, such as being at a place."""
        for operator in operators:
            self.fleeting |= ~operator.keeps & ~operator.sets | sum([atom.bit for atom in operator.rechecks])
            for effect in operator.writes:
                self._writes.setdefault(variable_written(effect), []).append((operator, effect))
        self._goods: dict[_Weights, int] = {}
        self._levels: dict[int, list[tuple[int, float]]] = {}
        for atom in task.atoms.values():
            is_of_things = any(fact_of(variable) in task.tables for variable in atom.variables)
            if not is_of_things and (form := _form(atom)) and self._is_counted(form):
                self._levels[atom.bit] = [self._level(form, sign) for sign in _SIGNS[form.op]]
        self.flags = ~sum(self._levels)
        self.fleeting &= self.flags
        self.all = [Recipe(op, self.needs(op.needs), op.least if op.cost is None else op.cost) for op in operators]
        self.makers: list[list[Recipe]] = [[] for _ in self._goods]
        self.setters: dict[int, list[Recipe]] = {}
        self.limits: set[int] = set()
        """The goods that cannot be piled up beforehand: room, and what is only ever refilled."""
        self.by_products: set[int] = set()
        """The goods that are made along with others."""
        self.ranges: dict[int, Interval] = {}
        """By good, where its fact has one."""
        self._fill_in()

    def needs(self, atoms: int) -> Needs:
        levels = [level for bit in each_bit(atoms & ~self.flags) for level in self._levels[bit]]
        return Needs(list(each_bit(atoms & self.flags)), levels)

    def amounts(self, facts: View) -> list[float]:
        return [total([_amount(facts.read(ref)) * weight for ref, weight in good]) for good in self._goods]

    def _is_counted(self, form: Linear) -> bool:
        effects = [effect for ref in form.weights for _, effect in self._writes.get(ref, ())]
        assigned = [effect for effect in effects if effect.op != "+="]
        are_refills = all(e.is_constant and _is_number(e.value) and len(form.weights) == 1 for e in assigned)
        return len(assigned) < len(effects) and are_refills

    def _level(self, form: Linear, sign: int) -> tuple[int, float]:
        weights = tuple([(ref, sign * weight) for ref, weight in form.weights.items()])
        level = sign * form.target
        if form.op in ("<", ">"):
            strides = [weight * (e.value or 1) for ref, weight in weights for _, e in self._writes.get(ref, ())]
            level += 1 if all(number % 1 == 0 for number in (level, *strides)) else 1e-6
        return self._goods.setdefault(weights, len(self._goods)), level

    def _fill_in(self) -> None:
        recipe_of = {recipe.operator: recipe for recipe in self.all}
        for weights, good in self._goods.items():
            for ref, weight in weights:
                for operator, effect in self._writes.get(ref, ()):
                    recipe = recipe_of[operator]
                    if effect.range and len(weights) == 1:
                        low, high = sorted(weight * end for end in effect.range)
                        self.ranges[good] = low, high
                        recipe.tops_up |= high < math.inf and weight * (effect.value or 0) > 0
                    if effect.op != "+=":
                        recipe.assigns[good] = weight * effect.value
                        continue
                    amount = effect.value if effect.has_fixed_operand else 1
                    recipe.adds[good] = recipe.adds.get(good, 0) + weight * amount
                    recipe.guessed += [] if effect.has_fixed_operand else [good]
        self.all += [full for recipe in self.all if recipe.guessed and (full := self._with_a_full_load(recipe))]
        for recipe in self.all:
            for good in (
                *recipe.assigns,
                *[g for g, amount in recipe.adds.items() if amount > 0 or g in recipe.guessed],
            ):
                self.makers[good].append(recipe)
            for bit in each_bit(recipe.operator.may_set & self.flags):
                self.setters.setdefault(bit, []).append(recipe)
        for weights, good in self._goods.items():
            if all(weight < 0 for _, weight in weights) or all(good in maker.assigns for maker in self.makers[good]):
                self.limits.add(good)
        for recipe in self.all:
            if len(made := [good for good, n in recipe.adds.items() if n > 0 and good not in self.limits]) > 1:
                self.by_products.update(made)

    def _with_a_full_load(self, recipe: Recipe) -> Recipe | None:
        """For one that adds one fact to another, as in emptying a bag: the same, once the bag is full."""
        for effect in recipe.operator.writes:
            source = effect.formula.ref if type(effect.formula) is Get else ""
            bag, room = self._goods.get(((source, 1),)), self._goods.get(((source, -1),))
            store = self._goods.get(((effect.ref, 1),))
            if effect.op != "+=" or bag is None or store is None:
                continue
            loads = [
                filler.adds[bag] - level
                for filler in self.all
                for good, level in filler.needs.levels
                if good == room and filler.adds.get(bag, 0) > 0
            ]
            wanted = [level for levels in self._levels.values() for good, level in levels if good == store]
            if (load := min(max(loads, default=math.inf), max(wanted))) > 0:
                needs = Needs(recipe.needs.flags, [*recipe.needs.levels, (bag, load)])
                return Recipe(recipe.operator, needs, recipe.cost, recipe.adds | {store: load}, recipe.assigns)
        return None


def _form(atom: Atom) -> Linear | None:
    if isinstance(test := atom.condition, Compare) and test.op == "is":
        return Linear({test.ref: 1}, ">" if test.value else "<=", 0)
    return linear(test)


def _amount(value: object) -> float:
    return max(min(value, _PLENTY), -_PLENTY) if isinstance(value, int | float) else 0


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


class AdditiveCosts:
    """Roughly what each flag and good would cost from one state, for choosing among the recipes that give it.

    They spread from what is in hand to the recipes that it allows, the cheapest first.
    """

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


class Batch(NamedTuple):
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
        self, recipes: Recipes, prices: AdditiveCosts, bits: int, amounts: list[float], goal: int, policy: Policy
    ) -> None:
        self._recipes, self._prices = recipes, prices
        self._bits, self._amounts, self._made = bits, list(amounts), 0
        self._barred = set(policy.shunned)
        """With those under way, so that nothing is its own ingredient."""
        self._depth, self._tries_left = 0, 1000
        self.batches: list[Batch] = []
        self.work = 5
        self.is_whole = False
        """If not, the batches are a beginning."""
        with suppress(_TooLongError):
            self.is_whole = all(self._meet(recipes.needs(atoms), {}, 1) for atoms in (*policy.first, goal))
        self.cost = total([batch.recipe.cost * batch.times for batch in self.batches])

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
        if clamped(level, self._recipes.ranges.get(good)) < level - _NOISE:
            return False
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
            elif good in self._recipes.ranges and (used := -recipe.adds.get(good, 0)) > 0:
                times = int(min(times, max((self._recipes.ranges[good][1] - level) / used + 1, 1)))
        while times and not self._run(recipe, times, False):
            times = 0 if times == 1 else max(times // 4, 1)
        return times > 0

    def _run(self, recipe: Recipe, times: int, is_errand: bool) -> bool:
        self._tries_left -= 1
        self.work += 3 + len(self._amounts) // 100
        if self._tries_left < 0 or self._depth > _DEEPEST:
            raise _TooLongError
        before = self._bits, list(self._amounts), self._made, len(self.batches)
        self._barred.add(recipe)
        self._depth += 1
        is_met = self._meet(recipe.needs, recipe.adds, times)
        self._depth -= 1
        self._barred.remove(recipe)
        if not is_met:
            self._bits, self._amounts, self._made, length = before
            del self.batches[length:]
            return False
        self._bits |= recipe.operator.may_set
        for good, amount in recipe.adds.items():
            self._amounts[good] = clamped(self._amounts[good] + amount * times, self._recipes.ranges.get(good))
        for good, value in recipe.assigns.items():
            self._amounts[good] = value
        self.batches.append(Batch(recipe, times, is_errand))
        return True


_NO_POLICY = Policy()


class CraftingHeuristic:
    """Draws up bills for the states of a search."""

    def __init__(self, space: StateSpace) -> None:
        self.space = space
        self.recipes = recipes = Recipes(space.task, space.operators)
        self._uncertain = [
            r
            for r in recipes.all
            if r.guessed or r.operator.cost is None or r.operator.checks or r.operator.schema.targets
        ]
        self._size = sum([2 + len(r.needs.flags) + len(r.needs.levels) + len(r.adds) for r in recipes.all])
        self._prices: dict[int, AdditiveCosts] = {}
        space.budget.work += 3 * self._size

    def amounts(self, state: State) -> list[float]:
        self.space.budget.work += len(self.recipes.makers)
        return self.recipes.amounts(self.space.view.at(state[1]))

    def prices(self, state: State, amounts: list[float]) -> AdditiveCosts:
        """The recipes whose cost or yield is computed are tried out first, if they apply."""
        for recipe in self._uncertain:
            if not recipe.operator.needs & ~state[0]:
                step = self.space.step(state, recipe.operator)
                recipe.cost = DEAR if step is None else step.cost
                if step and recipe.guessed:
                    after = self.amounts(step.state)
                    recipe.adds |= {g: after[g] - amounts[g] for g in recipe.guessed if after[g] != amounts[g]}
        self.space.budget.work += self._size
        prices = self._prices[state[0] & self.recipes.flags] = AdditiveCosts(self.recipes, state[0], amounts)
        return prices

    def bill(self, state: State, goal: int, policy: Policy = _NO_POLICY, *, afresh: bool = False) -> Bill:
        """Unless `afresh`, the prices of any state with the same flags will do."""
        amounts = self.amounts(state)
        prices = (not afresh and self._prices.get(state[0] & self.recipes.flags)) or self.prices(state, amounts)
        bill = Bill(self.recipes, prices, state[0], amounts, goal, policy)
        self.space.budget.work += bill.work
        return bill
