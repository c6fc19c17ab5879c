"""Planner workers: where searches run, and that a real-time tick never waits for one."""

import os
import threading
import time

import pytest
import trio

from retinue import DefinitionError, Fact, Phase, Step, open_runtime
from retinue.planners import Plan
from tests.kit import enemy_down, entries, playing, pursuing, until


class Whereabouts:
    def plan(self, query):
        return Plan([Step("report", (os.getpid(), threading.current_thread() is threading.main_thread()))])


@pytest.mark.parametrize(
    ("workers", "same_process", "main_thread"),
    [("inline", True, True), ("thread", True, False), ("process", False, True)],
)
async def test_each_kind_of_worker_plans_where_it_says(workers, same_process, main_thread):
    async with playing(workers=workers) as (ai, game):
        ai.spawn("g", pursuing([enemy_down], Whereabouts()))
        await game.run(2)
        pid, on_main_thread = game.orders[0][1].args
        assert (pid == os.getpid(), on_main_thread) == (same_process, main_thread)


class Echo:
    def plan(self, query):
        return Plan([Step("say", (query.facts["word"],))] * query.facts["times"])


async def test_steps_that_python_calls_equal_come_back_from_a_process_as_they_were():
    machine = pursuing([enemy_down], Echo(), facts=[Fact("word", None), Fact("times", 1)])
    async with playing(workers="process", worker_count=1) as (ai, game):
        cases = [(1, 1), (True, 1), (1.0, 1), (1, 1), (1, 500)]
        npcs = [ai.spawn(str(at), machine, word=word, times=times) for at, (word, times) in enumerate(cases)]
        await game.run(2)
        assert repr([(npc.steps[0].args[0], len(npc.steps)) for npc in npcs]) == repr(cases)


class WaitsForFile:
    def __init__(self, path):
        self.path = path

    def plan(self, query):
        while not self.path.exists():
            time.sleep(0.005)
        return Plan([Step("go")])


@pytest.mark.parametrize("workers", ["thread", "process"])
async def test_real_time_ticks_go_on_while_a_planner_is_busy(workers, tmp_path):
    async with playing(workers=workers, lockstep=False, query_seconds=60) as (ai, game):
        npc = ai.spawn("g", pursuing([enemy_down], WaitsForFile(tmp_path / "go")))
        await game.run(200)
        assert npc.phase is Phase.PLANNING
        (tmp_path / "go").touch()
        await until(lambda: npc.phase is Phase.EXECUTING, ai)
        assert len(entries(ai, "queried")) == 1


async def test_a_lockstep_tick_that_is_cancelled_while_it_waits_loses_nothing(tmp_path):
    async with playing(workers="thread") as (ai, game):
        ai.spawn("g", pursuing([enemy_down], WaitsForFile(tmp_path / "go")))
        await game.run()
        with trio.move_on_after(0.02):
            await game.run()
        (tmp_path / "go").touch()
        await game.run()
        assert [(tick, command.name) for tick, command in game.orders] == [(2, "go")]


class Cartographer:
    facts = (Fact("level", ""),)

    def plan(self, query):
        return Plan([Step("go", (query.facts["level"]["exit"],))])


@pytest.mark.parametrize("workers", ["inline", "process"])
async def test_static_data_is_named_in_snapshots_by_its_hash(workers):
    async with playing(workers=workers) as (ai, game):
        level = ai.register({"exit": (7, 9), "tiles": ["#" * 100] * 100})
        ai.spawn("g", pursuing([enemy_down], Cartographer()), level=level)
        await game.run(2)
        assert game.orders[0][1].args == ((7, 9),)
        assert entries(ai, "queried")[0].snapshot["level"] == level
        assert len(level) < 50


async def test_an_unknown_kind_of_worker_is_named():
    with pytest.raises(DefinitionError, match="Did you mean 'thread'"):
        async with open_runtime(workers="threads"):
            pass
