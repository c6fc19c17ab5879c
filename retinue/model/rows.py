"""Things as a hook, a planner or the game reads them, and checking the rows that a game puts."""

from collections.abc import Iterator, Mapping
from typing import Any

from retinue.model.declarations import FIRST_FIELD, SEEN_AT, TableRules
from retinue.model.errors import UsageError
from retinue.model.expr import Search
from retinue.model.refs import Field, Free, thing_in_words
from retinue.model.tables.table import Row, Table, ThingId
from retinue.model.tables.table_view import TableView
from retinue.model.tagged import untagged
from retinue.model.values import HasId, Value, freeze
from retinue.model.view import View


class Thing(HasId):
    """One row of a table. Its fields are its attributes, and wherever a value is stored, it stands for its `id`."""

    __slots__ = ("_facts", "_table", "id")

    def __init__(self, facts: View, table: str, id: ThingId) -> None:
        self._facts, self._table, self.id = facts, table, id

    def __getattr__(self, field: str) -> Any:
        if field.startswith("_"):
            raise AttributeError(field)
        if field == "free":
            return self._facts.read(Free(self._table, self.id))
        try:
            value = self._facts.read(Field(self._table, self.id, field))
        except UsageError as error:
            raise _NoSuchField(str(error)) from None
        kinds = self._facts.rules_of(self._table).kinds
        return kinds[field].revive(value) if field in kinds else value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Thing) and (other._table, other.id) == (self._table, self.id)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return thing_in_words(self._table, self.id)


class Rows(Mapping[Any, Thing]):
    """A table's things by id, in order. Code that goes through them all depends on them all, so prefer a search."""

    __slots__ = ("_facts", "_table")

    def __init__(self, facts: View, table: str) -> None:
        self._facts, self._table = facts, table

    def __getitem__(self, given: object) -> Thing:
        thing = freeze(given)
        if self._facts.read(Field(self._table, thing, "id")) is None:
            raise MissingThing(f"there is no {thing_in_words(self._table, thing)}")
        return Thing(self._facts, self._table, thing)

    def __iter__(self) -> Iterator[ThingId]:
        yield from self._facts.read(Search(self._table))

    def __len__(self) -> int:
        return int(self._facts.read(Search(self._table, counts=True)))

    def __repr__(self) -> str:
        return repr(self._facts.untracked[self._table])


class _NoSuchField(UsageError, AttributeError):
    """So that `hasattr`, and `getattr` with a default, work on a thing."""


class MissingThing(UsageError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the sentence in quotes


def table_view_of(rules: TableRules, rows: Any) -> TableView:
    """For a snapshot, from `Rows` or from a dict of dicts."""
    if isinstance(rows, Rows):
        view: TableView = rows._facts.untracked[rows._table]
        return view
    if not isinstance(rows, Mapping):
        raise UsageError(f"{rules.name} are given as a dict from each id to a dict of fields, not as {rows!r:.80}")
    checked = ((checked_id(thing), checked_row(rules, thing, fields, 0)) for thing, fields in rows.items())
    return TableView(Table(rules.layout, checked), rules)


def checked_id(thing: object) -> ThingId:
    if not _is_id(stored := freeze(thing)):
        raise UsageError(f"a thing's id is an integer, a string or a tuple of those, not {thing!r}")
    return stored


def checked_row(rules: TableRules, thing: ThingId, fields: Mapping[str, object], now: int, old: Row = ()) -> Row:
    """Fields that are not given come from `old`, or else have their defaults."""
    layout = rules.layout
    row: list[Value] = [(), 0, *(old[FIRST_FIELD:] or layout.defaults)]
    if layout.forget_after:
        row[SEEN_AT] = old[SEEN_AT] if old else now
    if not isinstance(fields, Mapping):
        raise UsageError(f"{thing_in_words(rules.name, thing)}: its fields are given as a dict, not as {fields!r:.80}")
    try:
        for field, value in fields.items():
            stored = rules.accept(field, value)
            row[layout.columns[field]] = stored
    except UsageError as error:
        raise UsageError(f"{thing_in_words(rules.name, thing)}: {error}") from None
    return tuple(row)


def _is_id(value: Value) -> bool:
    value = untagged(value)
    return type(value) in (int, str) or (type(value) is tuple and bool(value) and all(map(_is_id, value)))
