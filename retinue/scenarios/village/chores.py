"""What villagers' commands take, and what they do."""

import math

from retinue import Command, Outcome
from retinue.scenarios.village.land import Land
from retinue.scenarios.village.people import Store, Task, Villager

_TICKS = {"gather": 25, "deliver": 3, "bake": 20, "take_bread": 2, "forage": 30, "eat": 8, "drink": 5, "sleep": 110}
_LONGEST_WALK = 40
"""So that one well can serve a village of any size."""


def destination(task: Task) -> str | None:
    return "hall" if task.name == "run_to_hall" else str(task.args[0]) if task.name == "go" else None


def begin(villager: Villager, command: Command, land: Land, tick: int) -> Task:
    task = Task(command.id, command.name, command.args, tick, tick + _TICKS.get(command.name, 1))
    if (place := destination(task)) is not None:
        x, y = land.spot(villager.number, place)
        task.heading, villager.at = (round(x, 2), round(y, 2)), None
        pace = 1.5 if place == "hall" else 0.9
        task.ends = tick + 1 + min(int(math.dist(villager.position, task.heading) / pace), _LONGEST_WALK)
    return task


def finish(villager: Villager, task: Task, store: Store, tick: int) -> tuple[Outcome, str]:
    if task.cancelled:
        return Outcome.CANCELLED, ""
    if task.heading is not None:
        villager.position, villager.at = task.heading, destination(task)
    match task.name:
        case "gather":
            villager.load = str(task.args[0])
        case "deliver":
            store.grain += villager.load == "grain"
            store.wood += villager.load == "wood"
            villager.load = None
        case "bake":
            if store.grain < 4 or not store.wood:
                return Outcome.FAILED, "another baker used the last of the stock"
            store.grain, store.wood, store.bread = store.grain - 4, store.wood - 1, store.bread + 1
        case "take_bread":
            if not store.bread:
                return Outcome.FAILED, "somebody took the last loaf"
            store.bread, villager.has_food = store.bread - 1, True
        case "forage":
            villager.has_food = True
        case "eat":
            villager.met["hunger"], villager.has_food = tick, False
        case "drink":
            villager.met["thirst"] = tick
        case "sleep":
            villager.met["tiredness"] = tick
    return Outcome.SUCCEEDED, ""
