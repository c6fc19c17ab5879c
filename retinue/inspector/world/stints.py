"""Who had to do with what, and when: the one form in which the page gets every subject other than an NPC."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

Role = Literal["holds", "waits", "in", "does", "member", "row"]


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

    def around(self, subject: str, start: int, end: int, margin: int) -> tuple[list[Stint], bool]:
        """Those in these ticks, with so many before and after. The flag says whether that is all of them."""
        stints = self.of.get(subject, [])
        before = [stint for stint in stints if stint.end is not None and stint.end < start]
        after = [stint for stint in stints if (stint.start or 0) > end]
        during = [stint for stint in stints if stint.overlaps(start, end)]
        kept = [*before[max(len(before) - margin, 0) :], *during, *after[:margin]]
        return kept, len(kept) == len(stints)

    def forget_before(self, tick: int) -> None:
        kept = {subject: [s for s in stints if s.end is None or s.end >= tick] for subject, stints in self.of.items()}
        self.of = defaultdict(list, {subject: stints for subject, stints in kept.items() if stints})
