"""How far a plan has got, which is stored, and what one tick of its tree is told and finds."""

from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from retinue.model.commands import Outcome
from retinue.model.effects import Effect
from retinue.model.expr import Compare, StoredRef
from retinue.model.rates import Drift
from retinue.model.view import View

Counters: TypeAlias = tuple[tuple[StoredRef, float], ...]
"""What a step adds to with no proof, such as a shared clock, each with its value when the step began."""
Expected: TypeAlias = tuple[tuple[Compare, ...], tuple[Effect, ...], bool, Counters]
"""A step's `proofs`, `writes`, `foregone` and `counters`, as in a `StepRun`."""


class Stall(Struct, frozen=True, array_like=True, gc=False):
    """What the runtime has found about a step that does not end. No decision rests on it."""

    step: str
    ticks: int
    command: str = ""
    """The one that has not been reported. With none, the step repeats in vain."""

    def __str__(self) -> str:
        if self.command:
            return f"the game has not reported on {self.step} for {self.ticks:,} ticks or more"
        return f"{self.step} has repeated for {self.ticks:,} ticks or more, and has come no nearer to its effects"


class StepRun(Struct, array_like=True, gc=False):
    """The step under way."""

    began: int
    proofs: tuple[Compare, ...]
    """The conditions that will prove its sensed effects."""
    writes: tuple[Effect, ...]
    """Its effects on owned facts."""
    command: str
    outcome: Outcome | None = None
    reason: str = ""
    closed: int = 0
    foregone: bool = False
    """Whether its sensed effects held before it began, or a later step has them too, so they say nothing about it."""
    shown: bool = False
    """Whether they have come about while its command was open. Kept only for a step with owned effects."""
    raised: bool = False
    """Whether it failed by an error in its performer."""
    counters: Counters = ()
    stall: Stall | None = None

    @property
    def came_to_nothing(self) -> bool:
        return self.outcome is Outcome.FAILED or (self.outcome is Outcome.CANCELLED and not self.shown)


class Running(Protocol):
    """What a tree needs to know of the mode that is running it."""

    plan: Any
    index: int
    reads: Any
    """The plan's premises, if they have been renewed."""
    query: Any


class TreeTick(Struct, gc=False):
    """A leaf changes nothing itself. It reads the first fields, and leaves its findings in the others."""

    facts: View
    now: int
    effect_ticks: int
    run: StepRun
    may_issue: bool
    drifts: dict[str, Drift] | None = None

    finished: bool = False
    """The step under way has had its effect."""
    repeats: bool = False
    due: int | None = None
    """The tick at which the passing of time alone will change the leaf's answer."""
    blameless: bool = False
    """Its failure is only that a repeating action has run out of what it needs."""
