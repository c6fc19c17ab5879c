"""The game loop that plays any scenario, storing its world in each tick's own transaction."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from retinue import Journal, JournalError, Ledger, Runtime, UsageError, describe, open_runtime
from retinue.datafiles import Source
from retinue.scenarios.scenario import Ended, Scenario

GAME_PREFIX = "scenario "


class Summary(NamedTuple):
    """`digest` is a hash of the final world and of every command that it carried out."""

    scenario: str
    seed: int
    npcs: int
    ticks: int
    plans: int
    commands: int
    digest: str
    winner: str | None
    ended: Ended


class _Stored(msgspec.Struct):
    npcs: int
    source: Source | None
    world: bytes = b""
    ledger: bytes | None = None
    commands: int = 0
    history: bytes = b""


Onlooker = Callable[[Scenario, Runtime], Awaitable[bool]]
"""Called after each tick. It stops the game by returning False."""


async def play(
    kind: type[Scenario],
    *,
    name: str | None = None,
    ticks: int | None = None,
    npcs: int | None = None,
    source: Source | None = None,
    journal: Journal | None = None,
    onlooker: Onlooker | None = None,
    **options: Any,
) -> Summary:
    """Play up to tick `ticks`, from the start or from where the journal ends. `options` go to `open_runtime`."""
    name = name or kind.__name__
    last_tick = kind.default_ticks if ticks is None else ticks
    game = f"{GAME_PREFIX}{name}"
    if source is not None and not kind.takes_file:
        raise UsageError(f"the scenario {name} takes no file")
    stored = _Stored(kind.default_npcs if npcs is None else npcs, source)
    if source is not None:
        _restore(kind, 0, stored)  # so that a mistake in the file is found before a journal is made
    if journal is not None and journal.path is not None and journal.path.exists() and options.get("resume", True):
        _check_same_game(journal.path, game, npcs, source)
    async with open_runtime(journal, game=game, **{"lockstep": True, "resume": True, **options}) as ai:
        stored = _unpack(ai.game_state) if ai.game_state else stored
        scenario = _restore(kind, ai.seed, stored)
        ledger = Ledger(ai.report, stored.ledger)
        scenario.cast(ai)
        playing = ai.game_state is not None or last_tick > 0  # a stored world has yet to play its last tick
        while playing:
            scenario.sense(ai)
            state = None
            if journal is not None:
                stored.world, stored.ledger = scenario.dump(), ledger.save()
                state = msgspec.msgpack.encode(stored)
                if ai.now % _ticks_per_frame(scenario.npcs) == 0 and (frame := scenario.frame(ai)) is not None:
                    ai.record_frame(frame)
            for command in ledger.admit(await ai.tick(state)):
                order = (ai.now, command.id, command.npc, command.name, command.args, command.cancel)
                stored.history = sha256(stored.history + msgspec.msgpack.encode(order)).digest()
                stored.commands += not command.cancel
                scenario.obey(command)
            for ending in scenario.step():
                ledger.report(*ending)
            playing = (onlooker is None or await onlooker(scenario, ai)) and ai.now < last_tick and not scenario.over
            scenario.story.clear()
        digest = sha256(stored.history + scenario.dump()).hexdigest()
        ended, winner = scenario.verdict()
        return Summary(name, ai.seed, scenario.npcs, ai.now, ai.plans, stored.commands, digest, winner, ended)


def _ticks_per_frame(npcs: int) -> int:
    """Pictures of a crowd would crowd the decisions out of the journal."""
    return 1 if npcs <= 4 else max(4, npcs // 20)


def scenario_in(file: Path, kind: type[Scenario]) -> Scenario:
    """The scenario as it stood at the journal's last tick."""
    about = describe(file)
    if about is None or about.game_state is None:
        return kind(about.seed if about else 0, kind.default_npcs)
    return _restore(kind, about.seed, _unpack(about.game_state))


def options_in(state: bytes) -> tuple[int, Source | None]:
    """The `--npcs` and the `--file` with which a stored game was begun."""
    stored = _unpack(state)
    return stored.npcs, stored.source


def _check_same_game(file: Path, game: str, npcs: int | None, source: Source | None) -> None:
    try:
        about = describe(file)
    except JournalError:  # opening it says what is wrong, or salvages it
        return
    if about is None or about.game != game or about.game_state is None:
        return
    stored = _unpack(about.game_state)
    if npcs not in (None, stored.npcs):
        raise JournalError(f"the journal {file} was played with --npcs {stored.npcs}, not {npcs}")
    if source is not None and (stored.source is None or stored.source.text != source.text):
        raise JournalError(f"the journal {file} was not played with {source.name} as it is now; omit --file to resume")


def _unpack(state: bytes) -> _Stored:
    try:
        return msgspec.msgpack.decode(state, type=_Stored)
    except msgspec.DecodeError as error:
        raise JournalError(f"the world in the journal is not one that a scenario stored: {error}") from None


def _restore(kind: type[Scenario], seed: int, stored: _Stored) -> Scenario:
    scenario = kind(seed, stored.npcs, *([stored.source] if stored.source else []))
    if stored.ledger is not None:
        try:
            scenario.load(stored.world)
        except msgspec.DecodeError as error:
            raise JournalError(f"the world in the journal is not one that {kind.__name__} stored: {error}") from None
    return scenario
