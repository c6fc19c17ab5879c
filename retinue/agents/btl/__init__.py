"""The fallback unit AI of EasyTech's hex wargames, whose battles are in the BTL format."""

from retinue.agents.btl.board import Grid, Map, Situation, Terrain
from retinue.agents.btl.brain import BtlPlanner, build_unit, situation_in, turn_facts
from retinue.agents.btl.decision import Candidate, Group, Verdict, decide
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.units import Row, Unit, apply_event, start_turn

__all__ = [
    "BtlPlanner",
    "Candidate",
    "Grid",
    "Group",
    "Map",
    "Policy",
    "Row",
    "Situation",
    "Terrain",
    "Unit",
    "Verdict",
    "apply_event",
    "build_unit",
    "decide",
    "situation_in",
    "start_turn",
    "turn_facts",
]
