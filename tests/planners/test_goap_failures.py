"""What a failure of GOAP's rests on, what it avoids, and the mistakes that it points out."""

import math
import random
from collections import Counter

import pytest

from retinue import Action, Check, Claim, Fact, Machine, Mode, Param, Things, distance, open_runtime
from retinue.planners import Goap, NoPlan, OutOfBudget, Query
from tests.planners import test_goap_brute_force as worlds
from tests.planners.test_goap_cheapest import market
from tests.planners.test_goap_targets import along, bench, benches, facts_of, fetch, here, items, log, visit, wood

hunger, energy = Fact("hunger", 90.0), Fact("energy", 50.0)
food, coins, gifts, day = Fact("food", 0), Fact("coins", 5), Fact("gifts", 0), Fact("day", True)
eat = Action("eat", requires=[food >= 1, day], effects=[food.add(-1), hunger.add(-30)])
buy = Action("buy", requires=[coins >= 4, energy >= 7], effects=[coins.add(-4), energy.add(-7), gifts.add(1)])
rest = Action("rest", effects=[energy.add(3.1)])


def is_drift(read):
    version = read.version
    numbers = version if type(version) is tuple and len(version) == 2 else [version]
    return read.op == "" and all(type(number) in (int, float) for number in numbers)


def forgives(result, planner, given):
    facts = facts_of(planner, given)
    return any(read.moved(facts) and not is_drift(read) for read in result.reads)


def test_what_is_lacking_counts_and_a_need_that_drifts_does_not():
    planner = Goap([eat])
    result = planner.solve({}, [hunger < 20])
    assert not result.is_unsure
    assert not any(forgives(result, planner, given) for given in ({hunger: 99}, {hunger: 25}, {day: False}))
    assert forgives(result, planner, {food: 1})
    result = planner.solve({food: 1}, [hunger < 20])
    assert [forgives(result, planner, {food: 1, hunger: n}) for n in (99, 50, 49.9)] == [False, False, True]
    assert forgives(result, planner, {food: 2})


@pytest.mark.parametrize("most", [100, None])
def test_a_shopper_who_is_short_of_coins_does_not_wait_on_his_energy(most):
    stamina = Fact("energy", 50.0, range=(0, most))
    shop = Action("buy", requires=[coins >= 4, stamina >= 7], effects=[coins.add(-4), stamina.add(-7), gifts.add(1)])
    planner = Goap([shop, Action("rest", effects=[stamina.add(3.1)])])
    result = planner.solve({}, [gifts >= 3], budget=2000)
    assert {str(read.question) for read in result.reads} == {"coins >= 8", "gifts >= 2"}
    assert not result.is_unsure


def test_a_search_that_runs_out_of_budget_rests_on_no_number():
    planner = Goap([buy, rest])
    result = planner.solve({coins: 9000}, [gifts >= 2000], budget=20)
    assert (type(result), result.is_unsure) == (OutOfBudget, False)
    assert not forgives(result, planner, {coins: 8000, energy: 60, gifts: 1})


def test_a_number_that_a_check_has_read_makes_it_unsure_only_if_the_check_was_in_the_way():
    feast = Action("feast", requires=[food >= 1, Check("starving", lambda facts: facts[hunger] > 95)])
    planner = Goap([feast], facts=[hunger])
    assert not planner.solve({}, [feast]).is_unsure
    result = planner.solve({food: 1}, [feast])
    assert result.is_unsure
    assert [str(read) for read in result.reads] == ["hunger"]


def test_the_numbers_in_a_dict_of_options_or_of_needs_may_drift():
    prices, needs = Fact("prices", {"pie": 3.0}), Fact("needs", {"fun": 60.0})
    dish = Param("dish", among=prices)
    dine = Action(
        "dine", params=[dish], requires=[food >= 1, needs["fun"] > 50], effects=[gifts.add(1).when(day)], cost=1
    )
    planner = Goap([dine])
    result = planner.solve({}, [gifts >= 1])
    assert not forgives(result, planner, {prices: {"pie": 3.5}, needs: {"fun": 61.0}})
    assert forgives(result, planner, {prices: {"pie": 3.0, "soup": 1.0}})


def test_a_shortage_of_things_rests_on_the_stock_that_is_short():
    haul = visit("haul", log, requires=[energy >= 7], effects=[wood.add(log.size), energy.add(-7)])
    planner, world = Goap([haul, rest]), {items: along(1, 2, size=2)}
    result = planner.solve(world, [wood >= 10])
    assert not result.is_unsure
    assert not any(forgives(result, planner, world | more) for more in ({energy: 0}, {wood: 1}, {here: (5, 5)}))
    assert forgives(result, planner, world | {wood: 6})
    assert forgives(result, planner, {items: along(1, 2, size=5)})


