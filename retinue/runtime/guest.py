"""Running trio inside a program that is not written in it, on that program's own thread."""

import asyncio
import queue
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import trio
from trio.lowlevel import RunVar, in_trio_run, in_trio_task, spawn_system_task, start_guest_run

from retinue.model.errors import UsageError

T = TypeVar("T")

_GUEST: RunVar["Guest | None"] = RunVar("retinue guest", None)
"""A thread can have one trio run, so the runtimes on a thread share it, and find it here."""


class Errand(Generic[T]):
    """A trio task whose result the host waits for."""

    def __init__(self, function: Callable[[], Awaitable[T]]) -> None:
        self.result: Future[T] = Future()
        self.result.set_running_or_notify_cancel()
        self.scope = trio.CancelScope()
        spawn_system_task(self._run, function)

    async def _run(self, function: Callable[[], Awaitable[T]]) -> None:
        try:
            with self.scope:
                self.result.set_result(await function())
        except BaseException as error:
            self.result.set_exception(error)
        if not self.result.done():
            self.result.set_exception(asyncio.CancelledError())


class Guest:
    """A trio run in guest mode. Its host is an asyncio loop or, with None, the calls to `wait`."""

    def __init__(self, host: asyncio.AbstractEventLoop | None) -> None:
        self.host = host
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()
        self._users = 0
        self._unused = trio.Event()
        self._interrupted = False
        self._callbacks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        start_guest_run(
            self._main,
            run_sync_soon_threadsafe=host.call_soon_threadsafe if host else self._callbacks.put,
            run_sync_soon_not_threadsafe=host.call_soon if host else None,
            done_callback=lambda _: self.ended.set_result(None),
            host_uses_signal_set_wakeup_fd=True,
        )
        _GUEST.set(self)

    @classmethod
    def join(cls, host: asyncio.AbstractEventLoop | None) -> "Guest":
        guest = _GUEST.get() if in_trio_run() else cls(host)
        if guest is None or guest.host is not host or in_trio_task():
            raise UsageError(
                "this thread already runs trio, or a runtime of the other kind: in async code write "
                "`async with open_runtime(...)`, and do not mix it with plain `with`"
            )
        guest._users += 1
        return guest

    def leave(self) -> bool:
        """True if this was the last user, who must then wait for `ended`."""
        self._users -= 1
        if not self._users:
            self._unused.set()
        return not self._users

    def wait(self, future: Future[Any], on_interrupt: Callable[[], object]) -> None:
        """Run trio until `future` is done. Even after Ctrl-C, it is done before this returns."""
        while not future.done():
            try:
                self._callbacks.get()()
            except KeyboardInterrupt:
                self._interrupted = True
            if self._interrupted:
                on_interrupt()
        if self._interrupted:
            self._interrupted = False
            raise KeyboardInterrupt

    async def wait_async(self, future: Future[Any], on_cancel: Callable[[], object]) -> None:
        """Even if the asyncio task is cancelled, `future` is done before this returns."""
        done = asyncio.Event()
        future.add_done_callback(lambda _: done.set())
        cancellation = None
        while not future.done():
            try:
                await done.wait()
            except asyncio.CancelledError as error:
                cancellation = error
                on_cancel()
        if cancellation is not None:
            raise cancellation

    async def _main(self) -> None:
        while not self._unused.is_set():
            try:
                await self._unused.wait()
            except KeyboardInterrupt:  # trio sends it here when it strikes inside trio's own code
                self._interrupted = True
