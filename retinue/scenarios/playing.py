"""The game loop that plays any scenario, storing its world in each tick's own transaction."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from retinue import Journal, JournalError, Ledger, Runtime, open_runtime
from retinue.scenarios.scenario import Scenario


class Summary(NamedTuple):
    """`digest` is a hash of the final world and of every command that it carried out."""

    scenario: str
    seed: int
    npcs: int
    ticks: int
    plans: int
    commands: int
    digest: str


class _Stored(msgspec.Struct):
    npcs: int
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
    journal: Journal | None = None,
    onlooker: Onlooker | None = None,
    **options: Any,
) -> Summary:
    """Play up to tick `ticks`, from the start or from where the journal ends. `options` go to `open_runtime`."""
    name = name or kind.__name__
    last_tick = kind.default_ticks if ticks is None else ticks
    async with open_runtime(journal, game=name, **{"lockstep": True, **options}) as ai:
        scenario, stored = restore(kind, ai.seed, npcs, ai.game_state)
        ledger = Ledger(ai.report, stored.ledger)
        scenario.cast(ai)
        playing = ai.game_state is not None or last_tick > 0  # a stored world has yet to play its last tick
        while playing:
            scenario.sense(ai)
            state = None
            if journal is not None:
                stored.world, stored.ledger = scenario.dump(), ledger.save()
                state = msgspec.msgpack.encode(stored)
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
        return Summary(name, ai.seed, scenario.npcs, ai.now, ai.plans, stored.commands, digest)


def restore(kind: type[Scenario], seed: int, npcs: int | None, state: bytes | None) -> tuple[Scenario, _Stored]:
    if state is None:
        stored = _Stored(kind.default_npcs if npcs is None else npcs)
        return kind(seed, stored.npcs), stored
    try:
        stored = msgspec.msgpack.decode(state, type=_Stored)
        scenario = kind(seed, stored.npcs)
        scenario.load(stored.world)
    except msgspec.DecodeError as error:
        raise JournalError(f"the world in the journal is not one that this scenario stored: {error}") from None
    if npcs not in (None, stored.npcs):
        raise JournalError(f"the journal was played with --npcs {stored.npcs}, not {npcs}")
    return scenario, stored
