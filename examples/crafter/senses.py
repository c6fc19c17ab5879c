"""What a person sees of Crafter, and what the player remembers of it. Only `look` touches the game."""

from dataclasses import dataclass

import numpy as np
from crafter import constants

SIZE, HALF_WIDTH, HALF_HEIGHT = 64, 4, 3
NAMES = [None, *constants.materials, "player", "cow", "zombie", "skeleton", "arrow", "plant"]
WALKABLE = set(constants.walkable)
LISTED = set(constants.materials) - WALKABLE - {"lava"}
WALLS = LISTED - {"water"}
DIRECTIONS = {(-1, 0): "move_left", (1, 0): "move_right", (0, -1): "move_up", (0, 1): "move_down"}
GROWING_TURNS, GROWING_RANGE = 301, 18


@dataclass
class View:
    at: tuple
    facing: tuple
    cells: dict  # the name of what each cell shows
    arrows: dict  # which way each points
    ripe: set
    inventory: dict
    daylight: float
    asleep: bool


def look(env, info):
    """Crop the game's state to its picture."""
    player, world = env._player, env._world
    x, y = player.pos.tolist()
    cells = {
        (i, j): NAMES[info["semantic"][i, j]]
        for i in range(max(x - HALF_WIDTH, 0), min(x + HALF_WIDTH + 1, SIZE))
        for j in range(max(y - HALF_HEIGHT, 0), min(y + HALF_HEIGHT + 1, SIZE))
    }
    arrows = {cell: tuple(map(int, world[cell][1].facing)) for cell, name in cells.items() if name == "arrow"}
    ripe = {cell for cell, name in cells.items() if name == "plant" and world[cell][1].ripe}
    facing, daylight = tuple(player.facing), float(world.daylight)
    return View((x, y), facing, cells, arrows, ripe, dict(info["inventory"]), daylight, player.sleeping)


def ahead(cell, direction, steps=1):
    return cell[0] + direction[0] * steps, cell[1] + direction[1] * steps


def beside(cell):
    return [ahead(cell, direction) for direction in DIRECTIONS]


def paces(a, b):
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


class Memory:
    """The map so far, and the latest view."""

    def __init__(self):
        self.turn, self.view, self.waning = 0, None, False
        self.tiles, self.creatures, self.plants = {}, {}, {}  # a plant has the turns that it must have grown
        self.monsters = {}  # those in view, and those that have only just left it
        self.seen_at = np.full((SIZE, SIZE), -1)
        self.rock, self.grass = np.zeros((2, SIZE, SIZE), bool)

    def take_in(self, view):
        self.waning = self.view is not None and view.daylight < self.view.daylight
        self.turn, self.view = self.turn + 1, view
        self.creatures = {cell: name for cell, name in view.cells.items() if name in ("cow", "zombie", "skeleton")}
        self.monsters = {
            cell: kind
            for cell, kind in self.monsters.items()
            if cell not in view.cells and self.turn - self.seen_at[cell] < 12
        } | {cell: kind for cell, kind in self.creatures.items() if kind != "cow"}
        for cell, name in view.cells.items():
            self.seen_at[cell] = self.turn
            if name in constants.materials or name == "plant":
                self.tiles[cell] = name
                self.rock[cell] = name in ("stone", "path", "coal", "iron", "diamond", "lava")
                self.grass[cell] = name in ("grass", "tree")
            elif name != "arrow" and self.tiles.get(cell) not in WALKABLE:
                self.tiles[cell] = "path"  # hidden by whoever stands on it
            if name == "plant":
                grown = self.plants.get(cell, 0)
                self.plants[cell] = GROWING_TURNS if cell in view.ripe else min(grown, GROWING_TURNS - 10)
            else:
                self.plants.pop(cell, None)
        for cell in self.plants:
            self.plants[cell] += paces(cell, view.at) < GROWING_RANGE

    def is_open(self, cell):
        return self.tiles.get(cell) in WALKABLE

    def is_wall(self, cell):
        return self.tiles.get(cell) in WALLS or not (0 <= cell[0] < SIZE and 0 <= cell[1] < SIZE)

    def gaps(self, plant):
        return [cell for cell in beside(plant) if self.is_open(cell)]

    def fences(self):
        return {cell for plant in self.plants for cell in beside(plant)}

    def is_near(self, station, cell):
        return any(self.tiles.get((cell[0] + i, cell[1] + j)) == station for i in (-1, 0, 1) for j in (-1, 0, 1))

    def is_sheltered(self):
        room = [self.view.at]
        for cell in room:
            room += [other for other in beside(cell) if other not in room and not self.is_wall(other)]
            if len(room) > 6 or cell in self.creatures or not self.is_open(cell):
                return False
        return True

    def line_of_fire(self, reach):
        """The cells that the arrows in view will cross in so many turns."""
        cells = set()
        for arrow, direction in self.view.arrows.items():
            for steps in range(1, reach + 1):
                if self.is_wall(cell := ahead(arrow, direction, steps)):
                    break
                cells.add(cell)
        return cells
