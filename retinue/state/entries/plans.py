"""Entries about queries, candidates and the failure budget."""

from enum import Enum
from typing import ClassVar

from retinue.model.reads import Read
from retinue.model.steps import Call
from retinue.model.values import Value
from retinue.planners.results import AnyPlan
from retinue.state.entries.base import Entry
from retinue.state.entries.steps import end_step
from retinue.state.mind import (
    FailureBudget,
    Mind,
    ModeInstance,
    OpenQuery,
)


def _clear(mind: Mind, mode: str) -> ModeInstance:
    active = mind.active[mode]
    if active.run is not None:
        end_step(mind, active, mode)
    active.query = active.reads = None
    active.index = 0
    return active


class Queried(Entry, frozen=True, tag="queried"):
    weight: ClassVar[int] = 3
    outward: ClassVar[bool] = True
    moves_phase: ClassVar[bool] = True
    mode: str
    query: int
    generation: int
    snapshot: dict[str, Value]
    avoid: tuple[Call, ...]
    urgent: bool
    left_out: tuple[str, ...] = ()
    """Large keyed facts, which are None in `snapshot`. They are as the mind has them."""

    def apply(self, mind: Mind, tick: int) -> None:
        active = _clear(mind, self.mode)
        active.generation = self.generation
        snapshot = (
            self.snapshot | {name: mind.facts[name] for name in self.left_out} if self.left_out else self.snapshot
        )
        active.query = OpenQuery(self.query, tick, snapshot, self.avoid, self.urgent)
        mind.queries = self.query

    def __str__(self) -> str:
        return f"asks for a plan for {self.mode} (query {self.query}, generation {self.generation})"


class Verdict(Enum):
    EXPIRED = "expired"
    GOAL_CHANGED = "goal changed"
    STALE = "stale"
    REJECTED = "rejected"
    NO_PLAN = "no plan"
    INVALID = "invalid"


class Discarded(Entry, frozen=True, tag="discarded"):
    """A candidate that will never act. `plan` is kept only when it is stale, for a rehearsal."""

    weight: ClassVar[int] = 7
    outward: ClassVar[bool] = True
    mode: str
    query: int
    verdict: Verdict
    reason: str
    plan: AnyPlan | None = None

    @property
    def moves_phase(self) -> bool:  # type: ignore[override]
        """After any other verdict, a failure or an exit follows, or the mode has moved on already."""
        return self.verdict is Verdict.STALE

    def apply(self, mind: Mind, tick: int) -> None:
        if self.verdict is Verdict.STALE:
            active = _clear(mind, self.mode)
            active.stale += 1
            active.plan = self.plan or active.plan

    def __str__(self) -> str:
        what = f"the plan {self.plan}" if self.plan else "the answer"
        return f"discards {what} for query {self.query} ({self.verdict.value}): {self.reason}"


class Waiting(Entry, frozen=True, tag="waiting"):
    """A try at installing a candidate that found no capacity. Only the first carries the plan."""

    weight: ClassVar[int] = 6
    moves_phase: ClassVar[bool] = True
    mode: str
    query: int
    deadline: int
    tries: int
    plan: AnyPlan | None = None

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        active.plan = self.plan or active.plan
        active.deadline, active.tries, active.last_try = self.deadline, self.tries, tick

    def __str__(self) -> str:
        return f"has no capacity for query {self.query}; waits until tick {self.deadline}"


class Adopted(Entry, frozen=True, tag="adopted"):
    """`query` is 0 for a mode that acts directly."""

    weight: ClassVar[int] = 6
    outward: ClassVar[bool] = True
    moves_phase: ClassVar[bool] = True
    mode: str
    query: int
    tree: int
    plan: AnyPlan

    def apply(self, mind: Mind, tick: int) -> None:
        active = _clear(mind, self.mode)
        active.plan, active.tree, active.stale = self.plan, self.tree, 0
        mind.trees = self.tree
        if self.plan.reasons:
            mind.last_reasoned = (tick, self.plan)
        mind.waits.pop(self.mode, None)

    def __str__(self) -> str:
        return f"adopts {self.plan} for {self.mode}"


class Satisfied(Entry, frozen=True, tag="satisfied"):
    weight: ClassVar[int] = 6
    moves_phase: ClassVar[bool] = True
    mode: str
    reads: tuple[Read, ...] | None

    def apply(self, mind: Mind, tick: int) -> None:
        active = _clear(mind, self.mode)
        active.plan, active.reads, active.stale = None, self.reads, 0
        mind.failures.pop(self.mode, None)
        mind.waits.pop(self.mode, None)

    def __str__(self) -> str:
        return f"{self.mode} is satisfied"


class Dropped(Entry, frozen=True, tag="dropped"):
    """The mode needs a new plan, through no failure."""

    weight: ClassVar[int] = 2
    moves_phase: ClassVar[bool] = True
    mode: str
    reason: str

    def apply(self, mind: Mind, tick: int) -> None:
        _clear(mind, self.mode).plan = None

    def __str__(self) -> str:
        return f"{self.mode} starts again: {self.reason}"


class Failed(Entry, frozen=True, tag="failed"):
    """Carries the mode's failure budget as it now stands."""

    weight: ClassVar[int] = 8
    moves_phase: ClassVar[bool] = True
    mode: str
    reason: str
    failures: int
    reads: tuple[Read, ...]
    avoid: tuple[Call, ...]
    own: tuple[tuple[str, Value], ...]
    own_until: int
    cooldown: int
    shut_until: int | None

    def apply(self, mind: Mind, tick: int) -> None:
        mind.failures[self.mode] = FailureBudget(
            self.reason, self.failures, self.reads, self.avoid, self.own, self.own_until, self.cooldown, self.shut_until
        )
        mind.last_failure = (tick, self.mode, self.reason)
        if self.mode in mind.active:
            _clear(mind, self.mode).plan = None

    def __str__(self) -> str:
        shut = "" if self.shut_until is None else f"; gives it up until tick {self.shut_until}"
        return f"failure {self.failures} in {self.mode}: {self.reason}{shut}"


class Forgiven(Entry, frozen=True, tag="forgiven"):
    weight: ClassVar[int] = 2
    mode: str
    reason: str

    def apply(self, mind: Mind, tick: int) -> None:
        del mind.failures[self.mode]

    def __str__(self) -> str:
        return f"forgets the failures of {self.mode}: {self.reason}"


class Absorbed(Entry, frozen=True, tag="absorbed"):
    """The NPC's own step changed a fact that the failures depended on. That is no reason to forgive them."""

    mode: str
    reads: tuple[Read, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        mind.failures[self.mode].reads = self.reads

    def __str__(self) -> str:
        return f"keeps the failures of {self.mode} after a change of its own making"


class Reopened(Entry, frozen=True, tag="reopened"):
    weight: ClassVar[int] = 2
    mode: str

    def apply(self, mind: Mind, tick: int) -> None:
        mind.failures[self.mode].shut_until = None

    def __str__(self) -> str:
        return f"the cooldown of {self.mode} is over"
