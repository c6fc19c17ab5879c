"""A crowd that plans for the same place with GOAP settles at once."""

import pytest

from retinue import Action, Claim, Fact, Machine, Mode, Outcome, Param, Resource, distance
from retinue.planners import Goap
from tests.kit import entries, playing
from tests.things.kit import here, items

rested = Fact("rested", False)


def lodger(on):
    if on == "resource":
        bed = Param("bed", among=range(150))
        claim, cost = Claim(Resource("beds")[bed]), 1
    else:
        bed = Param("bed", among=items, nearest=here)
        claim, cost = Claim(bed.size, amount=1) if on == "amounts" else Claim(bed), distance(here, bed.at)
    sleep = Action("sleep", params=[bed], claims=[claim], cost=cost, effects=[rested.set(True)])
    return Machine(Mode("rest", goal=[rested], planner=Goap([sleep])), Mode("idle", safe=True))


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.parametrize("on", ["resource", "table", "amounts"])
async def test_as_many_lodgers_as_beds_settle_with_one_query_each(on, lockstep):
    async with playing(lockstep=lockstep) as (ai, _):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(150)})
        machine = lodger(on)
        for n in range(150):
            ai.spawn(f"{n}", machine)
        commands = [command for _ in range(4) for command in await ai.tick()]
        assert sorted(command.args for command in commands) == [(n,) for n in range(150)]
        assert len(entries(ai, "queried")) == 150


async def test_a_tick_gives_only_so_many_plans_other_targets_and_the_rest_go_first_in_the_next():
    async with playing() as (ai, _):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(300)})
        machine = lodger("table")
        early = [ai.spawn(f"early {n}", machine, rested=True) for n in range(100)]
        for n in range(150):
            ai.spawn(f"late {n}", machine)
        await ai.tick()
        for npc in early:
            npc.observe(rested=False)
        ticks = [[command.npc for command in await ai.tick()] for _ in range(4)]
        assert (len(ticks[0]) <= 100, max(map(len, ticks)) < 130, sum(map(len, ticks))) == (True, True, 250)
        assert {name.split()[0] for name in ticks[1]} == {"late"}


async def test_beds_that_come_free_wake_only_as_many_as_they_can_take():
    async with playing() as (ai, _):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(100)})
        machine = lodger("table")
        npcs = [ai.spawn(f"{n}", machine) for n in range(150)]
        commands = [command for _ in range(5) for command in await ai.tick()]
        assert (len(commands), len(entries(ai, "queried"))) == (100, 200)
        assert "100 items, all claimed" in npcs[-1].why()
        for command in commands[:10]:
            ai.npcs[command.npc].observe(rested=True)
            ai.report(command, Outcome.SUCCEEDED)
        served = [command.npc for _ in range(4) for command in await ai.tick()]
        assert (served, len(entries(ai, "queried"))) == ([f"{n}" for n in range(100, 110)], 210)


@pytest.mark.parametrize("lasting", [False, True])
async def test_two_regions_of_one_npc_take_from_different_stacks_if_one_is_not_enough(lasting):
    stack = Param("stack", among=items)
    claim = Claim(stack.size, amount=3, lasting=lasting)
    jobs = [Action(name, params=[stack], claims=[claim]) for name in ("eat", "pack")]
    regions = [Mode(job.name, goal=[job], planner=Goap([job])) for job in jobs]
    async with playing() as (ai, _):
        ai.put_many(items, {1: {"size": 4}, 2: {"size": 4}})
        ai.spawn("ada", Machine(Mode("both", children=regions, parallel=True)))
        assert [str(command) for _ in range(4) for command in await ai.tick()] == ["ada: eat(1)", "ada: pack(2)"]


async def test_a_thing_that_was_let_go_earlier_in_the_tick_can_be_taken_and_used_at_once():
    bed = Param("bed", among=items)
    sleep = Action("sleep", params=[bed], claims=[bed], effects=[rested.set(True)])
    tired = Fact("tired", False)
    machine = Machine(Mode("rest", when=[tired], do=[sleep(1)]), Mode("idle", safe=True))
    async with playing() as (ai, _):
        ai.put(items, 1)
        ada, bo = ai.spawn("ada", machine), ai.spawn("bo", machine)
        ada.observe(tired=True)
        [command] = await ai.tick()
        ada.observe(rested=True)
        ai.report(command, Outcome.SUCCEEDED)
        bo.observe(tired=True)
        assert [str(command) for _ in range(3) for command in await ai.tick()] == ["bo: sleep(1)"]
        assert not entries(ai, "failed")
