"""Where things are: a grid of wards around the square with the well."""

import math
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]

WARD_SIZE = 20
"""Villagers in a ward."""
PLOT = (26.0, 20.0)
SITES = {
    "cottage": (1.5, 2.5, 11.0, 4.0),
    "hall": (15.0, 2.5, 9.5, 4.0),
    "field": (1.5, 12.0, 8.0, 6.5),
    "store": (10.5, 9.0, 5.0, 4.0),
    "woods": (16.5, 12.0, 8.0, 6.5),
}
"""x, y, width and height, within a plot."""


class Land:
    def __init__(self, npcs: int) -> None:
        self.wards = math.ceil(npcs / WARD_SIZE)
        self.well_places = max(2, npcs // 40)
        columns = math.ceil(math.sqrt(self.wards + 1))
        rows = math.ceil((self.wards + 1) / columns)
        self.width, self.height = columns * PLOT[0], rows * PLOT[1]
        self.plots = [(at % columns * PLOT[0], at // columns * PLOT[1]) for at in range(self.wards + 1)]
        self.square = self.plots.pop(min((rows - 1) // 2 * columns + (columns - 1) // 2, self.wards))
        self.well = (self.square[0] + PLOT[0] / 2, self.square[1] + PLOT[1] / 2)

    def spot(self, number: int, place: str) -> Point:
        """Where villager `number` stands at a place. Each has a spot of their own."""
        across, down = number * 0.618 % 1, number * 0.377 % 1
        if place == "well":
            reach = 3.5 + 5 * down
            return self.well[0] + reach * math.cos(across * math.tau), self.well[1] + reach * math.sin(
                across * math.tau
            )
        (left, top), (x, y, width, height) = self.plots[number // WARD_SIZE], SITES[place]
        if place == "cottage":  # at the door, clear of the beds
            y, height = y + height - 0.4, 1.6
        return left + x + 0.6 + across * (width - 1.2), top + y + 0.6 + down * (height - 1.2)

    def bed(self, ward: int, bed: int) -> Point:
        (left, top), (x, y, _, height) = self.plots[ward], SITES["cottage"]
        return left + x + 1.3 + 2.1 * bed, top + y + height / 2
