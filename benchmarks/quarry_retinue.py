"""The quarry played by Retinue, through its public API."""

import contextlib
from operator import itemgetter

from quarry import START, make_domain

from retinue import Fact, Machine, Mode, On, Outcome, open_runtime
from retinue.planners import Htn


def make_machine():
    facts = {name: Fact(name, value) for name, value in START.items()}
    planner = Htn(make_domain(), facts=facts.values())
    return Machine(
        Mode("work", manual=True, tasks=[("work", facts["job"])], planner=planner, on=[On("hired", "work")]),
        Mode("idle", safe=True, on=[On("hired", "work")]),
    )


class Crew:
    def __init__(self, game, ai, observe_all):
        self.game, self.ai, self._observe_all = game, ai, observe_all
        machine = make_machine()
        self.ids = list(range(len(game.workers)))
        self.npcs = [ai.spawn(npc, machine) for npc in self.ids]

    @property
    def plans(self):
        return self.ai.plans

    @property
    def backlog(self):
        return self.ai.counters.queue_depth

    async def tick(self, ended, hired):
        ai, npcs = self.ai, self.npcs
        if self._observe_all:
            for fact in START:  # the game keeps rows, so making the columns is part of the tick
                ai.observe(fact, self.ids, map(itemgetter(fact), self.game.workers))
        for npc, command, changes in ended:
            if not self._observe_all:
                npcs[npc].observe(changes)
            ai.report(command, Outcome.SUCCEEDED)
        for npc, changes in hired:
            if not self._observe_all:
                npcs[npc].observe(changes)
            npcs[npc].send("hired")
        for command in await ai.tick():
            if command.cancel:
                ai.report(command, Outcome.CANCELLED)
            else:
                self.game.start(command.npc, command.name, command.args, command.id)


@contextlib.asynccontextmanager
async def open_crew(game, journal, observe_all=False, **options):
    async with open_runtime(journal, **options) as ai:
        yield Crew(game, ai, observe_all)
