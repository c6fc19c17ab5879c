"""The map, and paths over it."""

from collections.abc import Container, Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from retinue.agents.btl.hexes import Grid
from retinue.agents.btl.units import STAYS_ASHORE, STAYS_AT_SEA, Unit

_ROUTES_KEPT = 64
Routes = dict[int, tuple[int, int]]
"""By tile: the cost of the best route from there, and the goal that it leads to."""


class Terrain(NamedTuple):
    """A kind of tile."""

    cost: int
    """To enter it; 0 if nothing can."""
    cover: int = 0
    """The percentage of damage that it takes off."""
    hazard: int = 0
    """The damage for ending a turn on it."""
    sea: bool = False


class Map:
    """A battlefield: rows of symbols, and a legend that gives each symbol's `Terrain`."""

    def __init__(self, rows: Sequence[str], legend: Mapping[str, Sequence[Any]]) -> None:
        self.data = {"rows": tuple(rows), "legend": {symbol: tuple(kind) for symbol, kind in legend.items()}}
        """For `Runtime.register`."""
        self.grid = Grid(len(rows[0]), len(rows))
        kinds = {symbol: Terrain(*kind) for symbol, kind in legend.items()}
        self.terrain = [kinds[symbol] for row in rows for symbol in row]
        self._routes: dict[tuple[object, int], Routes] = {}
        self._approaches: dict[int, list[list[int]]] = {}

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

    def routes(self, goals: Iterable[tuple[int, int]], restriction: int) -> Routes:
        """Long-range routes, over terrain alone, to the best of `(tile, handicap)`. A hazard counts as a detour."""
        key = (tuple(goals), restriction)
        if (routes := self._routes.get(key)) is None:
            if len(self._routes) >= _ROUTES_KEPT:
                self._routes.clear()
            routes = self._routes[key] = self._search(*key)
        return routes

    def _search(self, goals: Iterable[tuple[int, int]], restriction: int) -> Routes:
        if restriction not in self._approaches:
            self._approaches[restriction] = [
                [other for other in around if self.terrain[other].cost and self.may_step(other, tile, restriction)]
                for tile, around in enumerate(self.grid.neighbours)
            ]
        approaches, routes = self._approaches[restriction], {}
        heapify(frontier := [(handicap, tile, tile) for tile, handicap in goals])
        while frontier:
            cost, goal, tile = heappop(frontier)
            if tile not in routes:
                routes[tile] = (cost, goal)
                cost += self.terrain[tile].cost + (2 if self.terrain[tile].hazard else 0)
                for other in approaches[tile]:
                    if other not in routes:
                        heappush(frontier, (cost, goal, other))
        return routes
