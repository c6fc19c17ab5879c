"""The colony's things and people, and what each piece of work does to them."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from retinue import Outcome
from retinue.scenarios.colony.land import SIDE, Point, along, route, walking_distance
from retinue.scenarios.scenario import Ending

TICKS_PER_TILE = 12
"""Five tiles a second."""
HUNGER_TICKS, WAKING_TICKS = 3000, 6000
JOBS = {"chop": "chop", "mine": "mine", "stow": "haul", "cook": "cook", "build": "build"}
"""By the action that finishes each."""


class Work(Struct, frozen=True):
    on: str | None
    ticks: int
    carries: dict[str, int] = {}
    """What it adds to the colonist's load, or takes from it."""
    leaves: str | None = None
    """What takes the thing's place, or the thing's own kind if it stays."""


WORK = {
    "chop": Work("tree", 120, leaves="log"),
    "mine": Work("rock", 160, leaves="stone"),
    "pick_up": Work("log", 20, {"logs": 1}),
    "lift": Work("stone", 20, {"stones": 1}),
    "harvest": Work("bush", 60, {"berries": 1}),
    "draw": Work("pile", 20, {"logs": 2}, "pile"),
    "stow": Work("pile", 20, {"logs": -1}, "pile"),
    "cook": Work("stove", 120, {"berries": -1}, "stove"),
    "build": Work("blueprint", 240, {"logs": -2, "stones": -1}, "hut"),
    "eat": Work("meal", 80),
    "sleep": Work("bed", 800, leaves="bed"),
    "muster": Work(None, 120),
}


class Thing(Struct, array_like=True, gc=False):
    kind: str
    at: Point
    amount: int = 0
    marked: bool = False


class Task(Struct, array_like=True):
    command: str
    name: str
    target: int | None
    way: list[Point]
    began: int
    ends: int
    cancelled: bool = False


class Colonist(Struct, array_like=True):
    at: Point
    hungry_at: int
    tired_at: int
    priority: dict[str, int]
    load: dict[str, int]
    task: Task | None = None

    def position(self, tick: int) -> Point:
        return self.at if self.task is None else along(self.task.way, (tick - self.task.began) / TICKS_PER_TILE)


class World(Struct, dict=True):
    tick: int = 0
    last_id: int = 0
    things: dict[int, Thing] = {}
    colonists: dict[str, Colonist] = {}
    due: dict[int, list[str]] = {}
    """The colonists whose task may end, or whose need may begin, in each tick."""
    done: dict[str, int] = {}

    def __post_init__(self) -> None:
        self.forget_changes()

    def forget_changes(self) -> None:
        """These list what has changed since the minds last looked, so they are empty whenever the world is stored."""
        self.changed_things: dict[int, None] = {}
        self.changed_colonists: dict[str, None] = {}
        self.walkers: dict[str, Point] = {}
        self.mustered: list[str] = []

    def add(self, kind: str, at: Point) -> int:
        self.last_id += 1
        self.things[self.last_id], self.changed_things[self.last_id] = Thing(kind, at), None
        return self.last_id

    def remove(self, thing: int) -> None:
        del self.things[thing]
        self.changed_things[thing] = None

    def expect(self, name: str, tick: int) -> None:
        self.due.setdefault(tick, []).append(name)

    def begin(self, name: str, command: str, action: str, target: int | None) -> None:
        colonist = self.colonists[name]
        x, y = goal = colonist.at
        if target in self.things:
            goal = self.things[target].at
        elif action == "muster":
            goal = x // SIDE * SIDE + SIDE / 2, y // SIDE * SIDE + SIDE / 2
        ends = self.tick + round(walking_distance(None, colonist.at, goal) * TICKS_PER_TILE) + WORK[action].ticks
        colonist.task = Task(command, action, target, route(colonist.at, goal), self.tick, ends)
        self.expect(name, ends)

    def cancel(self, name: str) -> None:
        colonist = self.colonists[name]
        if (task := colonist.task) is not None:
            task.way, task.cancelled, task.ends = [colonist.at], True, self.tick + 1
            self.expect(name, task.ends)

    def advance(self) -> Iterator[Ending]:
        self.tick += 1
        for name in list(self.colonists)[self.tick % TICKS_PER_TILE :: TICKS_PER_TILE]:  # each has gone a tile further
            colonist = self.colonists[name]
            if colonist.at != (at := colonist.position(self.tick)):
                colonist.at, self.walkers[name] = at, at
        for name in self.due.pop(self.tick, ()):
            colonist, self.changed_colonists[name] = self.colonists[name], None
            if (task := colonist.task) is not None and task.ends == self.tick:
                colonist.at, colonist.task = task.way[-1], None
                if task.cancelled:
                    yield task.command, Outcome.CANCELLED, ""
                else:
                    trouble = self._finish(name, colonist, task)
                    yield task.command, Outcome.FAILED if trouble else Outcome.SUCCEEDED, trouble

    def _finish(self, name: str, colonist: Colonist, task: Task) -> str:
        """What went wrong, if anything did."""
        work, thing = WORK[task.name], self.things.get(task.target or 0)
        if work.on is None:
            return ""
        if thing is None or task.target is None or thing.kind != work.on:
            return f"the {work.on} has gone"
        if thing.kind in ("tree", "rock") and not thing.marked:
            return f"the player has spared the {thing.kind}"
        load = Counter(colonist.load)
        load.update(work.carries)
        left = thing.amount - work.carries["logs"] if thing.kind == "pile" else 0
        if min(left, *load.values()) < 0:
            return "there is not enough"
        colonist.load, thing.amount, self.changed_things[task.target] = dict(load), left, None
        if work.leaves != thing.kind:
            self.remove(task.target)
        if work.leaves not in (None, thing.kind) or task.name == "cook":
            self.add("meal" if task.name == "cook" else work.leaves or "", thing.at)
        self._meet_need(name, colonist, task.name)
        if task.name in JOBS:
            self.done[JOBS[task.name]] = self.done.get(JOBS[task.name], 0) + 1
        return ""

    def _meet_need(self, name: str, colonist: Colonist, action: str) -> None:
        if action == "eat":
            colonist.hungry_at = self.tick + HUNGER_TICKS
            self.expect(name, colonist.hungry_at)
        elif action == "sleep":
            colonist.tired_at = self.tick + WAKING_TICKS
            self.expect(name, colonist.tired_at)
