"""The program of a worker process."""

import contextlib
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Iterable, Mapping
from multiprocessing.connection import Connection
from typing import Any

from retinue.model.values import Value
from retinue.planners.brief import Answer, Brief, Request
from retinue.planners.cache import PlanCache
from retinue.planners.results import Broken
from retinue.runtime.workers import wire

MAX_BRIEFS = 1024
"""At this many, the worker and its owner both forget which it has."""
_SLICE_SECONDS = 0.02
"""A batch is cut short after this long, so that one slow query does not hold back the answers before it."""


def serve(connection: Connection, lifeline: Connection, cache_size: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the game, which then stops its workers
    if hasattr(os, "nice"):
        os.nice(5)  # the frame comes first when cores are few
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    briefs: dict[int, Brief | Answer] = {}
    statics: dict[str, Value] = {}
    cache = PlanCache(cache_size)
    with contextlib.suppress(EOFError, OSError):
        connection.send("ready")
        while True:
            new_briefs, new_statics, requests = connection.recv()
            if len(briefs) >= MAX_BRIEFS:
                briefs.clear()
            briefs |= {key: unpack(blob) for key, blob in new_briefs.items()}
            statics |= new_statics
            connection.send([wire.pack(answer) for answer in answer_some(requests, briefs, statics, cache)])


def answer_some(
    requests: Iterable[tuple[Any, Request]],
    briefs: Mapping[Any, Brief | Answer],
    statics: dict[str, Value],
    cache: PlanCache,
) -> list[Answer]:
    answers = []
    stop = time.monotonic() + _SLICE_SECONDS
    for key, request in requests:
        brief = briefs[key]
        answers.append(brief if isinstance(brief, Answer) else cache.answer(brief, request, statics))
        if time.monotonic() > stop:
            break
    return answers


def unpack(blob: bytes) -> Brief | Answer:
    try:
        return pickle.loads(blob)  # type: ignore[no-any-return]
    except Exception as error:
        why = f"a worker process could not load the planner ({error!r}); make its module importable, or use threads"
        return Answer(Broken(why, traceback.format_exc()))


def _die_with_parent(lifeline: Connection) -> None:
    """The pipe closes however the game ends, `kill -9` included."""
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)
