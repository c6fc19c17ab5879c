"""GOAP with targets and arithmetic, beside trying everything, on small random worlds."""

import math
import random
from collections import Counter

import pytest

from retinue import Action, Check, Claim, Fact, Facts, Param, Things, distance, predict
from retinue.planners import Goap, NoPlan, OutOfBudget, Query

MOST_STATES = 400

here, wood, ore = Fact("here", (0, 0)), Fact("wood", 0), Fact("ore", 0)
fed, lit, held, seen = Fact("fed", False), Fact("lit", False), Fact("held"), Fact("seen", {})


def by_streets(facts, a, b):
    """A river at x = 7 has no bridge."""
    return None if (a[0] > 7) != (b[0] > 7) else abs(a[0] - b[0]) + abs(a[1] - b[1])


def repertoire(chance, items):
    def target(name, kind, *more):
        among = items.where(items.kind == kind, *more)
        match chance.randrange(8):
            case 0:
                return Param(name, among.within(6, of=here))
            case 1:
                return Param(name, among, best=items.size)
            case 2:
                return Param(name, among)
            case 3:
                return Param(name, among.where(Check("big", lambda facts, id: facts[items][id].size > 1)), nearest=here)
        return Param(name, among, nearest=here)

    def visit(name, thing, params=(), claims=None, **rules):
        moves = [here.set(thing.at)] * (chance.random() < 0.8)
        cost = chance.choice([distance(here, thing.at) + 1, 2 * distance(here, thing.at), 1])
        claims = [thing] if claims is None else claims
        return Action(name, params=[*params, thing], claims=claims, cost=cost, expects=moves, **rules)

    log, vein, bench = target("log", "log"), target("vein", "ore"), target("bench", "bench")
    raw, cooked = target("raw", "meat", ~items.hot), target("cooked", "meat", items.hot)
    spare, how = target("spare", "log"), Param("how", among=[1, 2])
    beside = Param("beside", items.where(items.kind == "ore").within(5, of=log.at))
    shared = Claim(bench, reusable=chance.random() < 0.5)
    return [
        visit("fetch", log, effects=[wood.add(chance.choice([1, log.size]))]),
        visit("mine", vein, [how], [Claim(vein.size, amount=2)], requires=[vein.size >= how], effects=[ore.add(1)]),
        visit("cook", raw, claims=[], requires=[lit] * chance.randrange(2), effects=[raw.hot.set(True)]),
        visit("eat", cooked, effects=[fed.set(True)]),
        visit("rub", spare, [log], [log, spare], effects=[lit.set(True)]),
        visit("strike", beside, [log], [beside], effects=[lit.set(True)]),
        visit("lift", log, claims=[], effects=[held.set(log)]),
        visit("burn", log, requires=[held == log, wood < 2], effects=[lit.set(True), held.set(None)]),
        visit("look", vein, claims=[], requires=[~seen[vein]], effects=[seen[vein].set(True), ore.add(1)]),
        visit("saw", bench, claims=[shared], requires=[wood >= 1], effects=[wood.add(-1), ore.add(1)]),
        visit("build", bench, claims=[shared], requires=[wood >= 2], effects=[wood.add(-2)]),
        visit("forge", bench, claims=[shared], requires=[wood + 2 * ore >= 3, ore > 0], effects=[ore.add(-1)]),
    ]


def world(seed):
    chance = random.Random(seed)
    items = Things("items", kind="log", size=1, hot=False, at=(0, 0), distance=chance.choice([None, by_streets]))
    actions = repertoire(chance, items)
    jobs = chance.choices(actions[-3:], k=chance.randint(1, 2))
    goals = [jobs, jobs, [fed], [lit, wood >= 2], [ore >= 2, fed], [~items.where(items.kind == "log").any()]]
    goal = chance.choice(goals)
    actions = [action for action in actions if action in jobs or chance.random() < 0.7]
    kinds = chance.sample(["log", "log", "log", "ore", "ore", "bench", "bench", "meat"], k=chance.randint(4, 7))
    rows = {
        id: {"kind": kind, "size": chance.randint(1, 4), "at": (chance.randrange(10), chance.randrange(10))}
        for id, kind in enumerate(kinds)
    }
    return Goap(actions, facts=[items, here, wood, ore, fed, lit, held, seen]), {items: items.rows(rows)}, goal


