"""The arena: who is in it, how their shots fly, fall and bounce, and what harm those do."""

from collections.abc import Callable

from msgspec import Struct

from retinue import Command
from retinue.agents.alien import Body, Bullet, Pack, PackState, Player, Rules
from retinue.agents.alien.bodies import centre_of
from retinue.agents.alien.formulas import (
    TURN,
    Point,
    Point3,
    blast_damage,
    distance,
    divide,
    forward,
    squared_distance,
    stride,
)
from retinue.scenarios.aliens.level import CEILING, Level

PLAYER_CENTRE = 80
"""Its height above the floor."""
_FINE = 128
"""A shot's height and climb are in these parts of a unit, as a bullet's gravity is."""
PLAYER_RADIUS = 40
_PLAYER_HALF_HEIGHT = 50
_SHOT_HALF_HEIGHT = 20
_ALIEN_SHOTS = 20
"""In flight at once, fragments included."""
_FRAGMENTS = 8
_CRUISING_HEIGHT = 300
_DARK = 24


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


class Marine(Struct):
    at: Point
    health: int
    shield: int
    angle: int = 0
    velocity: Point = (0, 0)
    push: Point = (0, 0)
    loaded_at: int = 0
    hurt_at: int = -99
    hits: int = 0
    """Shots of the player's that have landed."""
    fired: int = 0
    foe: str | None = None
    """The alien that the bot is fighting."""


class ArenaState(Struct):
    """All of the arena that changes, as a journal stores it."""

    marine: Marine
    pack: PackState
    shots: list[Shot] = []
    marks: list[tuple[int, Point, Point]] = []
    """The tick, source and target of recent hits on the player."""
    keys: list[str] | None = None
    """What a person is holding down, or None while the bot plays."""
    landed: dict[str, int] = {}
    """How many attacks have hurt the player, by the kind of alien."""


class Arena:
    """The aliens' `World` and `Airspace`."""

    def __init__(self, level: Level, rules: Rules, state: ArenaState, tell: Callable[[str], None]) -> None:
        self.level, self.rules, self.state, self._tell = level, rules, state, tell
        self.points, self.routes, self.flying_routes = level.points, level.routes, level.flying_routes
        self.point_at, self.may_see, self.sees = level.point_at, level.may_see, level.sees
        self.slide, self.fly = level.slide, level.fly
        self.pack = Pack(rules, self, state.pack, airspace=self)  # type: ignore[arg-type]
        self._attacker = ""
        """The kind of alien whose command is being carried out."""

    def obey(self, command: Command) -> None:
        if (body := self.state.pack.bodies.get(command.npc)) is not None:
            self._attacker = body.kind
        self.pack.obey(command)

    def living(self) -> dict[str, Body]:
        return {name: body for name, body in self.state.pack.bodies.items() if body.alive}

    def darkness(self, zone: int) -> int:
        return _DARK if zone < self.level.rooms and zone % 4 == 3 else 0

    def player(self) -> Player:
        marine = self.state.marine
        return Player(marine.at, marine.angle, marine.velocity, self.darkness(self.point_at(marine.at)), PLAYER_CENTRE)

    def cruising_height(self, point: int) -> int:
        return _CRUISING_HEIGHT

    def floor_and_ceiling(self, at: Point) -> tuple[int, int]:
        return 0, CEILING

    def hurt_player(self, damage: int, source: Point) -> None:
        self._wound(damage, source, self._attacker)

    def spawn_projectile(self, bullet: Bullet, start: Point, aim: Point) -> None:
        self.launch(bullet, (*start, PLAYER_CENTRE), (*aim, PLAYER_CENTRE))

    def launch(self, bullet: Bullet, start: Point3, aim: Point3) -> None:
        shot = Shot.aimed(bullet, start, aim)
        shot.shooter = self._attacker
        self._add_alien_shot(shot)

    def scatter(self, bullet: Bullet, start: Point3) -> None:
        for number in range(_FRAGMENTS):
            x, z = forward(number * TURN // _FRAGMENTS)
            fragment = Shot.aimed(bullet, start, (start[0] + x, start[1] + z, start[2]))
            fragment.is_fragment = True
            self._add_alien_shot(fragment)

    def fly_shots(self) -> None:
        self.state.shots = [shot for shot in self.state.shots if self._flies_on(shot)]

    def _add_alien_shot(self, shot: Shot) -> None:
        if sum(not other.by_player for other in self.state.shots) < _ALIEN_SHOTS:
            self.state.shots.append(shot)

    def _flies_on(self, shot: Shot) -> bool:
        bullet, start = self.rules.bullets[shot.bullet], shot.position
        is_in_flight = shot.fly(bullet, self.level)
        strike = self._strike_alien if shot.by_player else self._strike_player
        has_struck = not shot.is_fragment and strike(shot, start, bullet.damage)
        if is_in_flight and not has_struck:
            return True
        if bullet.blast:
            self._explode(shot.at, bullet.blast, "" if has_struck else shot.shooter)  # so that a rocket counts once
        return False

    def _strike_player(self, shot: Shot, start: Point3, damage: int) -> bool:
        centre = (*self.state.marine.at, PLAYER_CENTRE)
        if has_struck := strikes(start, shot.position, centre, PLAYER_RADIUS, _PLAYER_HALF_HEIGHT):
            self._wound(damage, start[:2], shot.shooter)
        return has_struck

    def _strike_alien(self, shot: Shot, start: Point3, damage: int) -> bool:
        for name, body in self.state.pack.bodies.items():
            if body.alive and abs(body.at[0] - start[0]) < 420 and abs(body.at[1] - start[1]) < 420:
                kind = self.rules.aliens[body.kind]
                half_height = kind.height // 2 + _SHOT_HALF_HEIGHT
                if strikes(start, shot.position, centre_of(body, kind), kind.radius, half_height):
                    self.pack.hit(name, damage)
                    self.state.marine.hits += 1
                    return True
        return False

    def _explode(self, at: Point, force: int, attacker: str) -> None:
        def damage_at(victim: Point) -> int:
            damage = blast_damage(force, distance(at, victim))
            return damage if damage and self.level.is_clear(at, victim) else 0

        self._wound(damage_at(self.state.marine.at), at, attacker)
        for name, body in self.living().items():
            self.pack.hit(name, damage_at(body.at))

    def _wound(self, damage: int, source: Point, attacker: str) -> None:
        state, marine, tick = self.state, self.state.marine, self.state.pack.tick
        if not damage:
            return
        if attacker:
            if attacker not in state.landed:
                self._tell(f"the player takes a first hit from {attacker}")
            state.landed[attacker] = state.landed.get(attacker, 0) + 1
        absorbed = min(marine.shield, damage)
        if absorbed and absorbed == marine.shield:
            self._tell("the player's shield is down")
        marine.shield -= absorbed
        marine.health, marine.hurt_at = max(marine.health - damage + absorbed, 0), tick
        dx, dz = stride(source, marine.at, min(int(damage * self.rules.player.knockback), 256))
        marine.push = (marine.push[0] + dx, marine.push[1] + dz)
        state.marks = [*(mark for mark in state.marks if tick - mark[0] < 8), (tick, source, marine.at)]
