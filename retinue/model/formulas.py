"""Formulas: arithmetic and searches as nested tuples, which can be stored, sent, read and put into words.

("const", value)                       a value; parameters inside it are replaced by `bound`
("fact", name, key)                    a fact, one key of it, or `(id, ".field")` of a table
("column", table, field)               a field of whichever thing a search is looking at
("field", table, id, field)            a field of the thing that another formula names
("distance", table, a, b)              by that table's own measure; with None, in a straight line
("find", table, verb, where, origin, radius, score, limit, need)    see `tables/finding.py`
("call", name, function, *arguments)   a user's code, which cannot be stored
("if", test, then, otherwise)          of which only one is worked out
(operator, *operands)                  one of `OPERATORS`
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from retinue.model.declarations import unknown_fact
from retinue.model.errors import DefinitionError, UsageError
from retinue.model.values import Ref, Value, label, ref_of
from retinue.model.view import View

Formula: TypeAlias = Any


def _unless_none(function: Callable[[Any, Any], Value], otherwise: Value) -> Callable[[Any, Any], Value]:
    return lambda a, b: otherwise if a is None or b is None else function(a, b)


COMPARISONS: dict[str, Callable[[Any, Any], Value]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": _unless_none(operator.lt, False),
    "<=": _unless_none(operator.le, False),
    ">": _unless_none(operator.gt, False),
    ">=": _unless_none(operator.ge, False),
}
OPERATORS: dict[str, Callable[..., Value]] = {
    **COMPARISONS,
    "+": _unless_none(operator.add, None),
    "-": _unless_none(operator.sub, None),
    "*": _unless_none(operator.mul, None),
    "/": _unless_none(operator.truediv, None),
    "min": _unless_none(min, None),
    "max": _unless_none(max, None),
    "abs": lambda a: None if a is None else abs(a),
    "or 0": lambda a: 0 if a is None else a,
    "in": lambda a, options: a in (options or ()),
    "not": operator.not_,
    "and": lambda *parts: all(parts),
    "or": lambda *parts: any(parts),
}
"""Arithmetic on None, such as a field of a thing that is not there, gives None."""


def evaluate(formula: Formula, facts: View) -> Value:
    kind = formula[0]
    if kind == "fact":
        return facts.read(formula[1], formula[2])
    if kind == "const":
        return formula[1]
    if kind == "distance":
        a, b = evaluate(formula[2], facts), evaluate(formula[3], facts)
        return straight_line(a, b) if formula[1] is None else _table(facts, formula[1]).measure(facts, a, b)
    if kind == "find":
        return _table(facts, formula[1]).find(facts, formula)
    if kind == "field":
        thing = evaluate(formula[2], facts)
        return None if thing is None else facts.read(formula[1], (thing, f".{formula[3]}"))
    if kind == "call":
        return formula[2](facts, *[evaluate(part, facts) for part in formula[3:]])
    if kind == "if":
        return evaluate(formula[2 if evaluate(formula[1], facts) else 3], facts)
    if kind == "column":
        raise loose_column(formula)
    if len(formula) == 3:
        return OPERATORS[kind](evaluate(formula[1], facts), evaluate(formula[2], facts))
    return OPERATORS[kind](*[evaluate(part, facts) for part in formula[1:]])


def _table(facts: View, name: str) -> Any:
    try:
        return facts.untracked[name]
    except KeyError:
        raise unknown_fact(name, facts.untracked) from None


def straight_line(a: Value, b: Value) -> float:
    try:
        return math.inf if a is None or b is None else math.dist(a, b)
    except (TypeError, ValueError):
        hint = "" if type(a) is type(b) is tuple else ". A thing stands for its id; its position is a field, as log.at"
        raise UsageError(
            f"a distance is between two positions with as many numbers, not {a!r} and {b!r}{hint}"
        ) from None


def loose_column(formula: Formula) -> DefinitionError:
    _, table, field = formula
    return DefinitionError(
        f"{table}.{field} is a field of no thing in particular. Use it inside {table}.where(...) or best(...), or "
        f"take it from a parameter or from {table}.nearest(...)"
    )


def mapped(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """The formula with `change` applied to each of those directly inside it."""
    kind = formula[0]
    if kind in ("const", "fact", "column"):
        return formula
    if kind == "field":
        return (kind, formula[1], change(formula[2]), formula[3])
    if kind == "find":
        parts = [part and change(part) for part in formula[4:7]]
        return (*formula[:3], tuple(map(change, formula[3])), *parts, *formula[7:])
    fixed = 2 if kind == "distance" else 3 if kind == "call" else 1
    return (*formula[:fixed], *map(change, formula[fixed:]))


def parts_of(formula: Formula) -> list[Formula]:
    parts: list[Formula] = []
    mapped(formula, parts.append)
    return parts


def walk(formula: Formula) -> Iterator[Formula]:
    yield formula
    for part in parts_of(formula):
        yield from walk(part)


def loose_columns(formula: Formula) -> list[Formula]:
    """Those that belong to no search inside the formula."""
    if formula[0] == "column":
        return [formula]
    inner = [column for part in parts_of(formula) for column in loose_columns(part)]
    return [column for column in inner if column[1] != formula[1]] if formula[0] == "find" else inner


def about(formula: Formula, table: str, thing: Value) -> Formula:
    """With the table's columns taken from that thing, which may be a parameter."""
    if formula[0] == "column" and formula[1] == table:
        return ("fact", table, (thing, f".{formula[2]}"))
    if formula[0] == "find" and formula[1] == table:  # its filter and score are about things of its own
        return (*formula[:4], *[part and about(part, table, thing) for part in formula[4:6]], *formula[6:])
    return mapped(formula, lambda part: about(part, table, thing))


