"""The three kinds of game loop, and how calls cross between each and trio."""

import asyncio
import atexit
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import trio
from trio.lowlevel import enable_ki_protection, in_trio_run, in_trio_task

from retinue.model.errors import UsageError
from retinue.runtime.loops.guest import Guest, GuestTask
from retinue.runtime.loops.interrupts import await_game, passing_on_interrupts

T = TypeVar("T")


class TrioLoop:
    nursery: trio.Nursery

    def start(self, function: Callable[[], Awaitable[None]]) -> Callable[[], object]:
        """Start one of the game's coroutines, and return what cancels it."""
        scope = trio.CancelScope()

        @enable_ki_protection
        async def run() -> None:
            with scope, passing_on_interrupts():
                await function()

        self.nursery.start_soon(run)
        return scope.cancel

    def event(self) -> trio.Event | asyncio.Event:
        return trio.Event()

    async def give_way(self) -> None:
        await trio.lowlevel.cancel_shielded_checkpoint()

    def in_trio(self, function: Callable[..., Awaitable[T]]) -> Callable[..., Awaitable[T]]:
        """A trio function in the form in which the game can await it."""
        return function

    async def in_game(self, function: Callable[..., Awaitable[T]], *args: object) -> T:
        """Awaited by a trio task, to run one of the game's coroutines."""
        return await await_game(function, *args)


class _HeldContext(Generic[T]):
    """Keeps a trio context manager entered, in a task of its own, for a host that cannot enter it."""

    def __init__(self, manager: AbstractAsyncContextManager[T]) -> None:
        self.entered: Future[T] = Future()
        self.over = trio.Event()
        self.task = GuestTask(lambda: self._hold(manager))
        self.task.result.add_done_callback(self._pass_on_failure)

    async def _hold(self, manager: AbstractAsyncContextManager[T]) -> None:
        async with manager as value:
            self.entered.set_result(value)
            await self.over.wait()

    def _pass_on_failure(self, result: Future[None]) -> None:
        if not self.entered.done():
            self.entered.set_exception(result.exception())


class PlainLoop(TrioLoop):
    """A synchronous loop. Trio, and the game's coroutines with it, runs only inside `run`."""

    def enter(self, manager: AbstractAsyncContextManager[T]) -> T:
        self._guest = guest = Guest.of_this_thread(None)
        self._held: _HeldContext[Any] | None = None
        try:
            with guest.signals:
                guest.join()
                self._held = held = _HeldContext(manager)
                guest.wait(held.entered, held.task.scope.cancel)
                if threading.current_thread() is threading.main_thread():
                    atexit.register(self.exit)
            return held.entered.result()
        except BaseException:
            self._leave()
            raise

    def exit(self) -> None:
        if self._held is None:
            return
        if in_trio_task():
            raise UsageError("close() was called from inside a tick; set a flag there, and close once tick() returns")
        if (held := self._leave()) is not None:
            held.task.result.result()

    def run(self, function: Callable[[], Awaitable[T]]) -> T:
        return _run_in(self._guest, function)

    def _leave(self) -> "_HeldContext[Any] | None":
        guest = self._guest
        with guest.signals:
            held, self._held = self._held, None
            if held is not None:
                atexit.unregister(self.exit)
                held.over.set()
                try:
                    guest.wait(held.task.result, held.over.set)
                finally:
                    if guest.leave():
                        guest.wait(guest.ended, held.over.set)
        return held


def run_plainly(function: Callable[[], Awaitable[T]]) -> T:
    """Run a trio function to its end, between the ticks of this thread's plain runtimes."""
    if not in_trio_run():
        return trio.run(function)
    return _run_in(Guest.of_this_thread(None), function)


def _run_in(guest: Guest, function: Callable[[], Awaitable[T]]) -> T:
    with guest.signals:
        guest.signals.install()
        task = GuestTask(function)
        guest.wait(task.result, task.scope.cancel)
    return task.result.result()


class AsyncioLoop(TrioLoop):
    @asynccontextmanager
    async def entered(self, manager: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
        self._host = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._guest = guest = Guest.of_this_thread(self._host)
        async with AsyncExitStack() as leaving:
            with guest.signals:
                guest.join()
                held = _HeldContext(manager)
                leaving.push_async_callback(self._leave, held)
            await guest.wait_async(held.entered, held.task.scope.cancel)
            yield held.entered.result()
        held.task.result.result()

    async def _leave(self, held: _HeldContext[Any]) -> None:
        guest = self._guest
        try:
            with guest.signals:
                held.over.set()
        finally:
            try:
                await guest.wait_async(held.task.result, held.over.set)
                await asyncio.gather(*self._tasks, return_exceptions=True)
            finally:
                with guest.signals:
                    was_last = guest.leave()
                if was_last:
                    await guest.wait_async(guest.ended, held.over.set)

    def start(self, function: Callable[[], Awaitable[None]]) -> Callable[[], object]:
        task = asyncio.ensure_future(function(), loop=self._host)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task.cancel

    def event(self) -> asyncio.Event:
        return asyncio.Event()

    async def give_way(self) -> None:
        await asyncio.sleep(0)

    def in_trio(self, function: Callable[..., Awaitable[T]]) -> Callable[..., Awaitable[T]]:
        return partial(self._await_guest, function)

    async def _await_guest(self, function: Callable[..., Awaitable[T]], *args: object) -> T:
        with self._guest.signals:
            self._guest.signals.install()
            task = GuestTask(partial(function, *args))
        await self._guest.wait_async(task.result, task.scope.cancel)
        return task.result.result()

    async def in_game(self, function: Callable[..., Awaitable[T]], *args: object) -> T:
        async def call() -> Any:
            return await function(*args)

        done = trio.Event()
        task: asyncio.Task[T] = self._host.create_task(call())
        task.add_done_callback(lambda _: done.set())
        try:
            await done.wait()
        finally:
            if not task.done():
                task.cancel()
                with trio.CancelScope(shield=True):
                    await done.wait()
        if task.cancelled():
            raise RuntimeError("its asyncio task was cancelled from outside")
        return task.result()
