"""What an open runtime does when the game forks.

The child gets a copy of every lock, socket and connection, and none of the threads. So each part that holds some says
here how a child lets go of them without touching the parent's. The rest of it is never run again in the child, and
never freed either, since a finaliser would tidy up what is still the parent's.
"""

import contextlib
import ctypes
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

_LONGEST_WAIT_SECONDS = 5
"""For a child to let go. Another library's handler may hold it up."""


class _Watch:
    """Python cannot unregister a handler of forks, so the process has this one for all its runtimes."""

    def __init__(self) -> None:
        self.parts: dict[Callable[[], object], tuple[AbstractContextManager[object], ...]] = {}
        self.lock = threading.RLock()
        self._forking = contextlib.ExitStack()
        self._ends: list[socket.socket] = []

    def before(self) -> None:
        self.lock.acquire()
        for locks in self.parts.values():
            for lock in locks:
                self._forking.enter_context(lock)
        if self.parts:
            self._ends = [self._forking.enter_context(end) for end in socket.socketpair()]

    def in_parent(self) -> None:
        """It waits for the child, so that the game may close its journal, or crash, as soon as `fork` returns."""
        with self._finishing() as ends, contextlib.suppress(OSError):
            if ends:
                ends[1].close()
                ends[0].settimeout(_LONGEST_WAIT_SECONDS)
                ends[0].recv(1)

    def in_child(self) -> None:
        parts, self.parts = self.parts, {}
        with self._finishing(), contextlib.ExitStack() as letting_go:  # the newest first, and each even if one fails
            for let_go in parts:
                keep_for_ever(let_go)
                letting_go.callback(let_go)

    @contextlib.contextmanager
    def _finishing(self) -> Iterator[list[socket.socket]]:
        ends, self._ends = self._ends, []
        try:
            with self._forking:
                yield ends
        finally:
            self.lock.release()


_WATCH = _Watch()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_WATCH.before, after_in_parent=_WATCH.in_parent, after_in_child=_WATCH.in_child)


@contextlib.contextmanager
def kept_from_children(let_go: Callable[[], object], *locks: AbstractContextManager[object]) -> Iterator[None]:
    """Meanwhile, a fork waits until it can take these locks, and the child calls `let_go` before all else."""
    with _WATCH.lock:
        _WATCH.parts[let_go] = locks
    try:
        yield
    finally:
        with _WATCH.lock:
            _WATCH.parts.pop(let_go, None)


def keep_for_ever(inherited: object) -> None:
    """Even through the interpreter's exit, which would free whatever a mere variable held."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
