"""Only what matters wakes an NPC, and a thing that appears wakes no more than it can serve."""

import pytest

from retinue import Action, Claim, Fact, Machine, Mode, Outcome, Param, Step, Things, open_runtime
from retinue.planners import Goap
from tests.kit import entries, playing
from tests.things.kit import fetch, here, items, log, logs, wood, working


async def awake_after(ai, change):
    change()
    await ai.tick()
    return ai.counters.awake


async def test_a_change_wakes_only_those_whose_answer_it_changes():
    machine = Machine(Mode("gather", when=[logs.within(5, of=here).any()]), Mode("idle"))
    async with playing() as (ai, game):
        npcs = [ai.spawn(str(n), machine, here=(n * 100, 0)) for n in range(20)]
        await game.run(2)
        assert await awake_after(ai, lambda: ai.put(items, 1, at=(50, 0))) == 0
        assert await awake_after(ai, lambda: ai.put(items, 2, at=(301, 0), kind="ore")) == 0
        assert await awake_after(ai, lambda: ai.change(items, 2, kind="log")) == 1
        assert await awake_after(ai, lambda: ai.put(items, 3, at=(302, 0))) == 0
        assert await awake_after(ai, lambda: ai.change(items, 2, size=9)) == 0
        assert [npc.id for npc in npcs if npc.mode == "gather"] == ["3"]
        assert await awake_after(ai, lambda: ai.drop(items, 2, 3)) == 1


async def test_new_things_serve_the_longest_waiters_and_wake_nobody_else():
    async with playing() as (ai, game):
        npcs, machine = [], working(fetch, [wood >= 1])
        for n in range(8):
            npcs.append(ai.spawn(str(n), machine))
            await game.run()
        await game.run(2)
        assert "it is in line for items where kind == 'log' since tick 2" in npcs[0].why()
        assert await awake_after(ai, lambda: ai.put(items, "rock", kind="ore")) == 0
        for expected in (["0"], ["0", "1"]):
            assert await awake_after(ai, lambda: ai.put(items, len(ai.rows(items)))) == 1
            await game.run(4)
            assert [npc.id for npc in npcs if npc.claims] == expected
        assert ai.counters.queries == 8 + 2
        npcs[0].remove()  # its log is free again
        await game.run(6)
        assert [npc.id for npc in npcs if npc.claims] == ["1", "2"]


@pytest.mark.parametrize("delay", [0, 1, 3])
async def test_two_who_want_one_thing_again_and_again_take_turns(delay):
    use = Action("use", params=[log], claims=[log])
    async with playing(plan_delay=delay) as (ai, game):
        game.script("use", takes=9)
        ai.put(items, 1)
        for name in "ab":
            ai.spawn(name, working(use, [use], planner=lambda action: Goap([action]), loop=True))
        await game.run(120)
        assert "".join(command.npc for _, command in game.orders).startswith("ababab")


async def test_a_thing_that_its_first_waiter_cannot_use_goes_to_the_next():
    fussy = Fact("fussy", False)
    async with playing() as (ai, game):
        machine = working(fetch, [wood >= 1], when=[~fussy])
        first, second = ai.spawn("first", machine), ai.spawn("second", machine)
        await game.run(3)
        first.observe(fussy=True)
        ai.put(items, 1)
        await game.run(4)
        assert (first.claims, second.claims) == ((), ("items[1]",))


async def test_a_stack_serves_as_many_as_it_has_enough_for_and_the_line_survives_a_save():
    stack = Param("stack", among=logs)
    machine = working(
        Action("take", params=[stack], claims=[Claim(stack.size, amount=3)], effects=[wood.add(3)]), [wood > 0]
    )
    async with playing() as (ai, game):
        for n in range(5):
            ai.spawn(str(n), machine)
        await game.run(3)
        ai.put(items, 1, size=7)
        save = ai.save()
    async with playing(save=save) as (ai, game):
        npcs = [ai.spawn(str(n), machine) for n in range(5)]
        await game.run(5)
        assert [npc.claims for npc in npcs] == [("3 of items[1].size",)] * 2 + [()] * 3
        assert len(entries(ai, "served")) == 2


def test_a_squad_searches_where_he_was_last_seen_and_then_forgets_him():
    contacts = Things("contacts", at=(0.0, 0.0), known_by="squad", forget_after=30)
    machine = Machine(
        Mode("attack", when=[contacts.where(contacts.age < 3).any()]),
        Mode("search", when=[contacts.any()], do=lambda ctx: Step("go", (ctx.facts[contacts.nearest(here).at],))),
        Mode("patrol"),
        facts=[here],
    )
    with open_runtime(workers="inline", strict=True) as ai:
        scout, mate = ai.spawn("scout", machine, squad="red"), ai.spawn("mate", machine, squad="red")
        changes, orders, rounds = {}, [], 0
        for tick in range(1, 60):
            if 5 <= tick <= 9:
                scout.put(contacts, "thief", at=(tick, 0))
            for command in ai.tick():
                orders.append(command.args)
                ai.report(command, Outcome.SUCCEEDED)
            changes.setdefault(mate.mode, []).append(tick)
            rounds += ai.counters.awake * (tick > 14)
    assert (changes["attack"], changes["search"]) == (list(range(5, 12)), list(range(12, 39)))
    assert (orders, rounds) == ([((9, 0),)] * 2, 2)
