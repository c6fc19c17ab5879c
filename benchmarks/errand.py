"""Two logs, two ores, then an anvil, where walking costs distance: how long a plan takes, and how good it is."""

import itertools
import math
import random
import statistics

from measuring import Row, median_seconds, percentile

from retinue import Action, Fact, Param, Things, distance
from retinue.planners import Goap

KINDS = ("log", "ore", "anvil")
SPACING = 10
"""A world grows with its things, so that there is one to each square of this side."""

items = Things("items", kind="log", at=(0.0, 0.0))
here, wood, iron = Fact("here", (0.0, 0.0)), Fact("wood", 0), Fact("iron", 0)


def visit(name, kind, **rules):
    thing = Param(kind, among=items.where(items.kind == kind), nearest=here)
    cost = distance(here, thing.at)
    return Action(name, params=[thing], claims=[thing], cost=cost, expects=[here.set(thing.at)], **rules)


forge = visit("forge", "anvil", requires=[wood >= 2, iron >= 2], effects=[wood.add(-2), iron.add(-2)])
smith = Goap([visit("fetch", "log", effects=[wood.add(1)]), visit("mine", "ore", effects=[iron.add(1)]), forge])


def spot(chance, things):
    side = SPACING * math.sqrt(things)
    return chance.uniform(0, side), chance.uniform(0, side)


def scattered(chance, counts):
    kinds = [kind for kind, count in zip(KINDS, counts, strict=True) for _ in range(count)]
    return {thing: {"kind": kind, "at": spot(chance, len(kinds))} for thing, kind in enumerate(kinds)}


def cheapest(rows, start, bound):
    """Exactly, by trying every order of every choice of things, except where it already costs `bound` or more."""
    places = {kind: [row["at"] for row in rows.values() if row["kind"] == kind] for kind in KINDS}
    to_anvil = {at: min(math.dist(at, anvil) for anvil in places["anvil"]) for at in places["log"] + places["ore"]}

    def extend(path, spent, wanted):
        nonlocal bound
        if not wanted:
            bound = spent + to_anvil[path[-1]]
        for kind in set(wanted):
            rest = wanted.copy()
            rest.remove(kind)
            for at in places[kind]:
                if at not in path and (further := spent + math.dist(path[-1], at)) + to_anvil[at] < bound:
                    extend([*path, at], further, rest)

    extend([start], 0, ["log", "log", "ore", "ore"])
    return bound


def planning(things, starts=200, planner=smith):
    """A function that plans the errand from each of many places, in one world whose index is warm."""
    chance = random.Random(things)
    table = items.rows(scattered(chance, [(things + extra) // 3 for extra in range(3)]))
    spots = [spot(chance, things) for _ in range(starts)]

    def plan_all():
        for start in spots:
            assert len(planner.solve({items: table, here: start}, [forge]).steps) == 5

    plan_all()
    return plan_all


def cost_ratios(worlds=300):
    for seed in range(worlds):
        chance = random.Random(seed)
        rows = scattered(chance, [chance.randint(20, 60) for _ in KINDS])
        start = spot(chance, len(rows))
        plan = smith.solve({items: items.rows(rows), here: start}, [forge])
        stops = [start, *(rows[step.args[0]]["at"] for step in plan.steps)]
        walked = sum(itertools.starmap(math.dist, itertools.pairwise(stops)))
        yield walked / cheapest(rows, start, math.inf)


def measure():
    many, few = (seconds / 200 * 1e3 for seconds in median_seconds(planning(10_000), planning(100), rounds=5))
    exact = planning(10_000, planner=Goap(smith.actions, optimal=True))
    proving, usual = (seconds / 200 * 1e3 for seconds in median_seconds(exact, planning(10_000), rounds=3))
    ratios = list(cost_ratios())
    return [
        Row("errand among 10,000 things", "ms", many, few, "among 100"),
        Row("errand with optimal=True", "ms", proving, usual, "the default"),
        Row("errand's cost, mean of 300 worlds", "%", 100 * statistics.mean(ratios), 100, "the cheapest"),
        Row("errand's cost, 95th percentile", "%", 100 * percentile(ratios, 0.95), 100, "the cheapest"),
        Row("errand's cost, worst", "%", 100 * max(ratios), 100, "the cheapest"),
    ]
