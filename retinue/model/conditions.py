"""Conditions as data: comparisons, their combinations, and the named callable as an escape hatch."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, overload

from msgspec.structs import force_setattr

from retinue.model.binding import Binding, bound
from retinue.model.declarations import Declaration
from retinue.model.errors import DefinitionError
from retinue.model.formulas import COMPARISONS, Formula, evaluate, is_data, loose_column, loose_columns, parts_of, words
from retinue.model.kinds import WithOwnTypes
from retinue.model.operands import Computed, Declaring, Operand, quoted
from retinue.model.values import Value, call_label, in_order, label
from retinue.model.view import Facts, OfFacts, View


def compare(actual: Value, op: str, wanted: Value, keyed: bool) -> bool:
    """`op` is a comparison, or "is" for truthiness."""
    if op == "is":
        return bool(actual) is wanted
    if actual is None and keyed and isinstance(wanted, int | float):
        actual = 0  # an absent key of a stock or a set of flags
    return bool(COMPARISONS[op](actual, wanted))


def refuse_bool(thing: object) -> NoReturn:
    raise DefinitionError(
        f"`{thing}` has no truth value until an NPC checks it. For `a and b` write [a, b], for `a or b` "
        "write a | b, for `not a` write ~a, and for `1 < a < 5` write [a > 1, a < 5]"
    )


class Condition(Declaring, frozen=True):
    """Something that is true or false of the facts, such as `hp < 30`. Combine them with `|`, `&` and `~`."""

    def holds(self, facts: Facts) -> bool:
        """Whether it is true of these facts."""
        raise NotImplementedError

    def bind(self, binding: Binding) -> "Condition":
        """The same condition with each parameter replaced by its argument, given by name."""
        raise NotImplementedError

    def leaves(self) -> Iterator["Condition"]:
        """The comparisons and checks inside."""
        yield self

    def __bool__(self) -> bool:
        refuse_bool(self)

    def __invert__(self) -> "Condition":
        return Not(self)  # type: ignore[arg-type]

    def __or__(self, other: "ConditionLike") -> "Condition":
        return AnyOf((self, as_condition(other)))  # type: ignore[arg-type]

    def __and__(self, other: "ConditionLike") -> "Condition":
        return AllOf((self, as_condition(other)))  # type: ignore[arg-type]


class Compare(Condition, frozen=True, tag="compare"):
    """A fact against a constant or, when `other` names one, against another fact."""

    fact: str
    key: Value
    op: str
    value: Value
    other: str | None = None
    other_key: Value = None

    def holds(self, facts: View) -> bool:  # type: ignore[override]  # every Facts is a View
        if self.op == "is":
            return bool(facts.read(self.fact, self.key)) is self.value
        if self.other is None:
            wanted = self.value
            if self.op == "==" and self.key is None:
                return bool(facts.read(self.fact) == wanted)
        elif (wanted := facts.read(self.other, self.other_key)) is None and self.other_key is not None:
            wanted = 0 if isinstance(facts.read(self.fact, self.key), int | float) else None
        return compare(facts.read(self.fact, self.key), self.op, wanted, self.key is not None)

    def bind(self, binding: Binding) -> "Compare":
        key, value, other_key = bound((self.key, self.value, self.other_key), binding)
        return Compare(self.fact, key, self.op, value, self.other, other_key)

    @property
    def wanted(self) -> str:
        """The right-hand side in words, such as "> 0" or "True"."""
        operand = repr(self.value) if self.other is None else label(self.other, self.other_key)
        return operand if self.op in ("is", "==") else f"{self.op} {operand}"

    def __str__(self) -> str:
        name = label(self.fact, self.key)
        if self.op == "is":
            return name if self.value else f"not {name}"
        return f"{name} == {self.wanted}" if self.op == "==" else f"{name} {self.wanted}"


class Relation(Condition, frozen=True, tag="relation"):
    """A condition with arithmetic, or a search of a table, in it."""

    formula: Value

    def holds(self, facts: View) -> bool:  # type: ignore[override]
        return bool(evaluate(self.formula, facts))

    def bind(self, binding: Binding) -> "Relation":
        return Relation(bound(self.formula, binding))

    def __str__(self) -> str:
        return words(self.formula)


class _Group(Condition, frozen=True):
    parts: "tuple[StoredCondition, ...]"

    def bind(self, binding: Binding) -> Condition:
        return type(self)(tuple(part.bind(binding) for part in self.parts))  # type: ignore[misc]

    def leaves(self) -> Iterator[Condition]:
        for part in self.parts:
            yield from part.leaves()


class AnyOf(_Group, frozen=True, tag="any"):
    def holds(self, facts: View) -> bool:  # type: ignore[override]
        return any(part.holds(facts) for part in self.parts)

    def __str__(self) -> str:
        return f"({' or '.join(map(str, self.parts))})"


class AllOf(_Group, frozen=True, tag="all"):
    def holds(self, facts: Facts) -> bool:
        return first_unmet(self.parts, facts) is None

    def __str__(self) -> str:
        return f"({' and '.join(map(str, self.parts))})"


class Not(Condition, frozen=True, tag="not"):
    part: "StoredCondition"

    def holds(self, facts: View) -> bool:  # type: ignore[override]
        return not self.part.holds(facts)

    def bind(self, binding: Binding) -> Condition:
        return ~self.part.bind(binding)

    def leaves(self) -> Iterator[Condition]:
        return self.part.leaves()

    def __str__(self) -> str:
        return f"not ({self.part})"


class Check(Condition, frozen=True):
    """A named `test(facts, *args)`. It must depend on nothing else; what it reads is tracked."""

    name: str
    test: Callable[..., object]
    args: tuple[Value, ...] = ()

    if TYPE_CHECKING:  # so that a lambda's `facts` has its type

        @overload
        def __init__(self, name: str, test: Callable[[Facts], object]) -> None: ...
        @overload
        def __init__(self, name: str, test: OfFacts[object], args: tuple[Value, ...]) -> None: ...
        def __init__(self, name: str, test: Any, args: tuple[Value, ...] = ()) -> None: ...

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.test) or type(self.args) is not tuple:
            raise DefinitionError('a Check takes a name, a function and a tuple: Check("near", test, (place,))')
        if self.args and any(kinds := tuple([getattr(arg, "_kind", None) for arg in self.args])):
            force_setattr(self, "test", WithOwnTypes(self.test, kinds))

    def holds(self, facts: Facts) -> bool:
        return bool(self.test(facts, *self.args))

    def bind(self, binding: Binding) -> "Check":
        return Check(self.name, self.test, bound(self.args, binding))

    def __str__(self) -> str:
        return call_label(self.name, self.args)


StoredCondition: TypeAlias = Compare | Relation | AnyOf | AllOf | Not
"""What a journal can hold. A `Check` is code, so it stays in the machine and its actions."""

ConditionLike: TypeAlias = Condition | Operand | Computed
"""A condition, or a fact, which stands for its own truth."""


def as_condition(thing: object) -> Condition:
    if isinstance(thing, Condition):
        return thing
    if isinstance(thing, Operand):
        return Compare(thing.name, thing.key, "is", True).declaring(thing)
    if isinstance(thing, Computed):
        formula = thing._formula
        is_things = formula[0] == "find" and formula[2] in ("one", "all")  # an id may be 0
        return Relation((*formula[:2], "any", *formula[3:]) if is_things else formula).declaring(thing)
    hint = 'Give a function a name: Check("name", function)' if callable(thing) else "Write one from a Fact: hp < 30"
    if isinstance(thing, bool):
        hint += '. A Param has no == or !=; write a.id != b.id, a["name"] == "Bo" or n.is_in([2])'
    elif isinstance(thing, Declaring):
        hint = "It is an effect; compare the fact instead, as in hp == 30"
    raise DefinitionError(f"{quoted(thing)} is not a condition. {hint}")


def as_conditions(things: "Iterable[ConditionLike] | ConditionLike") -> tuple[Condition, ...]:
    """A flat tuple of conditions that must all hold."""
    if isinstance(things, str | Computed) or not isinstance(things, Iterable):
        return as_conditions([things])
    flat: list[Condition] = []
    for condition in map(as_condition, in_order(things)):
        flat += as_conditions(condition.parts) if isinstance(condition, AllOf) else [condition]
    return tuple(flat)


def declared_in(conditions: Iterable[Condition]) -> list[Declaration]:
    leaves = [leaf for condition in conditions for leaf in condition.leaves()]
    for leaf in leaves:
        if isinstance(leaf, Relation) and (loose := loose_columns(leaf.formula)):
            raise loose_column(loose[0])
    return [found for leaf in leaves for found in leaf.declarations()]


def formula_of(condition: Condition) -> Formula:
    match condition:
        case Relation():
            return condition.formula
        case Compare(op="is"):
            fact = ("fact", condition.fact, condition.key)
            return ("not", ("not", fact)) if condition.value else ("not", fact)
        case Compare():
            sides = [("fact", condition.fact, condition.key), ("const", condition.value)]
            if condition.other is not None:
                sides[1] = ("fact", condition.other, condition.other_key)
            if condition.key is not None and isinstance(condition.value, int | float):
                sides[0] = ("or 0", sides[0])
            return (condition.op, *sides)
        case Check():
            return ("call", condition.name, condition.test, *(("const", arg) for arg in condition.args))
        case Not():
            return ("not", formula_of(condition.part))
    assert isinstance(condition, _Group)
    return ("or" if isinstance(condition, AnyOf) else "and", *map(formula_of, condition.parts))


def is_storable(condition: Condition) -> bool:
    """Whether it needs none of the user's code."""
    return all(
        isinstance(leaf, Compare) or (isinstance(leaf, Relation) and is_data(leaf.formula))
        for leaf in condition.leaves()
    )


