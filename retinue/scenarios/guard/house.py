"""The state of one guardhouse."""

from typing import Literal

from msgspec import Struct

from retinue.scenarios.guard.brain import FULL_POUCH, MAGAZINE
from retinue.scenarios.guard.level import CRATE, ENTRANCE, Cell, distance, sees

RANGE = 3


class Task(Struct, array_like=True):
    command: str
    name: str
    args: tuple[str, ...]
    worked: int = 0
    cancelled: bool = False


class Intruder(Struct, array_like=True):
    at: Cell = ENTRANCE
    heading: Cell = ENTRANCE
    hp: int = 7
    bullets: int = 3
    stage: Literal["sneaking", "peeking", "fighting", "down"] = "sneaking"
    busy_until: int = 0


class House(Struct, array_like=True):
    guard: str
    next_break_in: int
    at: Cell = CRATE
    hp: int = 100
    ammo: int = MAGAZINE
    magazines: int = FULL_POUCH
    alert: bool = False
    door_open: bool = False
    door_stuck: bool = False
    task: Task | None = None
    intruder: Intruder | None = None

    @property
    def in_range(self) -> bool:
        foe = self.intruder
        return foe is not None and distance(self.at, foe.at) <= RANGE and sees(self.at, foe.at, self.door_open)
