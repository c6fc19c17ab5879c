"""One trio task for each NPC. It hosts the state machine, and is parked until that has something to consider."""

from collections.abc import Callable
from contextvars import Context, copy_context

import trio
from trio.lowlevel import Abort, Task, current_task, enable_ki_protection, reschedule, wait_task_rescheduled

from retinue.deciding.round import Actor, Round


def _stay_parked(_: object) -> Abort:
    """A round is never cut short, and hosts end only when they are dismissed."""
    return Abort.FAILED


class Hosts:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._tasks: dict[Actor, Task] = {}
        self._work: Callable[[Round], None]
        self._rounds: dict[Actor, Round] = {}
        """Those on which the work has yet to be done."""
        self._waiter: Task
        self._context: Context
        """The tick's. A task's own is that of the tick in which it was started."""
        self._error: BaseException | None = None

    async def run(self, work: Callable[[Round], None], rounds: list[Round]) -> None:
        """Have each NPC's task do the work on its round. Trio runs them in any order."""
        if not rounds:
            return
        self._work, self._waiter, self._context = work, current_task(), copy_context()
        self._rounds = {round.actor: round for round in rounds}
        for actor in self._rounds:
            if (task := self._tasks.get(actor)) is not None:
                reschedule(task)
            else:
                self._nursery.start_soon(self._host, actor, name=str(actor.mind.npc))
        await wait_task_rescheduled(_stay_parked)
        if (error := self._error) is not None:
            self._error = None
            raise error

    def dismiss(self, actor: Actor) -> None:
        """Only between two runs."""
        if (task := self._tasks.pop(actor, None)) is not None:
            reschedule(task)

    def close(self) -> None:
        """Only between two runs."""
        while self._tasks:
            reschedule(self._tasks.popitem()[1])

    @enable_ki_protection
    async def _host(self, actor: Actor) -> None:
        self._tasks[actor] = current_task()
        while (round := self._rounds.pop(actor, None)) is not None:
            try:
                if self._error is None:
                    self._context.copy().run(self._work, round)
            except BaseException as error:  # Ctrl-C, say: the tick raises it, not the nursery
                self._error = error
            del round  # or it would live until the next
            if not self._rounds:
                reschedule(self._waiter)
            if actor.mind.gone:
                del self._tasks[actor]
                return
            await wait_task_rescheduled(_stay_parked)
