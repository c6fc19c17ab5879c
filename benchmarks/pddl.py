"""Search time on planning competition problems, beside pyperplan and Fast Downward.

The problems are not part of Retinue: PDDL_PROBLEMS names a folder of them, with an optimal.tsv that lists them.
"""

import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path

from goap import contenders, optimal_searches
from measuring import Row, median_seconds
from pyperplan import grounding
from pyperplan.pddl.parser import Parser

from retinue.pddl import read_pddl
from retinue.planners import Goap

FOLDER = Path(os.environ.get("PDDL_PROBLEMS", Path(__file__).parents[2] / "shared" / "pddl")).resolve()


def fast_downward_seconds(domain, problem):
    """The search time that it reports itself, for the quicker of two optimal configurations."""
    times = []
    for heuristic in ("blind", "lmcut"):
        command = [sys.executable, files("up_fast_downward") / "downward" / "fast-downward.py", domain, problem]
        with tempfile.TemporaryDirectory() as folder:
            said = subprocess.check_output([*command, "--search", f"astar({heuristic}())"], cwd=folder, text=True)
        times.append(float(re.search(r"Search time: ([\d.]+)s", said)[1]))
    return min(times)


def measure():
    if not FOLDER.is_dir():
        print(f"skipping pddl: there is no folder {FOLDER}; set PDDL_PROBLEMS", file=sys.stderr)
        return
    results = []
    for row in csv.DictReader((FOLDER / "optimal.tsv").read_text().splitlines(), delimiter="\t"):
        paths = [str(FOLDER / row["domain"] / name) for name in ("domain.pddl", row["problem"])]
        problem, parser = read_pddl(*paths), Parser(*paths)
        solve = partial(Goap(problem.actions).solve, {}, problem.goal, budget=10**7)
        assert len(solve().steps) == int(row["optimal_steps"])
        task = grounding.ground(parser.parse_problem(parser.parse_domain()))
        rivals = contenders(optimal_searches(task), int(row["optimal_steps"]))
        mine, *theirs = median_seconds(solve, *rivals.values(), rounds=3)
        best, configuration = min(zip(theirs, rivals, strict=True))
        results.append((mine * 1e3, best * 1e3, fast_downward_seconds(*paths) * 1e3))
        name = f"{row['domain']} {Path(row['problem']).stem}"
        yield Row(name, "ms", *results[-1][:2], f"pyperplan, {configuration}")
        yield Row(name, "ms", *results[-1][::2], "Fast Downward")
    mine, pyperplan, downward = map(statistics.geometric_mean, zip(*results, strict=True))
    yield Row("PDDL, geometric mean", "ms", mine, pyperplan, "pyperplan's best")
    yield Row("PDDL, geometric mean", "ms", mine, downward, "Fast Downward")