def numbers_world(seed):
    chance = random.Random(seed)
    purse = Fact("purse", {})
    a, b, c = [Fact(name, 0, range=chance.choice([None, (0, 8)])) for name in "abc"]
    counters, price, lit = [a, b, c, purse["gold"]], Fact("price", 0), Fact("lit", False)

    def condition():
        x, y = chance.sample(counters, 2)
        n = chance.randint(1, 7)
        rare = [x == n, x != n, x >= price, x + 2 * y >= n + 3, (x > n) | lit, ~(x < n), x * y > n, x, ~x, price < n]
        rare += [lit, Check("odd", lambda facts: (facts[x] or 0) % 2)]
        return chance.choice([x >= n, x > n, x < n] * 6 + rare)

    def action(number):
        spent, *others = chance.sample(counters, 3)
        n = chance.randint(1, 3)
        rare = [others[0].set(n), others[0].add(price), others[0].add(n).when(spent > 3), lit.set(True)]
        gain = chance.choice([others[0].add(n - 1), others[0].add(-n)] * 4 + rare)
        needs = [spent >= n, *[condition() for _ in range(chance.randint(0, 1))]]
        return Action(f"do{number}", requires=needs, effects=[spent.add(-n), gain])

    planner = Goap([action(number) for number in range(4)], facts=[a, b, c, purse, price, lit])
    given = {fact: chance.randint(0, 6) for fact in (*counters, price)}
    return planner, given, [condition(), chance.choice(counters) >= chance.randint(3, 9)]


def with_numbers(make):
    def world(seed):
        planner, given, goal = make(seed)
        counted = [worlds.wood, worlds.ore] if make is worlds.world else [Fact("stock", {})[key] for key in "ab"]
        return planner, given | dict.fromkeys(counted, 0), goal

    return world


def check_reads(make, seed, tally):
    planner, given, goal = make(seed)
    result, chance = planner.solve(given, goal, budget=600), random.Random(seed)
    if not isinstance(result, NoPlan):
        return
    assert not forgives(result, planner, given), seed
    tally["unsure" if result.is_unsure else "sure"] += 1
    numbers = [fact for fact, value in given.items() if type(value) is int]
    for _ in range(12):
        changed = given | {fact: chance.choice([1, 0.5]) * chance.randint(0, 8) for fact in chance.sample(numbers, 2)}
        facts = facts_of(planner, changed)
        if not any(read.moved(facts) for read in result.reads if result.is_unsure or not is_drift(read)):
            tally["unmoved"] += 1
            assert not planner.solve(changed, goal, budget=600), (
                seed,
                changed,
                [str(r.question) for r in result.reads],
            )


@pytest.mark.parametrize(
    ("make", "seeds"), [(numbers_world, 150), (with_numbers(worlds.world), 40), (with_numbers(market), 40)]
)
def test_while_no_read_has_moved_but_by_drift_there_is_still_no_plan(make, seeds):
    tally = Counter()
    for seed in range(seeds):
        check_reads(make, seed, tally)
    assert tally["sure"] > 2 * tally["unsure"]
    assert tally["unmoved"] > tally["sure"]


nearby = Param("nearby", among=items.within(5, of=here))
glean = visit("glean", nearby, effects=[wood.add(1)])


def test_a_radius_that_moves_is_followed_from_thing_to_thing_for_a_proof():
    planner, chain = Goap([glean]), along(*range(2, 58, 2))
    world = {items: chain | along(500, first=99)}
    result = planner.solve(world, [wood >= 29], budget=64)
    assert result.why.endswith("there are 28, and the plan needs 29 (1 more claimed or out of reach)")
    assert forgives(result, planner, {items: chain | along(60, first=99)})
    assert not forgives(result, planner, {items: chain | along(500, 600, first=99)})
    assert len(planner.solve({items: chain | along(60, first=99)}, [wood >= 29]).steps) == 29


def test_a_walk_to_a_thing_with_no_radius_brings_more_within_reach():
    planner = Goap([glean, visit("saw", bench, claims=[], requires=[wood >= 1], effects=[gifts.add(1)])])
    world = {items: along(*[1, 2, 3] * 4, 500, 900)}
    assert not isinstance(planner.solve(world | {benches: along(499)}, [wood >= 13, gifts >= 1], budget=64), NoPlan)
    assert isinstance(planner.solve(world | {benches: along(300)}, [wood >= 13, gifts >= 1], budget=64), NoPlan)


def test_with_nothing_in_its_radius_it_waits_on_a_search_from_where_it_stands():
    result = Goap([glean]).solve({items: along(30), here: (1, 1)}, [wood >= 1])
    (search,) = {read.ref for read in result.reads if read.fact == "items"}
    assert (search.origin, search.radius, result.is_unsure) == ((1, 1), 5, False)
    assert [read.version for read in result.reads if read.fact == "here"] == [(1, 1)]


def avoiding(planner, given, calls, goal, budget=50_000):
    return Query(facts_of(planner, given), goal, (), budget, tuple(calls), planner.facts)


