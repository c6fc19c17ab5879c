"""Plans that are too long for an exact search, the greedy search, and the limit on work."""

import random
from collections import Counter

import pytest

from retinue import Action, Check, DefinitionError, Fact, Facts, Param, Things, distance, predict
from retinue.planners import Goap, NoPlan, OutOfBudget, Query
from tests.planners import test_goap_brute_force as worlds
from tests.planners.test_goap import dijkstra, random_domain

stock, at, here = Fact("stock", {}), Fact("at", "camp"), Fact("here", (0.0, 0.0))
never = Check("never", lambda facts: False)


def recipe(name, cost, makes, uses=(), tool=None, place=None, **more):
    uses = dict(uses)
    requires = [stock[good] >= amount for good, amount in (uses | ({tool: 1} if tool else {})).items()]
    effects = [stock[good].add(makes.get(good, 0) - uses.get(good, 0)) for good in makes | uses]
    return Action(name, cost=cost, requires=requires + ([at == place] if place else []), effects=effects, **more)


def tiers(count):
    """Each tier's ore takes a tool, which is made from the ore before."""
    actions = [recipe("dig0", 1, {"ore0": 1})]
    for tier in range(1, count + 1):
        actions += [
            recipe(f"cast{tier}", 1, {f"part{tier}": 2}, {f"ore{tier - 1}": 1}),
            recipe(f"fit{tier}", 1, {f"tool{tier}": 1}, {f"part{tier}": 3, f"ore{tier - 1}": 2}),
            recipe(f"dig{tier}", 1, {f"ore{tier}": 1}, tool=f"tool{tier}"),
        ]
    return actions


def lumber(**places):
    """By hand a log costs 5. With an axe it costs 1, and the axe 4 logs and 10."""
    return [
        recipe("gather", 5, {"log": 1}, place=places.get("logs")),
        recipe("fell", 1, {"log": 1}, tool="axe", place=places.get("logs")),
        recipe("saw", 1, {"board": 4}, {"log": 1}, place=places.get("work")),
        recipe("haft", 6, {"axe": 1}, {"board": 16}, place=places.get("work")),
        recipe("hut", 2, {"hut": 1}, {"log": 6, "board": 8}, place=places.get("work")),
    ]


def replayed(planner, given, goal, plan):
    """Checks each step and the goal, and gives the cost."""
    facts, actions, cost = worlds.snapshot(planner, given), {action.name: action for action in planner.actions}, 0
    for step in plan.steps:
        rules = actions[step.name].rules(step.args)
        assert all(condition.holds(facts) for condition in rules.requires), step
        cost += actions[step.name].cost_in(facts, step.args)
        facts = predict(rules.effects, Facts({name: facts[name] for name in facts}))
    assert Query(facts, tuple(condition & condition for condition in goal)).reached(facts)
    assert cost == pytest.approx(plan.cost)
    return cost


def cost_by_default(actions, goal, given=None):
    planner = Goap(actions)
    return replayed(planner, given or {}, goal, planner.solve(given or {}, goal))


@pytest.mark.parametrize("count", [3, 12, 25])
def test_a_deep_tree_of_tools_gets_the_cheapest_plan_in_any_order(count):
    actions = tiers(count)
    for seed in range(3):
        random.Random(seed).shuffle(actions)
        assert cost_by_default(actions, [stock[f"ore{count}"] >= 5]) == 7 * count + 5


def test_a_tool_is_made_first_when_it_pays_and_not_otherwise():
    assert cost_by_default(lumber(), [stock["hut"] >= 10]) == 30 + 10 * (8 + 2 + 2)
    assert "haft" not in str(Goap(lumber()).solve({}, [stock["log"] >= 7]))


def test_work_is_gathered_by_place():
    walks = [Action(f"to_{place}", effects=[at.set(place)], cost=20) for place in ("camp", "forest")]
    assert cost_by_default(lumber(logs="forest", work="camp") + walks, [stock["hut"] >= 10]) == 150 + 4 * 20


def test_by_products_are_used_up():
    refinery = [
        recipe("pump", 3, {"oil": 5}),
        recipe("refine", 4, {"gas": 2, "tar": 3}, {"oil": 5}),
        recipe("crack", 1, {"gas": 2}, {"tar": 3}),
        recipe("mould", 1, {"toy": 1}, {"gas": 2}),
    ]
    assert cost_by_default(refinery, [stock["toy"] >= 40]) <= 1.05 * (20 * (3 + 4 + 1) + 40)


def test_a_bag_is_filled_before_it_is_carried_home():
    bag, stored = Fact("bag", 0), Fact("stored", 0)
    actions = [
        *[Action(f"to_{place}", effects=[at.set(place)], cost=5) for place in ("camp", "forest")],
        Action("chop", requires=[at == "forest", bag < 5], effects=[bag.add(1)]),
        Action("empty", requires=[at == "camp", bag >= 1], effects=[bag.set(0), stored.add(bag)]),
    ]
    assert cost_by_default(actions, [stored >= 200]) == 40 * (5 + 5 + 5 + 1)


