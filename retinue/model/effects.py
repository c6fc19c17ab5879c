"""Effects as data: what an action is predicted to do to a fact."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from msgspec.structs import replace

from retinue.model.binding import Binding, bound
from retinue.model.formulas import evaluate, refs_in, words
from retinue.model.operands import Declaring
from retinue.model.values import Ref, Value, label, ref_of
from retinue.model.view import Facts, View, store

_Facts = TypeVar("_Facts", bound=Facts)


class Effect(Declaring, frozen=True):
    """Assigns or adds a constant, the value of the fact that `other` names, or that of a formula."""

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
        operand = repr(self.value) if self.other is None else label(self.other, self.other_key)
        return f"{label(self.fact, self.key)} {self.op} {words(self.formula) if self.formula else operand}"


def merged(effects: Iterable[Effect]) -> tuple[Effect, ...]:
    """Arguments can bring two effects onto one fact. Constant increments then add up; otherwise the later one wins."""
    by_place: dict[tuple[str, Value], Effect] = {}
    for effect in effects:
        place = effect.fact, effect.key
        earlier = by_place.get(place)
        if earlier and earlier.op == effect.op == "+=" and earlier.has_fixed_operand and effect.has_fixed_operand:
            effect = replace(effect, value=earlier.value + effect.value)
        by_place[place] = effect
    return tuple(by_place.values())


def predict(effects: Iterable[Effect], facts: _Facts) -> _Facts:
    """The facts after `effects`, which all read the facts as they were before."""
    view: View = facts  # type: ignore[assignment]  # every Facts is a View
    values = dict(view.untracked)
    for effect in effects:
        store(values, effect.fact, effect.key, effect.result(view))
    return View(values, view.statics, view.seen)  # type: ignore[return-value]
