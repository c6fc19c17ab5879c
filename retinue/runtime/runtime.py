"""`Runtime`: the object that a game calls once a frame."""

from collections.abc import Iterator, Mapping
from functools import partial
from hashlib import sha256
from types import MappingProxyType
from typing import Any

import msgspec

from retinue.agents.inputs import Registered
from retinue.agents.machine import Machine
from retinue.journal.log import Decision, decisions_in
from retinue.model.commands import Command, Outcome
from retinue.model.errors import UsageError
from retinue.model.values import freeze
from retinue.runtime.loops import PlainLoop, TrioLoop
from retinue.runtime.npc import Npc
from retinue.runtime.ticker import Ticker


class BaseRuntime:
    """All but `tick`, which is awaited in some loops and called in others. Made by `open_runtime`."""

    def __init__(self, ticker: Ticker, loop: TrioLoop, game_state: bytes | None) -> None:
        self.game_state = game_state
        """What the game stored with the journal's last tick, or in the save; None in a new game."""
        self._ticker, self._loop = ticker, loop
        self._crowd, self._intake, self._roster = ticker.crowd, ticker.intake, ticker.roster

    @property
    def now(self) -> int:
        """The last tick that was committed."""
        return self._crowd.tick

    @property
    def seed(self) -> int:
        return self._crowd.seed

    @property
    def plans(self) -> int:
        """How many plans have been adopted since the game began."""
        return self._crowd.plans

    @property
    def npcs(self) -> Mapping[str, Npc]:
        return MappingProxyType(self._roster.npcs)

    @property
    def dormant(self) -> tuple[str, ...]:
        """The stored NPCs that have not been spawned again."""
        return tuple(self._roster.dormant)

    @property
    def decided(self) -> list[Decision]:
        """The decisions of the last tick."""
        return list(decisions_in(self._ticker.batches))

    def decisions(self, npc: str | None = None) -> Iterator[Decision]:
        """The decisions that the journal holds, in order."""
        self._intake.check_open()
        return decisions_in(self._ticker.writer.reader().batches(), npc)

    def spawn(self, npc: str, machine: Machine, /, facts: Mapping[Any, object] | None = None, **named: object) -> Npc:
        """Add an NPC with these initial facts. A stored NPC of that id wakes instead, with the facts that it had."""
        if not isinstance(machine, Machine):
            raise UsageError(f"spawn takes a Machine, as in Machine(Mode(...)), not {machine!r}")
        self._ticker.dispatcher.admit(machine)
        return self._roster.spawn(npc, machine, {**(facts or {}), **named})

    def remove(self, npc: str) -> None:
        """Remove an NPC, awake or dormant."""
        self._roster.remove(npc)

    def register(self, data: object) -> str:
        """Store large static data once. A fact that holds the returned hash reads as the data itself."""
        frozen = freeze(data)
        handle = f"static:{sha256(msgspec.msgpack.encode(frozen)).hexdigest()[:32]}"
        if handle not in self._crowd.statics:
            self._intake.feed(Registered(handle, frozen))
        return handle

    def report(self, command: Command | str, outcome: Outcome, reason: str = "") -> None:
        """Say how a command ended. A cancelled one needs a report too, once its clean-up is over."""
        self._intake.report(command, outcome, reason)

    def save(self, game_state: bytes | None = None) -> bytes:
        """Everything that is needed to go on from here, for `open_runtime(save=...)`."""
        return self._ticker.save(game_state).to_bytes()


class Runtime(BaseRuntime):
    async def tick(self, game_state: bytes | None = None) -> list[Command]:
        """Let the NPCs with news decide, and return their orders. `game_state` is committed with the decisions."""
        self._intake.check_open()
        await self._loop.in_trio(partial(self._ticker.decide, game_state))
        return self._ticker.deliver()


class SyncRuntime(BaseRuntime):
    _loop: PlainLoop

    def tick(self, game_state: bytes | None = None) -> list[Command]:
        """As `Runtime.tick`, for a loop with no `await`."""
        self._intake.check_open()
        self._loop.run(partial(self._ticker.decide, game_state))
        return self._ticker.deliver()
