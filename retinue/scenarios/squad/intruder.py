"""The intruder, who stands in for the player. He is a script, and not an NPC."""

import math
from itertools import pairwise

from retinue.scenarios.squad.building import DOORS, DOORWAYS, ROOM_OF, Tile, route
from retinue.scenarios.squad.world import BLAST, Chance, Grenade, Site, Soldier

TICKS_PER_TILE, BARRING_TICKS, SHOT_EVERY, FUSE, THROW_EVERY = 3, 14, 8, 45, 200
NERVE, HIT, BLAST_HARM = 48, 13, 60


def act(site: Site, chance: Chance) -> None:
    foe = site.intruder
    if site.grenade is not None and site.tick >= site.grenade.bursts:
        _burst(site, site.grenade.at)
    if site.tick < foe.arrives or not site.soldiers:
        return
    if foe.way:
        _run(site)
    elif foe.nerve <= -NERVE:
        _move(site, chance)
    else:
        _stand(site, chance)


def target_of(site: Site) -> str | None:
    """The nearest soldier in the open or, failing that, in cover."""
    at = site.intruder.at
    seen = {name: one.at for name, one in site.soldiers.items() if site.has_line(at, one.at)}
    return min(seen, key=lambda name: (site.is_shielded(seen[name], at), math.dist(seen[name], at)), default=None)


def _stand(site: Site, chance: Chance) -> None:
    foe, name = site.intruder, target_of(site)
    if name is None:
        return
    if site.tick >= foe.until + 60 * (foe.ducked and site.tick < foe.pinned_until):
        foe.ducked, foe.until = not foe.ducked, site.tick + 25 + int(chance("duck", site.tick) * 25)
    soldier = site.soldiers[name]
    if not foe.ducked and site.tick % SHOT_EVERY == 0:
        odds = 0.12 if site.is_shielded(soldier.at, foe.at) else 0.4
        if chance("aim", site.tick) < odds / (3 if site.tick < foe.pinned_until else 1):
            _hurt(site, name, HIT)
    if soldier.post and foe.grenades and site.tick >= foe.next_throw and chance("throw", site.tick) < 0.02:
        foe.grenades, foe.next_throw = foe.grenades - 1, site.tick + THROW_EVERY
        site.grenade = Grenade(soldier.at, site.tick + FUSE)
        site.tell(f"the intruder throws a grenade at {name}", rearranged=True)


def _move(site: Site, chance: Chance) -> None:
    """To other cover in this room, or one or two rooms away. He prefers doors that are far from the soldiers."""
    foe, soldiers = site.intruder, list(site.soldiers.values())
    rooms = [foe.room]
    if chance("leave", site.tick) < 0.7:
        for _ in range(1 + (chance("far", site.tick) < 0.6)):
            exits = [(door, to) for (room, to), door in DOORS.items() if room == rooms[-1] and to not in rooms]
            rooms.append(max(exits, key=lambda exit: _clearance(exit[0], soldiers) * chance(exit, site.tick))[1])
    doors = [DOORS[pair] for pair in pairwise(rooms)]
    threats = doors[-1:] or [one.at for one in soldiers]
    spot = max(
        site.vacant(rooms[-1]),
        key=lambda tile: (sum(site.is_shielded(tile, threat) for threat in threats), _clearance(tile, soldiers)),
    )
    foe.way = route(foe.at, spot, {*site.crates, *DOORWAYS} - {*doors})
    foe.leaving, foe.ducked, foe.nerve = bool(doors), False, 0
    site.tell(f"the intruder runs for the {rooms[-1]}" if doors else "the intruder scrambles to other cover")


def _clearance(tile: Tile, soldiers: list[Soldier]) -> float:
    return min(math.dist(tile, one.at) for one in soldiers)


def _run(site: Site) -> None:
    """He unbars the doors ahead of him, and stops to bar those behind."""
    foe, door = site.intruder, site.intruder.came_from
    if door in DOORWAYS and door not in site.barred and all(one.at != door for one in site.soldiers.values()):
        if site.tick < foe.arrives + BARRING_TICKS:
            return
        site.barred.append(door)
        left = next(to for (room, to), tile in DOORS.items() if (room, tile) == (foe.room, door))
        site.tell(f"the intruder bars the door from the {left} to the {foe.room}", rearranged=True)
    foe.stride(foe.way.pop(0), site.tick, TICKS_PER_TILE)
    if foe.at in DOORWAYS:
        foe.room = ROOM_OF[foe.way[0]]
    if foe.at in site.barred:
        site.barred.remove(foe.at)
        site.tell(f"the intruder unbars the door to the {foe.room}", rearranged=True)
    if not foe.way:
        foe.leaving, foe.ducked, foe.until = False, True, site.tick


def _burst(site: Site, at: Tile) -> None:
    standing = [crate for crate in site.crates if math.dist(crate, at) > 1]
    site.tell("the grenade blows a crate apart" if standing != site.crates else "the grenade bursts", rearranged=True)
    site.crates, site.grenade = standing, None
    for name, soldier in list(site.soldiers.items()):
        if math.dist(soldier.at, at) <= BLAST and site.has_line(soldier.at, at):
            site.tell(f"{name} is caught in the blast")
            _hurt(site, name, BLAST_HARM)


def _hurt(site: Site, name: str, harm: int) -> None:
    site.soldiers[name].health -= harm
    if site.soldiers[name].health <= 0:
        site.fallen[name] = site.soldiers.pop(name)
        site.tell(f"{name} is killed" if site.soldiers else f"{name} is killed, and the intruder gets away")
