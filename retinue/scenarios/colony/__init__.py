"""A colony of thousands of things, under a player whose orders keep changing."""

from retinue.scenarios.colony.game import Colony

__all__ = ["Colony"]
