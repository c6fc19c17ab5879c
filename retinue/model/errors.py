"""The errors that Retinue raises. Each message names the thing at fault and, where it can, the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class RetinueError(Exception):
    """The base of every error that Retinue raises on purpose."""


class DefinitionError(RetinueError, ValueError):
    """A mistake in a fact, action, mode, machine or setting."""


class UsageError(RetinueError, ValueError):
    """A call that was refused. Nothing changed, and the runtime is still usable."""


class AlreadyLoaded(UsageError):
    """The bytes of an unloaded NPC have been used: this runtime has loaded them, or later ones of the same NPC."""


class UnknownFact(UsageError, KeyError):
    """A name that is not one of the NPC's facts."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the sentence in quotes


class JournalError(RetinueError):
    """A journal or a save cannot be opened, read or written."""


class NpcError(RetinueError):
    """An NPC's planner, condition or hook raised, and the runtime was opened with `strict=True`."""


class PlannerOverdue(RetinueError):
    """A tick has stopped waiting for a planner. Nothing is lost, and the next `tick()` waits again.

    To go on without the plan, first remove, suspend or unload the NPC whose id is `npc`, or reload its code.
    """

    npc: str | int
    mode: str


def suggest(name: object, known: Iterable[str | int]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    listed = sorted(known, key=lambda found: (isinstance(found, str), found))
    names, folded = list(map(str, listed)), {str(found).casefold(): found for found in listed}
    if close := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Known: {', '.join(names[:20]) or 'none'}{', ...' if len(names) > 20 else ''}."
