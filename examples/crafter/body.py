"""Path-finding, exploring and pressing keys. Each verb yields a key a turn, and returns whether it worked."""

import heapq
from collections import Counter

import numpy as np
from crafter import constants
from senses import DIRECTIONS, GROWING_RANGE, HALF_HEIGHT, HALF_WIDTH, WALKABLE, ahead, beside, paces


def towards(a, b):
    return b[0] - a[0], b[1] - a[1]


def sum_in_view(values):
    """For each cell, the sum of the values that can be seen from it."""
    width, height = 2 * HALF_WIDTH + 1, 2 * HALF_HEIGHT + 1
    sums = np.pad(values.astype(float), ((HALF_WIDTH + 1, HALF_WIDTH), (HALF_HEIGHT + 1, HALF_HEIGHT)))
    sums = sums.cumsum(0).cumsum(1)
    return sums[width:, height:] - sums[:-width, height:] - sums[width:, :-height] + sums[:-width, :-height]


class Body:
    def __init__(self, memory):
        self.memory, self.walls = memory, []  # those of the shelter that is being built

    @property
    def view(self):
        return self.memory.view

    def perform(self, command):
        """`collect_wood((3, 4))` is `collect("wood", (3, 4))`."""
        verb, *noun = command.name.split("_", 1)
        self.walls = []
        return getattr(self, verb)(*noun, *command.args)

    # Path-finding

    def prices(self):
        """What it costs to get into a tile of each kind, by digging or bridging if need be."""
        held, prices = self.view.inventory, dict.fromkeys(WALKABLE, 1)
        for tile, rule in constants.collect.items():
            if rule["leaves"] != tile and all(held[tool] for tool in rule["require"]):
                prices[tile] = 2.5
        if held["stone"]:
            prices["water"] = 4
        return prices

    def tolls(self):
        tolls = Counter(dict.fromkeys(self.memory.line_of_fire(2), 8))
        tolls.update({cell: 40 for cell in (*self.memory.fences(), *self.walls) if not self.memory.is_open(cell)})
        for cell, kind in (self.memory.creatures | self.memory.monsters).items():
            tolls[cell] += 4
            if kind == "zombie":
                tolls.update({near: 3 for side in beside(cell) for near in (side, *beside(side))})
            elif kind == "skeleton":
                tolls.update({ahead(cell, way, steps): 2 for way in DIRECTIONS for steps in range(2, 6)})
        return tolls

    def routes(self):
        """The ways to known cells, cheapest first, as (cost, cell, route). A route is (cell, the route before it)."""
        prices, tolls, tiles = self.prices(), self.tolls(), self.memory.tiles
        queue, costs = [(0, self.view.at, (self.view.at, None))], {self.view.at: 0}
        while queue:
            yield (entry := heapq.heappop(queue))
            cost, (x, y), route = entry
            for cell in (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1):
                if cell not in costs and (price := prices.get(tiles.get(cell))):
                    costs[cell] = cost + price + tolls.get(cell, 0)
                    heapq.heappush(queue, (costs[cell], cell, (cell, route)))

    def route_to(self, is_goal):
        return next((route for _, cell, route in self.routes() if is_goal(cell)), None)

    def key_into(self, cell):
        direction = towards(self.view.at, cell)
        if self.view.facing != direction or (self.memory.is_open(cell) and cell not in self.memory.creatures):
            return DIRECTIONS[direction]
        return "place_stone" if self.memory.tiles[cell] == "water" else "do"

    def follow(self, route):
        """Walk a route, but stop early where it may have become unsafe."""
        cells = []
        while route[1]:
            cells.append(route[0])
            route = route[1]
        while cells and self.memory.tiles[cells[-1]] in self.prices():
            yield "noop" if self.is_worth_waiting(cells[-1]) else self.key_into(cells[-1])
            if self.view.at == cells[-1]:
                cells.pop()
            if self.view.arrows or set(self.memory.creatures.values()) - {"cow"}:
                break

    def is_worth_waiting(self, cell):
        hit_next = self.memory.line_of_fire(1)
        return cell in hit_next and self.view.at not in self.memory.line_of_fire(2)

    def go(self, is_goal):
        for _ in range(150):
            if is_goal(self.view.at):
                return True
            if not (route := self.route_to(is_goal)):
                break
            yield from self.follow(route)
        return False

    def face(self, target):
        """Stand facing something solid."""
        if not (yield from self.go(lambda cell: paces(cell, target) == 1)):
            return False
        if ahead(self.view.at, self.view.facing) != target:
            yield DIRECTIONS[towards(self.view.at, target)]
        return True

    def face_ground(self, suits):
        """Stand facing open ground that `suits(stance, cell)`. There is no turning on the spot: it takes a run-up."""

        def works(stance, way):
            cell = ahead(stance, way)
            return self.memory.is_open(cell) and cell not in self.memory.creatures and suits(stance, cell)

        def run_ups(start):
            stances = [(ahead(start, way), way) for way in DIRECTIONS]
            return [at for at, way in stances if self.memory.tiles.get(at) in prices and works(at, way)]

        for _ in range(8):
            if works(self.view.at, self.view.facing):
                return True
            prices = self.prices()
            if not (yield from self.go(run_ups)):
                break
            stance = run_ups(self.view.at)[0]
            for _ in range(4):
                if self.view.at != stance:
                    yield self.key_into(stance)
        return False

    # Verbs

    def collect(self, item, target=None):
        if target is None:
            return (yield from self.comb_grass(item))
        if not (yield from self.face(target)):
            return False
        yield "do"
        while item == "drink" and self.view.inventory[item] < constants.items[item]["max"]:
            yield "do"
        return True

    def comb_grass(self, item):
        while not self.view.inventory[item]:
            if not (yield from self.face_ground(lambda _, cell: self.memory.tiles[cell] == "grass")):
                return False
            yield "do"
        return True

    def place(self, name):
        """Put it down without leaving the stations that are at hand."""
        memory, ground = self.memory, constants.place[name]["where"]
        stations = [each for each in ("table", "furnace") if name != "plant" and memory.is_near(each, self.view.at)]

        def suits(stance, cell):
            return memory.tiles[cell] in ground and all(memory.is_near(station, stance) for station in stations)

        if found := (yield from self.face_ground(suits)):
            yield f"place_{name}"
        return found

    def make(self, tool):
        yield f"make_{tool}"
        return True

    def visit(self, station, target):
        def is_at(cell):
            return max(map(abs, towards(cell, target))) == 1

        return (yield from self.go(lambda cell: is_at(cell) and self.memory.is_near("table", cell))) or (
            yield from self.go(is_at)
        )

    def fence(self, plant):
        if found := (yield from self.face_ground(lambda _, cell: paces(cell, plant) == 1)):
            yield "place_stone"
        return found

    def harvest(self, plant):
        if ripe := (yield from self.face(plant)) and plant in self.view.ripe:
            yield "do"
        return ripe

    def tend(self, plant):
        arrived = yield from self.go(lambda cell: paces(cell, plant) < 6)
        yield "noop"
        return arrived

    def kill(self, kind, target):
        def count():
            return sum(name == kind and paces(cell, target) <= 1 for cell, name in self.memory.creatures.items())

        while (yield from self.face(target)):
            before = count()
            yield "do"
            if count() < before:
                return True
        return False

    def dodge(self):
        danger = self.memory.line_of_fire(4) | set(self.memory.creatures) | set(self.view.arrows)
        for cell in beside(self.view.at):
            if self.memory.is_open(cell) and cell not in danger:
                yield self.key_into(cell)
                return True
        return False

    def find_site(self):
        """The quickest place for a shelter, as its door, its two cells and its walls."""
        memory, prices, fences = self.memory, self.prices(), self.memory.fences()
        least, best = 70, None
        for cost, cell, _ in self.routes():
            if cost >= least:
                break
            for way in DIRECTIONS:
                door, back = ahead(cell, way, -1), ahead(cell, way)
                if any(memory.tiles.get(each) not in prices or each in fences for each in (door, cell, back)):
                    continue
                walls = [ahead(back, way), *(ahead(each, way[::-1], side) for each in (cell, back) for side in (-1, 1))]
                gaps = [wall for wall in walls if not memory.is_wall(wall)]
                stones = self.view.inventory["stone"] + (memory.tiles[back] == "stone")
                work = cost + 6 * len(gaps) + 3 * sum(paces(cell, monster) < 3 for monster in memory.monsters)
                if work < least and len(gaps) < stones and all(map(memory.is_open, gaps)):
                    least, best = work, (door, cell, back, walls)
        return best

    def burrow(self):
        """Wall in a room of two cells, walk to its back, turn round, and close the door with a stone."""
        if not (site := self.find_site()):
            return False
        door, front, back, self.walls = site
        for _ in range(12):
            if self.memory.is_sheltered():
                return True
            if any(map(self.memory.is_open, self.walls)):
                if not (yield from self.face_ground(lambda _, cell: cell in self.walls)):
                    break
            elif (self.view.at, ahead(self.view.at, self.view.facing)) != (front, door):
                if not ((yield from self.go(back.__eq__)) and (yield from self.go(front.__eq__))):
                    break
                continue
            yield "do" if ahead(self.view.at, self.view.facing) in self.memory.creatures else "place_stone"
        return False

    def sleep(self):
        yield "sleep"
        while self.view.asleep:
            yield "noop"
        return True

    def wait(self):
        yield "noop"
        return True

    # Exploring

    def promise(self, kind):
        """For each cell, how much a look at it may help to find a thing of that kind."""
        memory = self.memory
        seen = memory.seen_at >= 0
        land = memory.grass if kind in ("cow", "tree", "water", "zombie") else memory.rock
        likeness = (sum_in_view(land) + 0.3) / (sum_in_view(seen) + 1)
        stale = land & (memory.turn - memory.seen_at > 200)
        return ~seen * (0.1 + likeness) ** 2 + stale * (0.2 if kind in ("cow", "skeleton") else 0.002)

    def explore(self, kind, plant=None):
        """Walk to where the most is to be seen for the length of the way, within growing range of the plant."""
        gains = sum_in_view(self.promise(kind))
        if plant:
            gains *= paces(np.indices(gains.shape), plant) < GROWING_RANGE
        most, best, spot = gains.max(), 1e-6, None
        for cost, cell, _ in self.routes():
            if most / (cost + 6) < best:
                break
            if gains[cell] / (cost + 6) > best:
                best, spot = gains[cell] / (cost + 6), cell
        if spot is None or spot == self.view.at:
            yield "noop"
            return False
        return (yield from self.go(lambda cell: cell == spot))
