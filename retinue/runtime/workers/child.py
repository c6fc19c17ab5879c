"""The program of a worker process.

Its owner nudges it, with SIGINT, while a batch is taking long. An ordinary worker then hands in the answers that it
has, and takes no more of that batch than the search that it is in. The express worker gives that search up.
"""

import contextlib
import os
import pickle
import signal
import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import psutil
from msgspec.structs import replace

from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.results import Plan
from retinue.planners.solver import Answer, Request
from retinue.runtime.workers.channel import Channel
from retinue.runtime.workers.copies import Key, Shelf
from retinue.runtime.workers.reaper import kill_children
from retinue.runtime.workers.replicas import Gap, IndexingWatch, Replicas

if TYPE_CHECKING:  # a worker has no use for the minds, or for py_trees, which they import
    from retinue.state.store import Address

SLICE_SECONDS = 0.02
"""A batch is cut short after this long, so that one slow query does not hold back the answers before it."""
_NUDGES_TO_GIVE_UP = 3
"""Nudges are counted, and not seconds, since a quick search may also be kept waiting for a core."""
_LONGEST_SHARED = 100

Packed: TypeAlias = tuple[Answer, bytes | None]
"""Different facts often lead to the same steps. So steps travel apart, and the game builds them only once."""


class Delivery(NamedTuple):
    blobs: dict[Key, bytes]
    dropped_blobs: list[Key]
    statics: dict[str, Value]
    dropped_statics: list[str]
    requests: list[tuple[int, Request]]
    gaps: list[Gap]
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


def serve(connection: Connection | Channel, cache_size: int, is_express: bool) -> None:
    if hasattr(os, "nice"):
        os.nice(1 if is_express else 10)  # the frame comes first when cores are few
    worker = (_ExpressChild if is_express else _Child)(connection, cache_size)
    signal.signal(signal.SIGINT, worker.on_nudge)  # a real Ctrl-C is for the game, and does no harm as a nudge
    with contextlib.suppress(EOFError, OSError):
        connection.send(Reply([]))
        while True:
            if isinstance(message := connection.recv(), bytes):
                worker.replicas.pieces.append(message)
            else:
                connection.send(worker.answer(worker.take_in(message)))


class _Child:
    def __init__(self, connection: Connection | Channel, cache_size: int) -> None:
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
            self._indexing.watch(self.replicas.fill(delivery.gaps, delivery.requests, self._shelf))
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
