"""The planner protocol, and the GOAP and HTN planners that come with Retinue."""

from retinue.model.reads import Read
from retinue.planners.goap import Goap
from retinue.planners.goap.strips import Move, Strips
from retinue.planners.htn import Achieve, Htn, Later
from retinue.planners.protocol import Planner, Query
from retinue.planners.results import NoPlan, OutOfBudget, Plan, Progress, Result

__all__ = [
    "Achieve",
    "Goap",
    "Htn",
    "Later",
    "Move",
    "NoPlan",
    "OutOfBudget",
    "Plan",
    "Planner",
    "Progress",
    "Query",
    "Read",
    "Result",
    "Strips",
]
