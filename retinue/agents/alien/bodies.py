"""Where each alien is, and how its commands move it."""

from collections.abc import Iterable

from msgspec import Struct

from retinue.agents.alien.formulas import Point, distance, heading, squared_distance, stride
from retinue.agents.alien.rules import AlienKind
from retinue.agents.alien.world import World

ARRIVAL = 40
_BUCKET = 320
"""The widest gap at which two bodies can touch."""


class Body(Struct, array_like=True, gc=False):
    """One alien in the world: where it is, and the command that it is carrying out."""

    kind: str
    number: int
    at: Point
    angle: int
    team: int = -1
    """Negative for none."""
    awake: bool = False
    alive: bool = True
    command: str | None = None
    doing: str | None = None
    began: int = 0
    target: int = 0
    hop: int | None = None
    anchor: Point = (0, 0)
    boredom: int = 100
    hits: int = 0
    """Damage that its mind has yet to hear of."""

    def face(self, goal: Point) -> None:
        """Turn towards a point."""
        if goal != self.at:
            self.angle = heading(goal[0] - self.at[0], goal[1] - self.at[1])


class Mover:
    """Moves bodies for one tick. Walls and living aliens block them."""

    def __init__(self, world: World, kinds: dict[str, AlienKind], bodies: Iterable[Body]) -> None:
        self._world, self._kinds = world, kinds
        self._buckets: dict[Point, list[Body]] = {}
        for body in bodies:
            if body.alive:
                self._buckets.setdefault(_bucket(body.at), []).append(body)

    def close_in(self, body: Body, goal: Point, length: int, stop: int) -> None:
        if (length := min(length, distance(body.at, goal) - stop)) <= 0:
            return
        radius = self._kinds[body.kind].radius
        end = self._world.slide(body.at, stride(body.at, goal, length), radius)
        if not self._is_blocked(body, end, radius):
            if _bucket(end) != _bucket(body.at):
                old = self._buckets[_bucket(body.at)]
                old[:] = [other for other in old if other is not body]
                self._buckets.setdefault(_bucket(end), []).append(body)
            body.at = end

    def prowl(self, body: Body, length: int) -> str | None:
        """Follow the route to the body's target. Returns why the walk is over, once it is."""
        if _is_bored(body):
            return "bored"
        if length == 0:
            return None
        world = self._world
        if body.hop is None:
            here = world.point_at(body.at)
            if (hop := here if here == body.target else world.routes[here][body.target]) is None:
                return "no route"
            body.hop = hop
        x, z = world.points[body.hop]
        goal = (x + body.number % 17 - 8, z + body.number * 7 % 17 - 8)
        body.face(goal)
        self.close_in(body, goal, length, 0)
        if distance(body.at, goal) > ARRIVAL:
            return None
        arrived, body.hop = body.hop == body.target, None
        return "arrived" if arrived else None

    def _is_blocked(self, body: Body, end: Point, radius: int) -> bool:
        """A move apart is always allowed, so that aliens born on one spot can separate."""
        column, row = _bucket(end)
        for bucket in [(column + across, row + down) for across in (-1, 0, 1) for down in (-1, 0, 1)]:
            for other in self._buckets.get(bucket, ()):
                gap = squared_distance(end, other.at)
                touching = other is not body and gap < (radius + self._kinds[other.kind].radius) ** 2
                if touching and gap < squared_distance(body.at, other.at):
                    return True
        return False


def _bucket(at: Point) -> Point:
    return at[0] // _BUCKET, at[1] // _BUCKET


def _is_bored(body: Body) -> bool:
    if abs(body.at[0] - body.anchor[0]) + abs(body.at[1] - body.anchor[1]) >= 50:
        body.anchor, body.boredom = body.at, 100
        return False
    body.boredom -= 1
    if body.boredom > 0:
        return False
    body.boredom = 50
    return True
