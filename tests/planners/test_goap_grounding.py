"""Large domains are ground by joins, and conditional effects."""

import pytest

from retinue import Action, Check, DefinitionError, Fact, Machine, Mode, Param, UsageError
from retinue.planners import Goap, NoPlan
from tests.kit import calls, entries, orders, playing, pursuing

SIDE = 12
CELLS = [(x, y) for x in range(SIDE) for y in range(SIDE)]
WAYS = {"n": (0, 1), "s": (0, -1), "e": (1, 0), "w": (-1, 0)}
FLOOR = {
    ((x, y), (x + i, y + j), way): True for x, y in CELLS for way, (i, j) in WAYS.items() if (x + i, y + j) in CELLS
}

hero, crate, link = Fact("hero", {(0, 0): True}), Fact("crate", {(1, 0): True}), Fact("link", FLOOR)
toll = Fact("toll", {})
a, b, c, way = Param("a", CELLS), Param("b", CELLS), Param("c", CELLS), Param("way", list(WAYS))
moves = [hero[a].set(False), hero[b].set(True)]
walk = Action(
    "walk", params=[a, b, way], requires=[hero[a], link[a, b, way], ~crate[b]], effects=moves, cost=toll[b] + 1
)
push = Action(
    "push",
    params=[a, b, c, way],
    requires=[hero[a], crate[b], link[a, b, way], link[b, c, way]],
    effects=[*moves, crate[b].set(False), crate[c].set(True)],
)


def test_only_what_the_map_allows_is_ground():
    planner = Goap([walk, push])
    assert [call[0] for call in calls(planner.solve({}, [crate[3, 0]]))] == ["push", "push"]
    assert isinstance(planner.solve({}, [crate[1, 1]]), NoPlan), "nobody can get behind a crate at the wall"


def test_no_plan_names_the_action_that_can_never_start():
    result = Goap([walk, push]).solve({crate: {}}, [crate[3, 0]])
    assert (result.chain, result.fact) == (("push",), "crate")
    assert str(result).endswith("push needs crate[<b>], but there is none")


def test_one_planner_serves_different_maps_and_starts():
    planner, goal = Goap([walk, push]), [hero[0, 2]]
    assert planner.solve({}, goal).cost == 2
    assert planner.solve({toll[0, 1]: 5}, goal).cost == 4
    assert planner.solve({hero: {(0, 3): True}}, goal).cost == 1
    assert planner.solve({}, goal).cost == 2


async def test_an_npc_notices_when_the_map_changes_under_its_plan_or_opens_a_way():
    gap = link[(0, 1), (0, 2), "n"]
    corridor = {key: True for key in FLOOR if key[0][0] == key[1][0] == 0}
    async with playing() as (ai, game):
        npc = ai.spawn("a", pursuing([hero[0, 2]], Goap([walk, push])), link=corridor)
        await game.run()
        npc.observe({gap: False})
        await game.run(9)
        assert (orders(game), entries(ai, "discarded")[0].verdict.name) == ([], "STALE")
        npc.observe({gap: True})
        await game.run(3)
        assert orders(game) == ["walk((0, 0), (0, 1), 'n')"]


def test_the_budget_bounds_a_join_too():
    near = Fact("near", {(one, other): True for one in CELLS for other in CELLS})
    hop = Action("hop", params=[a, b, c], requires=[near[a, b], near[b, c]], effects=[hero[c].set(True)])
    with pytest.raises(UsageError, match="'hop' there are over 25,000"):
        Goap([hop]).solve({}, [hero[5, 5]])


awake, alarm, loot, noise = Fact("awake", True), Fact("alarm", False), Fact("loot", False), Fact("noise", 0)
steal = Action("steal", effects=[loot.set(True), alarm.set(True).when(awake), noise.add(1), noise.add(5).when(awake)])
lull = Action("lull", effects=[awake.set(False)])


def test_the_search_follows_conditional_effects():
    planner = Goap([steal, lull])
    assert calls(planner.solve({}, [loot, ~alarm])) == [("lull",), ("steal",)]
    assert calls(planner.solve({}, [noise == 7])) == [("steal",), ("lull",), ("steal",)]
    assert str(alarm.set(True).when(awake, noise > 2)) == "alarm = True when awake and noise > 2"
    with pytest.raises(DefinitionError, match="no Check"):
        alarm.set(True).when(Check("dark", bool))


@pytest.mark.parametrize(
    ("is_awake", "rings", "fails"), [(True, True, False), (True, False, True), (False, True, False)]
)
async def test_only_an_effect_that_applies_is_checked(is_awake, rings, fails):
    async with playing() as (ai, game):
        game.script("steal", {"loot": True, "noise": 6, "alarm": rings})
        ai.spawn("a", Machine(Mode("rob", do=[steal])), awake=is_awake)
        await game.run(4)
        assert bool(entries(ai, "failed")) == fails


def test_a_whole_dict_can_be_a_precondition_in_a_joined_domain():
    pay = Action("pay", requires=[toll], effects=[loot.set(True)])
    assert calls(Goap([walk, pay]).solve({toll: {(1, 1): 2}}, [loot])) == [("pay",)]
    assert isinstance(Goap([walk, pay]).solve({}, [loot]), NoPlan)
