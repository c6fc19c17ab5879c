import heapq
import itertools
import random

import pytest

from retinue import Action, Check, Fact, Facts, Param, UsageError, predict
from retinue.planners import Goap, NoPlan, OutOfBudget, Plan
from tests.kit import calls, names

n, x = Fact("n", 0), Fact("x", False)
tens = Goap([Action("add", effects=[n.add(10)])])


def test_counting_to_a_threshold():
    assert names(tens.solve({}, [n > 100])) == ["add"] * 11


def test_an_unreachable_number_is_impossible_only_with_proof():
    assert isinstance(tens.solve({}, [n == 105]), NoPlan)
    both_ways = Goap([*tens.actions, Action("subtract", effects=[n.add(-10)])])
    assert both_ways.solve({}, [n == 105], budget=500).expansions == 500
    assert isinstance(tens.solve({}, [n > 100], budget=5), OutOfBudget)


def test_an_action_that_needs_the_opposite_of_its_effect():
    assert names(Goap([Action("flip", requires=[~x], effects=[x.set(True)])]).solve({}, [x])) == ["flip"]


def test_actions_that_need_each_other():
    y = Fact("y", False)
    circle = Goap([Action("a", requires=[y], effects=[x.set(True)]), Action("b", requires=[x], effects=[y.set(True)])])
    assert circle.solve({}, [x]).chain == ("a", "b")


def test_plans_of_5000_steps():
    assert len(tens.solve({}, [n >= 50_000]).steps) == 5000
    stage = Fact("stage", 0)
    chain = Goap([Action(f"s{at}", requires=[stage == at], effects=[stage.set(at + 1)]) for at in range(5000)])
    assert len(chain.solve({}, [stage == 5000]).steps) == 5000


def test_a_goal_that_undoes_another():
    money, food = Fact("money", False), Fact("food", False)
    mine = Action("mine", effects=[money.set(True)], cost=10)
    buy = Action("buy", requires=[money], effects=[food.set(True), money.set(False)], cost=2)
    plan = Goap([mine, buy]).solve({}, [money, food])
    assert (names(plan), plan.cost) == (["mine", "buy", "mine"], 22)


def test_an_action_that_meets_many_goals_is_found_in_any_order():
    flags = [Fact(f"f{at}", False) for at in range(3)]
    actions = [Action(f"one {flag}", effects=[flag.set(True)]) for flag in flags]
    actions += [
        Action("prepare", effects=[x.set(True)]),
        Action("all", requires=[x], effects=[f.set(True) for f in flags]),
    ]
    for order in itertools.permutations(actions):
        assert names(Goap(order).solve({}, flags)) == ["prepare", "all"]


def test_no_plan_names_the_goal_the_chain_and_the_fact():
    bow, arrows, fed, killed = Fact("bow", False), Fact("arrows", 0), Fact("fed", False), Fact("killed", False)
    hunter = Goap(
        [
            Action("fetch_arrows", effects=[arrows.add(5)]),
            Action("shoot", requires=[arrows > 0, bow], effects=[killed.set(True)]),
            Action("cook", requires=[killed], effects=[fed.set(True)]),
        ]
    )
    result = hunter.solve({}, [fed])
    assert not result
    assert (result.goal, result.chain, result.fact, result.wanted, result.actual) == (
        ("fed", ("cook", "shoot"), "bow", "True", False)
    )
    assert str(result) == "no plan for fed: cook needs shoot, which needs bow, but bow is False"


def test_no_plan_for_want_of_a_resource_that_was_spent_or_a_check():
    coins, hat, coat = Fact("coins", 5), Fact("hat", False), Fact("coat", False)
    shop = Goap([Action(f"buy_{f}", requires=[coins >= 4], effects=[f.set(True), coins.add(-4)]) for f in (hat, coat)])
    assert str(shop.solve({}, [hat, coat])).endswith("after buy_hat, buy_coat needs coins >= 4, but coins is 1")
    picky = Goap(
        [Action("buy", requires=[Check("rich", lambda f: f[coins] > 9)], effects=[hat.set(True)])], facts=[coins]
    )
    result = picky.solve({}, [hat])
    assert (result.chain, result.fact, result.wanted, result.actual) == (("buy",), "coins", "rich", 5)


