"""A worker's copies of large tables and keyed facts, and the messages that keep them in step with the game's."""

import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from retinue.model.declarations import Layout
from retinue.model.tables.table import Table, ThingId
from retinue.model.tables.table_view import TableView
from retinue.model.values import Keyed
from retinue.planners.solver import Request, Solver
from retinue.runtime.workers.copies import Shelf
from retinue.state.key_edits import KeyEdit, is_same

if TYPE_CHECKING:  # a worker has no use for the minds, or for py_trees, which they import
    from retinue.state.tables import Address

Bulk: TypeAlias = Table | Keyed
MAX_REPLICAS = 1024
"""Beyond so many, a worker forgets those that it has not needed for longest."""


class Update(NamedTuple):
    """What a replica needs to become another version. With no pairs and no edit, it is that version already."""

    address: "Address"
    pairs: Sequence[tuple[Any, Any]] = ()
    """Ids with their rows, or keys with their values."""
    pieces: int = 0
    """How many lists of further pairs were sent ahead of it."""
    is_whole: bool = False
    layout: Layout | None = None
    """Of a table that is sent whole."""
    edit: KeyEdit | None = None


class Gap(NamedTuple):
    """A fact that was left out of a request's snapshot."""

    request: int
    fact: str
    content: Update | Table
    viewer: tuple[int, int, tuple[ThingId, ...]] | None
    """For a table: the tick, the NPC and what it holds."""


class Replicas:
    def __init__(self) -> None:
        self.latest: dict[Address, Bulk] = {}
        self.pieces: deque[bytes] = deque()

    def fill(self, gaps: Iterable[Gap], requests: Sequence[tuple[Any, Request]], shelf: Shelf) -> list[Table]:
        """For all the requests at once, as each update builds on the last. Returns the tables that they plan on."""
        tables = []
        for at, fact, content, viewer in gaps:
            key, request = requests[at]
            value = request.snapshot[fact] = self.take(content) if isinstance(content, Update) else content
            if isinstance(value, Table) and isinstance(solver := shelf[key], Solver):
                rules = solver.declared[fact].table
                assert rules is not None
                assert viewer is not None
                request.snapshot[fact] = TableView(value, rules, *viewer)
                tables.append(value)
        return tables

    def take(self, update: Update) -> Bulk:
        pairs = {key: value for _ in range(update.pieces) for key, value in pickle.loads(self.pieces.popleft())}
        pairs.update(update.pairs)
        if update.is_whole:
            before = self.latest.get(update.address)
            value = Keyed(pairs) if update.layout is None else _table_of(update.layout, pairs, before)
        elif isinstance(value := self.latest[update.address], Table):
            value = value.changed(pairs) if pairs else value
        elif update.edit is not None:
            value = update.edit.applied_to(value)
        self.latest[update.address] = value
        return value


def _table_of(layout: Layout, rows: dict[ThingId, Any], before: Bulk | None) -> Table:
    """A later version of the one before, if it can be, so that its indexes are kept."""
    if not isinstance(before, Table) or before.layout != layout:
        return Table(layout, rows.items())
    dropped = {thing: None for thing, _ in before.items() if thing not in rows}
    return before.changed(dropped | {thing: row for thing, row in rows.items() if not is_same(row, before.get(thing))})


class IndexingWatch(threading.local):
    """Each thread does any long indexing of the watched tables inside its own `context()`."""

    def __init__(self) -> None:
        self.context: Callable[[], AbstractContextManager[None]] = nullcontext

    def watch(self, tables: Iterable[Table]) -> None:
        for table in tables:
            table.history.around_indexing = self

    def __call__(self) -> AbstractContextManager[None]:
        return self.context()
