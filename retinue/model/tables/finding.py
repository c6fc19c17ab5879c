"""Answering a `Find`, which may hold facts and a user's code, by reading plain searches from a table."""

import math
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from retinue.model.declarations import TableRules
from retinue.model.errors import UsageError
from retinue.model.expr import Arg, Args, Column, Const, Expr, Find, Get, Op, Search
from retinue.model.operators import IN
from retinue.model.refs import Field
from retinue.model.tables.kd_tree import Found
from retinue.model.tables.table import ThingId, rank_of
from retinue.model.values import Value, is_point, total
from retinue.model.view import View

_MOST_CHOICES = 16
_LONGEST_SHORTLIST = 8
"""A longer list is taken for a look around, and not for a choice among the best few."""


class Choice(NamedTuple):
    """A thing that a search for the best, or the best few, gave."""

    search: str
    """In words."""
    table: str
    thing: Value
    merit: float
    """Its score, or less its distance, when it was chosen."""


class Leanings(NamedTuple):
    """What one mode has learned about things, while it makes a plan."""

    shunned: tuple[tuple[str, Value], ...] = ()
    """The tables and ids of those at which it has failed."""
    kept: tuple[Choice, ...] = ()
    """Its running plan's."""
    margin: float = 0
    made: list[Choice] | None = None
    """Where the new plan's are noted."""


def other_than(table: str, things: tuple[Value, ...]) -> tuple[Expr, ...]:
    """The filters that leave those out."""
    return (~Op(IN, (Column(table, "id"), Const(things))),) if things else ()


def answer_leaning(facts: View, find: Find, args: Args, rules: TableRules, leanings: Leanings) -> Value:
    """It skips what is shunned, and keeps to a choice until a rival beats the best that it has been by the margin."""
    words, this = find.text, Column(find.table, "id")
    if shunned := tuple([thing for table, thing in leanings.shunned if table == find.table]):
        find = find.but(where=(*find.where, *other_than(find.table, shunned)))
    found, is_one = answer(facts, find, args, rules), find.verb == "one"
    is_shortlist = find.verb == "all" and (find.limit or math.inf) <= _LONGEST_SHORTLIST
    if found is None or not (is_one or (is_shortlist and (find.score, find.origin) != (None, None))):
        return found

    def stands_against(rival: Choice, old: Choice) -> bool:
        if old.thing == rival.thing:
            return True
        if answer(facts, find.but(where=(*find.where, Op("==", (this, Const(old.thing))))), args, rules) in (None, ()):
            return False
        merit = max(old.merit, _merit_of(facts, find, args, old.thing))
        return rival.merit <= merit * (1 + leanings.margin) ** (1 if merit > 0 else -1)

    ranked, chosen = [found] if is_one else found, dict[ThingId, Choice]()
    for _ in ranked:
        best = next(thing for thing in ranked if thing not in chosen)
        kept = [old for old in leanings.kept if old.search == words and old.thing not in chosen]
        # The merit of a runner-up is worth a new look only while it has a standing choice to beat.
        rival = Choice(
            words, find.table, best, _merit_of(facts if kept or not chosen else facts.apart(), find, args, best)
        )
        choice = next((old for old in kept if stands_against(rival, old)), rival)
        chosen[choice.thing] = choice
    if leanings.made is not None:
        leanings.made.extend(chosen.values())
    return next(iter(chosen)) if is_one else tuple(chosen)


def latest_of(choices: list[Choice], arguments: Iterable[Value] = ()) -> tuple[Choice, ...]:
    """Each once. A planner may have gone back on many, so those among its steps' `arguments` stand for their search."""
    if not choices:
        return ()
    ids = dict.fromkeys(argument for argument in arguments if type(argument) in (int, str))
    order, each = {thing: at for at, thing in enumerate(ids)}, {choice[:3]: choice for choice in choices}.values()
    used = sorted((choice for choice in each if choice.thing in order), key=lambda choice: order[choice.thing])
    settled = {choice.search for choice in used}
    return (*[choice for choice in each if choice.search not in settled], *used)[-_MOST_CHOICES:]


def _merit_of(facts: View, find: Find, args: Args, thing: ThingId) -> float:
    if find.score is not None:
        return float(find.score.about(find.table, Const(thing)).evaluate(facts, args) or 0)
    if find.origin is None:
        return 0
    place = facts.read(Field(find.table, thing, find.position or ""))
    return -float(facts.table(find.table).measure(facts, find.origin.evaluate(facts, args), place))


def answer(facts: View, find: Find, args: Args, rules: TableRules) -> Value:
    if (verb := find.verb) == "score":
        best = answer(facts, find.but(verb="one"), args, rules)
        return 0.0 if best is None else max(_merit_of(facts, find, args, best), 0.0)
    if verb == "least":
        best = answer(facts, find.but(verb="one"), args, rules)
        return math.inf if best is None else 0 - _merit_of(facts, find, args, best)
    if verb == "total":
        things = answer(facts, find.but(verb="all", score=None), args, rules)
        return total(_merit_of(facts, find, args, thing) for thing in things)
    limit, counts = 1 if verb in ("any", "one") else find.limit, verb in ("any", "count")
    if (search := plain_search(facts, find, args, rules, counts, limit)) is None:
        found: Value = 0 if counts else ()
    elif (
        len(search.where) == len(find.where)
        and (search.score is None) is (find.score is None)
        and (search.origin is None or not rules.distance)
    ):
        found = facts.read(search)
    else:
        found = tuple(islice(_with_code(facts, find, args, search, rules), limit))
        found = len(found) if counts else found
    return bool(found) if verb == "any" else (found[0] if found else None) if verb == "one" else found


