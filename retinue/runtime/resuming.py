"""Choosing the state that a runtime starts from: a journal's, a save's, or a new game's."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

from retinue.journal.reader import Recovered
from retinue.journal.saves import Save
from retinue.journal.writer import Writer
from retinue.model.errors import DefinitionError, JournalError
from retinue.model.packing import pack
from retinue.model.values import freeze_name, plain_number
from retinue.planners.results import Plan
from retinue.runtime.logs import DecisionLogger
from retinue.state.crowd import Crowd

Resume: TypeAlias = bool | Literal["salvage"] | None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Decoding makes millions of objects and no cycles. Looking for some would take longer than all the rest."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def find_start(
    writer: Writer, save: bytes | None, game: str, seed: int | None, resume: Resume, logger: DecisionLogger
) -> tuple[Save, Recovered | None]:
    """Start the writer on that state. The second result is what its journal held, if it held a game."""
    seed = plain_number(seed)
    if not (seed is None or (type(seed) is int and abs(seed) < 2**63)) or not isinstance(game, str):
        raise DefinitionError(f"seed is a 64-bit integer and game is a string, not {seed!r} and {game!r}")
    if not isinstance(resume, bool | None) and resume != "salvage":
        raise DefinitionError(f'resume is True, False or "salvage", not {resume!r}')
    start = Save(Crowd(seed or 0, freeze_name(game)), None) if save is None else Save.from_bytes(save)
    _check_same_game("the save", start.crowd, game, seed)
    if resume is False:
        writer.set_aside()
    if (recovered := writer.recover(salvaging=resume == "salvage")) is not None:
        if save is not None:
            raise JournalError(
                f"{writer.name} already holds a game; load the save with a new journal, with none, or with resume=False"
            )
        start = Save(recovered.crowd, recovered.game_state)
        _check_same_game(writer.name, start.crowd, game, seed)
        if resume is None:
            _check_has_world(writer.name, recovered)
    if writer.torn is not None:
        text = f"{writer.name} had reached tick {writer.torn.tick}, but the end of its -wal file never reached the disk"
        logger.warn("torn", None, start.crowd.tick, text)
    writer.start(None if recovered else start)
    _share_equal_plans(start.crowd)
    return start, recovered


def _share_equal_plans(crowd: Crowd) -> None:
    """As the plan cache did before they were stored. NPCs that share a plan share one tree."""
    known: dict[bytes, Plan] = {}  # by their stored form, in which 1 is not True
    for mind in crowd.minds.values():
        for active in mind.active.values():
            if type(plan := active.plan) is Plan:
                active.plan = known.setdefault(pack(plan), plan)


def _check_same_game(source: str, crowd: Crowd, game: str, seed: int | None) -> None:
    if game != crowd.game:
        raise JournalError(f"{source} is from another game: {crowd.game or 'unnamed'!r}, not {game or 'unnamed'!r}")
    if seed is not None and seed != crowd.seed:
        raise JournalError(f"{source} was played with seed {crowd.seed}, not {seed}")


def _check_has_world(name: str, recovered: Recovered) -> None:
    """Old minds in a new world would go wrong in silence, and only the game knows which world it has."""
    if recovered.game_state is None and (recovered.serial or recovered.crowd.minds or recovered.unticked):
        raise JournalError(
            f"{name} holds a game at tick {recovered.crowd.tick}, but not its world. If your game has restored that "
            "world, pass resume=True to go on. To start afresh, pass resume=False, which keeps the old file aside"
        )
