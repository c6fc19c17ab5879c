"""The board: its hexes and terrain, the paths over it, and what one unit can see and reach."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from retinue.agents.btl.units import STAYS_ASHORE, STAYS_AT_SEA, Unit

# North, then clockwise. This order, through paths and ties, is part of the behaviour.
_STEPS = (
    ((0, -1), (1, -1), (1, 0), (0, 1), (-1, 0), (-1, -1)),
    ((0, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)),
)
_ROUTES_KEPT = 64
Routes = dict[int, tuple[int, int]]
"""By tile: the cost of the best route from there, and the goal that it leads to."""


class Grid:
    """Flat-topped hexes, with odd columns half a row lower. A tile's id is y * width + x."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.neighbours = [
            tuple((y + dy) * width + x + dx for dx, dy in _STEPS[x & 1] if 0 <= x + dx < width and 0 <= y + dy < height)
            for y in range(height)
            for x in range(width)
        ]

    def xy(self, tile: int) -> tuple[int, int]:
        """A tile's column and row."""
        return tile % self.width, tile // self.width

    def distance(self, a: int, b: int) -> int:
        """The steps between two tiles, whatever the terrain."""
        (ay, ax), (by, bx) = divmod(a, self.width), divmod(b, self.width)
        across, along = ax - bx, ay - (ax >> 1) - by + (bx >> 1)
        return max(abs(across), abs(along), abs(across + along))

    def within(self, tile: int, radius: int) -> Iterator[int]:
        """The tiles at most `radius` steps away, with `tile` itself."""
        y, x = divmod(tile, self.width)
        for column in range(max(x - radius, 0), min(x + radius + 1, self.width)):
            across, level = column - x, y - (x >> 1) + (column >> 1)
            top, bottom = level + max(-radius, -across - radius), level + min(radius, radius - across)
            yield from range(max(top, 0) * self.width + column, min(bottom + 1, self.height) * self.width, self.width)


class Terrain(NamedTuple):
    """A kind of tile."""

    cost: int
    """To enter it; 0 if nothing can."""
    cover: int = 0
    """The percentage of damage that it takes off."""
    hazard: int = 0
    """The damage for ending a turn on it."""
    sea: bool = False
    value: int = 0
    """What a city on it is worth: how many more movement points a unit will spend to reach it."""


class _Shore(NamedTuple):
    """The edge of one body of water."""

    tiles: list[int]
    berths: dict[int, int]
    """By the tile inland, as they are found."""


