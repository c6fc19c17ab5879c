"""A fact's range: in predictions, in plans, in owned facts, and in the proof of a step."""

import heapq
import math
import random

import pytest

from retinue import Action, DefinitionError, Fact, Facts, Machine, Mode, Param, Step, Things, open_runtime, predict
from retinue.planners import Goap, Htn, NoPlan
from retinue.testing import ScriptedGame
from tests.kit import entries, names

energy, hunger = Fact("energy", 100, range=(0, 100)), Fact("hunger", 0, range=(0, None))
needs, wood, at = Fact("needs", {"fun": 5}, range=(0, 10)), Fact("wood", 0), Fact("at", "home")


@pytest.mark.parametrize(
    ("effect", "fact", "value"),
    [
        (energy.add(10), energy, 100),
        (energy.add(-200), energy, 0),
        (energy.add(wood), energy, 100),
        (energy.set(120), energy, 100),
        (energy.set(wood * 2), energy, 100),
        (hunger.add(-30), hunger, 0),
        (hunger.add(1e9), hunger, 1e9 + 20),
        (needs["sleep"].add(11), needs["sleep"], 10),
        (needs[at].add(-1).when(wood > 0), needs["home"], 0),
        (needs.set({"fun": 11}), needs["fun"], 10),
    ],
)
def test_a_prediction_stops_at_the_ends(effect, fact, value):
    facts = Facts({"energy": 95, "hunger": 20, "needs": {}, "wood": 70, "at": "home"})
    assert predict([effect], facts)[fact] == value


@pytest.mark.parametrize(
    ("default", "ends", "words"),
    [
        (0, 100, "a range is two numbers"),
        (0, (0, "full"), "a range is two numbers"),
        (0, (5, -5), "below the second"),
        (0, (0, math.nan), "below the second"),
        ("low", (0, 1), "for a number or a dict of numbers"),
        ({"fun": 11}, (0, 10), "outside its range"),
    ],
)
def test_a_bad_range_is_refused(default, ends, words):
    with pytest.raises(DefinitionError, match=words):
        Fact("need", default, range=ends)


def test_an_owned_fact_stays_inside_and_an_observation_is_stored_as_given():
    anger = Fact("anger", 0, owned=True, range=(0, 10))
    fume = Action("fume", effects=[anger.add(7)])
    with open_runtime(workers="inline", strict=True) as ai:
        game = ScriptedGame(ai)
        game.script("fume")
        ada = ai.spawn("ada", Machine(Mode("sulk", do=[fume, fume]), facts=[energy]), energy=150)
        game.run(10)
        assert (ada.facts[anger], ada.facts[energy]) == (10, 150)


@pytest.mark.parametrize(
    ("start", "amount", "end", "succeeds"),
    [
        (100, 10, 100, True),
        (100, 10, 99.2, True),
        (99.9, 10, 98, True),
        (0, -10, 0.5, True),
        (50, 10, 51, True),
        (50, 10, 50, False),
        (100, 10, 80, False),
        (60, 100, 60, False),
        (100, -10, 100, False),
    ],
)
def test_an_increment_is_proved_by_moving_or_by_being_near_that_end(start, amount, end, succeeds):
    eat = Action("eat", effects=[energy.add(amount)])
    with open_runtime(workers="inline") as ai:
        game = ScriptedGame(ai)
        game.script("eat", {"energy": end})
        game.script("wash")
        ai.spawn("ada", Machine(Mode("lunch", do=[eat, Step("wash")]), Mode("idle", safe=True)), energy=start)
        game.run(20)
        assert ("wash" in game.started) is succeeds


@pytest.mark.parametrize("listed", [True, False])
def test_an_htn_operator_stops_at_the_ends_too(listed):
    def nap(state):
        state.energy += 30
        return state

    def work(state):
        state.energy -= 50
        return state

    planner = Htn.of([nap, work], {}, facts=[energy] * listed)
    day = Mode("day", tasks=[("nap",), ("nap",), ("work",)], planner=planner)
    with open_runtime(workers="inline", strict=True) as ai:
        game = ScriptedGame(ai)
        game.script("nap", lambda _, facts: {"energy": min(facts["energy"] + 30, 100)})
        game.script("work", lambda _, facts: {"energy": facts["energy"] - 50})
        ada = ai.spawn("ada", Machine(day, facts=[energy]), energy=90)
        game.run(1)
        assert [str(step.effects[0]) for step in ada.steps] == ["energy += 30", "energy += 30", "energy += -50"]
        game.run(20)
        assert (game.started, entries(ai, "failed")) == (["nap", "nap", "work"], [])


def test_a_long_job_is_planned_with_rests_between():
    actions = [
        Action("go_home", effects=[at.set("home")], cost=5),
        Action("go_out", effects=[at.set("woods")], cost=5),
        Action("rest", requires=[at == "home"], effects=[energy.add(20)]),
        Action("chop", requires=[at == "woods", energy >= 10], effects=[energy.add(-10), wood.add(1)]),
    ]
    plan = Goap(actions).solve({}, [wood >= 200], budget=5000)
    assert (names(plan).count("go_out"), names(plan).count("rest")) == (20, 95)
    assert isinstance(Goap(actions).solve({}, [energy > 100, wood >= 1], budget=1), NoPlan)


def test_a_field_may_have_a_range():
    wells = Things("wells", water=Fact("water", 0, range=(0, 5)))
    well = Param("well", among=wells)
    planner = Goap([Action("fill", params=[well], effects=[well.water.add(3)])])
    assert len(planner.solve({wells: {1: {}}}, [wells[1].water == 5]).steps) == 2


@pytest.mark.parametrize("seed", range(60))
def test_goap_finds_the_cheapest_plan_among_ranges(seed):
    chance = random.Random(seed)
    a, b, c = counters = [Fact(name, 0, range=(0, chance.randint(3, 7))) for name in "abc"]
    conditions = [a >= 3, b > 2, c <= 1, a == 4, a + b >= 8, b - c >= 3, c >= 1, b < 2]
    actions = [
        Action(
            f"do{number}",
            requires=chance.sample(conditions, chance.random() < 0.5),
            effects=[fact.add(chance.choice([-3, -1, 1, 2, 3])) for fact in chance.sample(counters, 2)],
            cost=chance.randint(1, 4),
        )
        for number in range(5)
    ]
    goal, start = chance.sample(conditions, 2), tuple(chance.randint(0, 3) for _ in counters)
    frontier, settled, least = [(0, start)], set(), None
    while frontier and least is None:
        cost, state = heapq.heappop(frontier)
        facts = Facts(dict(zip("abc", state, strict=True)))
        if all(condition.holds(facts) for condition in goal):
            least = cost
        for action in actions if state not in settled else ():
            if all(condition.holds(facts) for condition in action.rules().requires):
                heapq.heappush(frontier, (cost + action.cost, tuple(predict(action.rules().effects, facts).values())))
        settled.add(state)
    plan = Goap(actions, facts=counters).solve(dict(zip("abc", start, strict=True)), goal)
    assert (plan.cost if plan else None) == least
