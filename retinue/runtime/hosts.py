"""One trio task for each NPC, parked until it has news."""

import types
from collections.abc import Generator, Sequence

import outcome
import trio
from trio.lowlevel import Abort, Task, current_task, reschedule, wait_task_rescheduled

from retinue.agents.agent import Agent
from retinue.agents.stage import Stage


def _stay_parked(_: object) -> Abort:
    """A round is never cut short, and hosts end only when they are dismissed."""
    return Abort.FAILED


class Hosts:
    def __init__(self, stage: Stage, nursery: trio.Nursery) -> None:
        self._stage, self._nursery = stage, nursery
        self._parked: dict[Agent, Task] = {}
        self._running = 0
        self._waiter: Task | None = None
        self._error: BaseException | None = None
        self._closed = False
        # Each await would leave objects alive until the NPC's next news, and in a crowd those bring on full
        # collections. So what `wait_task_rescheduled` says to trio, and trio's reply, are made once and reused.
        self._park = wait_task_rescheduled(_stay_parked).send(None)
        self._wake = outcome.Value(None)

    async def run(self, agents: Sequence[Agent]) -> None:
        """Have each agent's task decide a round. Trio runs them in any order."""
        if not agents:
            return
        self._running, self._waiter = len(agents), current_task()
        for agent in agents:
            if (task := self._parked.pop(agent, None)) is not None:
                reschedule(task, self._wake)
            else:
                self._nursery.start_soon(self._host, agent, name=agent.mind.npc)
        await wait_task_rescheduled(_stay_parked)
        if (error := self._error) is not None:
            self._error = None
            raise error

    def close(self) -> None:
        self._closed = True
        while self._parked:
            reschedule(self._parked.popitem()[1])

    async def _host(self, agent: Agent) -> None:
        await self._live(agent, current_task())

    @types.coroutine
    def _live(self, agent: Agent, task: Task) -> Generator[object, object, None]:
        while not self._closed:
            try:
                self._stage.decide(agent)
            except BaseException as error:  # Ctrl-C, say: the tick raises it, not the nursery
                self._error = error
            self._running -= 1
            if not self._running and self._waiter is not None:
                reschedule(self._waiter)
            if agent.mind.gone:
                return
            self._parked[agent] = task
            yield self._park
