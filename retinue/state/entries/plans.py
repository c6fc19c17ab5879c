"""Entries about queries, candidates and the failure budget."""

from enum import Enum
from typing import ClassVar

from msgspec.structs import replace

from retinue.model.expr import StoredRef
from retinue.model.rates import NEVER
from retinue.model.reads import Read
from retinue.model.steps import Call
from retinue.model.values import Value
from retinue.planners.results import LONGEST_UNPACKED, AnyPlan
from retinue.state.entries.base import Entry
from retinue.state.entries.steps import end_step
from retinue.state.mind import (
    EXECUTING,
    Avoidance,
    FailureBudget,
    Mind,
    ModeInstance,
    OpenQuery,
    Question,
    Schedule,
    SharedPlan,
)

_MOST_AVOIDED = 256


def _stop_waiting(mind: Mind, mode: str) -> None:
    mind.waits.pop(mode, None)
    mind.planless.pop(mode, None)


def _clear(mind: Mind, active: ModeInstance, mode: str) -> None:
    if active.run is not None:
        end_step(mind, active, mode)
    if active.index or active.reads is not None or active.horizon is not None:
        active.index, active.reads, active.horizon = 0, None, None
    if active.query is not None:
        active.query = None


def _abandon(mind: Mind, mode: str) -> None:
    active = mind.active[mode]
    was_running = active.query is None or active.query.question is not None
    if (plan := active.plan) and plan.decomposition and was_running:
        active.unfinished = (plan, active.index) if plan.partial or active.index < len(plan.steps) else None
    _clear(mind, active, mode)
    active.plan = None


def _note_answer(context: ModeInstance, tick: int, stale_plan: AnyPlan | None = None) -> None:
    if context.query is not None and context.query.urgent:
        context.is_slow = tick > context.query.tick
    context.last_answer = (
        None if stale_plan is None else tuple([step.call for step in stale_plan.steps[:LONGEST_UNPACKED]])
    )


def _prolong(mind: Mind, mode: str, since: int, ticks: int) -> None:
    """The cooldowns, of what has failed in that mode, that were running at `since`."""
    mind.avoided = tuple(
        [replace(a, until=a.until + ticks) if a.mode == mode and a.until > since else a for a in mind.avoided]
    )


def _asking(mind: Mind, mode: str) -> ModeInstance:
    """Ready for another query. A plan that is only being questioned runs on."""
    if (context := mind.active.get(mode)) is not None and context.phase is not EXECUTING:
        _clear(mind, context, mode)
    else:
        (context := context or mind.planless[mode]).query = None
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
    decision: int = 0
    shunned: tuple[tuple[str, Value], ...] = ()

    def apply(self, mind: Mind, tick: int) -> None:
        active = _asking(mind, self.mode)
        active.generation = self.generation
        snapshot = (
            self.snapshot | {name: mind.facts[name] for name in self.left_out} if self.left_out else self.snapshot
        )
        active.query = OpenQuery(
            self.query, tick, snapshot, self.avoid, self.urgent, 0, self.question, self.decision, self.shunned
        )
        mind.queries = self.query

    def __str__(self) -> str:
        return f"asks for a plan for {self.mode} (query {self.query})"


class Reconsidered(Entry, frozen=True, tag="reconsidered"):
    """Something that the running plan rests on has changed. The entries that follow say what comes of it."""

    weight: ClassVar[int] = 4
    mode: str
    reason: str
    pause: int = 0
    """If numbers have drifted: how long they may do so before it looks again."""

    def apply(self, mind: Mind, tick: int) -> None:
        mind.last_reconsidered = (tick, self.mode, self.reason)
        if self.pause:
            mind.active[self.mode].looked, mind.active[self.mode].pause = tick, self.pause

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
        _note_answer(active, tick)
        active.query, active.reads, active.horizon, active.stale = None, self.premises, self.horizon, 0

    def __str__(self) -> str:
        return f"keeps its plan for {self.mode}: {self.reason}"


class Scheduled(Entry, frozen=True, tag="scheduled"):
    mode: str
    step_ends: int
    plan_ends: int | None
    later: tuple[int, ...] = ()

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        active.schedule = Schedule(active.tree, active.index, self.step_ends, self.plan_ends, self.later)

    def __str__(self) -> str:
        plan = "" if self.plan_ends is None else f", and the plan in tick {self.plan_ends}"
        return f"expects the step to end in tick {self.step_ends}{plan}"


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
    """A candidate that will never act. `plan` is kept only when it is stale, to compare with the next."""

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
            _note_answer(mind.active.get(self.mode) or mind.planless[self.mode], tick, self.plan)
            _asking(mind, self.mode).stale += 1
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
    plan: SharedPlan

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[mode := self.mode]
        if active.query is not None and active.query.urgent:
            _note_answer(active, tick)
        if type(self) is Adopted:
            mind.decisions[mode] = mind.decisions.get(mode, 0) + 1
            active.decided = tick if active.query is None else active.query.tick
            active.was_overtaken = active.stale > 0
        _clear(mind, active, mode)
        active.plan, active.tree = self.plan, self.tree
        if active.stale or active.unfinished is not None:
            active.stale, active.unfinished = 0, None
        mind.trees = self.tree
        if self.plan.reasons:
            mind.last_reasoned = (tick, self.plan)
        if mind.waits or mind.planless:
            _stop_waiting(mind, mode)

    def __str__(self) -> str:
        return f"adopts {self.plan} for {self.mode}"


