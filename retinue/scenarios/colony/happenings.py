"""What nature and the player do to the colony: things grow and burn, and orders and priorities change."""

from collections.abc import Callable
from typing import TypeAlias

from retinue.scenarios.colony.land import COLONISTS_PER_DISTRICT, SIDE, Point, corners_of_districts
from retinue.scenarios.colony.world import HUNGER_TICKS, JOBS, WAKING_TICKS, Colonist, World

Chance: TypeAlias = Callable[..., float]

AT_FIRST = {"tree": 34, "rock": 14, "bush": 14, "log": 8, "stone": 4, "meal": 10, "blueprint": 4}
FIXTURES = {"bed": 6, "stove": 3, "pile": 3}
EVERY = {"tree": 80, "rock": 140, "bush": 140, "blueprint": 260}
"""The ticks between two new ones in a district."""
PERISHABLE = {"tree", "bush", "log", "meal", "blueprint", "hut", "stone", "rock"}
LIFETIME, MARK_DELAY, FIRE_EVERY, PRIORITIES_EVERY, MUSTER_EVERY = 7200, 400, 500, 400, 1200
SPARED = 0.05
"""The share of marks that the player takes back in each sweep."""


class Happenings:
    """All of it follows from the seed and the tick, so it stores nothing."""

    def __init__(self, colonists: int, chance: Chance) -> None:
        self._colonists, self._corners, self._chance = colonists, corners_of_districts(colonists), chance

    def found(self) -> World:
        world = World()
        for district in range(len(self._corners)):
            for kind, count in (AT_FIRST | FIXTURES).items():
                for number in range(count):
                    self._place(world, kind, district, number)
        for number in range(self._colonists):
            name, at = f"colonist-{number + 1}", self._spot(number // COLONISTS_PER_DISTRICT, "colonist", number)
            needs = (1 + int(self._chance(name, period) * period) for period in (HUNGER_TICKS, WAKING_TICKS))
            hungry_at, tired_at = needs
            load = {"logs": 0, "stones": 0, "berries": 0}
            world.colonists[name] = Colonist(at, hungry_at, tired_at, self._priorities(name, 0), load)
            world.changed_colonists[name] = None
            world.expect(name, hungry_at)
            world.expect(name, tired_at)
        return world

    def happen(self, world: World) -> list[str]:
        """Lines for the story."""
        story = []
        for kind, period in EVERY.items():
            for district in self._turns(world, period):
                self._place(world, kind, district, world.tick)
        for district in self._turns(world, FIRE_EVERY):
            thing = world.last_id - int(self._chance("fire", district, world.tick) * 40 * len(self._corners))
            if thing in world.things and world.things[thing].kind in PERISHABLE:
                story.append(f"fire destroys the {world.things[thing].kind} {thing}")
                world.remove(thing)
        for district in self._turns(world, PRIORITIES_EVERY):
            name = self._someone(district, world.tick)
            world.colonists[name].priority, world.changed_colonists[name] = self._priorities(name, world.tick), None
            story.append(f"the player gives {name} new priorities")
        for district in self._turns(world, MUSTER_EVERY):
            world.mustered.append(self._someone(district, -world.tick))
            story.append(f"the player orders {world.mustered[-1]} to muster")
        self._age(world)
        return story

    def _age(self, world: World) -> None:
        """A sweep goes round the things. As it passes, trees and rocks are marked or spared, and old things decay."""
        ids = list(world.things)[world.tick % MARK_DELAY :: MARK_DELAY]
        for id, thing in [(id, world.things[id]) for id in ids]:
            if thing.kind in PERISHABLE and self._chance("decay", id, world.tick) < MARK_DELAY / LIFETIME:
                world.remove(id)
            elif thing.kind in ("tree", "rock") and (
                not thing.marked or self._chance("spare", id, world.tick) < SPARED
            ):
                thing.marked, world.changed_things[id] = not thing.marked, None

    def _turns(self, world: World, period: int) -> list[int]:
        """The districts whose turn it is, spread evenly over the period."""
        count = len(self._corners)
        return [turn % count for turn in range(world.tick * count // period, (world.tick + 1) * count // period)]

    def _place(self, world: World, kind: str, district: int, occasion: int) -> None:
        id = world.add(kind, self._spot(district, kind, occasion, world.tick))
        world.things[id].marked = kind in ("tree", "rock") and self._chance("marked", id) < 0.5 * (world.tick == 0)

    def _spot(self, district: int, kind: str, *occasion: int) -> Point:
        """Fixtures stand near the middle."""
        spread = 12 if kind in FIXTURES else SIDE - 3
        x, y = (
            round(corner + SIDE / 2 + (self._chance(axis, district, kind, occasion) - 0.5) * spread, 1)
            for axis, corner in enumerate(self._corners[district])
        )
        return x, y

    def _someone(self, district: int, occasion: int) -> str:
        number = int((district + self._chance("who", district, occasion)) * COLONISTS_PER_DISTRICT)
        return f"colonist-{number % self._colonists + 1}"

    def _priorities(self, name: str, tick: int) -> dict[str, int]:
        ranked = sorted(JOBS.values(), key=lambda job: self._chance(name, job, tick))
        return {job: 1 + ranked.index(job) for job in JOBS.values()}
