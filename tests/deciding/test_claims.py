"""Claims on beds and wells: never shared, always released, and granted in turn."""

from collections import Counter
from itertools import pairwise

import pytest

from retinue import Action, DefinitionError, Fact, Machine, Mode, Outcome, Param, Phase, Resource, replay
from retinue.planners import Goap, Htn
from tests.kit import enemy_seen, entries, playing

rested, beds = Fact("rested", False), Fact("beds", ())
bed, which = Resource("bed"), Param("which", among=beds)
sleep = Action("sleep", params=[which], claims=[bed[which]], effects=[rested.set(True)])


def sleeper(planner=None):
    work = {"tasks": [("rest",)]} if planner else {"goal": [rested]}
    rest = Mode("rest", when=[~rested], planner=planner or Goap([sleep]), **work)
    return Machine(Mode("flee", when=[enemy_seen]), rest, Mode("idle", safe=True))


def htn_sleeper():
    def lie_down(state, which):
        state.rested = True
        return state

    lie_down.__name__ = "sleep"
    methods = [lambda state, at=at: at < len(state.beds) and [("sleep", state.beds[at])] for at in range(4)]
    return sleeper(Htn.of([lie_down], {"rest": methods}, actions=[sleep]))


async def dormitory(ai, game, bed_count, machine=None):
    machine = machine or sleeper()
    npcs = [ai.spawn(name, machine, beds=tuple(range(bed_count))) for name in "abcd"]
    await game.run(10)
    return npcs


def beds_in_use(game):
    return sorted(command.args[0] for command in game.running.values())


@pytest.mark.parametrize("machine", [sleeper, htn_sleeper])
@pytest.mark.parametrize("plan_delay", [0, 1])
async def test_four_npcs_plan_on_one_tick_for_four_beds(machine, plan_delay):
    async with playing(plan_delay=plan_delay) as (ai, game):
        npcs = await dormitory(ai, game, 4, machine())
        assert beds_in_use(game) == [0, 1, 2, 3]
        assert ([npc.claims for npc in npcs], entries(ai, "failed")) == ([(f"bed[{at}]",) for at in range(4)], [])


@pytest.mark.parametrize("machine", [sleeper, htn_sleeper])
@pytest.mark.parametrize("release", ["success", "failure", "cancel", "removal", "suspension"])
async def test_with_three_beds_the_fourth_npc_gets_the_first_that_is_released(release, machine):
    async with playing() as (ai, game):
        game.script("sleep", takes=None, cleanup=4)
        a, _, _, d = await dormitory(ai, game, 3, machine())
        assert (beds_in_use(game), d.mode, d.facts["bed_taken"]) == ([0, 1, 2], "idle", {0: True, 1: True, 2: True})
        if release in ("success", "failure"):
            a.observe(rested=release == "success")
            game.finish("sleep", Outcome.SUCCEEDED if release == "success" else Outcome.FAILED)
        else:
            {"cancel": lambda: a.observe(enemy_seen=True), "removal": a.remove, "suspension": a.suspend}[release]()
            await game.run(4)
            assert (d.claims, len(game.started)) == ((), 3), "a bed is held until its command has closed"
        await game.run(4)
        assert (beds_in_use(game), d.claims, a.claims) == ([0, 1, 2], ("bed[0]",), ())


@pytest.mark.parametrize("stored_in", ["journal", "save"])
async def test_claims_and_queues_survive(stored_in, tmp_path):
    async with playing(tmp_path / "a.db") as (ai, game):
        await dormitory(ai, game, 3)
        source = {"save": ai.save()} if stored_in == "save" else {"journal": tmp_path / "a.db"}
    async with playing(**source) as (ai, game):
        newcomer = ai.spawn("e", sleeper(), beds=(0, 1, 2))
        await game.run(6)
        assert newcomer.claims == (), "dormant NPCs keep their beds"
        a, _, _, d = (ai.spawn(name, sleeper()) for name in "abcd")
        await game.run()
        a.remove()
        await game.run(6)
        assert (d.claims, newcomer.claims) == (("bed[0]",), ())
    assert replay(tmp_path / "a.db", sleeper()).difference is None


well, left, right = Resource("well", places=3), Resource("left"), Resource("right")


@pytest.mark.parametrize("how", ["planned", "direct"])
async def test_under_endless_demand_everyone_gets_a_turn_at_the_well(how):
    drink = Action("drink", claims=[well], effects=[rested.set(True)])
    work = {"goal": [rested], "planner": Goap([drink])} if how == "planned" else {"do": [drink], "loop": True}
    machine = Machine(Mode("drink", **work), Mode("idle", safe=True))
    async with playing() as (ai, game):
        game.script("drink", {"rested": True}, takes=5)
        npcs = [ai.spawn(f"n{number}", machine) for number in range(20)]
        busiest = 0
        for _ in range(400):
            await game.run()
            busiest = max(busiest, len(game.running))
            for npc in npcs:
                if npc.facts["rested"] and not npc.claims:
                    npc.observe(rested=False)
        turns = Counter(command.npc for _, command in game.orders)
        assert (busiest, len(turns)) == (3, 20)
        served = [command.npc for _, command in game.orders]
        for npc in npcs:
            own = [-1, *(at for at, name in enumerate(served) if name == npc.id), len(served)]
            assert max(after - before for before, after in pairwise(own)) <= 20 + 3, "only ties may overtake"


async def test_npcs_that_need_the_same_two_things_neither_deadlock_nor_starve():
    take_left, take_right = Action("use", claims=[left]), Action("use too", claims=[right])
    plans = {"lr": [take_left, take_right], "rl": [take_right, take_left], "l": [take_left], "r": [take_right]}
    async with playing() as (ai, game):
        game.script("use", takes=3)
        game.script("use too", takes=5)
        npcs = [ai.spawn(name, Machine(Mode("dine", do=steps, loop=True))) for name, steps in reversed(plans.items())]
        for _ in range(300):
            await game.run()
            assert max(Counter(claim for npc in npcs for claim in npc.claims).values(), default=1) == 1
            assert all(len(npc.claims) == (len(npc.id) if npc.phase is Phase.EXECUTING else 0) for npc in npcs)
        meals = Counter(decision.npc for decision in ai.decisions() for e in decision.entries if e.kind == "satisfied")
        assert min(meals[name] for name in plans) >= 8
        assert entries(ai, "failed") == []


async def test_a_waiter_that_has_lost_interest_does_not_block_the_line():
    async with playing() as (ai, game):
        a, b, c, _ = await dormitory(ai, game, 1)
        b.observe(rested=True)
        a.remove()
        await game.run(8)
        assert c.claims == ("bed[0]",)


async def test_a_squads_resource_is_its_own():
    stool = Resource("stool", shared="squad")
    machine = Machine(Mode("sit", do=[Action("sit", claims=[stool])]))
    async with playing() as (ai, game):
        npcs = [ai.spawn(f"{squad}{at}", machine, squad=squad) for squad in "xy" for at in range(2)]
        await game.run(2)
        assert [npc.id for npc in npcs if npc.claims] == ["x0", "y0"]
        npcs[1].join("z")
        await game.run()
        assert npcs[1].claims == ("stool",)


def test_only_a_resource_can_be_claimed():
    with pytest.raises(DefinitionError, match="takes a Resource"):
        Action("sleep", claims=[rested])
