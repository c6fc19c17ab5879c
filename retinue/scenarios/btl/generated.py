"""An even battle of any size: the east is the west, turned half round."""

import math
from random import Random

from retinue import UsageError
from retinue.datafiles import Source
from retinue.scenarios.btl.battle_file import MAX_UNITS

_TERRAIN = """
terrain = [
  { symbol = ".", cost = 1 },
  { symbol = "f", cost = 2, cover = 25, colour = "#2f4d31" },
  { symbol = "x", cost = 1, hazard = 20, colour = "#6b4038" },
  { symbol = "^", cost = 0, colour = "#6d6d72" },
  { symbol = "C", cost = 1, value = 6 },
]
"""


def even_battle(units: int, seed: int, size: tuple[int, int] | None = None) -> Source:
    if not 2 <= units <= MAX_UNITS or units % 2:
        raise UsageError(f"an even battle has an even number of units, from 2 to {MAX_UNITS:,}")
    chance, height = Random(seed), 6 + math.isqrt(2 * units)
    width, height = size or (2 * height, height)
    half = [chance.choices(".fx^", (85, 10, 2, 3), k=width // 2) for _ in range(height)]
    room = [(x, y) for x in range(width // 2 - 2) for y in range(height)]
    places = chance.sample(room, units // 2)
    cities = chance.sample(room, 2 + units // 40)
    for x, y in places + cities:
        half[y][x] = "."
    x, y = cities[0]
    half[y][x] = "C"
    rows = ["".join(west + east[::-1]) for west, east in zip(half, reversed(half), strict=True)]
    lines = [f"turns = {max(60, 3 * width)}", 'map = """', *rows, '"""', _TERRAIN, _schedule(width)]
    for alliance, (name, colour) in enumerate({"West": "#4f9be8", "East": "#e8594f"}.items()):
        held, posts = (
            [[width - 1 - x, height - 1 - y] if alliance else [x, y] for x, y in own] for own in (cities, places)
        )
        lines += [
            "[[country]]",
            f'name = "{name}"',
            f"alliance = {alliance}",
            f'colour = "{colour}"',
            f"cities = {held}",
        ]
        for number, at in enumerate(posts):
            behaviour = (0, 1, 0, 2, 0, 3, 0, 4)[number % 8]
            lines += ["[[unit]]", f'name = "{name} {number + 1}"', f'country = "{name}"', f"at = {at}"]
            lines += [f"behaviour = {behaviour}", "radius = 4"]
            lines += ['schedule = "second wave"'] if behaviour in (2, 3) else []
    return Source("an even battle", "\n".join(lines))


def _schedule(width: int) -> str:
    """The rearguard sets out when the armies have had time to meet, and later joins the attack."""
    rows = f"{{ action = 0, turn = {width // 4}, value = 2 }}, {{ action = 0, turn = {width // 3}, value = 0 }}"
    return f'schedule = [{{ name = "second wave", rows = [{rows}] }}]'
