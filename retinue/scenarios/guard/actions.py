"""What the guard's commands do to the world. Each function runs once a tick until it returns an ending."""

from collections.abc import Callable
from dataclasses import dataclass

from retinue import Outcome
from retinue.scenarios.guard.brain import FULL_POUCH, MAGAZINE
from retinue.scenarios.guard.house import House, Task
from retinue.scenarios.guard.level import COVER, CRATE, DOOR, LANDMARKS, Cell, distance, is_west, next_cell

TICKS_PER_CELL = 2
Result = tuple[Outcome, str] | None
SUCCESS: Result = (Outcome.SUCCEEDED, "")


@dataclass(slots=True)
class Scene:
    """One house in one tick."""

    house: House
    tick: int
    chance: Callable[[str], float]
    tell: Callable[[str], None]


def walk(scene: Scene, task: Task) -> Result:
    return _move(scene, task, LANDMARKS[task.args[0]])


def look_around(scene: Scene, task: Task) -> Result:
    return SUCCESS if task.worked >= 6 else None


def restock(scene: Scene, task: Task) -> Result:
    if task.worked < 5:
        return None
    scene.house.magazines, scene.house.ammo = FULL_POUCH, MAGAZINE
    return SUCCESS


def fetch_magazines(scene: Scene, task: Task) -> Result:
    if (result := _move(scene, task, CRATE)) == SUCCESS:
        scene.house.magazines = FULL_POUCH
    return result


def reload(scene: Scene, task: Task) -> Result:
    if task.worked < 4:
        return None
    if scene.chance("fumble") < 0.1:
        return Outcome.FAILED, "fumbled the magazine"
    scene.house.ammo, scene.house.magazines = MAGAZINE, scene.house.magazines - 1
    return SUCCESS


def open_door(scene: Scene, task: Task) -> Result:
    house = scene.house
    if (result := _move(scene, task, (DOOR[0] + (-1 if is_west(house.at) else 1), DOOR[1]))) != SUCCESS:
        return result
    if house.door_stuck:
        house.door_stuck = False
        scene.tell("the guard shoves the door and thinks it done, but it has stuck")
    else:
        house.door_open = True
        scene.tell("the door swings open")
    return SUCCESS


def approach(scene: Scene, task: Task) -> Result:
    house = scene.house
    if house.intruder is None:
        return Outcome.FAILED, "nobody is there"
    result = _move(scene, task, house.intruder.at)
    return SUCCESS if house.in_range else result


def attack(scene: Scene, task: Task) -> Result:
    house, foe = scene.house, scene.house.intruder
    if task.worked < 3:
        return None
    house.ammo -= 1
    if foe is not None and house.in_range and scene.chance("aim") < 0.8:
        foe.hp -= 1
        scene.tell("the guard hits the intruder")
    else:
        scene.tell("the guard misses")
    return SUCCESS


def take_cover(scene: Scene, task: Task) -> Result:
    return _move(scene, task, min(COVER, key=lambda cell: distance(cell, scene.house.at)))


def bandage(scene: Scene, task: Task) -> Result:
    if task.worked < 12:
        return None
    scene.house.hp = 100
    return SUCCESS


def _move(scene: Scene, task: Task, goal: Cell) -> Result:
    house = scene.house
    if task.worked % TICKS_PER_CELL:
        return None
    if (cell := next_cell(house.at, goal, house.door_open)) is None:
        return Outcome.FAILED, "the way is shut"
    house.at = cell
    return SUCCESS if cell == goal else None


ACTIONS = {
    action.__name__: action
    for action in (
        walk,
        look_around,
        restock,
        fetch_magazines,
        reload,
        open_door,
        approach,
        attack,
        take_cover,
        bandage,
    )
}
