"""All of the arena that changes, as a journal stores it."""

from msgspec import Struct

from retinue.agents.alien import PackState
from retinue.agents.alien.formulas import Point
from retinue.scenarios.aliens.shots import Shot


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
    marine: Marine
    pack: PackState
    shots: list[Shot] = []
    marks: list[tuple[int, Point, Point]] = []
    """The tick, source and target of recent hits on the player."""
    keys: list[str] | None = None
    """What a person is holding down, or None while the bot plays."""
    landed: dict[str, int] = {}
    """How many attacks have hurt the player, by the kind of alien."""
