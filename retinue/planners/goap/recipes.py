"""Operators as recipes: the amounts that each needs, uses up and makes.

A *good* is a counted fact, or a sum of them, of which a condition wants at least so much. An upper limit is a good
too, with its sign turned: the room that is left. Every other condition is a *flag*.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect
from retinue.model.values import Ref, ref_of, split_ref, total
from retinue.model.view import View
from retinue.planners.goap.arithmetic import Linear, linear
from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.problem import Operator, Problem
from retinue.planners.goap.variables import written_ref

_Weights: TypeAlias = tuple[tuple[Ref, float], ...]
_PLENTY = 1e15
_SIGNS = {">": (1,), ">=": (1,), "<": (-1,), "<=": (-1,), "==": (1, -1)}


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


class Recipes:
    def __init__(self, problem: Problem, operators: list[Operator]) -> None:
        self._writes: dict[Ref, list[tuple[Operator, Effect]]] = {}
        self.fleeting = 0
        """The flags that a step can undo, such as being at a place."""
        for operator in operators:
            self.fleeting |= ~operator.keeps & ~operator.sets | sum([atom.bit for atom in operator.rechecks])
            for _, effect in operator.writes:
                self._writes.setdefault(written_ref(effect, problem.tables), []).append((operator, effect))
        self._goods: dict[_Weights, int] = {}
        self._levels: dict[int, list[tuple[int, float]]] = {}
        for atom in problem.atoms:
            is_of_things = any(split_ref(ref)[0] in problem.tables for ref in atom.refs)
            if not is_of_things and (form := _form(atom.condition, atom.refs)) and self._is_counted(form):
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
        self._fill_in()

    def needs(self, atoms: int) -> Needs:
        levels = [level for bit in each_bit(atoms & ~self.flags) for level in self._levels[bit]]
        return Needs(list(each_bit(atoms & self.flags)), levels)

    def amounts(self, facts: View) -> list[float]:
        return [total([_amount(facts.read(*split_ref(ref))) * weight for ref, weight in good]) for good in self._goods]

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
        for _, effect in recipe.operator.writes:
            source = ref_of(effect.other or "", effect.other_key)
            bag, room = self._goods.get(((source, 1),)), self._goods.get(((source, -1),))
            store = self._goods.get(((ref_of(effect.fact, effect.key), 1),))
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


def _form(condition: Condition, refs: tuple[Ref, ...]) -> Linear | None:
    if not isinstance(condition, Compare):
        return linear(condition)
    if condition.op == "is":
        return Linear({refs[0]: 1}, ">" if condition.value else "<=", 0)
    if condition.op not in _SIGNS:
        return None
    if condition.other is not None:
        return Linear({refs[0]: 1, refs[1]: -1}, condition.op, 0) if len(refs) == 2 else None
    return Linear({refs[0]: 1}, condition.op, condition.value) if _is_number(condition.value) else None


def _amount(value: object) -> float:
    return max(min(value, _PLENTY), -_PLENTY) if isinstance(value, int | float) else 0


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
