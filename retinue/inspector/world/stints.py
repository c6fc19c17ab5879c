"""Who had to do with what, and when: the one form in which the page gets every subject other than an NPC."""

from collections import defaultdict
from typing import Any, Literal

from msgspec import Struct

Role = Literal["holds", "waits", "in", "does", "member", "row"]
_MOST_AT_ONCE = 50_000


class Stint(Struct, array_like=True, gc=False):
    """A stretch of ticks in which an NPC held a thing or was in a mode, say, or in which a thing was in a table."""

    who: str
    role: Role
    start: int | None
    """None if it began before what has been read."""
    end: int | None = None
    """The first tick in which it no longer held."""
    note: str = ""
    wanted: str = ""
    """For a wait at a table: the kind of thing that would do."""

    def overlaps(self, start: int, end: int) -> bool:
        return (self.start or 0) <= end and (self.end is None or self.end >= start)


class Stints:
    def __init__(self) -> None:
        self.of: dict[str, list[Stint]] = defaultdict(list)
        """By subject, in the order in which they were read."""

    def begin(self, subject: str, stint: Stint) -> Stint:
        self.of[subject].append(stint)
        return stint

    def around(self, subject: str, role: str, start: int, end: int, margin: int) -> dict[str, Any]:
        """Those of one role or of any in these ticks, with so many before and after."""
        stints = [stint for stint in self.of.get(subject, ()) if role in ("", stint.role)]
        before = [stint for stint in stints if stint.end is not None and stint.end < start]
        after = [stint for stint in stints if (stint.start or 0) > end]
        during = [stint for stint in stints if stint.overlaps(start, end)]
        kept = [*before[max(len(before) - margin, 0) :], *during[:_MOST_AT_ONCE], *after[:margin]]
        return {"stints": kept, "whole": len(kept) == len(stints), "unlisted": max(len(during) - _MOST_AT_ONCE, 0)}

    def forget_before(self, tick: int) -> None:
        kept = {subject: [s for s in stints if s.end is None or s.end >= tick] for subject, stints in self.of.items()}
        self.of = defaultdict(list, {subject: stints for subject, stints in kept.items() if stints})
