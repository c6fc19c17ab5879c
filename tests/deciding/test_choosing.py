"""Utility scores, parallel regions, orders and suspension."""

import random

import pytest

from retinue import DONE, Action, After, Fact, Machine, Mode, On, Outcome, Step, UsageError
from retinue.planners import Goap
from tests.kit import ACTIONS, enemy_down, enemy_seen, entries, guard, hp, playing, ticks_of

hunger, thirst, fear = Fact("hunger", 0.0), Fact("thirst", 0.0), Fact("fear", 0.0)


def needy():
    return Machine(
        Mode("faint", when=[hp < 10], do=[Action("faint")]),
        Mode("eat", score=hunger, do=[Action("walk"), Action("eat")]),
        Mode("drink", score=lambda facts: facts[thirst], do=[Action("walk"), Action("drink")]),
        Mode("flee", score=fear, do=[Action("run")]),
        Mode("idle", safe=True),
        facts=[thirst],
    )


async def test_the_best_score_above_zero_wins_and_the_earliest_breaks_a_tie():
    async with playing() as (ai, game):
        cases = [{}, {"hunger": 1, "thirst": 2}, {"hunger": 2, "thirst": 2}, {"thirst": 9, "hp": 1}]
        npcs = [ai.spawn(str(number), needy(), facts) for number, facts in enumerate(cases)]
        await game.run()
        assert [npc.mode for npc in npcs] == ["idle", "drink", "eat", "faint"]


async def test_jittering_needs_let_one_errand_finish_even_as_it_lowers_its_own_need():
    chance = random.Random(0)
    async with playing() as (ai, game):
        for action in ("walk", "eat"):
            game.script(action, takes=20)
        npc = ai.spawn("g", needy(), hunger=0.55, thirst=0.5)
        for tick in range(41):
            await game.run()
            npc.observe(hunger=chance.uniform(0.4, 0.6) if tick < 25 else 0.1, thirst=chance.uniform(0.4, 0.6))
        assert (game.started, game.cancelled, npc.mode) == (["walk", "eat", "walk"], [], "drink")


@pytest.mark.parametrize(("danger", "mode"), [({"fear": 0.7}, "eat"), ({"fear": 0.9}, "flee"), ({"hp": 5}, "faint")])
async def test_real_danger_interrupts_an_errand(danger, mode):
    async with playing() as (ai, game):
        npc = ai.spawn("g", needy(), hunger=0.5)
        await game.run(3)
        npc.observe(danger)
        await game.run()
        assert npc.mode == mode


async def test_a_score_that_raises_costs_only_its_mode():
    async with playing(strict=False) as (ai, game):
        npc = ai.spawn("g", Machine(Mode("a", score=lambda facts: 1 / facts[hp]), Mode("b", score=hp), Mode("c")), hp=0)
        await game.run(3)
        assert (npc.mode, ticks_of(ai, "faulted")) == ("c", [1])


def run_and_gun():
    legs = Mode("legs", children=[Mode("walk", do=[Action("walk")], on=[On("bang", "duck")]), Mode("duck")])
    shoot = Mode("shoot", when=[enemy_seen], goal=[enemy_down], planner=Goap(ACTIONS))
    arms = Mode("arms", children=[shoot, Mode("rest", on=[On("bang", do=lambda _: Step("flinch"))])])
    return Machine(
        Mode("alive", when=[hp > 0], parallel=True, children=[legs, arms], on=[On("bang", "dead")]), Mode("dead")
    )


async def test_an_npc_shoots_while_it_walks_and_one_regions_clean_up_holds_up_no_other():
    async with playing() as (ai, game):
        game.script("walk", takes=None, cleanup=20)
        game.script("reload", {"ammo": 6}, takes=3)
        npc = ai.spawn("g", run_and_gun(), enemy_seen=True, in_range=True)
        await game.run(2)
        assert {mode: len(steps) for mode, steps in npc.plans.items()} == {"alive/legs/walk": 1, "alive/arms/shoot": 2}
        npc.send("bang")
        await game.run(3)
        assert (game.started, game.cancelled) == (["walk", "reload", "attack"], ["walk"])
        npc.observe(hp=0)
        await game.run()
        assert (npc.modes, game.cancelled) == (("dead",), ["walk", "attack"])
        assert len(entries(ai, "entered")) == len(entries(ai, "exited")) + 1


