"""One game in trio, asyncio and a plain loop, with its actions done in each of the three ways."""

import asyncio
import signal
import subprocess
import sys

import py_trees
import pytest
import trio
from py_trees.common import Status

from retinue import Action, Fact, Machine, Mode, NpcError, Outcome, UsageError, open_runtime
from retinue.planners import Goap
from tests.kit import entries, guard, playing

wood, tired = Fact("wood", 0), Fact("tired", False)
JOBS = [Action("walk", effects=[wood.add(1)]), Action("stack", requires=[wood >= 3], effects=[wood.add(10)], cost=0)]


class Pause(py_trees.behaviour.Behaviour):
    def __init__(self, name, ticks, diary, result=Status.SUCCESS):
        super().__init__(name)
        self.ticks, self.diary, self.result = ticks, diary, result

    def update(self):
        self.ticks -= 1
        self.feedback_message = "no luck"
        return Status.RUNNING if self.ticks > 0 else self.result

    def terminate(self, new_status):
        self.diary.append((self.name, new_status.value))


class Yard:
    """Its diary depends on the order in which every coroutine, subtree and command ran."""

    def __init__(self, ai):
        self.ai, self.diary = ai, []
        machine = Machine(
            Mode("nap", when=[tired], do=[Action("nap")]), Mode("work", goal=[wood >= 13], planner=Goap(JOBS))
        )
        self.npcs = [ai.spawn(f"n{number}", machine) for number in range(6)]
        ai.perform("walk", self.walk)
        ai.perform("nap", tree=lambda command: Pause(command.npc, 2, self.diary))

    async def walk(self, command):
        npc = self.ai.npcs[command.npc]
        try:
            for _ in range(2):
                self.diary.append((self.ai.now, str(command)))
                await self.ai.wait(1 + len(self.diary) % 3)
            npc.observe(wood=npc.facts["wood"] + 1)
        finally:
            await self.ai.wait(2)
            self.diary.append((self.ai.now, command.id, "ends"))

    def frame(self, commands):
        for command in commands:
            self.diary.append((self.ai.now, str(command)))
            self.ai.npcs[command.npc].observe(wood=13)
            self.ai.report(command, Outcome.SUCCEEDED)
        self.npcs[self.ai.now % 6].observe(tired=self.ai.now in (3, 4, 8))
        return self.ai.now < 70


async def play_async(**options):
    async with open_runtime(lockstep=True, strict=True, **options) as ai:
        yard = Yard(ai)
        while yard.frame(await ai.tick()):
            pass
        return yard.diary


def play_plain(**options):
    with open_runtime(lockstep=True, strict=True, **options) as ai:
        yard = Yard(ai)
        while yard.frame(ai.tick()):
            pass
        return yard.diary


@pytest.mark.parametrize("workers", ["inline", "process"])
def test_the_same_game_plays_alike_in_all_three_loops(workers):
    diary = play_plain(workers=workers)
    assert sum("stack" in str(line) for line in diary) == 6
    assert ("n3", "SUCCESS") in diary
    assert trio.run(lambda: play_async(workers=workers)) == diary
    assert asyncio.run(play_async(workers=workers)) == diary


def test_two_runtimes_share_a_thread_in_a_plain_loop_and_in_asyncio():
    with open_runtime(workers="inline") as first:
        assert play_plain(workers="inline")
        first.spawn("g", guard(), enemy_seen=True)
        assert len(first.tick()) == 1

    async def both():
        return await asyncio.gather(play_async(workers="inline"), play_async(workers="thread"))

    one, other = asyncio.run(both())
    assert one == other


async def test_plain_with_in_async_code_is_refused():
    with pytest.raises(UsageError, match="async with"), open_runtime(workers="inline"):
        pass


def test_plain_with_works_in_a_notebook_whose_asyncio_loop_is_running():
    async def cell():
        return play_plain(workers="inline")

    assert asyncio.run(cell())


def sleeper():
    return Machine(Mode("flee", when=[tired], do=[Action("run")]), Mode("rest", do=[Action("sleep")]))


def test_in_asyncio_actions_and_planners_are_asyncio_coroutines_and_cancelling_cancels():
    class Remote(Goap):
        async def plan(self, query):
            await asyncio.sleep(0.001)
            return super().plan(query)

    async def main():
        async def sleep(command):
            try:
                await asyncio.sleep(60)
            except asyncio.CancelledError:
                await ai.wait(5)
                raise

        async with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
            ai.perform("sleep", sleep)
            npcs = [ai.spawn(name, sleeper()) for name in ("woken", "left asleep")]
            ai.spawn("worker", Machine(Mode("work", goal=[wood >= 1], planner=Remote(JOBS))))
            orders = []
            for tick in range(1, 12):
                npcs[0].observe(tired=tick >= 3)
                orders += [(ai.now, command.name) for command in await ai.tick()]
        return orders, asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(main()) == ([(2, "walk"), (9, "run")], set())


