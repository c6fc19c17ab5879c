"""The state of the village."""

from msgspec import Struct

from retinue.scenarios.village.land import Point

TICKS_PER_POINT = {"hunger": 9, "thirst": 7, "tiredness": 12}


class Task(Struct, array_like=True, gc=False):
    command: str
    name: str
    args: tuple[int | str, ...]
    began: int
    ends: int
    heading: Point | None = None
    cancelled: bool = False


class Villager(Struct, array_like=True, gc=False):
    number: int
    position: Point
    met: dict[str, int]
    """The tick at which each need was last met."""
    at: str | None = "cottage"
    load: str | None = None
    has_food: bool = False
    task: Task | None = None

    def needs(self, tick: int) -> dict[str, int]:
        return {need: (tick - met) // TICKS_PER_POINT[need] for need, met in self.met.items()}

    def position_at(self, tick: int) -> Point:
        task, (x, y) = self.task, self.position
        if task is None or task.heading is None:
            return x, y
        share = (tick - task.began) / (task.ends - task.began)
        return round(x + (task.heading[0] - x) * share, 2), round(y + (task.heading[1] - y) * share, 2)


class Store(Struct, array_like=True, gc=False):
    grain: int = 0
    wood: int = 0
    bread: int = 8


class World(Struct, array_like=True):
    villagers: dict[str, Villager]
    stores: list[Store]
    tick: int = 0
    raid: bool = False
    due: dict[int, list[str]] = {}
    """Whose task may end in which tick."""
