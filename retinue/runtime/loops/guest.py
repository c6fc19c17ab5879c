"""Running trio inside a program that is not written in it, on that program's own thread."""

import asyncio
import queue
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, Generic, TypeVar

import trio
from trio.lowlevel import RunVar, in_trio_run, in_trio_task, spawn_system_task, start_guest_run

from retinue.model.errors import UsageError
from retinue.runtime.loops.interrupts import SignalGuard

T = TypeVar("T")
_SIGNAL_SECONDS = 0.05
"""How often a wait looks for a signal that has been held back."""

_GUEST: RunVar["Guest | None"] = RunVar("retinue guest", None)
"""A thread can have one trio run, so the runtimes on a thread share it, and find it here."""


class GuestTask(Generic[T]):
    """A trio task whose result the host waits for. It sees the context variables of its caller."""

    def __init__(self, function: Callable[[], Awaitable[T]]) -> None:
        self.result: Future[T] = Future()
        self.result.set_running_or_notify_cancel()
        self.scope = trio.CancelScope()
        spawn_system_task(self._run, function, context=copy_context())

    async def _run(self, function: Callable[[], Awaitable[T]]) -> None:
        try:
            with self.scope:
                self.result.set_result(await function())
        except BaseException as error:
            self.result.set_exception(error)
        if not self.result.done():
            self.result.set_exception(asyncio.CancelledError())


class Guest:
    """A trio run in guest mode. Its host is an asyncio loop or, with None, the calls to `wait`.

    Whatever touches trio from the host's side does so inside `with guest.signals`.
    """

    def __init__(self, host: asyncio.AbstractEventLoop | None) -> None:
        self.host = host
        self.signals = SignalGuard(host)
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()
        self._users = 0
        self._unused = trio.Event()
        self._callbacks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    @classmethod
    def of_this_thread(cls, host: asyncio.AbstractEventLoop | None) -> "Guest":
        guest = _GUEST.get() if in_trio_run() else cls(host)
        if guest is None or guest.host is not host or in_trio_task():
            raise UsageError(
                "this thread already runs trio, or a runtime of the other kind: in async code write "
                "`async with open_runtime(...)`, and do not mix it with plain `with` or open()"
            )
        return guest

    def join(self) -> None:
        self.signals.install()
        if not in_trio_run():
            start_guest_run(
                self._unused.wait,
                run_sync_soon_threadsafe=self._call_soon,
                done_callback=self._end,
                host_uses_signal_set_wakeup_fd=True,  # asyncio wakes itself for a signal, and so does `wait`
            )
            _GUEST.set(self)
        self._users += 1

    def leave(self) -> bool:
        """True if this was the last user, who must then wait for `ended`."""
        self._users -= 1
        if not self._users:
            self._unused.set()
        return not self._users

    def wait(self, future: Future[Any], on_interrupt: Callable[[], object]) -> None:
        """Run trio until `future` is done. Even after Ctrl-C, it is done before this returns."""
        interruption = None
        while not future.done():
            try:
                callback = self._callbacks.get(timeout=_SIGNAL_SECONDS)
            except queue.Empty:
                pass
            else:
                callback()
            try:
                self.signals.deliver()
            except BaseException as error:
                interruption = error
                on_interrupt()
        if interruption is not None:
            raise interruption

    async def wait_async(self, future: Future[Any], on_interrupt: Callable[[], object]) -> None:
        """Even if the asyncio task is cancelled, `future` is done before this returns."""
        done = asyncio.Event()
        with self.signals:
            future.add_done_callback(lambda _: done.set())
        interruption = None
        while not done.is_set():
            try:
                await done.wait()
            except (asyncio.CancelledError, KeyboardInterrupt) as error:
                interruption = error
                with self.signals:
                    on_interrupt()
        if interruption is not None:
            raise interruption

    def _call_soon(self, callback: Callable[[], object]) -> None:
        if self.host is None:
            self._callbacks.put(callback)
        else:
            self.host.call_soon_threadsafe(self._step, callback)

    def _step(self, callback: Callable[[], object]) -> None:
        with self.signals:
            callback()

    def _end(self, _: object) -> None:
        self.signals.uninstall()
        self.ended.set_result(None)
