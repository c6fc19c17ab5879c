"""The `retinue` command."""

from retinue.cli.commands import main

__all__ = ["main"]
