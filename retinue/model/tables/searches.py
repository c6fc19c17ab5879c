"""The one kind of search that a table answers. It is plain data, and so the key by which it is read and watched."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from retinue.model.errors import UsageError, suggest
from retinue.model.formulas import OPERATORS, Formula, straight_line
from retinue.model.layout import CLAIMS, SEEN_AT, Layout
from retinue.model.tables.table import Row, ThingId
from retinue.model.values import Value

IDS, COUNT = "#ids", "#count"
WHOLE = ("", math.inf)
Need: TypeAlias = tuple[str, float] | None
"""What must be unclaimed: so much of a field, or the `WHOLE` thing. With None, claims do not count."""
OfRow: TypeAlias = Callable[[ThingId, Row, int], Any]
"""A function of a thing's id, its row and the tick."""


class Search(NamedTuple):
    """Its formulas hold only columns and constants. Things come by score, or else by distance, and then by id."""

    verb: str
    where: tuple[Formula, ...]
    origin: tuple[float, ...] | None = None
    radius: float | None = None
    score: Formula = None
    limit: int | None = None
    need: Need = None


class Filter(NamedTuple):
    """Equalities are looked up in an index, and only the other tests are run."""

    columns: tuple[int, ...]
    values: tuple[Value, ...]
    tests: tuple[OfRow, ...]
    only: tuple[ThingId, ...] | None = None
    """The things that can pass, where a test names one by its id."""

    def passes(self, thing: ThingId, row: Row, now: int) -> bool:
        return tuple(map(row.__getitem__, self.columns)) == self.values and all(
            test(thing, row, now) for test in self.tests
        )


def is_search(key: Value) -> bool:
    return len(key) > 2


@lru_cache(4096)
def filter_of(where: tuple[Formula, ...], layout: Layout) -> Filter:
    equal: dict[int, Value] = {}
    tests = []
    for part in where:
        column, value = _equality(part, layout)
        if column is None or column in equal:
            tests.append(compiled(part, layout))
        else:
            equal[column] = value
    only = next((named for named in map(_named, where) if named is not None), None)
    return Filter(tuple(sorted(equal)), tuple(equal[column] for column in sorted(equal)), tuple(tests), only)


def _named(formula: Formula) -> tuple[ThingId, ...] | None:
    match formula:
        case ("==", ("column", _, "id"), ("const", thing)) | ("==", ("const", thing), ("column", _, "id")):
            return () if thing is None else (thing,) if type(thing) in (int, str) else None
    return None


def compiled(formula: Formula, layout: Layout) -> OfRow:
    kind = formula[0]
    if kind == "const":
        return lambda thing, row, now: formula[1]
    if kind == "column":
        return _column(formula[1], formula[2], layout)
    function = straight_line if kind == "distance" else OPERATORS[kind]
    parts = [compiled(part, layout) for part in formula[2 if kind == "distance" else 1 :]]
    if len(parts) == 2:
        a, b = parts
        return lambda thing, row, now: function(a(thing, row, now), b(thing, row, now))
    return lambda thing, row, now: function(*[part(thing, row, now) for part in parts])


def column_of(table: str, field: str, layout: Layout) -> int:
    if field not in layout.columns:
        raise UsageError(f"{table} have no field {field!r}. {suggest(field, layout.fields)}")
    return layout.columns[field]


def unclaimed(row: Row, field: str, layout: Layout, npc: int) -> float:
    """How much of a field is left for that NPC; or, with no field, whether the whole thing is: infinity or 0."""
    others = [(claimed, amount) for holder, claimed, amount in row[CLAIMS] if holder != npc] if row[CLAIMS] else ()
    if not field:
        return 0 if others else math.inf
    return max(row[layout.columns[field]] - claimed_in_all([amount for of, amount in others if of in (field, "")]), 0)


def claimed_in_all(amounts: list[float]) -> float:
    """Rounded once, so that 0.1, 0.2, 0.3 and 0.4 are the whole of 1 in any order, and on every Python."""
    return sum(amounts) if float not in map(type, amounts) else math.fsum(amounts)


def _column(table: str, field: str, layout: Layout) -> OfRow:
    if field == "id":
        return lambda thing, row, now: thing
    if field == "age":
        return lambda thing, row, now: now - row[SEEN_AT]
    at = column_of(table, field, layout)
    return lambda thing, row, now: row[at]


def _equality(formula: Formula, layout: Layout) -> tuple[int | None, Value]:
    negated = formula[0] == "not"
    column = formula[1] if negated or formula[0] == "==" else formula
    if column[0] != "column" or column[2] not in layout.fields:
        return None, None
    if formula[0] == "==":
        return (layout.columns[column[2]], formula[2][1]) if formula[2][0] == "const" else (None, None)
    is_flag = type(layout.defaults[layout.fields.index(column[2])]) is bool
    return (layout.columns[column[2]], not negated) if is_flag else (None, None)
