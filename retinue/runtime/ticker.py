"""One tick: decide, commit, and only then let queries and commands leave."""

import time

import trio
from msgspec.structs import replace

from retinue.agents.agent import Agent
from retinue.agents.crowd import Asking, Batch
from retinue.agents.mind import Arrival
from retinue.agents.records.steering import Faulted
from retinue.journal.saves import Save
from retinue.journal.writer import Writer
from retinue.model.commands import Command
from retinue.model.errors import JournalError, NpcError, UsageError
from retinue.runtime.dispatch import Dispatcher
from retinue.runtime.hosts import Hosts
from retinue.runtime.intake import Intake
from retinue.runtime.logs import DecisionLogger
from retinue.runtime.redelivery import deliveries


class Ticker:
    """A tick is unfinished from its first commit until the game has its commands.

    Whatever interrupts it there (a crash, a cancellation, a strict error), the next call finishes the same tick.
    """

    def __init__(
        self, intake: Intake, hosts: Hosts, dispatcher: Dispatcher, writer: Writer, logger: DecisionLogger, strict: bool
    ) -> None:
        self.intake, self.dispatcher, self.writer = intake, dispatcher, writer
        self.crowd = intake.stage.crowd
        self.batches: list[Batch] = []
        """Those of the last tick."""
        self._hosts, self._logger, self._strict = hosts, logger, strict
        self._budget = dispatcher.options.tick_budget
        self._ticking = self._stores_state = False
        self._resubmitted = 0
        self._stopped: BaseException | None = None

    @property
    def starts_a_new_tick(self) -> bool:
        return self.crowd.delivered or self._in_doubt

    def resume_from(self, start: Save, recovered: bool) -> None:
        self._repeated = not self.crowd.delivered
        self._in_doubt = recovered and start.game_state is None
        """Whether the game has yet to show if it played the journal's last tick."""

    async def decide(self, game_state: bytes | None) -> None:
        self._check_can_tick(game_state)
        self._ticking = True
        try:
            await trio.lowlevel.checkpoint()
            self._resubmit()
            if self.crowd.delivered:
                await self._commit(self.crowd.tick + 1, False, game_state)
            if not self.crowd.second:
                await self._commit(self.crowd.tick, True, None)
        finally:
            self._ticking = False

    def deliver(self) -> list[Command]:
        resumed = [agent.mind for agent in self.intake.resumed[: self._resubmitted]]
        commands = deliveries(self.crowd, resumed, self._repeated)
        del self.intake.resumed[: self._resubmitted]
        self._resubmitted = 0
        self.crowd.delivered, self._repeated = True, False
        return commands

    def save(self, game_state: bytes | None) -> Save:
        """It works after a journal has failed, too, which is how a game can be rescued from a full disk."""
        _check_bytes(game_state)
        if self._ticking:
            raise UsageError("a game can be saved only between ticks")
        if not isinstance(self._stopped, JournalError | None):
            raise UsageError(f"{self._stopped!r} cut the last tick short, so only the journal can resume this game")
        self.intake.stage.prepare_partings()
        return Save(replace(self.crowd, delivered=self.crowd.delivered or self._has_moved_on()), game_state)

    def _check_can_tick(self, game_state: bytes | None) -> None:
        _check_bytes(game_state)
        if self._stopped is not None:
            raise JournalError(f"the runtime has stopped, and must be opened again: {self._stopped}")
        if self._ticking:
            raise UsageError("tick() was called while another tick was under way")
        if game_state is None and self._stores_state:
            raise UsageError("pass game_state to every tick or to none, or the world would come back out of step")
        self._stores_state = game_state is not None

    def _has_moved_on(self) -> bool:
        """A game that keeps its own state, and has something new to say, is past the journal's last tick."""
        return self._in_doubt and self.intake.has_news

    def _resubmit(self) -> None:
        if self._has_moved_on():
            self.crowd.delivered, self._repeated = True, False
        self._in_doubt = False
        for agent in self.intake.resumed[self._resubmitted :]:
            answered = {news.query for news in agent.mind.inbox if isinstance(news, Arrival)}
            for mode, active in agent.mind.active.items():
                if active.query is not None and active.query.id not in answered:
                    self.dispatcher.submit(agent, mode)
        self._resubmitted = len(self.intake.resumed)
        self.dispatcher.flush()

    async def _commit(self, tick: int, second: bool, game_state: bytes | None) -> None:
        arrivals = await self.dispatcher.collect(tick, second)
        if second and not arrivals:
            return
        stage = self.intake.stage
        for arrival in arrivals:
            stage.feed(arrival)
        self.intake.busy = True
        agents: list[Agent] = []
        try:
            deadline = time.perf_counter() + (self._budget or 0)
            for wave in stage.waves(tick, second, (lambda: time.perf_counter() < deadline) if self._budget else None):
                for work, rounds in stage.decide(wave):
                    await self._hosts.run(work, rounds)
                agents += wave
            batch, aftermath = stage.finish()
            decided = time.perf_counter()
            self.writer.commit(batch, self.crowd, aftermath.told, game_state)
        except BaseException as error:  # the minds are now ahead of the journal
            self._stopped = error
            raise
        finally:
            self.intake.release()
        counters = self.dispatcher.counters
        counters.awake = counters.awake if second else len(agents)
        counters.commit_time = counters.commit_time * second + time.perf_counter() - decided
        self.batches = [*self.batches, batch] if second else [batch]
        counters.stale_candidates += aftermath.stale
        self._dispatch(aftermath.queries)
        self._logger.write(batch, aftermath.troubled)
        if aftermath.troubled:
            self._raise_faults(batch, agents)

    def _dispatch(self, queries: list[Asking]) -> None:
        agents = self.intake.stage.agents
        for asking in queries:
            self.dispatcher.submit(agents[asking.instance], asking.mode)
        self.dispatcher.flush()

    def _raise_faults(self, batch: Batch, agents: list[Agent]) -> None:
        causes = {agent.mind.instance: agent.error for agent in agents if agent.error is not None}
        for agent in agents:
            agent.error = None
        for record in batch.records if self._strict else ():
            for entry in record.entries:
                if isinstance(entry, Faulted):
                    cause = causes.get(record.instance)
                    raise NpcError(
                        f"{record.npc}: {entry}" + ("" if cause else f"\n{entry.traceback}".rstrip())
                    ) from cause


def _check_bytes(game_state: object) -> None:
    if not isinstance(game_state, bytes | None):
        raise UsageError(f"game_state is bytes, not a {type(game_state).__name__}; encode it first, as JSON say")
