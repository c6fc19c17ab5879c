"""Playing a plan through on predicted facts, with no search, and gathering what it rests on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from retinue.model.actions import Action, Rules, claims_of, cost_term, duration_term, rules_of, target_search, ticks_for
from retinue.model.clock import NOW
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.declarations import Declaration, KindsInTime
from retinue.model.effects import Effect, after, resolved
from retinue.model.expr import Arg, Args, Compare, Condition, Distance, Get, Search, as_comparison, truth_of
from retinue.model.operators import straight_line
from retinue.model.pacing import Cooling
from retinue.model.params import table_of
from retinue.model.reads import BY_VALUE, Read, read, read_of_nearness, read_of_option, reads_by_value, reads_of
from retinue.model.refs import Field, Free, Ref, ThingPart, fact_of
from retinue.model.steps import Step
from retinue.model.timing import Miss, carried, miss_at, miss_during, rates_of, ticks_until, timed_among
from retinue.model.values import Value, total
from retinue.model.view import Declared, View
from retinue.model.waiting import Wait, patience_of
from retinue.planners.protocol import UnderWay

Reviser: TypeAlias = Callable[[Step, View], Step | None]
"""A planner's `revise`: the step as it would be on other facts, or None if it cannot run on them."""


class Course(NamedTuple):
    """What else a simulation needs to know, where time passes."""

    goal: Sequence[Condition] = ()
    """A last step may wait for it."""
    under_way: UnderWay | None = None
    pending: Sequence[Effect] | None = None
    """What is yet to come of that step's changes."""
    stretch: int = 1
    """A wait may last so many times its limit."""
    moments: "list[Moment] | None" = None
    """It collects those that are reached."""


_FROM_THE_START = Course()


class Moment:
    """One step of a simulation. Nothing is worked out, or read, until it is asked for."""

    is_under_way = False
    patience = 0
    """If it is a wait: how long it may last."""
    awaited: tuple[Condition, ...] = ()

    def __init__(self, step: Step, before: View, actions: Mapping[str, Action], revise: Reviser | None = None) -> None:
        self.step, self.before, self._actions = step, before, actions
        self.rules: Rules = rules_of(step, actions)
        """Open, so they take `step.args`."""
        self._revise = revise
        self._changes: list[Effect] | None = None
        self._after: View | None = None

    @property
    def action(self) -> Action | None:
        return self._actions.get(self.step.name)

    def unmet(self) -> Condition | None:
        """The precondition that stops it. If its planner can revise the step, `rules` become those that apply now."""
        unmet = None if self.is_under_way else first_unmet(self.rules.requires, self.before, self.step.args)
        if unmet is not None and self._revise and (revised := self._revise(self.step, self.before)) is not None:
            self.rules = rules_of(revised, self._actions)
            return first_unmet(self.rules.requires, self.before, revised.args)
        return unmet

    def miss(self, patience: int) -> Miss | None:
        """The timed condition that stops it, at its start or on its way."""
        rules, facts, args = self.rules, self.before, self.step.args
        miss = None if self.is_under_way else miss_at(rules.requires, facts, args, patience)
        return miss or miss_during(rules.during, facts, args, self.duration)

    @cached_property
    def duration(self) -> int:
        """A wait that would be in vain takes no time."""
        if self.patience:
            return ticks_until(self.awaited, self.before, self.patience) or 0
        return ticks_for(self.action, self.before, self.step.args)

    def cost(self) -> float:
        """A step that has no action costs 1."""
        if isinstance(action := self.action, Wait):
            return action.cost_of(self.duration)
        return 1 if action is None else action.cost_in(self.before, self.step.args)

    @property
    def changes(self) -> list[Effect]:
        """What its effects come to."""
        if self._changes is None:
            self._changes = resolved(self.rules.effects, self.before, self.step.args)
        return self._changes

    def take(self) -> View:
        """The facts after it."""
        if self._after is None:
            is_timed = type(self.before.kinds) is KindsInTime
            self._after = after(self.changes, carried(self.before, self.duration) if is_timed else self.before)
        return self._after


def simulate(
    steps: Iterable[Step],
    facts: View,
    actions: Mapping[str, Action],
    revise: Reviser | None = None,
    course: Course = _FROM_THE_START,
) -> Iterator[Moment]:
    """It goes on past a step that cannot start. All that is read is noted in `facts.seen`."""
    listed = list(steps) if type(facts.kinds) is KindsInTime else None
    for at, step in enumerate(listed or steps):
        moment = Moment(step, facts, actions, revise)
        if listed:
            _set_on_course(moment, course, listed, at, actions)
        yield moment
        facts = moment.take()


