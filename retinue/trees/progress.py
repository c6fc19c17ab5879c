"""How far a plan has got. This is what is stored; the tree is rebuilt from it."""

from typing import Protocol

from msgspec import Struct

from retinue.model.actions import Rules
from retinue.model.commands import Outcome
from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect
from retinue.model.steps import Step
from retinue.model.view import Facts


class Attempt(Struct, array_like=True, gc=False):
    """The step under way."""

    began: int
    proofs: tuple[Compare, ...]
    writes: tuple[Effect, ...]
    command: str
    outcome: Outcome | None = None
    reason: str = ""
    closed: int = 0


class Driver(Protocol):
    """The decision round, as a leaf sees it. A leaf changes nothing itself; it asks for each change."""

    tick: int
    facts: Facts
    effect_ticks: int

    @property
    def attempt(self) -> Attempt | None: ...

    def rules(self, step: Step) -> Rules: ...

    def rules_to_start(self, step: Step) -> tuple[Rules, Condition | None]: ...

    def may_issue(self) -> bool: ...

    def start(self, step: Step, rules: Rules) -> None: ...

    def repeat(self, step: Step) -> None: ...

    def finish(self, step: Step) -> None: ...

    def wake_at(self, tick: int) -> None: ...
