"""Entries about queries, candidates and the failure budget."""

from enum import Enum
from typing import ClassVar

from retinue.model.expr import StoredRef
from retinue.model.reads import Read
from retinue.model.steps import Call
from retinue.model.values import Value
from retinue.planners.results import AnyPlan
from retinue.state.entries.base import Entry
from retinue.state.entries.steps import end_step
from retinue.state.mind import (
    EXECUTING,
    FailureBudget,
    Mind,
    ModeInstance,
    OpenQuery,
    Question,
)


def _clear(mind: Mind, mode: str) -> ModeInstance:
    active = mind.active[mode]
    if active.run is not None:
        end_step(mind, active, mode)
    if active.index or active.reads is not None or active.horizon is not None:
        active.index, active.reads, active.horizon = 0, None, None
    active.query = None
    return active


def _abandon(mind: Mind, mode: str) -> None:
    active = mind.active[mode]
    was_running = active.query is None or active.query.question is not None
    if (plan := active.plan) and plan.decomposition and was_running:
        active.unfinished = (plan, active.index) if plan.partial or active.index < len(plan.steps) else None
    _clear(mind, mode).plan = None


def _asking(mind: Mind, mode: str) -> ModeInstance:
    """Ready for another query. A plan that is only being questioned runs on."""
    if mode in mind.active and mind.active[mode].phase is not EXECUTING:
        return _clear(mind, mode)
    context = mind.context_of(mode)
    assert context is not None
    context.query = None
    return context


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
    question: Question | None = None

    def apply(self, mind: Mind, tick: int) -> None:
        active = _asking(mind, self.mode)
        active.generation = self.generation
        snapshot = (
            self.snapshot | {name: mind.facts[name] for name in self.left_out} if self.left_out else self.snapshot
        )
        active.query = OpenQuery(self.query, tick, snapshot, self.avoid, self.urgent, 0, self.question)
        mind.queries = self.query

    def __str__(self) -> str:
        return f"asks for a plan for {self.mode} (query {self.query})"


class Reconsidered(Entry, frozen=True, tag="reconsidered"):
    """Something that the running plan rests on has changed. The entries that follow say what comes of it."""

    weight: ClassVar[int] = 4
    mode: str
    reason: str

    def apply(self, mind: Mind, tick: int) -> None:
        mind.last_reconsidered = (tick, self.mode, self.reason)

    def __str__(self) -> str:
        return f"reconsiders its plan for {self.mode}: {self.reason}"


class Upheld(Entry, frozen=True, tag="upheld"):
    """The running plan stands, on these premises. This closes a question about it."""

    mode: str
    reason: str
    premises: tuple[Read, ...] | None
    horizon: int | None

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        active.query, active.reads, active.horizon, active.stale = None, self.premises, self.horizon, 0

    def __str__(self) -> str:
        return f"keeps its plan for {self.mode}: {self.reason}"


class Found(Entry, frozen=True, tag="found"):
    """A mode that had no plan has one, and may now interrupt another."""

    mode: str

    def __str__(self) -> str:
        return f"has found a plan for {self.mode}"


class Verdict(Enum):
    EXPIRED = "expired"
    GOAL_CHANGED = "goal changed"
    STALE = "stale"
    REJECTED = "rejected"
    NO_PLAN = "no plan"
    INVALID = "invalid"


class Discarded(Entry, frozen=True, tag="discarded"):
    """A candidate that will never act. `plan` is kept only when it is stale, for a simulation."""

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
            active = _asking(mind, self.mode)
            active.stale += 1
            if active.phase is not EXECUTING:
                active.plan = self.plan or active.plan
        elif self.mode not in mind.active and mind.open_query(self.mode, self.query):
            _asking(mind, self.mode)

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
        active.plan, active.tree = self.plan, self.tree
        if active.stale or active.unfinished is not None:
            active.stale, active.unfinished = 0, None
        mind.trees, active.adopted_in = self.tree, mind.round
        if self.plan.reasons:
            mind.last_reasoned = (tick, self.plan)
        mind.waits.pop(self.mode, None)
        if mind.planless:
            mind.planless.pop(self.mode, None)

    def __str__(self) -> str:
        return f"adopts {self.plan} for {self.mode}"


class Replaced(Adopted, frozen=True, tag="replaced"):
    """A new plan takes over from a running one, at its step `start`. If it `keeps`, that step is the open one."""

    start: int
    keeps: bool

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        run, stale, adopted_in = active.run, active.stale, active.adopted_in
        if self.keeps:
            active.run = None
        Adopted.apply(self, mind, tick)
        active.index, active.adopted_in = self.start, adopted_in
        if self.keeps:
            active.run = run
        else:  # it may be stale too by the time that the game has closed the old command
            active.stale = stale

    def __str__(self) -> str:
        start = f", from step {self.start + 1}" if self.start else ""
        return f"turns to {self.plan} for {self.mode}{start}{', and keeps the open command' * self.keeps}"


class Satisfied(Entry, frozen=True, tag="satisfied"):
    weight: ClassVar[int] = 6
    moves_phase: ClassVar[bool] = True
    mode: str
    reads: tuple[Read, ...] | None

    def apply(self, mind: Mind, tick: int) -> None:
        active = _clear(mind, self.mode)
        active.plan, active.reads, active.stale, active.unfinished = None, self.reads, 0, None
        mind.failures.pop(self.mode, None)
        if mind.planless:
            mind.planless.pop(self.mode, None)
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
        _abandon(mind, self.mode)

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
    own: tuple[StoredRef, ...]
    own_until: int
    cooldown: int
    shut_until: int | None
    planless: bool = False
    paused_until: int | None = None
    raised: bool = False

    def apply(self, mind: Mind, tick: int) -> None:
        budget = mind.failures[self.mode] = FailureBudget(
            self.reason, self.failures, self.reads, self.avoid, self.own, self.own_until, self.cooldown, self.shut_until
        )
        budget.paused_until, budget.raised = self.paused_until, self.raised
        mind.last_failure = (tick, self.mode, self.reason)
        if self.planless:
            mind.planless.setdefault(self.mode, ModeInstance(0, tick))
        if self.mode in mind.active:
            _abandon(mind, self.mode)
        elif self.mode in mind.planless:
            _asking(mind, self.mode)

    def __str__(self) -> str:
        shut = "" if self.shut_until is None else f"; gives it up until tick {self.shut_until}"
        paused = "" if self.paused_until is None else f"; tries again in tick {self.paused_until}"
        return f"failure {self.failures} in {self.mode}: {self.reason}{shut}{paused}"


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
        budget = mind.failures[self.mode]
        budget.shut_until, budget.paused_until, budget.raised = None, None, False

    def __str__(self) -> str:
        return f"the cooldown of {self.mode} is over"
