"""The planner protocol, and the GOAP and HTN planners that come with Retinue."""

from retinue.planners.goap import Goap
from retinue.planners.htn import Htn
from retinue.planners.protocol import Planner, Query
from retinue.planners.results import NoPlan, OutOfBudget, Plan

__all__ = ["Goap", "Htn", "NoPlan", "OutOfBudget", "Plan", "Planner", "Query"]
