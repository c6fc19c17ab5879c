"""Effects as data: what an action is predicted to do to a fact."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.conditions import as_conditions, declared_in, in_words
from retinue.model.declarations import Declaration, clamped
from retinue.model.errors import DefinitionError
from retinue.model.expr import Args, ConditionLike, Const, Expr, Get, StoredExpr, StoredRef, joined
from retinue.model.operators import Interval
from retinue.model.refs import Ref, fact_of, store, users_key
from retinue.model.values import Value
from retinue.model.view import Facts, View, view_of

_Facts = TypeVar("_Facts", bound=Facts)


class Effect(Struct, frozen=True, dict=True, array_like=True, omit_defaults=True):
    """A change to a fact, made by `fact.set(...)` or `fact.add(...)`.

    Where several of a step's effects change one fact, additions add up and the last assignment wins. After
    `here.set(quarry.at)`, either the old or the present position of the quarry passes the check of the effect.
    """

    ref: StoredRef
    op: Literal["=", "+="]
    value: Value = None
    """What is assigned or added, unless there is a `formula` for that."""
    expected: bool = False
    """It only guides the search: it is neither checked nor written."""
    formula: StoredExpr | None = None
    key_from: StoredExpr | None = None
    """What gives `ref` its key or its thing, if that has to be worked out."""
    condition: StoredExpr | None = None
    range: tuple[Value, Value] | None = None
    """That of its fact, at whose ends it stops."""

    @classmethod
    def of(
        cls,
        target: Get,
        op: Literal["=", "+="],
        operand: Expr,
        expected: bool = False,
        condition: Expr | None = None,
        range: Interval | None = None,
    ) -> Self:
        if (
            range
            and op == "="
            and type(operand) is Const
            and (inside := clamped(operand.value, range)) != operand.value
        ):
            operand = Const(inside)
        value, formula = (operand.value, None) if type(operand) is Const else (None, operand)
        value = 0 if value is None and formula is None and op == "+=" else value
        effect = cls(target.ref, op, value, expected, formula, target.key, condition, range)
        effect.__dict__["written"] = target, operand  # they hold its declaration, and registered data that it names
        return effect

    @property
    def fact(self) -> str:
        """The name of the fact that it changes."""
        return self.ref if isinstance(self.ref, str) else self.ref.fact

    @property
    def key(self) -> Value:
        """The key that it changes, or None for the whole fact."""
        return users_key(self.ref)

    @property
    def target(self) -> Get:
        return written[0] if (written := self.__dict__.get("written")) else Get(self.ref, self.key_from)

    @property
    def source(self) -> Expr:
        """Of the value that is assigned or added."""
        source: Expr = (
            self.__dict__.get("written", (None, Const(self.value)))[1] if self.formula is None else self.formula
        )
        return source

    @property
    def other(self) -> str | None:
        return fact_of(self.formula.ref) if type(self.formula) is Get else None

    @property
    def other_key(self) -> Value:
        return users_key(self.formula.ref) if type(self.formula) is Get else None

    @property
    def inputs(self) -> list[Expr]:
        """All that has to be worked out in order to apply it."""
        return [part for part in (self.formula, self.key_from, self.condition) if part is not None]

    @property
    def reads(self) -> list[Ref]:
        return [ref for part in self.inputs for ref in part.reads()]

    @property
    def has_fixed_operand(self) -> bool:
        """Whether it always assigns or adds one constant, in one place."""
        return self.formula is None and self.key_from is None and self.condition is None

    @property
    def is_constant(self) -> bool:
        """Whether its result is the same whatever the facts."""
        return self.op == "=" and self.formula is None and self.key_from is None and self.condition is None

    @property
    def is_conditional(self) -> bool:
        """Whether it came from `when`."""
        return self.condition is not None

    def when(self, *conditions: ConditionLike) -> "Effect":
        """The same effect, but only if these hold when the step starts. They cannot include a `Check`."""
        tests = as_conditions(conditions)
        if not tests or not all(test.is_data for test in tests):
            raise DefinitionError(f"`{self}`: when() takes one or more conditions, and no Check")
        declared_in(tests)
        return self.but(condition=joined(True, tests if self.condition is None else (self.condition, *tests)))

    def but(self, **changes: object) -> "Effect":
        changed = replace(self, **changes)
        if changes.keys() <= {"expected", "condition"}:
            changed.__dict__.update(self.__dict__)
        return changed

    def declarations(self) -> tuple[Declaration, ...]:
        """The declarations of the facts that it was written with."""
        return tuple([found for part in (self.target, *self.inputs) for found in part.declarations()])

    def applies(self, facts: Facts) -> bool:
        """False if it is conditional, and does nothing on these facts."""
        return self.on(view_of(facts)) is not None

    def operand(self, facts: Facts) -> Value:
        """The value that is assigned or added."""
        return (self.on(view_of(facts)) or self._unchanged(view_of(facts))).value

    def result(self, facts: Facts) -> Value:
        """The value that the fact has afterwards."""
        effect = self.on(view := view_of(facts)) or self._unchanged(view)
        return effect.value if effect.op == "=" else effect.added_to(view.read(effect.ref))

    def added_to(self, old: Value) -> Value:
        """For an increment with a fixed operand: what it makes of that value."""
        new = (old or 0) + self.value
        return new if self.range is None else clamped(new, self.range)

    def _unchanged(self, facts: View) -> "Effect":
        return Effect(self.ref, self.op, self.target.evaluate(facts) if self.op == "=" else 0)

    def on(self, facts: View, args: Args = ()) -> "Effect | None":
        """What it comes to on these facts: one with a fixed operand, or None if it does nothing."""
        ref, value = self.ref, self.value
        if self.condition is not None and not self.condition.evaluate(facts, args):
            return None
        if self.key_from is not None:
            if (key := self.key_from.evaluate(facts, args)) is None:
                return None
            ref = ref.at(key)  # type: ignore[union-attr]
        if self.formula is not None:
            value = self.formula.evaluate(facts, args)
        elif ref is self.ref and self.condition is None:
            return self
        if self.op == "+=":
            value = 0 if value is None else value
        elif self.range is not None:
            value = clamped(value, self.range)
        return Effect(ref, self.op, value, self.expected, None, None, None, self.range)

    def rewritten(self, change: Callable[[Expr], Expr]) -> "Effect":
        """With `change` applied to each of its `inputs`."""
        if self.has_fixed_operand:
            return self
        target = self.target if self.key_from is None else self.target.with_parts((change(self.key_from),))
        condition = None if self.condition is None else change(self.condition)
        assert isinstance(target, Get)
        return Effect.of(target, self.op, change(self.source), self.expected, condition, self.range)

    def given(self, args: Args) -> "Effect":
        return self.rewritten(lambda part: part.given(args)) if args and not self.has_fixed_operand else self

    def ref_for(self, args: Args) -> Ref:
        """That of `given(args)`, without making the rest of it."""
        if self.key_from is None or type(key := self.key_from.given(args)) is not Const or key.value is None:
            return self.ref
        return self.ref.at(key.value)  # type: ignore[union-attr]

    def bind(self, binding: Mapping[str, Value]) -> "Effect":
        """The same effect with each parameter replaced by its argument, given by name."""
        return self.rewritten(lambda part: part.bind(binding))

    def __str__(self) -> str:
        condition = "" if self.condition is None else f" when {in_words(as_conditions([self.condition]))}"
        return f"{self.target} {self.op} {self.source}{condition}"


def in_range(effect: Effect, declaration: Declaration) -> Effect:
    """For one that was not written from its `Fact`, or was stored before that had its present range."""
    if (ends := declaration.range_at(effect.ref)) == effect.range:
        return effect
    return replace(effect, value=clamped(effect.value, ends) if effect.op == "=" else effect.value, range=ends)


def resolved(effects: Iterable[Effect], facts: View, args: Args = ()) -> list[Effect]:
    """What they come to on these facts, with one for each place. Increments add up; otherwise the later one wins."""
    by_ref: dict[Ref, Effect] = {}
    for written in effects:
        if (effect := written.on(facts, args)) is not None:
            if effect.op == "+=" and (earlier := by_ref.get(effect.ref)) is not None and earlier.op == "+=":
                effect = replace(effect, value=earlier.value + effect.value)
            by_ref[effect.ref] = effect
    return list(by_ref.values())


def after(changes: Iterable[Effect], facts: View) -> View:
    """`changes` are resolved. The new view notes its reads in the same list."""
    values = dict(facts.untracked)
    for change in changes:
        store(values, change.ref, change.value if change.op == "=" else change.added_to(facts.read(change.ref)))
    return facts.over(values, facts.seen)


def predict(effects: Iterable[Effect], facts: _Facts) -> _Facts:
    """The facts after `effects`, which all read the facts as they were before."""
    return after(resolved(effects, view_of(facts)), view_of(facts))  # type: ignore[return-value]
