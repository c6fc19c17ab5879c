"""The baseline: trio, transitions, GTPyhop and py_trees glued together, as a game would without Retinue.

All NPCs share one state machine, and read the world directly. There is no journal.
"""

import contextlib

import trio
from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Sequence
from quarry import effect_of, gtpyhop, make_domain
from transitions.extensions import HierarchicalMachine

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


class Glued:
    backlog = 0

    def __init__(self, game, nursery):
        make_domain()
        gtpyhop.set_recursive_planning("iterative_dfs_backtracking")
        self.brains = [Brain(game, npc) for npc in range(len(game.workers))]
        HierarchicalMachine(self.brains, states=STATES, transitions=TRANSITIONS, initial="idle", auto_transitions=False)
        self._frame, self._all_done, self._thinking = trio.Event(), trio.Event(), 0
        for brain in self.brains:
            nursery.start_soon(self.live, brain, self._frame)

    @property
    def plans(self):
        return sum(brain.plans for brain in self.brains)

    async def live(self, brain, frame):
        while True:
            await frame.wait()
            frame = self._frame
            brain.think()
            self._thinking -= 1
            if not self._thinking:
                self._all_done.set()

    async def tick(self, ended, hired):
        for _, leaf, _ in ended:
            leaf.ended = True
        for npc, _ in hired:
            self.brains[npc].hired = True
        frame, self._frame, self._all_done, self._thinking = self._frame, trio.Event(), trio.Event(), len(self.brains)
        frame.set()
        await self._all_done.wait()
        gtpyhop.get_logger("gtpyhop_global").clear_logs()


@contextlib.asynccontextmanager
async def open_glued(game):
    async with trio.open_nursery() as nursery:
        yield Glued(game, nursery)
        nursery.cancel_scope.cancel()
