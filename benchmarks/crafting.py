"""GOAP's default plans for trees of recipes, beside the cheapest, which integer programming finds."""

from functools import partial

from crafting_domains import PROBLEMS, WAYS, actions_of, goal_of
from measuring import Row, median_seconds
from scipy.optimize import Bounds, LinearConstraint, milp

from retinue.planners import Goap

MOST = 50
"""Uses of one recipe in one stage."""
STAGES = 9


def cheapest(recipes, wanted, stages):
    """The least cost of a plan in so many stages. Each is spent at one place, with the tools made before it.

    With places, a stage may use its own tools too, as none is made where it would help to make itself.
    """
    places = sorted({recipe.place for recipe in recipes}, key=str)
    ways = {(a, b): WAYS.get((a, b)) or WAYS.get((b, a), 0) for a in places for b in places}
    columns = {
        (kind, stage, r.name): r.cost * (kind == "times")
        for kind in ("times", "used")
        for stage in range(stages)
        for r in recipes
    }
    columns |= {("go", stage, way): cost for stage in range(stages) for way, cost in ways.items()}
    rows, has_places = [], len(places) > 1

    def stock(good, stage):
        return {("times", s, r.name): r.makes.get(good, 0) - r.uses.get(good, 0) for s in range(stage) for r in recipes}

    def arrivals(place, stage):
        return {("go", stage, (start, place)): 1 for start in places}

    for stage in range(stages):
        for good in {good for recipe in recipes for good in recipe.uses}:
            rows.append((stock(good, stage + 1), wanted.get(good, 0) * (stage == stages - 1)))
        for recipe in recipes:
            used = ("used", stage, recipe.name)
            rows.append(({used: MOST, ("times", stage, recipe.name): -1}, 0))
            rows += [(stock(tool, stage + has_places) | {used: -1}, 0) for tool in recipe.tools]
            rows.append((arrivals(recipe.place, stage) | {used: -1}, 0))
        for place in places:
            leaving = {("go", stage, (place, end)): -1 for end in places}
            rows.append((leaving | arrivals(place, stage - 1), 0) if stage else (leaving, -(place in ("camp", None))))
    rows += [(stock(good, stages), amount) for good, amount in wanted.items()]
    matrix = [[row.get(column, 0) for column in columns] for row, _ in rows]
    found = milp(
        list(columns.values()),
        constraints=LinearConstraint(matrix, lb=[least for _, least in rows]),
        integrality=[1] * len(columns),
        bounds=Bounds(0, [MOST if column[0] == "times" else 1 for column in columns]),
    )
    return round(found.fun)


def measure():
    for name, (recipes, wanted) in PROBLEMS.items():
        solve = partial(Goap(actions_of(recipes)).solve, {}, goal_of(wanted))
        plan = solve()
        case = f"{name}: {len(plan.steps)} steps"
        yield Row(case, "ms", median_seconds(solve, rounds=5)[0] * 1e3, 100, "the aim")
        yield Row(case, "cost", plan.cost, cheapest(recipes, wanted, STAGES), "the cheapest")
