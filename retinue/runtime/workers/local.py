"""The workers that a runtime starts itself, threads and processes, seen from the game's side."""

import pickle
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer
from retinue.runtime.workers import child
from retinue.runtime.workers.child import Delivery, Preparing, Reply
from retinue.runtime.workers.copies import Shelf
from retinue.runtime.workers.jobs import Job, Overhead, parcels_of
from retinue.runtime.workers.launchers import Launcher, Process
from retinue.runtime.workers.overtime import CpuUse, Meter, meter_of_this_thread, unseen
from retinue.runtime.workers.parcels import Manifest
from retinue.runtime.workers.replicas import IndexingWatch
from retinue.runtime.workers.shipping import Holdings, Shipper, replicas_in
from retinue.state.crowd import Crowd

_PLANS_KEPT = 256
_NUDGE_SECONDS = 0.002
_DEAF_SECONDS = 0.25
"""An express worker that heeds no nudge for this long is inside a C call, and is lost."""


class ThreadWorker:
    """A thread cannot be stopped: it ends when its search has spent its budget. In lockstep it plans on a copy."""

    batch_size = 1

    def __init__(self, statics: Mapping[str, Value], cache_size: int, indexing: IndexingWatch) -> None:
        self._statics, self._indexing = statics, indexing
        self._cache = PlanCache(cache_size)
        self._shelf, self._manifest = Shelf(), Manifest()
        self._meter: Meter = unseen
        self.overhead = Overhead()

    def start(self) -> None:
        self._indexing.context, self._meter = self.overhead.running, meter_of_this_thread()

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        tables = [fact.table for job in jobs for fact in job.request.snapshot.values() if type(fact) is TableView]
        self._indexing.watch(tables)
        yield [self._answer(job) for job in jobs], False

    def _answer(self, job: Job) -> Answer:
        if (parcel := job.edition.parcel) is None:
            return self._cache.answer(job.edition.solver, job.request, self._statics)
        self._shelf.update(*self._manifest.update([parcel]))
        self._shelf.build(parcel.key, parcel.kept)
        cache = PlanCache(0) if parcel.kept else self._cache  # what it shares with the game may have changed
        return self._shelf.answer(parcel.key, job.request, self._statics, cache)

    def cpu_use(self) -> CpuUse | None:
        return self._meter()

    def stop(self) -> None:
        pass


class ProcessWorker:
    batch_size = 256
    _is_express = False

    def __init__(self, launcher: Launcher, crowd: Crowd, cache_size: int) -> None:
        self._launcher, self._statics, self._cache_size = launcher, crowd.statics, cache_size
        self._holdings = Holdings(crowd)
        self.overhead = Overhead()
        self._manifest = Manifest()
        self._sent_statics: set[str] = set()
        self._load_steps = lru_cache(_PLANS_KEPT)(pickle.loads)
        """NPCs that get the same steps share them, and with them one tree."""
        self._lock = threading.Lock()
        self._process: Process
        self._launched = self._stopped = False

    def start(self) -> None:
        with self._lock:
            if self._stopped:
                raise EOFError
            self._process = self._launcher.launch(self._cache_size, self._is_express)
            self._launched = True
        self._process.await_ready()

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        self._send(jobs)
        while (reply := self._receive(child.SLICE_SECONDS if len(jobs) > 1 else None)) is None:
            self._nudge()
        yield self._answers_in(reply), reply.searching
        if reply.searching:
            yield self._answers_in(self._receive()), False

    def cpu_use(self) -> CpuUse | None:
        return self._process.cpu_use() if self._launched else None

    def stop(self) -> None:
        with self._lock:
            if self._launched and not self._stopped:
                self._process.end()
            self._stopped = True

    def _send(self, jobs: list[Job]) -> None:
        blobs, dropped_blobs = self._manifest.update(parcels := parcels_of(jobs))
        statics: Mapping[str, Value] = self._statics.copy()  # the game's thread changes it
        had, self._sent_statics = self._sent_statics, set(statics)
        new_statics = {handle: data for handle, data in statics.items() if handle not in had}
        dropped_statics, gone = list(had - self._sent_statics), self._holdings.sweep()
        packed, left_out = Shipper(self._holdings, self._send_piece).pack(jobs, replicas_in(jobs))
        requests = [(parcel.key, request) for parcel, request in zip(parcels, packed, strict=True)]
        self._process.send(Delivery(blobs, dropped_blobs, new_statics, dropped_statics, requests, left_out, gone))

    def _send_piece(self, piece: bytes) -> None:
        self.overhead.begin()  # the worker says when it has taken them all in
        self._process.send(piece)

    def _receive(self, seconds: float | None = None) -> Reply | None:
        while isinstance(message := self._process.receive(seconds), Preparing):
            (self.overhead.begin if message.has_begun else self.overhead.end)()
        return message

    def _answers_in(self, reply: Reply | None) -> list[Answer]:
        assert reply is not None
        return [self._unpacked(*packed) for packed in reply.answers]

    def _unpacked(self, answer: Answer, steps: bytes | None) -> Answer:
        if steps is None:
            return answer
        return replace(answer, candidate=replace(answer.candidate, steps=self._load_steps(steps)))

    def _nudge(self) -> None:
        with self._lock:
            if self._stopped:
                raise EOFError
            self._process.nudge()


class ExpressWorker(ProcessWorker):
    """A worker whose searches can be given up."""

    _is_express = True

    def sample(self, jobs: list[Job], is_out_of_time: Callable[[], bool]) -> tuple[list[Answer], bool]:
        """Answers for the first jobs, and whether the next one was given up."""
        self._send(jobs)
        self._receive()  # it has loaded the planners
        patience = None
        while (reply := self._receive(_NUDGE_SECONDS)) is None:
            if is_out_of_time():
                self._nudge()
                now = self.overhead.clock()
                patience = patience or now + _DEAF_SECONDS
                if now > patience:
                    raise EOFError("it heeds no nudge")
        return self._answers_in(reply), reply.gave_up
