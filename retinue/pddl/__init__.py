"""PDDL problems as Retinue's actions, and unified-planning engines as its planners. It needs the extra `pddl`."""

from importlib.util import find_spec

from retinue import UsageError

if find_spec("unified_planning") is None:
    raise UsageError('PDDL needs unified-planning; in Retinue\'s folder, run: pip install ".[pddl]"')

from retinue.pddl.engines import Engine, find_planner
from retinue.pddl.problem import Problem
from retinue.pddl.reader import read_pddl

__all__ = ["Engine", "Problem", "find_planner", "read_pddl"]
