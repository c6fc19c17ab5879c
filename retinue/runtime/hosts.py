"""One trio task for each NPC. It hosts the state machine, and is parked until that has something to consider."""

import types
from collections.abc import Callable, Generator

import outcome
import trio
from trio.lowlevel import Abort, Task, current_task, reschedule, wait_task_rescheduled

from retinue.agents.agent import Agent
from retinue.agents.round import Round


def _stay_parked(_: object) -> Abort:
    """A round is never cut short, and hosts end only when they are dismissed."""
    return Abort.FAILED


class Hosts:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._tasks: dict[Agent, Task] = {}
        self._work: Callable[[Round], None]
        self._rounds: dict[Agent, Round] = {}
        """Those on which the work has yet to be done."""
        self._waiter: Task
        self._error: BaseException | None = None
        self._closed = False
        # Each await would leave objects alive until the NPC's next news, and in a crowd those bring on full
        # collections. So what `wait_task_rescheduled` says to trio, and trio's reply, are made once and reused.
        self._park = wait_task_rescheduled(_stay_parked).send(None)
        self._wake = outcome.Value(None)

    async def run(self, work: Callable[[Round], None], rounds: list[Round]) -> None:
        """Have each NPC's task do the work on its round. Trio runs them in any order."""
        if not rounds:
            return
        self._work, self._waiter = work, current_task()
        self._rounds = {round.agent: round for round in rounds}
        for agent in self._rounds:
            if (task := self._tasks.get(agent)) is not None:
                reschedule(task, self._wake)
            else:
                self._nursery.start_soon(self._host, agent, name=agent.mind.npc)
        await wait_task_rescheduled(_stay_parked)
        if (error := self._error) is not None:
            self._error = None
            raise error

    def close(self) -> None:
        self._closed = True
        while self._tasks:
            agent, task = self._tasks.popitem()
            if agent not in self._rounds:  # or it is awake already
                reschedule(task, self._wake)

    async def _host(self, agent: Agent) -> None:
        self._tasks[agent] = current_task()
        await self._live(agent)
        self._tasks.pop(agent, None)

    @types.coroutine
    def _live(self, agent: Agent) -> Generator[object, object, None]:
        while (round := self._rounds.pop(agent, None)) is not None:
            try:
                self._work(round)
            except BaseException as error:  # Ctrl-C, say: the tick raises it, not the nursery
                self._error = error
            del round  # or it would live until the next
            if not self._rounds:
                reschedule(self._waiter)
            if agent.mind.gone or self._closed:
                return
            yield self._park