async def test_each_region_gets_an_event_and_their_parent_only_if_none_takes_it():
    async with playing() as (ai, game):
        npc = ai.spawn("g", run_and_gun())
        npc.send("bang")
        await game.run()
        assert ("alive/legs/duck" in npc.modes, game.started) == (True, ["flinch"])
        npc.observe(enemy_seen=True)
        await game.run()
        npc.send("bang")
        await game.run()
        assert npc.mode == "dead"


spot = Fact("spot", (0, 0))


def soldier():
    march = Mode("march", manual=True, do=lambda context: Step("go", (context.facts[spot],)), on=[On("noise", "idle")])
    fight = Mode("fight", when=[enemy_seen], goal=[enemy_down], planner=Goap(ACTIONS))
    report = Mode("report", manual=True, do=[Action("salute")], on=[On(DONE, "sit")])
    return Machine(fight, Mode("idle", safe=True), march, report, Mode("sit", manual=True), facts=[spot])


@pytest.mark.parametrize("ending", ["done", "given up", "withdrawn"])
async def test_an_order_outranks_the_npcs_own_choices_until_it_ends(ending):
    async with playing() as (ai, game):
        npc = ai.spawn("g", soldier(), enemy_seen=True, ammo=6)
        await game.run(2)
        npc.order("march", spot=(4, 2))
        npc.send("noise")
        await game.run(5)
        assert (npc.mode, game.cancelled, game.orders[-1][1].args) == ("march", ["approach"], ((4, 2),))
        if ending == "withdrawn":
            npc.dismiss()
        else:
            game.script("go", outcome=Outcome.FAILED)
            game.finish("go", Outcome.SUCCEEDED if ending == "done" else Outcome.FAILED)
        await game.run(4)
        assert npc.mode == "fight"


async def test_an_order_overrides_conditions_and_its_own_done_transition_fires():
    async with playing() as (ai, game):
        game.script("salute")
        npc = ai.spawn("g", soldier())
        npc.order("fight")
        await game.run()
        assert npc.mode == "fight"
        npc.order("report")
        await game.run(2)
        assert npc.mode == "sit"
        with pytest.raises(UsageError, match="Did you mean 'march'"):
            npc.order("marsh")


async def test_a_suspended_npc_drops_its_plan_and_decides_afresh_when_resumed():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True, ammo=6)
        await game.run(2)
        npc.suspend()
        await game.run(3)
        npc.observe(hp=5)
        await game.run(20)
        assert (npc.mode, game.started, game.cancelled) == ("combat/engage", ["approach"], ["approach"])
        npc.resume()
        await game.run(2)
        assert (game.started[-1], entries(ai, "failed")) == ("take_cover", [])


async def test_timers_stand_still_during_a_suspension():
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(Mode("a", on=[After(10, "b"), On("x", "b")]), Mode("b")))
        await game.run(4)
        npc.suspend()
        npc.send("x")
        await game.run(100)
        npc.resume()
        await game.run(20)
        assert ticks_of(ai, "entered") == [1, 111]


async def test_a_success_in_the_tick_of_a_suspension_counts_and_direct_steps_keep_their_place():
    paid = Fact("paid", 0, owned=True)
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(Mode("shop", do=[Action("pay", effects=[paid.add(1)]), Action("leave")])))
        await game.run()
        game.finish("pay")
        for direct in (npc.suspend, npc.resume) * 2:
            direct()
            await game.run(3)
        assert (npc.facts["paid"], game.started) == (1, ["pay", "leave", "leave"])


async def test_a_scored_mode_that_is_only_waiting_does_not_hold_on_to_its_old_score():
    eat = Mode("eat", score=hunger, children=[Mode("chew", when=[enemy_seen], do=[Action("chew")]), Mode("wait")])
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(eat, Mode("drink", score=thirst)), hunger=0.9)
        await game.run()
        npc.observe(hunger=0.1, thirst=0.5)
        await game.run()
        assert npc.mode == "drink"


async def test_an_order_gives_the_modes_inside_it_a_fresh_budget():
    async with playing() as (ai, game):
        game.script("dig", outcome=Outcome.FAILED)
        npc = ai.spawn("g", Machine(Mode("job", children=[Mode("dig", do=[Action("dig")])]), Mode("idle", safe=True)))
        await game.run(5)
        npc.order("job")
        await game.run()
        assert (npc.mode, len(game.started)) == ("job/dig", 4)
