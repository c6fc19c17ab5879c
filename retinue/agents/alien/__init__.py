"""Aliens that react and do not plan, after those of Alien Breed 3D II."""

from retinue.agents.alien.bodies import Body
from retinue.agents.alien.brain import build_alien
from retinue.agents.alien.pack import Pack, PackState
from retinue.agents.alien.rules import AlienKind, Attack, Bullet, PlayerRules, Rules, load_rules
from retinue.agents.alien.world import Airspace, Player, World

__all__ = [
    "Airspace",
    "AlienKind",
    "Attack",
    "Body",
    "Bullet",
    "Pack",
    "PackState",
    "Player",
    "PlayerRules",
    "Rules",
    "World",
    "build_alien",
    "load_rules",
]
