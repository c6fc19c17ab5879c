"""`open_runtime`: finding the state to start from, and putting the parts together."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from os import PathLike
from typing import Any

import trio

from retinue.agents.agent import Oracle
from retinue.agents.crowd import Crowd
from retinue.agents.inputs import Opened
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
from retinue.runtime.options import Planning, WorkerKind
from retinue.runtime.runtime import Runtime

_MEMORY_TICKS = 1_000


@asynccontextmanager
async def open_runtime(
    journal: str | PathLike[str] | Journal | None = None,
    *,
    save: bytes | None = None,
    game: str | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    lockstep: bool = False,
    plan_delay: int = 1,
    workers: WorkerKind = "process",
    worker_count: int | None = None,
    plan_cache: int = 4096,
    query_seconds: float = 5,
    world: object = None,
    strict: bool = False,
    logger: Any = None,
) -> AsyncIterator[Runtime]:
    """Start a runtime, or resume the one in `journal` or `save`. The options are listed in docs/runtime.md."""
    planning = Planning(workers, worker_count, lockstep, plan_delay, plan_cache, query_seconds)
    if not isinstance(journal, Journal):
        journal = Journal(keep_ticks=_MEMORY_TICKS) if journal is None else Journal(journal)
    with closing(Writer(journal)) as writer:
        start, recovered = _starting_point(writer, save, game, seed)
        writer.start(None if recovered else start.crowd)
        intake = Intake(Stage(start.crowd, _oracle(world)))
        intake.stage.feed(Opened(settings or Settings()))
        failure: BaseException | None = None
        async with trio.open_nursery() as nursery:
            hosts = Hosts(intake.stage, nursery)
            dispatcher = Dispatcher(start.crowd, planning, nursery, _call_in_trio)
            try:
                await dispatcher.start()
                yield Runtime(start, recovered, intake, hosts, dispatcher, writer, DecisionLogger(logger), strict)
            except BaseException as error:  # raised below, so that the game's error is not wrapped in a group
                failure = error
            intake.closed = True
            hosts.close()
            dispatcher.close()
            nursery.cancel_scope.cancel()
        if failure is not None:
            raise failure


def _starting_point(writer: Writer, save: bytes | None, game: str | None, seed: int | None) -> tuple[Save, bool]:
    if not (seed is None or (type(seed) is int and abs(seed) < 2**63)) or not isinstance(game, str | None):
        raise DefinitionError(f"seed is a 64-bit integer and game is a string, not {seed!r} and {game!r}")
    loaded = None if save is None else Save.from_bytes(save)
    recovered = writer.recover()
    if loaded is not None and recovered is not None:
        raise JournalError(f"{writer.name} already holds a game; load the save with a new journal, or with none")
    if recovered is not None:
        loaded = Save(recovered.crowd, recovered.game_state, unfinished=False)
    if loaded is None:
        return Save(Crowd(seed or 0, freeze(game or "")), None, unfinished=False), False
    source, crowd = writer.name if recovered else "the save", loaded.crowd
    if game is not None and game != crowd.game:
        raise JournalError(f"{source} is from another game: {crowd.game or 'an unnamed one'!r}, not {game!r}")
    if seed is not None and seed != crowd.seed:
        raise JournalError(f"{source} was played with seed {crowd.seed}, not {seed}")
    return loaded, recovered is not None


def _oracle(world: object) -> Oracle:
    def ask(_: object, question: str, args: tuple[Any, ...]) -> Any:
        if world is None:
            raise UsageError("the runtime has no world to ask; open it with world=...")
        return getattr(world, question)(*args)

    return ask


async def _call_in_trio(function: Callable[..., Awaitable[Any]], *args: object) -> Any:
    return await function(*args)
