"""The program of a worker process, and its messages to and from the game. It runs none of the game's program.

A process is told its role and the sockets that it has inherited. A *fork server* is a fresh interpreter with one
thread. It imports the planners once, and forks a worker for each set of sockets that the game sends, so the workers
share that memory. It ends them when the game is gone. Where forking is unsafe, each *worker* is a fresh interpreter,
and a *reaper* ends them.

The game nudges a worker, with SIGINT, while a batch is taking long. An ordinary worker then hands in the answers that
it has, and takes no more of that batch than the search that it is in. The express worker gives that search up.
"""

import contextlib
import gc
import importlib
import io
import os
import pickle
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import cloudpickle  # noqa: F401 (planners are loaded through it)
import psutil
from msgspec.structs import replace

from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.results import Plan
from retinue.planners.solver import Answer, Request
from retinue.runtime.workers.copies import Key, Shelf
from retinue.runtime.workers.reaper import kill_children, reap
from retinue.runtime.workers.replicas import IndexingWatch, LeftOut, Replicas

if TYPE_CHECKING:  # a worker has no use for the minds, or for py_trees, which they import
    from retinue.state.store import Address

SLICE_SECONDS = 0.02
"""A batch is cut short after this long, so that one slow query does not hold back the answers before it."""
_NUDGES_TO_GIVE_UP = 3
"""Nudges are counted, and not seconds, since a quick search may also be kept waiting for a core."""
_LONGEST_SHARED = 100
_LENGTH = struct.Struct("Q")

Role: TypeAlias = Literal["fork-server", "worker", "reaper"]
Packed: TypeAlias = tuple[Answer, bytes | None]
"""Different facts often lead to the same steps. So steps travel apart, and the game builds them only once."""


class Channel:
    """It reads no further than one message, so the socket is readable whenever another has come."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def send(self, message: object, /) -> None:
        body = pickle.dumps(message)
        self.socket.sendall(_LENGTH.pack(len(body)) + body)

    def recv(self) -> Any:
        return pickle.loads(self._read(*_LENGTH.unpack(self._read(_LENGTH.size))))

    def _read(self, size: int) -> bytearray:
        rest = memoryview(data := bytearray(size))
        while rest:
            if not (count := self.socket.recv_into(rest, 0, socket.MSG_WAITALL)):
                raise EOFError("the process ended")
            rest = rest[count:]
        return data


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


class Delivery(NamedTuple):
    blobs: dict[Key, bytes]
    dropped_blobs: list[Key]
    statics: dict[str, Value]
    dropped_statics: list[str]
    requests: list[tuple[int, Request]]
    left_out: list[LeftOut]
    dropped_replicas: list["Address"]


class Preparing(NamedTuple):
    """Said before and after loading a planner, and long work on a table. Neither is held against the query."""

    has_begun: bool


class Reply(NamedTuple):
    answers: list[Packed]
    searching: bool = False
    """Whether another reply to this delivery is to come."""
    gave_up: bool = False
    """On the request after those answered."""


class _GivenUp(BaseException):
    pass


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
        _serve(channel, setup)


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


def _serve(connection: Channel, setup: Setup) -> None:
    if hasattr(os, "nice"):
        os.nice(1 if setup.is_express else 5)  # the frame comes first, but a search gets a quarter of its core
    worker = (_ExpressChild if setup.is_express else _Child)(connection, setup.cache_size)
    signal.signal(signal.SIGINT, worker.on_nudge)  # a real Ctrl-C is for the game, and does no harm as a nudge
    connection.send(Reply([]))
    while True:
        if isinstance(message := connection.recv(), bytes):
            worker.replicas.pieces.append(message)
        else:
            connection.send(worker.answer(worker.take_in(message)))


class _Child:
    def __init__(self, connection: Channel, cache_size: int) -> None:
        self._connection = connection
        self._shelf = Shelf()
        self._statics: dict[str, Value] = {}
        self._cache = PlanCache(cache_size)
        self._answers: list[Answer] = []
        self._listening = self._deaf = False
        self.replicas = Replicas()
        self._indexing = IndexingWatch()
        self._indexing.context = self._preparing

    def take_in(self, delivery: Delivery) -> list[tuple[int, Request]]:
        self._shelf.update(delivery.blobs, delivery.dropped_blobs)
        for handle in delivery.dropped_statics:
            del self._statics[handle]
        self._statics |= delivery.statics
        for key, _ in delivery.requests:
            if key not in self._shelf:
                with self._preparing():
                    self._shelf.build(key)
        for address in delivery.dropped_replicas:
            del self.replicas.latest[address]
        with self._preparing() if self.replicas.pieces else contextlib.nullcontext():
            self._indexing.watch(self.replicas.fill(delivery.left_out, delivery.requests, self._shelf))
        return delivery.requests

    @contextlib.contextmanager
    def _preparing(self) -> Iterator[None]:
        """It heeds no nudge meanwhile: an index that was given up would only have to be begun again."""
        self._deaf = True
        self._connection.send(Preparing(True))
        try:
            yield
        finally:
            self._connection.send(Preparing(False))
            self._deaf = False

    def answer(self, requests: list[tuple[int, Request]]) -> Reply:
        self._listening = True
        for answer in answer_some(requests, self._shelf, self._statics, self._cache):
            self._answers.append(answer)
            if not self._listening:
                break
        self._listening = False
        return Reply(self._take_answers())

    def on_nudge(self, *_: object) -> None:
        if self._listening and not self._deaf:
            self._listening = False
            self._connection.send(Reply(self._take_answers(), searching=True))

    def _take_answers(self) -> list[Packed]:
        packed = [_packed(answer) for answer in self._answers]
        self._answers.clear()
        return packed


class _ExpressChild(_Child):
    _nudges = 0

    def answer(self, requests: list[tuple[int, Request]]) -> Reply:
        self._connection.send(Reply([], searching=True))
        answers = answer_some(requests, self._shelf, self._statics, PlanCache(0))
        for key, _ in requests:
            self._nudges, answer = 0, None
            with contextlib.suppress(_GivenUp):
                self._listening = True
                answer = next(answers, None)
                self._listening = False
            if self._nudges >= _NUDGES_TO_GIVE_UP:  # even if the planner caught that
                self._shelf.spoil(key)
                return Reply(self._take_answers(), gave_up=True)
            if answer is None:
                break
            self._answers.append(answer)
        return Reply(self._take_answers())

    def on_nudge(self, *_: object) -> None:
        if self._deaf:
            return
        self._nudges += self._listening
        if self._listening and self._nudges >= _NUDGES_TO_GIVE_UP:
            self._listening = False
            kill_children(psutil.Process())
            raise _GivenUp


def _packed(answer: Answer) -> Packed:
    plan = answer.candidate
    if not isinstance(plan, Plan) or len(plan.steps) > _LONGEST_SHARED:
        return answer, None
    return replace(answer, candidate=replace(plan, steps=())), pickle.dumps(plan.steps)


def answer_some(
    requests: Iterable[tuple[Any, Request]],
    shelf: Shelf,
    statics: dict[str, Value],
    cache: PlanCache,
) -> Iterator[Answer]:
    stop = time.monotonic() + SLICE_SECONDS
    for key, request in requests:
        yield shelf.answer(key, request, statics, cache)
        if time.monotonic() > stop:
            break
