"""The aliens' arithmetic, all in integers. Angle 0 faces +z, and a quarter turn faces +x."""

import math
from typing import TypeAlias

Point: TypeAlias = tuple[int, int]
Point3: TypeAlias = tuple[int, int, int]
"""x, z, and a height that grows upward."""

TURN = 8192
UNIT = 32767
ROLLS = 32768
DARKNESS_ROLLS = 32
_SINES = tuple(round(UNIT * math.sin(math.tau * entry / 4096)) for entry in range(4096))


def forward(angle: int) -> Point:
    entry = angle % TURN // 2
    return _SINES[entry], _SINES[(entry + 1024) % 4096]


def in_front(dx: int, dz: int, angle: int) -> bool:
    """Strict: what is exactly abeam is not in front."""
    sine, cosine = forward(angle)
    return dx * sine + dz * cosine > 0


def heading(dx: int, dz: int) -> int:
    """The nearest of the eight facings, which lie at 22.5 degrees and every 45 from there."""
    quarter = 0
    while not (dx >= 0 and dz > 0) and quarter < 3:
        dx, dz, quarter = -dz, dx, quarter + 1
    return 512 + 2048 * quarter + 1024 * (dx >= dz)


def distance(a: Point, b: Point) -> int:
    return math.isqrt(squared_distance(a, b))


def squared_distance(a: Point, b: Point) -> int:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2


def divide(numerator: int, denominator: int) -> int:
    """Toward zero."""
    return numerator // denominator if numerator >= 0 else -(-numerator // denominator)


def stride(start: Point, goal: Point, length: int) -> Point:
    """A move of `length` along the line to `goal`."""
    span = distance(start, goal) or 1
    return divide((goal[0] - start[0]) * length, span), divide((goal[1] - start[1]) * length, span)


def is_dead(total_damage: int, hp: int) -> bool:
    return total_damage >> 2 >= hp


def sees_through(darkness: int, roll: int) -> bool:
    return roll >= darkness


def hitscan_hits(roll: int, distance_squared: int) -> bool:
    return roll * 256 > distance_squared


def flank(alien: Point, player: Point, player_angle: int) -> Point:
    """Where to aim so as to swing round the side of the player that the alien is already on."""
    dx, dz = alien[0] - player[0], alien[1] - player[1]
    sine, cosine = forward(player_angle)
    side = -1 if dx * cosine - dz * sine >= 0 else 1
    return player[0] - side * divide(dz, 2), player[1] + side * divide(dx, 2)


def lead(shooter: Point, player: Point, velocity: Point, speed: int) -> Point:
    """Where the player will be after the flight time to where the player is."""
    span = distance(shooter, player)
    x, z = (at + (divide(16 * pace * span, speed) >> 4) for at, pace in zip(player, velocity, strict=True))
    return x, z


def accelerate(climb: int, height: int, goal: int) -> int:
    """A flyer's next vertical speed. Nothing damps it, so the flyer bobs about its goal."""
    return min(climb + 2, 32) if height < goal else max(climb - 2, -32)


def blast_damage(force: int, span: int) -> int:
    falloff = max(0, (span >> 3) - 4)
    return 0 if falloff > 64 else min(force, force * (64 - falloff) >> 5)
