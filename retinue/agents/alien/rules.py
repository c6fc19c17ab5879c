"""A rule set: the aliens, their bullets and the attack cycle, as a TOML file gives them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from retinue.datafiles import Colour, Count, Entry, NamedTable, Names, Positive, Source, Table

Speed = Annotated[int, Meta(ge=0, le=256)]

RESPONSES = ("charge", "charge to side", "gun")
FOLLOWUPS = ("pause", "approach", "approach to side")


class Attack(Table, frozen=True):
    """The timing, ranges and melee damage that every alien's attack shares."""

    ticks_per_frame: Positive
    frames: Positive
    firing_frame: Positive
    melee_range: Count
    melee_damage: Count
    charge_stop: Count
    approach_stop: Count


class Bullet(NamedTable, frozen=True):
    """A kind of shot. A hitscan one arrives at once; any other is a projectile."""

    damage: Count
    hitscan: bool = False
    speed: Speed = 0
    blast: Count = 0


class AlienKind(NamedTable, frozen=True):
    """A species: its health, its speeds, and how it responds to the player and follows up."""

    hp: Positive
    reaction: Count
    prowl_speed: Speed
    response: str
    response_speed: Speed = 0
    bullet: str | None = None
    followup: str = "pause"
    followup_speed: Speed = 0
    followup_timeout: Count = 0
    girth: Annotated[int, Meta(ge=0, le=2)] = 0
    hurt_frames: Positive = 2
    death_frames: Positive = 6
    splits_into: Annotated[tuple[str, ...], Meta(max_length=10)] = ()
    colour: Colour = "#e8e6df"

    @property
    def radius(self) -> int:
        """Also its margin from walls."""
        return 40 << self.girth


class _File(Table, frozen=True):
    player_bullet: str
    attack: Attack
    bullet: list[Bullet]
    alien: Annotated[list[AlienKind], Meta(min_length=1, max_length=1000)]
    sight_cap: Positive | None = None


@dataclass(frozen=True)
class Rules:
    """A rule set, as `load_rules` gives it. Bullets and aliens are by name."""

    attack: Attack
    bullets: dict[str, Bullet]
    aliens: dict[str, AlienKind]
    player_bullet: Bullet
    sight_cap: int | None


def load_rules(file: Source | str | Path | None = None) -> Rules:
    """The rule set in a file; with none, `port`."""
    source = Source.shipped(__package__, "port.toml") if file is None else file
    source = source if isinstance(source, Source) else Source.read(source)
    parsed = source.parse(_File)
    if parsed.attack.firing_frame >= parsed.attack.frames:
        raise source.entry("attack").mistake("firing_frame", f"it must be below frames, {parsed.attack.frames}")
    bullet_names, listed_bullets = source.named("bullet", parsed.bullet)
    for entry, bullet in listed_bullets:
        if not bullet.hitscan and not bullet.speed:
            raise entry.mistake("speed", "a projectile needs one; or set hitscan = true")
    alien_names, listed_aliens = source.named("alien", parsed.alien)
    aliens = {alien.name: _linked(alien, entry, bullet_names, alien_names) for entry, alien in listed_aliens}
    bullets = {bullet.name: bullet for bullet in parsed.bullet}
    top = Entry(source.name)
    if (player_bullet := bullets[top.pick("player_bullet", parsed.player_bullet, bullet_names)]).hitscan:
        raise top.mistake("player_bullet", "it must be a projectile")
    return Rules(parsed.attack, bullets, aliens, player_bullet, parsed.sight_cap)


def _linked(alien: AlienKind, entry: Entry, bullets: Names, aliens: Names) -> AlienKind:
    response = entry.pick("response", alien.response, Names(RESPONSES))
    if (response == "gun") != (alien.bullet is not None):
        raise entry.mistake("bullet", 'an alien has a bullet if its response is "gun", and only then')
    if response != "gun" and not alien.response_speed:
        raise entry.mistake("response_speed", "an alien that charges needs one")
    return replace(
        alien,
        response=response,
        followup=entry.pick("followup", alien.followup, Names(FOLLOWUPS)),
        bullet=None if alien.bullet is None else entry.pick("bullet", alien.bullet, bullets),
        splits_into=tuple(entry.pick("splits_into", name, aliens) for name in alien.splits_into),
    )
