"""All that an NPC remembers. It is plain data, and only inputs and records change it."""

from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

from retinue.machines.hooks import TREE_STEP
from retinue.model.commands import Event, NpcId, Outcome
from retinue.model.expr import Search, StoredRef
from retinue.model.lots import DRAWN
from retinue.model.rates import Drift
from retinue.model.reads import Read
from retinue.model.refs import Free, Key, place_in_words, thing_in_words
from retinue.model.steps import Call, Step, aim_of
from retinue.model.values import Value, call_label
from retinue.planners.results import AnyPlan, Candidate, Progress
from retinue.state.teams import Seat
from retinue.trees.progress import Stall, StepRun

Spot: TypeAlias = tuple[str, str, Value]
"""What NPCs compete for: a scope, a resource's fact or a table, and a key or an id."""
Ticket: TypeAlias = tuple[int, int, str]
"""A place in line: the tick at which a mode began to wait, its NPC's instance, and its path."""


class Shelved(Struct, frozen=True, array_like=True, gc=False, tag="shelved"):
    """Only in a stored blob: where to find a plan that is stored once for many."""

    serial: int
    """That of the batch, or 0 in a crowd's blob."""
    place: int


if TYPE_CHECKING:
    SharedPlan: TypeAlias = AnyPlan
    _SharedCandidate: TypeAlias = Candidate
else:  # what a journal reads back
    SharedPlan, _SharedCandidate = AnyPlan | Shelved, Candidate | Shelved


class Phase(Enum):
    """How far an active mode has got with its work."""

    READY = "ready"
    """Nothing is under way. A mode with work to do asks for a plan in the same round."""
    PLANNING = "planning"
    """It is waiting for its planner."""
    WAITING = "waiting for capacity"
    """It has a plan, but no room under `max_trees` or `max_commands`."""
    EXECUTING = "executing"
    """It is running a plan."""
    SATISFIED = "satisfied"
    """It is done."""
    BLOCKED = "waiting for a claim"
    """Its `do=` steps need something that another NPC has claimed."""

    __hash__ = object.__hash__  # an Enum's own is a Python function


# Rounds use these names, as Python 3.11 takes longer to look a member up than to call a function.
READY, PLANNING, WAITING, EXECUTING, SATISFIED, BLOCKED = Phase


class Cause(Enum):
    """Why a running plan is questioned."""

    FLAW = "flaw"
    PREMISE = "premise"
    COST = "cost"
    """Only a cheaper plan is sought, so this one need not wait for the answer."""
    DRIFT = "drift"
    """Only numbers have moved, as they keep doing, so it need not wait for this answer either."""


class Question(Struct, frozen=True, array_like=True, gc=False):
    cause: Cause
    reason: str
    index: int = 0
    """The step that the plan had reached."""
    under_way: tuple[Call, int] | None = None
    """As in a `Query`."""


class Schedule(Struct, frozen=True, array_like=True, gc=False):
    """The ticks in which a step and its plan were expected to end, when the step began."""

    tree: int
    index: int
    step_ends: int
    plan_ends: int | None
    """None if that is too many steps ahead."""
    later: tuple[int, ...] = ()
    """How long each of the steps after this one was expected to take, unless there are too many."""


class OpenQuery(Struct, array_like=True, gc=False):
    id: int
    tick: int
    snapshot: dict[str, Value]
    avoid: tuple[Call, ...]
    urgent: bool
    """The facts will not wait: answer it in place if that is quick, and otherwise ahead of others."""
    timed_out: float = 0
    """The seconds after which a search for it was stopped, if one was."""
    question: Question | None = None
    """Set if the mode has a plan, which runs on meanwhile."""
    decision: int = 0
    """It seeds the planner, and stays the same when a decision is reconsidered."""
    shunned: tuple[tuple[str, Value], ...] = ()


class Errand(Struct, array_like=True, gc=False):
    """What a leaf of a user's tree wants done. It has no command while another is in the way."""

    name: str
    args: tuple[Value, ...]
    command: str = ""
    outcome: Outcome | None = None
    reason: str = ""
    open_ended: bool = False
    stall: Stall | None = None


