"""A campaign of cities, heroes, sieges and conquest."""

from retinue.scenarios.strategy.game import Strategy

__all__ = ["Strategy"]
