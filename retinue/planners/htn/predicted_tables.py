"""The tables of things as a search has left them, and what its answers rest on in the real ones."""

from collections.abc import Iterable, Mapping
from operator import is_
from typing import Any

from retinue.model.conditions import Condition, formula_of, is_storable
from retinue.model.declarations import unknown_fact
from retinue.model.formulas import loose_columns, refs_in
from retinue.model.reads import BY_VALUE, NEAR, Read, reads_of
from retinue.model.tables.searches import Search, is_search
from retinue.model.tables.table import ThingId, rank_of
from retinue.model.tables.table_view import TableView
from retinue.model.values import HasId, Ref, Value
from retinue.model.view import View
from retinue.planners.htn.tables import ATOMIC, Table, clone


class PredictedTables(dict[str, TableView]):
    """By name. A view is replaced, never changed, so the workspace's trail can put the old one back."""

    __slots__ = ("_numbers", "_relied_on", "asked", "log", "statics")

    def __init__(self, views: Mapping[str, TableView], statics: Mapping[str, Value]) -> None:
        super().__init__(views)
        self.statics = statics
        self.asked: dict[tuple[str, Value], None] = {}
        self.log: dict[Any, None] = {}
        """The workspace's log. A read of a table stands there as its number."""
        self._relied_on: list[tuple[str, Value] | Condition | Read] = []
        self._numbers: dict[tuple[str, Value] | Read, int] = {}

    def __missing__(self, name: str) -> TableView:
        raise unknown_fact(name, self)

    def apart(self) -> "PredictedTables":
        """The same tables, with nothing read yet."""
        return PredictedTables(self, self.statics)

    def restore(self, name: str, old: TableView) -> None:
        self[name] = old

    def read(self, name: str, key: Value) -> Value:
        view = self[name]
        self.asked[name, key] = None
        for real in _keys_behind(Search(*key), view) if view.edits and is_search(key) else [key]:
            self.rely_on((name, real))
        return view.get(key)

    def rely_on(self, read: tuple[str, Value] | Read) -> None:
        """Note a key of a real table, or another planner's read of one."""
        if (number := self._numbers.setdefault(read, len(self._relied_on))) == len(self._relied_on):
            self._relied_on.append(read)
        self.log[number] = None

    def names_read(self) -> set[str]:
        names = {name for name, _ in self.asked} | {read.fact for read in self._numbers if isinstance(read, Read)}
        tests = (test for test in self._relied_on if isinstance(test, Condition))
        return names | {ref[0] for test in tests for ref in refs_in(formula_of(test))}

    def test(self, condition: Condition) -> bool | None:
        """Whether it holds, if it is only about things that no step has touched. Then only its truth is relied on."""
        if not is_storable(condition) or not all(map(self._is_untouched, refs_in(formula_of(condition)))):
            return None
        self.log[len(self._relied_on)] = None
        self._relied_on.append(condition)
        return condition.holds(View(self))

    def reads_in(self, facts: View, numbers: Iterable[int] | None = None) -> list[Read]:
        """What was relied on, at its versions in the real facts."""
        relied_on = self._relied_on if numbers is None else [self._relied_on[number] for number in numbers]
        reads = [read.renewed(facts) for read in relied_on if isinstance(read, Read)]
        for name, key in (read for read in relied_on if isinstance(read, tuple)):
            rules, value = self[name].rules, facts.read(name, key)
            if rules.grain is not None and key[1] == f".{rules.layout.position}" and value is not None:
                reads.append(Read(name, key, NEAR, (value, rules.grain), True))
            else:
                reads.append(Read(name, key, BY_VALUE, None, value))
        return reads + reads_of([test for test in relied_on if isinstance(test, Condition)], facts, {})

    def _is_untouched(self, ref: Ref) -> bool:
        return not isinstance(ref, str) and ref[0] in self and ref[1][0] not in _touched(self[ref[0]])


def with_ids(value: Any) -> Any:
    """With each thing, in tuples and lists too, replaced by its id, and each dict of the state by a copy."""
    if type(value) is tuple or type(value) is list:
        if ATOMIC.issuperset(map(type, value)):
            return value
        parts = [with_ids(part) for part in value]
        return value if all(map(is_, parts, value)) else type(value)(parts)
    return clone(value) if isinstance(value, HasId | Table) else value


def _touched(view: TableView) -> list[ThingId]:
    return sorted({thing for thing, _ in view.edits}, key=rank_of)


def _keys_behind(search: Search, view: TableView) -> list[Value]:
    """The same search among the things that no step has touched; and of the others, the fields that it looks at."""
    touched = _touched(view)
    untouched = ("not", ("in", ("column", view.rules.name, "id"), ("const", tuple(touched))))
    fields = list(_fields_in(search, view))
    left = [thing for thing in touched if not view.get((thing, ".used"))]
    return [tuple(search._replace(where=(*search.where, untouched))), *((t, f".{f}") for t in left for f in fields)]


def _fields_in(search: Search, view: TableView) -> Iterable[str]:
    yield "id"
    yield from (column[2] for part in (*search.where, search.score) if part for column in loose_columns(part))
    if search.origin is not None:
        yield str(view.rules.layout.position)
    if search.need is not None:
        yield f"unclaimed {search.need[0]}" if search.need[0] else "free"
