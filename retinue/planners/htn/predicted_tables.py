"""The tables of things as a search has left them, and what its answers rest on in the real ones."""

from collections.abc import Iterable, Mapping
from operator import is_
from typing import Any

from msgspec.structs import replace

from retinue.model.declarations import unknown_fact
from retinue.model.expr import Column, Condition, Const, Expr, Op, Search
from retinue.model.operators import IN
from retinue.model.reads import Read, read_of_nearness, reads_of
from retinue.model.reads import read as read_of
from retinue.model.refs import Field, Free, Part, Ref, ThingPart, Used, fact_of
from retinue.model.tables.table import ThingId, rank_of
from retinue.model.tables.table_view import TableView
from retinue.model.values import HasId, Value
from retinue.model.view import View
from retinue.planners.htn.tables import ATOMIC, Table, clone


class PredictedTables(dict[str, TableView]):
    """By name. A view is replaced, never changed, so the workspace's trail can put the old one back."""

    __slots__ = ("_numbers", "_relied_on", "asked", "log", "statics")

    def __init__(self, views: Mapping[str, TableView], statics: Mapping[str, Value]) -> None:
        super().__init__(views)
        self.statics = statics
        self.asked: dict[Part, None] = {}
        self.log: dict[Any, None] = {}
        """The workspace's log. A read of a table stands there as its number."""
        self._relied_on: list[Part | Condition | Read] = []
        self._numbers: dict[Part | Read, int] = {}

    def __missing__(self, name: str) -> TableView:
        raise unknown_fact(name, self)

    def apart(self) -> "PredictedTables":
        """The same tables, with nothing read yet."""
        return PredictedTables(self, self.statics)

    def restore(self, name: str, old: TableView) -> None:
        self[name] = old

    def read(self, ref: Part) -> Value:
        view = self[ref.fact]
        self.asked[ref] = None
        for real in _refs_behind(ref, view) if view.predicted and isinstance(ref, Search) else [ref]:
            self.rely_on(real)
        return ref.found_in(view)

    def rely_on(self, read: Part | Read) -> None:
        """Note a key of a real table, or another planner's read of one."""
        if (number := self._numbers.setdefault(read, len(self._relied_on))) == len(self._relied_on):
            self._relied_on.append(read)
        self.log[number] = None

    def names_read(self) -> set[str]:
        names = {ref.fact for ref in self.asked} | {read.fact for read in self._numbers if isinstance(read, Read)}
        return names | {fact_of(ref) for test in self._relied_on if isinstance(test, Expr) for ref in test.reads()}

    def test(self, condition: Condition) -> bool | None:
        """Whether it holds, if it is only about things that no step has touched. Then only its truth is relied on."""
        if not condition.is_data or not all(map(self._is_untouched, condition.reads())):
            return None
        self.log[len(self._relied_on)] = None
        self._relied_on.append(condition)
        return condition.holds(View(self))

    def reads_in(self, facts: View, numbers: Iterable[int] | None = None) -> list[Read]:
        """What was relied on, at its versions in the real facts."""
        relied_on = self._relied_on if numbers is None else [self._relied_on[number] for number in numbers]
        reads = [read.renewed(facts) for read in relied_on if isinstance(read, Read)]
        for ref in (read for read in relied_on if isinstance(read, Part)):
            rules, value = self[ref.fact].rules, facts.read(ref)
            is_position = type(ref) is Field and ref.field == rules.layout.position
            if rules.grain is not None and is_position and value is not None:
                reads.append(read_of_nearness(ref, value, rules.grain))
            else:
                reads.append(read_of(ref, value))
        return reads + reads_of([test for test in relied_on if isinstance(test, Expr)], facts, {})

    def _is_untouched(self, ref: Ref) -> bool:
        """What a search looks at is of no thing in particular, so it may have been touched."""
        is_one_thing = isinstance(ref, ThingPart) and ref.thing is not None and ref.fact in self
        return is_one_thing and ref.thing not in _touched(self[ref.fact])  # type: ignore[union-attr]


def with_ids(value: Any) -> Any:
    """With each thing, in tuples and lists too, replaced by its id, and each dict of the state by a copy."""
    if type(value) is tuple or type(value) is list:
        if ATOMIC.issuperset(map(type, value)):
            return value
        parts = [with_ids(part) for part in value]
        return value if all(map(is_, parts, value)) else type(value)(parts)
    return clone(value) if isinstance(value, HasId | Table) else value


def _touched(view: TableView) -> list[ThingId]:
    return sorted({ref.thing for ref in view.predicted}, key=rank_of)


def _refs_behind(search: Search, view: TableView) -> list[Part]:
    """The same search among the things that no step has touched; and of the others, the fields that it looks at."""
    table, touched = search.fact, _touched(view)
    untouched = ~Op(IN, (Column(table, "id"), Const(tuple(touched))))
    fields = ["id", *(column.field for column in search.columns)]
    fields += [str(view.rules.layout.position)] * (search.origin is not None)
    parts: list[Part] = [Field(table, None, field) for field in fields]
    parts += [] if search.need is None else [Free(table, None, search.need.field)]
    left = [thing for thing in touched if not Used(table, thing).found_in(view)]
    return [replace(search, where=(*search.where, untouched)), *(part.at(thing) for thing in left for part in parts)]