class Replaced(Adopted, frozen=True, tag="replaced"):
    """A new plan takes over from a running one, at its step `start`. If it `keeps`, that step is the open one."""

    start: int
    keeps: bool

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        run, stale = active.run, active.stale
        if self.keeps:
            active.run = None
        Adopted.apply(self, mind, tick)
        active.index = self.start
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
        if (active := mind.active[self.mode]).plan is None:  # there was nothing to do, which was a decision too
            mind.decisions[self.mode] = mind.decisions.get(self.mode, 0) + 1
        _clear(mind, active, self.mode)
        active.plan, active.reads, active.stale, active.unfinished = None, self.reads, 0, None
        mind.failures.pop(self.mode, None)
        _stop_waiting(mind, self.mode)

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
    new_failures: int = 0
    pause: int = 0
    is_blameless: bool = False
    """Whether no step, method or target was at fault, as when there is nothing to do."""
    short_of: str = ""

    def apply(self, mind: Mind, tick: int) -> None:
        if (before := mind.failures.get(self.mode)) is None or before.owed <= tick:
            mind.decisions[self.mode] = mind.decisions.get(self.mode, 0) + 1
            if self.shut_until is not None and not self.is_blameless:
                _prolong(mind, self.mode, tick, self.cooldown)  # or it would never get past the same targets
        budget = mind.failures[self.mode] = FailureBudget(
            self.reason, self.failures, self.reads, self.avoid, self.own, self.own_until, self.cooldown, self.shut_until
        )
        budget.paused_until, budget.raised, budget.new_failures = self.paused_until, self.raised, self.new_failures
        budget.asks_at, budget.pause, budget.short_of = tick + self.pause, self.pause, self.short_of
        if (context := mind.context_of(self.mode)) is not None:
            context.stale = 0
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


class Postponed(Entry, frozen=True, tag="postponed"):
    """A mode's steps wait for the cooldown of one of them. Its gate is shut meanwhile, unless it `pauses`."""

    weight: ClassVar[int] = 2
    mode: str
    reason: str
    reads: tuple[Read, ...]
    until: int
    pauses: bool

    def apply(self, mind: Mind, tick: int) -> None:
        shut_until, paused_until = (None, self.until) if self.pauses else (self.until, None)
        mind.failures[self.mode] = FailureBudget(
            self.reason, 0, self.reads, (), (), 0, 0, shut_until, paused_until, is_postponed=True
        )

    def __str__(self) -> str:
        until = f"tick {self.until}" if self.until < NEVER else "its turn"
        return f"puts {self.mode} off until {until}, as {self.reason}"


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
    drifted: str = ""
    """What has, if it tries again before its cooldown is over."""

    def apply(self, mind: Mind, tick: int) -> None:
        budget = mind.failures[self.mode]
        budget.owed = (budget.shut_until or 0) if self.drifted else 0
        budget.shut_until, budget.paused_until, budget.raised, budget.new_failures = None, None, False, 0

    def __str__(self) -> str:
        return f"tries {self.mode} again, as {self.drifted}" if self.drifted else f"the cooldown of {self.mode} is over"


class Restless(Entry, frozen=True, tag="restless"):
    """A mode's answers keep coming too late. It is given up next."""

    outward: ClassVar[bool] = True
    mode: str
    reason: str

    def __str__(self) -> str:
        return f"for {self.mode}, {self.reason}. Give the planner a fact as an argument, to be read when it is needed"


class Suspected(Entry, frozen=True, tag="suspected"):
    """A planner's guess at a mistake in the actions. It is no error, as they may be right."""

    outward: ClassVar[bool] = True
    mode: str
    mistake: str

    def __str__(self) -> str:
        return f"has no plan for {self.mode}, as {self.mistake}"


class Avoided(Entry, frozen=True, tag="avoided"):
    avoidance: Avoidance
    lost: int = 0
    """The ticks spent on it, for which the mode's other cooldowns have stood still."""

    def apply(self, mind: Mind, tick: int) -> None:
        _prolong(mind, self.avoidance.mode, tick - self.lost, self.lost)
        others = [other for other in mind.avoided if not other.is_like(self.avoidance)]
        mind.avoided = (*others[1 - _MOST_AVOIDED :], self.avoidance)

    def __str__(self) -> str:
        return f"avoids {self.avoidance} until tick {self.avoidance.until}, if there is another way"


class Refilled(Entry, frozen=True, tag="refilled"):
    """The next step takes the present values of the facts among its arguments."""

    mode: str
    args: tuple[Value, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        assert active.plan is not None
        steps = list(active.plan.steps)
        steps[active.index] = replace(steps[active.index], args=self.args)
        active.plan = replace(active.plan, steps=tuple(steps))

    def __str__(self) -> str:
        return f"reads its next step's arguments: {', '.join(map(repr, self.args))}"
