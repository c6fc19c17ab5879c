"""The arena as the aliens' `World`: the level, the player and the shots in flight."""

from collections.abc import Callable

from msgspec import Struct

from retinue.agents.alien import Bullet, Pack, PackState, Player, Rules
from retinue.agents.alien.formulas import Point, blast_damage, distance, squared_distance, stride
from retinue.scenarios.aliens.level import Level

PLAYER_RADIUS = 40
HEALTH, SHIELD = 200, 50
_KNOCKBACK = 4
"""Units a tick for each point of damage. It halves in every tick."""
_ALIEN_SHOTS = 20
_DARK = 24


class Marine(Struct):
    at: Point
    angle: int = 0
    velocity: Point = (0, 0)
    push: Point = (0, 0)
    health: int = HEALTH
    shield: int = SHIELD
    loaded_at: int = 0
    hurt_at: int = -99
    hits: int = 0
    """Shots of the player's that have landed."""


class Shot(Struct, array_like=True, gc=False):
    bullet: str
    at: Point
    velocity: Point
    by_player: bool


class ArenaState(Struct):
    marine: Marine
    pack: PackState
    shots: list[Shot] = []
    marks: list[tuple[int, Point, Point]] = []
    """The tick, source and target of recent hits on the player."""
    keys: list[str] | None = None
    """What a person is holding down, or None while the bot plays."""


class Arena:
    def __init__(self, level: Level, rules: Rules, state: ArenaState, tell: Callable[[str], None]) -> None:
        self.level, self.rules, self.state, self._tell = level, rules, state, tell
        self.points, self.routes = level.points, level.routes
        self.point_at, self.may_see, self.sees, self.slide = level.point_at, level.may_see, level.sees, level.slide
        self.pack = Pack(rules, self, state.pack)  # type: ignore[arg-type]

    def darkness(self, zone: int) -> int:
        return _DARK if zone < self.level.rooms and zone % 4 == 3 else 0

    def player(self) -> Player:
        marine = self.state.marine
        return Player(marine.at, marine.angle, marine.velocity, self.darkness(self.point_at(marine.at)))

    def hurt_player(self, damage: int, source: Point) -> None:
        marine, tick = self.state.marine, self.state.pack.tick
        absorbed = min(marine.shield, damage)
        if absorbed and absorbed == marine.shield:
            self._tell("the player's shield is down")
        marine.shield -= absorbed
        marine.health, marine.hurt_at = max(marine.health - damage + absorbed, 0), tick
        dx, dz = stride(source, marine.at, min(damage * _KNOCKBACK, 256))
        marine.push = (marine.push[0] + dx, marine.push[1] + dz)
        self.state.marks = [*(mark for mark in self.state.marks if tick - mark[0] < 8), (tick, source, marine.at)]

    def spawn_projectile(self, bullet: Bullet, start: Point, aim: Point, by_player: bool = False) -> None:
        velocity = stride(start, aim, bullet.speed)
        if velocity != (0, 0) and (by_player or sum(not shot.by_player for shot in self.state.shots) < _ALIEN_SHOTS):
            self.state.shots.append(Shot(bullet.name, start, velocity, by_player))

    def fly_shots(self) -> None:
        self.state.shots = [shot for shot in self.state.shots if self._flies_on(shot)]

    def _flies_on(self, shot: Shot) -> bool:
        """Aliens' shots pass through aliens."""
        bullet, marine = self.rules.bullets[shot.bullet], self.state.marine
        end = (shot.at[0] + shot.velocity[0], shot.at[1] + shot.velocity[1])
        if self.level.is_clear(shot.at, end):
            if shot.by_player and (victim := self._alien_in_path(shot.at, end)) is not None:
                self.pack.hit(victim, bullet.damage)
                marine.hits += 1
            elif not shot.by_player and _passes(shot.at, end, marine.at, PLAYER_RADIUS):
                self.hurt_player(bullet.damage, shot.at)
            else:
                shot.at = end
                return True
        if bullet.blast:
            self._explode(shot.at, bullet.blast)
        return False

    def _alien_in_path(self, start: Point, end: Point) -> str | None:
        for name, body in self.state.pack.bodies.items():
            near = abs(body.at[0] - start[0]) < 420 and abs(body.at[1] - start[1]) < 420
            if near and body.alive and _passes(start, end, body.at, self.rules.aliens[body.kind].radius):
                return name
        return None

    def _explode(self, at: Point, force: int) -> None:
        def damage_at(victim: Point) -> int:
            damage = blast_damage(force, distance(at, victim))
            return damage if damage and self.level.is_clear(at, victim) else 0

        if damage := damage_at(self.state.marine.at):
            self.hurt_player(damage, at)
        for name, body in self.state.pack.bodies.items():
            if body.alive:
                self.pack.hit(name, damage_at(body.at))


def _passes(start: Point, end: Point, centre: Point, radius: int) -> bool:
    """Whether the segment comes within `radius` of `centre`."""
    dx, dz, cx, cz = end[0] - start[0], end[1] - start[1], centre[0] - start[0], centre[1] - start[1]
    along, length = dx * cx + dz * cz, dx * dx + dz * dz
    if not 0 < along < length:
        return squared_distance(start if along <= 0 else end, centre) <= radius * radius
    return (dx * cz - dz * cx) ** 2 <= radius * radius * length
