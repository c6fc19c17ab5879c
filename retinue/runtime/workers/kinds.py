"""What the pool asks of a worker, and the simplest kind. Each is driven by one thread of the pool, and may block it."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.overhead import IndexingWatch, Overhead


class Worker(Protocol):
    batch_size: int
    overhead: Overhead

    def start(self) -> None: ...

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        """Answers for the first jobs, and whether it is still at work on the next. It raises if the worker is lost."""

    def stop(self) -> None:
        """Called from any thread."""


class ThreadWorker:
    """A thread cannot be stopped: it ends when its search has spent its budget."""

    batch_size = 1

    def __init__(self, statics: Mapping[str, Value], cache_size: int, indexing: IndexingWatch) -> None:
        self._statics, self._indexing = statics, indexing
        self._cache = PlanCache(cache_size)
        self.overhead = Overhead()

    def start(self) -> None:
        self._indexing.context = self.overhead.running

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        tables = [fact.table for job in jobs for fact in job.request.snapshot.values() if type(fact) is TableView]
        self._indexing.watch(tables)
        yield [self._cache.answer(job.solver, job.request, self._statics) for job in jobs], False

    def stop(self) -> None:
        pass
