"""The program of the process that ends spawned workers when the game is gone, however it went.

A worker cannot see to that itself, as its planner may be inside a long C call. This file is run by its path, and
imports nothing of Retinue, so that the process stays small.
"""

import contextlib
import socket
import sys

import psutil


def kill_children(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.Error):
        for child in process.children():
            kill_tree(child)


def kill_tree(process: psutil.Process) -> None:
    """With the programs that a planner has started, such as an engine."""
    with contextlib.suppress(psutil.Error):
        process.suspend()  # so that it starts no more
        kill_children(process)
        process.kill()


def reap(game: socket.socket) -> None:
    """The game sends a line with the id of each worker."""
    workers: list[psutil.Process] = []
    with game, game.makefile("rb") as pids, contextlib.suppress(OSError):
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                workers = [worker for worker in workers if worker.is_running()] + [psutil.Process(int(pid))]
    for worker in workers:
        kill_tree(worker)


if __name__ == "__main__":
    reap(socket.socket(fileno=int(sys.argv[2])))
