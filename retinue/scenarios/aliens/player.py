"""The player: what a person's keys or the bot ask of it, and what comes of that.

The bot plays when no person does. It turns no faster than a person can, and fights one alien at a time.
"""

import math
from typing import NamedTuple

from retinue.agents.alien import Body
from retinue.agents.alien.bodies import centre_of
from retinue.agents.alien.formulas import TURN, UNIT, Point, distance, divide, forward, squared_distance, stride
from retinue.scenarios.aliens.arena import PLAYER_CENTRE, PLAYER_RADIUS, Arena, Shot, passes

KEYS = "w, s: walk    a, d: turn    z, c: sidestep    f: fire    b: back to the bot"
CONTROLS = frozenset("wsadzcf")
SPEED, TURN_RATE = 14, 110
TICKS_PER_SHOT = 5
_AIM_ASSIST = 80

_SIGHT = 1100
_TOO_FAR, _TOO_NEAR = 600, 350
_ARMS_LENGTH = 160
_NOTICED = 6
"""How many of the nearest aliens the bot chooses among."""
_TICKS_PER_SIDESTEP = 45
_ON_TARGET = TURN // 64


class Intent(NamedTuple):
    move: Point
    angle: int
    fire: bool


def by_keyboard(arena: Arena, keys: list[str]) -> Intent:
    """The map is drawn with z down, so a turn to the player's left raises the angle."""
    angle = (arena.state.marine.angle + TURN_RATE * (("a" in keys) - ("d" in keys))) % TURN
    (x, z), ahead, left = forward(angle), ("w" in keys) - ("s" in keys), ("z" in keys) - ("c" in keys)
    return Intent(stride((0, 0), (x * ahead + z * left, z * ahead - x * left), SPEED), angle, "f" in keys)


def carry_out(arena: Arena, intent: Intent) -> None:
    marine, tick = arena.state.marine, arena.state.pack.tick
    move = (intent.move[0] + marine.push[0], intent.move[1] + marine.push[1])
    end = arena.level.slide(marine.at, move, PLAYER_RADIUS)
    if _is_in_the_way(arena, end):
        end = marine.at
    marine.velocity, marine.at, marine.angle = (end[0] - marine.at[0], end[1] - marine.at[1]), end, intent.angle
    marine.push = (divide(marine.push[0], 2), divide(marine.push[1], 2))
    if intent.fire and tick >= marine.loaded_at:
        _shoot(arena)


def _shoot(arena: Arena) -> None:
    marine, rules = arena.state.marine, arena.rules
    x, z = forward(marine.angle)
    far = (marine.at[0] + x, marine.at[1] + z)
    start, aim = (*marine.at, PLAYER_CENTRE), (*far, PLAYER_CENTRE + _tilt(arena, far))
    arena.state.shots.append(Shot.aimed(rules.player_bullet, start, aim, by_player=True))
    arena.pack.make_noise()
    marine.fired += 1
    is_empty = marine.fired % rules.player.clip == 0
    marine.loaded_at = arena.state.pack.tick + (rules.player.reload if is_empty else TICKS_PER_SHOT)


def _tilt(arena: Arena, far: Point) -> int:
    """How far a shot must rise by the point `far`, to meet the nearest alien that is about in line with it."""
    at = arena.state.marine.at
    in_line = [
        body
        for body in arena.living().values()
        if squared_distance(body.at, far) < squared_distance(at, far)
        and passes(at, far, body.at, arena.rules.aliens[body.kind].radius + _AIM_ASSIST)
    ]
    if not in_line:
        return 0
    nearest = min(in_line, key=lambda body: squared_distance(at, body.at))
    rise = centre_of(nearest, arena.rules.aliens[nearest.kind])[2] - PLAYER_CENTRE
    return divide(rise * UNIT, distance(at, nearest.at))


def _is_in_the_way(arena: Arena, end: Point) -> bool:
    return any(
        (gap := squared_distance(end, body.at)) < arena.rules.aliens[body.kind].radius ** 2
        and gap < squared_distance(arena.state.marine.at, body.at)
        for body in arena.state.pack.bodies.values()
        if body.alive
    )


def by_bot(arena: Arena) -> Intent:
    """Fight an alien in sight, sidestepping; with none, walk toward the nearest of all."""
    marine, living = arena.state.marine, arena.living()
    if not living:
        return Intent((0, 0), marine.angle, False)
    by_distance = sorted(living, key=lambda name: squared_distance(living[name].at, marine.at))
    marine.foe = _choose_foe(arena, living, by_distance)
    if marine.foe is None:
        goal = _way_to(arena, living[by_distance[0]].at)
        return Intent(stride(marine.at, goal, SPEED), _turn(marine.angle, _bearing(marine.at, goal))[0], False)
    foe = living[marine.foe].at
    (x, z), span = stride(marine.at, foe, SPEED), distance(marine.at, foe)
    advance = (span > _TOO_FAR) - (span < _TOO_NEAR)
    side = 1 if arena.state.pack.tick // _TICKS_PER_SIDESTEP % 2 else -1
    angle, error = _turn(marine.angle, _bearing(marine.at, foe))
    return Intent((divide(x * advance + z * side, 2), divide(z * advance - x * side, 2)), angle, error <= _ON_TARGET)


def _choose_foe(arena: Arena, living: dict[str, Body], by_distance: list[str]) -> str | None:
    """An alien that has just hurt it from close by; or else its present foe; or else the nearest, gunners first."""
    marine, nearest = arena.state.marine, by_distance[0]
    candidates = sorted(by_distance[:_NOTICED], key=lambda name: arena.rules.aliens[living[name].kind].bullet is None)
    if marine.foe in living:
        candidates.insert(0, marine.foe)
    if marine.hurt_at == arena.state.pack.tick - 1 and distance(living[nearest].at, marine.at) <= _ARMS_LENGTH:
        candidates.insert(0, nearest)
    return next((name for name in candidates if _is_in_sight(arena, living[name].at)), None)


def _is_in_sight(arena: Arena, at: Point) -> bool:
    return distance(arena.state.marine.at, at) < _SIGHT and arena.level.sees(arena.state.marine.at, at)


def _way_to(arena: Arena, at: Point) -> Point:
    """To an alien over lava there is no route on foot, so it follows a flyer's as far as it can."""
    level = arena.level
    here, there = level.point_at(arena.state.marine.at), level.point_at(at)
    hop = (level.flying_routes if there in level.lava else level.routes)[here][there]
    return at if here == there or hop is None else level.points[hop]


def _turn(angle: int, goal: int) -> tuple[int, int]:
    """The angle after a tick of turning, and how far it still is from the goal."""
    gap = (goal - angle + TURN // 2) % TURN - TURN // 2
    step = min(max(gap, -TURN_RATE), TURN_RATE)
    return (angle + step) % TURN, abs(gap - step)


def _bearing(start: Point, goal: Point) -> int:
    return round(math.atan2(goal[0] - start[0], goal[1] - start[1]) / math.tau * TURN) % TURN
