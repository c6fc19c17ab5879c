"""Starting workers as fresh interpreters: on Windows, on macOS, and in a packaged game."""

import contextlib
import os
import runpy
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil
from loky.backend import get_context

from retinue.model.streams import standard_streams
from retinue.runtime.workers import child, reaper


class SpawnLauncher:
    """Starts loky processes, which need no fork and no `__main__` guard, and one more that ends them with the game."""

    def __init__(self, is_packaged: bool) -> None:
        # loky starts `python -m ...`, which a packaged game does not have; `freeze_support()` serves spawn instead.
        self._is_packaged = is_packaged
        self._context = get_context("spawn" if is_packaged else "loky")
        self._lock = threading.Lock()
        self._reaper: Any = None
        self._closed = False

    def warm_up(self) -> None:
        pass

    def launch(self, cache_size: int, is_express: bool) -> "_Spawn":
        with self._lock:
            if self._closed:
                raise EOFError
            if self._reaper is None:
                self._start_reaper()
            connection, their_end = self._context.Pipe()
            their_nudges, nudges = self._context.Pipe(duplex=False)
            with their_end, their_nudges:
                process = self._start(child.serve_spawned, their_end, their_nudges, cache_size, is_express)
            with contextlib.suppress(OSError):
                self._pids.send(process.pid)
        return _Spawn(process, connection, nudges)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if (process := self._reaper) is not None:
                self._reaper = None
                _end(process)
                self._pids.close()

    def _start_reaper(self) -> None:
        pids, self._pids = self._context.Pipe(duplex=False)
        with pids:
            if self._is_packaged:
                self._reaper = self._start(reaper.reap, pids)
            else:
                self._reaper = self._start(runpy.run_path, reaper.__file__, {"pids": pids}, "__main__")

    def _start(self, target: Callable[..., object], *args: object) -> Any:
        process = self._context.Process(target=target, args=args, daemon=True)
        with standard_streams():  # loky flushes them
            process.start()
        return process


class _Spawn:
    def __init__(self, process: Any, connection: Connection, nudges: Connection) -> None:
        self._process, self._connection, self._nudges = process, connection, nudges

    def await_ready(self) -> None:
        self.receive(None)

    def send(self, message: object) -> None:
        self._connection.send(message)

    def receive(self, seconds: float | None) -> Any:
        """On Windows, the pipe of a process that died before it had taken its end never closes."""
        if not (ready := wait([self._connection, self._process.sentinel], seconds)):
            return None
        if self._connection not in ready and not self._connection.poll():
            raise EOFError("the process ended")
        return self._connection.recv()

    def nudge(self) -> None:
        if sys.platform == "win32":
            self._nudges.send_bytes(b"")
        else:
            os.kill(self._process.pid, signal.SIGINT)

    def end(self) -> None:
        _end(self._process)


def _end(process: Any) -> None:
    if process.is_alive():
        with contextlib.suppress(psutil.Error):
            reaper.kill_tree(psutil.Process(process.pid))
    process.join()