async def test_a_coroutines_slow_clean_up_holds_back_the_next_step_but_not_the_shutdown():
    async def sleep(command):
        try:
            await ai.wait(3600)
        finally:
            await ai.wait(12)

    async with playing() as (ai, game):
        ai.perform("sleep", sleep)
        npc, _ = ai.spawn("woken", sleeper()), ai.spawn("left asleep", sleeper())
        await game.run(3)
        npc.observe(tired=True)
        await game.run(20)
        assert [(tick, command.name) for tick, command in game.orders] == [(17, "run")]


@pytest.mark.parametrize(
    ("result", "closed"),
    [
        (None, "succeeded"),
        (False, "failed"),
        ((Outcome.FAILED, "no bed"), "failed: no bed"),
        ("ok", "raised UsageError"),
    ],
)
async def test_a_coroutines_return_is_the_receipt(result, closed):
    async def sleep(command):
        return result

    async with playing(strict=False) as (ai, game):
        ai.perform("sleep", sleep)
        ai.spawn("g", sleeper())
        await game.run(2)
        assert str(entries(ai, "closed")[0]).endswith(closed)


@pytest.mark.parametrize("strict", [False, True])
async def test_an_action_that_raises_for_one_npc_of_ten_names_it(strict, caplog):
    async def sleep(command):
        assert command.npc != "n7", "bad dream"

    async with playing(strict=strict) as (ai, game):
        ai.perform("sleep", sleep)
        for number in range(10):
            ai.spawn(f"n{number}", sleeper())
        if strict:
            with pytest.raises(NpcError, match="n7: error in the action sleep"):
                await game.run()
            return
        await game.run(5)
        assert len(entries(ai, "satisfied")) == 9
    assert "n7, tick 1: error in the action sleep: AssertionError" in caplog.text


async def test_a_subtree_is_a_step_that_shows_in_the_plan_fails_with_its_reason_and_is_stopped_by_a_cancel():
    diary = []

    def bedtime(command):
        steps = [Pause("undress", 1, diary), Pause("doze", 3, diary, Status.FAILURE)]
        return py_trees.composites.Sequence("bedtime", memory=True, children=steps)

    async with playing() as (ai, game):
        ai.perform("sleep", tree=bedtime)
        npc = ai.spawn("g", sleeper())
        await game.run(4)
        assert entries(ai, "failed")[0].reason == "sleep was reported as failed: no luck"
        assert [node.name for node in npc.tree.iterate()] == ["undress", "doze", "bedtime", "sleep", "rest"]
        npc.observe(tired=True)
        await game.run(2)
        assert (diary[-1], game.started) == (("doze", "INVALID"), ["run"])


@pytest.mark.parametrize("way", ["coroutine", "tree"])
async def test_after_a_load_a_performed_action_starts_again_and_a_cancelled_one_is_closed(way):
    starts = []

    async def sleep(command):
        starts.append((command.npc, command.redelivered))
        try:
            await ai.wait(99)
        finally:
            await ai.wait(9)

    def tree(command):
        starts.append((command.npc, command.redelivered))
        return Pause("doze", 99, [])

    save = None
    for _ in range(2):
        async with playing(save=save) as (ai, game):
            ai.perform("sleep", **{way: sleep if way == "coroutine" else tree})
            _, woken = ai.spawn("asleep", sleeper()), ai.spawn("woken", sleeper())
            await game.run()
            woken.observe(tired=True)
            await game.run()
            save = ai.save()
    assert (starts, game.started) == ([("asleep", False), ("woken", False), ("asleep", True)], ["run"])


INTERRUPTED = """
import asyncio, sys, trio
from retinue import *

class Endless:
    def plan(self, query):
        print("planning", flush=True)
        while True:
            pass

machine = Machine(Mode("think", tasks=[("think",)], planner=Endless()))
options = {"journal": "a.db", "lockstep": sys.argv[2] == "waiting"}

async def play():
    async with open_runtime(**options) as ai:
        ai.spawn("g", machine)
        while True:
            await ai.tick()

try:
    if sys.argv[1] == "plain":
        with open_runtime(**options) as ai:
            ai.spawn("g", machine)
            while True:
                ai.tick()
    trio.run(play) if sys.argv[1] == "trio" else asyncio.run(play())
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
@pytest.mark.parametrize("loop", ["plain", "trio", "asyncio"])
@pytest.mark.parametrize("doing", ["ticking", "waiting"])
def test_ctrl_c_shuts_down_cleanly(loop, doing, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restore_sigint = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", restore_sigint + INTERRUPTED, loop, doing], cwd=tmp_path, **pipes
    ) as game:
        try:
            assert game.stdout.readline() == "planning\n"
            game.send_signal(signal.SIGINT)
            assert game.communicate(timeout=30) == ("stopped\n", "")
        finally:
            game.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]
