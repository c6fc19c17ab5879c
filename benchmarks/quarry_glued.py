"""The baseline: trio, transitions, GTPyhop and py_trees glued together, as a game would without Retinue.

It is driven by events: an NPC's task stays parked, and its tree unticked, until it has a new job or a step has ended.
All NPCs share one state machine, and read the world directly. There is no journal.
"""

import contextlib

import trio
import trio.testing
from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Sequence
from quarry import effect_of, gtpyhop, make_domain
from transitions.extensions import HierarchicalMachine
from trio.lowlevel import Abort, current_task, reschedule, wait_task_rescheduled

STATES = ["idle", {"name": "work", "children": ["planning", "acting"], "initial": "planning"}]
TRANSITIONS = [["hire", ["idle", "work"], "work"], ["adopt", "work_planning", "work_acting"], ["rest", "work", "idle"]]


class Leaf(Behaviour):
    def __init__(self, brain, name, *args):
        super().__init__(name)
        self.brain, self.args, self.ended = brain, args, False

    def initialise(self):
        self.brain.game.start(self.brain.npc, self.name, self.args, self)

    def update(self):
        if not self.ended:
            return Status.RUNNING
        fact, value = effect_of(self.name, self.args)
        return Status.SUCCESS if self.brain.facts[fact] == value else Status.FAILURE


class Brain:
    def __init__(self, game, npc):
        self.game, self.npc, self.facts = game, npc, game.workers[npc]
        self.tree, self.hired, self.plans = None, False, 0

    def think(self):
        if self.hired:
            self.hired = False
            self.hire()
        if self.state == "work_planning":
            plan = gtpyhop.find_plan(gtpyhop.State("now", **self.facts), [("work", self.facts["job"])])
            self.tree = Sequence("plan", memory=True, children=[Leaf(self, *step) for step in plan])
            self.plans += 1
            self.adopt()
        if self.state == "work_acting":
            self.tree.tick_once()
            if self.tree.status is not Status.RUNNING:
                self.tree = None
                self.rest()


async def park():
    await wait_task_rescheduled(lambda _: Abort.SUCCEEDED)


class Glued:
    backlog = 0

    def __init__(self, game):
        make_domain()
        gtpyhop.set_recursive_planning("iterative_dfs_backtracking")
        log = gtpyhop.get_logger("gtpyhop_global")
        log.remove_handler(log.structured_handler)  # or it would keep a line for every step of every search
        self.brains = [Brain(game, npc) for npc in range(len(game.workers))]
        HierarchicalMachine(self.brains, states=STATES, transitions=TRANSITIONS, initial="idle", auto_transitions=False)
        self._tasks, self._thinking, self._ticker = {}, set(), None

    @property
    def plans(self):
        return sum(brain.plans for brain in self.brains)

    async def live(self, brain):
        self._tasks[brain.npc] = current_task()
        while True:
            await park()
            brain.think()
            self._thinking.remove(brain.npc)
            if not self._thinking:
                reschedule(self._ticker)

    async def tick(self, ended, hired):
        for npc, leaf, _ in ended:
            leaf.ended = True
            self._thinking.add(npc)
        for npc, _ in hired:
            self.brains[npc].hired = True
            self._thinking.add(npc)
        if self._thinking:
            self._ticker = current_task()
            for npc in self._thinking:
                reschedule(self._tasks[npc])
            await park()


@contextlib.asynccontextmanager
async def open_glued(game):
    async with trio.open_nursery() as nursery:
        side = Glued(game)
        for brain in side.brains:
            nursery.start_soon(side.live, brain)
        await trio.testing.wait_all_tasks_blocked()
        yield side
        nursery.cancel_scope.cancel()
