"""Small real games for the agents to play, and the base on which users write their own."""

from retinue.model.frames import Box, Dot, Frame, Label, Line, Polygon, Shape
from retinue.scenarios.playing import Summary, play
from retinue.scenarios.scenario import Ending, Scenario, Verdict

__all__ = [
    "Box",
    "Dot",
    "Ending",
    "Frame",
    "Label",
    "Line",
    "Polygon",
    "Scenario",
    "Shape",
    "Summary",
    "Verdict",
    "play",
]
