"""A soldier's mind. His legs and his rifle decide side by side, and a grenade overrules both."""

from typing import Any

from retinue import DONE, Action, Claim, Fact, Machine, Mode, On, Param, Things, distance
from retinue.planners import Goap, Htn
from retinue.scenarios.squad.building import CENTRES, DOORS
from retinue.scenarios.squad.world import LULL, MAGAZINE

doors = Things("doors", at=(0, 0), start="", end="", barred=False, known_by="squad")
rooms = Things("rooms", at=(0, 0), cleared=False, known_by="squad")
spots = Things("spots", at=(0, 0), room="", shields=False, flanks=False, known_by="squad")
kits = Things("kits", at=(0, 0), room="", known_by="squad")
grenades = Things("grenades", at=(0, 0), room="", known_by="squad")
contacts = Things("contacts", at=(0, 0), room="", leaving=False, known_by="squad", forget_after=450)
flanking = Fact("flanking", False, shared="squad")
here, room, ammo = Fact("here", (0, 0), grain=4), Fact("room", "lobby"), Fact("ammo", MAGAZINE)
wounded, covered, in_sight = Fact("wounded", False), Fact("covered", False), Fact("in_sight", False)

intruder = contacts["intruder"]
firefight = contacts.where(contacts.age < LULL, ~contacts.leaving).any()


def go(name: str, to: Param, *, effort: int = 1, **rules: Any) -> Action:
    """Walk to something in this room, and do something there."""
    return Action(name, params=[to], cost=distance(here, to.at) + effort, expects=[here.set(to.at)], **rules)


door, kit = Param("door", among=doors, nearest=here), Param("kit", among=kits, nearest=here)
spot = Param("spot", among=spots.where(spots.shields), nearest=here)
flank = Param("flank", among=spots.where(spots.shields, spots.flanks), nearest=here)
unswept = Param("unswept", among=rooms)

enter = go("enter", door, requires=[door.start == room, ~door.barred], effects=[room.set(door.end)])
kick = go("kick", door, effort=30, requires=[door.start == room], effects=[room.set(door.end)])
take_cover = go(
    "take_cover", spot, requires=[spot.room == room], claims=[Claim(spot, lasting=True)], effects=[covered.set(True)]
)
bandage = go("bandage", kit, requires=[kit.room == room], claims=[kit], effects=[wounded.set(False)])
outflank = go("outflank", flank, requires=[flank.room == room], claims=[flank])
sweep = Action("sweep", params=[unswept], claims=[unswept])


def pursue(name: str, goal: Any, *actions: Action, **options: Any) -> Mode:
    return Mode(name, goal=[goal], planner=Goap([enter, kick, *actions]), cheaper_by=0.2, **options)


def travel(state, to):
    if state.room == to:
        return []
    ways = [[state.room]]
    for way in ways:
        if way[-1] == to:
            return [("enter", pair) for pair in zip(way, way[1:])]
        ways += [[*way, b] for a, b in DOORS if a == way[-1] and b not in way and not state.doors[a, b].barred]
    return [("kick", next(p for p in DOORS if p[0] == state.room and state.doors[p].barred))] if any(p[0] == state.room and state.doors[p].barred for p in DOORS) else None


def to_last_sighting(state: Any) -> Any:
    last = state[intruder.room]
    return None if state.rooms[last].cleared else [("travel", last), ("inspect",)]


def to_next_room(state: Any) -> Any:
    found = state[rooms.where(~rooms.cleared).free().nearest(intruder.at)]
    return found and [("travel", found), ("sweep", found)]


def round_the_side(state: Any) -> Any:
    found = state[flank.among.free().nearest(here)]
    return found and [("travel", found.room), ("outflank", found)]


def head_on(state: Any) -> Any:
    return [("travel", state[intruder.room]), ("rush",)]

def op(name):
    def f(state, *a): return state
    f.__name__ = name
    return f

tactics = Htn.of(
    [op(n) for n in "kick enter inspect sweep outflank rush".split()],
    {"travel": [travel], "search": [to_last_sighting, to_next_room], "flank": [round_the_side, head_on]},
    facts=[doors, rooms, spots, contacts, here, room],
    actions=[kick, enter, sweep, outflank],
)

beat = list(CENTRES)
rounds = [pursue(name, room == name, on=[On(DONE, after)]) for name, after in zip(beat, beat[1:] + beat[:1], strict=True)]

legs = [
    Mode("flank", manual=True, tasks=[("flank",)], planner=tactics),
    pursue("heal", ~wounded, bandage, when=[wounded]),
    pursue("cover", covered, take_cover, when=[firefight]),
    Mode("search", when=[contacts.any()], tasks=[("search",)], planner=tactics, loop=True),
    Mode("patrol", children=rounds, history="shallow"),
]
rifle = [
    Mode("shoot", when=[ammo > 0, in_sight], do=[Action("shoot")], loop=True),
    Mode("suppress", when=[ammo > 0, covered, flanking], do=[Action("suppress")], loop=True),
    Mode("reload", when=[ammo <= MAGAZINE / 2], do=[Action("reload", uninterruptible=True, time_limit=60)]),
    Mode("ready"),
]
soldier = Machine(
    Mode("flee", when=[grenades.where(grenades.room == room).within(5, of=here).any()], do=[Action("dive")], cuts_in=True),
    Mode("duty", parallel=True, children=[Mode("legs", children=legs), Mode("rifle", children=rifle)]),
)
