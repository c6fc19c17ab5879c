"""Units, and the schedules and events that change their behaviour during a battle."""

from collections.abc import Iterable
from typing import NamedTuple

FREE, STAYS_AT_SEA, STAYS_ASHORE = 0, 1, 2
BEHAVIOURS = range(5)
SCHEDULE_FIELDS = {0: "behaviour", 1: "restriction", 2: "target", 5: "radius", 6: "radius"}
EVENT_FIELDS = {0x06: "behaviour", 0x08: "target", 0x09: "restriction"}
_ADD_TO_RADIUS = 6


class Unit(NamedTuple):
    """One unit on the map, with the behaviour and targets that its script has given it."""

    name: str
    country: str
    alliance: int
    tile: int
    hp: int
    max_hp: int
    attack: int
    movement: int
    range: int = 1
    behaviour: int = 0
    restriction: int = FREE
    target: int | None = None
    second_target: int | None = None
    radius: int = 0
    counter: int = 0


class Row(NamedTuple):
    """One line of a unit's schedule: an action that fires when its counter reaches `turn`."""

    action: int
    turn: int
    """The activation counter."""
    value: int | None


def start_turn(unit: Unit, schedule: Iterable[Row]) -> Unit:
    """Add one to the unit's counter, then fire the rows that name it exactly, in order."""
    unit = unit._replace(counter=unit.counter + 1)
    for action, turn, value in schedule:
        if turn == unit.counter:
            value = max(unit.radius + (value or 0), 0) if action == _ADD_TO_RADIUS else value
            unit = unit._replace(**{SCHEDULE_FIELDS[action]: value})  # type: ignore[arg-type]
    return unit


def apply_event(units: Iterable[Unit], country: str, action: int, value: int | None) -> list[Unit]:
    """Rewrite every unit of one country, whatever their schedules say."""
    change = {EVENT_FIELDS[action]: value}
    return [unit._replace(**change) if unit.country == country else unit for unit in units]  # type: ignore[arg-type]