class TreePlace(Struct, frozen=True, array_like=True, gc=False):
    """How far a user's tree has got. Its behaviours are numbered as `iterate` gives them."""

    shape: int = 0
    """A checksum of their types and names."""
    passed: tuple[tuple[int, bool], ...] = ()
    """Those that its running composites have finished with, and whether each succeeded."""
    leaves: tuple[str, ...] = ()
    """The names of those that are running."""


class TreeRun(Struct, array_like=True, gc=False):
    tree: int
    place: TreePlace
    errands: dict[int, Errand]
    """By leaf."""


class ModeInstance(Struct, array_like=True, gc=False):
    """One entry into a mode, and the plan context that it owns."""

    instance: int
    since: int
    reason: str = ""
    overruled: tuple[str, ...] = ()
    """Eligible siblings of higher priority that a transition passed over."""
    score: float = 0
    scores: dict[str, float] | None = None
    """With `score`: its rivals' and its own, when it was entered."""
    fired: dict[str, int] | None = None
    phase: Phase = Phase.READY
    generation: int = 0
    query: OpenQuery | None = None
    plan: SharedPlan | None = None
    """The plan that runs or waits."""
    stale: int = 0
    deadline: int = 0
    tries: int = 0
    last_try: int = 0
    tree: int = 0
    index: int = 0
    run: StepRun | None = None
    reads: tuple[Read, ...] | None = None
    """While blocked, or satisfied with no goal: what would call for a new plan. None means nothing would.

    While executing: the plan's premises, if their versions are no longer those with which it came."""
    horizon: int | None = None
    """The index of the first step that did not work even when the plan was new. From there it is taken on trust."""
    unfinished: tuple[AnyPlan, int] | None = None
    """The last plan, and how many of its steps were done, for a planner that can go on from there."""
    last_answer: tuple[Call, ...] | None = None
    """The steps of the last answer, if that was stale."""
    is_slow: bool = False
    """Whether its last urgent query was not answered within the tick."""
    was_overtaken: bool = False
    """Whether the facts moved on while its plan was being made, and so are likely to go on moving."""
    looked: int = 0
    pause: int = 0
    """The tick at which it last acted on drifting numbers, and how long it lets them drift before the next."""
    decided: int | None = None
    """The tick at which it asked for the plan, or for the one that this plan has replaced."""
    schedule: Schedule | None = None
    regions_done: tuple[str, ...] = ()
    has_quorum: bool = False
    """For a parallel mode that counts them: the regions that are done, and whether they are enough."""
    tree_run: TreeRun | None = None
    """That of its own behaviour tree, or the last one."""

    @property
    def present_schedule(self) -> Schedule | None:
        """That of the step that it is at, once it has begun."""
        schedule = self.schedule
        return schedule if schedule and (schedule.tree, schedule.index) == (self.tree, self.index) else None

    @property
    def runs_own_tree(self) -> bool:
        return self.phase is EXECUTING and self.plan is not None and self.plan.steps[0].name == TREE_STEP.name

    @property
    def running_tree(self) -> TreeRun | None:
        """None until that tree's first tick."""
        run = self.tree_run
        return run if run is not None and self.phase is EXECUTING and run.tree == self.tree else None

    @property
    def under_way(self) -> list[StepRun | Errand]:
        """Its plan's step, or what its own tree waits for."""
        return [self.run] if self.run else [*self.running_tree.errands.values()] if self.running_tree else []

    @property
    def progress(self) -> Progress | None:
        if self.phase is not EXECUTING:
            return self.unfinished and Progress(*self.unfinished)
        assert self.plan is not None
        return Progress(self.plan, self.index, self.run is not None, True) if self.plan.decomposition else None


class InterruptedStep(Struct, array_like=True, gc=False):
    """A step whose plan has ended before it was known whether its owned effects are to be written."""

    mode: str
    step: Step
    run: StepRun
    was_checking: bool
    """Whether it had been reported a success, and was waiting for its effects."""