def first_unmet(conditions: Iterable[Condition], facts: Facts) -> Condition | None:
    for condition in conditions:
        if not condition.holds(facts):
            return condition
    return None


def in_words(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(str, conditions))


def shortfall(condition: Condition, facts: View) -> str:
    """A condition beside the values that it met: "ammo > 0, but ammo is 0"."""
    if isinstance(condition, Relation):
        return f"{condition}, but {_values_in(condition.formula, facts) or 'it does not hold'}"
    probe = facts.apart()
    condition.holds(probe)
    refs = [(ref, None) if isinstance(ref, str) else ref for ref in probe.seen]
    actual = " and ".join(f"{label(*ref)} is {facts.read(*ref)!r}" for ref in refs[:4])
    return f"{condition}, but {actual or 'it does not hold'}"


def _values_in(formula: Formula, facts: View) -> str:
    if formula[0] == "find":
        counts = [
            evaluate((*formula[:2], "count", *formula[3:7], None, need), facts.apart()) for need in (None, formula[8])
        ]
        return (
            f"there are {counts[0]}, all claimed" if counts[0] and not counts[1] else f"there are {counts[1] or 'none'}"
        )
    if formula[0] == "not":
        return _values_in(formula[1], facts)
    sides = [part for part in parts_of(formula) if part[0] != "const"] if formula[0] in COMPARISONS else [formula]
    return " and ".join(f"{words(side)} is {evaluate(side, facts.apart())!r}" for side in sides)
