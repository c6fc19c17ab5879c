"""Any `concurrent.futures.Executor` as a worker.

An executor does not say which of its workers a task will reach. So a task names what it needs by hash, and only if
that worker lacks something is it sent again with the data. Large tables and keyed facts go as changes to a base.
"""

import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.tables.table import Table
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer, Request
from retinue.runtime.workers.child import answer_some
from retinue.runtime.workers.copies import Key, Shelf
from retinue.runtime.workers.jobs import Job, Overhead, parcels_of
from retinue.runtime.workers.overtime import CpuUse, Meter, meter_of_this_thread, unseen
from retinue.runtime.workers.parcels import MAX_SOLVERS
from retinue.runtime.workers.replicas import MAX_REPLICAS, LeftOut, Replicas, Update
from retinue.runtime.workers.shipping import PIECE, Holdings, Replica, Shipper, replicas_in
from retinue.state.crowd import Crowd
from retinue.state.deltas import Bulk, is_bulky, size_of
from retinue.state.store import Address

_SPARE_STATICS = 4
"""Kept beside a task's own, for other runtimes that use the executor."""
_SPARE_RUNTIMES = 2
_SPARE_BYTES = 32_000_000
"""Of planners and their data, beside a task's own."""
_DROPS_TOLD = 32
_SECONDS_A_ROW, _SECONDS_A_BYTE = 50e-6, 0.5e-6
"""A task cannot say that it is indexing a table or loading a planner, so it is allowed this much for that."""
_KEPT = threading.local()
"""On the executor's threads: what they were sent, by the hash of its content. A task has no other place to keep it."""

_Lacking: TypeAlias = set[Address | Key]
"""Bases, planners, their large data and static data."""


class Base(NamedTuple):
    number: int
    replica: Replica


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

    def under(self, replicas: Iterable[Replica]) -> tuple[dict[Address, Base], list[int]]:
        """Their bases, and the numbers of those that went last. No one task reaches every worker with that news."""
        with self._lock:
            for address in self._holdings.sweep():
                self._dropped.append(self._bases.pop(address).number)
                del self._rows_sent[address]
            bases: dict[Address, Base] = {}
            for replica in replicas:
                if is_bulky(replica.value) and (address := replica.address) not in bases:
                    # A new base is due when the differences have cost as much as it will.
                    if address not in self._bases or self._rows_sent[address] > size_of(replica.value):
                        self._made += 1
                        self._bases[address], self._rows_sent[address] = Base(self._made, replica), 0
                    bases[address] = self._bases[address]
                    self._holdings.note(bases[address].replica)
            return bases, list(self._dropped)

    def charge(self, left_out: Iterable[LeftOut]) -> None:
        with self._lock:
            for fact in left_out:
                if isinstance(update := fact.content, Update) and update.address in self._rows_sent:
                    rows = len(update.delta or ()) + update.pieces * PIECE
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

    def __init__(self, executor: Executor, bases: Bases, cache_size: int) -> None:
        self._executor, self._bases, self._cache_size = executor, bases, cache_size
        self._future: Future[list[Answer] | _Lacking] | None = None
        self._task: _Task | None = None
        self.overhead = Overhead()

    def start(self) -> None:
        pass

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        parcels = parcels_of(jobs)
        replicas, holdings, pieces = list(replicas_in(jobs)), Holdings(self._bases.crowd), list[bytes]()
        bases, dropped = self._bases.under(replicas)
        holdings.held = {address: base.replica for address, base in bases.items()}
        with self.overhead.running():
            packed, left_out = Shipper(holdings, pieces.append).pack(jobs, replicas)
        self._bases.charge(left_out)
        requests = [(parcel.digest, request) for parcel, request in zip(parcels, packed, strict=True)]
        statics, numbers = dict(self._bases.crowd.statics), {address: base.number for address, base in bases.items()}
        blobs: dict[Key, bytes] = {parcel.digest: parcel.blob for parcel in parcels}
        blobs |= {piece.key: piece.blob for parcel in parcels for piece in parcel.pieces}
        task = _Task(
            requests, list(blobs), list(statics), self._cache_size, self._bases.name, numbers, dropped, left_out, pieces
        )
        rows = sum(base.replica.value.size for base in bases.values() if isinstance(base.replica.value, Table))
        self.overhead.end(allowance=rows * _SECONDS_A_ROW + sum(map(len, blobs.values())) * _SECONDS_A_BYTE)
        data = blobs | statics
        if isinstance(outcome := self._submit(task), set):
            outcome = self._submit(self._with(task, outcome, data, bases))
        if isinstance(outcome, set):  # it has reached a worker that lacks others
            outcome = self._submit(self._with(task, {*data, *bases}, data, bases))
        assert isinstance(outcome, list)
        yield outcome, False

    def cpu_use(self) -> CpuUse | None:
        return None if (task := self._task) is None else task.meter()

    def stop(self) -> None:
        """The executor is the game's to shut down."""
        if self._future is not None:
            self._future.cancel()

    def _with(self, task: "_Task", lacking: _Lacking, data: Mapping[Key, Value], bases: dict[Address, Base]) -> "_Task":
        pieces: list[bytes] = []
        with self.overhead.running():
            shipper = Shipper(Holdings(self._bases.crowd), pieces.append)
            updates = [shipper.whole(base.replica) for address, base in bases.items() if address in lacking]
        data = {name: content for name, content in data.items() if name in lacking}
        return replace(task, data=data, bases=updates, pieces=pieces + task.pieces, meter=unseen)

    def _submit(self, task: "_Task") -> list[Answer] | _Lacking:
        self._task = task
        self._future = future = self._executor.submit(task)
        outcome, self._task = future.result(), None
        return outcome


