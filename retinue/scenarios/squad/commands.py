"""What each of a soldier's commands does."""

import math
from collections.abc import Iterator
from typing import Any

from retinue import Outcome
from retinue.scenarios.scenario import Ending
from retinue.scenarios.squad.building import CENTRES, DOORS, DOORWAYS, ROOM_OF, Tile, route
from retinue.scenarios.squad.world import BLAST, HEALTH, MAGAZINE, TOO_CLOSE, Chance, Site, Soldier, Task

TICKS_PER_TILE, HIT, PIN_TICKS = 5, 8, 30
RIFLE = {"shoot": 10, "suppress": 14, "reload": 36}
TICKS = RIFLE | {"kick": 100, "bandage": 40, "inspect": 20, "sweep": 20, "outflank": 20, "rush": 40}
"""The work that a command takes, besides any walking."""


def begin(site: Site, name: str, command: str, action: str, target: Any) -> None:
    soldier, way = site.soldiers[name], []
    if action not in RIFLE:
        end, soldier.post = _destination(site, soldier, action, target), None
        way = route(soldier.at, end, {*site.crates, *DOORWAYS} - {end})
    soldier.tasks[command] = Task(action, target, way, TICKS.get(action, 0))
    if action == "dive" and way:
        site.tell(f"{name} dives away from the grenade")
    elif action == "enter" and site.sighting and DOORS.get((soldier.room, site.sighting.room)) in site.barred:
        site.tell(f"{name} goes round by the {target[1]}")


def advance(site: Site, name: str, chance: Chance) -> Iterator[Ending]:
    soldier = site.soldiers[name]
    for command, task in list(soldier.tasks.items()):
        trouble = None if task.cancelled else _work(site, name, task, chance)
        if task.cancelled or trouble is not None:
            del soldier.tasks[command]
            outcome = Outcome.CANCELLED if task.cancelled else Outcome.FAILED if trouble else Outcome.SUCCEEDED
            yield command, outcome, trouble or ""


def _destination(site: Site, soldier: Soldier, action: str, target: Any) -> Tile:
    if action in ("enter", "kick"):
        return DOORS[target]
    if action in ("take_cover", "outflank", "bandage"):
        return target[0], target[1]
    tiles, near = site.vacant(soldier.room), soldier.at
    if action == "dive" and site.grenade is not None:
        tiles = [tile for tile in (soldier.at, *tiles) if math.dist(tile, site.grenade.at) > BLAST]
    elif action == "rush" and site.threat is not None:
        tiles = [tile for tile in tiles if site.outflanks(tile) and math.dist(tile, site.threat) >= TOO_CLOSE]
    elif action == "inspect" and site.sighting and _is_lead(site, target):
        near = site.sighting.at
    elif action in ("inspect", "sweep"):
        near = CENTRES[soldier.room]
    return min(tiles, key=lambda tile: math.dist(tile, near), default=soldier.at)


def _is_lead(site: Site, room: str) -> bool:
    """Whether the intruder was last seen in this room, and nobody has looked there since."""
    return site.sighting is not None and site.sighting.room == room and room not in site.cleared


def _work(site: Site, name: str, task: Task, chance: Chance) -> str | None:
    """None while it goes on. After that, what went wrong, if anything did."""
    soldier = site.soldiers[name]
    if task.name not in RIFLE and site.tick < soldier.arrives:
        return None
    if task.way and task.way[0] in site.barred:
        if task.name != "kick":
            site.tell(f"{name} runs into the barred door")
            return "the door is barred"
        task.ticks -= 1
        if task.ticks <= 0:
            site.barred.remove(task.way[0])
            site.tell(f"{name} kicks in the door to the {task.target[1]}", rearranged=True)
        return None
    if task.way and _is_queueing(site, task.way):
        return None
    if task.way:
        soldier.stride(task.way.pop(0), site.tick, TICKS_PER_TILE)
        if task.way or soldier.at in ROOM_OF:
            return None
    task.ticks -= 1
    if (task.ticks > 0 and task.name != "kick") or (task.name == "dive" and site.grenade is not None):
        return None
    return _fire(site, name, task, chance) if task.name in RIFLE else _arrive(site, name, task)


def _is_queueing(site: Site, way: list[Tile]) -> bool:
    """Soldiers brush past each other, but go to a door in file."""
    ahead = [task.way for one in site.soldiers.values() if one.at == way[0] for task in one.tasks.values()]
    return any(other and other[-1] == way[-1] and len(other) < len(way) for other in ahead)


def _fire(site: Site, name: str, task: Task, chance: Chance) -> str:
    soldier, foe = site.soldiers[name], site.intruder
    soldier.ammo = MAGAZINE if task.name == "reload" else soldier.ammo - 1
    if task.name == "suppress" and foe.at == site.threat:
        if site.tick > foe.pinned_until + PIN_TICKS:
            site.tell(f"{name} pins the intruder down")
        foe.pinned_until = site.tick + PIN_TICKS
    elif task.name == "shoot" and site.sees_intruder(soldier.at):
        odds = 0.08 if site.is_shielded(foe.at, soldier.at) else 0.3 if foe.way else 0.7
        if chance("shot", name, site.tick) < odds * (0.25 if site.tick < soldier.arrives else 1):
            foe.health, foe.nerve = foe.health - HIT, foe.nerve - HIT
            if foe.health <= 0:
                site.tell(f"{name} shoots the intruder dead")
    return ""


def _arrive(site: Site, name: str, task: Task) -> str:
    soldier = site.soldiers[name]
    match task.name:
        case "enter" | "kick":
            soldier.room = task.target[1]
        case "take_cover" | "outflank" if not site.is_cover(soldier.at):
            return "it is no cover"
        case "take_cover":
            soldier.post = soldier.at
            site.tell(f"{name} takes cover in the {soldier.room}")
        case "bandage" if soldier.at not in site.kits:
            return "the kit has gone"
        case "bandage":
            site.kits.remove(soldier.at)
            soldier.health = HEALTH
            site.tell(f"{name} bandages his wounds", rearranged=True)
        case "inspect" if _is_lead(site, soldier.room):
            site.cleared.append(soldier.room)
            site.tell(f"{name} finds nobody where the intruder was last seen, in the {soldier.room}", rearranged=True)
        case "sweep" if site.sighting and soldier.room not in site.cleared:
            site.cleared.append(soldier.room)
            site.tell(f"{name} calls the {soldier.room} clear", rearranged=True)
    if task.name in ("outflank", "rush") and site.flanker == name:
        site.flanker = None
    return ""
