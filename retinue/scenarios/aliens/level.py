"""A grid of rooms joined by doorways. Each room and each doorway is a zone with one control point.

For aliens that fly, some doorways are floored with lava, which sight and shots cross but walkers do not.
"""

import math
from collections.abc import Container

from retinue.agents.alien.formulas import Point
from retinue.scenarios.maps import breadth_first, lay_out

CELL = 256
CEILING = 1000
ROOM = 6
"""Cells along a room's side."""
_PITCH = ROOM + 1
_DOORWAY = (3, 4)
_VISIBLE_HOPS = 3


class Level:
    def __init__(self, rooms: int, has_lava: bool = False) -> None:
        self.columns = math.ceil(math.sqrt(rooms * 1.5))
        self.rows = math.ceil(rooms / self.columns)
        self.rooms = self.columns * self.rows
        self.size = ((self.columns * _PITCH + 1) * CELL, (self.rows * _PITCH + 1) * CELL)
        self.zone_of: dict[Point, int] = {}
        self.areas: list[tuple[int, int, int, int]] = []
        """Each zone's left, top, width and height."""
        self.points: list[Point] = []
        self.lava: set[int] = set()
        """Zones. The first column of rooms has none, so a walker can reach every room."""
        corners = lay_out(self.rooms, _PITCH, _PITCH, self.columns)
        for x, z in corners:
            self._add_zone(x + 1, z + 1, ROOM, ROOM)
        for x, z in corners:
            if x:
                self._add_zone(x, z + _DOORWAY[0], 1, 2)
            if z:
                if has_lava and x // _PITCH % 2:
                    self.lava.add(len(self.points))
                self._add_zone(x + _DOORWAY[0], z, 2, 1)
        neighbours = self._neighbours()
        searches = [_search(zone, neighbours) for zone in range(len(self.points))]
        self.flying_routes = self.routes = _routes(searches)
        if self.lava:
            on_foot = [[zone for zone in zones if zone not in self.lava] for zones in neighbours]
            self.routes = _routes([_search(zone, on_foot) for zone in range(len(self.points))])
        self._ground = {cell for cell, zone in self.zone_of.items() if zone not in self.lava}
        self._visible = [{zone for zone, (_, hops) in found.items() if hops <= _VISIBLE_HOPS} for found in searches]

    def point_at(self, at: Point) -> int:
        return self.zone_of[at[0] // CELL, at[1] // CELL]

    def may_see(self, at: Point, other: Point) -> bool:
        return self.point_at(at) in self._visible[self.point_at(other)]

    def sees(self, at: Point, other: Point) -> bool:
        return self.point_at(at) == self.point_at(other) or (self.may_see(at, other) and self.is_clear(at, other))

    def is_clear(self, start: Point, end: Point) -> bool:
        """Whether the segment touches no wall, by visiting every cell that it crosses."""
        (x, z), (last_x, last_z) = (start[0] // CELL, start[1] // CELL), (end[0] // CELL, end[1] // CELL)
        dx, dz = end[0] - start[0], end[1] - start[1]
        while (x, z) != (last_x, last_z):
            to_column = abs((x + (dx > 0)) * CELL - start[0]) * abs(dz)
            to_row = abs((z + (dz > 0)) * CELL - start[1]) * abs(dx)
            if z == last_z or (x != last_x and to_column <= to_row):
                x += 1 if dx > 0 else -1
            else:
                z += 1 if dz > 0 else -1
            if (x, z) not in self.zone_of:
                return False
        return True

    def slide(self, at: Point, move: Point, margin: int) -> Point:
        return _slide(at, move, margin, self._ground)

    def fly(self, at: Point, move: Point, margin: int) -> Point:
        return _slide(at, move, margin, self.zone_of)

    def _add_zone(self, x: int, z: int, width: int, height: int) -> None:
        cells = [(x + across, z + down) for across in range(width) for down in range(height)]
        self.zone_of |= dict.fromkeys(cells, len(self.points))
        self.areas.append((x * CELL, z * CELL, width * CELL, height * CELL))
        self.points.append((x * CELL + width * CELL // 2, z * CELL + height * CELL // 2))

    def _neighbours(self) -> list[list[int]]:
        touching: list[set[int]] = [set() for _ in self.points]
        for (x, z), zone in self.zone_of.items():
            for cell in ((x + 1, z), (x, z + 1)):
                if (other := self.zone_of.get(cell, zone)) != zone:
                    touching[zone].add(other)
                    touching[other].add(zone)
        return [sorted(zones) for zones in touching]


def _fits(at: Point, margin: int, cells: Container[Point]) -> bool:
    x, z = at
    for column in range((x - margin) // CELL, (x + margin) // CELL + 1):
        for row in range((z - margin) // CELL, (z + margin) // CELL + 1):
            if (column, row) not in cells:
                return False
    return True


def _slide(at: Point, move: Point, margin: int, cells: Container[Point]) -> Point:
    """In pieces no longer than the margin, so that no speed jumps a wall; a wall leaves the move along it."""
    pieces = max(abs(move[0]), abs(move[1])) // margin + 1
    for piece in range(pieces):
        dx, dz = (part * (piece + 1) // pieces - part * piece // pieces for part in move)
        ends = ((at[0] + dx, at[1] + dz), (at[0] + dx, at[1]), (at[0], at[1] + dz))
        at = next((end for end in ends if end != at and _fits(end, margin, cells)), at)
    return at


def _routes(searches: list[dict[int, tuple[int, int]]]) -> list[list[int | None]]:
    return [[found[there][0] if there in found else None for there in range(len(searches))] for found in searches]


def _search(start: int, neighbours: list[list[int]]) -> dict[int, tuple[int, int]]:
    """For each zone: the first hop toward it, and how many there are."""
    found = {start: (start, 0)}
    for zone, previous in breadth_first(start, neighbours.__getitem__):
        first, hops = found[previous]
        found[zone] = (first if hops else zone, hops + 1)
    return found