def _set_on_course(moment: Moment, course: Course, steps: list[Step], at: int, actions: Mapping[str, Action]) -> None:
    if course.moments is not None:
        course.moments.append(moment)
    if not at and course.under_way and course.under_way[0] == moment.step.call:
        moment.is_under_way, moment.duration = True, course.under_way[1]
        moment._changes = None if course.pending is None else list(course.pending)
    elif patience := patience_of(moment.action):
        moment.patience, needs, args = patience * course.stretch, course.goal, tuple[Value, ...]()
        if at + 1 < len(steps):
            args, own = steps[at + 1].args, steps[at + 1].requires
            # The very number that an operator has read is no more than a reason to run it again.
            pinned = [need for need in own if type(need) is Compare and need.op == "=="]
            needs = [need for need in rules_of(steps[at + 1], actions).requires if need not in pinned]
        moment.awaited = timed_among(needs, moment.before, args)


class Flaw(NamedTuple):
    """The first thing that would stop a plan."""

    at: int
    """The index of the step, or the number of steps if it is the goal."""
    unmet: Condition
    words: str
    miss: Miss | None = None
    """If it is a matter of time."""

    def causes(self, start: View) -> list[Read]:
        """As those of its `miss`."""
        return self.miss.causes(start) if self.miss else []

    def __str__(self) -> str:
        return self.words


def find_flaw(
    steps: Iterable[Step],
    goal: Sequence[Condition],
    facts: View,
    actions: Mapping[str, Action],
    revise: Reviser | None = None,
    *,
    first: int = 0,
    pending: Sequence[Effect] = (),
    predicts_all: bool = False,
    course: Course | None = None,
) -> Flaw | None:
    """Why the steps, of which the first has that index, would not work once the `pending` changes have come about.

    Past a step that predicts nothing, anything may be true, unless the planner `predicts_all` that its steps do.
    If that step has a duration, the clock is still known.
    A fact that the steps set before anything looks at it does not count as read.
    """
    at, seen, facts = first - 1, facts.seen, after(pending, facts) if pending else facts
    overwritten: list[Ref] = [change.ref for change in pending if change.ref not in seen]
    is_timed, is_blind, patience = type(facts.kinds) is KindsInTime, False, 0
    try:
        for at, moment in enumerate(simulate(steps, facts, actions, revise, course or Course(goal)), first):
            unmet = None if is_blind else moment.unmet()
            if is_timed and (miss := _known(moment.miss(patience), is_blind)):
                return Flaw(at, miss.unmet, f"step {at + 1}, {moment.step}, needs {miss}", miss)
            if unmet is not None:
                return Flaw(at, unmet, f"step {at + 1}, {moment.step}, needs {shortfall(unmet, moment.before)}")
            if not (moment.rules.effects or predicts_all or moment.patience):
                if moment.action is None or duration_term(moment.action) is None:
                    return None
                is_blind = True
            facts, patience = moment.take(), patience_of(moment.action)  # unstretched, as a new plan would have it
            overwritten += [change.ref for change in moment.changes if change.ref not in seen]
        if is_timed and (miss := _known(miss_at(goal, facts, (), patience), is_blind)):
            return Flaw(at + 1, miss.unmet, f"the goal needs {miss}", miss)
        unmet = None if is_blind else first_unmet(goal, facts)
        return None if unmet is None else Flaw(at + 1, unmet, f"it ends short of the goal {shortfall(unmet, facts)}")
    finally:
        for ref in overwritten:
            seen.pop(ref, None)


def _known(miss: Miss | None, is_blind: bool) -> Miss | None:
    """Whatever the steps do, the clock is known. So is a cooldown that a wait is to sit out."""
    if miss is None or not is_blind or NOW in miss.unmet.names:
        return miss
    moving = miss.facts.kinds.moving if miss.patience and type(miss.facts.kinds) is KindsInTime else ()
    return miss if any(type(fact.kept_by) is Cooling and fact.name in miss.unmet.names for fact in moving) else None


def without_clock(reads: Iterable[Read], facts: View, but_rates: bool = False) -> tuple[Read, ...]:
    """Without the values of the moving facts, or of the clock alone. A simulation tells whether those still do."""
    moving = [name for name, rate in rates_of(facts).items() if rate.is_clock or not but_rates]
    return tuple([read for read in reads if read.op != BY_VALUE or read.ref not in moving])


def cost_of(steps: Iterable[Step], facts: View, actions: Mapping[str, Action]) -> float:
    return total(moment.cost() for moment in simulate(steps, facts, actions))


