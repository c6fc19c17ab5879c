"""Answering a "find" formula, which may hold facts and a user's code, by reading plain searches from a table.

    ("find", table, verb, where, origin, radius, score, limit, need)

The verb is "any", "count", "one" (an id, or None) or "all" (a tuple of ids).
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from heapq import heappop, heappush
from itertools import islice

from retinue.model.declarations import TableRules
from retinue.model.errors import UsageError
from retinue.model.formulas import Formula, about, evaluate, is_data, loose_columns, mapped, refs_in, walk
from retinue.model.tables.searches import COUNT, IDS, Search
from retinue.model.tables.table import ThingId, rank_of
from retinue.model.values import Value, is_point
from retinue.model.view import View


def find(facts: View, formula: Formula, rules: TableRules) -> Value:
    _, table, verb, where, origin, _, score, limit, _ = formula
    limit = 1 if verb in ("any", "one") else limit
    is_count = verb in ("any", "count")
    if (search := plain_search(facts, formula, rules)) is None:
        found: Value = 0 if is_count else ()
    elif len(search.where) == len(where) and not (origin and rules.distance) and bool(score) == bool(search.score):
        found = facts.read(table, (COUNT if is_count else IDS, *search[1:5], limit, search.need))
    else:
        found = tuple(islice(_with_code(facts, formula, search, rules, limit), limit))
        found = len(found) if is_count else found
    return bool(found) if verb == "any" else (found[0] if found else None) if verb == "one" else found


def plain_search(facts: View, formula: Formula, rules: TableRules) -> Search | None:
    """As much of the formula as the table can answer alone, and so no fewer things. None if it starts from nowhere."""
    _, table, _, where, origin, radius, score, _, need = formula
    point, reach = origin and evaluate(origin, facts), radius and evaluate(radius, facts)
    if (origin and point is None) or (radius and reach is None):
        return None
    if origin and not is_point(point, rules.dimensions):
        raise UsageError(f"a search of {table} starts from {rules.dimensions} finite numbers, not from {point!r}")
    if radius and not isinstance(reach, int | float):
        raise UsageError(f"the radius of a search of {table} is a number, not {reach!r}")
    if radius and rules.distance:
        reach = reach / rules.least_per_unit if rules.least_per_unit else None
    plain = tuple([_folded(part, facts) for part in where if _is_plain(part)])
    return Search(IDS, plain, point, reach, _folded(score, facts) if score and _is_plain(score) else None, None, need)


@lru_cache(4096)
def _is_plain(formula: Formula) -> bool:
    """Whether a row alone settles it, once the facts in it are known."""
    return not any(
        loose_columns(part) and (part[0] in ("find", "field") or not is_data(part)) for part in walk(formula)
    )


@lru_cache(4096)
def _shape(formula: Formula) -> tuple[bool, bool]:
    """Whether it has columns, and whether it has anything else that varies."""
    return bool(loose_columns(formula)), bool(refs_in(formula)) or not is_data(formula)


def _folded(formula: Formula, facts: View) -> Formula:
    has_columns, varies = _shape(formula)
    if not varies:
        return formula
    return mapped(formula, lambda part: _folded(part, facts)) if has_columns else ("const", evaluate(formula, facts))


def _with_code(
    facts: View, formula: Formula, search: Search, rules: TableRules, limit: int | None
) -> Iterator[ThingId]:
    _, table, _, where, origin, radius, score, _, _ = formula
    things = _in_batches(facts, table, search._replace(score=None), None if score else limit)
    if origin and rules.distance:
        things = _by_measure(facts, table, things, search.origin, evaluate(radius, facts) if radius else math.inf)
    tests = [part for part in where if not _is_plain(part)]
    if tests:
        things = (thing for thing in things if all(evaluate(about(test, table, thing), facts) for test in tests))
    if not score:
        return things
    scored = [(evaluate(about(score, table, thing), facts), thing) for thing in things]
    return (thing for _, _, thing in sorted((-s, rank_of(thing), thing) for s, thing in scored if s is not None))


def _in_batches(facts: View, table: str, search: Search, wanted: int | None) -> Iterator[ThingId]:
    """So that what is read, and then watched, is little more than what was needed."""
    given, limit = 0, None if wanted is None else 2 * wanted + 4
    while True:
        yield from (batch := facts.read(table, tuple(search._replace(limit=limit))))[given:]
        if limit is None or len(batch) < limit:
            return
        given, limit = limit, limit * 4


def _by_measure(facts: View, table: str, things: Iterator[ThingId], origin: Value, radius: float) -> Iterator[ThingId]:
    """`things` come in a straight line's order, which bounds the game's own distance from below."""
    view, measured = facts.untracked[table], list[tuple[float, Value, ThingId]]()
    position, per_unit = f".{view.table.layout.position}", view.rules.least_per_unit
    for thing in things:
        least = math.dist(origin, point := facts.read(table, (thing, position))) * per_unit
        while measured and measured[0][0] < least:
            yield heappop(measured)[2]
        if least > radius:
            break
        if (away := view.measure(facts, origin, point)) <= radius and away != math.inf:
            heappush(measured, (away, rank_of(thing), thing))
    yield from (thing for _, _, thing in sorted(measured))
