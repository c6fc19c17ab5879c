"""How a projectile flies, falls and bounces, and what lies in its path."""

from msgspec import Struct

from retinue.agents.alien import Bullet
from retinue.agents.alien.formulas import Point, Point3, distance, divide, squared_distance, stride
from retinue.scenarios.aliens.level import CEILING, Level

PLAYER_CENTRE = 80
"""Its height above the floor."""
_FINE = 128
"""A shot's height and climb are in these parts of a unit, as a bullet's gravity is."""


class Shot(Struct, array_like=True, gc=False):
    bullet: str
    at: Point
    velocity: Point
    by_player: bool
    height: int = PLAYER_CENTRE * _FINE
    climb: int = 0
    age: int = 0
    shooter: str = ""
    """The kind of alien that fired it."""
    is_fragment: bool = False

    @classmethod
    def aimed(cls, bullet: Bullet, start: Point3, aim: Point3, by_player: bool = False) -> "Shot":
        """Straight at `aim`, with no allowance for gravity."""
        climb = divide((aim[2] - start[2]) * _FINE * bullet.speed, distance(start[:2], aim[:2]) or 1)
        return cls(bullet.name, start[:2], stride(start[:2], aim[:2], bullet.speed), by_player, start[2] * _FINE, climb)

    @property
    def position(self) -> Point3:
        return *self.at, self.height // _FINE

    def fly(self, bullet: Bullet, level: Level) -> bool:
        """Move on by a tick. Returns whether it is still in flight."""
        self.age += 1
        self.climb -= bullet.gravity
        end, height = (self.at[0] + self.velocity[0], self.at[1] + self.velocity[1]), self.height + self.climb
        self.height = min(max(height, 0), CEILING * _FINE)
        if meets_floor_or_ceiling := self.height != height:
            self.climb = divide(-self.climb, 2) if bullet.gravity else -self.climb
        meets_wall = not level.is_clear(self.at, end)
        if not meets_wall:
            self.at = end
        elif bullet.bounces:
            self._turn_from_wall(end, level)
        if self.age == bullet.lifetime or (self.velocity == (0, 0) and not bullet.gravity):
            return False
        return bullet.bounces or not (meets_wall or meets_floor_or_ceiling)

    def _turn_from_wall(self, end: Point, level: Level) -> None:
        (x, z), (dx, dz) = self.at, self.velocity
        x_is_clear, z_is_clear = level.is_clear(self.at, (end[0], z)), level.is_clear(self.at, (x, end[1]))
        if x_is_clear == z_is_clear:  # a corner
            self.velocity = (-dx, -dz)
        else:
            self.velocity = (dx, -dz) if x_is_clear else (-dx, dz)


def strikes(start: Point3, end: Point3, centre: Point3, radius: int, half_height: int) -> bool:
    """Whether one tick of a shot's flight meets an upright cylinder."""
    is_level = min(start[2], end[2]) - half_height <= centre[2] <= max(start[2], end[2]) + half_height
    return is_level and passes(start[:2], end[:2], centre[:2], radius)


def passes(start: Point, end: Point, centre: Point, radius: int) -> bool:
    """Whether the segment comes within `radius` of `centre`."""
    dx, dz, cx, cz = end[0] - start[0], end[1] - start[1], centre[0] - start[0], centre[1] - start[1]
    along, length = dx * cx + dz * cz, dx * dx + dz * dz
    if not 0 < along < length:
        return squared_distance(start if along <= 0 else end, centre) <= radius * radius
    return (dx * cz - dz * cx) ** 2 <= radius * radius * length
