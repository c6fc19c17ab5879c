"""The town itself: where things stand, and what its people are doing. It knows nothing of how they decide."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import cycle, product
from typing import NamedTuple

from msgspec import Struct

from retinue.scenarios.maps import Point, extent, lay_out
from retinue.scenarios.scenario import Chance, Ending, ending_of
from retinue.scenarios.town.town_file import Kind

MINUTE = 60
"""In ticks, so at 60 Hz a minute of the town's passes in a second."""
HOUR, DAY = 60 * MINUTE, 1440 * MINUTE
DAWN = 6 * HOUR
"""The time of day at tick 0."""
RATES = {
    need: 100 / (hours * HOUR)
    for need, hours in {"hunger": 16, "tiredness": 22, "bladder": 13, "grime": 30, "boredom": 14}.items()
}
"""Each need goes from 0 to 100 in so many hours."""
WALKING, RIDING, TRAM_WAIT = 30, 6, 6 * MINUTE
"""Ticks for each unit of distance on foot and by tram, and the ticks that a tram takes to come."""
SHIFT, STINT = 8 * HOUR, 2 * HOUR
DEEDS: dict[str, tuple[int, dict[str, float]]] = {
    "clock_in": (1, {}),
    "work": (STINT, {}),
    "carry": (5 * MINUTE, {"grime": -10}),
    "talk": (15 * MINUTE, {"boredom": 40}),
    "buy_and_eat": (3 * MINUTE, {"hunger": 35}),
    "sell": (3 * MINUTE, {}),
}
"""What can be done with no thing: its ticks, and how much it takes off each need."""
DELIVERIES = range(11 * HOUR, 15 * HOUR)
"""Each workplace gets one crate a day, at some time in these hours."""
BLOCK, HOUSEHOLD, WORKPLACES = 40, 4, 2
"""How many people a block and a home have, and how many workplaces a block has."""
SIDE, LOTS = 60, 6
_LOT = SIDE / LOTS


class Building(NamedTuple):
    use: str
    at: Point


class Thing(NamedTuple):
    kind: Kind
    at: Point
    home: int | None
    """The number of the one in which it stands."""

    def is_open(self, time: int) -> bool:
        return self.kind.opens * HOUR <= time < self.kind.closes * HOUR


