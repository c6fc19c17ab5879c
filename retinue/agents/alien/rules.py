"""A rule set: the aliens, their bullets and the attack cycle, as a TOML file gives them."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from retinue import DefinitionError
from retinue.datafiles import Colour, Count, Entry, NamedTable, Names, Positive, Source, Table

Speed = Annotated[int, Meta(ge=0, le=256)]

RULE_SETS = ("port", "amiga")
RESPONSES = ("charge", "charge to side", "gun")
FOLLOWUPS = ("pause", "approach", "approach to side")


class Attack(Table, frozen=True):
    """How every alien attacks, and what a hit does to its attack."""

    ticks_per_frame: Positive = 5
    frames: Positive = 8
    firing_frame: Positive = 4
    melee_range: Count | None = None
    """With none, a bite lands once the charge has come to its stop."""
    melee_damage: Count = 2
    charge_stop: Count = 160
    approach_stop: Count = 160
    needs_sight: bool = True
    """If not, a bite or a projectile still comes in the tick in which the alien loses sight of the player."""
    restarts_on_hit: bool = True
    stagger_cooldown: Count = 0
    """Ticks from one stagger until a hit can cause another."""


class Bullet(NamedTable, frozen=True):
    """A kind of shot. A hitscan one arrives at once; any other is a projectile."""

    damage: Count
    hitscan: bool = False
    speed: Speed = 0
    blast: Count = 0
    gravity: Count = 0
    """The downward speed that it gains in each tick, in 128ths of a unit."""
    bounces: bool = False
    lifetime: Positive | None = None


class PlayerRules(Table, frozen=True):
    """The player that suits a rule set's scale of damage. The arena reads it, and the aliens do not."""

    health: Positive = 200
    shield: Count = 50
    knockback: Annotated[float, Meta(ge=0, le=256)] = 4
    """The speed of the push from each point of damage."""
    clip: Positive = 1
    """How many shots it fires before it must reload."""
    reload: Positive = 5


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
    attack_frames: Positive | None = None
    firing_frames: Annotated[tuple[Positive, ...], Meta(max_length=100)] = ()
    """With `attack_frames`, its own cycle in place of the one in `Attack`."""
    frames_per_stride: Positive = 1
    flies: bool = False
    height: Positive = 128
    muzzle_up: Count = 0
    muzzle_right: Count = 0
    fragments: str | None = None
    """The bullet that it throws out when it dies."""
    leaves_corpse: bool = False
    boss: bool = False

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
    player: PlayerRules = PlayerRules()


@dataclass(frozen=True)
class Rules:
    """A rule set, as `load_rules` gives it. Bullets and aliens are by name."""

    attack: Attack
    bullets: dict[str, Bullet]
    aliens: dict[str, AlienKind]
    player_bullet: Bullet
    sight_cap: int | None
    player: PlayerRules = field(default_factory=PlayerRules)


def read_rules(file: str | Path) -> Source:
    """The text of a file, or else of the shipped rule set with that name."""
    path = Path(file)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return Source.read(path)
    if (name := Names(RULE_SETS).find(path.name)) is None:
        raise DefinitionError(f"{file}: it is neither a file nor a rule set, which are {' and '.join(RULE_SETS)}")
    return Source.shipped(__package__, f"{name}.toml")


def load_rules(file: Source | str | Path | None = None) -> Rules:
    """The rule set in a file, or the one named "port" or "amiga". The default is `port`."""
    source = Source.shipped(__package__, "port.toml") if file is None else file
    source = source if isinstance(source, Source) else read_rules(source)
    parsed = source.parse(_File)
    if parsed.attack.firing_frame >= parsed.attack.frames:
        raise source.entry("attack").mistake("firing_frame", f"it must be below frames, {parsed.attack.frames}")
    bullet_names, listed_bullets = source.named("bullet", parsed.bullet)
    bullets = {bullet.name: bullet for bullet in parsed.bullet}
    for entry, bullet in listed_bullets:
        if not bullet.hitscan and not bullet.speed:
            raise entry.mistake("speed", "a projectile needs one; or set hitscan = true")
        if bullet.bounces and bullet.lifetime is None:
            raise entry.mistake("lifetime", "a bullet that bounces needs one")
    alien_names, listed_aliens = source.named("alien", parsed.alien)
    aliens = {alien.name: _linked(alien, entry, bullet_names, alien_names) for entry, alien in listed_aliens}
    for entry, alien in listed_aliens:
        if (fragments := aliens[alien.name].fragments) is not None and bullets[fragments].hitscan:
            raise entry.mistake("fragments", "it must be a projectile")
    top = Entry(source.name)
    if (player_bullet := bullets[top.pick("player_bullet", parsed.player_bullet, bullet_names)]).hitscan:
        raise top.mistake("player_bullet", "it must be a projectile")
    return Rules(parsed.attack, bullets, aliens, player_bullet, parsed.sight_cap, parsed.player)


def _linked(alien: AlienKind, entry: Entry, bullets: Names, aliens: Names) -> AlienKind:
    response = entry.pick("response", alien.response, Names(RESPONSES))
    if (response == "gun") != (alien.bullet is not None):
        raise entry.mistake("bullet", 'an alien has a bullet if its response is "gun", and only then')
    if response != "gun" and not alien.response_speed:
        raise entry.mistake("response_speed", "an alien that charges needs one")
    _check_cycle(alien, entry)
    return replace(
        alien,
        response=response,
        followup=entry.pick("followup", alien.followup, Names(FOLLOWUPS)),
        bullet=None if alien.bullet is None else entry.pick("bullet", alien.bullet, bullets),
        splits_into=tuple(entry.pick("splits_into", name, aliens) for name in alien.splits_into),
        fragments=None if alien.fragments is None else entry.pick("fragments", alien.fragments, bullets),
    )


def _check_cycle(alien: AlienKind, entry: Entry) -> None:
    length, firing = alien.attack_frames, alien.firing_frames
    if (length is None) != (not firing):
        raise entry.mistake("firing_frames", "give both it and attack_frames, or neither")
    if length is not None and any(earlier >= later for earlier, later in pairwise([*firing, length + 1])):
        raise entry.mistake("firing_frames", f"they must rise, and go no higher than attack_frames, {length}")
