"""Entries about claims on shared places and on things."""

from typing import ClassVar

from msgspec.structs import replace

from retinue.model.reads import Read
from retinue.model.refs import thing_in_words
from retinue.model.values import Value
from retinue.state.entries.base import Entry
from retinue.state.mind import Holding, Mind, Reservation, Wait


class Claimed(Entry, frozen=True, tag="claimed"):
    mode: str
    tree: int
    claims: tuple[Reservation, ...]
    lasting: bool = False

    def apply(self, mind: Mind, tick: int) -> None:
        lasts_for = mind.active[self.mode].instance if self.lasting else 0
        mind.holdings += (Holding(self.mode, self.tree, self.claims, lasts_for),)

    def __str__(self) -> str:
        until = f", until it leaves {self.mode}" if self.lasting else ""
        return f"claims {', '.join(map(str, self.claims))}{until}"


class Released(Entry, frozen=True, tag="released"):
    mode: str
    tree: int
    lasting: bool = False

    def apply(self, mind: Mind, tick: int) -> None:
        mind.holdings = tuple(h for h in mind.holdings if (h.tree, bool(h.lasts_for)) != (self.tree, self.lasting))

    def __str__(self) -> str:
        return f"releases the {'lasting ' * self.lasting}claims of {self.mode}"


class Unleased(Entry, frozen=True, tag="unleased"):
    """Some of a plan's claims on things end before the others."""

    tree: int
    claims: tuple[Reservation, ...]
    reason: str

    def apply(self, mind: Mind, tick: int) -> None:
        mind.holdings = tuple(
            replace(holding, claims=tuple(claim for claim in holding.claims if claim not in self.claims))
            if holding.tree == self.tree
            else holding
            for holding in mind.holdings
        )

    def __str__(self) -> str:
        return f"no longer holds {', '.join(map(str, self.claims))}: {self.reason}"


class Retargeted(Entry, frozen=True, tag="retargeted"):
    """The candidate's targets were not to be had, and the plan that is adopted next has others."""

    mode: str
    reason: str

    def __str__(self) -> str:
        return f"turns to other targets for {self.mode}: {self.reason}"


class Served(Entry, frozen=True, tag="served"):
    """Its turn has come, so the failure for want of such a thing is forgotten."""

    weight: ClassVar[int] = 2
    mode: str
    table: str
    thing: Value

    def apply(self, mind: Mind, tick: int) -> None:
        mind.failures.pop(self.mode, None)

    def __str__(self) -> str:
        return f"is first in line for {thing_in_words(self.table, self.thing)}, and tries {self.mode} again"


class Forfeited(Entry, frozen=True, tag="forfeited"):
    def apply(self, mind: Mind, tick: int) -> None:
        mind.lapsed = ()

    def __str__(self) -> str:
        return "finds that what it held has lapsed while it was away"


class Queued(Entry, frozen=True, tag="queued"):
    """All the queues that a mode is now in."""

    mode: str
    since: int
    requests: tuple[Reservation, ...]
    needs: int = 0

    def apply(self, mind: Mind, tick: int) -> None:
        if self.requests:
            mind.waits[self.mode] = Wait(self.since, self.requests, self.needs)
        else:
            del mind.waits[self.mode]

    def __str__(self) -> str:
        awaited = ", ".join(map(str, self.requests))
        return f"waits for {awaited}" if awaited else f"leaves the queues of {self.mode}"


class Blocked(Entry, frozen=True, tag="blocked"):
    """A mode with no planner cannot have its claims, and tries again in its turn, or when `reads` move."""

    weight: ClassVar[int] = 6
    moves_phase: ClassVar[bool] = True
    mode: str
    reads: tuple[Read, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        active.reads, active.plan = self.reads, None

    def __str__(self) -> str:
        return f"{self.mode} is blocked until its claims are free"
