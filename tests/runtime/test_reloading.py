"""Changing numbers and code while a game runs."""

import importlib
import re
import subprocess
import sys

import pytest

from retinue import Action, Check, Fact, Machine, Mode, Param, Things, Tunable, UsageError, open_runtime, replay
from retinue.planners import Goap
from tests.in_process import retinue_in_process
from tests.kit import entries, orders, playing, until

dead, near, sword_cost = Fact("dead", False), Fact("near", False), Tunable("sword_cost", 1)
approach = Action("approach", effects=[near.set(True)])


def fighter(sword=1, needs=(), facts=()):
    actions = [
        approach,
        Action("sword", requires=[near, *needs], effects=[dead.set(True)], cost=sword),
        Action("bow", effects=[dead.set(True)], cost=5),
    ]
    return Machine(Mode("kill", goal=[dead], planner=Goap(actions, facts=facts)), Mode("idle", safe=True))


@pytest.mark.parametrize("workers", ["inline", "process"])
@pytest.mark.parametrize("cost", [sword_cost, lambda facts: facts[sword_cost]], ids=["term", "function"])
async def test_a_tunable_changes_running_plans_and_new_ones(cost, workers, tmp_path):
    machine = fighter(cost, facts=[sword_cost])
    async with playing(tmp_path / "j", workers=workers) as (ai, game):
        ai.spawn("a", machine)
        await game.run(3)
        ai.share(sword_cost=2)
        await game.run(3)
        ai.share(sword_cost=99)
        await game.run(3)
        ai.spawn("b", machine)
        await game.run(3)
    assert orders(game) == ["approach", "cancel approach", "bow", "bow"]
    assert replay(tmp_path / "j", machine).difference is None


async def test_an_edited_default_beats_a_value_that_was_shared():
    async with playing() as (ai, game):
        npc = ai.spawn("a", fighter(sword_cost))
        ai.share(sword_cost=2)
        for default, expected in ((1, 2), (50, 50)):
            ai.reload(fighter(Tunable("sword_cost", default)))
            await game.run(4)
            assert npc.facts["sword_cost"] == expected
        assert orders(game)[-1] == "bow"


async def test_untouched_npcs_keep_their_plans_and_the_others_decide_again(tmp_path):
    old, sharp = fighter(), Fact("sharp", False)
    new = {"same": fighter(9), "stricter": fighter(needs=[sharp]), "gone": Machine(Mode("rest", do=[Action("nap")]))}
    async with playing(tmp_path / "j") as (ai, game):
        npcs = [ai.spawn(name, old) for name in (*new, "left")]
        await game.run(3)
        ai.reload(new)
        await game.run(4)
        assert [str(command) for _, command in game.orders[4:] if not command.cancel] == ["gone: nap", "stricter: bow"]
        assert (npcs[0].machine, npcs[3].machine, npcs[1].facts[sharp]) == (new["same"], old, False)
        assert "Its code was last reloaded in tick 4" in npcs[0].why()
        npcs[1].observe(sharp=True)
    whole, half = replay(tmp_path / "j", old, new), replay(tmp_path / "j", old)
    assert (whole.difference, whole.reloads, half.difference.tick, half.reloads) == (None, (4,), 4, (4,))


async def test_an_answer_of_the_old_code_never_acts_and_a_mode_that_was_given_up_is_tried_again():
    hopeless = Machine(Mode("kill", goal=[dead], planner=Goap([approach])))
    async with playing(plan_delay=2) as (ai, game):
        ai.spawn("stuck", hopeless)
        await game.run(12)
        ai.spawn("asking", fighter())
        await game.run()
        ai.reload(lambda _: fighter(9))
        await game.run(4)
        assert orders(game) == ["bow", "bow"]


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (lambda _: fighter(lambda facts: sowrd), "NameError"),  # noqa: F821
        (lambda _: Machine(Mode("kill", when=[Check("odd", lambda facts: 1 / 0)])), "ZeroDivisionError"),
        (lambda _: Machine(Mode("kill", goal=[dead])), "no planner"),
        (lambda npc: fighter(9) if npc == "a" else "oops", "not a Machine"),
        ({"c": fighter(9)}, "no NPC 'c'"),
        (fighter(9), "different machines"),
    ],
)
async def test_a_mistake_is_reported_and_leaves_the_old_code_running(code, says):
    async with playing() as (ai, game):
        machines = [ai.spawn(name, fighter(), near=True).machine for name in "ab"]
        await game.run()
        with pytest.raises(UsageError, match=f"the old code runs on: .*{says}"):
            ai.reload(code)
        await game.run(2)
        assert ([npc.machine for npc in ai.npcs.values()], orders(game)) == (machines, ["sword", "sword"])
        assert entries(ai, "recoded") == []