class Map:
    """A battlefield: rows of symbols, and a legend that gives each symbol's `Terrain`."""

    def __init__(self, rows: Sequence[str], legend: Mapping[str, Sequence[Any]]) -> None:
        self.data = {"rows": tuple(rows), "legend": {symbol: tuple(kind) for symbol, kind in legend.items()}}
        """For `Runtime.register`."""
        self.grid = Grid(len(rows[0]), len(rows))
        kinds = {symbol: Terrain(*kind) for symbol, kind in legend.items()}
        self.terrain = [kinds[symbol] for row in rows for symbol in row]
        self._highest_cost = max(kind.cost for kind in kinds.values())
        self._routes: dict[object, Routes] = {}
        self._approaches: dict[int, list[list[int]]] = {}
        self._shores: dict[int, _Shore] = {}

    def may_step(self, start: int, end: int, restriction: int) -> bool:
        """Whether a unit with this restriction may go from one tile to its neighbour."""
        here, there = self.terrain[start], self.terrain[end]
        barred = STAYS_AT_SEA if here.sea else STAYS_ASHORE
        return there.cost > 0 and (here.sea == there.sea or restriction != barred)

    def reach(self, unit: Unit, hostile_tiles: Container[int]) -> list[int]:
        """The tiles that the unit can get to this turn, through friends: cheapest first, then by id."""
        spent, frontier, found = {unit.tile: 0}, [(0, unit.tile)], []
        while frontier:
            cost, tile = heappop(frontier)
            found.append(tile)
            for other in self.grid.neighbours[tile]:
                total = cost + self.terrain[other].cost
                is_open = total <= unit.movement and other not in spent and other not in hostile_tiles
                if is_open and self.may_step(tile, other, unit.restriction):
                    spent[other] = total
                    heappush(frontier, (total, other))
        return found

    def routes(self, goals: Iterable[tuple[int, int]], restriction: int, movement: int | None = None) -> Routes:
        """Long-range routes, over terrain alone, to the best of `(tile, handicap)`. A hazard counts as a detour.

        With `movement`, they go round the tiles that cost more than that to enter.
        """
        movement = self._highest_cost if movement is None else min(movement, self._highest_cost)
        key = (goals := tuple(goals), restriction, movement)
        if (routes := self._routes.get(key)) is None:
            if len(self._routes) >= _ROUTES_KEPT:
                self._routes.clear()
            ends = [(handicap, tile, tile) for tile, handicap in goals]
            routes = self._routes[key] = self._search(ends, restriction, movement)
        return routes

    def detours(self, unit: Unit, ends: Iterable[tuple[int, int]], hostile_tiles: Container[int]) -> Routes:
        """Routes round hostile units to the nearest of `(tile, goal)`. Tiles further off than the unit are left out."""
        frontier = [(0, goal, tile) for tile, goal in ends]
        return self._search(frontier, unit.restriction, unit.movement, hostile_tiles, until=unit.tile)

    def berth(self, afloat: int, goal: int) -> int:
        """The tile nearest to `goal` that a ship can sail to from `afloat`."""
        shore = self._shores.get(afloat) or self._chart(afloat)
        if self._shores.get(goal) is shore:
            return goal
        if goal not in shore.berths:
            shore.berths[goal] = min(shore.tiles, key=lambda tile: self.grid.distance(tile, goal), default=afloat)
        return shore.berths[goal]

    def _chart(self, afloat: int) -> _Shore:
        shore = self._shores[afloat] = _Shore([], {})
        frontier = [afloat]
        while frontier:
            around = self.grid.neighbours[tile := frontier.pop()]
            water = [other for other in around if self.may_step(tile, other, STAYS_AT_SEA)]
            if len(water) < len(around):
                shore.tiles.append(tile)
            frontier += [other for other in water if other not in self._shores]
            self._shores.update(dict.fromkeys(water, shore))
        shore.tiles.sort()  # so that a tie does not depend on which ship asked first
        return shore

    def _search(
        self,
        frontier: list[tuple[int, int, int]],
        restriction: int,
        movement: int,
        blocked: Container[int] = (),
        until: int | None = None,
    ) -> Routes:
        """Outward from where the routes end, each given as `(cost, goal, tile)`."""
        if restriction not in self._approaches:
            self._approaches[restriction] = [
                [other for other in around if self.terrain[other].cost and self.may_step(other, tile, restriction)]
                for tile, around in enumerate(self.grid.neighbours)
            ]
        approaches = self._approaches[restriction]
        routes: Routes = {}
        heapify(frontier)
        while frontier and until not in routes:
            cost, goal, tile = heappop(frontier)
            if tile in routes or tile in blocked:
                continue
            routes[tile] = (cost, goal)
            if (terrain := self.terrain[tile]).cost <= movement:
                cost += terrain.cost + (2 if terrain.hazard else 0)
                for other in approaches[tile]:
                    if other not in routes:
                        heappush(frontier, (cost, goal, other))
        return routes


class Situation:
    """`others` are the units near enough to matter, and `cities` gives each city tile's alliance."""

    def __init__(self, map: Map, unit: Unit, others: Iterable[Unit], cities: Mapping[int, int]) -> None:
        self.map, self.unit, self.cities = map, unit, cities
        self.others = sorted((other for other in others if other.name != unit.name), key=lambda other: other.tile)
        self.hostiles = [other for other in self.others if other.alliance != unit.alliance]
        self.distance = map.grid.distance

    @cached_property
    def landings(self) -> list[int]:
        """The empty tiles that it can move to: cheapest first, then by id."""
        occupied = {other.tile for other in self.others}
        reach = self.map.reach(self.unit, {other.tile for other in self.hostiles})
        return [tile for tile in reach[1:] if tile not in occupied]

    @cached_property
    def threats(self) -> list[Unit]:
        """The hostile units that could strike it in their next turn, and whose behaviour lets them."""
        return [other for other in self.hostiles if self._could_strike(other)]

    def targets_from(self, tile: int) -> list[Unit]:
        """The hostile units that would be in range from `tile`."""
        return [other for other in self.hostiles if self.distance(tile, other.tile) <= self.unit.range]

    def is_hostile_city(self, tile: int) -> bool:
        """Whether the tile is a city of another alliance."""
        return self.cities.get(tile, self.unit.alliance) != self.unit.alliance

    def _could_strike(self, enemy: Unit) -> bool:
        here = self.unit.tile
        gap = self.distance(enemy.tile, here)
        is_heedless = enemy.behaviour == 4 or (enemy.behaviour == 3 and gap > max(enemy.radius, enemy.range))
        if is_heedless or gap > enemy.movement + enemy.range:
            return False
        return any(self.distance(tile, here) <= enemy.range for tile in self.map.reach(enemy, {here}))
