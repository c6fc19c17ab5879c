"""GTPyhop's own examples, unmodified, with its backtracking strategy as the oracle."""

from importlib import import_module
from pathlib import Path

import gtpyhop
import gtpyhop.examples
import pytest

from retinue.planners import Htn, NoPlan

FOLDER = Path(next(iter(gtpyhop.examples.__path__)))
PACKAGES = sorted(".".join(file.parent.relative_to(FOLDER).parts) for file in FOLDER.rglob("domain.py"))
SCRIPTS = ["simple_htn", "simple_hgn", "backtracking_htn", "logistics_hgn", "pyhop_simple_travel_example"]
SCRIPTS += [f"blocks_{kind}.examples" for kind in ("htn", "hgn", "gtn", "goal_splitting")]
find_plan = gtpyhop.find_plan


@pytest.fixture(autouse=True)
def backtracking():
    gtpyhop.set_recursive_planning("iterative_dfs_backtracking")
    yield
    gtpyhop.get_logger("gtpyhop_global").clear_logs()


def agreed_plan(state, todo):
    domain = gtpyhop.get_current_domain()
    ours = Htn(domain).solve(state, todo, derive=True)
    gtpyhop.set_verbose_level(0)
    theirs = find_plan(state.copy(), todo)
    if theirs is False:
        assert isinstance(ours, NoPlan)
        return theirs
    changing = []
    for step in ours.steps:
        before, state = state, domain._action_dict[step.name](state.copy(), *step.args)
        if state != before:
            changing.append((step.name, *step.args))
    assert changing == theirs
    return theirs


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_problem_that_a_script_poses(script, monkeypatch):
    posed = []
    module = import_module(f"gtpyhop.examples.{script}")
    gtpyhop.set_current_domain(module.the_domain)
    if script == "logistics_hgn":  # GTPyhop's backtracking calls methods ahead of need, and one of these then raises
        gtpyhop.set_recursive_planning("iterative_greedy")
    monkeypatch.setattr(module, "get_recursive_planning", lambda: True, raising=False)  # its test for backtracking
    for name in ("find_plan", "pyhop"):
        monkeypatch.setattr(gtpyhop, name, lambda *problem: posed.append(problem) or agreed_plan(*problem))
    monkeypatch.setattr(gtpyhop, "run_lazy_lookahead", lambda state, *_: state)
    monkeypatch.setattr("gtpyhop.test_harness.pause", lambda *_: None)
    monkeypatch.setattr("gtpyhop.test_harness.check_result", lambda *_: None)
    module.main_legacy()
    assert posed


@pytest.mark.parametrize("package", PACKAGES)
def test_every_problem_of_a_package(package):
    module = import_module(f"gtpyhop.examples.{package}")
    gtpyhop.set_current_domain(module.the_domain)
    problems = list(module.get_problems().values())
    if package.startswith(("ipc", "memory")):  # these are stress tests that grow without end; the first few will do
        problems = problems[:2]
    for state, todo, *_ in problems:
        if isinstance(todo, dict):
            todo = [gtpyhop.Multigoal("goal", **{"served" if "snack" in package else "on": todo})]
        agreed_plan(state, todo)
    assert problems
