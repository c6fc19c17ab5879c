"""One NPC's trouble holds up no other: runaway events, slow searches, long plans, and claims of the dormant."""

import re
import time

import pytest
import trio

from retinue import Action, Event, Fact, Machine, Mode, On, Outcome, Phase, Resource, Settings, Step, replay
from retinue.inspector import why
from retinue.planners import Plan
from retinue.runtime.workers import launchers
from tests.kit import entries, playing, ticks_of, until


@pytest.mark.parametrize(("guards", "most"), [(3, 40_000), (60, 250_000)])
async def test_events_that_npcs_multiply_are_contained_and_the_npcs_are_named(guards, most, caplog):
    def pass_on(context):
        return [Event("alarm", to=f"g{(int(context.npc[1:]) + step) % guards}") for step in (1, 2)]

    async with playing(strict=False) as (ai, _):
        machine = Machine(Mode("watch", on=[On("alarm", do=pass_on)]))
        for number in range(guards):
            ai.spawn(f"g{number}", machine).send("alarm")
        heard = []
        for _ in range(20):
            await ai.tick()
            heard.append(sum(entry.kind == "heard" for decision in ai.decided for entry in decision.entries))
    assert (max(heard) < most, heard[-1]) == (True, 0)
    assert re.search(r"g0, tick \d+: .*events in one tick, to g1, g2; do they set each other off", caplog.text)


async def test_one_event_to_each_of_many_npcs_is_no_runaway():
    crier = Mode("cry", on_enter=lambda _: [Event("news", to=str(number)) for number in range(20_000)])
    async with playing() as (ai, game):
        ai.spawn("crier", Machine(crier))
        await game.run()
        assert len(entries(ai, "sent")) == 20_000


how = Fact("how", "quick")


class Moody:
    facts = (how,)

    def plan(self, query):
        match query.facts[how]:
            case "sleeps":
                time.sleep(600)
            case "backtracks":
                re.match("(a+)+$", "a" * 60 + "!")
            case "catches everything":
                try:
                    time.sleep(600)
                except BaseException:
                    return Plan([Step("wrong")])
            case "takes a while":
                time.sleep(0.06)
        while query.facts[how] == "spins":
            pass
        return Plan([Step("go")])


thinker = Machine(Mode("think", tasks=[("think",)], planner=Moody()))


@pytest.mark.parametrize("slow", ["sleeps", "spins", "backtracks", "catches everything"])
@pytest.mark.parametrize("can_fork", {launchers.CAN_FORK, False})
async def test_quick_searches_pass_hung_ones_without_waiting_for_a_timeout(slow, can_fork, monkeypatch):
    monkeypatch.setattr(launchers, "CAN_FORK", can_fork)
    async with playing(workers="process", lockstep=False, query_seconds=600) as (ai, _):
        moods = [slow] * 4 + ["quick"] + [slow] * 4 + ["takes a while"]
        npcs = [ai.spawn(str(at), thinker, how=mood) for at, mood in enumerate(moods)]
        await until(lambda: npcs[4].steps and npcs[9].steps, ai)
        late = ai.spawn("late", thinker)
        await until(lambda: late.steps, ai)
        assert sorted(npc.id for npc in ai.npcs.values() if npc.phase is not Phase.PLANNING) == ["4", "9", "late"]


class Dreamer:
    async def plan(self, query):
        await trio.sleep(600)


@pytest.mark.parametrize("planner", [Moody(), Dreamer()])
async def test_the_first_timeout_is_logged_and_why_says_so(planner, tmp_path, caplog):
    options = {"workers": "process", "worker_count": 1, "lockstep": False, "strict": False, "query_seconds": 0.2}
    async with playing(tmp_path / "a.db", **options) as (ai, _):
        npc = ai.spawn("ada", Machine(Mode("think", tasks=[("t",)], planner=planner), facts=[how]), how="sleeps")
        await until(lambda: caplog.records, ai)
        assert "timed out after 0.2 seconds" in npc.why()
        assert why(tmp_path / "a.db", "ada") == npc.why()
    assert [(record.npc, "think timed out" in record.message) for record in caplog.records] == [("ada", True)]


position, steps_taken, bridge = Fact("position", 0), Fact("steps_taken", 0, owned=True), Resource("bridge")
cross = Action("cross", claims=[bridge])
HIKE = [Step("move", (at,), [position == at], [position.set(at + 1), steps_taken.add(1)]) for at in range(1100)]


class Pathfinder:
    facts, actions = (position, steps_taken), (cross,)

    def plan(self, query):
        return Plan([*HIKE, cross()])


@pytest.mark.parametrize("work", [{"tasks": [("hike",)], "planner": Pathfinder()}, {"do": [*HIKE, cross]}])
async def test_a_long_plan_runs_a_page_at_a_time_and_is_saved_and_replayed_whole(work, tmp_path):
    machine, save, moves = Machine(Mode("hike", **work)), None, []
    for journal, ticks in ((tmp_path / "a.db", 600), (None, 510)):
        async with playing(journal, save=save) as (ai, game):
            game.script("move", lambda command, _: {position: command.args[0] + 1})
            npc = ai.spawn("ada", machine)
            await game.run(3)
            assert (npc.claims, npc.steps[-1].name, len(npc.tree.children)) == (("bridge",), "cross", 250)
            await game.run(ticks)
            moves += [command.args for _, command in game.orders]
            save = ai.save()
    assert (moves, npc.facts["steps_taken"]) == ([*((at,) for at in range(1100)), ()], 1100)
    assert replay(tmp_path / "a.db", machine).difference is None


well = Resource("well")
peasant = Machine(Mode("thirsty", do=[Action("drink", claims=[well])]))


async def test_the_claims_and_turns_of_the_dormant_lapse_over_restarts_and_they_plan_again(tmp_path, caplog):
    file, settings = tmp_path / "a.db", Settings(dormant_ticks=20)
    async with playing(file, settings=settings) as (ai, game):
        ai.spawn("holder", peasant)
        ai.spawn("waiter", peasant)
        await game.run(2)
    async with playing(file, settings=settings) as (ai, game):
        newcomer = ai.spawn("newcomer", peasant)
        await game.run(10)
        assert "well is held by holder (dormant)" in newcomer.why()
    async with playing(file, settings=settings) as (ai, game):
        newcomer = ai.spawn("newcomer", peasant)
        await game.run(15)
        assert (ticks_of(ai, "claimed", "newcomer"), [record.npc for record in caplog.records]) == (
            [23],
            ["holder", "waiter"],
        )
    async with playing(file, settings=settings) as (ai, game):
        holder, waiter, newcomer = (ai.spawn(name, peasant) for name in ("holder", "waiter", "newcomer"))
        orders = [command for _ in range(2) for command in await ai.tick()]
        assert list(map(str, orders)) == ["newcomer: drink", "holder: cancel drink"]
        for command in orders:
            ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
        await game.run(3)
        assert (holder.claims, waiter.phase, entries(ai, "failed")) == (("well",), Phase.BLOCKED, [])
    assert replay(file, peasant).difference is None


async def test_the_capacity_of_the_dormant_lapses_too():
    busy, settings = Machine(Mode("busy", do=[Action("dig")])), Settings(dormant_ticks=2, max_trees=1, max_contexts=1)
    async with playing(settings=settings) as (ai, game):
        ai.spawn("old", busy)
        await game.run()
        save = ai.save()
    async with playing(save=save, settings=settings) as (ai, game):
        await game.run(3)
        new = ai.spawn("new", busy)
        await game.run()
        old = ai.spawn("old", busy)
        await game.run(9)
        assert (len(new.steps), old.steps) == (1, ())
