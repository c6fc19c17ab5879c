"""The game's calls: what they refuse, what they log, and what wakes an NPC."""

import logging
import threading

import pytest
import structlog
import trio

from retinue import Check, Command, Fact, Machine, Mode, Outcome, Step, UsageError, open_runtime
from retinue.planners import Goap, Plan
from tests.kit import ACTIONS, enemy_down, entries, guard, hp, playing, pursuing, python, script_soldier


class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def plan(self, query):
        with self.lock:
            return Plan([])


async def test_mistakes_name_the_thing_and_the_fix_and_leave_the_runtime_usable():
    async with playing(workers="process") as (ai, game):
        script_soldier(game)
        npc = ai.spawn("g", guard())
        mistakes = {
            "g: there is no fact 'amo'. Did you mean 'ammo'": lambda: npc.observe(hp=1, amo=3),
            "h: there is no fact 'HP'. Did you mean 'hp'": lambda: ai.spawn("h", guard(), HP=3),
            "g: fact 'hp' holds a number, not 'low'. Convert": lambda: npc.observe(hp="low"),
            "'enemy_seen' holds True or False, not 1": lambda: npc.observe(enemy_seen=1),
            "NaN": lambda: npc.observe(hp=float("nan")),
            "64 bits": lambda: npc.observe(hp=10**30),
            "already an NPC 'g'; give this one another id": lambda: ai.spawn("g", guard()),
            "no command '1.9.0'; report a command from tick": lambda: ai.report("1.9.0", Outcome.FAILED),
            "no command 'x'": lambda: ai.report(Command("x", "g", "reload"), Outcome.FAILED),
            "Outcome.SUCCEEDED": lambda: ai.report("1.1.0", True),
            'Locked planner of mode .work. cannot be sent.*workers="thread"': lambda: ai.spawn(
                "h", pursuing([enemy_down], Locked())
            ),
            "takes a Machine": lambda: ai.spawn("h", Mode("idle")),
        }
        for says, mistake in mistakes.items():
            with pytest.raises(UsageError, match=says):
                mistake()
        assert (npc.facts["hp"], list(ai.npcs)) == (100, ["g"])
        npc.observe(enemy_seen=True)
        await game.run(6)
        assert npc.facts["enemy_down"]


async def test_keyed_facts_and_positions_are_copied_in():
    stock, spot, memory = Fact("stock", {"wood": 0}), Fact("spot", (0, 0)), Fact("memory", 0, owned=True)
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(Mode("build", when=[stock["wood"] >= 2]), facts=[spot, memory]))
        mine = {"iron": 1}
        npc.observe(stock=mine, spot=[3, 4])
        mine["iron"] = 9
        npc.observe({stock["wood"]: 2})
        await game.run()
        assert (npc.facts["stock"], npc.facts["spot"], npc.mode) == ({"iron": 1, "wood": 2}, (3, 4), "build")
        with pytest.raises(UsageError, match="'memory' is owned"):
            npc.observe(memory=1)


async def test_an_npc_sleeps_until_a_fact_that_it_watches_changes():
    looks = []
    machine = Machine(
        Mode("hurt", when=[Check("hurt", lambda facts: looks.append(facts["hp"]))]), facts=[hp, enemy_down]
    )
    async with playing() as (ai, game):
        npc = ai.spawn("g", machine)
        await game.run(5)
        npc.observe(hp=100, enemy_down=True)
        await game.run(5)
        npc.observe(hp=90)
        await game.run(5)
        assert looks == [100, 90]


async def test_each_npc_has_a_trio_task_which_ends_when_it_is_removed():
    hosts = []
    machine = Machine(Mode("a", do=[Step("wait")], on_enter=lambda _: hosts.append(trio.lowlevel.current_task())))
    async with playing() as (ai, game):
        first, _ = ai.spawn("first", machine), ai.spawn("second", machine)
        await game.run()
        assert sorted(task.name for task in hosts) == ["first", "second"]
        nursery = hosts[0].parent_nursery
        first.remove()
        await game.run(2)
        assert ([task.name for task in nursery.child_tasks], game.cancelled) == (["second"], ["wait"])
        assert ai.spawn("first", machine) is not first
        with pytest.raises(UsageError, match="first has been removed"):
            first.send("hello")


async def test_calls_from_another_task_during_a_tick_are_kept_for_the_next():
    async with playing() as (ai, _), trio.open_nursery() as nursery:
        npcs = [ai.spawn("g", guard())]

        async def meddle():
            for number in range(40):
                npcs.append(ai.spawn(f"late-{number}", guard()))
                npcs[-1].observe(enemy_seen=True)
                await trio.lowlevel.checkpoint()

        nursery.start_soon(meddle)
        for _ in range(45):
            await ai.tick()
        assert [npc.mode for npc in npcs[1:]] == ["combat/engage"] * 40


async def test_the_games_own_error_comes_out_as_it_is():
    opened = []

    async def crash():
        async with open_runtime(workers="inline") as ai:
            opened.append(ai)
            ai.spawn("g", guard())
            await ai.tick()
            raise KeyError

    with pytest.raises(KeyError):
        await crash()
    with pytest.raises(UsageError, match="inside"):
        await opened[0].tick()


async def test_log_events_carry_the_fields():
    with structlog.testing.capture_logs() as events:
        async with playing() as (ai, game):
            ai.spawn("g", guard(), enemy_seen=True)
            await game.run(2)
    structlog.reset_defaults()
    by_kind = {event["event"]: event for event in events}
    assert by_kind["adopted"].items() >= {"npc": "g", "tick": 2, "mode": "combat/engage", "query": 1}.items()
    assert by_kind["issued"]["command"] == game.orders[0][1].id


async def test_standard_logging_gets_the_story_when_asked(caplog):
    caplog.set_level(logging.INFO, "retinue")
    async with playing() as (ai, game):
        ai.spawn("g\x1b[31m", guard(Goap(ACTIONS)))
        await game.run()
        assert len(entries(ai, "entered")) == 1
    assert caplog.messages == ["g\\x1b[31m, tick 1: enters idle: nothing before it is eligible"]


def test_a_first_script_with_lambdas_and_no_main_guard_is_quiet(tmp_path):
    script = tmp_path / "first.py"
    script.write_text(
        """
import logging, structlog, trio
from retinue import *
from retinue.planners import Goap

fed, price = Fact("fed", False), 3
eat = Action("eat", effects=[fed.set(True)], cost=lambda facts: price)

async def main():
    async with open_runtime() as ai:
        ai.spawn("g", Machine(Mode("eat", goal=[fed], planner=Goap([eat]))))
        while not (commands := await ai.tick()):
            await trio.sleep(0.001)
        print(commands[0].name, structlog.is_configured(), logging.getLogger().handlers)

trio.run(main)
"""
    )
    done = python(script, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("eat False []\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["first.py"]
