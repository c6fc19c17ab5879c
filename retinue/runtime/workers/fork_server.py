"""The program of the process from which workers are forked, and which ends them when the game is gone.

It is a fresh interpreter, with one thread and none of the game's code. It imports the planners once, and the workers
share that memory. Its standard input is a socket, on which the game sends another socket for each worker that it wants.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
from typing import NamedTuple

import cloudpickle  # noqa: F401 (planners are loaded through it)
import psutil

from retinue.runtime.workers import child
from retinue.runtime.workers.channel import Channel
from retinue.runtime.workers.reaper import kill_children


class Setup(NamedTuple):
    """What a new process would take from the game as it is now, and the worker's own settings."""

    folder: str
    environment: dict[str, str]
    path: list[str]
    argv: list[str]
    cache_size: int
    is_express: bool


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that workers leave no zombies
    gc.freeze()  # or each worker's collector would write to the shared pages, and so copy them
    with socket.socket(fileno=os.dup(0)) as requests:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        descriptor = _fork_on_request(requests)
    if descriptor is None:
        kill_children(psutil.Process())
    else:
        _become_worker(Channel(socket.socket(fileno=descriptor)))


def _fork_on_request(requests: socket.socket) -> int | None:
    """In a new worker, it returns that worker's socket. In the server, it returns None once the game is gone."""
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with contextlib.suppress(OSError):  # the game finds the socket closed, and the other workers go on
            if os.fork() == 0:
                return descriptors[0]
        os.close(descriptors[0])
    return None


def _become_worker(channel: Channel) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a planner may wait for a program of its own
    channel.socket.set_inheritable(False)
    with channel.socket, contextlib.suppress(EOFError, ConnectionError):
        channel.send(os.getpid())
        setup: Setup = channel.recv()
        os.chdir(setup.folder)
        os.environ.clear()
        os.environ.update(setup.environment)
        sys.path[:], sys.argv[:] = setup.path, setup.argv
        importlib.invalidate_caches()
        child.serve(channel, setup.cache_size, setup.is_express)