def plain_search(
    facts: View, find: Find, args: Args, rules: TableRules, counts: bool = False, limit: int | None = None
) -> Search | None:
    """As much of it as the table can answer alone, and so no fewer things. None if it starts from nowhere."""
    point = None if find.origin is None else find.origin.evaluate(facts, args)
    reach = None if find.radius is None else find.radius.evaluate(facts, args)
    if (point is None and find.origin is not None) or (reach is None and find.radius is not None):
        return None
    if point is not None and not is_point(point, rules.dimensions):
        raise UsageError(f"a search of {find.table} starts from {rules.dimensions} finite numbers, not from {point!r}")
    if not isinstance(reach, int | float | None):
        raise UsageError(f"the radius of a search of {find.table} is a number, not {reach!r}")
    if reach is not None and rules.distance:
        reach = reach / rules.least_per_unit if rules.least_per_unit else None
    where = tuple([_folded(test, facts, args) for test in find.where if _is_plain(test)])
    score = _folded(find.score, facts, args) if find.score is not None and _is_plain(find.score) else None
    return Search(find.table, counts, where, point, reach, score, limit, find.need)


def _is_plain(expr: Expr) -> bool:
    """Whether a row alone settles it, once the facts in it are known."""
    return _shape_of(expr)[0]


def _shape_of(expr: Expr) -> tuple[bool, bool]:
    """Whether it is plain, and whether it has anything but columns and constants. Each node is asked once."""
    if (shape := expr.__dict__.get("shape")) is None:
        needs_more = type(expr) in (Find, Get) or not expr.is_data
        is_plain = not expr.columns or (not needs_more and all(map(_is_plain, expr.parts)))
        is_leaf = not expr.parts and not expr.columns and type(expr) is not Const
        varies = needs_more or is_leaf or any(_shape_of(part)[1] for part in expr.parts)
        shape = expr.__dict__["shape"] = is_plain, varies
    return shape


def _folded(expr: Expr, facts: View, args: Args) -> Expr:
    if not _shape_of(expr)[1]:
        return expr
    if not expr.columns:
        return expr.as_constant(facts, args)
    return expr.with_parts(tuple([_folded(part, facts, args) for part in expr.parts]))


def _with_code(facts: View, find: Find, args: Args, search: Search, rules: TableRules) -> Iterator[ThingId]:
    things = _in_batches(
        facts, replace(search, counts=False, score=None, limit=search.limit if find.score is None else None)
    )
    if search.origin is not None and rules.distance:
        radius = math.inf if find.radius is None else find.radius.evaluate(facts, args)
        lines = _with_lines(facts, rules, things, search.origin)
        things = (found[2] for found in by_measure(facts, rules, lines, search.origin, radius))
    this = Arg("this", len(args))
    if tests := [test.about(find.table, this) for test in find.where if not _is_plain(test)]:
        things = (thing for thing in things if all(test.evaluate(facts, (*args, thing)) for test in tests))
    if find.score is None:
        return things
    score = find.score.about(find.table, this)
    scored = [(score.evaluate(facts, (*args, thing)), thing) for thing in things]
    return (thing for _, _, thing in sorted((-s, rank_of(thing), thing) for s, thing in scored if s is not None))


def _in_batches(facts: View, search: Search) -> Iterator[ThingId]:
    """So that what is read, and then watched, is little more than what was needed."""
    given, limit = 0, None if search.limit is None else 2 * search.limit + 4
    while True:
        yield from (batch := facts.read(replace(search, limit=limit)))[given:]
        if limit is None or len(batch) < limit:
            return
        given, limit = limit, limit * 4


def _with_lines(facts: View, rules: TableRules, things: Iterator[ThingId], origin: Value) -> Iterator[Found]:
    for thing in things:
        point = facts.read(Field(rules.name, thing, rules.layout.position or ""))
        yield math.dist(origin, point), rank_of(thing), thing, point


def by_measure(facts: View, rules: TableRules, lines: Iterable[Found], origin: Value, radius: float) -> Iterator[Found]:
    """`lines` come in a straight line's order, which bounds the game's own distance from below."""
    measure, measured = facts.table(rules.name).measure, list[Found]()
    for line, rank, thing, point in lines:
        least = line * rules.least_per_unit
        while measured and measured[0][0] < least:
            yield heappop(measured)
        if least > radius:
            break
        if (away := measure(facts, origin, point)) <= radius and away != math.inf:
            heappush(measured, (away, rank, thing, point))
    yield from sorted(measured)