def test_seed_is_multiplied_before_it_is_spent():
    farm = [recipe("sow", 1, {"crop": 1}, {"seed": 1}), recipe("reap", 1, {"seed": 2, "wheat": 1}, {"crop": 1})]
    farm.append(recipe("bake", 1, {"loaf": 1}, {"wheat": 3, "seed": 1}))
    assert cost_by_default(farm, [stock["loaf"] >= 30], {stock: {"seed": 1}}) == 30 * 7


def test_crafting_among_things_uses_each_once():
    trees, chance = Things("trees", at=(0.0, 0.0)), random.Random(0)
    rows = trees.rows({id: {"at": (chance.uniform(-20, 20), chance.uniform(-20, 20))} for id in range(300)})
    tree = Param("tree", among=trees, nearest=here)
    walk = {"params": [tree], "claims": [tree], "expects": [here.set(tree.at)]}
    planner = Goap([recipe("dig0", distance(here, tree.at) + 1, {"ore0": 1}, **walk), *tiers(8)[1:]])
    goal = [stock["ore8"] >= 5, stock["ore0"] >= 30]
    plan = planner.solve({trees: rows}, goal)
    replayed(planner, {trees: rows}, goal, plan)
    felled = [step.args for step in plan.steps if step.args]
    assert len(felled) == len(set(felled)) == 34
    without_one = trees.rows({id: {"at": (0.0, 0.0)} for id in range(300) if (id,) != felled[-1]})
    assert any(read.moved(worlds.snapshot(planner, {trees: without_one})) for read in plan.reads)


def test_a_long_plan_goes_stale_with_what_it_counts_on():
    awake = Fact("awake", True)
    planner = Goap([*lumber(), Action("move_in", requires=[awake, stock["hut"] >= 10], effects=[at.set("home")])])
    given = {stock: {"log": 9, "board": 3}}
    plan = planner.solve(given, [at == "home"])
    assert not plan.optimal

    def is_stale(changes):
        return any(read.moved(worlds.snapshot(planner, given | changes)) for read in plan.reads)

    assert is_stale({stock: {"log": 8, "board": 3}})
    assert is_stale({stock: {"log": 9, "board": 3, "axe": 1}})
    assert is_stale({awake: False})
    assert not is_stale({stock: {"log": 9, "board": 3, "fish": 1}})


def test_optimal_is_true_only_with_proof_and_can_be_insisted_on():
    assert Goap(lumber()).solve({}, [stock["board"] >= 8]).optimal
    assert Goap(tiers(0)).solve({}, [stock["ore0"] >= 1000]).optimal
    assert not Goap(lumber(), weight=2).solve({}, [stock["board"] >= 8]).optimal
    assert not Goap(tiers(12)).solve({}, [stock["ore12"] >= 5], budget=2000).optimal
    assert isinstance(Goap(tiers(12), optimal=True).solve({}, [stock["ore12"] >= 5], budget=2000), OutOfBudget)
    with pytest.raises(DefinitionError, match="give only one"):
        Goap(lumber(), weight=2, satisficing=True)


def test_the_greedy_search_has_a_plan_or_a_proof_wherever_dijkstra_does():
    outcomes = Counter()
    for seed in range(250):
        actions, every, goal = random_domain(random.Random(seed))
        cheapest = dijkstra(actions, Facts({fact.name: fact.declaration.default for fact in every}), goal)
        planner = Goap(actions, facts=every, satisficing=True)
        result = planner.solve({}, goal)
        outcomes[type(result).__name__] += 1
        if cheapest is None:
            assert isinstance(result, NoPlan), seed
        else:
            cost = replayed(planner, {}, goal, result)
            assert cost == cheapest if result.optimal else cost >= cheapest, seed
    assert min(outcomes.values()) > 50


def test_the_greedy_search_among_things_agrees_with_the_exact_one():
    plans = 0
    for seed in range(80):
        exact, given, goal = worlds.world(seed)
        expected = exact.solve(given, goal, budget=2000)
        result = Goap(exact.actions, facts=exact.facts, satisficing=True).solve(given, goal, budget=8000)
        assert type(result) is type(expected) or isinstance(expected, OutOfBudget), seed
        if result:
            facts, actions = worlds.snapshot(exact, given), {action.name: action for action in exact.actions}
            for step in result.steps:
                assert (facts := worlds.after(actions[step.name], step.args, facts)) is not None, (seed, step)
            assert worlds.is_done(goal, facts, [step.name for step in result.steps]), seed
            plans += 1
    assert plans > 20


@pytest.mark.parametrize("options", [{}, {"optimal": True}, {"satisficing": True}])
def test_wide_states_run_out_of_work_long_before_expansions(options):
    total, amount, checked = Fact("total", 0), Param("amount", range(1000)), []
    allowed = Check("allowed", lambda facts: checked.append(1) or True)
    planner = Goap([Action("add", params=[amount], requires=[allowed], effects=[total.add(amount)])], **options)
    result = planner.solve({}, [total >= 5, never], budget=1000)
    assert isinstance(result, OutOfBudget)
    assert len(checked) < 50_000
    assert planner.solve({}, [total >= 5, never], budget=1000) == result
