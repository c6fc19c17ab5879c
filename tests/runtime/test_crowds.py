"""Sensors, shared facts, events between NPCs, and more demand than there is time for."""

import gc
import threading
import time
import weakref
from collections import Counter

import pytest

from retinue import (
    Action,
    Check,
    DefinitionError,
    Event,
    Fact,
    Machine,
    Mode,
    On,
    Phase,
    Resource,
    Step,
    UsageError,
    replay,
)
from retinue.planners import Goap, Plan
from tests.kit import enemy_seen, entries, guard, hp, playing, pursuing, script_soldier, ticks_of, until


async def test_sensors_keep_their_periods_and_are_spread_across_ticks():
    looks = []
    async with playing() as (ai, game):
        npcs = [ai.spawn(f"g{number}", guard()) for number in range(20)]
        for npc in npcs:
            npc.sense(lambda npc: looks.append((ai.now + 1, npc.id)) or {"enemy_seen": ai.now >= 20}, every=10)
        await game.run(31)
        assert Counter(tick for tick, _ in looks) == {1: 20} | dict.fromkeys(range(2, 32), 2)
        assert [tick for tick, name in looks if name == "g4"] == [1, 5, 15, 25]
        assert {npc.mode for npc in npcs} == {"combat/engage"}
        for npc in npcs:
            npc.remove()
        await game.run(10)
        assert looks[-1][0] == 31


async def test_a_sensor_that_raises_is_logged_and_spares_the_others(caplog):
    async with playing(strict=False) as (ai, game):
        ai.spawn("blind", guard()).sense(lambda npc: {"enemy_sen": True})
        (other := ai.spawn("sharp", guard())).sense(lambda npc: {"enemy_seen": True})
        await game.run()
        assert other.mode == "combat/engage"
    assert "blind, tick 1: error in the sensor <lambda>" in caplog.text


alarm, focus = Fact("alarm", False, shared="world"), Fact("focus", None, shared="squad")


async def test_a_shared_fact_is_stored_once_and_wakes_only_those_who_watch_it(tmp_path):
    looks = Counter()

    def looking(fact):
        return Check("looks", lambda facts: looks.update([fact.name]) or facts[fact])

    machine = Machine(Mode("deaf", when=[hp < 0]), Mode("attack", when=[looking(focus)]), facts=[focus, alarm])
    sentry = Machine(Mode("muster", when=[looking(alarm)]), facts=[alarm])
    async with playing(tmp_path / "a.db") as (ai, game):
        npcs = [ai.spawn(f"{squad}{at}", machine, squad=squad) for squad in ("red", "blue") for at in range(5)]
        ai.spawn("deaf", machine, squad="red", hp=-1)
        ai.spawn("sentry", sentry)
        await game.run()
        looks.clear()
        ai.share(focus="the unmistakable tower", squad="red")
        await game.run()
        ai.share({focus: "the unmistakable tower"}, squad="red")
        ai.share(alarm=True)
        await game.run()
        assert looks == {"focus": 5, "alarm": 1}
        assert [npc.mode for npc in npcs] == ["attack"] * 5 + [None] * 5
        npcs[5].join("red")
        await game.run()
        assert (npcs[5].mode, npcs[5].facts["focus"]) == ("attack", "the unmistakable tower")
    assert (tmp_path / "a.db").read_bytes().count(b"unmistakable") == 1
    assert replay(tmp_path / "a.db", lambda npc: sentry if npc == "sentry" else machine).difference is None


async def test_planners_see_shared_facts_as_they_were_when_asked_even_after_a_load():
    safe = Fact("safe", False)
    planner = Goap(
        [Action("stroll", requires=[~alarm], effects=[safe.set(True)]), Action("run", effects=[safe.set(True)], cost=5)]
    )
    async with playing() as (ai, game):
        ai.share({alarm: False})
        ai.spawn("g", pursuing([safe], planner))
        await game.run()
        ai.share(alarm=True)
        save = ai.save()
    async with playing(save=save) as (ai, game):
        ai.spawn("g", pursuing([safe], planner))
        await game.run(2)
        assert ([entry.reason for entry in entries(ai, "discarded")], game.started) == (["alarm has changed"], ["run"])


async def test_mistakes_in_sharing_are_named():
    async with playing() as (ai, _):
        npc = ai.spawn("g", Machine(Mode("a"), facts=[alarm, focus, hp]))
        mistakes = {
            "Did you mean 'alarm'": lambda: ai.share(alram=True),
            "say which with squad=": lambda: ai.share(focus=1),
            "leave squad= out": lambda: ai.share(alarm=True, squad="red"),
            "holds True or False": lambda: ai.share(alarm=3),
            "cannot be shared": lambda: ai.share({hp: 3}),
            r"set with the runtime's share\(\)": lambda: npc.observe(alarm=True),
            r"set with share\(\)": lambda: ai.spawn("h", npc.machine, alarm=True),
        }
        for says, mistake in mistakes.items():
            with pytest.raises(UsageError, match=says):
                mistake()


