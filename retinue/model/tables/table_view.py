"""A table as one NPC sees it. It stands among the facts, and answers the refs to its things and its searches."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.declarations import CLAIMS, SEEN_AT, Layout, TableRules
from retinue.model.errors import UsageError, suggest
from retinue.model.expr import WHOLE, Arg, Args, Column, Const, Expr, Find, Need, Op, Search
from retinue.model.operators import straight_line
from retinue.model.refs import Field, Free, ThingPart, Used
from retinue.model.tables import finding, kd_tree
from retinue.model.tables.table import Order, Row, Table, ThingId, rank_of
from retinue.model.values import Keyed, Value
from retinue.model.view import NO_FACTS, View

_NOTHING = Keyed()
_ANSWERS_KEPT = 512
_THING, _NOW = Arg("id", -2), Arg("now", -1)
"""An expression about a row takes the row as its arguments, and then these two."""


class Meter:
    """Counts the rows that searches look at, so that a planner can charge them to its budget."""

    rows = 0


class Filter(NamedTuple):
    """Equalities are looked up in an index, and only the other tests are run."""

    columns: tuple[int, ...]
    values: tuple[Value, ...]
    tests: tuple[Expr, ...]
    only: tuple[ThingId, ...] | None = None
    """The things that can pass, where a test names one by its id."""

    def passes(self, thing: ThingId, row: Row, now: int) -> bool:
        return tuple(map(row.__getitem__, self.columns)) == self.values and all(
            test.evaluate(NO_FACTS, (*row, thing, now)) for test in self.tests
        )


class TableView(Struct, eq=False):
    table: Table
    rules: TableRules
    now: int = 0
    npc: int = 0
    """The viewer's instance."""
    held: tuple[ThingId, ...] = ()
    """What it has claims on."""
    predicted: Keyed = _NOTHING
    """Values by their refs."""
    meter: Meter | None = None
    leanings: finding.Leanings | None = None
    _hash: int = 0

    def field(self, ref: Field) -> Value:
        if self.predicted and ref in self.predicted:
            return self.predicted[ref]
        if (at := self.table.layout.columns.get(ref.field)) is not None:
            return (row := self.table.get(ref.thing)) and row[at]
        if ref.field not in ("id", "age"):
            _column_of(ref.fact, ref.field, self.table.layout)
        row = self._row_left(ref.thing)
        return row and (ref.thing if ref.field == "id" else self.now - row[SEEN_AT])

    def free(self, ref: Free) -> Value:
        if (row := self._row_left(ref.thing)) is None:
            return 0 if ref.field else False
        return (
            self._left(ref.thing, self._edited(ref.thing, row), ref.field)
            if ref.field
            else self._has_room(ref.thing, row, WHOLE)
        )

    def search(self, search: Search) -> Value:
        # What a meter counts must not depend on what others have asked.
        if self.meter is not None or self.predicted or self.table.layout.forget_after:
            return self._search(search)
        answers, key = self.table.answers, (search, self.npc, self.held) if search.need and self.held else search
        if (answer := answers.get(key)) is None:
            answer = self._search(search)
            if len(answers) < _ANSWERS_KEPT:
                answers[key] = answer
        return answer

    def located(self, search: Search) -> list[kd_tree.Found]:
        """The things of a search by distance, each with where it is."""
        found: list[kd_tree.Found] = self._search(search, located=True)
        return found

    def with_prediction(self, ref: ThingPart, value: Value) -> "TableView":
        predicted = Keyed({**self.predicted, ref: value})
        return TableView(self.table, self.rules, self.now, self.npc, self.held, predicted, self.meter, self.leanings)

    def find(self, facts: View, find: Find, args: Args) -> Value:
        if self.leanings is not None:
            return finding.answer_leaning(facts, find, args, self.rules, self.leanings)
        return finding.answer(facts, find, args, self.rules)

    def measure(self, facts: View, a: Value, b: Value) -> float:
        """By the game's own distance, if the table has one."""
        straight, rules = straight_line(a, b), self.rules
        if rules.distance is None or straight == math.inf:
            return straight
        if (away := rules.distance(facts, a, b)) is None:
            return math.inf
        if not away >= straight * rules.least_per_unit:
            raise UsageError(
                f"the distance of {rules.name} gave {away!r} from {a} to {b}, less than they differ along one axis, "
                "so a search would miss things. Leave shortcuts=False out"
            )
        return float(away)

    def _row_left(self, thing: ThingId) -> Row | None:
        """None if a step is predicted to have used it up."""
        return None if self.predicted and self.predicted.get(Used(self.rules.name, thing)) else self.table.get(thing)

    def _left(self, thing: ThingId, row: Row, field: str) -> float:
        left = unclaimed(row, field, self.table.layout, self.npc)
        return left - self.predicted.get(Used(self.rules.name, thing, field), 0) if self.predicted and field else left

    def _has_room(self, thing: ThingId, row: Row, need: Need | None) -> bool:
        return need is None or self._left(thing, row, need.field) >= need.amount

    def _edited(self, thing: ThingId, row: Row) -> Row:
        columns, values = self.table.layout.columns, list(row)
        for ref, value in self.predicted.items():
            if type(ref) is Field and ref.thing == thing and ref.field in columns:
                values[columns[ref.field]] = value
        return tuple(values)

    def _search(self, search: Search, located: bool = False) -> Value:
        table, origin, need = self.table, search.origin, search.need
        wanted, radius = filter_of(search.where, table.layout), math.inf if search.radius is None else search.radius
        if wanted.only is not None:
            return self._listed(self._matching(set(wanted.only), wanted, origin, radius, need), search, located)
        # Order means nothing to a count, so it shares the index that searches by distance keep up to date.
        order: Order = origin is not None or (search.counts and table.layout.position is not None)
        score = None if order or search.counts or search.score is None else _order_by(search.score, table.layout)
        is_ranked = score is not None and any(score == known for _, known in tuple(self.rules.indexes))
        index = table.index(wanted.columns, score if score is not None and is_ranked else order)
        groups = [(False, *wanted.values)] + [(True, *wanted.values)] * (need != WHOLE)
        trees = [index[group] for group in groups if group in index]
        apart = {ref.thing for ref in self.predicted}.union(self.held if need == WHOLE else ())
        needs_rows = bool(wanted.tests) or (need is not None and need != WHOLE)
        if search.counts and radius == math.inf and not (apart or needs_rows):
            return min(sum(tree.size for tree in trees), math.inf if search.limit is None else search.limit)
        streams = [*map(kd_tree.in_order, trees)] if origin is None else [kd_tree.nearest_first(trees, origin, radius)]
        if apart or needs_rows:
            streams = [self._passing(stream, apart, wanted if needs_rows else None, need) for stream in streams]
        others = sorted(self._matching(apart, wanted, origin, radius, need)) if apart else []
        if is_ranked and search.score is not None:
            ranked = [self._scored(stream, search.score) for stream in streams]
            found = merge(*ranked, sorted(self._scored(iter(others), search.score)))
            return self._listed(found, replace(search, score=None))
        streams += [iter(others)] if others else []
        return self._listed(streams[0] if len(streams) == 1 else merge(*streams), search, located)

    def _listed(self, found: Iterator[Any], search: Search, located: bool = False) -> Value:
        if search.score is not None and not search.counts:
            found = iter(sorted(self._scored(found, search.score)))
        listed = list(islice(found, search.limit))
        if self.meter is not None:
            self.meter.rows += len(listed)
        return listed if located else len(listed) if search.counts else tuple([each[2] for each in listed])

    def _passing(
        self, found: Iterator[Any], apart: set[ThingId], wanted: Filter | None, need: Need | None
    ) -> Iterator[Any]:
        """The index has seen to the equalities."""
        meter, get, now, tests = self.meter or Meter(), self.table.get, self.now, wanted.tests if wanted else ()
        column, least = (self.table.layout.columns[need.field], need.amount) if need and need.field else (None, 0)
        for entry in found:
            meter.rows += 1
            if (thing := entry[2]) in apart:
                continue
            row: Any = wanted and get(thing)
            if column is not None and (row[column] < least or (row[CLAIMS] and not self._has_room(thing, row, need))):
                continue
            for test in tests:
                if not test.evaluate(NO_FACTS, (*row, thing, now)):
                    break
            else:
                yield entry

    def _matching(
        self, things: set[ThingId], wanted: Filter, origin: Value, radius: float, need: Need | None
    ) -> Iterator[Any]:
        """Those that the index has wrong for this viewer: what it holds itself, and what it has predicted."""
        layout = self.table.layout
        for thing in things:
            if (stored := self._row_left(thing)) is not None:
                row = self._edited(thing, stored)
                point = () if origin is None else row[layout.position_column]
                away = 0.0 if origin is None else math.dist(origin, point)
                if away <= radius and wanted.passes(thing, row, self.now) and self._has_room(thing, row, need):
                    yield away, rank_of(thing), thing, point

    def _scored(self, found: Iterator[Any], score: Expr) -> Iterator[Any]:
        score, meter = _of_row(score, self.table.layout), self.meter or Meter()
        edited = {ref.thing for ref in self.predicted}
        for _, _, thing, _ in found:
            meter.rows += 1
            row: Any = self.table.get(thing)
            row = self._edited(thing, row) if thing in edited else row
            if (value := score.evaluate(NO_FACTS, (*row, thing, self.now))) is not None:
                yield -value, rank_of(thing), thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableView) and other.table is self.table and other.predicted == self.predicted

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        self._hash = self._hash or hash(self.predicted)  # a search looks each state up many times
        return self._hash

    def __repr__(self) -> str:
        return f"<{self.table.size:,} {self.rules.name}>"


