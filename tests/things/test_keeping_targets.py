"""A target is kept until clearly beaten, its use is not held against a plan, and a wait for one follows the NPC."""

import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Param, Step, Things, open_runtime
from retinue.planners import Goap, Htn, Plan
from retinue.testing import ScriptedGame

sheep, here = Things("sheep", at=(0.0, 0.0), hp=10), Fact("here", (0.0, 0.0))
FACTS = [sheep, here]
nearest = sheep.nearest(here)
prey = Param("prey", among=sheep)
chase, bite = Action("chase", params=[prey]), Action("bite", params=[prey], effects=[prey.hp.add(-1)])


def htn(search=nearest):
    def chase(state, prey):
        return state

    def rest(state):
        return state

    def hunt(state):
        return None if state[search] is None else [("chase", state[search]), ("rest",)]

    return {"tasks": [("hunt",)], "planner": Htn.of([chase, rest], {"hunt": [hunt]}, facts=FACTS)}


class Hunter:
    facts = FACTS

    def plan(self, query):
        return Plan(hunt(query))


def hunt(context):
    return [Step("chase", (context.facts[nearest].id,)), Step("rest")]


WORK = {
    "steps": lambda: {"do": [chase(nearest), Step("rest")]},
    "steps with an effect on it": lambda: {"do": [bite(nearest)]},
    "hook": lambda: {"do": hunt},
    "htn": htn,
    "planner": lambda: {"tasks": [("hunt",)], "planner": Hunter()},
}


@pytest.fixture
def game():
    with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
        yield ScriptedGame(ai)


def spawn_wolf(game, **work):
    return game.ai.spawn("wolf", Machine(Mode("hunt", **work), Mode("idle", safe=True), facts=FACTS))


def targets(game):
    return [command.args[0] for _, command in game.orders if command.args and not command.cancel]


def place(game, **distances):
    game.ai.put_many(sheep, {name: {"at": (away, 0.0)} for name, away in distances.items()})
    game.run(20)


@pytest.mark.parametrize("work", WORK)
def test_a_target_is_kept_until_a_rival_is_nearer_by_the_commitment(game, work):
    spawn_wolf(game, **WORK[work]())
    place(game, dolly=30.0, molly=-31.0)
    place(game, dolly=15.0, molly=-10.5)
    assert targets(game) == ["dolly"]
    place(game, molly=-9.5)
    assert targets(game) == ["dolly", "molly"]


@pytest.mark.parametrize("work", WORK)
def test_two_that_take_turns_to_be_nearest_do_not_keep_it_running_between_them(game, work):
    spawn_wolf(game, **WORK[work]())
    for _ in range(3):
        place(game, dolly=10.0, molly=-40.0)
        place(game, dolly=40.0, molly=-10.0)
    assert targets(game) == ["dolly"]


@pytest.mark.parametrize("work", WORK)
def test_with_no_commitment_any_better_thing_will_do(game, work):
    spawn_wolf(game, commitment=0, **WORK[work]())
    place(game, dolly=30.0, molly=-31.0)
    place(game, molly=-29.0)
    assert targets(game) == ["dolly", "molly"]


@pytest.mark.parametrize("work", ["hook", "htn", "planner"])
def test_a_plan_goes_on_when_its_step_has_used_up_its_thing(game, work):
    spawn_wolf(game, **WORK[work]())
    place(game, dolly=1.0, molly=2.0)
    game.ai.drop(sheep, "dolly")
    game.finish("chase", Outcome.SUCCEEDED)
    game.run(5)
    assert (game.started, game.cancelled) == (["chase", "rest"], [])


near = sheep.within(10, of=here)
catch = Action("catch", params=[caught := Param("prey", among=near)], claims=[caught])


@pytest.mark.parametrize(
    "work",
    [
        lambda: {"goal": [catch], "planner": Goap([catch], facts=FACTS)},
        lambda: htn(near.nearest(here)),
        lambda: {"do": [catch(near.nearest(here))]},
    ],
    ids=["goap", "htn", "steps"],
)
def test_a_wait_for_a_thing_within_a_radius_follows_the_npc(game, work):
    wolf = spawn_wolf(game, **work())
    place(game, dolly=30.5)
    for pace in range(1, 21):
        wolf.observe(here=(pace, 0))
        game.run()
    assert targets(game) == []
    wolf.observe(here=(21, 0))
    game.run(3)
    assert targets(game) == ["dolly"]


@pytest.mark.parametrize("decoys", [{}, {"decoy": 1.0}])
def test_a_target_from_a_short_list_keeps_its_place_in_it(game, decoys):
    def hunt(context):
        flock = [one.id for one in context.facts[sheep.nearest(here, 3)] if one.id != "decoy"]
        return [Step("chase", (name,)) for name in flock[:1]]

    spawn_wolf(game, do=hunt, loop=True)
    place(game, dolly=30.0, molly=-31.0, **decoys)
    for away in (29.0, 31.0, 21.0):
        place(game, molly=-away)
    assert targets(game) == ["dolly"]
    place(game, molly=-19.0)
    assert targets(game) == ["dolly", "molly"]
