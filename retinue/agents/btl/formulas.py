"""The formulas that are confirmed from the original game. What is not known is in `Policy`."""

from collections.abc import Callable

from retinue.agents.btl.situation import Situation
from retinue.agents.btl.units import Unit

SUPPORT_RADIUS = 6
SUPPORT_SCALES = (8, 1, 15, 20, 12)
"""By the friend's behaviour."""


def final_strategic_score(behaviour: int, score: int, draw: Callable[[int], int]) -> int:
    """`draw(n)` is uniform in 0 to n - 1. What the original does with a smaller score is unknown, so it is refused."""
    if behaviour not in (0, 1, 2) or score < (2 if behaviour == 0 else 1):
        raise ValueError(f"behaviour {behaviour} has no known rule for a strategic score of {score}")
    if behaviour == 0:
        return score // 2 + draw(score // 2)
    return score if behaviour == 1 else score // 4 + draw(score - score // 4)


def position_score(situation: Situation, tile: int, weight: Callable[[Unit], int]) -> int:
    cost = 0
    for other in situation.others:
        if (distance := situation.distance(tile, other.tile)) <= SUPPORT_RADIUS:
            if other.alliance == situation.unit.alliance:
                cost -= weight(other) * SUPPORT_SCALES[other.behaviour] // distance
            else:
                cost += weight(other) // distance
    return max(10_000 - cost, 0)
