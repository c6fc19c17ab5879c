"""Any `concurrent.futures.Executor` as a worker.

An executor does not say which of its workers a task will reach. So a task names what it needs by hash, and only if
that worker lacks something is it sent again with the data.
"""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future

from msgspec import Struct

from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer, Request
from retinue.runtime.workers.child import answer_some, unpack
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.parcels import MAX_SOLVERS, Parcels

_SPARE_STATICS = 4
"""Kept beside a task's own, for other runtimes that use the executor."""
_KEPT = threading.local()
"""On the executor's threads: what they were sent, by the hash of its content. A task has no other place to keep it."""


class ExecutorWorker:
    batch_size = 256

    def __init__(self, executor: Executor, statics: Mapping[str, Value], cache_size: int, parcels: Parcels) -> None:
        self._executor, self._statics, self._cache_size, self._parcels = executor, statics, cache_size, parcels
        self._future: Future[list[Answer] | None] | None = None

    def start(self) -> None:
        pass

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        parcels = [self._parcels.pack(job.solver, job.mode) for job in jobs]
        requests = [(parcel.digest, job.request) for parcel, job in zip(parcels, jobs, strict=True)]
        statics = dict(self._statics)
        answers = self._submit(requests, list(statics), None)
        if answers is None:
            solvers = {parcel.digest: parcel.blob for parcel in parcels}
            answers = self._submit(requests, list(statics), solvers | statics)
        assert answers is not None
        yield answers, False

    def stop(self) -> None:
        """The executor is the game's to shut down."""
        if self._future is not None:
            self._future.cancel()

    def _submit(
        self, requests: list[tuple[str, Request]], handles: list[str], data: Mapping[str, Value] | None
    ) -> list[Answer] | None:
        self._future = future = self._executor.submit(_Task(requests, handles, data, self._cache_size))
        return future.result()


class _Task(Struct, eq=False):
    """An object, so that an executor such as Dask's does not search the game's data for tasks of its own."""

    requests: list[tuple[str, Request]]
    handles: list[str]
    data: Mapping[str, Value] | None
    cache_size: int

    def __call__(self) -> list[Answer] | None:
        kept = vars(_KEPT)
        if len(kept) > MAX_SOLVERS:
            kept.clear()
        spare = [name for name in kept if name.startswith("static:") and name not in self.handles]
        for name in spare[:-_SPARE_STATICS]:
            del kept[name]
        for name, content in (self.data or {}).items():
            if name not in kept:
                kept[name] = content if name in self.handles else unpack(content)
        if not all(name in kept for name in (*self.handles, *(solver for solver, _ in self.requests))):
            return None
        cache = kept.setdefault(f"cache of {self.cache_size}", PlanCache(self.cache_size))
        return list(answer_some(self.requests, kept, {handle: kept[handle] for handle in self.handles}, cache))