class OpenCommand(Struct, array_like=True, gc=False):
    name: str
    args: tuple[Value, ...]
    mode: str
    """Whose exit cancels it. Empty for the command of an exit hook."""
    cancelled: int | None = None
    issued: int = 0
    spared_until: int | None = None
    """It is uninterruptible and no longer wanted, and will be cancelled at this tick."""
    resumed: bool = False
    """It was open when the NPC was unloaded."""
    part: tuple[str, str] | None = None
    """Its team and role."""

    @property
    def is_unwanted(self) -> bool:
        """Whether the NPC only waits for the game to close it."""
        return self.cancelled is not None or self.spared_until is not None


class FailureBudget(Struct, array_like=True, gc=False):
    """A mode's run of failures. It outlives the mode's instances."""

    reason: str
    count: int
    reads: tuple[Read, ...]
    avoid: tuple[Call, ...]
    """The last few steps that failed."""
    own: tuple[StoredRef, ...]
    """What the failed step was to change. Until `own_until`, a change there is the NPC's own doing."""
    own_until: int
    cooldown: int
    shut_until: int | None
    paused_until: int | None = None
    """In place of `shut_until` for a safe mode, which stays active but starts no work."""
    raised: bool = False
    """Whether that pause is for an error in the mode's own code."""
    new_failures: int = 0
    """How many in a row were at something that had not failed before."""
    asks_at: int = 0
    pause: int = 0
    """From that tick, a number that has drifted is worth asking again for, if `pause` is not 0."""
    owed: int = 0
    """While it asks again so: the tick until which it was given up."""
    is_postponed: bool = False
    """Whether it only waits for a step's cooldown, which is no failure."""
    short_of: str = ""
    """The joint action for which it has just found too few. Another's offer of that may bring it back."""


class Avoidance(Struct, frozen=True, array_like=True, gc=False):
    """A step or a method that has failed. It outlasts its cooldown, so that the next can be longer."""

    call: Call
    things: tuple[tuple[str, Value], ...]
    """The tables and ids of those that it was for."""
    mode: str
    until: int
    cooldown: int

    def is_like(self, other: "Avoidance") -> bool:
        return self.things == other.things and aim_of(self.call) == aim_of(other.call)

    def __str__(self) -> str:
        unnamed = [thing_in_words(*thing) for thing in self.things if thing[1] not in self.call[1]]
        return " for ".join([call_label(*self.call), *unnamed[:1]])


class Reservation(Struct, frozen=True, array_like=True, gc=False):
    """A claim that an NPC holds, or one for which it waits."""

    scope: str
    ref: Key | Free | Search
    """A place of a resource, a thing or one of its fields, or any thing that a search finds."""
    amount: float = 1
    step: int = 0
    """The step of the plan that claims it."""
    reusable: bool = True
    capacity: int = 0
    """How many places there are under that key. A thing's row says how much there is of it."""

    @property
    def spot(self) -> Spot:
        ref = self.ref
        return self.scope, ref.fact, ref.key if isinstance(ref, Key) else self.thing

    @property
    def thing(self) -> Value:
        """None for a place or a search."""
        return self.ref.thing if isinstance(self.ref, Free) else None

    @property
    def field(self) -> str:
        """Empty, unless it is for so much of one field of a thing."""
        ref = self.ref
        return ref.field if isinstance(ref, Free) else ref.need.field if isinstance(ref, Search) and ref.need else ""

    @property
    def source(self) -> str:
        """The name of the resource or the table."""
        return self.ref.fact.removesuffix("_taken") if isinstance(self.ref, Key) else self.ref.fact

    def __str__(self) -> str:
        if isinstance(ref := self.ref, Search):
            return ref.matches_in_words()
        name = place_in_words(ref) or thing_in_words(self.source, self.thing)
        return f"{self.amount:g} of {name}.{self.field}" if self.field else name


class Holding(Struct, frozen=True, array_like=True, gc=False):
    """The claims of one plan."""

    mode: str
    tree: int
    claims: tuple[Reservation, ...]
    lasts_for: int = 0
    """The mode instance for whose whole life they are held, or 0 if they go with the plan."""

    @property
    def is_a_turn(self) -> bool:
        """Whether it is no plan's, but is held for a cooldown that is shared."""
        return self.tree < 0


