"""What Retinue uses of its dependencies beyond their documentation. Before raising a bound, see that these pass."""

import inspect
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import trio
from packaging.requirements import Requirement
from packaging.version import Version
from py_trees.behaviours import Running
from py_trees.composites import Sequence
from up_fast_downward import FastDownwardOptimalPDDLPlanner, FastDownwardPDDLPlanner

from retinue import Action, Machine, Mode, open_runtime
from retinue.planners.htn.domain import gtpyhop
from tests.kit import ROOT


@pytest.mark.parametrize("name", ["gtpyhop-core", "py_trees", "trio", "up-fast-downward"])
def test_no_later_minor_version_than_the_tested_one_is_allowed(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    [allowed] = [found.specifier for listed in lists for found in map(Requirement, listed) if found.name == name]
    tested = Version(version(name))
    assert (tested in allowed, f"{tested.major}.{tested.minor + 1}" in allowed) == (True, False)


def test_the_tables_of_a_gtpyhop_domain():
    """planners/htn/domain.py reads them."""

    def act(state): ...
    def method(state): ...

    domain = gtpyhop.Domain("tables")
    gtpyhop.declare_actions(act)
    gtpyhop.declare_task_methods("task", method)
    gtpyhop.declare_unigoal_methods("place", method)
    gtpyhop.declare_multigoal_methods(method)
    tables = {name: table for name, table in vars(domain).items() if name != "__name__"}
    tasks = tables.pop("_task_method_dict")
    assert (set(tasks), tasks["task"]) == ({"_verify_g", "_verify_mg", "task"}, [method])
    assert tables == {
        "_action_dict": {"act": act},
        "_command_dict": {},
        "_unigoal_method_dict": {"place": [method]},
        "_multigoal_method_list": [method],
    }


def test_the_attributes_that_the_constructors_of_py_trees_set():
    """trees/plan_tree.py skips those constructors, and has to stand in for each attribute."""
    of_a_leaf = {"blackboards", "blackbox_level", "children", "feedback_message", "id", "iterator", "logger"}
    of_a_leaf |= {"name", "parent", "qualified_name", "status"}
    of_a_sequence = of_a_leaf | {"current_child", "memory"}
    assert (set(vars(Running("leaf"))), set(vars(Sequence("root", True)))) == (of_a_leaf, of_a_sequence)
    with open_runtime(workers="inline") as ai:
        npc = ai.spawn("ada", Machine(Mode("work", do=[Action("dig")])))
        ai.tick()
        assert [name for name in of_a_sequence if not hasattr(npc.tree, name)] == []
        assert [name for name in of_a_leaf if not hasattr(npc.tree.children[0], name)] == []


@pytest.mark.parametrize("engine", [FastDownwardPDDLPlanner, FastDownwardOptimalPDDLPlanner])
def test_how_fast_downwards_wrapper_begins_its_command(engine):
    """pddl/unified.py adds options to that beginning."""
    wrapper = engine()
    assert len(inspect.signature(wrapper._base_cmd).parameters) == 1
    python, driver, *options = map(str, wrapper._base_cmd("plan"))
    assert (python, Path(driver).name, options[:2]) == (sys.executable, "fast-downward.py", ["--plan-file", "plan"])
    wrapper._base_cmd = lambda plan: ["ours", plan]
    assert wrapper._get_cmd("domain", "problem", "plan")[:2] == ["ours", "plan"]


async def test_where_trio_notes_the_run_of_a_thread():
    """runtime/loops/kinds.py clears it in a forked child."""
    from trio._core._run_context import GLOBAL_RUN_CONTEXT

    run = dict(vars(GLOBAL_RUN_CONTEXT))
    vars(GLOBAL_RUN_CONTEXT).clear()
    seen = trio.lowlevel.in_trio_run(), trio.lowlevel.in_trio_task()
    vars(GLOBAL_RUN_CONTEXT).update(run)
    assert (set(run), seen) == ({"runner", "task"}, (False, False))
