"""The bot that plays when no person does. It turns no faster than a person can, and fights one alien at a time."""

import math

from retinue.agents.alien import Body
from retinue.agents.alien.formulas import TURN, Point, distance, divide, squared_distance, stride
from retinue.scenarios.aliens.arena import Arena
from retinue.scenarios.aliens.player import SPEED, TURN_RATE, Intent

_SIGHT = 1100
_TOO_FAR, _TOO_NEAR = 600, 350
_ARMS_LENGTH = 160
_NOTICED = 6
"""How many of the nearest aliens it chooses among."""
_TICKS_PER_SIDESTEP = 45
_ON_TARGET = TURN // 64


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
