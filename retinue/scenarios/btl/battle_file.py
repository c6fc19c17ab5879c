"""A battle as a TOML file: reading and checking one, and writing an even one."""

import math
from dataclasses import dataclass
from random import Random
from typing import Annotated

from msgspec import Meta

from retinue import UsageError
from retinue.agents.btl import Map, Row, Terrain, Unit
from retinue.agents.btl.units import BEHAVIOURS, EVENT_FIELDS, SCHEDULE_FIELDS, STAYS_ASHORE
from retinue.datafiles import Colour, Count, Entry, NamedTable, Positive, Source, Table

MAX_SIDE, MAX_UNITS = 512, 10_000
Place = tuple[int, int]
Reach = Annotated[int, Meta(ge=0, le=30)]
_EVEN_TERRAIN = """
terrain = [
  { symbol = ".", cost = 1 },
  { symbol = "f", cost = 2, cover = 25, colour = "#2f4d31" },
  { symbol = "x", cost = 1, hazard = 20, colour = "#6b4038" },
  { symbol = "^", cost = 0, colour = "#6d6d72" },
  { symbol = "C", cost = 1, value = 6 },
]
"""


class _Terrain(Table, frozen=True):
    symbol: Annotated[str, Meta(pattern=r"^\S\Z")]
    cost: Count
    cover: Annotated[int, Meta(ge=0, le=100)] = 0
    hazard: Count = 0
    sea: bool = False
    value: Count = 0
    colour: Colour = "#56663f"


class Country(NamedTable, frozen=True):
    alliance: Count
    cities: tuple[Place, ...] = ()
    colour: Colour = "#e8e6df"


class _Row(Table, frozen=True):
    action: int
    turn: Positive
    value: int | Place | None = None


class _Schedule(NamedTable, frozen=True):
    rows: tuple[_Row, ...]


class _Event(_Row, frozen=True, kw_only=True):
    country: str


class _Unit(NamedTable, frozen=True):
    country: str
    at: Place
    behaviour: int = 0
    hp: Positive = 100
    attack: Count = 30
    movement: Reach = 3
    range: Reach = 1
    restriction: int = STAYS_ASHORE
    radius: Count = 0
    target: Place | None = None
    second_target: Place | None = None
    schedule: str | None = None
    counter: Count = 0


class _File(Table, frozen=True):
    map: str
    terrain: list[_Terrain]
    country: Annotated[list[Country], Meta(min_length=2)]
    unit: Annotated[list[_Unit], Meta(min_length=1, max_length=MAX_UNITS)]
    schedule: tuple[_Schedule, ...] = ()
    event: tuple[_Event, ...] = ()
    turns: Positive = 60


@dataclass(frozen=True)
class Setup:
    map: Map
    colours: list[str]
    """Of each tile."""
    countries: dict[str, Country]
    cities: dict[int, str]
    units: list[Unit]
    schedules: dict[str, list[Row]]
    """By unit."""
    events: list[tuple[str, Row]]
    """Each with the country whose units it changes."""
    turns: int


def load_battle(source: Source) -> Setup:
    return _Loader(source).load()


