"""All that the aliens need from a game's level."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from retinue.agents.alien.formulas import Point
from retinue.agents.alien.rules import Bullet


class Player(NamedTuple):
    """What the aliens can know of the player."""

    at: Point
    angle: int
    velocity: Point
    """Its displacement in the last tick."""
    darkness: int
    """Of its zone, from 0 (always seen) to 32 (never)."""


class World(Protocol):
    """The level, as a `Pack` needs it. Your game provides one."""

    points: Sequence[Point]
    """The control points."""
    routes: Sequence[Sequence[int | None]]
    """`routes[here][there]` is the next control point on the way, or None."""

    def player(self) -> Player:
        """The player as of this tick."""

    def point_at(self, at: Point) -> int:
        """The control point to which a position belongs."""

    def may_see(self, at: Point, other: Point) -> bool:
        """Whether the one's zone is potentially visible from the other's. This is what wakes an alien."""

    def sees(self, at: Point, other: Point) -> bool:
        """Whether nothing blocks the line of sight between two positions."""

    def slide(self, at: Point, move: Point, margin: int) -> Point:
        """Where a move ends, given the walls."""

    def hurt_player(self, damage: int, source: Point) -> None:
        """Deal damage that comes from the position `source`."""

    def spawn_projectile(self, bullet: Bullet, start: Point, aim: Point) -> None:
        """Launch a bullet from `start` towards `aim`."""
