"""GOAP beside pyperplan's best optimal configuration. Both sides compile first, and only the search is timed."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from measuring import Row, median_seconds
from pyperplan import grounding, search
from pyperplan.pddl.parser import Parser
from pyperplan.planner import HEURISTICS
from strips_domains import PROBLEMS, actions_in

from retinue import Action, Fact, Param
from retinue.planners import Goap


def facts_in(domain):
    return sorted({fact for _, *groups in actions_in(domain) for group in groups for fact in group})


def ours(domain, goal):
    facts = {name: Fact(name, False) for name in facts_in(domain)}
    actions = [
        Action(
            name,
            requires=[facts[fact] for fact in needs],
            effects=[facts[fact].set(fact in adds) for fact in adds + deletes],
        )
        for name, needs, adds, deletes in actions_in(domain)
    ]
    return partial(Goap(actions).solve, {}, [facts[fact] for fact in goal])


def pyperplan_task(domain, goal):
    """Through its own parser and grounder, so that it prunes irrelevant actions as it normally would."""

    def atoms(facts, form="({})"):
        return " ".join(map(form.format, facts))

    actions = "".join(
        f"(:action {name} :parameters () :precondition (and {atoms(needs)})"
        f" :effect (and {atoms(adds)} {atoms(deletes, '(not ({}))')}))"
        for name, needs, adds, deletes in actions_in(domain)
    )
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "domain.pddl"), Path(folder, "problem.pddl")
        files[0].write_text(
            f"(define (domain d) (:requirements :strips) (:predicates {atoms(facts_in(domain))}) {actions})"
        )
        files[1].write_text(f"(define (problem p) (:domain d) (:objects) (:init) (:goal (and {atoms(goal)})))")
        parser = Parser(*map(str, files))
        return grounding.ground(parser.parse_problem(parser.parse_domain()))


def optimal_searches(task):
    searches = {"breadth-first": partial(search.breadth_first_search, task)}
    for name in ("blind", "hmax", "lmcut"):
        searches[f"A* {name}"] = partial(search.astar_search, task, HEURISTICS[name](task))
    return searches


def contenders(searches, steps):
    """One run of each, to check its plan and to leave out those that take over twice as long as the best."""
    seconds = {}
    for name, run in searches.items():
        start = time.perf_counter()
        assert len(run()) == steps
        seconds[name] = time.perf_counter() - start
    return {name: run for name, run in searches.items() if seconds[name] < 2 * min(seconds.values()) + 0.01}


def selling(kinds):
    """A plan of one step, for which any of so many goods will do."""
    stock, coins, good = Fact("stock", {}), Fact("coins", 0), Param("good", among=range(kinds))
    sell = Action("sell", params=[good], requires=[stock[good] >= 1], effects=[stock[good].add(-1), coins.add(1)])
    solve = partial(Goap([sell]).solve, {stock: dict.fromkeys(range(kinds), 1)}, [coins >= 1])
    assert len(solve().steps) == 1
    return solve


def measure():
    rows = []
    for name, (domain, goal) in PROBLEMS.items():
        solve, rivals = ours(domain, goal), optimal_searches(pyperplan_task(domain, goal))
        rivals = contenders(rivals, len(solve().steps))
        mine, *theirs = median_seconds(solve, *rivals.values(), rounds=5)
        best, configuration = min(zip(theirs, rivals, strict=True))
        case = f"GOAP, {name}: {len(list(actions_in(domain)))} actions, {len(solve().steps)} steps"
        rows.append(Row(case, "ms", mine * 1e3, best * 1e3, f"pyperplan, {configuration}"))
    means = (statistics.geometric_mean(getattr(row, side) for row in rows) for side in ("ours", "other"))
    many, few = (seconds * 1e3 for seconds in median_seconds(selling(5000), selling(500), rounds=5))
    return [
        *rows,
        Row("GOAP, geometric mean", "ms", *means, "pyperplan's best"),
        Row("GOAP, one step among 5,000 options", "ms", many, few, "among 500"),
    ]
