"""Soldiers who take cover, suppress, flank and search, against an intruder who keeps spoiling their plans."""

from retinue.scenarios.squad.game import Squad

__all__ = ["Squad"]