at, where, holding = Fact("at", (0, 0)), Fact("where", {}), Fact("holding", {})
item = Param("item", among=where)


def walking_distance(facts, item):
    return sum(abs(a - b) for a, b in zip(facts[at], facts[where[item]], strict=True))


collector = Goap(
    [
        Action("go", params=[item], effects=[at.set(where[item])], cost=walking_distance),
        Action("take", params=[item], requires=[at == where[item]], effects=[holding[item].set(True)]),
    ]
)


def test_parameters_range_over_the_targets_known_now_and_costs_follow_the_state():
    goal = [holding["far"], holding["near"]]
    plan = collector.solve({"where": {"far": (9, 0), "near": (2, 0), "junk": (5, 5)}}, goal)
    assert (calls(plan), plan.cost) == ([("go", "near"), ("take", "near"), ("go", "far"), ("take", "far")], 11)
    assert collector.solve({"where": {"near": (2, 0)}}, goal).fact == "holding['far']"


def test_a_check_sees_the_predicted_state_and_brings_in_the_actions_that_it_needs():
    sober = Check("sober", lambda facts, limit: facts[n] <= limit, (2,))
    planner = Goap([Action("drive", requires=[sober], effects=[x.set(True)]), Action("wait", effects=[n.add(-1)])])
    assert names(planner.solve({"n": 4}, [x])) == ["wait", "wait", "drive"]


def test_irrelevant_actions_cost_no_expansions_and_are_not_read():
    noise = [Action(f"noise{at}", effects=[Fact(f"noise{at}", False).set(True)]) for at in range(60)]
    plan = Goap([*noise, *tens.actions]).solve({}, [n >= 30], budget=3)
    assert {read.fact for read in plan.reads} == {"n"}


def test_a_misspelt_fact_and_too_many_targets_are_refused():
    with pytest.raises(UsageError, match="Did you mean 'where'"):
        collector.solve({"were": {}}, [holding["a"]])
    a, b = Param("a", range(1000)), Param("b", range(1000))
    with pytest.raises(UsageError, match="'pair' there are over 25,000"):
        Goap([Action("pair", params=[a, b], effects=[x.set(True)])]).solve({}, [x])


def random_domain(chance):
    flags = [Fact(f"f{at}", chance.random() < 0.1) for at in range(4)]
    count, other = Fact("count", chance.randrange(3)), Fact("other", chance.randrange(3))
    colour, bag = Fact("colour", "r", choices="rgb"), Fact("bag", {"a": 0, "b": 1})
    numbers = [count, other, bag["a"], bag["b"]]

    def condition():
        flag, number, value = chance.choice(flags), chance.choice(numbers), chance.randrange(4)
        odd = Check(f"{number} is odd", lambda facts: facts[number] % 2)
        plain = [flag, flag, ~flag, colour == chance.choice("rgb"), number >= value, number > value, number < value]
        return chance.choice(
            [*plain * 2, number == value, count > other, flag | (number != value), odd, bag == {"a": 1, "b": 1}]
        )

    def effects():
        number = chance.choice(numbers)
        on_number = [number.add(1), number.add(-1), number.add(2), number.set(chance.randrange(4)), number.set(other)]
        options = [*(flag.set(chance.random() < 0.7) for flag in flags), colour.set(chance.choice("rgb"))]
        options.append(bag.set({"a": 1, "b": 1}) if chance.random() < 0.1 else chance.choice(flags).set(True))
        chosen = {
            effect.fact: effect
            for effect in [*chance.sample(options, 2), chance.choice(on_number)][chance.randrange(3) :]
        }
        return list(chosen.values()), [number >= 0, number <= 3]

    actions = []
    for index in range(chance.randint(6, 12)):
        changes, bounds = effects()
        cost = chance.choice([0, 1, 1, 2, 2.5, 7, lambda facts: 1 + abs(facts[count]) + 3 * facts[flags[0]]])
        needs = [condition() for _ in range(chance.randrange(3))] + bounds * any(e.op == "+=" for e in changes)
        actions.append(Action(f"a{index}", requires=needs, effects=changes, cost=cost))
    every = [*flags, count, other, colour, bag]
    return (
        actions,
        every,
        [chance.choice(flags) | chance.choice(flags), *((c := condition()) & c for _ in range(chance.randint(0, 2)))],
    )


