"""Where Ctrl-C may strike.

A tick is protected, as trio means that word, so an interrupt waits until the tick is at a safe point. The game's own
code is not protected, since Ctrl-C must be able to end an endless hook or planner.
"""

import asyncio
import contextlib
import signal
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any, TypeVar

from trio.lowlevel import currently_ki_protected, disable_ki_protection

from retinue.deciding.eligibility import score_of
from retinue.machines.hooks import outputs_of
from retinue.model.expr import Call
from retinue.planners.solver import Solver

T = TypeVar("T")

# Trio notes this by code object, so the deciding core need not know of trio.
for calls_the_games_code in (outputs_of, score_of, Call.evaluate, Solver.answer):
    disable_ki_protection(calls_the_games_code)


@disable_ki_protection
def call_game(function: Callable[..., T], *args: object) -> T:
    return function(*args)


@disable_ki_protection
async def await_game(function: Callable[..., Awaitable[T]], *args: object) -> T:
    return await function(*args)


@contextlib.contextmanager
def passing_on_interrupts() -> Iterator[None]:
    """For a protected task of ours. Ctrl-C that struck the game's coroutine in it goes to the game's loop instead."""
    try:
        yield
    except KeyboardInterrupt:
        if threading.current_thread() is not threading.main_thread():
            raise
        signal.raise_signal(signal.SIGINT)


class SignalGuard:
    """Inside `with`, it holds back the program's handlers of SIGINT and SIGTERM. Elsewhere they run as they always do.

    A guest run needs this. Left to itself, trio would take Ctrl-C from the whole program; and where the program has a
    handler of its own, trio does nothing to protect itself from it.
    """

    def __init__(self, host: asyncio.AbstractEventLoop | None) -> None:
        self._host = host
        self._depth = 0
        self._held: deque[Callable[[], object]] = deque()
        self._guards: dict[int, partial[None]] = {}

    def install(self) -> None:
        """Called before each tick too, as the program may have set another handler since."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)) and handler is not self._guards.get(number):
                    self._guards[number] = partial(self._on_signal, handler)
                    signal.signal(number, self._guards[number])

    def uninstall(self) -> None:
        while self._guards:
            number, guard = self._guards.popitem()
            original = guard.args[0]
            if signal.getsignal(number) is guard:
                signal.signal(number, original)

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.deliver()

    def deliver(self) -> None:
        while self._held:
            self._held.popleft()()

    def _on_signal(self, handler: Callable[[int, FrameType | None], Any], number: int, frame: FrameType | None) -> None:
        host = self._host
        if self._depth and currently_ki_protected():
            self._held.append(partial(handler, number, frame))
        elif not self._depth and not self._held and host and host.is_running() and not asyncio.current_task(host):
            # In asyncio's own code it could lose the callback that is to run trio next.
            self._held.append(partial(handler, number, frame))
            host.call_soon_threadsafe(self.deliver)
        else:
            handler(number, frame)
