"""The protocol's promises, under any mix of changes, delays, losses, limits, saves and crashes.

The checks use only the journal file, the commands delivered and the test's own world.
"""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
import trio
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from retinue import (
    Action,
    After,
    Fact,
    Journal,
    JournalError,
    Ledger,
    Machine,
    Mode,
    Outcome,
    Settings,
    Step,
    open_runtime,
    read_log,
    replay,
)
from retinue.journal.writer import Writer
from retinue.planners import Goap, Htn
from retinue.state.inputs import Told
from retinue.state.mind import Arrival
from tests.kit import ACTIONS, guard

NPCS = ("a", "b")
START = {"hp": 100, "ammo": 0, "enemy_seen": True, "enemy_down": False, "in_range": False, "in_cover": False}
EFFECTS = {"reload": {"ammo": 6}, "approach": {"in_range": True}, "attack": {"enemy_down": True}}
EFFECTS |= {"take_cover": {"in_cover": True}} | {name: {} for name in ("go", "climb", "ring", "hide", "flee", "sit")}
ERRAND = {"door": 1, "rain": False, "fire": False}
CLIMB_TICKS = 6
CHANGES = [("hp", 10), ("hp", 90), ("ammo", 0), ("ammo", 2), *[("enemy_seen", False)] * 3]
CHANGES += [("door", door) for door in range(4)]
CHANGES += [
    (fact, value)
    for fact in ("enemy_seen", "enemy_down", "in_range", "in_cover", "door_open", "rain", "fire")
    for value in (True, False)
]


def meaning(adopted, facts):
    if adopted.mode == "chores/visit":
        return facts["door"]
    relevant = ["in_cover"] if adopted.mode == "combat/retreat" else ["enemy_down", "in_range"]
    relevant += ["door_open" for step in adopted.plan.steps if step.name == "approach"]
    return [facts["ammo"] > 0, *(facts[name] for name in relevant)]


class Sluggish(Goap):
    cacheable = False

    def __init__(self):
        super().__init__(ACTIONS)
        self.slow, self.gates = False, []

    async def delay(self):
        if self.slow:
            self.gates.append(gate := trio.Event())
            await gate.wait()

    async def plan(self, query):
        await self.delay()
        return super().plan(query)


def doing_nothing(name):
    def operator(state, *args):
        return state

    operator.__name__ = name
    return operator


class SluggishHtn(Htn):
    cacheable = False

    def __init__(self, pace):
        visit = [
            lambda state, door: state.rain and [("hide",)],
            lambda _, door: [("go", door), ("climb",), ("ring", door)],
        ]
        climb = Action("climb", uninterruptible=True, time_limit=CLIMB_TICKS)
        operators = map(doing_nothing, ("go", "climb", "ring", "hide"))
        planner = Htn.of(operators, {"visit": visit}, facts=[Fact("rain", False)], actions=[climb], cacheable=False)
        vars(self).update(vars(planner), pace=pace)

    async def plan(self, query):
        await self.pace.delay()
        return super().plan(query)


def guard_with_chores(planner):
    visit = Mode(
        "visit", tasks=[("visit", Fact("door", 1))], planner=SluggishHtn(planner), loop=True, on=[After(25, "sit")]
    )
    sit = Mode("sit", manual=True, do=[Step("sit")], on=[After(6, "visit")])
    combat, idle = guard(planner).modes
    flee = Mode("flee", when=[Fact("fire", False)], do=[Step("flee")], cuts_in=True)
    return Machine(flee, combat, Mode("chores", children=[visit, sit], history="shallow"), idle)


