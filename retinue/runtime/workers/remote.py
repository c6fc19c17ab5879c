"""Any `concurrent.futures.Executor` as a worker.

An executor does not say which of its workers a task will reach. So a task names what it needs by hash, and only if
that worker lacks something is it sent again with the data. Large tables and keyed facts go as changes to a base.
"""

import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.tables.table import Table
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer, Request
from retinue.runtime.workers.child import answer_some, unpack
from retinue.runtime.workers.jobs import Job, Overhead
from retinue.runtime.workers.parcels import MAX_SOLVERS, Parcels
from retinue.runtime.workers.replicas import MAX_REPLICAS, Bulk, Gap, Replicas, Update
from retinue.runtime.workers.shipping import PIECE, Cargo, Holdings, Shipper, cargo_in, size_of
from retinue.state.crowd import Crowd
from retinue.state.tables import Address

_SPARE_STATICS = 4
"""Kept beside a task's own, for other runtimes that use the executor."""
_SPARE_RUNTIMES = 2
_DROPS_TOLD = 32
_SECONDS_A_ROW = 50e-6
"""A task cannot say that it is loading or indexing a table, so it is allowed this much for that."""
_KEPT = threading.local()
"""On the executor's threads: what they were sent, by the hash of its content. A task has no other place to keep it."""


class Base(NamedTuple):
    number: int
    cargo: Cargo


class Bases:
    """The versions from which tasks say how theirs differ. All the lanes of a runtime share them."""

    def __init__(self, crowd: Crowd) -> None:
        self.crowd, self.name = crowd, uuid.uuid4().hex
        self._lock = threading.Lock()
        self._holdings = Holdings(crowd)
        self._bases: dict[Address, Base] = {}
        self._rows_sent: dict[Address, int] = {}
        self._made = 0
        self._dropped: deque[int] = deque(maxlen=_DROPS_TOLD)

    def under(self, cargoes: Iterable[Cargo]) -> tuple[dict[Address, Base], list[int]]:
        """Their bases, and the numbers of those that went last. No one task reaches every worker with that news."""
        with self._lock:
            for address in self._holdings.sweep():
                self._dropped.append(self._bases.pop(address).number)
                del self._rows_sent[address]
            bases: dict[Address, Base] = {}
            for cargo in cargoes:
                if cargo.is_replicated and (address := cargo.address) not in bases:
                    # A new base is due when the differences have cost as much as it will.
                    if address not in self._bases or self._rows_sent[address] > size_of(cargo.value):
                        self._made += 1
                        self._bases[address], self._rows_sent[address] = Base(self._made, cargo), 0
                    bases[address] = self._bases[address]
                    self._holdings.note(bases[address].cargo)
            return bases, list(self._dropped)

    def charge(self, gaps: Iterable[Gap]) -> None:
        with self._lock:
            for gap in gaps:
                if isinstance(update := gap.content, Update) and update.address in self._rows_sent:
                    rows = len(update.pairs) + update.pieces * PIECE + len(update.edit or ())
                    self._rows_sent[update.address] += rows


class BasedReplicas(Replicas):
    """A worker's side of the bases."""

    def __init__(self) -> None:
        super().__init__()
        self._bases: dict[Address, tuple[int, Bulk]] = {}

    def take_base(self, number: int, update: Update) -> None:
        self._bases[update.address] = number, self.take(update)

    def lacks(self, numbers: Mapping[Address, int]) -> set[Address]:
        return {address for address, number in numbers.items() if self._bases.get(address, (0,))[0] != number}

    def rewind(self, addresses: Iterable[Address]) -> None:
        """To their bases. A table gets there by a further change, so that its indexes are kept."""
        for address in addresses:
            self._bases[address] = _, base = self._bases.pop(address)
            latest = self.latest[address]
            if isinstance(latest, Table) and isinstance(base, Table) and latest.layout == base.layout:
                base = latest.changed(changes) if (changes := latest.changes_to(base)) else latest
            self.latest[address] = base

    def forget(self, numbers: list[int]) -> None:
        spare = len(self._bases) - MAX_REPLICAS
        for at, (address, (number, _)) in enumerate(list(self._bases.items())):
            if at < spare or number in numbers:
                del self._bases[address], self.latest[address]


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
