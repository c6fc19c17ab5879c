"""Planning competition problems, beside pyperplan and Fast Downward.

The problems are not part of Retinue: PDDL_PROBLEMS names a folder of them, with an optimal.tsv that lists them.
"""

import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.resources import files
from pathlib import Path

from goap import contenders, optimal_searches
from large_problems import LARGE
from measuring import Row, median_seconds
from pyperplan import grounding
from pyperplan.pddl.parser import Parser
from pyperplan.planner import HEURISTICS
from pyperplan.search import greedy_best_first_search

from retinue.pddl import read_pddl
from retinue.planners import Goap

FOLDER = Path(os.environ.get("PDDL_PROBLEMS", Path(__file__).parents[2] / "shared" / "pddl")).resolve()


def fast_downward_seconds(domain, problem):
    """Its translator's time, and the search time that it reports for the quicker of two optimal configurations."""
    runs = []
    for heuristic in ("blind", "lmcut"):
        command = [sys.executable, files("up_fast_downward") / "downward" / "fast-downward.py", domain, problem]
        with tempfile.TemporaryDirectory() as folder:
            said = subprocess.check_output([*command, "--search", f"astar({heuristic}())"], cwd=folder, text=True)
        runs.append(
            [float(re.search(line, said)[1]) for line in (r"Done! .* ([\d.]+)s wall", r"Search time: ([\d.]+)s")]
        )
    return [min(times) for times in zip(*runs, strict=True)]


def compiled(paths, **options):
    """A call that searches. The first, with a budget of one expansion, has ground the actions."""
    problem = read_pddl(*paths)
    solve = partial(Goap(problem.actions, **options).solve, {}, problem.goal)
    solve(budget=1)
    return partial(solve, budget=10**7)


def pyperplan_task(paths):
    parser = Parser(*paths)
    return grounding.ground(parser.parse_problem(parser.parse_domain()))


def optimal():
    searches, groundings = [], []
    for row in csv.DictReader((FOLDER / "optimal.tsv").read_text().splitlines(), delimiter="\t"):
        paths = [str(FOLDER / row["domain"] / name) for name in ("domain.pddl", row["problem"])]
        solve = compiled(paths, optimal=True)
        assert len(solve().steps) == int(row["optimal_steps"])
        rivals = contenders(optimal_searches(pyperplan_task(paths)), int(row["optimal_steps"]))
        mine, *theirs = median_seconds(solve, *rivals.values(), rounds=3)
        best, configuration = min(zip(theirs, rivals, strict=True))
        translating, searching = fast_downward_seconds(*paths)
        reading = median_seconds(partial(compiled, paths, optimal=True), partial(pyperplan_task, paths), rounds=3)
        searches.append([seconds * 1e3 for seconds in (mine, best, searching)])
        groundings.append([seconds * 1e3 for seconds in (*reading, translating)])
        name = f"{row['domain']} {Path(row['problem']).stem}"
        yield Row(name, "ms", *searches[-1][:2], f"pyperplan, {configuration}")
        yield Row(name, "ms", *searches[-1][::2], "Fast Downward")
    both = [[a + b for a, b in zip(*pair, strict=True)] for pair in zip(searches, groundings, strict=True)]
    for name, results in {"search": searches, "reading and grounding": groundings, "both": both}.items():
        mine, pyperplan, downward = map(statistics.geometric_mean, zip(*results, strict=True))
        yield Row(f"PDDL {name}, geometric mean", "ms", mine, pyperplan, "pyperplan's best")
        yield Row(f"PDDL {name}, geometric mean", "ms", mine, downward, "Fast Downward")


def satisficing():
    for write, size in LARGE:
        with tempfile.TemporaryDirectory() as folder:
            (problem := Path(folder, "problem.pddl")).write_text(write(size))
            paths, start = [str(FOLDER / write.__name__ / "domain.pddl"), str(problem)], time.perf_counter()
            mine, half = compiled(paths, satisficing=True)().steps, time.perf_counter()
            task = pyperplan_task(paths)
            theirs, end = greedy_best_first_search(task, HEURISTICS["hff"](task)), time.perf_counter()
        case = f"{write.__name__} {size}, satisficing: {len(mine)} steps beside {len(theirs)}"
        yield Row(case, "ms", (half - start) * 1e3, (end - half) * 1e3, "pyperplan, greedy hFF")


def measure():
    if not FOLDER.is_dir():
        print(f"skipping pddl: there is no folder {FOLDER}; set PDDL_PROBLEMS", file=sys.stderr)
        return
    yield from optimal()
    yield from satisficing()