class Streets:
    """All that never changes, which follows from the seed."""

    def __init__(self, people: int, kinds: list[Kind], chance: Chance) -> None:
        corners = lay_out(math.ceil(people / BLOCK), SIDE, SIDE)
        self.size, self.chance = extent(corners, SIDE, SIDE), chance
        self.buildings: list[Building] = []
        self.homes: list[Point] = []
        self.workplaces: list[Point] = []
        self.things: list[Thing] = []
        for block, (x, y) in enumerate(corners):
            lots = sorted(product(range(LOTS), repeat=2), key=partial(chance, block))
            free = ((x + (column + 0.5) * _LOT, y + (row + 0.5) * _LOT) for column, row in cycle(lots))
            for use in ["home"] * (BLOCK // HOUSEHOLD) + ["work"] * WORKPLACES:
                self._build(use, at := next(free), [kind for kind in kinds if kind.place == use])
                (self.homes if use == "home" else self.workplaces).append(at)
            for kind in kinds:
                if kind.place == "street" and kind.count:
                    self._build(kind.name, next(free), [kind])
        self.deliveries: dict[int, list[int]] = {}
        """The workplaces that get a crate, by the time of day."""
        for workplace in range(len(self.workplaces)):
            time = DELIVERIES[int(chance("delivery", workplace) * len(DELIVERIES))]
            self.deliveries.setdefault(time, []).append(workplace)

    def door_of(self, workplace: int) -> Point:
        x, y = self.workplaces[workplace]
        return x, y + 0.45 * _LOT

    def _build(self, use: str, at: Point, kinds: list[Kind]) -> None:
        self.buildings.append(Building(use, at))
        inside = [kind for kind in kinds for _ in range(kind.count)]
        for place, kind in enumerate(inside):
            angle = math.tau * place / len(inside)
            spot = round(at[0] + 0.3 * _LOT * math.cos(angle), 2), round(at[1] + 0.3 * _LOT * math.sin(angle), 2)
            self.things.append(Thing(kind, spot, len(self.homes) if kind.place == "home" else None))


class Task(Struct, array_like=True, gc=False):
    command: str
    name: str
    began: int
    ends: int
    to: Point
    thing: int | None = None
    """The one that it uses, or the crate that it carries."""


class Person(Struct, array_like=True, gc=False):
    home: int
    desk: Point
    shift: int
    """The time of day at which it starts."""
    at: Point
    needs: dict[str, float]
    since: int = 0
    """The tick as of which `needs` are given."""
    task: Task | None = None
    clocked_in: int = -1
    """The last day on which it did."""

    def needs_at(self, tick: int) -> dict[str, float]:
        return {need: min(value + RATES[need] * (tick - self.since), 100.0) for need, value in self.needs.items()}

    def position(self, tick: int) -> Point:
        if (task := self.task) is None or task.to == self.at:
            return self.at
        sets_off = task.began + TRAM_WAIT * (task.name == "ride")
        share = min(max(tick - sets_off, 0) / max(task.ends - sets_off, 1), 1)
        return self.at[0] + (task.to[0] - self.at[0]) * share, self.at[1] + (task.to[1] - self.at[1]) * share


class World(Struct):
    people: dict[str, Person]
    tick: int = 1
    """The one in which the people are about to decide."""
    due: dict[int, list[str]] = {}
    users: dict[int, str] = {}
    """By thing."""
    endings: list[Ending] = []
    changed: dict[str, None] = {}
    """The people of whom there is something to tell."""
    crates: dict[int, None] = {}
    """The workplaces at whose doors one stands."""
    changed_crates: dict[int, None] = {}
    punctual: int = 0
    late: int = 0

    @property
    def day(self) -> int:
        return (self.tick + DAWN) // DAY

    @property
    def time(self) -> int:
        return (self.tick + DAWN) % DAY

    def begin(self, streets: Streets, who: str, command: str, name: str, thing: int | None = None) -> None:
        person = self.people[who]
        to = self._place_for(streets, person, name, thing)
        way = math.dist(person.at, to)
        if name not in DEEDS and name != "use":
            ticks = TRAM_WAIT + way * RIDING if name == "ride" else way * WALKING
        elif trouble := "it is out of reach" if way else self._trouble_with(streets, name, thing):
            self.endings.append(ending_of(command, trouble))
            return
        elif name == "use" and thing is not None:
            dawdling = 0.9 + 0.2 * streets.chance(who, self.tick)
            self.users[thing], ticks = who, streets.things[thing].kind.minutes * MINUTE * dawdling
        else:
            ticks = DEEDS[name][0]
        if name == "clock_in":
            person.clocked_in, is_late = self.day, self.time > person.shift
            self.punctual, self.late = self.punctual + (not is_late), self.late + is_late
        ends = self.tick + max(math.ceil(ticks), 1)
        person.task = Task(command, name, self.tick, ends, to, thing)
        self.due.setdefault(ends, []).append(who)

    @staticmethod
    def _place_for(streets: Streets, person: Person, name: str, thing: int | None) -> Point:
        if thing is None:
            return person.desk if name in ("walk", "ride", "clock_in", "work") else person.at
        return streets.door_of(thing) if name in ("fetch", "carry") else streets.things[thing].at

    def _trouble_with(self, streets: Streets, name: str, thing: int | None) -> str | None:
        if name != "use" or thing is None:
            return None
        if thing in self.users:
            return "it is in use"
        return None if streets.things[thing].is_open(self.time) else "it is shut"

    def end(self, streets: Streets, who: str, *, cancelled: bool = False) -> None:
        """What is cut short gives its share."""
        person = self.people[who]
        if (task := person.task) is None:
            return
        gives = DEEDS[task.name][1] if task.name in DEEDS else {}
        if task.name == "use" and task.thing is not None:
            gives = streets.things[task.thing].kind.gives
            del self.users[task.thing]
        elif task.name == "carry" and not cancelled and task.thing in self.crates:
            del self.crates[task.thing]
            self.changed_crates[task.thing] = None
        share, needs = (self.tick - task.began) / (task.ends - task.began), person.needs_at(self.tick)
        person.needs = {need: min(max(value - gives.get(need, 0) * share, 0.0), 100.0) for need, value in needs.items()}
        person.at = person.position(self.tick) if cancelled else task.to
        person.since, person.task, self.changed[who] = self.tick, None, None
        self.endings.append(ending_of(task.command, cancelled=cancelled))

    def advance(self, streets: Streets) -> Iterator[Ending]:
        self.tick += 1
        for workplace in streets.deliveries.get(self.time, ()):
            if workplace not in self.crates:
                self.crates[workplace] = self.changed_crates[workplace] = None
        for who in self.due.pop(self.tick, ()):
            if (task := self.people[who].task) is not None and task.ends == self.tick:
                self.end(streets, who)
        endings, self.endings = self.endings, []
        yield from endings