class ReadSet:
    """What a plan rests on in the facts from which it starts.

    A condition that is data is read by its truth, a target's position by its nearness, and all else by value. What an
    earlier step has assigned is left out, and what it has only changed is read by value.
    """

    def __init__(self, snapshot: View, declared: Mapping[str, Declaration]) -> None:
        self._snapshot, self._declared = snapshot, declared
        self.facts = snapshot.apart()
        """As the steps so far leave them."""
        self._reads: list[Read] = []
        self._by_value: dict[Ref, None] = {}
        self._roughly: dict[Ref, None] = {}
        """What only costs and effects read. Of a target's position, they need no more than a rough idea."""
        self._near: dict[Ref, Read] = {}
        self._assigned: set[Ref] = set()
        self._written: set[str] = set()
        self._touched: set[Value] = set()
        """The things that the steps have changed."""

    def add(self, reads: Iterable[Read]) -> None:
        self._reads += reads

    def add_values(self, refs: Iterable[Ref]) -> None:
        self._by_value |= dict.fromkeys(refs)

    def add_truths(self, conditions: Sequence[Condition]) -> None:
        """Whichever way they are at the start."""
        self._reads += reads_of(conditions, self._snapshot, self._declared) if conditions else ()

    def keep_only(self, is_wanted: Callable[[Ref], bool]) -> None:
        self._reads = [read for read in self._reads if any(map(is_wanted, read.refs))]
        self._by_value = dict.fromkeys(filter(is_wanted, self._by_value))

    def add_conditions(self, conditions: Iterable[Condition], args: Args = ()) -> None:
        """They hold after the steps so far."""
        for condition in conditions:
            if (test := as_comparison(condition, args)) is not None:  # most are, and say themselves what they read
                if self._written and self._has_changed(test.ref):
                    self._by_value |= self._unassigned([test.ref])
                else:
                    self._reads.append(read(test, True))
                continue
            condition.evaluate(probe := self.facts.apart(), args)
            if not condition.is_data or (self._written and any(map(self._has_changed, probe.seen))):
                self._by_value |= self._unassigned(probe.seen)
            elif probe.seen:
                self._reads.append(read(truth_of(condition.given(args)), True))

    def add_step(self, moment: Moment) -> float:
        """For the next step of a simulation that began on `facts`. It gives the step's cost."""
        self.add_conditions(moment.rules.requires, args := moment.step.args)
        moment.before.seen.clear()
        for at, param in enumerate(action.params if (action := moment.action) else ()):
            if isinstance(param.among, Declared):
                self._reads.append(read_of_option(param.among._expr, args[at]))
            elif action and table_of(param):
                self._add_position(action, at, args)
        cost, changes = moment.cost(), moment.changes
        self._roughly |= self._unassigned(moment.before.seen)
        for change in changes:
            self._written.add(fact_of(ref := change.ref))
            if change.op == "=":
                self._assigned.add(ref)
            if isinstance(ref, ThingPart):
                self._touched.add(ref.thing)
        self.facts = moment.take()
        return cost

    def _add_position(self, action: Action, at: int, args: Args) -> None:
        """A thing may move by half the way to it, or by its table's grain."""
        find = target_search(action, at)
        if find.position is None or (ref := Field(find.table, args[at], find.position)) in self._near:
            return
        if (start := find.origin) is not None:
            self._roughly[ref] = None
        elif (cost := cost_term(action)) is not None:
            place = Get(ref.at(None), Arg(action.params[at].name, at))
            ways = (node.parts for node in cost.walk() if type(node) is Distance and place in node.parts)
            start = next((ends[ends[0] == place] for ends in ways), None)
        position, grain = self._snapshot.read(ref), self._snapshot.rules_of(find.table).grain or 0
        way = 0 if start is None else straight_line(start.evaluate(self.facts.apart(), args), position)
        self._near[ref] = read_of_nearness(ref, position, max(grain, way / 2))

    def _unassigned(self, refs: Iterable[Ref]) -> dict[Ref, None]:
        return {ref: None for ref in refs if ref not in self._assigned and fact_of(ref) not in self._assigned}

    def _has_changed(self, ref: Ref) -> bool:
        if (ref.thing not in self._touched) if isinstance(ref, ThingPart) else (fact_of(ref) not in self._written):
            return False
        is_broad = isinstance(ref, str | Search)
        return is_broad or not self._unassigned([ref]) or self.facts.apart().read(ref) != self._snapshot.read(ref)

    def reads(self) -> tuple[Read, ...]:
        near = [read for ref, read in self._near.items() if ref in self._roughly]
        refs = self._by_value | {ref: None for ref in self._roughly if ref not in self._near}
        reads = (*self._reads, *near, *reads_by_value(refs, self._snapshot, self._declared))
        return tuple(dict.fromkeys(reads)) if self._written else reads


def without_settled(reads: list[Read], steps: Sequence[Step], actions: Mapping[str, Action], facts: View) -> list[Read]:
    """Without the searches whose choice a claim has settled, or each new log would have a whole crowd think again."""
    claimed = {(claim.ref.fact, claim.ref.thing) for claim in claims_of(steps, actions) if isinstance(claim.ref, Free)}

    def is_settled(read: Read) -> bool:
        if not isinstance(search := read.question, Search) or search.counts or not read.version:
            return False
        has_runners_up = facts.rules_of(search.fact).distance is not None  # they were listed to be measured
        return (any if has_runners_up else all)((search.fact, thing) in claimed for thing in read.version)

    return [read for read in reads if not is_settled(read)] if claimed else reads
