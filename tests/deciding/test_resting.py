"""A round leaves nothing undone for the next wake-up, and does no more than its news calls for."""

from retinue import Action, Fact, Machine, Mode, On, Outcome, Resource, Step
from tests.kit import playing

alarm, fire = Fact("alarm", False), Fact("fire", False)


async def test_an_order_with_no_eligible_child_ends_at_once_even_if_an_event_comes_with_it():
    duty = Mode("duty", manual=True, children=[Mode("fight", when=[alarm])])
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(duty, Mode("idle", safe=True)))
        npc.order("duty")
        npc.send("hello")
        await game.run()
        assert npc.mode == "idle"


async def test_an_overruled_mode_has_its_priority_back_as_soon_as_its_rival_is_interrupted():
    flee = Mode("flee", when=[fire], on=[On("stay", "watch")])
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(flee, Mode("fight", when=[alarm]), Mode("watch")), fire=True)
        npc.send("stay")
        await game.run()
        assert npc.mode == "watch"
        npc.observe(alarm=True)
        await game.run()
        assert npc.mode == "flee"


async def test_an_npc_that_gives_up_a_place_sees_who_joined_its_queue_in_the_same_tick():
    bed = Resource("bed")
    sleep = Action("sleep", claims=[bed])
    sleeper = Machine(Mode("rest", when=[alarm], do=[sleep]), Mode("grumble", when=[~bed.free]), Mode("idle"))
    async with playing() as (ai, game):
        newcomer, holder = ai.spawn("newcomer", sleeper), ai.spawn("holder", sleeper, alarm=True)
        await game.run()
        holder.observe(alarm=False)
        game.finish("sleep", Outcome.SUCCEEDED)
        newcomer.observe(alarm=True)
        await game.run(2)
        assert (newcomer.claims, holder.mode) == (("bed",), "grumble")


async def test_a_receipt_moves_the_plan_on_without_scoring_the_modes_again():
    scored = []

    def zeal(facts):
        scored.append(facts[alarm])
        return 1 + facts[alarm]

    chores = Mode("chores", score=zeal, do=[Step("sweep"), Step("wash"), Step("dry")])
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(chores, facts=[alarm]))
        await game.run()
        game.finish("sweep")
        await game.run()
        scored.clear()
        game.finish("wash")
        await game.run()
        assert (game.started, scored) == (["sweep", "wash", "dry"], [])
        npc.observe(alarm=True)
        await game.run()
        assert set(scored) == {True}
