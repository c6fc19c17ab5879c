"""Entries about claims on shared places."""

from typing import ClassVar

from retinue.model.reads import Read
from retinue.state.entries.base import Entry
from retinue.state.mind import Holding, Mind, Place, Wait


class Claimed(Entry, frozen=True, tag="claimed"):
    mode: str
    tree: int
    places: tuple[Place, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        mind.holdings += (Holding(self.mode, self.tree, self.places),)

    def __str__(self) -> str:
        return f"claims {', '.join(map(str, self.places))}"


class Released(Entry, frozen=True, tag="released"):
    mode: str
    tree: int

    def apply(self, mind: Mind, tick: int) -> None:
        mind.holdings = tuple(holding for holding in mind.holdings if holding.tree != self.tree)

    def __str__(self) -> str:
        return f"releases the claims of {self.mode}"


class Forfeited(Entry, frozen=True, tag="forfeited"):
    def apply(self, mind: Mind, tick: int) -> None:
        mind.lapsed = ()

    def __str__(self) -> str:
        return "finds that what it held has lapsed while it was dormant"


class Queued(Entry, frozen=True, tag="queued"):
    """All the queues that a mode is now in."""

    mode: str
    since: int
    places: tuple[Place, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        if self.places:
            mind.waits[self.mode] = Wait(self.since, self.places)
        else:
            del mind.waits[self.mode]

    def __str__(self) -> str:
        return f"waits for {', '.join(map(str, self.places))}" if self.places else f"leaves the queues of {self.mode}"


class Blocked(Entry, frozen=True, tag="blocked"):
    """A mode with no planner cannot have its claims, and tries again when `reads` move."""

    weight: ClassVar[int] = 6
    moves_phase: ClassVar[bool] = True
    mode: str
    reads: tuple[Read, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        active.reads, active.plan = self.reads, None

    def __str__(self) -> str:
        return f"{self.mode} is blocked until its claims are free"
