"""Effects as data: what an action is predicted to do to a fact."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from msgspec.structs import replace

from retinue.model.binding import Binding, bound, has_param
from retinue.model.conditions import ConditionLike, as_conditions, declared_in, formula_of, is_storable
from retinue.model.errors import DefinitionError
from retinue.model.formulas import Formula, evaluate, refs_in, words
from retinue.model.operands import Declaring
from retinue.model.values import Ref, Value, label, ref_of
from retinue.model.view import Facts, View, store

_Facts = TypeVar("_Facts", bound=Facts)
ANYTHING = object()


class Effect(Declaring, frozen=True):
    """A change to a fact, made by `fact.set(...)` or `fact.add(...)`.

    It assigns or adds a constant, the value of the fact that `other` names, or that of a formula. Where several of a
    step's effects change one fact, additions add up and the last assignment wins. After `here.set(quarry.at)`, either
    the old or the present position of the quarry passes the check of the effect.
    """

    fact: str
    key: Value
    op: Literal["=", "+="]
    value: Value
    other: str | None = None
    other_key: Value = None
    formula: Value = None
    expected: bool = False
    """It only guides the search: it is neither checked nor written."""

    @property
    def has_fixed_operand(self) -> bool:
        """Whether it assigns or adds a constant."""
        return self.other is None and self.formula is None

    @property
    def reads(self) -> list[Ref]:
        """The facts from which its operand comes."""
        return (
            refs_in(self.formula)
            if self.formula
            else []
            if self.other is None
            else [ref_of(self.other, self.other_key)]
        )

    @property
    def is_constant(self) -> bool:
        """Whether its result is the same whatever the facts."""
        return self.op == "=" and self.other is None and self.formula is None

    def when(self, *conditions: ConditionLike) -> "Effect":
        """The same effect, but only if these hold when the step starts. They cannot include a `Check`."""
        tests = as_conditions(conditions)
        if not tests or not all(map(is_storable, tests)):
            raise DefinitionError(f"`{self}`: when() takes one or more conditions, and no Check")
        formula = ("if", ("and", *map(formula_of, tests)), operand_of(self), _no_change(self))
        effect = Effect(self.fact, self.key, self.op, None, formula=formula, expected=self.expected)
        vars(effect).update(vars(self), declarations_=(*self.declarations(), *declared_in(tests)))
        return effect

    @property
    def is_conditional(self) -> bool:
        """Whether it came from `when`."""
        return self.formula is not None and self.formula[0] == "if"

    def applies(self, facts: View) -> bool:
        """False if it is conditional, and does nothing on these facts."""
        formula = self.formula
        while formula is not None and formula[0] == "if":
            formula = formula[2 if evaluate(formula[1], facts) else 3]
        return not self.is_conditional or bool(formula != _no_change(self))

    def operand(self, facts: View) -> Value:
        """The value that is assigned or added."""
        if self.formula is not None:
            value = evaluate(self.formula, facts)
        elif self.other is None:
            return self.value
        else:
            value = facts.read(self.other, self.other_key)
        return 0 if value is None and self.op == "+=" else value

    def result(self, facts: View) -> Value:
        """The value that the fact has afterwards."""
        operand = self.operand(facts)
        return operand if self.op == "=" else (facts.read(self.fact, self.key) or 0) + operand

    def bind(self, binding: Binding) -> "Effect":
        """The same effect with each parameter replaced by its argument, given by name."""
        key, value, other_key, formula = bound((self.key, self.value, self.other_key, self.formula), binding)
        return Effect(self.fact, key, self.op, value, self.other, other_key, formula, self.expected)

    def __str__(self) -> str:
        if self.is_conditional and self.formula[3] == _no_change(self):
            return f"{label(self.fact, self.key)} {self.op} {words(self.formula[2])} when {words(self.formula[1])}"
        operand = repr(self.value) if self.other is None else label(self.other, self.other_key)
        return f"{label(self.fact, self.key)} {self.op} {words(self.formula) if self.formula else operand}"


def merged(effects: Iterable[Effect]) -> tuple[Effect, ...]:
    """Arguments can bring two effects onto one fact. Increments then add up; otherwise the later one wins."""
    by_place: dict[tuple[str, Value], Effect] = {}
    for effect in effects:
        place = effect.fact, effect.key
        if (earlier := by_place.get(place)) is not None:
            declarations = {id(found): found for found in (*earlier.declarations(), *effect.declarations())}
            effect = replace(_combined(earlier, effect))
            vars(effect)["declarations_"] = tuple(declarations.values())
        by_place[place] = effect
    return tuple(by_place.values())


def _combined(earlier: Effect, later: Effect) -> Effect:
    if earlier.op == later.op == "+=":
        if earlier.has_fixed_operand and later.has_fixed_operand and not has_param((earlier.value, later.value)):
            return replace(later, value=earlier.value + later.value)
        return with_operand(later, ("+", ("or 0", operand_of(earlier)), ("or 0", operand_of(later))))
    if not later.is_conditional:
        return later
    formula = _instead_of_no_change(later.formula, later, _result_of(earlier))
    return with_operand(replace(later, op="="), formula)


def _instead_of_no_change(formula: Formula, effect: Effect, fallback: Formula) -> Formula:
    """The effect's result, with `fallback` where it does not apply. Like branches join, so chains stay short."""
    if formula[0] != "if":
        return fallback if formula == _no_change(effect) else _result_of(with_operand(effect, formula))
    test, then, otherwise = formula[1], *(_instead_of_no_change(part, effect, fallback) for part in formula[2:])
    if otherwise[0] == "if" and otherwise[2] == then:
        return ("if", ("or", test, *(otherwise[1][1:] if otherwise[1][0] == "or" else otherwise[1:2])), *otherwise[2:])
    return ("if", test, then, otherwise)


def _result_of(effect: Effect) -> Formula:
    old = ("fact", effect.fact, effect.key)
    return operand_of(effect) if effect.op == "=" else ("+", ("or 0", old), ("or 0", operand_of(effect)))


def _no_change(effect: Effect) -> Formula:
    return ("fact", effect.fact, effect.key) if effect.op == "=" else ("const", 0)


def operand_of(effect: Effect) -> Formula:
    return effect.formula or (("fact", effect.other, effect.other_key) if effect.other else ("const", effect.value))


def with_operand(effect: Effect, formula: Formula) -> Effect:
    if formula[0] == "const":
        return Effect(effect.fact, effect.key, effect.op, formula[1], expected=effect.expected)
    return Effect(effect.fact, effect.key, effect.op, None, formula=formula, expected=effect.expected)


def changes_nothing(effect: Effect) -> bool:
    return bool(operand_of(effect) == _no_change(effect))


def predict(effects: Iterable[Effect], facts: _Facts) -> _Facts:
    """The facts after `effects`, which all read the facts as they were before."""
    view: View = facts  # type: ignore[assignment]  # every Facts is a View
    values = dict(view.untracked)
    for effect in effects:
        store(values, effect.fact, effect.key, effect.result(view))
    return view.over(values, view.seen)  # type: ignore[return-value]


def outcomes_of(effect: Effect) -> list[Value]:
    """What an assignment can change its fact to: constants, and `ANYTHING` for what must be worked out."""
    branches, outcomes = [operand_of(effect)], []
    for branch in branches:
        if branch[0] == "if":
            branches += branch[2:]
        elif branch != _no_change(effect):
            outcomes.append(branch[1] if branch[0] == "const" else ANYTHING)
    return outcomes
