"""`Runtime`: the object that a game calls once a frame."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from types import MappingProxyType
from typing import Any

import msgspec
import trio

from retinue.agents.agent import Agent
from retinue.agents.crowd import Batch
from retinue.agents.inputs import Registered
from retinue.agents.machine import Machine
from retinue.agents.mind import Arrival
from retinue.agents.records.planning import Queried
from retinue.agents.records.steering import Faulted
from retinue.journal.log import Decision, decisions_in
from retinue.journal.saves import Save
from retinue.journal.writer import Writer
from retinue.model.commands import Command, Outcome
from retinue.model.errors import JournalError, NpcError, UsageError
from retinue.model.values import freeze
from retinue.runtime.dispatch import Dispatcher
from retinue.runtime.hosts import Hosts
from retinue.runtime.intake import Intake
from retinue.runtime.logs import DecisionLogger
from retinue.runtime.npc import Npc
from retinue.runtime.redelivery import deliveries
from retinue.runtime.roster import Roster


class Runtime:
    """Made by `open_runtime`. A tick decides, commits, and only then lets queries and commands leave."""

    def __init__(
        self,
        start: Save,
        recovered: bool,
        intake: Intake,
        hosts: Hosts,
        dispatcher: Dispatcher,
        writer: Writer,
        logger: DecisionLogger,
        strict: bool,
    ) -> None:
        self.game_state = start.game_state
        """What the game stored with the journal's last tick, or in the save; None in a new game."""
        self._crowd, self._stage, self._intake = start.crowd, intake.stage, intake
        self._hosts, self._dispatcher, self._writer, self._logger = hosts, dispatcher, writer, logger
        self._roster = Roster(intake)
        self._strict = strict
        self._recovered = recovered
        self._unfinished = self._repeated = start.unfinished
        self._stores_state = False
        self._resubmitted = 0
        self._batches: list[Batch] = []
        self._ticking = False
        self._stopped: BaseException | None = None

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

    def spawn(self, npc: str, machine: Machine, /, facts: Mapping[Any, object] | None = None, **named: object) -> Npc:
        """Add an NPC with these initial facts. A stored NPC of that id wakes instead, with the facts that it had."""
        if not isinstance(machine, Machine):
            raise UsageError(f"spawn takes a Machine, as in Machine(Mode(...)), not {machine!r}")
        self._dispatcher.admit(machine)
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

    async def tick(self, game_state: bytes | None = None) -> list[Command]:
        """Let the NPCs with news decide, and return their orders. `game_state` is committed with the decisions."""
        self._check_can_tick(game_state)
        self._ticking = True
        try:
            await trio.lowlevel.checkpoint()
            self._resume()
            if not self._unfinished:
                await self._commit(self.now + 1, False, game_state)
            if not self._crowd.second:
                await self._commit(self.now, True, None)
            return self._deliver()
        finally:
            self._ticking = False

    def save(self, game_state: bytes | None = None) -> bytes:
        """Everything that is needed to go on from here, for `open_runtime(save=...)`."""
        _check_bytes(game_state)
        if self._ticking or not isinstance(self._stopped, JournalError | None):
            raise UsageError("a game can be saved only between ticks")
        return Save(self._crowd, game_state, self._unfinished or self._repeats_last_tick()).to_bytes()

    @property
    def decided(self) -> list[Decision]:
        """The decisions of the last tick."""
        return list(decisions_in(self._batches))

    def decisions(self, npc: str | None = None) -> Iterator[Decision]:
        """The decisions that the journal holds, in order."""
        return decisions_in(self._writer.reader().batches(), npc)

    def _check_can_tick(self, game_state: bytes | None) -> None:
        _check_bytes(game_state)
        if self._stopped is not None:
            raise JournalError(f"the runtime has stopped, and must be opened again: {self._stopped}")
        if self._ticking or self._intake.closed:
            raise UsageError("tick() is called by one task at a time, inside the runtime's `with` block")
        if game_state is None and self._stores_state:
            raise UsageError("pass game_state to every tick or to none, or the world would come back out of step")
        self._stores_state = game_state is not None

    def _repeats_last_tick(self) -> bool:
        """A game whose own state was stored, or which has nothing new to say, has yet to play the last tick."""
        return self._recovered and (self.game_state is not None or not self._intake.has_news)

    def _resume(self) -> None:
        if self._repeats_last_tick():
            self._unfinished = self._repeated = True
        self._recovered = False
        for agent in self._roster.resumed[self._resubmitted :]:
            answered = {news.mode for news in agent.mind.inbox if isinstance(news, Arrival)}
            for mode in agent.mind.active:
                if mode not in answered:
                    self._dispatcher.submit(agent, mode)
        self._resubmitted = len(self._roster.resumed)
        self._dispatcher.flush()

    async def _commit(self, tick: int, second: bool, game_state: bytes | None) -> None:
        arrivals = await self._dispatcher.collect(tick, second)
        if second and not arrivals:
            return
        stage = self._stage
        for arrival in arrivals:
            stage.feed(arrival)
        self._intake.busy = self._unfinished = True
        try:
            agents = stage.begin(tick, second)
            for group in ([agent] for agent in agents) if stage.contended else [agents]:
                await self._hosts.run(group)
            batch = stage.finish()
            self._writer.commit(batch, self._crowd, game_state)
        except BaseException as error:  # the minds are now ahead of the journal
            self._stopped = error
            raise
        finally:
            self._intake.release()
        self._batches = [*self._batches, batch] if second else [batch]
        self._dispatch(batch)
        self._logger.write(batch)
        self._raise_faults(batch, agents)

    def _dispatch(self, batch: Batch) -> None:
        agents = self._stage.agents
        for record in batch.records:
            for entry in record.entries:
                if type(entry) is Queried and (agent := agents.get(record.instance)) is not None:
                    active = agent.mind.active.get(entry.mode)
                    if active is not None and active.query is not None and active.query.id == entry.query:
                        self._dispatcher.submit(agent, entry.mode)
        self._dispatcher.flush()

    def _raise_faults(self, batch: Batch, agents: list[Agent]) -> None:
        causes = {agent.mind.instance: agent.error for agent in agents if agent.error is not None}
        for agent in agents if causes else ():
            agent.error = None
        for record in batch.records if self._strict else ():
            for entry in record.entries:
                if isinstance(entry, Faulted):
                    cause = causes.get(record.instance)
                    raise NpcError(f"{record.npc}: {entry}" + ("" if cause else f"\n{entry.traceback}")) from cause

    def _deliver(self) -> list[Command]:
        resumed = [agent.mind for agent in self._roster.resumed[: self._resubmitted]]
        commands = deliveries(self._crowd, resumed, self._repeated)
        del self._roster.resumed[: self._resubmitted]
        self._resubmitted = 0
        self._unfinished = self._repeated = False
        return commands


def _check_bytes(game_state: object) -> None:
    if not isinstance(game_state, bytes | None):
        raise UsageError(f"game_state is bytes, not a {type(game_state).__name__}; encode it first, as JSON say")
