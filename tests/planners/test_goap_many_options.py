"""A listed parameter with many options and a cost function."""

import itertools
import math
import random

import pytest

from retinue import Action, Check, Fact, Param
from retinue.planners import Goap, NoPlan, OutOfBudget

START = (30.0, 30.0)
pos, wood, iron = Fact("pos", START), Fact("wood", 0), Fact("iron", 0)
logs, ores = Fact("logs", {}), Fact("ores", {})


def scattered(count, seed):
    chance = random.Random(seed)
    return {key: (chance.uniform(0, 60), chance.uniform(0, 60)) for key in range(count)}


def pick(ground, stock, priced, moves=True):
    item = Param("item", among=ground)

    def cost(facts, item):
        priced.append(item)
        return 1 + math.dist(facts[pos], facts[ground][item]) / 10

    effects = [stock.add(1), ground[item].set(None), *[pos.set(ground[item])] * moves]
    return Action(f"pick_{stock.name}", params=[item], requires=[ground[item]], effects=effects, cost=cost)


def cheapest(world, moves):
    """Of two logs and an ore, among the 16 nearest of each."""
    near = [sorted(world[kind].values(), key=lambda at: math.dist(START, at))[:16] for kind in (logs, ores)]
    picks = [(*pair, ore) for pair in itertools.combinations(near[0], 2) for ore in near[1]]
    routes = [route for places in picks for route in itertools.permutations(places)]
    return 3 + min(sum(map(math.dist, (START, *route) if moves else [START] * 3, route)) for route in routes) / 10


def gather(count, seed, moves):
    priced, world = [], {logs: scattered(count, seed), ores: scattered(count, seed + 100)}
    planner = Goap([pick(logs, wood, priced, moves), pick(ores, iron, priced, moves)], facts=[pos])
    return planner.solve(world, [wood >= 2, iron >= 1], budget=2000), cheapest(world, moves), len(priced)


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_among_hundreds_each_option_is_priced_a_few_times_and_the_plan_is_nearly_the_cheapest(seed, moves):
    plan, least, priced = gather(300, seed, moves)
    assert least - 1e-9 <= plan.cost <= least * 1.05
    assert priced < 20 * 600


@pytest.mark.parametrize("seed", range(5))
def test_among_sixteen_the_plan_is_the_cheapest(seed):
    plan, least, _ = gather(16, seed, moves=True)
    assert plan.cost == pytest.approx(least)


def choosing(count, *others):
    """Two choices, each dearer the higher it is."""
    option, turns, total = Param("option", range(count)), Fact("turns", 0), Fact("total", 0)
    effects = [turns.add(1), total.add(option)]
    choose = Action("choose", params=[option], requires=[turns < 2], effects=effects, cost=lambda _, n: 1 + n * n)
    return Goap([choose, *others]), total


def test_a_short_search_among_many_options_is_exact():
    done = Fact("done", False)
    planner, total = choosing(20, Action("buy", effects=[done.set(True)], cost=1000))
    finish = Action("finish", requires=[total >= 36], effects=[done.set(True)])
    assert str(Goap([*planner.actions, finish]).solve({}, [done])) == "[choose(18), choose(18), finish]"


def test_it_widens_until_it_has_a_plan_or_a_proof_and_keeps_to_its_budget():
    planner, total = choosing(100)
    assert str(planner.solve({}, [total == 198])) == "[choose(99), choose(99)]"
    assert isinstance(planner.solve({}, [total == 199]), NoPlan)
    assert isinstance(planner.solve({}, [total == 199], budget=50), OutOfBudget)


def test_it_widens_though_a_counter_never_lets_it_run_out_of_states():
    waited, chosen, option = Fact("waited", 0), Fact("chosen", -1), Param("option", range(1100))
    choose = Action(
        "choose", params=[option], requires=[waited == 0], effects=[chosen.set(option)], cost=lambda _, n: n
    )
    planner = Goap([choose, Action("wait", effects=[waited.add(1)], cost=0.1)], facts=[chosen])
    goal = [waited >= 1, Check("five", lambda facts: facts[chosen] == 5)]
    assert str(planner.solve({}, goal, budget=5000)) == "[choose(5), wait]"


def test_the_one_option_that_reaches_the_goal_is_tried_however_dear():
    at, place = Fact("at", 0), Param("place", range(1100))
    go = Action("go", params=[place], effects=[at.set(place)], cost=lambda facts, to: 2000 + abs(to - facts[at]))
    assert str(Goap([go]).solve({}, [at == 1000], budget=20)) == "[go(1000)]"


def test_a_propositional_problem_with_a_table_of_costs_stays_exact():
    x, y = Fact("x", False), Fact("y", False)
    way = Param("way", range(1100))
    spoilt = Fact("spoilt", dict.fromkeys(range(1100), False))
    first = Action("first", params=[way], effects=[x.set(True), spoilt[way].set(True)], cost=lambda _, way: 1 + way)
    quick = Action("quick", requires=[x, *[~spoilt[way] for way in range(8)]], effects=[y.set(True)])
    slow = Action("slow", requires=[x], effects=[y.set(True)], cost=100)
    assert str(Goap([first, quick, slow]).solve({}, [y], budget=200)) == "[first(8), quick]"
