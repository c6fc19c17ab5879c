"""Users' own planners, the contract for them, and the plan cache."""

import random

import pytest
import trio
from msgspec.structs import replace

from examples.custom_planner import Wayfinder, at, destination
from retinue import Check, Fact, Machine, Mode, Step
from retinue.planners import Goap, Htn, Plan
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from retinue.testing import PlannerContract
from tests.kit import ACTIONS, ammo, enemy_down, entries, guard, hp, playing, pursuing
from tests.planners.test_htn import TRIP, travel


class TestGoap(PlannerContract):
    goal, unsolvable = [enemy_down], {"door_open": False}

    def make_planner(self):
        return Goap(ACTIONS)


class TestHtn(PlannerContract):
    tasks, unsolvable = TRIP, {"fare": 99}

    def make_planner(self):
        return travel


class TestTheExample(PlannerContract):
    goal, unsolvable = [at == destination], {"roads": {}}

    def make_planner(self):
        return Wayfinder()


class Remote(Wayfinder):
    async def plan(self, query):
        await trio.sleep(0.001)
        return super().plan(query)


class TestAnAsyncPlanner(TestTheExample):
    def make_planner(self):
        return Remote()


class Careless(Wayfinder):
    def plan(self, query):
        return Plan([Step("teleport", (random.random(),))], reads=())


@pytest.mark.parametrize("check", [name for name in vars(PlannerContract) if name.startswith("test_")][1:])
def test_the_contract_catches_a_careless_planner(check):
    contract = TestTheExample()
    contract.make_planner = Careless
    if "avoid" in check:
        contract.make_planner = type("Quitter", (Wayfinder,), {"plan": lambda _, q: q.avoid or Wayfinder().plan(q)})
    with pytest.raises(AssertionError):
        getattr(contract, check)()


class Answers:
    def __init__(self, result, **members):
        self.plan = lambda query: result
        vars(self).update(members)


@pytest.mark.parametrize(
    ("planner", "says"),
    [
        (Answers(None), "returned None, not a Plan"),
        (Answers(Plan(["attack"])), "'attack' is not a step"),
        (Answers(Plan([Step("go", (object(),))])), "cannot be stored"),
        (Answers(Plan([Step("atack")]), step_names={"attack"}), "Did you mean 'attack'"),
        (Answers(Plan([Step("attack")]), actions=ACTIONS), "step 1, attack, needs in_range"),
        (Answers(Plan([Step("reload")]), actions=ACTIONS), "ends short of the goal enemy_down"),
        (Answers(Plan([Step("go", effects=[Fact("amo", 0).add(1)])])), "no fact 'amo'"),
        (Answers(Plan([Step("go", requires=[Check("ok", bool)])])), "put it on an Action"),
    ],
)
async def test_an_invalid_result_is_a_failure_that_never_acts(planner, says, caplog):
    async with playing(strict=False) as (ai, game):
        ai.spawn("g", pursuing([enemy_down], planner, facts=[ammo]))
        await game.run(2)
        assert says in entries(ai, "failed")[0].reason
        assert says in caplog.text
        assert game.orders == []


class Counting(Goap):
    searches = 0

    def plan(self, query):
        self.searches += 1
        return super().plan(query)


@pytest.mark.parametrize(("size", "searches"), [(4096, 3), (2, 60), (0, 60)])
async def test_npcs_in_the_same_relevant_situation_share_one_search_within_the_caches_bound(size, searches):
    planner = Counting(ACTIONS)
    machine = guard(planner)
    async with playing(plan_cache=size) as (ai, game):
        for number in range(60):
            ai.spawn(f"g{number}", machine, enemy_seen=True, hp=40 + number, ammo=number % 3)
        await game.run(2)
        assert (planner.searches, len(game.orders)) == (searches, 60)


async def test_a_situation_that_comes_back_only_after_many_others_is_searched_twice_at_most():
    asked = []

    class Errands:
        cacheable = True

        def plan(self, query):
            asked.append(query.facts[hp])
            return Plan([Step("go", (asked[-1],))])

    machine = Machine(Mode("work", tasks=["go"], planner=Errands()), facts=[hp])
    async with playing() as (ai, game):
        for wave in range(4):
            for number in range(400):
                ai.spawn(f"{wave} {number}", machine, hp=number)
            await game.run(2)
        assert [command.args for _, command in game.orders] == [(number,) for number in range(400)] * 4
        assert (asked.count(0), asked.count(399), max(map(asked.count, range(400)))) == (2, 1, 2)


@pytest.mark.parametrize(("effect", "searches"), [(ammo.set(6), 1), (ammo.add(6), 3)])
async def test_a_fact_that_a_plan_only_overwrites_does_not_keep_npcs_from_sharing_it(effect, searches):
    queries = []

    class Drill:
        cacheable = True

        def plan(self, query):
            queries.append(query)
            return Plan([Step("reload", effects=[effect]), Step("shoot", requires=[ammo > 0])])

    machine = Machine(Mode("drill", tasks=["drill"], planner=Drill()), facts=[ammo])
    async with playing(strict=False) as (ai, game):
        for rounds in (0, 1, -6):
            ai.spawn(f"with {rounds}", machine, ammo=rounds)
        await game.run(2)
        assert len(queries) == searches
        assert len(game.orders) == (3 if searches == 1 else 2)


class Dicer:
    cacheable = True

    def plan(self, query):
        return Plan([Step("roll", (query.seed,))])


def echo(state):
    return [("say", state.word.get("it", "nothing"))]


def say(state, word):
    return state


async def test_the_cache_confuses_neither_seeds_nor_values_that_python_calls_equal():
    parrot = Htn.of([say], {"echo": [echo]}, facts=[Fact("word", {})])
    words = [{"it": 1}, {"it": 1.0}, {"it": True}, {"it": None}, {}]
    async with playing() as (ai, game):
        dicing, echoing = pursuing([hp < 0], Dicer()), Machine(Mode("echo", tasks=[("echo",)], planner=parrot))
        for number, word in enumerate(words):
            ai.spawn(f"parrot {number}", echoing, word=word)
            ai.spawn(f"dicer {number}", dicing)
        await game.run(2)
        assert len({str(command.args) for _, command in game.orders}) == 10


async def test_the_cache_changes_no_digest():
    summaries = {await play(Guard, npcs=30, workers="thread", plan_cache=size) for size in (0, 3, 4096)}
    assert len(summaries) == 1


@pytest.mark.parametrize(
    ("goal", "is_changed", "is_spared"), [((), False, True), ([enemy_down], False, False), ((), True, False)]
)
async def test_only_the_very_plan_that_is_vouched_for_is_spared_and_not_under_a_goal(goal, is_changed, is_spared):
    class Sure:
        facts = (ammo,)

        def plan(self, query):
            query.vouch_for(plan := Plan([Step("shoot", (), [ammo > 99])]))
            return replace(plan, cost=2) if is_changed else plan

    async with playing(strict=False) as (ai, game):
        ai.spawn("g", Machine(Mode("fight", goal=goal, tasks=[("fight",)], planner=Sure())))
        await game.run(3)
        assert (bool(entries(ai, "adopted")), bool(entries(ai, "faulted"))) == (is_spared, not is_spared)
