"""The guard's mind: an HTN for the patrol, and GOAP for the fight."""

from typing import Any

from retinue import Action, Fact, Machine, Mode
from retinue.planners import Goap, Htn
from retinue.scenarios.guard.world import FULL_POUCH, MAGAZINE, POSTS

hp, ammo, magazines = Fact("hp", 100), Fact("ammo", MAGAZINE), Fact("magazines", FULL_POUCH)
enemy_seen, enemy_down = Fact("enemy_seen", False), Fact("enemy_down", False)
in_range, in_cover = Fact("in_range", False), Fact("in_cover", False)
door_open, same_room = Fact("door_open", False), Fact("same_room", False)
at, next_post = Fact("at", None), Fact("next_post", 0, owned=True)


def walk(state: Any, landmark: str) -> Any:
    state.at = landmark
    return state


def look_around(state: Any) -> Any:
    state.next_post = (state.next_post + 1) % len(POSTS)
    return state


def restock(state: Any) -> Any:
    if state.at == "crate":
        state.magazines, state.ammo = FULL_POUCH, MAGAZINE
        return state
    return None


def resupply_first(state: Any) -> list[Any] | None:
    return [("walk", "crate"), ("restock",), ("patrol",)] if state.magazines < FULL_POUCH else None


def check_next_post(state: Any) -> list[Any]:
    return [("walk", POSTS[state.next_post]), ("look_around",)]


def build_guard() -> Machine:
    rounds = Htn.of(
        [walk, look_around, restock],
        {"patrol": [resupply_first, check_next_post]},
        facts=[at, next_post, magazines, ammo],
    )
    soldier = Goap(
        [
            Action("reload", requires=[magazines > 0], effects=[ammo.set(MAGAZINE), magazines.add(-1)]),
            Action("fetch_magazines", requires=[magazines == 0], effects=[magazines.set(FULL_POUCH)], cost=8),
            Action("open_door", effects=[door_open.set(True)]),
            Action("approach", during=[door_open | same_room], effects=[in_range.set(True)], cost=2, time_limit=120),
            Action("attack", requires=[in_range, ammo > 0], effects=[enemy_down.set(True), ammo.add(-1)], repeat=True),
            Action("take_cover", requires=[ammo > 0, ~in_cover], effects=[in_cover.set(True)]),
            Action("bandage", requires=[in_cover], effects=[hp.set(100)]),
        ]
    )
    fight = [
        Mode("recover", when=[hp < 30, in_cover], goal=[hp >= 30], planner=soldier),
        Mode("retreat", when=[hp < 30], goal=[in_cover], planner=soldier),
        Mode("engage", goal=[enemy_down], planner=soldier),
    ]
    return Machine(
        Mode("combat", when=[enemy_seen], children=fight),
        Mode("patrol", tasks=[("patrol",)], planner=rounds, loop=True),
        Mode("idle", safe=True),
    )
