"""One version of a table. A change gives a new version that shares all the other rows, so a snapshot is free."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from retinue.model.declarations import CLAIMS, Layout
from retinue.model.errors import UsageError
from retinue.model.expr import Expr
from retinue.model.tables import kd_tree
from retinue.model.values import Value
from retinue.model.view import NO_FACTS

MAX_ROWS = 10_000_000

ThingId: TypeAlias = Any
"""An integer, a string, or a tuple of those."""
Row: TypeAlias = tuple[Any, ...]
Index: TypeAlias = dict[tuple[Any, ...], kd_tree.Tree]
"""A tree for each group of things: by whether they are claimed, and then by their values in some columns."""
Order: TypeAlias = bool | Expr
"""Of an index: by id (False), by position (True), or by a score that takes a row as its arguments."""

_LEAST_HISTORY = 4096
_LONGEST_LAG = 24
_LONG_TO_INDEX = 256


class _Built(NamedTuple):
    version: int
    shards: tuple[dict[ThingId, Row], ...]
    trees: Index


class History:
    """What the versions of one table share. Only one thread changes the table; any may read."""

    def __init__(self) -> None:
        self.log: tuple[int, list[ThingId]] = (0, [])
        """The ids that were changed, in order, from that version on."""
        self.last_built: dict[tuple[tuple[int, ...], Order], _Built] = {}
        self.around_indexing: Callable[[], AbstractContextManager[None]] = nullcontext
        """How a worker learns that it is indexing many rows, and not searching."""

    def between(self, one: int, other: int) -> set[ThingId] | None:
        """The ids that may differ in two versions, or None if that is too long ago."""
        first, ids = self.log
        return set(ids[min(one, other) - first : max(one, other) - first]) if min(one, other) >= first else None


class Table:
    __slots__ = ("_indexes", "answers", "history", "layout", "shards", "size", "version")

    def __init__(self, layout: Layout, rows: Iterable[tuple[ThingId, Row]] = ()) -> None:
        self.layout, self.history, self.version = layout, History(), 0
        self.shards = _sharded(list(rows))
        self.size = sum(map(len, self.shards))
        self._indexes: dict[tuple[tuple[int, ...], Order], Index] = {}
        self.answers: dict[Any, Value] = {}
        """To searches, with the viewer where its claims make a difference."""

    def get(self, thing: ThingId) -> Row | None:
        return self.shards[hash(thing) % len(self.shards)].get(thing)

    def items(self) -> Iterator[tuple[ThingId, Row]]:
        """In no fixed order."""
        return chain.from_iterable(map(dict.items, self.shards))

    def changed(self, rows: Mapping[ThingId, Row | None]) -> "Table":
        """None drops a row."""
        shards, copied, size = list(self.shards), set(), self.size
        for thing, row in rows.items():
            if (at := hash(thing) % len(shards)) not in copied:
                copied.add(at)
                shards[at] = shards[at].copy()
            size += (row is not None) - (thing in shards[at])
            if row is None:
                shards[at].pop(thing, None)
            else:
                shards[at][thing] = row
        newer = Table.__new__(Table)
        newer.layout, newer.shards, newer.size, newer._indexes, newer.answers = self.layout, tuple(shards), size, {}, {}
        if size > 4 * len(shards) ** 2 + 32:
            newer.shards = _sharded(list(newer.items()))
        first, ids = self.history.log
        if self.version != first + len(ids):  # a branch
            newer.history, newer.version = History(), 0
            return newer
        ids += rows
        newer.history, newer.version = self.history, self.version + len(rows)
        if len(ids) > 2 * (kept := max(size, _LEAST_HISTORY)):
            self.history.log = (first + len(ids) - kept, ids[-kept:])
        return newer

    def branched(self) -> "Table":
        """The same rows. That one can be changed, and this one still keeps its history."""
        twin = Table(self.layout)
        twin.shards, twin.size = self.shards, self.size
        return twin

    def changes_to(self, other: "Table") -> dict[ThingId, Row | None]:
        """What `changed` needs to make the other of this one."""
        ids = self.history.between(self.version, other.version) if other.history is self.history else None
        if ids is None:
            common = {*map(id, self.shards)} & {*map(id, other.shards)}
            ids = {thing for shard in (*self.shards, *other.shards) if id(shard) not in common for thing in shard}
        return {thing: row for thing in ids if (row := other.get(thing)) is not self.get(thing)}

    def index(self, columns: tuple[int, ...], order: Order) -> Index:
        """It is worked out when first needed, from the last version that needed it."""
        if (index := self._indexes.get(key := (columns, order))) is None:
            built = self.history.last_built.get(key)
            ids = built and self.history.between(built.version, self.version)
            if built is None or ids is None or len(ids) > self.size // 4 + 8:
                with self._indexing(self.size):
                    index = self._new_index(columns, order)
            else:
                with self._indexing(len(ids)):
                    index = self._updated_index(built, ids, columns, order)
            self._indexes[key], self.history.last_built[key] = index, _Built(self.version, self.shards, index)
        return index

    def _indexing(self, rows: int) -> AbstractContextManager[None]:
        return self.history.around_indexing() if rows >= _LONG_TO_INDEX else nullcontext()

    def catch_up(self) -> None:
        """Keep the indexes that are seldom used from falling so far behind that one tick must build them again."""
        for key, built in list(self.history.last_built.items()):
            if self.version - built.version > _LONGEST_LAG:
                self.index(*key)

    def _new_index(self, columns: tuple[int, ...], order: Order) -> Index:
        groups: dict[tuple[Any, ...], list[kd_tree.Entry]] = {}
        for thing, row in self.items():
            groups.setdefault(_group(row, columns), []).append(self._entry(thing, row, order))
        return {group: kd_tree.build(entries) for group, entries in groups.items()}

    def _updated_index(self, built: _Built, ids: set[ThingId], columns: tuple[int, ...], order: Order) -> Index:
        index = built.trees.copy() if ids else built.trees
        for thing in ids:
            rows = built.shards[hash(thing) % len(built.shards)].get(thing), self.get(thing)
            old, new = (row and (_group(row, columns), self._entry(thing, row, order)) for row in rows)
            if old == new:
                continue
            if old and (smaller := kd_tree.removed(index.pop(old[0]), old[1])) is not None:
                index[old[0]] = smaller
            if new:
                index[new[0]] = kd_tree.inserted(index.get(new[0]), new[1])
        return index

    def _entry(self, thing: ThingId, row: Row, order: Order) -> kd_tree.Entry:
        if order is True:
            return (rank_of(thing), thing, point := row[self.layout.position_column], *point)
        return rank_of(thing) if order is False else (_standing(row, order), rank_of(thing)), thing, ()

    def extent(self, field: str) -> tuple[float, float]:
        """The least and the greatest value of a field that holds numbers."""
        if (found := self.answers.get(field)) is None:
            column = itemgetter(self.layout.columns[field])
            values = list(map(column, chain.from_iterable(map(dict.values, self.shards))))
            found = self.answers[field] = min(values, default=0), max(values, default=0)
        return found

    def __reduce__(self) -> tuple[type, tuple[Layout, list[tuple[ThingId, Row]]]]:
        return Table, (self.layout, list(self.items()))  # another process hashes strings otherwise


def rank_of(thing: ThingId) -> tuple[int, Any]:
    """The order of ids, which breaks every tie: numbers, then strings, then tuples."""
    if isinstance(thing, int | str):
        return isinstance(thing, str), thing
    return 2, tuple(map(rank_of, thing))


def _group(row: Row, columns: tuple[int, ...]) -> tuple[Any, ...]:
    return (bool(row[CLAIMS]), *map(row.__getitem__, columns))


def _standing(row: Row, score: Expr) -> tuple[int, float]:
    """A row whose score raises comes first, so that a search which looks at it still meets the error."""
    try:
        value = score.evaluate(NO_FACTS, row)
        return (2, 0) if value is None or value != value else (1, -value)
    except (ArithmeticError, TypeError, UsageError):
        return 0, 0


def _sharded(rows: list[tuple[ThingId, Row]]) -> tuple[dict[ThingId, Row], ...]:
    """About as many shards as each has rows, since a change copies one of them and their list."""
    shards: tuple[dict[ThingId, Row], ...] = tuple({} for _ in range(int(len(rows) ** 0.5) | 1))
    for thing, row in rows:
        shards[hash(thing) % len(shards)][thing] = row
    return shards
