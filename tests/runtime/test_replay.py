import random

import trio

from retinue import Action, Every, Fact, Journal, Machine, Mode, Outcome, Step, replay
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from tests.kit import ROOT, guard, playing, retinue, script_soldier

PATCHED = """
from retinue import Machine, Mode
from tests.kit import *
same = {"g": guard()}
fight = [Mode("retreat", when=[hp < 10], goal=[in_cover], planner=Goap(ACTIONS)),
         Mode("engage", goal=[enemy_down], planner=Goap(ACTIONS))]
braver = Machine(Mode("combat", when=[enemy_seen], children=fight), Mode("idle", safe=True))
"""


async def test_a_real_time_run_replays(tmp_path):
    async def dawdle(scenario, ai):
        await trio.sleep(random.random() / 1000)
        return True

    journal = Journal(tmp_path / "a.db")
    await play(Guard, name="guard", npcs=20, journal=journal, lockstep=False, workers="process", onlooker=dawdle)
    done = retinue("replay", journal.path)
    assert (done.returncode, done.stdout.split()[0], done.stdout.split()[-1]) == (0, "identical:", "240")


async def test_the_first_difference_is_named(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, game):
        script_soldier(game, takes=9)
        npc = ai.spawn("g", guard(), enemy_seen=True)
        await game.run(4)
        npc.observe(hp=20)
        await game.run(30)
    (tmp_path / "game.py").write_text(PATCHED)
    assert "name your code with --game" in retinue("replay", tmp_path / "a.db").stderr
    assert retinue("replay", tmp_path / "a.db", "--game", f"{tmp_path}/game.py:same", cwd=ROOT).returncode == 0
    done = retinue("replay", tmp_path / "a.db", "--game", f"{tmp_path}/game.py:braver", cwd=ROOT)
    assert done.returncode == 1
    assert done.stdout.startswith("different at tick 5, g, round 3: the journal has `cancels approach")


async def test_the_worlds_answers_and_errors_are_replayed_with_no_world(tmp_path):
    class World:
        def roll(self):
            return 1 / random.randrange(3)

    def machine(question):
        return Machine(Mode("a", on=[Every(1, lambda context: Step("say", (context.ask(question),)))]))

    async with playing(tmp_path / "a.db", world=World(), strict=False) as (ai, game):
        ai.spawn("g", machine("roll"))
        await game.run(200)
    assert replay(tmp_path / "a.db", machine("roll")).difference is None
    assert replay(tmp_path / "a.db", machine("flip")).difference.tick == 2


async def test_a_replay_may_start_while_a_removed_npc_still_waits_for_its_last_command(tmp_path):
    count, file = Fact("count", 0, owned=True), tmp_path / "game.db"
    machine = Machine(Mode("work", do=[Action("dig", effects=[count.add(1)])()]))
    async with playing(Journal(file, checkpoint_ticks=2, keep_ticks=4)) as (ai, _):
        ada = ai.spawn("ada", machine)
        [command] = await ai.tick()
        ada.remove()
        for _ in range(12):
            await ai.tick()
        ai.report(command, Outcome.SUCCEEDED)
        await ai.tick()
    replayed = replay(file, machine)
    assert (replayed.first_tick > 2, replayed.difference) == (True, None)


async def test_an_npc_may_be_suspended_and_removed_in_the_tick_in_which_its_plan_arrives(tmp_path):
    file = tmp_path / "game.db"
    async with playing(file, plan_delay=1) as (ai, _):
        npc = ai.spawn("g", guard())
        npc.observe(enemy_seen=True)
        await ai.tick()
        npc.suspend()
        npc.remove()
        assert await ai.tick() == []
        assert [entry.kind for entry in ai.decided[0].entries][-2:] == ["exited", "departed"]
    assert replay(file, guard()).difference is None
