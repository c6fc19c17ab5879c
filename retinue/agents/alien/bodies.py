"""Where each alien is, and how its commands move it."""

from collections.abc import Iterable

from msgspec import Struct

from retinue.agents.alien.formulas import Point, Point3, accelerate, distance, heading, squared_distance, stride
from retinue.agents.alien.rules import AlienKind
from retinue.agents.alien.world import Airspace, World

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
    altitude: int = 0
    """The height of its underside, in a game with an `Airspace`."""
    climb: int = 0
    """A flyer's vertical speed."""
    has_closed_in: bool = False
    """Whether its last move at the player ended within its stopping distance."""

    def face(self, goal: Point) -> None:
        """Turn towards a point."""
        if goal != self.at:
            self.angle = heading(goal[0] - self.at[0], goal[1] - self.at[1])


def centre_of(body: Body, kind: AlienKind) -> Point3:
    return *body.at, body.altitude + kind.height // 2


class Mover:
    """Moves bodies for one tick. Walls and living aliens block them."""

    def __init__(self, world: World, airspace: Airspace, kinds: dict[str, AlienKind], bodies: Iterable[Body]) -> None:
        self._world, self._airspace, self._kinds = world, airspace, kinds
        self._buckets: dict[Point, list[Body]] = {}
        for body in bodies:
            if body.alive:
                self._buckets.setdefault(_bucket(body.at), []).append(body)

    def close_in(self, body: Body, goal: Point, length: int, stop: int) -> bool:
        """Move straight at a goal, stopping short of it. Returns whether the body has come to that stop."""
        to_go = distance(body.at, goal) - stop
        if to_go <= 0 or length == 0:
            return to_go <= 0
        kind, (dx, dz) = self._kinds[body.kind], stride(body.at, goal, min(length, to_go))
        unhindered = (body.at[0] + dx, body.at[1] + dz)
        end = (self._airspace.fly if kind.flies else self._world.slide)(body.at, (dx, dz), kind.radius)
        if not self._is_blocked(body, end, kind.radius):
            self._place(body, end)
        return to_go <= length and body.at == unhindered

    def climb(self, body: Body, goal: int) -> None:
        """Move a flyer's centre towards a height, between the floor and the ceiling."""
        if (kind := self._kinds[body.kind]).flies:
            floor, ceiling = self._airspace.floor_and_ceiling(body.at)
            climb = accelerate(body.climb, centre_of(body, kind)[2], goal)
            unbounded = body.altitude + climb
            body.altitude = max(min(unbounded, ceiling - kind.height), floor)
            body.climb = climb if body.altitude == unbounded else 0

    def prowl(self, body: Body, length: int) -> str | None:
        """Follow the route to the body's target. Returns why the walk is over, once it is."""
        world, flies = self._world, self._kinds[body.kind].flies
        if flies:
            self.climb(body, self._airspace.cruising_height(world.point_at(body.at) if body.hop is None else body.hop))
        if _is_bored(body):
            return "bored"
        if length == 0:
            return None
        if body.hop is None:
            here, routes = world.point_at(body.at), self._airspace.flying_routes if flies else world.routes
            if (hop := here if here == body.target else routes[here][body.target]) is None:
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

    def _place(self, body: Body, at: Point) -> None:
        if _bucket(at) != _bucket(body.at):
            old = self._buckets[_bucket(body.at)]
            old[:] = [other for other in old if other is not body]
            self._buckets.setdefault(_bucket(at), []).append(body)
        body.at = at
        if not self._kinds[body.kind].flies:
            body.altitude = self._airspace.floor_and_ceiling(at)[0]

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