class Protocol(RuleBasedStateMachine):
    @initialize(max_trees=st.sampled_from([None, 1]), at_war=st.booleans())
    def start(self, max_trees, at_war):
        self.limits = Settings(max_trees=max_trees, cancel_ticks=4, cooldown=5, max_cooldown=20)
        self.folder, self.runtime = tempfile.TemporaryDirectory(), ExitStack()
        self.planner = Sluggish()
        self.machine = guard_with_chores(self.planner)
        self.world = {npc: {**START, **ERRAND, "door_open": True, "enemy_seen": at_war} for npc in NPCS}
        self.running, self.ended, self.succeeded, self.committed = {}, [], set(), set()
        self.entered, self.snapshots, self.plans, self.arrivals = {npc: [] for npc in NPCS}, {}, {}, []
        self.begun = {}
        self.position, self.files, self.ledger = 0, [], None
        self.reopen(new_file=True)

    def reopen(self, new_file=False, save=None):
        books = self.ledger and self.ledger.save()
        self.runtime.close()
        self.planner.gates.clear()
        if new_file:
            self.files.append(Path(self.folder.name, f"{len(self.files)}.db"))
        journal = Journal(self.files[-1], checkpoint_ticks=7)
        opening = open_runtime(journal, resume=True, save=save, settings=self.limits, workers="inline", strict=True)
        self.ai = self.runtime.enter_context(opening)
        self.ledger = Ledger(self.ai.report, books)
        for npc in NPCS:
            self.ai.spawn(npc, self.machine)

    @rule(times=st.integers(1, 4))
    def tick(self, times):
        for _ in range(times):
            for npc in NPCS:
                self.ai.npcs[npc].observe(self.world[npc])
            commands = self.ai.tick()
            self.check_journal()
            for command in commands:
                assert command.id in self.committed, "a command left before its commit"
            for command in self.ledger.admit(commands):
                self.running[command.id] = command

    @rule(npc=st.sampled_from(NPCS), change=st.sampled_from(CHANGES), times=st.integers(0, 1))
    def change_the_world(self, npc, change, times):
        self.world[npc][change[0]] = change[1]
        self.tick(times)

    @rule(which=st.integers(0, 3), how=st.sampled_from(["works", "works", "lies", "fails"]), times=st.integers(0, 2))
    def end_a_command(self, which, how, times):
        if self.running:
            self.end(list(self.running.values())[which % len(self.running)], how)
        self.tick(times)

    @rule(which=st.integers(0, 99), outcome=st.sampled_from(Outcome))
    def repeat_a_receipt(self, which, outcome):
        if self.ended:
            command = self.ended[which % len(self.ended)]
            self.ai.report(command, outcome)
            self.succeeded |= {command.id} if outcome is Outcome.SUCCEEDED else set()

    @rule(slow=st.booleans(), which=st.integers(0, 3))
    def delay_or_release_a_candidate(self, slow, which):
        self.planner.slow = slow
        if self.planner.gates:
            self.planner.gates.pop(which % len(self.planner.gates)).set()

    @rule(which=st.integers(0, 99))
    def repeat_a_candidate(self, which):
        if self.arrivals:  # as a worker that was given up on would, which no public call can bring about
            self.ai._intake.feed(self.arrivals[which % len(self.arrivals)])

    @rule(npc=st.sampled_from(NPCS), below=st.sampled_from(["flee", "combat"]))
    def order(self, npc, below):
        self.ai.npcs[npc].order("sit", ranked_below=below)
        self.tick(1)

    @rule(in_commit=st.booleans())
    def crash(self, in_commit):
        if in_commit:
            with mock.patch.object(Writer, "commit", side_effect=JournalError), pytest.raises(JournalError):
                self.tick(3)
        self.reopen()

    @rule()
    def save_and_load(self):
        self.reopen(new_file=True, save=self.ai.save())

    def end(self, command, how):
        del self.running[command.id]
        self.ended.append(command)
        if how == "works" and not command.cancel:
            self.world[command.npc] |= EFFECTS[command.name]
        outcome = Outcome.CANCELLED if command.cancel else Outcome.FAILED if how == "fails" else Outcome.SUCCEEDED
        self.succeeded |= {command.id} if outcome is Outcome.SUCCEEDED else set()
        self.ledger.report(command, outcome)

    def check_journal(self):
        for decision in read_log(self.files[-1]):
            if decision.position > self.position:
                assert decision.position == self.position + 1
                self.position, self.now = self.position + 1, decision.tick
                for entry in decision.entries:
                    getattr(self, f"check_{entry.kind}", lambda *_: None)(decision.npc, entry)
        for npc in NPCS:
            assert tuple(mode for mode, _ in self.entered[npc]) == self.ai.npcs[npc].modes
        assert sum(npc.tree is not None for npc in self.ai.npcs.values()) <= (self.limits.max_trees or 2)

    def check_entered(self, npc, entry):
        assert entry.mode not in dict(self.entered[npc]), "an Enter with no Exit before it"
        self.entered[npc].append((entry.mode, entry.instance))

    def check_exited(self, npc, entry):
        assert self.entered[npc].pop() == (entry.mode, entry.instance), "an Exit with no Enter"

    def check_queried(self, npc, entry):
        self.snapshots[npc, entry.mode] = (entry.query, entry.snapshot)

    def check_adopted(self, npc, entry):
        self.plans[npc] = None
        if entry.mode in ("flee", "chores/sit"):
            return
        query, snapshot = self.snapshots[npc, entry.mode]
        assert entry.query == query, "a candidate of a closed query was adopted"
        assert meaning(entry, snapshot) == meaning(entry, self.world[npc]), "a stale plan was adopted"
        self.arrivals.append(Told(NPCS.index(npc) + 1, Arrival(entry.mode, query, 2, entry.plan)))

    def check_replaced(self, npc, entry):
        last = self.plans[npc]
        self.check_adopted(npc, entry)
        if entry.keeps:
            assert (last.name, last.args) == entry.plan.steps[entry.start].call, "another step's command was kept"
            self.plans[npc] = last

    def check_cancelled(self, npc, entry):
        if entry.name == "climb" and not self.world[npc]["fire"]:
            assert self.now >= self.begun[entry.command] + CLIMB_TICKS, "an uninterruptible step was cut short"

    def check_issued(self, npc, entry):
        assert entry.command not in self.committed, "a command id was used twice"
        self.committed.add(entry.command)
        self.begun[entry.command] = self.now
        assert entry.args in ((), (self.world[npc]["door"],)), (
            "a command carried an argument from a fact that had moved"
        )
        previous, self.plans[npc] = self.plans[npc], entry
        if previous is not None and previous.name != entry.name:
            assert previous.command in self.succeeded, "a step started before its predecessor's receipt"
            assert EFFECTS[previous.name].items() <= self.world[npc].items(), "a step started before the effect"

    def teardown(self):
        if not hasattr(self, "runtime"):
            return
        with self.folder, self.runtime:
            if sys.exception() is not None:
                return
            self.check_progress()
            for file in self.files:
                assert replay(file, self.machine).difference is None

    def check_progress(self):
        self.planner.slow = False
        for gate in self.planner.gates:
            gate.set()
        for facts in self.world.values():
            facts |= {"door_open": True, "enemy_seen": True, "hp": 100, "enemy_down": False, "fire": False}
        for _ in range(80):
            self.tick(1)
            for command in list(self.running.values()):
                self.end(command, "works")
            if all(facts["enemy_down"] for facts in self.world.values()):
                return
        pytest.fail("no progress after the faults had stopped")


TestProtocol = Protocol.TestCase
TestProtocol.settings = settings(
    max_examples=60,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    phases=[Phase.generate],  # shrinking a run of this size takes minutes
    report_multiple_bugs=False,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
