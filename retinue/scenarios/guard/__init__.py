"""A guard, a door and an intruder."""

from retinue.scenarios.guard.game import Guard

__all__ = ["Guard"]