class _Task(Struct, eq=False):
    """An object, so that an executor such as Dask's does not search the game's data for tasks of its own."""

    requests: list[tuple[str, Request]]
    keys: list[Key]
    handles: list[str]
    cache_size: int
    runtime: str
    base_numbers: dict[Address, int]
    dropped_bases: list[int]
    left_out: list[LeftOut]
    pieces: list[bytes]
    data: Mapping[Key, Value] = {}
    bases: list[Update] = []
    meter: Meter = unseen
    """The game sees it change only if the executor runs this very object, on a thread."""

    def __call__(self) -> list[Answer] | _Lacking:
        """The answers or, if this worker lacks anything, what that is."""
        kept, self.meter = vars(_KEPT), meter_of_this_thread()
        spare = [name for name in kept if name.startswith("static:") and name not in self.handles]
        for name in spare[:-_SPARE_STATICS]:
            del kept[name]
        kept |= {handle: self.data[handle] for handle in self.handles if handle in self.data}
        shelf = self._shelf(kept.setdefault("shelf", Shelf()))
        replicas = self._replicas(kept.setdefault("replicas", {}))
        absent = [name for name in (*self.keys, *self.handles) if name not in shelf.blobs and name not in kept]
        if lacking := {*absent, *replicas.lacks(self.base_numbers)}:
            return lacking
        for key, _ in self.requests:
            shelf.build(key)
        replicas.rewind(self.base_numbers)
        replicas.fill(self.left_out, self.requests, shelf)
        cache = kept.setdefault(f"cache of {self.cache_size}", PlanCache(self.cache_size))
        return list(answer_some(self.requests, shelf, {handle: kept[handle] for handle in self.handles}, cache))

    def _shelf(self, shelf: Shelf) -> Shelf:
        """Nobody says when an edition is past. So those that have not been needed for longest make room."""
        needed = {key: shelf.blobs.pop(key) for key in self.keys if key in shelf.blobs}
        spare = list(reversed(shelf.blobs)) if self.data else []
        sizes = enumerate(accumulate(len(shelf.blobs[key]) for key in spare))
        dropped = [spare[at] for at, size in sizes if at >= MAX_SOLVERS or size > _SPARE_BYTES]
        shelf.update({key: self.data[key] for key in self.keys if key in self.data} | needed, dropped)
        return shelf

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