def snapshot(planner, given):
    """The facts that `solve` plans on."""

    class Spy(Goap):
        def plan(self, query):
            return query.facts

    return Spy(planner.actions, facts=planner.facts).solve(given, [])


def after(action, args, facts):
    rules = action.rules(args)
    is_twice = action.name == "rub" and args[0] == args[1]
    if is_twice or not all(c.holds(facts) for c in rules.requires) or action.cost_in(facts, args) == math.inf:
        return None
    return predict(rules.effects, Facts({name: facts[name] for name in facts}))


def is_done(goal, facts, names):
    jobs = Counter(item.name for item in goal if isinstance(item, Action))
    conditions = [item & item for item in goal if not isinstance(item, Action)]
    return not jobs - Counter(names) and Query(facts, tuple(conditions)).reached(facts)


def has_a_plan(planner, facts, goal):
    """None for a world with too many states to try."""
    jobs = [item.name for item in goal if isinstance(item, Action)]
    stack, known = [(facts, ())], set()
    while stack:
        if len(known) > MOST_STATES:
            return None
        facts, done = stack.pop()
        if is_done(goal, facts, done):
            return True
        for action in planner.actions:
            for args in action.options(facts):
                if (then := after(action, args, facts)) is not None:
                    names = sorted([*done, *[action.name] * (done.count(action.name) < jobs.count(action.name))])
                    if (key := (*then.values(), *names)) not in known:
                        known.add(key)
                        stack.append((then, tuple(names)))
    return False


def check(seed):
    planner, given, goal = world(seed)
    result, facts = planner.solve(given, goal, budget=20_000), snapshot(planner, given)
    if isinstance(result, OutOfBudget) and has_a_plan(planner, facts, goal) is not None:
        result = planner.solve(given, goal, budget=1_000_000)
    assert not any(read.moved(facts) for read in result.reads), seed
    if not result:
        exists = has_a_plan(planner, facts, goal)
        assert not exists, (seed, str(result))
        assert exists is None or isinstance(result, NoPlan), seed
        return exists
    actions, cost = {action.name: action for action in planner.actions}, 0
    for step in result.steps:
        cost += actions[step.name].cost_in(facts, step.args)
        facts = after(actions[step.name], step.args, facts)
        assert facts is not None, (seed, step)
    assert is_done(goal, facts, [step.name for step in result.steps]), seed
    assert result.cost == pytest.approx(cost), seed
    return True


def test_a_valid_plan_is_found_exactly_when_there_is_one():
    outcomes = Counter(map(check, range(200)))
    assert min(outcomes[True], outcomes[False]) > 40


@pytest.mark.parametrize("seed", range(40))
def test_arithmetic_without_targets_gives_the_cheapest_plan(seed):
    chance = random.Random(seed)
    a, b, c = counters = [Fact(name, 0) for name in "abc"]
    conditions = [a + b >= 4, 2 * a - c > 2, a * b >= 3, b + c == 3, c - a <= -2, abs(a - b) >= 2]
    actions = [
        Action(
            f"do{number}",
            requires=[fact < 4, *chance.sample(conditions, chance.random() < 0.3)],
            effects=[fact.add(chance.choice([1, 1, 2, abs(chance.choice(counters)) + 1]))],
            cost=chance.choice([1, 3, chance.choice(counters) + 1, 2 * abs(a - b) + 2]),
        )
        for number, fact in enumerate(chance.choices(counters, k=4))
    ]
    goal = tuple(chance.sample(conditions, 2))
    best, stack = {(0, 0, 0): 0}, [(0, 0, 0)]
    while stack:
        facts = Facts(dict(zip("abc", state := stack.pop(), strict=True)))
        for action in actions:
            if all(condition.holds(facts) for condition in action.rules().requires):
                then, cost = tuple(predict(action.rules().effects, facts).values()), best[state] + action.cost_in(facts)
                if cost < best.get(then, math.inf):
                    best[then] = cost
                    stack.append(then)
    ends = [cost for at, cost in best.items() if is_done(goal, Facts(dict(zip("abc", at, strict=True))), [])]
    plan = Goap(actions, facts=counters).solve({}, goal)
    assert (plan.cost if plan else None) == min(ends, default=None)
