"""What one unit can see and do in its turn."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from retinue.agents.btl.terrain import Map
from retinue.agents.btl.units import Unit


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