@lru_cache(4096)
def filter_of(where: tuple[Expr, ...], layout: Layout) -> Filter:
    equal: dict[int, Value] = {}
    tests = []
    for test in where:
        column, value = _equality(test, layout)
        if column is None or column in equal or type(value) is not Const or value.is_entry:
            tests.append(_of_row(test, layout))
        else:
            equal[column] = value.value
    only = next((named for named in map(_named, where) if named is not None), None)
    return Filter(tuple(sorted(equal)), tuple(equal[column] for column in sorted(equal)), tuple(tests), only)


def indexed_columns(where: tuple[Expr, ...], layout: Layout) -> tuple[int, ...]:
    """Those of its filter, whatever values the facts turn out to have."""
    found = (_equality(test, layout) for test in where)
    return tuple(sorted({column for column, value in found if column is not None and not value.columns}))


def index_for(find: Find, layout: Layout) -> tuple[tuple[int, ...], Order]:
    """For a search that is asked again and again, which makes it worth keeping things in the order of their score."""
    score = None if find.score is None or find.origin is not None else _order_by(find.score, layout)
    return indexed_columns(find.where, layout), find.origin is not None if score is None else score


def _order_by(score: Expr, layout: Layout) -> Expr | None:
    """The score as the order of an index, if it rests on nothing but a thing's own fields."""
    is_own = all(
        type(node) in (Op, Const) or (type(node) is Column and node.field in layout.fields) for node in score.walk()
    )
    return _of_row(score, layout) if is_own else None