async def test_a_table_gains_a_field_and_keeps_its_rows_and_claims():
    def gatherer(things):
        thing = Param("thing", among=things)
        take = Action("take", params=[thing], claims=[thing])
        return Machine(Mode("work", goal=[take], planner=Goap([take])))

    old, new = Things("things", size=1), Things("things", size=1, wet=False)
    async with playing() as (ai, game):
        ai.put_many(old, {1: {"size": 7}, 2: {}})
        npcs = [ai.spawn(name, gatherer(old)) for name in "ab"]
        await game.run(3)
        with pytest.raises(UsageError, match="reload all the NPCs that use it"):
            ai.reload({"a": gatherer(new)})
        ai.reload(lambda _: gatherer(new))
        await game.run(3)
        assert (ai.rows(new)[1].size, ai.rows(new)[1].wet, npcs[0].claims, len(game.orders)) == (
            7,
            False,
            ("things[1]",),
            2,
        )


RULES = """
from retinue import Action, Fact, Machine, Mode
from retinue.planners import Goap
dead = Fact("dead", False)
def sword_cost(facts):
    return {}
ways = [Action("sword", effects=[dead.set(True)], cost=sword_cost), Action("bow", effects=[dead.set(True)], cost=5)]
machine = Machine(Mode("kill", goal=[dead], planner=Goap(ways)))
"""


@pytest.mark.parametrize("lockstep", [True, False])
async def test_worker_processes_take_a_module_that_was_edited(lockstep, tmp_path, monkeypatch):
    (tmp_path / "edited_rules.py").write_text(RULES.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "edited_rules", raising=False)
    rules = importlib.import_module("edited_rules")
    async with playing(workers="process", lockstep=lockstep) as (ai, _):
        first = ai.spawn("a", rules.machine)
        await until(lambda: first.steps, ai)
        (tmp_path / "edited_rules.py").write_text(RULES.format(99))
        ai.reload(importlib.reload(rules).machine)
        second = ai.spawn("b", rules.machine)
        await until(lambda: second.steps, ai)
        assert [npc.steps[0].name for npc in (first, second)] == ["sword", "bow"]


@pytest.mark.parametrize("workers", ["inline", "thread", "process"])
def test_a_bare_reload_takes_what_a_function_closes_over(workers):
    costs = {"sword": 1}
    machine = fighter(lambda facts: costs["sword"])
    with open_runtime(workers=workers, lockstep=True, plan_delay=0) as ai:
        ai.spawn("a", machine)
        before, costs["sword"] = ai.tick(), 99
        ai.reload()
        ai.spawn("b", machine)
        assert [command.name for command in before + ai.tick()] == ["approach", "bow"]


GAME = """
from retinue import Outcome
from retinue.scenarios import Scenario
from mind import machine

class Game(Scenario):
    ended, last = (), ""
    def machine_for(self, npc): return machine
    def cast(self, ai): ai.spawn("a", machine)
    def sense(self, ai): pass
    def obey(self, command):
        self.ended = [(command.id, Outcome.SUCCEEDED, "")]
        if command.name != self.last:
            print(command.name, flush=True)
        self.last = command.name
    def step(self): return self.ended
    def dump(self): return b""
    def load(self, world): pass
    over = property(lambda self: self.last == "bow")
"""
MIND = "from retinue import *\nmachine = Machine(Mode('m', do=[Action({})], loop=True))"


def test_the_command_line_watches_the_files_and_survives_a_mistake(tmp_path):
    (tmp_path / "game.py").write_text(GAME)
    (tmp_path / "mind.py").write_text(MIND.format("'wave'"))
    command = ["run", "game.py:Game", "--reload", "--realtime", "--ticks", "3000", "--workers", "inline", "--json"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with subprocess.Popen([sys.executable, "-m", "retinue", *command, "--journal", "j.db"], **pipes) as game:
        assert game.stderr.readline() == "wave\n"
        (tmp_path / "mind.py").write_text(MIND.format("bow"))
        assert re.search("not reloaded: .*mind.py, line 2.*'bow' is not defined", game.stderr.readline())
        (tmp_path / "mind.py").write_text(MIND.format("'bow'"))
        assert re.fullmatch(r"tick \d+: reloaded\n.*the step wave is gone\nbow\n", game.stderr.read())
    (tmp_path / "old.py").write_text(MIND.format("'wave'"))
    versions = [part for name in ("old", "mind") for part in ("--game", f"{tmp_path / name}.py:machine")]
    said = retinue_in_process("replay", tmp_path / "j.db", *versions).stdout
    assert ("the code changed at tick" in said, "identical" in said) == (True, True)


@pytest.mark.parametrize("shared", [False, True])
def test_a_reload_does_not_pin_a_tunable_against_later_edits(shared):
    def coward(default):
        return Machine(Mode("flee", when=[Fact("hp", 50) < Tunable("flee_below", default)]), Mode("fight", safe=True))

    with open_runtime(workers="inline") as ai:
        ada = ai.spawn("ada", coward(10))
        if shared:
            ai.share(flee_below=15)
        ai.reload(coward(20))
        ai.tick()
        assert (ada.facts["flee_below"], ada.mode) == (20, "fight")
        save = ai.save()
    with open_runtime(save=save, workers="inline") as ai:
        ada = ai.spawn("ada", coward(90))
        ai.tick()
        assert (ada.facts["flee_below"], ada.mode) == (90, "flee")