async def test_events_pass_between_npcs_a_tick_at_a_time_and_survive_a_crash(tmp_path):
    def answer(context):
        return Event("ball", context.event.data + 1, to=context.event.sender or "pong")

    machine = Machine(Mode("play", on=[On("ball", do=answer)]))
    for ticks in (2, 3):
        async with playing(tmp_path / "a.db") as (ai, game):
            ai.spawn("ping", machine, squad="servers")
            ai.spawn("pong", machine)
            if not ai.now:
                ai.broadcast("ball", 0, squad="servers")
            await game.run(ticks)
            heard = [(d.tick, d.npc, e.event.data) for d in ai.decisions() for e in d.entries if e.kind == "heard"]
    assert heard == [(1, "ping", 0), (2, "pong", 1), (3, "ping", 2), (4, "pong", 3)]


class Queue:
    """Serves one query at a time, once it is open, and notes whose."""

    facts = (Fact("name", ""),)

    def __init__(self):
        self.open, self.busy, self.served = threading.Event(), threading.Event(), []

    def plan(self, query):
        self.busy.set()
        self.open.wait()
        self.served.append(query.facts["name"])
        return Plan([Step("go")])


async def test_urgent_queries_go_first_without_starving_the_rest_and_stale_ones_are_never_planned():
    queue = Queue()
    work = {"tasks": [("go",)], "planner": queue}
    machine = Machine(Mode("flee", when=[hp < 10], urgent=True, **work), Mode("work", when=[~enemy_seen], **work))
    async with playing(workers="thread", worker_count=1, lockstep=False, query_seconds=60) as (ai, game):
        npcs = [ai.spawn(name, machine, name=name) for name in ("first", "a", "fickle", "b", "removed")]
        await game.run()
        await until(queue.busy.is_set, ai)
        npcs += [ai.spawn(f"urgent{at}", machine, name=f"urgent{at}", hp=1) for at in range(6)]
        npcs.pop(4).remove()
        for tick in range(401):
            npcs[2].observe(enemy_seen=tick % 2 == 0)
            await game.run()
        assert len(ai._ticker.dispatcher._pool._backlog) <= 64
        queue.open.set()
        await until(lambda: sum(npc.phase is Phase.EXECUTING for npc in npcs) == 9, ai)
    assert queue.served == ["first", *(f"urgent{at}" for at in range(4)), "a", "urgent4", "urgent5", "b"]


async def test_what_does_not_fit_a_ticks_budget_goes_first_in_the_next_and_still_replays(tmp_path):
    def hook(context):
        time.sleep(0.0002)

    stool = Action("sit", claims=[Resource("stool", 5)])
    machine = Machine(Mode("a", do=[stool], loop=True, on=[On("poke", do=hook)]))
    async with playing(tmp_path / "a.db", lockstep=False, tick_budget=0.001) as (ai, game):
        game.script("sit")
        npcs = [ai.spawn(f"n{number}", machine) for number in range(100)]
        for _ in range(12):
            ai.broadcast("poke")
            await game.run()
        assert [ticks_of(ai, "entered", npcs[at].id) for at in (0, 31, 32, 64, 99)] == [[1], [1], [2], [3], [4]]
        await game.run(30)
        assert len(entries(ai, "heard")) == 1200
    assert replay(tmp_path / "a.db", machine).difference is None
    with pytest.raises(DefinitionError, match="lockstep ignores the clock"):
        async with playing(tick_budget=0.001):
            pass


@pytest.mark.parametrize("workers", ["inline", "process"])
async def test_npcs_that_come_and_go_leave_nothing_behind(workers):
    async with playing(workers=workers, plan_cache=0) as (ai, game):
        script_soldier(game, takes=3)
        machines, sizes = [], []
        for wave in range(3):
            for number in range(10):
                machine = Machine(Mode("bell", when=[alarm]), *guard().modes)
                machines.append(weakref.ref(machine))
                ai.spawn(f"g{number}", machine, enemy_seen=True, squad=str(wave)).sense(lambda _: None, every=7)
            await game.run(wave + 1)
            for npc in list(ai.npcs):
                ai.remove(npc)
            await game.run(40)
            sizes.append(len(ai.save()))
        del machine
        gc.collect()
        assert [machine for machine in machines if machine() is not None] == []
        assert max(sizes) - min(sizes) < 8
