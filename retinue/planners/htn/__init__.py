"""Hierarchical task network planning over unmodified GTPyhop domains."""

from retinue.planners.htn.planner import Htn

__all__ = ["Htn"]
