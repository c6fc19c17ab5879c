"""What the pool asks of a worker, and the simplest kind. Each is driven by one thread of the pool, and may block it."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer
from retinue.runtime.workers.jobs import Job


class Worker(Protocol):
    batch_size: int

    def start(self) -> None: ...

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        """Answers for the first jobs, and whether it is still at work on the next. It raises if the worker is lost."""

    def stop(self) -> None:
        """Called from any thread."""


class ThreadWorker:
    """A thread cannot be stopped: it ends when its search has spent its budget."""

    batch_size = 1

    def __init__(self, statics: Mapping[str, Value], cache_size: int) -> None:
        self._statics = statics
        self._cache = PlanCache(cache_size)

    def start(self) -> None:
        pass

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        yield [self._cache.answer(job.solver, job.request, self._statics) for job in jobs], False

    def stop(self) -> None:
        pass
