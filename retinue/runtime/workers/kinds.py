"""The kinds of worker. Each is driven by one thread of the pool, and may block it."""

import contextlib
import itertools
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import cloudpickle
from loky.backend import get_context

from retinue.model.errors import UsageError
from retinue.model.values import Value
from retinue.planners.brief import Answer, Brief
from retinue.planners.cache import PlanCache
from retinue.runtime.workers import child
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.wire import Unpacker


class Worker(Protocol):
    batch_size: int

    def start(self) -> None: ...

    def run(self, jobs: list[Job]) -> list[Answer]:
        """Answers for the first jobs, one at least. It raises if the worker is lost."""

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

    def run(self, jobs: list[Job]) -> list[Answer]:
        return [self._cache.answer(job.brief, job.request, self._statics) for job in jobs]

    def stop(self) -> None:
        pass


@dataclass
class Parcel:
    key: int
    blob: bytes

    @cached_property
    def digest(self) -> str:
        """Its name among workers that other runtimes may use too."""
        return sha256(self.blob).hexdigest()


class Parcels:
    """Each brief, pickled once with its lambdas and closures."""

    def __init__(self) -> None:
        self._packed: WeakKeyDictionary[Brief, Parcel] = WeakKeyDictionary()
        self._keys = itertools.count()

    def pack(self, brief: Brief, mode: str) -> Parcel:
        if brief not in self._packed:
            try:
                self._packed[brief] = Parcel(next(self._keys), cloudpickle.dumps(brief))
            except Exception as error:
                raise UsageError(
                    f"the {type(brief.planner).__name__} planner of mode {mode!r} cannot be sent to a worker process "
                    f'({error}). Keep locks, files and sockets out of it, or open the runtime with workers="thread"'
                ) from error
        return self._packed[brief]


class ProcessWorker:
    """A loky process, which is started afresh, with no fork and no need for a `__main__` guard."""

    batch_size = 256

    def __init__(self, statics: Mapping[str, Value], cache_size: int, parcels: Parcels) -> None:
        self._statics, self._cache_size, self._parcels = statics, cache_size, parcels
        self._sent_briefs: set[int] = set()
        self._sent_statics: set[str] = set()
        self._unpacker = Unpacker()
        self._lock = threading.Lock()
        self._process: Any = None
        self._stopped = False

    def start(self) -> None:
        # loky starts `python -m ...`, which a packaged game does not have; `freeze_support()` serves spawn instead.
        context = get_context("spawn" if getattr(sys, "frozen", False) else "loky")
        with self._lock:
            if self._stopped:
                raise EOFError
            self._connection, their_end = context.Pipe()
            their_lifeline, self._lifeline = context.Pipe(duplex=False)
            process = context.Process(target=child.serve, args=(their_end, their_lifeline, self._cache_size))
            with their_end, their_lifeline:
                process.start()
            self._process = process
        self._connection.recv()

    def run(self, jobs: list[Job]) -> list[Answer]:
        if len(self._sent_briefs) >= child.MAX_BRIEFS:
            self._sent_briefs.clear()
        parcels = [self._parcels.pack(job.brief, job.mode) for job in jobs]
        new_briefs = {parcel.key: parcel.blob for parcel in parcels if parcel.key not in self._sent_briefs}
        new_statics = {handle: self._statics[handle] for handle in set(self._statics) - self._sent_statics}
        self._sent_briefs.update(new_briefs)
        self._sent_statics.update(new_statics)
        requests = [(parcel.key, job.request) for parcel, job in zip(parcels, jobs, strict=True)]
        self._connection.send((new_briefs, new_statics, requests))
        return [self._unpacker.unpack(*packed) for packed in self._connection.recv()]

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if (process := self._process) is not None:
                self._process = None
                self._lifeline.close()
                with contextlib.suppress(OSError):
                    process.terminate()
                process.join()
