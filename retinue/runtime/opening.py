"""`open_runtime`: finding the state to start from, and putting the parts together."""

from collections.abc import AsyncIterator
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, closing
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, TypeVar

import trio

from retinue.agents.crowd import Crowd
from retinue.agents.inputs import FORMAT, Opened
from retinue.agents.settings import Settings
from retinue.agents.stage import Stage
from retinue.journal.saves import Save
from retinue.journal.writer import Journal, Writer
from retinue.model.errors import DefinitionError, JournalError, UsageError
from retinue.model.values import freeze
from retinue.runtime.dispatch import Dispatcher
from retinue.runtime.hosts import Hosts
from retinue.runtime.intake import Intake
from retinue.runtime.logs import DecisionLogger
from retinue.runtime.loops import AsyncioLoop, PlainLoop, TrioLoop
from retinue.runtime.mishaps import Mishaps
from retinue.runtime.options import Planning, WorkerKind
from retinue.runtime.performers import Performers
from retinue.runtime.runtime import BaseRuntime, Runtime, SyncRuntime
from retinue.runtime.ticker import Ticker

R = TypeVar("R", bound=BaseRuntime)
_MEMORY_TICKS = 1_000


@dataclass
class open_runtime:
    """Start a runtime, or resume the one in `journal` or `save`. The options are listed in docs/runtime.md.

    Enter it with `async with` in trio or asyncio, and with plain `with` in a synchronous loop.
    """

    journal: str | PathLike[str] | Journal | None = None
    _: KW_ONLY
    save: bytes | None = None
    game: str = ""
    seed: int | None = None
    settings: Settings | None = None
    lockstep: bool = False
    plan_delay: int = 1
    workers: WorkerKind | Executor = "process"
    worker_count: int | None = None
    plan_cache: int = 4096
    query_seconds: float = 5
    tick_budget: float | None = None
    world: object = None
    strict: bool = False
    logger: Any = None

    async def __aenter__(self) -> Runtime:
        self._async: AbstractAsyncContextManager[Runtime]
        if trio.lowlevel.in_trio_task():
            self._async = self._open(Runtime, TrioLoop())
        else:
            loop = AsyncioLoop()
            self._async = loop.entered(self._open(Runtime, loop))
        return await self._async.__aenter__()

    async def __aexit__(self, *error: Any) -> bool | None:
        return await self._async.__aexit__(*error)

    def __enter__(self) -> SyncRuntime:
        loop = PlainLoop()
        self._sync: AbstractContextManager[SyncRuntime] = loop.entered(self._open(SyncRuntime, loop))
        return self._sync.__enter__()

    def __exit__(self, *error: Any) -> bool | None:
        return self._sync.__exit__(*error)

    @asynccontextmanager
    async def _open(self, kind: type[R], loop: TrioLoop) -> AsyncIterator[R]:
        planning = Planning(
            self.workers,
            self.worker_count,
            self.lockstep,
            self.plan_delay,
            self.plan_cache,
            self.query_seconds,
            self.tick_budget,
        )
        with closing(Writer(self._journal())) as writer:
            start, recovered = self._starting_point(writer)
            writer.start(None if recovered else start)
            intake = Intake(Stage(start.crowd, self._ask_world))
            intake.stage.feed(Opened(self.settings or Settings(), FORMAT))
            failure: BaseException | None = None
            async with trio.open_nursery() as nursery:
                hosts = Hosts(nursery)
                dispatcher = Dispatcher(start.crowd, planning, nursery, loop.in_game)
                logger, loop.nursery = DecisionLogger(self.logger), nursery
                ticker = Ticker(intake, hosts, dispatcher, writer, logger, self.strict)
                mishaps = Mishaps(logger, self.strict)
                performers = Performers(intake, loop, mishaps)
                ticker.resume_from(start, recovered)
                try:
                    await dispatcher.start()
                    yield kind(ticker, loop, performers, mishaps, start.game_state)
                except BaseException as error:  # raised below, so that the game's error is not wrapped in a group
                    failure = error
                intake.closed = True
                performers.close()
                hosts.close()
                dispatcher.close()
                nursery.cancel_scope.cancel()
            if failure is not None:
                raise failure

    def _journal(self) -> Journal:
        if isinstance(self.journal, Journal):
            return self.journal
        return Journal(keep_ticks=_MEMORY_TICKS) if self.journal is None else Journal(self.journal)

    def _starting_point(self, writer: Writer) -> tuple[Save, bool]:
        """The state to go on from, and whether it was recovered from the journal."""
        game, seed = self.game, self.seed
        if not (seed is None or (type(seed) is int and abs(seed) < 2**63)) or not isinstance(game, str):
            raise DefinitionError(f"seed is a 64-bit integer and game is a string, not {seed!r} and {game!r}")
        if not isinstance(self.settings, Settings | None):
            raise DefinitionError(f"settings takes a Settings, as in Settings(max_trees=9), not {self.settings!r}")
        loaded = None if self.save is None else Save.from_bytes(self.save)
        recovered = writer.recover()
        if loaded is not None and recovered is not None:
            raise JournalError(f"{writer.name} already holds a game; load the save with a new journal, or with none")
        if recovered is not None:
            loaded = Save(recovered.crowd, recovered.game_state)
        if loaded is None:
            return Save(Crowd(seed or 0, freeze(game)), None), False
        source, crowd = writer.name if recovered else "the save", loaded.crowd
        if game != crowd.game:
            raise JournalError(f"{source} is from another game: {crowd.game or 'unnamed'!r}, not {game or 'unnamed'!r}")
        if seed is not None and seed != crowd.seed:
            raise JournalError(f"{source} was played with seed {crowd.seed}, not {seed}")
        return loaded, recovered is not None

    def _ask_world(self, _: object, question: str, args: tuple[Any, ...]) -> Any:
        if self.world is None:
            raise UsageError("the runtime has no world to ask; open it with world=...")
        return getattr(self.world, question)(*args)
