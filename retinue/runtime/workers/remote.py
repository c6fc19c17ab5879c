"""Any `concurrent.futures.Executor` as a worker.

An executor does not say which of its workers a task will reach. So a task names what it needs by hash, and only if
that worker lacks something is it sent again with the data. Large tables and keyed facts go as changes to a base.
"""

import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.tables.table import Table
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer, Request
from retinue.runtime.workers.bases import Base, BasedReplicas, Bases
from retinue.runtime.workers.child import answer_some, unpack
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.overhead import Overhead
from retinue.runtime.workers.parcels import MAX_SOLVERS, Parcels
from retinue.runtime.workers.replicas import Gap, Update
from retinue.runtime.workers.shipping import Holdings, Shipper, cargo_in
from retinue.state.tables import Address

_SPARE_STATICS = 4
"""Kept beside a task's own, for other runtimes that use the executor."""
_SPARE_RUNTIMES = 2
_SECONDS_A_ROW = 50e-6
"""A task cannot say that it is loading or indexing a table, so it is allowed this much for that."""
_KEPT = threading.local()
"""On the executor's threads: what they were sent, by the hash of its content. A task has no other place to keep it."""


class ExecutorWorker:
    batch_size = 256

    def __init__(self, executor: Executor, bases: Bases, cache_size: int, parcels: Parcels) -> None:
        self._executor, self._bases, self._cache_size, self._parcels = executor, bases, cache_size, parcels
        self._future: Future[list[Answer] | set[Address]] | None = None
        self.overhead = Overhead()

    def start(self) -> None:
        pass

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        parcels = [self._parcels.pack(job.solver, job.mode) for job in jobs]
        cargoes, holdings, pieces = list(cargo_in(jobs, parcels)), Holdings(self._bases.crowd), list[bytes]()
        bases, dropped = self._bases.under(cargoes)
        holdings.held = {address: base.cargo for address, base in bases.items()}
        with self.overhead.running():
            packed, gaps = Shipper(holdings, pieces.append).pack(jobs, cargoes)
        self._bases.charge(gaps)
        requests = [(parcel.digest, request) for parcel, request in zip(parcels, packed, strict=True)]
        statics, numbers = dict(self._bases.crowd.statics), {address: base.number for address, base in bases.items()}
        task = _Task(requests, list(statics), self._cache_size, self._bases.name, numbers, dropped, gaps, pieces)
        rows = sum(base.cargo.value.size for base in bases.values() if isinstance(base.cargo.value, Table))
        self.overhead.end(allowance=rows * _SECONDS_A_ROW)
        if isinstance(outcome := self._submit(task), set):
            task = replace(task, data={parcel.digest: parcel.blob for parcel in parcels} | statics)
            outcome = self._submit(self._with_bases(task, [bases[address] for address in outcome]))
        if isinstance(outcome, set):  # it has reached a worker that lacks others
            outcome = self._submit(self._with_bases(task, list(bases.values())))
        assert isinstance(outcome, list)
        yield outcome, False

    def stop(self) -> None:
        """The executor is the game's to shut down."""
        if self._future is not None:
            self._future.cancel()

    def _with_bases(self, task: "_Task", bases: list[Base]) -> "_Task":
        pieces: list[bytes] = []
        with self.overhead.running():
            shipper = Shipper(Holdings(self._bases.crowd), pieces.append)
            updates = [shipper.whole(base.cargo) for base in bases]
        return replace(task, bases=updates, pieces=pieces + task.pieces)

    def _submit(self, task: "_Task") -> list[Answer] | set[Address]:
        self._future = future = self._executor.submit(task)
        return future.result()


class _Task(Struct, eq=False):
    """An object, so that an executor such as Dask's does not search the game's data for tasks of its own."""

    requests: list[tuple[str, Request]]
    handles: list[str]
    cache_size: int
    runtime: str
    base_numbers: dict[Address, int]
    dropped_bases: list[int]
    gaps: list[Gap]
    pieces: list[bytes]
    data: Mapping[str, Value] = {}
    bases: list[Update] = []

    def __call__(self) -> list[Answer] | set[Address]:
        """The answers or, if this worker lacks anything, the bases that are among it."""
        kept = vars(_KEPT)
        if len(kept) > MAX_SOLVERS:
            kept.clear()
        spare = [name for name in kept if name.startswith("static:") and name not in self.handles]
        for name in spare[:-_SPARE_STATICS]:
            del kept[name]
        for name, content in self.data.items():
            if name not in kept:
                kept[name] = content if name in self.handles else unpack(content)
        replicas = self._replicas(kept.setdefault("replicas", {}))
        names = (*self.handles, *(solver for solver, _ in self.requests))
        if (lacking := replicas.lacks(self.base_numbers)) or not all(name in kept for name in names):
            return lacking
        replicas.rewind(self.base_numbers)
        replicas.fill(self.gaps, self.requests, kept)
        cache = kept.setdefault(f"cache of {self.cache_size}", PlanCache(self.cache_size))
        return list(answer_some(self.requests, kept, {handle: kept[handle] for handle in self.handles}, cache))

    def _replicas(self, by_runtime: dict[str, BasedReplicas]) -> BasedReplicas:
        replicas = by_runtime.pop(self.runtime, None) or BasedReplicas()
        for runtime in list(by_runtime)[:-_SPARE_RUNTIMES]:
            del by_runtime[runtime]
        by_runtime[self.runtime] = replicas
        replicas.forget(self.dropped_bases)
        replicas.pieces = deque(self.pieces)
        for update in self.bases:
            replicas.take_base(self.base_numbers[update.address], update)
        return replicas
