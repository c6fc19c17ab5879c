"""The three kinds of game loop, and how calls cross between each and trio."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any, Generic, TypeVar

import trio

from retinue.runtime.guest import Errand, Guest

T = TypeVar("T")


class TrioLoop:
    nursery: trio.Nursery

    def start(self, function: Callable[[], Awaitable[None]]) -> Callable[[], object]:
        """Start one of the game's coroutines, and return what cancels it."""
        scope = trio.CancelScope()

        async def run() -> None:
            with scope:
                await function()

        self.nursery.start_soon(run)
        return scope.cancel

    def event(self) -> trio.Event | asyncio.Event:
        return trio.Event()

    async def give_way(self) -> None:
        await trio.lowlevel.cancel_shielded_checkpoint()

    async def in_trio(self, function: Callable[[], Awaitable[T]]) -> T:
        """Awaited by the game."""
        return await function()

    async def in_game(self, function: Callable[..., Awaitable[T]], *args: object) -> T:
        """Awaited by a trio task, to run one of the game's coroutines."""
        return await function(*args)


class _Tenancy(Generic[T]):
    """Keeps a trio context manager entered, in a task of its own, for a host that cannot enter it."""

    def __init__(self, manager: AbstractAsyncContextManager[T]) -> None:
        self.entered: Future[T] = Future()
        self.over = trio.Event()
        self.errand = Errand(lambda: self._hold(manager))
        self.errand.result.add_done_callback(self._pass_on_failure)

    async def _hold(self, manager: AbstractAsyncContextManager[T]) -> None:
        async with manager as value:
            self.entered.set_result(value)
            await self.over.wait()

    def _pass_on_failure(self, result: Future[None]) -> None:
        if not self.entered.done():
            self.entered.set_exception(result.exception())


class PlainLoop(TrioLoop):
    """A synchronous loop. Trio, and the game's coroutines with it, runs only inside `run`."""

    @contextmanager
    def entered(self, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
        self._guest = guest = Guest.join(None)
        tenancy = _Tenancy(manager)
        try:
            guest.wait(tenancy.entered, tenancy.errand.scope.cancel)
            yield tenancy.entered.result()
        finally:
            tenancy.over.set()
            try:
                guest.wait(tenancy.errand.result, tenancy.over.set)
            finally:
                if guest.leave():
                    guest.wait(guest.ended, tenancy.over.set)
        tenancy.errand.result.result()

    def run(self, function: Callable[[], Awaitable[T]]) -> T:
        errand = Errand(function)
        self._guest.wait(errand.result, errand.scope.cancel)
        return errand.result.result()


class AsyncioLoop(TrioLoop):
    @asynccontextmanager
    async def entered(self, manager: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
        self._host = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._guest = guest = Guest.join(self._host)
        tenancy = _Tenancy(manager)
        try:
            await guest.wait_async(tenancy.entered, tenancy.errand.scope.cancel)
            yield tenancy.entered.result()
        finally:
            tenancy.over.set()
            try:
                await guest.wait_async(tenancy.errand.result, tenancy.over.set)
                await asyncio.gather(*self._tasks, return_exceptions=True)
            finally:
                if guest.leave():
                    await guest.wait_async(guest.ended, tenancy.over.set)
        tenancy.errand.result.result()

    def start(self, function: Callable[[], Awaitable[None]]) -> Callable[[], object]:
        task = asyncio.ensure_future(function(), loop=self._host)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task.cancel

    def event(self) -> asyncio.Event:
        return asyncio.Event()

    async def give_way(self) -> None:
        await asyncio.sleep(0)

    async def in_trio(self, function: Callable[[], Awaitable[T]]) -> T:
        errand = Errand(function)
        await self._guest.wait_async(errand.result, errand.scope.cancel)
        return errand.result.result()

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
