"""A village with too few beds, one well, and raiders."""

from retinue.scenarios.village.game import Village

__all__ = ["Village"]
