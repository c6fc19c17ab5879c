"""Claims on things: whole, by amount and lasting; losing them; and shared counters."""

import pytest

from retinue import LOST, Action, Claim, Fact, Machine, Mode, On, Outcome, Param, Resource, Step
from retinue.planners import Goap
from tests.kit import entries, playing
from tests.things.kit import fetch, here, items, log, wood, working

covered, alarm = Fact("covered", False), Fact("alarm", True)


async def test_hooks_that_want_the_same_thing_in_one_tick_each_get_the_next_nearest():
    gather = Mode(
        "gather", do=lambda ctx: [fetch(*args) for args in fetch.options(ctx.facts, 1)], actions=[fetch], loop=True
    )
    async with playing() as (ai, game):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(3)})
        npcs = [ai.spawn(name, Machine(gather)) for name in "abcd"]
        await game.run()
        assert [npc.claims for npc in npcs] == [("items[0]",), ("items[1]",), ("items[2]",), ()]


@pytest.mark.parametrize("on_a_table", [False, True])
async def test_a_lasting_claim_is_held_until_its_mode_is_left(on_a_table):
    spot = Param("spot", among=items if on_a_table else ["crate", "wall"])
    claim = Claim(spot if on_a_table else Resource("cover")[spot], lasting=True)
    hide = Action("hide", params=[spot], claims=[claim], effects=[covered.set(True)])
    options = {} if on_a_table else {"planner": lambda action: Goap([action])}
    machine = working(hide, [covered], when=[alarm], **options)
    async with playing() as (ai, game):
        ai.put_many(items, {"crate": {}, "wall": {}})
        game.script("hide", {"covered": True})
        npcs = []
        for name in "abc":
            npcs.append(ai.spawn(name, machine))
            await game.run(5)
        assert [command.args for _, command in game.orders] == [("crate",), ("wall",)]
        npcs[0].observe(alarm=False)
        await game.run(6)
        assert [[claim[-8:] for claim in npc.claims] for npc in npcs] == [[], ["['wall']"], ["'crate']"]]


async def test_amounts_share_a_stack_and_are_let_go_as_they_are_taken():
    take = Action("take", params=[log], claims=[Claim(log.size, amount=3)], effects=[wood.add(3)])
    machine = Machine(Mode("work", do=[take(1), Step("carry")]))
    async with playing() as (ai, game):
        ai.put(items, 1, size=8)
        npcs = [ai.spawn(name, machine) for name in "abc"]
        await game.run()
        assert [len(npc.claims) for npc in npcs] == [1, 1, 0]
        ai.change(items, 1, size=6)  # three were taken, and one was added
        npcs[0].observe(wood=3)
        ai.report(game.orders[0][1], Outcome.SUCCEEDED)
        await game.run(2)
        assert [len(npc.claims) for npc in npcs] == [0, 1, 1]
        assert game.started == ["take", "take", "carry", "take"]


async def test_a_dropped_thing_frees_its_claim_and_its_holder_stops_at_once_with_no_failure():
    told = Fact("told", None, owned=True)
    machine = Machine(
        *working(fetch, [wood >= 1], on=[On(LOST, do=lambda ctx: told.set(ctx.event.data))]).modes, facts=[told]
    )
    async with playing() as (ai, game):
        ai.put_many(items, {1: {}, 2: {"at": (9, 9)}})
        npc = ai.spawn("a", machine)
        await game.run(2)
        ai.drop(items, 1)
        await game.run()
        assert (game.orders[-1][1].cancel, npc.claims, npc.facts[told]) == (True, (), 1)
        await game.run(3)
        assert (game.orders[-1][1].args, entries(ai, "failed")) == ((2,), [])


@pytest.mark.parametrize("reported_later", [False, True])
async def test_a_thing_that_its_own_step_uses_up_is_no_loss(reported_later):
    async with playing() as (ai, game):
        ai.put(items, 1)
        npc = ai.spawn("a", Machine(Mode("work", do=[fetch(1), Step("stack")])))
        await game.run()
        ai.drop(items, 1)
        npc.observe(wood=1)
        await game.run(3 * reported_later)
        game.finish("fetch")
        await game.run()
        assert (game.started, entries(ai, "cancelled"), npc.facts[here]) == (["fetch", "stack"], [], (0, 0))


@pytest.mark.parametrize("outcome", [Outcome.SUCCEEDED, Outcome.FAILED])
async def test_on_a_shared_counter_the_receipt_is_the_proof(outcome):
    box = Fact("box", 5, shared="world")
    async with playing() as (ai, game):
        ai.spawn("a", Machine(Mode("haul", do=[Action("deposit", effects=[box.add(1)]), Action("next")])))
        await game.run()
        ai.share(box=4 if outcome is Outcome.SUCCEEDED else 6)
        game.finish("deposit", outcome)
        await game.run(4)
        assert ("next" in game.started, len(entries(ai, "failed"))) == (
            (True, 0) if outcome is Outcome.SUCCEEDED else (False, 1)
        )


async def test_a_goal_on_a_shared_counter_that_others_keep_emptying_is_never_given_up():
    box = Fact("box", 5, shared="world")
    async with playing() as (ai, game):
        game.script("deposit", {})
        ai.spawn("a", Machine(Mode("haul", goal=[box >= 6], planner=Goap([Action("deposit", effects=[box.add(1)])]))))
        await game.run(20)
        assert (len(game.started) > 4, entries(ai, "failed")) == (True, [])


async def test_an_expected_effect_guides_the_search_and_is_neither_checked_nor_written():
    hope = Fact("hope", 0, owned=True)
    actions = [
        Action("knock", expects=[covered.set(True), hope.add(1)]),
        Action("enter", requires=[hope > 0], effects=[wood.add(1)]),
    ]
    async with playing() as (ai, game):
        game.script("knock", {})
        npc = ai.spawn("a", Machine(Mode("visit", goal=[wood > 0], planner=Goap(actions))))
        await game.run(3)
        assert (len(entries(ai, "finished")), npc.facts[hope]) == (1, 0)
