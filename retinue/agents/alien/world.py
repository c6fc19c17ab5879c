"""All that the aliens need from a game's level."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from retinue.agents.alien.formulas import Point, Point3
from retinue.agents.alien.rules import Bullet


class Player(NamedTuple):
    """What the aliens can know of the player."""

    at: Point
    angle: int
    velocity: Point
    """Its displacement in the last tick."""
    darkness: int
    """Of its zone, from 0 (always seen) to 32 (never)."""
    altitude: int = 0
    """The height of its centre, in a game with an `Airspace`."""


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


class Airspace(Protocol):
    """The level's third dimension, for a game that has one. Heights are in ground units, and grow upward."""

    flying_routes: Sequence[Sequence[int | None]]
    """As `World.routes`, for aliens that fly."""

    def cruising_height(self, point: int) -> int:
        """The height at which a flyer makes for a control point."""

    def floor_and_ceiling(self, at: Point) -> tuple[int, int]:
        """Their heights at a position."""

    def fly(self, at: Point, move: Point, margin: int) -> Point:
        """As `World.slide`, for aliens that fly."""

    def launch(self, bullet: Bullet, start: Point3, aim: Point3) -> None:
        """Launch a bullet from one (x, z, height) towards another. It takes the place of `World.spawn_projectile`."""

    def scatter(self, bullet: Bullet, start: Point3) -> None:
        """Throw out the fragments of an alien that has died. They hit nobody, but explode if the bullet does."""


class FlatAirspace(Airspace):
    """Stands in where a game has no heights: flyers go where walkers do, and the dead leave no fragments."""

    def __init__(self, world: World) -> None:
        self._world = world

    @cached_property
    def flying_routes(self) -> Sequence[Sequence[int | None]]:  # type: ignore[override]
        """Read late, because a world may make its pack before its routes."""
        return self._world.routes

    def cruising_height(self, point: int) -> int:
        return 0

    def floor_and_ceiling(self, at: Point) -> tuple[int, int]:
        return 0, 0

    def fly(self, at: Point, move: Point, margin: int) -> Point:
        return self._world.slide(at, move, margin)

    def launch(self, bullet: Bullet, start: Point3, aim: Point3) -> None:
        self._world.spawn_projectile(bullet, start[:2], aim[:2])

    def scatter(self, bullet: Bullet, start: Point3) -> None:
        pass