def test_the_thing_behind_hundreds_that_are_avoided_is_found():
    measured = []
    rocks = Things("rocks", at=(0, 0), distance=lambda _, a, b: measured.append(b) or math.dist(a, b), shortcuts=False)
    rock = Param("rock", among=rocks, nearest=here)
    planner, world = Goap([visit("dig", rock, effects=[wood.add(1)])]), {rocks: along(*range(1, 301), 301, 900, 2000)}
    calls = [("dig", (n,)) for n in range(1, 301)]
    assert str(planner.plan(avoiding(planner, world, calls, (wood >= 2,), budget=300))) == "[dig(301), dig(302)]"
    assert len(measured) < 20
    plan = planner.solve(world, [wood >= 1])
    del world[rocks][1]
    assert str(planner.retarget(plan, avoiding(planner, world, calls, (wood >= 1,)))) == "[dig(301)]"


def test_when_all_of_one_kind_are_avoided_that_is_proved_with_no_search():
    planner = Goap([fetch, visit("saw", bench, requires=[wood >= 3], effects=[gifts.add(1)], cost=1)])
    world, calls = {items: along(*range(99)), benches: along(1, 2)}, [("saw", (1,)), ("saw", (2,))]
    assert isinstance(planner.plan(avoiding(planner, world, calls, (gifts >= 1,), budget=1)), NoPlan)


def test_a_pair_of_targets_is_avoided_as_a_pair():
    cost = distance(here, log.at) + distance(log.at, bench.at)
    planner = Goap([Action("haul", params=[log, bench], cost=cost, effects=[wood.add(1)])])
    world, calls = {items: along(*range(1, 400)), benches: along(0)}, [("haul", (n, 1)) for n in range(1, 301)]
    assert str(planner.plan(avoiding(planner, world, calls, (wood >= 1,)))) == "[haul(301, 1)]"


def test_the_option_behind_hundreds_that_are_avoided_is_found():
    spots = Fact("spots", tuple(range(400)))
    spot = Param("spot", among=spots)
    planner = Goap([Action("fish", params=[spot], effects=[food.add(1)], cost=lambda _, n: n)])
    calls, plan = [("fish", (n,)) for n in range(300)], planner.solve({}, [food >= 1])
    assert str(planner.plan(avoiding(planner, {}, calls, (food >= 1,), budget=10))) == "[fish(300)]"
    assert (
        str(planner.retarget(plan, avoiding(planner, {spots: list(range(1, 400))}, calls, (food >= 1,))))
        == "[fish(300)]"
    )
    assert str(planner.solve({}, [food >= 1])) == "[fish(0)]"


sit = Action("sit", params=[bench], claims=[bench], effects=[energy.add(10)])


def test_a_claim_that_uses_up_the_only_seat_is_a_mistake():
    result = Goap([sit]).solve({benches: along(1)}, [energy >= 80])
    assert result.mistake.startswith("sit uses up the only bench, 1, which sit needs afterwards")
    assert "Claim(bench, reusable=True)" in result.mistake in result.why
    mended = Action("sit", params=[bench], claims=[Claim(bench, reusable=True)], effects=[energy.add(10)])
    assert len(Goap([mended]).solve({benches: along(1)}, [energy >= 80]).steps) == 3


chew = visit("chew", log, effects=[energy.add(log.size)])
pay = Action("pay", params=[bench], claims=[bench], requires=[coins >= 4], effects=[coins.add(-4), energy.add(10)])


@pytest.mark.parametrize(
    ("action", "world", "goal"),
    [
        (fetch, {items: along(*range(9))}, [wood >= 10]),
        (fetch, {items: along(1)}, [wood >= 10]),
        (fetch, {items: along(1)}, [fetch, fetch]),
        (chew, {items: along(1)}, [energy >= 80]),
        (sit, {benches: along(1, 2)}, [energy >= 80]),
        (sit, {benches: {}}, [energy >= 80]),
        (pay, {benches: along(1)}, [energy >= 80]),
    ],
)
def test_too_few_things_are_no_mistake(action, world, goal):
    result = Goap([action]).solve(world, goal)
    assert not result.mistake
    assert "reusable" not in result.why


def test_the_last_apple_may_look_like_a_seat_so_that_is_only_a_warning(caplog):
    eat = Action("eat", params=[log], claims=[log], effects=[energy.add(10)])
    with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
        ai.put_many(items, along(1))
        ai.spawn("ada", Machine(Mode("dine", goal=[energy >= 70], planner=Goap([eat])), Mode("idle", safe=True)))
        assert not [command for _ in range(200) for command in ai.tick()]
        ai.put_many(items, along(1, 2))
        assert [command.name for _ in range(3) for command in ai.tick()] == ["eat"]
    [record] = caplog.records
    assert (record.levelname, "Claim(log, reusable=True)" in record.message) == ("WARNING", True)
