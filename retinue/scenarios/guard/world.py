"""The guardhouse: two rooms and a door, and what the guard's commands and the intruder do there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.scenarios.maps import breadth_first
from retinue.scenarios.scenario import Chance, Ending, ending_of

Cell: TypeAlias = tuple[int, int]

RANGE = 3
MAGAZINE = 4
FULL_POUCH = 3
TICKS_PER_CELL = 2
SUCCESS = ""
"""What a command returns when nothing went wrong."""

PLAN = (
    "###################",
    "#2...1...#......c.#",
    "#..##....#..#.....#",
    "#..##...c#..#...V.#",
    "#.3......D........#",
    "#.....4..#....##..#",
    "#A.......#.c..##.E#",
    "###################",
)


def cells(marks: str) -> list[Cell]:
    return [(x, y) for y, row in enumerate(PLAN) for x, mark in enumerate(row) if mark in marks]


[DOOR], [CRATE], [ENTRANCE], [VAULT] = map(cells, "DAEV")
COVER = tuple(cells("c"))
POSTS = tuple(f"post {mark}" for mark in "1234")
LANDMARKS = {"crate": CRATE} | {post: cells(post[-1])[0] for post in POSTS}
BEHIND_DOOR = (DOOR[0] + 1, DOOR[1])


def distance(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def is_west(cell: Cell) -> bool:
    return cell[0] < DOOR[0]


def is_clear(cell: Cell, door_open: bool) -> bool:
    return PLAN[cell[1]][cell[0]] != "#" and (door_open or cell != DOOR)


def sees(a: Cell, b: Cell, door_open: bool) -> bool:
    span = 2 * distance(a, b) or 1
    line = ((round(a[0] + (b[0] - a[0]) * i / span), round(a[1] + (b[1] - a[1]) * i / span)) for i in range(span))
    return all(is_clear(cell, door_open) for cell in line)


def next_cell(start: Cell, goal: Cell, door_open: bool) -> Cell | None:
    """The next step along a shortest path, if there is one."""
    return _steps_toward(goal, door_open).get(start)


@cache
def _steps_toward(goal: Cell, door_open: bool) -> dict[Cell, Cell]:
    def around(cell: Cell) -> list[Cell]:
        x, y = cell
        return [other for other in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)) if is_clear(other, door_open)]

    return {goal: goal} | dict(breadth_first(goal, around))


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


@dataclass(slots=True)
class Scene:
    """One house in one tick.

    Each of the guard's commands is a method of the same name, which is called once a tick. It returns None while the
    work goes on, and after that what went wrong, if anything did.
    """

    house: House
    tick: int
    chance: Chance
    tell: Callable[[str], None]

    def play(self) -> Iterator[Ending]:
        if (task := self.house.task) is not None:
            task.worked += 1
            trouble = None if task.cancelled else getattr(self, task.name)(task)
            if task.cancelled or trouble is not None:
                self.house.task = None
                yield ending_of(task.command, trouble, cancelled=task.cancelled)
        _play_intruder(self)

    def walk(self, task: Task) -> str | None:
        return self._move(task, LANDMARKS[task.args[0]])

    def look_around(self, task: Task) -> str | None:
        return SUCCESS if task.worked >= 6 else None

    def restock(self, task: Task) -> str | None:
        if task.worked < 5:
            return None
        self.house.magazines, self.house.ammo = FULL_POUCH, MAGAZINE
        return SUCCESS

    def fetch_magazines(self, task: Task) -> str | None:
        if (result := self._move(task, CRATE)) == SUCCESS:
            self.house.magazines = FULL_POUCH
        return result

    def reload(self, task: Task) -> str | None:
        if task.worked < 4:
            return None
        if self.chance("fumble") < 0.1:
            return "fumbled the magazine"
        self.house.ammo, self.house.magazines = MAGAZINE, self.house.magazines - 1
        return SUCCESS

    def open_door(self, task: Task) -> str | None:
        house = self.house
        if (result := self._move(task, (DOOR[0] + (-1 if is_west(house.at) else 1), DOOR[1]))) != SUCCESS:
            return result
        if house.door_stuck:
            house.door_stuck = False
            self.tell("the guard shoves the door and thinks it done, but it has stuck")
        else:
            house.door_open = True
            self.tell("the door swings open")
        return SUCCESS

    def approach(self, task: Task) -> str | None:
        if self.house.intruder is None:
            return "nobody is there"
        result = self._move(task, self.house.intruder.at)
        return SUCCESS if self.house.in_range else result

    def attack(self, task: Task) -> str | None:
        house, foe = self.house, self.house.intruder
        if task.worked < 3:
            return None
        house.ammo -= 1
        if foe is not None and house.in_range and self.chance("aim") < 0.8:
            foe.hp -= 1
            self.tell("the guard hits the intruder")
        else:
            self.tell("the guard misses")
        return SUCCESS

    def take_cover(self, task: Task) -> str | None:
        return self._move(task, min(COVER, key=lambda cell: distance(cell, self.house.at)))

    def bandage(self, task: Task) -> str | None:
        if task.worked < 12:
            return None
        self.house.hp = 100
        return SUCCESS

    def _move(self, task: Task, goal: Cell) -> str | None:
        if task.worked % TICKS_PER_CELL:
            return None
        if (cell := next_cell(self.house.at, goal, self.house.door_open)) is None:
            return "the way is shut"
        self.house.at = cell
        return SUCCESS if cell == goal else None


def _play_intruder(scene: Scene) -> None:
    """He follows a few reflexes, and plans nothing."""
    house, foe = scene.house, scene.house.intruder
    if foe is None:
        _wait_for_quiet(scene)
    elif foe.hp <= 0:
        _lie(scene, foe)
    elif foe.stage == "peeking":
        _peek(scene, foe)
    elif scene.tick < foe.busy_until:
        return
    elif foe.at != foe.heading:
        foe.at = next_cell(foe.at, foe.heading, house.door_open) or foe.at
        foe.busy_until = scene.tick + (2 if foe.stage == "sneaking" else 1)
    elif foe.stage == "sneaking":
        foe.stage, house.door_open = "peeking", True
        scene.tell("the intruder eases the door open")
    else:
        _fight(scene, foe)


def _wait_for_quiet(scene: Scene) -> None:
    house = scene.house
    if scene.tick >= house.next_break_in and is_west(house.at):
        house.door_open, house.intruder = False, Intruder(heading=BEHIND_DOOR)
        scene.tell("an intruder climbs into the east room")


def _peek(scene: Scene, foe: Intruder) -> None:
    house = scene.house
    if house.alert:
        house.door_open, house.door_stuck = False, True
        foe.stage, foe.heading = "fighting", VAULT
        scene.tell("the intruder slams the door and runs for the vault")
    elif sees(house.at, foe.at, house.door_open):
        house.alert = True
        scene.tell("the guard and the intruder see each other")


def _fight(scene: Scene, foe: Intruder) -> None:
    house = scene.house
    if foe.hp <= 5 and foe.at == VAULT:
        foe.heading = ENTRANCE
        scene.tell("the intruder breaks away")
    elif foe.bullets and house.in_range and house.at not in COVER:
        foe.bullets, foe.busy_until = foe.bullets - 1, scene.tick + 9
        house.hp -= 25 + int(scene.chance("damage") * 6)
        scene.tell(f"the intruder wounds the guard, who has {house.hp} hp left")
        if house.hp < 30:
            house.ammo = 0
            scene.tell("the guard reels, and drops his magazine")


def _lie(scene: Scene, foe: Intruder) -> None:
    house = scene.house
    if foe.stage != "down":
        foe.stage, foe.busy_until = "down", scene.tick + 10
        scene.tell("the intruder is down")
    elif scene.tick >= foe.busy_until and house.hp >= 30:
        house.intruder, house.alert, house.hp = None, False, 100
        house.next_break_in = scene.tick + 120 + int(scene.chance("break-in") * 120)
        scene.tell("the intruder is taken away")
