"""Hierarchical task network planning over unmodified GTPyhop and Pyhop domains."""

from retinue.planners.htn.achieve import Achieve
from retinue.planners.htn.domain import Later
from retinue.planners.htn.planner import Htn

__all__ = ["Achieve", "Htn", "Later"]
