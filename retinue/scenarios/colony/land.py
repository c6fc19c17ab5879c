"""The map: square districts between long walls that run from north to south, each with one door in each district."""

import math
from itertools import pairwise
from typing import TypeAlias

from retinue.model.values import total

Point: TypeAlias = tuple[float, float]

SIDE = 32
COLONISTS_PER_DISTRICT = 10


def corners_of_districts(colonists: int) -> list[Point]:
    count = math.ceil(colonists / COLONISTS_PER_DISTRICT)
    across = math.ceil(math.sqrt(count))
    return [(number % across * SIDE, number // across * SIDE) for number in range(count)]


def route(start: Point, end: Point) -> list[Point]:
    """Through each wall by the door that is nearest to the straight line."""
    first, last = int(start[0] // SIDE), int(end[0] // SIDE)
    walls = range(first + 1, last + 1) if first <= last else range(first, last, -1)
    slope = (end[1] - start[1]) / (end[0] - start[0]) if walls else 0
    doors = [
        (x, (start[1] + (x - start[0]) * slope) // SIDE * SIDE + SIDE / 2)
        for x in (float(wall * SIDE) for wall in walls)
    ]
    return [start, *doors, end]


def walking_distance(_: object, start: Point, end: Point) -> float:
    if start[0] // SIDE == end[0] // SIDE:
        return math.dist(start, end)
    return total(math.dist(a, b) for a, b in pairwise(route(start, end)))


def along(way: list[Point], distance: float) -> Point:
    for a, b in pairwise(way):
        if distance < (leg := math.dist(a, b)):
            return round(a[0] + (b[0] - a[0]) * distance / leg, 2), round(a[1] + (b[1] - a[1]) * distance / leg, 2)
        distance -= leg
    return way[-1]
