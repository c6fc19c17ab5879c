"""The planner protocol, and the GOAP and HTN planners that come with Retinue."""

from retinue.model.reads import Read
from retinue.planners.goap import Goap
from retinue.planners.goap.justification import Justification, JustifiedStep, Omission, Purpose, why_plan
from retinue.planners.goap.planner import Move, Strips
from retinue.planners.htn import Achieve, Htn, Later
from retinue.planners.protocol import Planner, Query
from retinue.planners.results import NoPlan, OutOfBudget, Plan, Progress, Result
from retinue.planners.task_tree import PlannedTask, tasks_of

__all__ = [
    "Achieve",
    "Goap",
    "Htn",
    "Justification",
    "JustifiedStep",
    "Later",
    "Move",
    "NoPlan",
    "Omission",
    "OutOfBudget",
    "Plan",
    "PlannedTask",
    "Planner",
    "Progress",
    "Purpose",
    "Query",
    "Read",
    "Result",
    "Strips",
    "tasks_of",
    "why_plan",
]
