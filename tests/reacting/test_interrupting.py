"""What may interrupt what: a mode with no plan, an uninterruptible step, and an order with a rank."""

import pytest

from retinue import DONE, Action, DefinitionError, Fact, Machine, Mode, On, Param, Resource, Things
from retinue.planners import Goap
from tests.kit import entries, orders, playing, pursuing

hunger, food = Fact("hunger", 0.0), Fact("food", False)
eat = Action("eat", requires=[food], effects=[hunger.add(-50)])
eating = Mode("eat", when=[hunger > 60], goal=[hunger <= 60], planner=Goap([eat]))
building = Mode("work", do=[Action("build")], loop=True)

held, picks = Fact("held", False), Fact("picks", 0, owned=True)
seen, fire = Fact("seen", False), Fact("fire", False)
pick_up = Action("pick_up", effects=[held.set(True), picks.add(1)], uninterruptible=True, time_limit=20)


@pytest.mark.parametrize("drift", [0, 0.02])
async def test_a_mode_that_had_no_plan_interrupts_nothing_until_it_has_one(drift):
    async with playing() as (ai, game):
        game.script("build", takes=100)
        npc = ai.spawn("a", Machine(eating, building))
        for tick in range(650):
            npc.observe(hunger=70 + tick * drift)
            await game.run()
        assert (set(orders(game)), len(orders(game))) == ({"build"}, 7)
        queries = ai.counters.queries
        npc.observe(food=True)
        await game.run(4)
        assert (orders(game)[7:], ai.counters.queries) == (["cancel build", "eat"], queries + 1)


async def test_a_plan_that_is_stale_on_arrival_interrupts_nothing():
    async with playing() as (ai, game):
        npc = ai.spawn("a", Machine(eating, building), hunger=70)
        await game.run(10)
        npc.observe(food=True)
        await game.run()
        assert "Not eat: it had no plan, and interrupts nothing until it has one" in npc.why()
        npc.observe(food=False)
        await game.run(10)
        assert orders(game) == ["build"]


async def test_one_meal_interrupts_one_of_two_who_are_waiting_for_it():
    meals = Things("meals")
    meal = Param("meal", among=meals)
    dine = Goap([Action("dine", params=[meal], claims=[meal], effects=[hunger.set(0)])])
    machine = Machine(Mode("eat", when=[hunger > 60], goal=[hunger <= 60], planner=dine), building)
    async with playing() as (ai, game):
        npcs = [ai.spawn(name, machine, hunger=70) for name in "ab"]
        await game.run(10)
        ai.put(meals, 1)
        await game.run(200)
        assert ([npc.mode for npc in npcs], orders(game).count("cancel build")) == (["eat", "work"], 1)


async def test_a_mode_whose_plan_depends_on_its_entry_hook_is_entered_to_find_out():
    wanted, tries = Fact("wanted", False, owned=True), Fact("tries", 0, owned=True)
    shop = Goap([Action("buy", requires=[wanted, food], effects=[held.set(True)])])
    hooks = {"on_enter": lambda _: [wanted.set(True), tries.add(1)], "on_exit": lambda _: wanted.set(False)}
    machine = Machine(Mode("shop", goal=[held], planner=shop, **hooks), building, facts=[tries])
    async with playing() as (ai, game):
        npc = ai.spawn("a", machine)
        await game.run(10)
        npc.observe(food=True)
        await game.run(80)
        assert orders(game)[-1] == "buy"


async def test_an_uninterruptible_step_is_not_cut_short_by_its_goal():
    async with playing() as (ai, game):
        game.script("pick_up", takes=10)
        npc = ai.spawn("a", pursuing([held], Goap([pick_up])))
        await game.run(5)
        npc.observe(held=True)
        await game.run(30)
        assert (orders(game), npc.facts[picks]) == (["pick_up"], 1)


def picker(**options):
    fighting = Mode("fight", when=[seen], do=[Action("shoot")], **options)
    return Machine(fighting, Mode("loot", goal=[held], planner=Goap([pick_up])))


