"""Ways to look at what NPCs are doing, and at what they did."""

from retinue.inspector.diagrams import draw_machine, draw_plan
from retinue.inspector.history import why, why_plan
from retinue.inspector.report import write_report

__all__ = ["draw_machine", "draw_plan", "why", "why_plan", "write_report"]
