"""Tools for testing machines and planners."""

from retinue.testing.held_planner import HeldPlanner
from retinue.testing.planner_contract import PlannerContract
from retinue.testing.scripted_game import ScriptedGame

__all__ = ["HeldPlanner", "PlannerContract", "ScriptedGame"]
