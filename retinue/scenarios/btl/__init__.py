"""A hex wargame."""

from retinue.scenarios.btl.game import Btl

__all__ = ["Btl"]