def refs_in(formula: Formula) -> list[Ref]:
    """What it may read, unless it calls code. A search counts as the whole table."""
    return [
        ref_of(part[1], part[2]) if part[0] == "fact" else part[1]
        for part in walk(formula)
        if part[0] in ("fact", "field", "find")
    ]


def is_data(formula: Formula) -> bool:
    """Whether it needs none of the user's code."""
    return not any(part[0] == "call" or (part[0] == "distance" and part[1]) for part in walk(formula))


_BINDING = {"or": 1, "and": 2, "not": 3, **dict.fromkeys([*COMPARISONS, "in"], 4), "+": 5, "-": 5, "*": 6, "/": 6}


def words(formula: Formula, inside: int = 0) -> str:
    """In brackets, if it binds less tightly than what it is `inside`."""
    kind, binding = formula[0], _BINDING.get(formula[0], 0)
    parts = [words(part, binding + bool(binding and at)) for at, part in enumerate(parts_of(formula))]
    if kind == "not" and formula[1][0] == "not":
        return words(formula[1][1], inside)
    if kind == "const":
        return repr(formula[1])
    if kind == "fact":
        return label(formula[1], formula[2])
    if kind == "column":
        return str(formula[2])
    if kind == "field" and formula[2][0] == "field" and formula[2][1::2] == (formula[1], "id"):
        return words((*formula[2][:3], formula[3]))  # as items[fact].size was written
    if kind == "field":
        return f"{parts[0]}.{formula[3]}" if formula[2][0] == "find" else f"{formula[1]}[{parts[0]}].{formula[3]}"
    if kind == "find":
        return _search_in_words(formula)
    if kind in ("and", "or") and len(parts) == 1:
        return words(formula[1], inside)
    if kind == "if":
        return f"({parts[1]} if {parts[0]} else {parts[2]})"
    if kind == "or 0":
        return parts[0]
    if kind in ("call", "distance", "min", "max", "abs"):
        return f"{formula[1] if kind == 'call' else kind}({', '.join(parts)})"
    text = f"not {parts[0]}" if kind == "not" else f" {kind} ".join(parts)
    return f"({text})" if binding < inside else text


def matches_in_words(formula: Formula) -> str:
    """What a search looks among: "items where kind == 'log' within 5 of here"."""
    _, table, _, where, origin, radius, *_ = formula
    text = f"{table} where {' and '.join(words(part, _BINDING['and']) for part in where)}" if where else str(table)
    return f"{text} within {words(radius)} of {words(origin)}" if radius else text


def _search_in_words(formula: Formula) -> str:
    _, _, verb, _, origin, _, score, _, need = formula
    among = "free " * (need is not None) + matches_in_words(formula)
    if verb in ("any", "count"):
        return f"{verb}({among})"
    return (
        f"best({among}, by {words(score)})" if score else f"nearest({among}, to {words(origin)})" if origin else among
    )