def successors(actions, facts):
    for action in actions:
        if all(condition.holds(facts) for condition in action.rules().requires):
            yield action.name, action.cost_in(facts), predict(action.rules().effects, facts)


def dijkstra(actions, start, goal):
    frontier, settled, order = [(0, 0, start)], set(), itertools.count(1)
    while frontier:
        cost, _, facts = heapq.heappop(frontier)
        if repr(facts) not in settled:
            settled.add(repr(facts))
            if all(condition.holds(facts) for condition in goal):
                return cost
            for _, price, after in successors(actions, facts):
                heapq.heappush(frontier, (cost + price, next(order), after))
    return None


def test_on_random_domains_plans_are_valid_and_cost_what_dijkstra_finds():
    solved_by_weight = {1: 0, 3: 0}
    for seed in range(800):
        actions, every, goal = random_domain(random.Random(seed))
        start = Facts({fact.name: fact.declaration.default for fact in every})
        cheapest = dijkstra(actions, start, goal)
        for weight in solved_by_weight:
            result = Goap(actions, facts=every, weight=weight).solve({}, goal)
            assert isinstance(result, NoPlan if cheapest is None else Plan), (seed, weight)
            if cheapest is not None:
                spent, facts = 0, start
                for step in result.steps:
                    price, facts = {name: rest for name, *rest in successors(actions, facts)}[step.name]
                    spent += price
                assert all(condition.holds(facts) for condition in goal), (seed, weight)
                assert cheapest <= spent == result.cost <= cheapest * weight, (seed, weight)
                solved_by_weight[weight] += len(result.steps) > 1
    assert min(solved_by_weight.values()) > 100


def test_no_plan_looks_past_what_can_be_had_to_what_cannot():
    armed, ammo, energy = Fact("armed", False), Fact("ammo", 0), Fact("energy", 2)
    draw, has_ammo = Action("draw", effects=[armed.set(True)]), Check("has ammo", lambda facts: facts[ammo] > 0)
    for is_armed in (armed, Check("is armed", lambda facts: facts[armed])):
        shoot = Action("shoot", requires=[is_armed, has_ammo], effects=[x.set(True)])
        result = Goap([draw, shoot], facts=[ammo]).solve({}, [x])
        assert (result.why, result.fact) == ("no plan for x: after draw, shoot needs has ammo, but ammo is 0", "ammo")
    chop = Action("chop", requires=[energy > 0], effects=[energy.add(-1), n.add(1)])
    assert Goap([chop]).solve({}, [n >= 5]).why.endswith("after chop, chop, chop needs energy > 0, but energy is 0")


def test_no_plan_names_the_goals_that_undo_each_other():
    y = Fact("y", False)
    seesaw = Goap([Action("a", effects=[x.set(True), y.set(False)]), Action("b", effects=[y.set(True), x.set(False)])])
    assert seesaw.solve({}, [x, y]).why.endswith("after b, the goal needs x, but x is False; getting it undoes y")


def test_adding_to_none_can_meet_an_upper_limit():
    tip = Fact("tip")
    assert names(Goap([Action("add", effects=[tip.add(1)])]).solve({}, [tip < 2])) == ["add"]
