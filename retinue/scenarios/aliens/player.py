"""The player: what a person's keys ask of it, and what comes of that or of the bot's wishes."""

from typing import NamedTuple

from retinue.agents.alien.formulas import TURN, UNIT, Point, distance, divide, forward, squared_distance, stride
from retinue.scenarios.aliens.arena import PLAYER_RADIUS, Arena
from retinue.scenarios.aliens.shots import PLAYER_CENTRE, Shot, passes

KEYS = "w, s: walk    a, d: turn    z, c: sidestep    f: fire    b: back to the bot"
CONTROLS = frozenset("wsadzcf")
SPEED, TURN_RATE = 14, 110
TICKS_PER_SHOT = 5
_AIM_ASSIST = 80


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
    return divide((arena.centre_of(nearest)[2] - PLAYER_CENTRE) * UNIT, distance(at, nearest.at))


def _is_in_the_way(arena: Arena, end: Point) -> bool:
    return any(
        (gap := squared_distance(end, body.at)) < arena.rules.aliens[body.kind].radius ** 2
        and gap < squared_distance(arena.state.marine.at, body.at)
        for body in arena.state.pack.bodies.values()
        if body.alive
    )
