"""A worker's copies of large tables and keyed facts, and the messages that keep them in step with the game's."""

import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from retinue.model.tables.table import Table, ThingId
from retinue.model.tables.table_view import TableView
from retinue.model.values import Keyed
from retinue.planners.solver import Request, Solver
from retinue.runtime.workers.copies import Shelf
from retinue.state.deltas import Bulk, Delta, is_same

if TYPE_CHECKING:  # a worker has no use for the minds, or for py_trees, which they import
    from retinue.state.store import Address

MAX_REPLICAS = 1024
"""Beyond so many, a worker forgets those that it has not needed for longest."""


class Update(NamedTuple):
    """What a replica needs to become another version. With no delta, it is that version already."""

    address: "Address"
    delta: Delta | None = None
    pieces: int = 0
    """How many more lists of what the delta changes were sent ahead of it."""
    empty: Bulk | None = None
    """What the delta applies to, if the value is sent whole."""


class LeftOut(NamedTuple):
    """A fact that was left out of a request's snapshot."""

    request: int
    fact: str
    content: Update | Bulk
    viewer: tuple[int, int, tuple[ThingId, ...], Keyed] | None
    """For a table: the tick, the NPC, what it holds, and what its other regions will use."""


class Replicas:
    def __init__(self) -> None:
        self.latest: dict[Address, Bulk] = {}
        self.pieces: deque[bytes] = deque()

    def fill(self, left_out: Iterable[LeftOut], requests: Sequence[tuple[Any, Request]], shelf: Shelf) -> list[Table]:
        """For all the requests at once, as each update builds on the last. Returns the tables that they plan on."""
        tables = []
        for at, fact, content, viewer in left_out:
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
        if (delta := update.delta) is not None:
            ahead = [pair for _ in range(update.pieces) for pair in pickle.loads(self.pieces.popleft())]
            delta, before = replace(delta, changed=(*ahead, *delta.changed)), self.latest.get(update.address)
            if isinstance(before, Table) and isinstance(update.empty, Table) and before.layout == update.empty.layout:
                self.latest[update.address] = _later_version(before, dict(delta.changed))
            else:
                self.latest[update.address] = delta.applied_to(before if update.empty is None else update.empty)
        return self.latest[update.address]


def _later_version(before: Table, rows: dict[ThingId, Any]) -> Table:
    """So that its indexes are kept."""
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
