"""Lists of conditions, the named callable as an escape hatch, and saying why a condition does not hold."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, overload

from msgspec.structs import force_setattr

from retinue.model.declarations import Declaration
from retinue.model.errors import DefinitionError
from retinue.model.expr import (
    Arg,
    Args,
    Call,
    Compare,
    Condition,
    ConditionLike,
    Const,
    Expr,
    Find,
    Junction,
    Op,
    as_condition,
    operands_in,
    refuse_columns,
    tuple_of,
)
from retinue.model.kinds import WithOwnTypes
from retinue.model.operators import COMPARISONS, IN, NEGATION
from retinue.model.refs import place_in_words
from retinue.model.values import Value, in_order
from retinue.model.view import Facts, OfFacts, Operand, View

_MOST_SHOWN = 4
_SAMENESS = ("==", "is")


class Check(Call, frozen=True):
    """A named `test(facts, *args)`. It must depend on nothing else; what it reads is tracked."""

    if TYPE_CHECKING:  # so that a lambda's `facts` has its type

        @overload
        def __init__(self, name: str, test: Callable[[Facts], object]) -> None: ...
        @overload
        def __init__(self, name: str, test: OfFacts[object], args: tuple[Value, ...]) -> None: ...
        def __init__(self, name: str, test: Any, args: tuple[Value, ...] = ()) -> None: ...

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.test) or type(self.args) is not tuple:
            raise DefinitionError('a Check takes a name, a function and a tuple: Check("near", test, (place,))')
        if self.args and not self.parts:
            force_setattr(self, "parts", parts := tuple(map(_argument, self.args)))
            kinds = tuple(
                [
                    getattr(arg, "_kind", None) if type(at) is Arg else None
                    for arg, at in zip(self.args, parts, strict=True)
                ]
            )
            if any(kinds):
                force_setattr(self, "test", WithOwnTypes(self.test, kinds))


def _argument(given: object) -> Expr:
    """A parameter stands for its argument. Anything else is passed on as it is, even a fact."""
    if not any(type(operand._expr) is Arg for operand in operands_in(given)):
        return Const(given)
    return given._expr if isinstance(given, Operand) else tuple_of(tuple(map(_argument, given)))  # type: ignore[call-overload]


def as_conditions(things: Iterable[ConditionLike] | ConditionLike) -> tuple[Condition, ...]:
    """A flat tuple of conditions that must all hold."""
    if isinstance(things, str | Operand) or not isinstance(things, Iterable):
        return as_conditions([things])
    flat: list[Condition] = []
    for condition in map(as_condition, in_order(things)):
        flat += condition.parts if type(condition) is Junction and condition.needs_all else [condition]
    return tuple(flat)


def declared_in(conditions: Iterable[Expr]) -> list[Declaration]:
    return [found for condition in conditions for found in refuse_columns(condition).declarations()]


def first_unmet(conditions: Iterable[Condition], facts: View, args: Args = ()) -> Condition | None:
    """It comes with the arguments put in."""
    values: Any = facts.untracked if facts.reads_plainly else {}
    for condition in conditions:
        # The commonest case, in fewer calls: a whole fact has the very value that is wanted.
        if (
            type(condition) is Compare
            and condition.op in _SAMENESS
            and values.get(condition.ref, ...) == condition.value
        ):
            facts.seen[condition.ref] = None
        elif not facts.answer(condition, args):
            return condition.given(args) if args else condition
    return None


def in_words(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(str, conditions))


def shortfall(condition: Condition, facts: View) -> str:
    """A condition beside the values that it met: "ammo > 0, but ammo is 0"."""
    condition.evaluate(facts)  # so that they count as read
    is_of_places = type(condition) is Compare and any(found.places for found in condition.declarations())
    if is_of_places and condition.wanted == "False" and (place := place_in_words(condition.ref)):  # type: ignore[attr-defined]
        return f"{place}, but {place} is taken"
    met = list(dict.fromkeys(_values_met(condition, facts.apart())))[:_MOST_SHOWN]
    return f"{condition}, but {' and '.join(met) or 'it does not hold'}"


def _values_met(expr: Expr, facts: View) -> list[str]:
    match expr:
        case Compare():
            return [f"{expr.ref} is {facts.read(expr.ref)!r}"]
        case Find():
            found, free = (expr.but(verb="count", limit=None, need=need).evaluate(facts) for need in (None, expr.need))
            return [f"there are {found}, all claimed" if found and not free else f"there are {free or 'none'}"]
        case Call():
            expr.evaluate(probe := facts.apart())
            return [f"{ref} is {facts.read(ref)!r}" for ref in probe.seen]
        case Junction():
            met = []
            for part in expr.parts:
                met += _values_met(part, facts)
                if bool(part.evaluate(facts)) is not expr.needs_all:
                    break
            return met
        case Op() if expr.name == NEGATION:
            return _values_met(expr.parts[0], facts)
    sides = expr.parts if isinstance(expr, Op) and expr.name in (*COMPARISONS, IN) else [expr]
    return [f"{side} is {side.evaluate(facts)!r}" for side in sides if type(side) is not Const]
