"""A table as one NPC sees it. It stands among the facts, and is read by key like a keyed fact.

A key is a `Search`, or `(id, ".field")`. Beside a thing's own fields there are ".id", ".age", ".seen_at", and:

    ".free"                  whether nobody else has a claim on it
    ".unclaimed FIELD"       how much of that field nobody else has claimed
    ".used", ".used FIELD"   what the steps of a plan are predicted to have used up
"""

import math
from collections.abc import Iterator
from heapq import merge
from itertools import islice
from typing import Any

from retinue.model.declarations import TableRules
from retinue.model.errors import UsageError
from retinue.model.formulas import Formula, straight_line
from retinue.model.layout import CLAIMS, SEEN_AT
from retinue.model.tables import kd_tree
from retinue.model.tables.finding import find
from retinue.model.tables.searches import COUNT, WHOLE, Filter, Need, column_of, compiled, filter_of, unclaimed
from retinue.model.tables.table import Row, Table, ThingId, rank_of
from retinue.model.values import Keyed, Value
from retinue.model.view import View

_NO_EDITS = Keyed()
_ANSWERS_KEPT = 512


class Meter:
    """Counts the rows that searches look at, so that a planner can charge them to its budget."""

    rows = 0


class TableView:
    __slots__ = ("edits", "held", "meter", "now", "npc", "rules", "table")

    def __init__(
        self,
        table: Table,
        rules: TableRules,
        now: int = 0,
        npc: int = 0,
        held: tuple[ThingId, ...] = (),
        edits: Keyed = _NO_EDITS,
        meter: Meter | None = None,
    ) -> None:
        """`npc` is the viewer's instance, and `held` what it has claims on. `edits` are predicted values, by key."""
        self.table, self.rules, self.now, self.npc, self.held, self.edits = table, rules, now, npc, held, edits
        self.meter = meter

    def get(self, key: Value) -> Value:
        if len(key) > 2:
            return self._answer(key)
        if self.edits and key in self.edits:
            return self.edits[key]
        thing, field = key
        row, layout = self.table.get(thing), self.table.layout
        if (at := layout.columns.get(field[1:])) is not None:
            return row and row[at]
        return self._derived(thing, row, *field[1:].partition(" ")[::2])

    def with_entry(self, key: Value, value: Value) -> "TableView":
        edits = Keyed({**self.edits, key: value})
        return TableView(self.table, self.rules, self.now, self.npc, self.held, edits, self.meter)

    def find(self, facts: View, formula: Formula) -> Value:
        return find(facts, formula, self.rules)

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
                "so a search would miss things. Give the table shortcuts=True"
            )
        return float(away)

    def _derived(self, thing: ThingId, row: Row | None, what: str, field: str) -> Value:
        if what == "used":
            return 0
        if row is not None and self.edits and self.edits.get((thing, ".used")):
            row = None
        if what == "free":
            return row is not None and self._has_room(thing, row, WHOLE)
        if what == "unclaimed":
            return 0 if row is None else self._left(thing, self._edited(thing, row), field)
        if what == "age":
            return row and self.now - row[SEEN_AT]
        if what != "id":
            column_of(self.rules.name, what, self.table.layout)
        return row and thing

    def _left(self, thing: ThingId, row: Row, field: str) -> float:
        left = unclaimed(row, field, self.table.layout, self.npc)
        return left - self.edits.get((thing, f".used {field}"), 0) if self.edits else left

    def _has_room(self, thing: ThingId, row: Row, need: Need) -> bool:
        return need is None or self._left(thing, row, need[0]) >= need[1]

    def _edited(self, thing: ThingId, row: Row) -> Row:
        columns, values = self.table.layout.columns, list(row)
        for (edited, field), value in self.edits.items():
            if edited == thing and field[1:] in columns:
                values[columns[field[1:]]] = value
        return tuple(values)

    def _answer(self, key: Value) -> Value:
        if self.meter is not None:  # what it counts must not depend on what others have asked
            return self._search(*key)
        is_common = not (self.edits or self.table.layout.forget_after or (key[6] and self.held))
        answers = self.table.answers
        if is_common and (answer := answers.get(key)) is not None:
            return answer
        answer = self._search(*key)
        if is_common and len(answers) < _ANSWERS_KEPT:
            answers[key] = answer
        return answer

    def _search(
        self, verb: str, where: Value, origin: Value, radius: Value, score: Formula, limit: int | None, need: Need
    ) -> Value:
        table, radius = self.table, math.inf if radius is None else radius
        wanted, is_spatial = filter_of(where, table.layout), origin is not None
        if wanted.only is not None:
            return self._listed(self._matching(set(wanted.only), wanted, origin, radius, need), verb, score, limit)
        # Order means nothing to a count, so it shares the index that searches by distance keep up to date.
        index = table.index(wanted.columns, is_spatial or (verb == COUNT and table.layout.position is not None))
        groups = [(False, *wanted.values)] + [(True, *wanted.values)] * (need != WHOLE)
        trees = [index[group] for group in groups if group in index]
        apart = {thing for thing, _ in self.edits}.union(self.held if need == WHOLE else ())
        needs_rows = bool(wanted.tests) or (need is not None and need != WHOLE)
        if verb == COUNT and radius == math.inf and not (apart or needs_rows):
            return min(sum(tree.size for tree in trees), math.inf if limit is None else limit)
        streams = [kd_tree.nearest_first(t, origin, radius) if is_spatial else kd_tree.in_order(t) for t in trees]
        if apart or needs_rows:
            streams = [self._passing(stream, apart, wanted if needs_rows else None, need) for stream in streams]
        if apart and (others := sorted(self._matching(apart, wanted, origin, radius, need))):
            streams.append(iter(others))
        return self._listed(streams[0] if len(streams) == 1 else merge(*streams), verb, score, limit)

    def _listed(self, found: Iterator[Any], verb: str, score: Formula, limit: int | None) -> Value:
        if score is not None and verb != COUNT:
            found = iter(sorted(self._scored(found, score)))
        things = tuple([thing for _, _, thing in islice(found, limit)])
        if self.meter is not None:
            self.meter.rows += len(things)
        return len(things) if verb == COUNT else things

    def _passing(self, found: Iterator[Any], apart: set[ThingId], wanted: Filter | None, need: Need) -> Iterator[Any]:
        """The index has seen to the equalities."""
        meter, get, now, tests = self.meter or Meter(), self.table.get, self.now, wanted.tests if wanted else ()
        column, least = (self.table.layout.columns[need[0]], need[1]) if need and need[0] else (None, 0)
        for entry in found:
            meter.rows += 1
            if (thing := entry[2]) in apart:
                continue
            row: Any = wanted and get(thing)
            if column is not None and (row[column] < least or (row[CLAIMS] and not self._has_room(thing, row, need))):
                continue
            for test in tests:
                if not test(thing, row, now):
                    break
            else:
                yield entry

    def _matching(
        self, things: set[ThingId], wanted: Filter, origin: Value, radius: float, need: Need
    ) -> Iterator[Any]:
        """Those that the index has wrong for this viewer: what it holds itself, and what it has predicted."""
        layout = self.table.layout
        for thing in things:
            if (stored := self.table.get(thing)) is not None and not self.edits.get((thing, ".used")):
                row = self._edited(thing, stored)
                away = 0.0 if origin is None else math.dist(origin, row[layout.columns[layout.position or ""]])
                if away <= radius and wanted.passes(thing, row, self.now) and self._has_room(thing, row, need):
                    yield away, rank_of(thing), thing

    def _scored(self, found: Iterator[Any], score: Formula) -> Iterator[Any]:
        score_of = compiled(score, self.table.layout)
        meter = self.meter or Meter()
        for _, rank, thing in found:
            meter.rows += 1
            row: Any = self.table.get(thing)
            if (value := score_of(thing, self._edited(thing, row) if self.edits else row, self.now)) is not None:
                yield -value, rank, thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableView) and other.table is self.table and other.edits == self.edits

    def __hash__(self) -> int:
        return hash(self.edits)

    def __repr__(self) -> str:
        return f"<{self.table.size:,} {self.rules.name}>"
