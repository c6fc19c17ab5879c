"""PDDL problems as Retinue's actions, and unified-planning engines as its planners. Engines need the extra `pddl`."""

from retinue.pddl.engines import Engine, find_planner
from retinue.pddl.reader import Problem, read_pddl

__all__ = ["Engine", "Problem", "find_planner", "read_pddl"]
