"""A step's owned effects are written once, in whatever order its effect, its cancel and its receipt come."""

from itertools import permutations

import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Param, Step, open_runtime, replay
from retinue.planners import Goap, Htn
from tests.kit import entries, playing

fed, danger, coins = Fact("fed", False), Fact("danger", False), Fact("coins", 5, owned=True)
buy = Action("buy_meal", requires=[coins > 0], effects=[fed.set(True), coins.add(-1)])


def buy_meal(state):
    state.fed, state.coins = True, state.coins - 1
    return state


WORK = {
    "goap": {"goal": [fed], "planner": Goap([buy])},
    "htn": {"when": [~fed], "tasks": [("buy_meal",)], "planner": Htn.of([buy_meal], {}, facts=[fed, coins])},
    "do": {"when": [~fed], "do": [buy]},
}


def diner(**work):
    return Machine(Mode("flee", when=[danger]), Mode("lunch", **work), Mode("idle", safe=True))


def coins_after(machine, happenings, gap, outcome, reloading=False):
    """Plays the happenings `gap` ticks apart, during the NPC's first command."""
    save = command = None
    for happening in ["start", *happenings, "rest"]:
        with open_runtime(save=save, workers="inline", strict=True) as ai:
            npc = ai.spawn("ada", machine)
            for now in [happening] if reloading else ["start", *happenings, "rest"]:
                if now == "start":
                    [command] = ai.tick()
                elif now == "receipt":
                    ai.report(command, outcome)
                else:
                    npc.observe({"effect": {fed: True}, "undone": {fed: False}, "cancel": {danger: True}}.get(now))
                for _ in range(40 if now == "rest" else gap):
                    ai.tick()
            save, left = ai.save(), npc.facts["coins"]
        if not reloading:
            break
    return left


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize("gap", [0, 1, 2, 4])
@pytest.mark.parametrize("reloading", [False, True])
def test_a_success_is_paid_for_once_in_any_order(work, gap, reloading):
    machine = diner(**WORK[work])
    for order in [*permutations(["effect", "cancel", "receipt"]), *permutations(["effect", "receipt"])]:
        assert coins_after(machine, order, gap, Outcome.SUCCEEDED, reloading) == 4, order


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize(
    ("order", "outcome", "left"),
    [
        ("effect receipt", Outcome.CANCELLED, 4),
        ("cancel effect receipt", Outcome.CANCELLED, 4),
        ("cancel effect undone receipt", Outcome.CANCELLED, 4),
        ("effect", None, 4),
        ("cancel receipt", Outcome.SUCCEEDED, 4),
        ("cancel rest receipt", Outcome.SUCCEEDED, 4),
        ("cancel rest effect receipt receipt", Outcome.SUCCEEDED, 4),
        ("effect rest receipt", Outcome.SUCCEEDED, 4),
        ("effect receipt", Outcome.FAILED, 5),
        ("cancel receipt", Outcome.CANCELLED, 5),
        ("cancel receipt effect", Outcome.CANCELLED, 5),
        ("cancel", None, 5),
    ],
)
def test_an_interrupted_step_counts_by_its_receipt_and_its_effects(work, order, outcome, left):
    assert coins_after(diner(**WORK[work]), order.split(), 1, outcome) == left


@pytest.mark.parametrize(("order", "left"), [("receipt", 5), ("receipt cancel effect", 4)])
def test_a_success_that_fails_its_check_counts_only_if_its_effect_shows_after_all(order, left):
    assert coins_after(diner(**WORK["goap"]), order.split(), 4, Outcome.SUCCEEDED) == left


def test_effects_that_held_before_the_step_began_prove_nothing():
    rest = Action("rest", effects=[fed.set(False), coins.add(-1)])
    assert coins_after(diner(do=[rest]), ["cancel", "receipt"], 1, Outcome.CANCELLED) == 5


@pytest.mark.parametrize(("order", "left"), [("receipt cancel", 5), ("receipt cancel effect", 4)])
def test_one_try_of_a_repeating_step_counts_only_with_its_effect(order, left):
    haggle = Action("haggle", effects=[fed.set(True), coins.add(-1)], repeat=True)
    assert coins_after(diner(do=[haggle]), order.split(), 1, Outcome.SUCCEEDED) == left


async def test_five_coins_buy_five_meals_from_a_game_that_reports_late(tmp_path):
    machine = diner(**WORK["goap"])
    async with playing(tmp_path / "a.db") as (ai, game):
        npc, meals = ai.spawn("ada", machine), 0
        game.script("buy_meal", takes=None, cleanup=None)
        for _ in range(60):
            npc.observe(fed=False)
            await game.run()
            if game.running:
                npc.observe(fed=True)
                await game.run()
                game.finish("buy_meal")
                meals += 1
        assert (meals, npc.facts["coins"]) == (5, 0)
    assert replay(tmp_path / "a.db", machine).difference is None


async def test_a_plan_that_waited_behind_the_step_is_made_again_from_what_it_wrote():
    flee = Mode("flee", when=[danger], do=lambda context: [Step("bribe", (context.facts[coins],))])
    async with playing() as (ai, game):
        game.script("buy_meal", takes=None, cleanup=None)
        npc = ai.spawn("ada", Machine(flee, Mode("lunch", do=[buy])))
        await game.run()
        npc.observe(danger=True)
        await game.run(2)
        game.finish("buy_meal")
        await game.run()
        assert (game.orders[-1][1].args, entries(ai, "failed")) == ((4,), [])


async def test_a_suspended_npc_pays_too():
    async with playing() as (ai, game):
        npc = ai.spawn("ada", diner(**WORK["do"]))
        [command] = await ai.tick()
        npc.suspend()
        await ai.tick()
        ai.report(command, Outcome.SUCCEEDED)
        await game.run()
        assert npc.facts["coins"] == 4


@pytest.mark.parametrize("closed_after", [0, 2])
def test_an_effect_that_two_steps_would_have_counts_for_the_later_one_alone(closed_after):
    target, wood, felled = Fact("target", "oak"), Fact("wood", 0), Fact("felled", 0, owned=True)
    chop = Action("chop", params=[Param("tree", among=["oak", "elm"])], effects=[wood.add(1), felled.add(1)])
    with open_runtime(turn_based=True, workers="inline") as ai:
        ada = ai.spawn("ada", Machine(Mode("work", do=[chop(target)])))
        ai.tick()
        ada.observe(target="elm")
        cancel, second = ai.tick()
        ada.observe(wood=1)
        ai.report(second, Outcome.SUCCEEDED)
        for _ in range(closed_after):
            ai.tick()
        ai.report(cancel, Outcome.CANCELLED)
        ai.tick()
        assert (second.args, ada.facts[felled]) == (("elm",), 1)
