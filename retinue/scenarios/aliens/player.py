"""The player: what the bot or a person wants to do in a tick, and what comes of it."""

import math
from typing import NamedTuple

from retinue.agents.alien.formulas import TURN, Point, distance, divide, forward, squared_distance, stride
from retinue.scenarios.aliens.arena import PLAYER_RADIUS, Arena

KEYS = "w, s: walk    a, d: turn    z, c: sidestep    f: fire    b: back to the bot"
CONTROLS = frozenset("wsadzcf")
_SPEED, _TURN_RATE, _RELOAD = 14, 110, 5


class Intent(NamedTuple):
    move: Point
    angle: int
    fire: bool


def by_keyboard(arena: Arena, keys: list[str]) -> Intent:
    """The map is drawn with z down, so a turn to the player's left raises the angle."""
    angle = (arena.state.marine.angle + _TURN_RATE * (("a" in keys) - ("d" in keys))) % TURN
    (x, z), ahead, left = forward(angle), ("w" in keys) - ("s" in keys), ("z" in keys) - ("c" in keys)
    return Intent(stride((0, 0), (x * ahead + z * left, z * ahead - x * left), _SPEED), angle, "f" in keys)


def by_bot(arena: Arena) -> Intent:
    """Fight the nearest alien in sight, sidestepping; with none, walk toward the nearest of all."""
    marine, level = arena.state.marine, arena.level
    living = [body.at for body in arena.state.pack.bodies.values() if body.alive]
    if not living:
        return Intent((0, 0), marine.angle, False)
    nearest = sorted(living, key=lambda at: squared_distance(at, marine.at))
    foe = next((at for at in nearest[:6] if distance(at, marine.at) < 1100 and level.sees(marine.at, at)), None)
    if foe is None:
        here, there = level.point_at(marine.at), level.point_at(nearest[0])
        goal = nearest[0] if here == there else level.points[level.routes[here][there]]
        return Intent(stride(marine.at, goal, _SPEED), _bearing(marine.at, goal), False)
    x, z = stride(marine.at, foe, _SPEED)
    side, span = (1 if arena.state.pack.tick // 45 % 2 else -1), distance(marine.at, foe)
    advance = (span > 600) - (span < 350)
    return Intent(
        (divide(x * advance + z * side, 2), divide(z * advance - x * side, 2)), _bearing(marine.at, foe), True
    )


def carry_out(arena: Arena, intent: Intent) -> None:
    marine, tick = arena.state.marine, arena.state.pack.tick
    move = (intent.move[0] + marine.push[0], intent.move[1] + marine.push[1])
    end = arena.level.slide(marine.at, move, PLAYER_RADIUS)
    if _is_in_the_way(arena, end):
        end = marine.at
    marine.velocity, marine.at, marine.angle = (end[0] - marine.at[0], end[1] - marine.at[1]), end, intent.angle
    marine.push = (divide(marine.push[0], 2), divide(marine.push[1], 2))
    if intent.fire and tick >= marine.loaded_at:
        marine.loaded_at = tick + _RELOAD
        x, z = forward(marine.angle)
        arena.spawn_projectile(arena.rules.player_bullet, end, (end[0] + x, end[1] + z), by_player=True)
        arena.pack.make_noise()


def _is_in_the_way(arena: Arena, end: Point) -> bool:
    return any(
        (gap := squared_distance(end, body.at)) < arena.rules.aliens[body.kind].radius ** 2
        and gap < squared_distance(arena.state.marine.at, body.at)
        for body in arena.state.pack.bodies.values()
        if body.alive
    )


def _bearing(start: Point, goal: Point) -> int:
    return round(math.atan2(goal[0] - start[0], goal[1] - start[1]) / math.tau * TURN) % TURN
