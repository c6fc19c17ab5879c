"""A campaign as a TOML file: reading and checking one, and writing an even one."""

import math
from dataclasses import dataclass
from random import Random
from typing import Annotated

from msgspec import Meta

from retinue import UsageError
from retinue.agents.strategy import City, Constants, Hero, Task
from retinue.agents.strategy.realm import ATTRIBUTES, STOCKS
from retinue.datafiles import Colour, Count, Entry, NamedTable, Names, Positive, Source, Table

MAX_CITIES, MAX_HEROES = 5000, 20_000
Attribute = Annotated[int, Meta(ge=0, le=255)]
Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
_COLOURS = ("#4f9be8", "#e8594f", "#6fc46a", "#e8a33c", "#b992f2", "#6fd0c8")
_TALENTS = ((85, 80, 50, 35, 45), (30, 40, 85, 85, 80), (85, 80, 50, 35, 45), (60, 75, 75, 70, 75))


class _Faction(NamedTable, frozen=True):
    colour: Colour = "#e8e6df"


class _City(NamedTable, frozen=True):
    at: tuple[Coordinate, Coordinate]
    owner: str | None = None
    roads: tuple[str, ...] = ()
    gold: Count = 600
    food: Count = 1500
    wall: Count = 150
    soldiers: Count = 800
    happiness: Count = 60


class _Hero(NamedTable, frozen=True):
    city: str
    strength: Attribute
    leadership: Attribute
    intelligence: Attribute
    politics: Attribute
    charm: Attribute


class _Task(NamedTable, frozen=True):
    output: str | None = None
    attributes: tuple[str, ...] = ()
    gold: Count = 0
    dev: Count = 0
    atk: Count | None = None
    defend: Count = 0


class _Tasks(Table, frozen=True):
    task: tuple[_Task, ...] = ()


class _File(_Tasks, frozen=True, kw_only=True):
    faction: Annotated[list[_Faction], Meta(min_length=2, max_length=1000)]
    city: Annotated[list[_City], Meta(max_length=MAX_CITIES)]
    hero: Annotated[list[_Hero], Meta(max_length=MAX_HEROES)]
    constants: Constants = Constants()
    turns: Positive = 120


@dataclass(frozen=True)
class Setup:
    colours: dict[str, str]
    """By faction."""
    cities: dict[str, City]
    places: dict[str, tuple[float, float]]
    heroes: dict[str, Hero]
    tasks: dict[str, Task]
    constants: Constants
    turns: int


def load_campaign(source: Source) -> Setup:
    file = source.parse(_File)
    factions, listed_factions = source.named("faction", file.faction)
    city_names, listed_cities = source.named("city", file.city)
    roads: dict[str, set[str]] = {city.name: set() for city in file.city}
    for entry, city in listed_cities:
        for other in (entry.pick("roads", name, city_names) for name in city.roads):
            if other == city.name:
                raise entry.mistake("roads", "a road leads to another city")
            roads[city.name].add(other)
            roads[other].add(city.name)
    cities = {}
    for entry, city in listed_cities:
        owner = None if city.owner is None else entry.pick("owner", city.owner, factions)
        cities[city.name] = City(city.name, owner, tuple(sorted(roads[city.name])), *(getattr(city, s) for s in STOCKS))
    owners = {city.owner for city in cities.values()}
    for entry, faction in listed_factions:
        if faction.name not in owners:
            raise entry.mistake("name", "no city has this faction as its owner")
    _, listed_heroes = source.named("hero", file.hero)
    heroes = {
        hero.name: Hero(hero.name, entry.pick("city", hero.city, city_names), *(getattr(hero, a) for a in ATTRIBUTES))
        for entry, hero in listed_heroes
    }
    _, listed_tasks = source.named("task", file.task or Source.shipped(__package__, "tasks.toml").parse(_Tasks).task)
    tasks = {task.name: _task(entry, task) for entry, task in listed_tasks}
    colours = {faction.name: faction.colour for faction in file.faction}
    places = {city.name: city.at for city in file.city}
    return Setup(colours, cities, places, heroes, tasks, file.constants, file.turns)


def _task(entry: Entry, task: _Task) -> Task:
    output = None if task.output is None else entry.pick("output", task.output, Names(STOCKS))
    attributes = tuple(entry.pick("attributes", name, Names(ATTRIBUTES)) for name in task.attributes)
    usual_atk = 0 if output else 1  # a battle task forbids war only if the file says so
    atk = usual_atk if task.atk is None else task.atk
    return Task(task.name, output, attributes, task.gold, task.dev, atk, task.defend)


def even_campaign(factions: int, seed: int, columns: int = 3) -> Source:
    """An even start of any size: factions round a ring, each with the same cities and the same heroes.

    The ring is two cities wide, and each faction holds `columns` pairs of them.
    """
    if not 2 <= factions <= 500:
        raise UsageError("an even campaign has 2 to 500 factions")
    chance, length = Random(seed), factions * columns
    garrisons = [chance.randrange(500, 1500) for _ in range(2 * columns)]
    talents = [[base + chance.randint(-12, 12) for base in _TALENTS[at % 4]] for at in range(6 * columns)]
    lines = []
    for faction in range(factions):
        realm = f"realm {faction + 1}"
        lines += ["[[faction]]", f'name = "{realm}"', f'colour = "{_COLOURS[faction % len(_COLOURS)]}"']
        for local in range(2 * columns):
            column, lane = faction * columns + local // 2, "ab"[local % 2]
            name, turn, reach = f"{column}{lane}", math.tau * column / length, length / 2 + 3 * (local % 2)
            x, y = reach * math.cos(turn), reach * math.sin(turn)
            ahead, across = f"{(column + 1) % length}{lane}", f"{column}{'ab'[lane == 'a']}"
            lines += ["[[city]]", f'name = "{name}"', f"at = [{x:.2f}, {y:.2f}]", f'owner = "{realm}"']
            lines += [f'roads = ["{ahead}", "{across}"]', f"soldiers = {garrisons[local]}"]
            for at in range(3 * local, 3 * local + 3):
                lines += ["[[hero]]", f'name = "hero {faction + 1}.{at}"', f'city = "{name}"']
                lines += [f"{attribute} = {value}" for attribute, value in zip(ATTRIBUTES, talents[at], strict=True)]
    return Source("an even campaign", "\n".join(lines))
