"""The intruder, who follows a few reflexes and plans nothing."""

from retinue.scenarios.guard.actions import Scene
from retinue.scenarios.guard.house import Intruder
from retinue.scenarios.guard.level import BEHIND_DOOR, COVER, ENTRANCE, VAULT, is_west, next_cell, sees


def act(scene: Scene) -> None:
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
