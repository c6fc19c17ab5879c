"""The map: six rooms of tiles, with a door between each two neighbours. Crates stop feet, but not eyes."""

import math
from collections.abc import Container
from functools import lru_cache
from heapq import heappop, heappush
from itertools import permutations, product
from typing import TypeAlias

Tile: TypeAlias = tuple[int, int]

ROOM_WIDTH, ROOM_HEIGHT = 12, 10
WIDTH, HEIGHT = 3 * ROOM_WIDTH + 1, 2 * ROOM_HEIGHT + 1
CENTRES = {"lobby": (6, 5), "office": (18, 5), "lab": (30, 5), "vault": (30, 15), "store": (18, 15), "garage": (6, 15)}
"""In the order of the soldiers' round."""
DOORS = {
    (room, other): ((x + u) // 2, (y + v) // 2)
    for (room, (x, y)), (other, (u, v)) in permutations(CENTRES.items(), 2)
    if abs(x - u) + abs(y - v) <= ROOM_WIDTH
}
"""By the rooms from which and to which they lead, so each is here twice."""
FLOORS = {room: list(product(range(x - 5, x + 6), range(y - 4, y + 5))) for room, (x, y) in CENTRES.items()}
ROOM_OF = {tile: room for room, floor in FLOORS.items() for tile in floor}
DOORWAYS = frozenset(DOORS.values())
OPEN = DOORWAYS.union(ROOM_OF)


def beside(tile: Tile) -> list[Tile]:
    x, y = tile
    return [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]


def is_behind(crate: Tile, tile: Tile, threat: Tile) -> bool:
    """Whether a crate next to the tile lies within 60 degrees of the way to the threat."""
    towards = (crate[0] - tile[0]) * (threat[0] - tile[0]) + (crate[1] - tile[1]) * (threat[1] - tile[1])
    return towards > 0.5 * math.dist(tile, threat)


@lru_cache(maxsize=1 << 16)
def doorways_between(a: Tile, b: Tile) -> frozenset[Tile] | None:
    """Those through which one tile looks at the other, or None if a wall is in the way."""
    (x, y), (u, v) = sorted((a, b))
    steps = max(abs(u - x), abs(v - y))
    line = {(round(x + (u - x) * step / steps), round(y + (v - y) * step / steps)) for step in range(1, steps)}
    return DOORWAYS & line if line <= OPEN else None


def route(start: Tile, end: Tile, blocked: Container[Tile]) -> list[Tile]:
    """The tiles after `start` on the shortest way, which cuts no corners."""
    frontier: list[tuple[float, float, list[Tile]]] = [(0, 0, [start])]
    reached = set()
    while (best := heappop(frontier))[2][-1] != end:
        _, walked, way = best
        if (tile := way[-1]) not in reached:
            reached.add(tile)
            x, y = tile
            for u, v in product((x - 1, x, x + 1), (y - 1, y, y + 1)):
                if all(each in OPEN and each not in blocked for each in {(u, v), (u, y), (x, v)} - {tile}):
                    further = walked + math.dist(tile, (u, v))
                    heappush(frontier, (further + math.dist((u, v), end), further, [*way, (u, v)]))
    return best[2][1:]
