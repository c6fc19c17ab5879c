"""How far a plan has got. This is what is stored; the tree is rebuilt from it."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from retinue.model.actions import Rules
from retinue.model.commands import Outcome
from retinue.model.conditions import Compare, Condition
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect
from retinue.model.steps import Step
from retinue.model.view import View
from retinue.trees.reconciliation import Expected


class StepRun(Struct, array_like=True, gc=False):
    """The step under way."""

    began: int
    proofs: tuple[Compare, ...]
    writes: tuple[Effect, ...]
    command: str
    outcome: Outcome | None = None
    reason: str = ""
    closed: int = 0
    foregone: bool = False
    """Whether its sensed effects held before it began, so that they say nothing about it."""
    shown: bool = False
    """Whether they have come about while its command was open. Kept only for a step with owned effects."""

    @property
    def came_to_nothing(self) -> bool:
        return self.outcome is Outcome.FAILED or (self.outcome is Outcome.CANCELLED and not self.shown)


class Progress(Protocol):
    index: int
    run: StepRun | None


class Driver(Protocol):
    """One NPC's round, as a leaf sees it. A leaf changes nothing itself; it asks for each change."""

    facts: View

    @property
    def progress(self) -> Progress: ...

    @property
    def tick(self) -> int: ...

    @property
    def effect_ticks(self) -> int: ...

    @property
    def declared(self) -> Mapping[str, Declaration]: ...

    def rules(self, step: Step) -> Rules: ...

    def rules_to_start(self, step: Step) -> tuple[Rules, Condition | None]: ...

    def may_issue(self) -> bool: ...

    def start(self, step: Step, expected: Expected) -> None: ...

    def repeat(self, step: Step) -> None: ...

    def finish(self, run: StepRun) -> None: ...

    def wake_at(self, tick: int) -> None: ...