class _Loader:
    def __init__(self, source: Source) -> None:
        self._source, self._file = source, source.parse(_File)

    def load(self) -> Setup:
        source, file = self._source, self._file
        self._map, colours = self._read_map()
        country_names, listed_countries = source.named("country", file.country)
        countries = {country.name: country for country in file.country}
        cities = self._read_cities(listed_countries)
        schedule_names, listed_schedules = source.named("schedule", file.schedule)
        schedules = {schedule.name: self._rows(entry, schedule) for entry, schedule in listed_schedules}
        events = []
        for index, event in enumerate(file.event):
            country = (entry := source.entry("event", index)).pick("country", event.country, country_names)
            events.append((country, self._row(entry, event, EVENT_FIELDS)))
        units: dict[int, Unit] = {}
        unit_schedules = {}
        _, listed_units = source.named("unit", file.unit)
        for entry, listed in listed_units:
            unit = self._unit(entry, listed, countries[entry.pick("country", listed.country, country_names)])
            if units.setdefault(unit.tile, unit) is not unit:
                raise entry.mistake("at", f"{units[unit.tile].name} is already on {list(listed.at)}")
            if listed.schedule is not None:
                unit_schedules[unit.name] = schedules[entry.pick("schedule", listed.schedule, schedule_names)]
        return Setup(self._map, colours, countries, cities, list(units.values()), unit_schedules, events, file.turns)

    def _read_map(self) -> tuple[Map, list[str]]:
        top, rows = Entry(self._source.name), self._file.map.split()
        legend: dict[str, _Terrain] = {}
        for index, kind in enumerate(self._file.terrain):
            if legend.setdefault(kind.symbol, kind) is not kind:
                raise self._source.entry("terrain", index).mistake("symbol", f"{kind.symbol!r} is taken")
        if not rows or max(len(rows), len(rows[0])) > MAX_SIDE:
            raise top.mistake("map", f"it must have 1 to {MAX_SIDE} rows and columns")
        for y, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise top.mistake("map", f"row y = {y} has {len(row)} tiles, and the first has {len(rows[0])}")
            if unknown := next((symbol for symbol in row if symbol not in legend), None):
                raise top.mistake("map", f"the tile {unknown!r} at [{row.index(unknown)}, {y}] has no [[terrain]]")
        terrain = {
            symbol: Terrain(*(getattr(kind, field) for field in Terrain._fields)) for symbol, kind in legend.items()
        }
        return Map(rows, terrain), [legend[symbol].colour for row in rows for symbol in row]

    def _read_cities(self, countries: list[tuple[Entry, Country]]) -> dict[int, str]:
        cities: dict[int, str] = {}
        for entry, country in countries:
            for place in country.cities:
                if (tile := self._tile(entry, "cities", place)) in cities:
                    raise entry.mistake("cities", f"{list(place)} is already a city of {cities[tile]}")
                cities[tile] = country.name
        if len({country.alliance for country in self._file.country if country.cities}) < 2:
            raise Entry(self._source.name).mistake("country", "two alliances at least must have cities")
        return cities

    def _rows(self, entry: Entry, schedule: _Schedule) -> list[Row]:
        rows = enumerate(schedule.rows, 1)
        return [self._row(Entry(f"{entry.place}, row {number}"), row, SCHEDULE_FIELDS) for number, row in rows]

    def _unit(self, entry: Entry, unit: _Unit, country: Country) -> Unit:
        for field in ("behaviour", "restriction"):
            _check_code(entry, field, field, getattr(unit, field))
        tile = self._tile(entry, "at", unit.at)
        target, second_target = (
            (place := getattr(unit, field)) and self._tile(entry, field, place) for field in ("target", "second_target")
        )
        strengths = (unit.hp, unit.hp, unit.attack, unit.movement, unit.range)
        orders = (unit.behaviour, unit.restriction, target, second_target, unit.radius, unit.counter)
        return Unit(unit.name, country.name, country.alliance, tile, *strengths, *orders)

    def _tile(self, entry: Entry, field: str, place: Place) -> int:
        (x, y), grid = place, self._map.grid
        if not (0 <= x < grid.width and 0 <= y < grid.height):
            raise entry.mistake(
                field, f"{list(place)} is off the map, which ends at [{grid.width - 1}, {grid.height - 1}]"
            )
        if not self._map.terrain[y * grid.width + x].cost:
            raise entry.mistake(field, f"nothing can stand on {list(place)}")
        return y * grid.width + x

    def _row(self, entry: Entry, row: _Row, fields: dict[int, str]) -> Row:
        if row.action not in fields:
            raise entry.mistake("action", f"it is one of {', '.join(map(str, fields))}, not {row.action}")
        if (field := fields[row.action]) == "target":
            if isinstance(row.value, int):
                raise entry.mistake("value", "a target is a place, [x, y]; leave the value out to clear it")
            return Row(row.action, row.turn, None if row.value is None else self._tile(entry, "value", row.value))
        if not isinstance(row.value, int) or abs(row.value) > 1_000_000:
            raise entry.mistake("value", f"a {field} is a small whole number")
        _check_code(entry, "value", field, row.value)
        return Row(row.action, row.turn, row.value)


def _check_code(entry: Entry, field: str, kind: str, code: int) -> None:
    allowed = {"behaviour": BEHAVIOURS, "restriction": range(3)}.get(kind)
    if allowed is not None and code not in allowed:
        raise entry.mistake(field, f"a {kind} is 0 to {allowed[-1]}, not {code}")


def even_battle(units: int, seed: int, size: tuple[int, int] | None = None) -> Source:
    """An even battle of any size: the east is the west, turned half round."""
    if not 2 <= units <= MAX_UNITS or units % 2:
        raise UsageError(f"an even battle has an even number of units, from 2 to {MAX_UNITS:,}")
    chance, height = Random(seed), 6 + math.isqrt(2 * units)
    width, height = size or (2 * height, height)
    half = [chance.choices(".fx^", (85, 10, 2, 3), k=width // 2) for _ in range(height)]
    room = [(x, y) for x in range(width // 2 - 2) for y in range(height)]
    places = chance.sample(room, units // 2)
    cities = chance.sample(room, 2 + units // 40)
    for x, y in places + cities:
        half[y][x] = "."
    x, y = cities[0]
    half[y][x] = "C"
    rows = ["".join(west + east[::-1]) for west, east in zip(half, reversed(half), strict=True)]
    lines = [f"turns = {max(60, 3 * width)}", 'map = """', *rows, '"""', _EVEN_TERRAIN, _second_wave(width)]
    for alliance, (name, colour) in enumerate({"West": "#4f9be8", "East": "#e8594f"}.items()):
        held, posts = (
            [[width - 1 - x, height - 1 - y] if alliance else [x, y] for x, y in own] for own in (cities, places)
        )
        lines += [
            "[[country]]",
            f'name = "{name}"',
            f"alliance = {alliance}",
            f'colour = "{colour}"',
            f"cities = {held}",
        ]
        for number, at in enumerate(posts):
            behaviour = (0, 1, 0, 2, 0, 3, 0, 4)[number % 8]
            lines += ["[[unit]]", f'name = "{name} {number + 1}"', f'country = "{name}"', f"at = {at}"]
            lines += [f"behaviour = {behaviour}", "radius = 4"]
            lines += ['schedule = "second wave"'] if behaviour in (2, 3) else []
    return Source("an even battle", "\n".join(lines))


def _second_wave(width: int) -> str:
    """The rearguard sets out when the armies have had time to meet, and later joins the attack."""
    rows = f"{{ action = 0, turn = {width // 4}, value = 2 }}, {{ action = 0, turn = {width // 3}, value = 0 }}"
    return f'schedule = [{{ name = "second wave", rows = [{rows}] }}]'