class Wait(Struct, frozen=True, array_like=True, gc=False):
    since: int
    requests: tuple[Reservation, ...]
    needs: int = 0
    """How many of the places are kept for it at once. 0 is all of them."""
    served: bool = False
    """Whether a thing has been offered to the mode, which has yet to show if it can use it."""


class Receipt(Struct, frozen=True, array_like=True, gc=False, tag="receipt"):
    command: str
    outcome: Outcome
    reason: str = ""
    raised: bool = False


class Arrival(Struct, frozen=True, array_like=True, gc=False, tag="candidate"):
    mode: str
    query: int
    attempt: int
    candidate: _SharedCandidate
    seconds: float = 0
    """How long the planner took; 0 if it was not called."""
    put_off: int = 0
    """The first tick that had no time to judge it."""


class Signal(Struct, frozen=True, array_like=True, gc=False, tag="event"):
    event: Event
    source: str = ""
    """The mode whose own event this is. It goes to that mode and its ancestors alone."""
    deferred_by: tuple[str, ...] = ()
    """The modes that have kept it. The regions beside those have had their chance of it."""
    still_kept_by: tuple[str, ...] = ()
    """The modes of other regions that have yet to let it go. Until then it stays within the regions that have."""


class Directive(Struct, frozen=True, array_like=True, gc=False, tag="directive"):
    verb: Literal["suspend", "resume", "order", "dismiss", "reload", "outdate"]
    mode: str = ""
    below: str = ""


class Offer(Struct, frozen=True, array_like=True, gc=False, tag="offer"):
    """A thing that the mode was waiting for has come, and it is this NPC's turn to try for it."""

    mode: str
    table: str
    thing: Value


class Gone(Struct, frozen=True, array_like=True, gc=False, tag="gone"):
    """A thing on which the NPC had a claim has been dropped."""

    scope: str
    table: str
    thing: Value


News: TypeAlias = Receipt | Arrival | Signal | Directive | Offer | Gone


class Drawn(Struct, frozen=True, array_like=True, gc=False):
    """How a lot was last drawn."""

    decision: str
    last: Value
    """What the decision before had or, for modes, the one that was entered last."""
    among: tuple[tuple[float, Value], ...]
    """The scores and the options."""

    def in_words(self, fact: str, value: Value) -> str:
        among = ", ".join(f"{option!r} ({score:.3g})" for score, option in self.among[:8])
        outcome = f"{value!r}, by lot among {among}" if among else "nothing, as none that it could have scores above 0"
        return f"for {fact.removeprefix(DRAWN)} {outcome}"


class Trip(Struct, frozen=True, array_like=True, gc=False):
    """Names one unloading of one NPC, in every runtime."""

    traveller: str
    number: int


