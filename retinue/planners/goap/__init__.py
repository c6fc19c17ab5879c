"""Goal-oriented action planning: A* over a domain compiled to bitmasks."""

from retinue.planners.goap.planner import Goap

__all__ = ["Goap"]