def unclaimed(row: Row, field: str, layout: Layout, npc: int) -> float:
    """How much of a field is left for that NPC; or, with no field, whether the whole thing is: infinity or 0."""
    others = [(claimed, amount) for holder, claimed, amount in row[CLAIMS] if holder != npc] if row[CLAIMS] else ()
    if not field:
        return 0 if others else math.inf
    return max(row[layout.columns[field]] - claimed_in_all([amount for of, amount in others if of in (field, "")]), 0)


def claimed_in_all(amounts: list[float]) -> float:
    """Rounded once, so that 0.1, 0.2, 0.3 and 0.4 are the whole of 1 in any order, and on every Python."""
    return sum(amounts) if float not in map(type, amounts) else math.fsum(amounts)


def _equality(test: Expr, layout: Layout) -> tuple[int | None, Any]:
    """The column that it compares with something, and that something. A flag is compared with True or False."""
    match test:
        case Op("==", (Column(_, field), value)) if field in layout.fields:
            return layout.columns[field], value
        case Column(_, field) | Op("not", (Column(_, field),)) if field in layout.fields:
            if type(layout.defaults[layout.fields.index(field)]) is bool:
                return layout.columns[field], Const(type(test) is Column)
    return None, None


def _named(test: Expr) -> tuple[ThingId, ...] | None:
    match test:
        case Op("==", (Column(_, "id"), Const(thing, False)) | (Const(thing, False), Column(_, "id"))):
            return () if thing is None else (thing,) if type(thing) in (int, str) else None
    return None


def _of_row(expr: Expr, layout: Layout) -> Expr:
    def by_position(node: Expr) -> Expr:
        if type(node) is not Column:
            return node
        if node.field == "age":
            return Op("-", (_NOW, Arg("seen_at", SEEN_AT)))
        return _THING if node.field == "id" else Arg(node.field, _column_of(node.table, node.field, layout))

    return expr.rewritten(by_position)


def _column_of(table: str, field: str, layout: Layout) -> int:
    if field not in layout.columns:
        raise UsageError(f"{table} have no field {field!r}. {suggest(field, layout.fields)}")
    return layout.columns[field]


def leaning(values: Mapping[str, Value], leanings: finding.Leanings) -> dict[str, Value]:
    """The same facts, with tables that are searched by those leanings."""
    return {
        name: TableView(v.table, v.rules, v.now, v.npc, v.held, v.predicted, v.meter, leanings)
        if type(v) is TableView
        else v
        for name, v in values.items()
    }
