"""Workers that are processes, seen from the game's side."""

import contextlib
import os
import runpy
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any
from weakref import ref

import psutil
from loky.backend import get_context

from retinue.model.streams import standard_streams
from retinue.model.values import Value
from retinue.planners.solver import Answer
from retinue.runtime.workers import child, reaper
from retinue.runtime.workers.child import Delivery, Preparing, Reply
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.overhead import Overhead
from retinue.runtime.workers.parcels import MAX_SOLVERS, Parcel, Parcels
from retinue.runtime.workers.shipping import Holdings, Shipper, cargo_in
from retinue.runtime.workers.wire import Unpacker
from retinue.state.crowd import Crowd

_NUDGE_SECONDS = 0.002
_DEAF_SECONDS = 0.25
"""An express worker that heeds no nudge for this long is inside a C call, and is lost."""


class Launcher:
    """Starts loky processes, which need no fork and no `__main__` guard, and one more that ends them with the game."""

    def __init__(self) -> None:
        # loky starts `python -m ...`, which a packaged game does not have; `freeze_support()` serves spawn instead.
        self._is_packaged = getattr(sys, "frozen", False)
        self.context = get_context("spawn" if self._is_packaged else "loky")
        self._lock = threading.Lock()
        self._reaper: Any = None
        self._closed = False

    def launch(self, target: Callable[..., object], *args: object) -> Any:
        with self._lock:
            if self._closed:
                raise EOFError
            if self._reaper is None:
                self._start_reaper()
            process = self._start(target, *args)
            with contextlib.suppress(OSError):
                self._pids.send(process.pid)
        return process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if (process := self._reaper) is not None:
                self._reaper = None
                _end(process)
                self._pids.close()

    def _start_reaper(self) -> None:
        pids, self._pids = self.context.Pipe(duplex=False)
        with pids:
            if self._is_packaged:
                self._reaper = self._start(reaper.reap, pids)
            else:
                self._reaper = self._start(runpy.run_path, reaper.__file__, {"pids": pids}, "__main__")

    def _start(self, target: Callable[..., object], *args: object) -> Any:
        process = self.context.Process(target=target, args=args, daemon=True)
        with standard_streams():  # loky flushes them
            process.start()
        return process


def _end(process: Any) -> None:
    if process.is_alive():
        with contextlib.suppress(psutil.Error):
            reaper.kill_tree(psutil.Process(process.pid))
    process.join()


class ProcessWorker:
    batch_size = 256
    _is_express = False

    def __init__(self, launcher: Launcher, crowd: Crowd, cache_size: int, parcels: Parcels) -> None:
        self._launcher, self._statics, self._cache_size, self._parcels = launcher, crowd.statics, cache_size, parcels
        self._holdings = Holdings(crowd)
        self.overhead = Overhead()
        self._sent_solvers: dict[int, ref[Parcel]] = {}
        self._sent_statics: set[str] = set()
        self._unpacker = Unpacker()
        self._lock = threading.Lock()
        self._process: Any = None
        self._stopped = False

    def start(self) -> None:
        self._connection: Connection
        with self._lock:
            if self._stopped:
                raise EOFError
            self._connection, their_end = self._launcher.context.Pipe()
            their_nudges, self._nudges = self._launcher.context.Pipe(duplex=False)
            with their_end, their_nudges:
                arguments = (their_end, their_nudges, self._cache_size, self._is_express)
                self._process = self._launcher.launch(child.serve, *arguments)
        self._receive()

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        self._send(jobs)
        while (reply := self._receive(child.SLICE_SECONDS if len(jobs) > 1 else None)) is None:
            self._nudge()
        yield self._answers_in(reply), reply.searching
        if reply.searching:
            yield self._answers_in(self._receive()), False

    def stop(self) -> None:
        with self._lock:
            if not self._stopped and self._process is not None:
                _end(self._process)
            self._stopped = True

    def _send(self, jobs: list[Job]) -> None:
        parcels, sent = [self._parcels.pack(job.solver, job.mode) for job in jobs], self._sent_solvers
        dropped_solvers = []
        if any(parcel.key not in sent for parcel in parcels):
            dropped_solvers = [key for key, parcel in sent.items() if parcel() is None or len(sent) >= MAX_SOLVERS]
        for key in dropped_solvers:
            del sent[key]
        solvers = {parcel.key: parcel.blob for parcel in parcels if parcel.key not in sent}
        sent.update((parcel.key, ref(parcel)) for parcel in parcels)
        statics: Mapping[str, Value] = self._statics.copy()  # the game's thread changes it
        had, self._sent_statics = self._sent_statics, set(statics)
        new_statics = {handle: data for handle, data in statics.items() if handle not in had}
        dropped_statics, gone = list(had - self._sent_statics), self._holdings.sweep()
        packed, gaps = Shipper(self._holdings, self._send_piece).pack(jobs, cargo_in(jobs, parcels))
        requests = [(parcel.key, request) for parcel, request in zip(parcels, packed, strict=True)]
        self._connection.send(Delivery(solvers, dropped_solvers, new_statics, dropped_statics, requests, gaps, gone))

    def _send_piece(self, piece: bytes) -> None:
        self.overhead.begin()  # the worker says when it has taken them all in
        self._connection.send(piece)

    def _receive(self, seconds: float | None = None) -> Reply | None:
        while isinstance(message := self._next_message(seconds), Preparing):
            (self.overhead.begin if message.has_begun else self.overhead.end)()
        return message

    def _next_message(self, seconds: float | None) -> Reply | Preparing | None:
        """On Windows, the pipe of a process that died before it had taken its end never closes."""
        if not (ready := wait([self._connection, self._process.sentinel], seconds)):
            return None
        if self._connection not in ready and not self._connection.poll():
            raise EOFError("the process ended")
        message: Reply | Preparing = self._connection.recv()
        return message

    def _answers_in(self, reply: Reply | None) -> list[Answer]:
        assert reply is not None
        return [self._unpacker.unpack(*packed) for packed in reply.answers]

    def _nudge(self) -> None:
        with self._lock:
            if self._stopped:
                raise EOFError
            if sys.platform != "win32":
                os.kill(self._process.pid, signal.SIGINT)
                return
        self._nudges.send_bytes(b"")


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
                now = time.monotonic() - self.overhead.seconds
                patience = patience or now + _DEAF_SECONDS
                if now > patience:
                    raise EOFError("it heeds no nudge")
        return self._answers_in(reply), reply.gave_up