class Mind(Struct, array_like=True, gc=False):
    npc: NpcId
    instance: int
    born: int
    facts: dict[str, Value]
    active: dict[str, ModeInstance] = {}
    """By path, parents before children."""
    commands: dict[str, OpenCommand] = {}
    failures: dict[str, FailureBudget] = {}
    inbox: list[News] = []
    round: int = 0
    last_command: tuple[int, int] = (0, 0)
    modes_entered: int = 0
    queries: int = 0
    trees: int = 0
    machine: str = ""
    """The key of its outline."""
    last_failure: tuple[int, str, str] | None = None
    """Its tick, mode and reason."""
    last_reasoned: tuple[int, AnyPlan] | None = None
    """The last plan that came with reasons, and its tick."""
    squad: str = ""
    holdings: tuple[Holding, ...] = ()
    waits: dict[str, Wait] = {}
    order: str | None = None
    suspended: int | None = None
    """The tick at which it was suspended."""
    dormant: bool = False
    leaving: int | None = None
    """The tick at which it was removed. It stays until its commands have closed."""
    parting_steps: tuple[Step, ...] = ()
    parting_events: tuple[Event, ...] = ()
    """What its exit hooks gave, if it was saved between its removal and its exit. Nobody will spawn it again."""
    gone: bool = False
    interrupted: tuple[InterruptedStep, ...] = ()
    dormant_since: int = 0
    lapsed: tuple[str, ...] = ()
    """The modes that lost their claims or capacity while it was dormant."""
    planless: dict[str, ModeInstance] = {}
    """The modes that found no plan when they last asked. They can ask again from here, without being entered."""
    bookmarks: dict[str, tuple[str, ...]] = {}
    """The children to which modes with a history will return, each with the siblings that it had overruled."""
    order_below: str = ""
    """The last mode that outranks the order, if any does."""
    last_reconsidered: tuple[int, str, str] | None = None
    """Its tick, mode and reason."""
    turns_seen: int = 0
    """How many of the crowd's `named_turns` its times allow for."""
    turns_sat_out: int = 0
    """How many of those were other NPCs'."""
    last_reload: int = 0
    """The tick in which it last took new code."""
    trip: Trip | None = None
    """That on which it came here, if it was loaded."""
    seed: int | None = None
    """That of the runtime in which it was spawned, if it was loaded. It keeps its own stream."""
    carried: tuple[str, ...] | None = None
    """From its loading until its first round: the open commands that the game has yet to be given."""
    avoided: tuple[Avoidance, ...] = ()
    """The latest last."""
    decisions: dict[str, int] = {}
    """How many each mode has made. Chance follows these, and not how often a mode thinks again."""
    drifts: dict[str, Drift] | None = None
    """Of its facts that have a rate."""
    draws: dict[str, Drawn] = {}
    """By the fact that holds what was drawn or, for modes, by their parent's path and a slash."""
    deferred: tuple[Signal, ...] = ()
    """The events that active modes keep until they are left, oldest first."""
    blackboard: dict[str, Value] | None = None
    """What its own behaviour trees have noted. It is replaced, never changed."""
    seats: dict[str, Seat] | None = None
    """By mode: its offers and roles. The dict is replaced, never changed."""
    willing: dict[str, tuple[str, ...]] | None = None
    """By mode: the roles that it would take."""
    last_breakup: tuple[int, str, str] | None = None
    """The tick at which it last left a team that had not succeeded, with the joint action and the reason."""
    yielded: str = ""
    """The mode that has put its offer off for another's, until it offers again."""

    def facts_at(self, tick: int) -> dict[str, Value]:
        """With those that have a rate worked out. Do not change what it returns."""
        if not self.drifts:
            return self.facts
        facts = self.facts.copy()
        for name, drift in self.drifts.items():
            facts[name] = drift.rate.carry(facts[name], tick - drift.since)
        return facts

    def is_moving(self, fact: object, tick: int) -> bool:
        """Whether it has a rate, and has yet to reach the end of its range."""
        drift = self.drifts.get(fact) if self.drifts else None  # type: ignore[call-overload]
        return drift is not None and (drift.rate.end - self.facts_at(tick)[fact]) * drift.rate.per_tick > 0  # type: ignore[index]

    def restart(self, names: Iterable[object], tick: int) -> None:
        """These facts have been set. Any that has a rate moves on from that tick."""
        for drift in filter(None, map(self.drifts.get, names)) if self.drifts else ():  # type: ignore[arg-type]
            drift.since = tick

    def seed_in(self, runtime_seed: int) -> int:
        return runtime_seed if self.seed is None else self.seed

    def runs(self) -> list[StepRun]:
        """Its steps that are under way, and those that were interrupted."""
        under_way = [active.run for active in self.active.values() if active.run is not None]
        return under_way + [step.run for step in self.interrupted]

    def errands(self) -> list[Errand]:
        runs = [active.tree_run for active in self.active.values() if active.tree_run is not None]
        return [errand for run in runs for errand in run.errands.values()]

    def claims(self) -> list[Reservation]:
        return [claim for holding in self.holdings for claim in holding.claims]

    def requests(self) -> list[Reservation]:
        return [request for wait in self.waits.values() for request in wait.requests]

    def context_of(self, mode: str) -> ModeInstance | None:
        """Where the mode keeps its query."""
        return self.active.get(mode) or self.planless.get(mode)

    def open_query(self, mode: str, query: int) -> OpenQuery | None:
        context = self.active.get(mode) or self.planless.get(mode)
        return context.query if context is not None and context.query and context.query.id == query else None
