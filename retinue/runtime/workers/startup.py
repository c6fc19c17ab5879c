"""How the processes that a launcher starts begin. None runs any of the game's program.

Each is told its role and the sockets that it has inherited. A *fork server* is a fresh interpreter with one thread. It
imports the planners once, and forks a worker for each set of sockets that the game sends, so the workers share that
memory. It ends them when the game is gone. Where forking is unsafe, each *worker* is a fresh interpreter, and a
*reaper* ends them.
"""

import contextlib
import gc
import importlib
import io
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import cloudpickle  # noqa: F401 (planners are loaded through it)
import psutil

from retinue.runtime.workers import child
from retinue.runtime.workers.channel import Channel
from retinue.runtime.workers.reaper import kill_children, reap

Role: TypeAlias = Literal["fork-server", "worker", "reaper"]


class Sockets(NamedTuple):
    """One end of each line between the game and a worker."""

    channel: socket.socket
    stdout: socket.socket
    stderr: socket.socket
    nudges: socket.socket
    """For Windows, where one process cannot signal another."""


class Setup(NamedTuple):
    """What a new process would take from the game as it is now, and the worker's own settings."""

    folder: str
    environment: dict[str, str]
    path: list[str]
    argv: list[str]
    recursion_limit: int
    cache_size: int
    is_express: bool


def main(role: Role, handles: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the game
    ends = _adopted(map(int, handles.split(",")))
    if role == "reaper":
        reap(ends[0])
    elif role == "worker":
        _work(Sockets(*ends))
    else:
        _serve_forks(ends[0])


def _adopted(handles: Iterable[int]) -> list[socket.socket]:
    ends = [socket.socket(fileno=handle) for handle in handles]
    for end in ends:
        end.set_inheritable(False)  # by a program that a planner starts
    return ends


def _serve_forks(requests: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that workers leave no zombies
    gc.freeze()  # or each worker's collector would write to the shared pages, and so copy them
    with requests:
        descriptors = _fork_on_request(requests)
    if descriptors:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a planner may wait for a program of its own
        _work(Sockets(*_adopted(descriptors)))
    else:
        kill_children(psutil.Process())


def _fork_on_request(requests: socket.socket) -> list[int]:
    """In a new worker, it returns that worker's sockets. In the server, it returns none, once the game is gone."""
    while descriptors := socket.recv_fds(requests, 1, len(Sockets._fields))[1]:
        with contextlib.suppress(OSError):  # the game finds the sockets closed, and the other workers go on
            if os.fork() == 0:
                return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    return []


def _work(ends: Sockets) -> None:
    channel = Channel(ends.channel)
    if sys.platform == "win32":
        threading.Thread(target=_relay_nudges, args=(ends.nudges,), daemon=True).start()
    with (
        ends.channel,
        ends.nudges,
        contextlib.redirect_stdout(_ToGame(ends.stdout, 1).as_text()),
        contextlib.redirect_stderr(_ToGame(ends.stderr, 2).as_text()),
        contextlib.suppress(EOFError, ConnectionError),
    ):
        channel.send(os.getpid())
        setup: Setup = channel.recv()
        os.chdir(setup.folder)
        os.environ.clear()
        os.environ.update(setup.environment)
        sys.path[:], sys.argv[:] = setup.path, setup.argv
        sys.setrecursionlimit(setup.recursion_limit)
        importlib.invalidate_caches()
        child.serve(channel, setup.cache_size, setup.is_express)


def _relay_nudges(nudges: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while nudges.recv(1):
            signal.raise_signal(signal.SIGINT)


class _ToGame(io.RawIOBase):
    """A standard stream that the game writes to its own, wherever it has pointed that."""

    def __init__(self, end: socket.socket, descriptor: int) -> None:
        self._end, self._descriptor = end, descriptor

    def as_text(self) -> io.TextIOWrapper:
        """With no buffer, since a worker ends by being killed."""
        raw: Any = self
        return io.TextIOWrapper(raw, "utf-8", "backslashreplace", newline="", write_through=True)

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        self._end.sendall(data)
        return len(data)

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        self._end.close()
        super().close()
