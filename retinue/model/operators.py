"""What an operator is, what it makes of None, and the ones that conditions and reads are built from.

The arithmetic that users write is defined in `terms.py`, each operator beside the method that spells it.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from retinue.model.errors import UsageError
from retinue.model.values import Keyed, Value

Interval: TypeAlias = tuple[float, float]
"""The least and the greatest that a value can be. A truth is 0 or 1."""
UNBOUNDED: Interval = (-math.inf, math.inf)
EITHER: Interval = (False, True)

OR, AND, NOT, COMPARISON, SUM, PRODUCT = range(1, 7)
"""How tightly each binds, in words."""
TAKES_NONE = object()


class Operator(NamedTuple):
    name: str
    function: Callable[..., Value]
    precedence: int = 0
    """0 is written as a call, such as `min(a, b)`."""
    bounds: Callable[..., Interval] | None = None
    """Of its result, from those of its operands. With None it can give anything."""
    on_none: Value = None
    """Its result if an operand is None."""
    is_numeric: bool = True
    """Whether a missing key counts as 0 for it."""
    words: str = ""
    """A format for its operands, where it is written in neither of the usual ways."""
    inverse: Callable[[float, float, float, list[float], list[bool]], list[Interval] | None] | None = None
    """How far each operand may go. It is given the result, its two limits, the operands, and which of them move."""


OPERATORS: dict[str, Operator] = {}


def define(name: str, function: Callable[..., Value], precedence: int = 0, **options: Any) -> str:
    """Conditions, costs, searches, waking and `why()` all take an operator from here. Its name is stored."""
    OPERATORS[name] = Operator(name, function, precedence, **options)
    return name


def apply(name: str, values: Sequence[Value], are_entries: Sequence[bool]) -> Value:
    """The one rule for None. A key that a dict lacks counts as 0 among numbers. Any other None is unknown."""
    rule = OPERATORS[name]
    if rule.is_numeric and True in are_entries:
        numbers = (values[0], 0) if name == IN and type(values[1]) is tuple and 0 in values[1] else values
        if all(map(_is_number_like, numbers, are_entries)):
            values = [0 if value is None else value for value in values]
    if rule.on_none is TAKES_NONE or not any(value is None for value in values):
        return rule.function(*values)
    return rule.on_none


def _is_number_like(value: Value, is_entry: bool) -> bool:
    return is_entry if value is None else isinstance(value, int | float)


def at_corners(function: Callable[..., Value]) -> Callable[..., Interval]:
    """The bounds of a function that only rises, or only falls, as each operand grows."""

    def bounds(*intervals: Interval) -> Interval:
        corners = [value for ends in product(*intervals) if (value := function(*ends)) == value]  # inf - inf is NaN
        return (min(corners), max(corners)) if corners else UNBOUNDED

    return bounds


def truth_within(interval: Interval) -> bool | None:
    """None if it may be either."""
    return True if interval[0] > 0 or interval[1] < 0 else False if interval == (0, 0) else None


def straight_line(a: Value, b: Value) -> float:
    try:
        return math.inf if a is None or b is None else math.dist(a, b)
    except (TypeError, ValueError):
        hint = "" if type(a) is type(b) is tuple else ". A thing stands for its id; its position is a field, as log.at"
        raise UsageError(
            f"a distance is between two positions with as many numbers, not {a!r} and {b!r}{hint}"
        ) from None


def _bounds_of_equality(a: Interval, b: Interval) -> Interval:
    return (False, False) if a[1] < b[0] or b[1] < a[0] else (a[0] == a[1] == b[0] == b[1], True)


def _bounds_of_negation(a: Interval) -> Interval:
    return EITHER if (truth := truth_within(a)) is None else (not truth, not truth)


def _is_among(value: Value, options: Value) -> bool:
    return options is not None and value in options


def _entry(entries: Value, key: Value) -> Value:
    return entries.get(key) if isinstance(entries, dict) else None


def _rounded(value: Value, grain: float) -> Value:
    if type(value) is tuple:
        return tuple([_rounded(item, grain) for item in value])
    if isinstance(value, dict):
        return Keyed({key: _rounded(item, grain) for key, item in value.items()})
    return value // grain if type(value) in (int, float) and abs(value) != math.inf else value


_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = (
    define("==", operator.eq, COMPARISON, bounds=_bounds_of_equality, on_none=TAKES_NONE),
    define(
        "!=",
        operator.ne,
        COMPARISON,
        bounds=lambda a, b: _bounds_of_negation(_bounds_of_equality(a, b)),
        on_none=TAKES_NONE,
    ),
    *(define(name, test, COMPARISON, bounds=at_corners(test), on_none=False) for name, test in _ORDERINGS.items()),
)
IN = define("in", _is_among, COMPARISON, on_none=TAKES_NONE)
NEGATION = define("not", operator.not_, NOT, bounds=_bounds_of_negation, on_none=True, words="not {}")
TUPLE = define("tuple", lambda *items: items, on_none=TAKES_NONE, is_numeric=False)
ENTRY = define("[]", _entry, is_numeric=False, words="{}[{}]")

# How a plan may read a fact, beside by its value and by a condition's truth.
GRAIN = define("grain", _rounded, is_numeric=False)
HAS = define("has", lambda options, value: _is_among(value, options), on_none=TAKES_NONE, is_numeric=False)
NEAR = define("near", lambda at, to, within: straight_line(at, to) <= within, on_none=False, is_numeric=False)
