"""The fallback unit AI of EasyTech's hex wargames, whose battles are in the BTL format."""

from retinue.agents.btl.brain import build_unit, turn_facts
from retinue.agents.btl.decision import Candidate, Verdict, decide
from retinue.agents.btl.groups import Group
from retinue.agents.btl.hexes import Grid
from retinue.agents.btl.planner import BtlPlanner, situation_in
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.situation import Situation
from retinue.agents.btl.terrain import Map, Terrain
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
