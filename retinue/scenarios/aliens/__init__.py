"""An arena of rooms, a player and a pack of aliens."""

from retinue.scenarios.aliens.game import Aliens

__all__ = ["Aliens"]
