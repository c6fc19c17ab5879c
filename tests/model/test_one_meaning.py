"""A condition means the same wherever it is used, whatever is absent or None."""

import operator
import random

import pytest

from retinue import Action, Fact, Facts, Machine, Mode, Param, Step, Things, maximum, minimum, open_runtime
from retinue.planners import Goap, Plan

ORDERINGS = [operator.lt, operator.le, operator.gt, operator.ge]
ARITHMETIC = {operator.add: operator.add, operator.sub: operator.sub, operator.mul: operator.mul}
ARITHMETIC |= {min: minimum, max: maximum}
MISSING = object()

DEFAULTS = {"a": None, "b": 0, "stock": {}, "kind": "wood"}
OWN = {name: Fact(name, default) for name, default in DEFAULTS.items()}
chests, done = Things("chests", **DEFAULTS), Fact("done", False)
chest = Param("chest", among=chests)


def random_number(chance, depth):
    if depth and chance.random() < 0.5:
        return chance.choice(list(ARITHMETIC)), random_number(chance, depth - 1), random_operand(chance, depth - 1)
    return chance.choice([("fact", "a"), ("fact", "b"), ("key", "wood"), ("key", "iron"), ("key by data",)])


def random_operand(chance, depth):
    return ("value", chance.randrange(-1, 3)) if chance.random() < 0.4 else random_number(chance, depth)


def random_condition(chance, depth=2):
    if depth and chance.random() < 0.4:
        parts = random_condition(chance, depth - 1), random_condition(chance, depth - 1)
        return chance.choice([(operator.and_, *parts), (operator.or_, *parts), ("not", parts[0])])
    if chance.random() < 0.1:
        return "in", random_number(chance, 1), chance.choice([(0, 2), (1,)])
    return chance.choice([*ORDERINGS, operator.eq, operator.ne]), random_number(chance, 2), random_operand(chance, 1)


def random_values(chance):
    stock = {key: chance.randrange(3) for key in ("wood", "iron") if chance.random() < 0.5}
    return {
        "a": chance.choice([None, 0, 2]),
        "b": chance.randrange(3),
        "stock": stock,
        "kind": chance.choice(["wood", "iron"]),
    }


def reference(tree, values):
    """As the manual has it: among numbers a missing key is 0, and None is unknown."""
    match tree:
        case ("value", value):
            return value
        case ("fact", name):
            return values[name]
        case ("key", key):
            return values["stock"].get(key, MISSING)
        case ("key by data",):
            return values["stock"].get(values["kind"], MISSING)
        case ("not", part):
            return not reference(part, values)
        case ("in", part, options):
            return (0 if (value := reference(part, values)) is MISSING else value) in options
    function, sides = tree[0], [reference(side, values) for side in tree[1:]]
    absent = None if None in sides else 0
    sides = [absent if side is MISSING else side for side in sides]
    if None in sides and function not in (operator.eq, operator.ne):
        return False if function in ORDERINGS else None
    return function(*sides)


def written(tree, operand):
    """`operand` gives a fact or a field by its name."""
    match tree:
        case ("value", value):
            return value
        case ("fact", name):
            return operand(name)
        case ("key", key):
            return operand("stock")[key]
        case ("key by data",):
            return operand("stock")[operand("kind")]
        case ("not", part):
            return ~written(part, operand)
        case ("in", part, options):
            return written(part, operand).is_in(options)
    return ARITHMETIC.get(tree[0], tree[0])(*[written(side, operand) for side in tree[1:]])


class Acts:
    def plan(self, query):
        return Plan([Step("act")])


def meanings(tree, values, ai, name):
    condition, of_target = written(tree, OWN.get), written(tree, lambda field: getattr(chest, field))
    in_search = chests.where(written(tree, lambda field: getattr(chests, field)))
    known = {OWN[name]: value for name, value in values.items()} | {chests: chests.rows({1: values})}

    def can_plan(goal=(done,), **rules):
        action = Action("act", **{"effects": [done.set(True)]} | rules)
        return bool(Goap([action], facts=[*OWN.values(), chests]).solve(known, goal))

    def commands(mode):
        npc = ai.spawn(name, Machine(mode, Mode("idle", safe=True), facts=OWN.values()), **values)
        given = [command.name for _ in range(3) for command in ai.tick() if not command.cancel]
        npc.remove()
        return "act" in given

    ai.put(chests, 1, **values)
    yield "holds", condition.holds(Facts(values))
    yield "requires, to a planner", can_plan(requires=[condition])
    yield "requires of a target", can_plan(params=[chest], requires=[of_target])
    yield "among", can_plan(params=[Param("chest", among=in_search)])
    yield "effect.when", can_plan(effects=[done.set(True).when(condition)])
    yield "goal, to a planner", can_plan([done, condition])
    yield "when", commands(Mode("m", when=[condition], do=[Action("act")]))
    yield "where", commands(Mode("m", when=[in_search.any()], do=[Action("act")]))
    yield "requires, to a step", commands(Mode("m", do=[Action("act", requires=[condition])]))
    yield "goal, to a mode", not commands(Mode("m", goal=[condition], planner=Acts()))


@pytest.mark.parametrize("first", range(0, 240, 60))
def test_a_condition_means_the_same_everywhere(first):
    truths = []
    for seed in range(first, first + 60):
        chance = random.Random(seed)
        tree, values = random_condition(chance), random_values(chance)
        truths.append(truth := bool(reference(tree, values)))
        with open_runtime(workers="inline") as ai:
            wrong = [use for use, meaning in meanings(tree, values, ai, "ada") if meaning is not truth]
        assert not wrong, f"seed {seed}: {written(tree, OWN.get)} is {truth} of {values}"
    assert 15 < sum(truths) < 45
