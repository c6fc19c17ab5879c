"""Starting workers on Linux: as forks of a small server, never of the game."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import wait
from typing import Any

import psutil

from retinue.runtime.workers import fork_server
from retinue.runtime.workers.channel import Channel
from retinue.runtime.workers.fork_server import Setup
from retinue.runtime.workers.reaper import kill_tree

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {fork_server.__name__} import main; main()"
_DYING_SECONDS = 1
_FIRST_FOLDER = os.path.realpath("/proc/self/cwd")
"""What "" in `sys.path` meant when the game imported its modules. `os.getcwd()` would raise in a deleted folder."""


class ForkLauncher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: subprocess.Popen[bytes] | None = None
        self._closed = False

    def warm_up(self) -> None:
        with self._lock, contextlib.suppress(OSError):  # `launch` will try again, and that is reported
            self._start_server()

    def launch(self, cache_size: int, is_express: bool) -> "_Fork":
        setup = Setup(os.getcwd(), dict(os.environ), _import_path(), sys.argv, cache_size, is_express)
        with self._lock:
            if self._closed:
                raise EOFError
            if self._server is None or self._server.poll() is not None:
                self._end_server()
                self._start_server()
            ours, theirs = _socket_pair()
            with theirs, contextlib.suppress(ConnectionError):  # if the server has just died, `ours` will say so
                socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
        return _Fork(Channel(ours), setup)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._end_server()

    def _start_server(self) -> None:
        ours, theirs = _socket_pair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours)
            self._server = subprocess.Popen([sys.executable, "-c", _PROGRAM, *_import_path()], stdin=theirs.fileno())
            self._requests = ours
            on_failure.pop_all()

    def _end_server(self) -> None:
        if (server := self._server) is not None:
            self._server = None
            if server.poll() is None:
                with contextlib.suppress(psutil.Error):
                    kill_tree(psutil.Process(server.pid))
            server.wait()
            self._requests.close()


def _import_path() -> list[str]:
    return [folder or _FIRST_FOLDER for folder in sys.path if isinstance(folder, str)]


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    for end in (ends := socket.socketpair()):
        end.setblocking(True)  # whatever the game's default timeout
    return ends


class _Fork:
    def __init__(self, channel: Channel, setup: Setup) -> None:
        self._channel, self._setup = channel, setup
        self._process: psutil.Process | None = None
        # Not in `end`, as the thread that drives the worker may be reading from it then.
        weakref.finalize(self, channel.socket.close).atexit = False

    def await_ready(self) -> None:
        self._process = psutil.Process(self._channel.recv())
        self.send(self._setup)
        self._channel.recv()

    def send(self, message: object) -> None:
        self._channel.send(message)

    def receive(self, seconds: float | None) -> Any:
        return self._channel.recv() if wait([self._channel.socket], seconds) else None

    def nudge(self) -> None:
        assert self._process is not None
        with contextlib.suppress(psutil.NoSuchProcess):  # the next `receive` says so
            self._process.send_signal(signal.SIGINT)

    def end(self) -> None:
        if self._process is not None and self._process.is_running():
            kill_tree(self._process)
            with contextlib.suppress(psutil.Error):
                self._process.wait(_DYING_SECONDS)
        self._channel.socket.shutdown(socket.SHUT_RDWR)  # one that is still starting ends by itself on this