@pytest.mark.parametrize(
    ("options", "takes", "expected"),
    [
        ({}, 10, [(2, "pick_up"), (12, "shoot")]),
        ({}, 99, [(2, "pick_up"), (22, "cancel pick_up"), (23, "shoot")]),
        ({"cuts_in": True}, 10, [(2, "pick_up"), (6, "cancel pick_up"), (7, "shoot")]),
    ],
)
async def test_another_mode_waits_for_it_up_to_its_limit_unless_that_cuts_in(options, takes, expected):
    async with playing() as (ai, game):
        game.script("pick_up", {"held": True}, takes=takes)
        npc = ai.spawn("a", picker(**options))
        await game.run(5)
        npc.observe(seen=True)
        await game.run(3)
        assert ("the uninterruptible pick_up to finish" in npc.why()) == (not options)
        await game.run(30)
        assert list(zip([tick for tick, _ in game.orders], orders(game), strict=True)) == expected


@pytest.mark.parametrize("spared_first", [False, True])
@pytest.mark.parametrize("verb", ["remove", "suspend"])
async def test_removal_and_suspension_get_through(verb, spared_first):
    async with playing() as (ai, game):
        npc = ai.spawn("a", picker())
        await game.run(3)
        npc.observe(seen=spared_first)
        await game.run()
        getattr(npc, verb)()
        await game.run()
        assert orders(game) == ["pick_up", "cancel pick_up"]


async def test_its_claim_is_held_until_it_has_finished():
    climb = Action("climb", claims=[Resource("ladder")], uninterruptible=True, time_limit=30)
    machine = Machine(Mode("fight", when=[seen]), Mode("up", do=[climb]))
    async with playing() as (ai, game):
        game.script("climb", takes=10)
        first, _ = ai.spawn("a", machine), ai.spawn("b", machine)
        await game.run(3)
        first.observe(seen=True)
        await game.run(20)
        assert [(tick >= 11, command.npc) for tick, command in game.orders] == [(False, "a"), (True, "b")]


def test_an_uninterruptible_action_needs_a_time_limit():
    with pytest.raises(DefinitionError, match="needs a time_limit"):
        Action("climb", uninterruptible=True)


def pawn():
    danger = [Mode("flee", when=[fire], do=[Action("run")]), Mode("fight", when=[seen], do=[Action("shoot")])]
    return Machine(
        Mode("duck", manual=True, do=[Action("duck")], on=[On(DONE, "idle")]),
        Mode("danger", children=danger),
        Mode("haul", manual=True, do=[Action("haul")], on=[On("shot", "duck"), On("bell", "idle")]),
        Mode("idle", safe=True),
    )


@pytest.mark.parametrize(
    ("below", "expected"),
    [
        (None, ["haul"] * 4),
        ("flee", ["haul", "danger/flee", "haul", "haul"]),
        ("danger", ["danger/fight", "danger/flee", "danger/fight", "haul"]),
    ],
)
async def test_an_order_gives_way_to_the_modes_above_it_and_is_taken_up_again(below, expected):
    async with playing() as (ai, game):
        npc, modes = ai.spawn("a", pawn()), []
        npc.order("haul", ranked_below=below)
        for change in ({"seen": True}, {"fire": True}, {"fire": False}, {"seen": False}):
            npc.observe(change)
            await game.run(3)
            modes.append(npc.mode)
        assert (modes, orders(game)[-1], entries(ai, "dismissed")) == (expected, "haul", [])


async def test_an_order_given_in_a_fight_still_gives_way_to_fire():
    async with playing() as (ai, game):
        npc = ai.spawn("a", pawn(), seen=True)
        await game.run(2)
        npc.order("haul", ranked_below="flee")
        await game.run(3)
        npc.observe(fire=True)
        await game.run(3)
        assert npc.mode == "danger/flee"
        assert "It will take up its order to haul again, which ranks below danger/flee" in npc.why()
        npc.dismiss()
        npc.observe(fire=False)
        await game.run(3)
        assert npc.mode == "danger/fight"


async def test_a_transition_may_lead_above_an_order_and_then_leads_back_to_it():
    async with playing() as (ai, game):
        game.script("duck", takes=2)
        npc = ai.spawn("a", pawn())
        npc.order("haul", ranked_below="flee")
        for event in ("bell", "shot"):
            await game.run(3)
            npc.send(event)
        await game.run(9)
        assert orders(game) == ["haul", "cancel haul", "duck", "haul"]
