"""The time that a worker spends on loading planners and on large tables, which is no part of a query's own."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from retinue.model.tables.table import Table

_LONGEST_SECONDS = 600
"""A worker that is at it for longer has hung."""


class Overhead:
    """One thread writes it, and any may read."""

    def __init__(self) -> None:
        self._spent: tuple[float, float | None] = (0, None)
        """The seconds so far, and when the present spell began."""

    @property
    def seconds(self) -> float:
        seconds, began = self._spent
        return seconds if began is None else seconds + min(time.monotonic() - began, _LONGEST_SECONDS)

    def begin(self) -> None:
        self._spent = self.seconds, time.monotonic()

    def end(self, allowance: float = 0) -> None:
        self._spent = self.seconds + allowance, None

    @contextmanager
    def running(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.end()


class IndexingWatch(threading.local):
    """Each thread does any long indexing of the watched tables inside its own `context()`."""

    def __init__(self) -> None:
        self.context: Callable[[], AbstractContextManager[None]] = nullcontext

    def watch(self, tables: Iterable[Table]) -> None:
        for table in tables:
            table.history.around_indexing = self

    def __call__(self) -> AbstractContextManager[None]:
        return self.context()
