"""An even start of any size: factions round a ring, each with the same cities and the same heroes."""

import math
from random import Random

from retinue import UsageError
from retinue.agents.strategy.realm import ATTRIBUTES
from retinue.datafiles import Source

_COLOURS = ("#4f9be8", "#e8594f", "#6fc46a", "#e8a33c", "#b992f2", "#6fd0c8")
_TALENTS = ((85, 80, 50, 35, 45), (30, 40, 85, 85, 80), (85, 80, 50, 35, 45), (60, 75, 75, 70, 75))


def even_campaign(factions: int, seed: int, columns: int = 3) -> Source:
    """The ring is two cities wide, and each faction holds `columns` pairs of them."""
    if not 2 <= factions <= 500:
        raise UsageError("an even campaign has 2 to 500 factions")
    chance, length = Random(seed), factions * columns
    garrisons = [chance.randrange(500, 1500) for _ in range(2 * columns)]
    talents = [[base + chance.randint(-12, 12) for base in _TALENTS[at % 4]] for at in range(6 * columns)]
    lines = []
    for faction in range(factions):
        lines += ["[[faction]]", f'name = "realm {faction + 1}"', f'colour = "{_COLOURS[faction % len(_COLOURS)]}"']
        for local in range(2 * columns):
            column, lane = faction * columns + local // 2, "ab"[local % 2]
            name, turn, reach = f"{column}{lane}", math.tau * column / length, length / 2 + 3 * (local % 2)
            lines += [
                "[[city]]",
                f'name = "{name}"',
                f"at = [{reach * math.cos(turn):.2f}, {reach * math.sin(turn):.2f}]",
            ]
            lines += [
                f'owner = "realm {faction + 1}"',
                f'roads = ["{(column + 1) % length}{lane}", "{column}{"ab"[lane == "a"]}"]',
            ]
            lines.append(f"soldiers = {garrisons[local]}")
            for at in range(3 * local, 3 * local + 3):
                lines += ["[[hero]]", f'name = "hero {faction + 1}.{at}"', f'city = "{name}"']
                lines += [f"{attribute} = {value}" for attribute, value in zip(ATTRIBUTES, talents[at], strict=True)]
    return Source("an even campaign", "\n".join(lines))
