"""Why this plan: each step's cost and purpose, and why some action is not in it. It is worked out only when asked.

Purposes are found by playing the plan through. For an action that is left out, the planner is asked for a plan with it.
"""

import ast
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from retinue.model.actions import Action, cost_term, inputs_in, target_search
from retinue.model.conditions import in_words
from retinue.model.effects import Effect, predict
from retinue.model.errors import UsageError, suggest
from retinue.model.expr import Compare, Condition, ConditionLike, Expr, Search, truth_of
from retinue.model.params import table_of
from retinue.model.refs import Key, Ref, fact_of, overlaps
from retinue.model.steps import Call, Step
from retinue.model.text import listed, number_in_words, printable, rounded
from retinue.model.values import Value, call_label, freeze, total
from retinue.model.view import View, view_of
from retinue.planners.goap.explanation import Blockage
from retinue.planners.goap.planner import Goap, answer, query_for
from retinue.planners.goap.task import Job
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.results import NoPlan, OutOfBudget, Plan, Result
from retinue.planners.simulation import Moment, cost_of, find_flaw, simulate

_LINES_SHOWN = 200
_NEEDS_SHOWN = _USERS_SHOWN = 4
_MOST_OTHER_WAYS = 4
_MOST_REPLAYED = 20_000
"""Steps, over all the plans that are played through with one step left out."""


class Purpose(NamedTuple):
    """Something that a step brings about."""

    kind: Literal["condition", "job", "saving", "none"]
    """A "saving" makes later steps cheaper. With "none", the plan does as well without the step."""
    need: str = ""
    """The condition in words, or the job's name."""
    step: int | None = None
    """The index of the later step that needs it. With None, the goal does."""
    amount: float | None = None
    """What it adds toward the condition, or what it saves."""


class Omission(NamedTuple):
    """Why a plan does not have an action. `why` says it in a sentence, and the other fields as data."""

    action: str
    verdict: Literal[
        "used", "irrelevant", "avoided", "blocked", "no target", "dead end", "needless", "dearer", "tie", "cheaper",
        "unknown",
    ]  # fmt: skip
    why: str
    plan: Plan | None = None
    """The best plan found with it."""

    def __str__(self) -> str:
        return f"{self.action} {self.why}." if self.verdict == "used" else f"Not {self.action}: {self.why}."


class JustifiedStep(NamedTuple):
    """One step, with what it costs where it stands in the plan, and what it is for."""

    step: Step
    cost: float
    purposes: tuple[Purpose, ...]


class Justification(NamedTuple):
    """Why a plan is as it is. Print it, or read its fields."""

    goal: str
    steps: tuple[JustifiedStep, ...]
    omission: Omission | None = None
    """For the action that was asked about."""
    done: int = 0
    """How many steps came before these. Purposes count from the first of these, and the text from the plan's first."""
    flaw: str = ""
    """What would stop these steps on these facts."""

    @property
    def cost(self) -> float:
        """Of these steps together."""
        return total(step.cost for step in self.steps)

    def __str__(self) -> str:
        lines = list(self._step_lines()) or ["It needs no step."]
        if len(lines) > _LINES_SHOWN:
            lines[_LINES_SHOWN:] = [f"and so on, to step {self.done + len(self.steps)}."]
        lines = [f"For {self.goal}, at a cost of {number_in_words(self.cost)}:", *(f"  {line}" for line in lines)]
        lines += [f"On these facts it would not work: {self.flaw}."] if self.flaw else []
        lines += [str(self.omission)] if self.omission else []
        return "\n".join(printable(rounded(line)) for line in lines)

    def _step_lines(self) -> Iterator[str]:
        """Steps in a row that read alike share a line."""
        number = self.done + 1
        for (step, cost, purposes), alike in groupby(self.steps):
            count = len(list(alike))
            place, each = (f"{number}-{number + count - 1}", " each") if count > 1 else (str(number), "")
            words = self._in_words(purposes)
            yield f"{place}. {step}, cost {number_in_words(cost)}{each}{': ' * bool(words)}{words}."
            number += count

    def _in_words(self, purposes: Sequence[Purpose]) -> str:
        users: dict[Purpose, list[int | None]] = {}
        for purpose in purposes:
            users.setdefault(purpose._replace(step=None), []).append(purpose.step)
        parts = [self._purpose_in_words(*found) for found in list(users.items())[:_NEEDS_SHOWN]]
        return "; ".join(parts + [f"and {len(users) - _NEEDS_SHOWN} more"] * (len(users) > _NEEDS_SHOWN))

    def _purpose_in_words(self, purpose: Purpose, users: list[int | None]) -> str:
        kind, need, _, amount = purpose
        if kind == "job":
            return "it is the job"
        if kind != "condition":
            return (
                f"makes later steps cheaper by {number_in_words(amount)}"
                if amount
                else "the plan does as well without it"
            )
        numbers = [str(self.done + at + 1) for at in users if at is not None]
        whom = [f"step{'s' * (len(numbers) > 1)} {listed(numbers, _USERS_SHOWN)}"] if numbers else []
        does = (
            "gives"
            if amount is None
            else f"{'adds' if amount > 0 else 'takes off'} {number_in_words(abs(amount))} toward"
        )
        return f"{does} {need}, for {' and '.join(whom + ['the goal'] * (None in users))}"


class Suggestion(NamedTuple):
    """The action that a user asks about, with any arguments or with these."""

    name: str
    args: tuple[Value, ...] | None = None

    @classmethod
    def of(cls, action: Action | Step | str, actions: Mapping[str, Action]) -> "Suggestion":
        if not isinstance(action, Action | Step | str):
            raise UsageError(f"name an action, or give an Action or a Step, not {action!r}")
        if isinstance(action, str):
            asked = cls(action) if action in actions or "(" not in action else cls(*_call_in(action))
        else:
            asked = cls(action.name, action.args if isinstance(action, Step) else None)
        if asked.name not in actions:
            raise UsageError(f"there is no action {asked.name!r}. {suggest(asked.name, actions)}")
        params = actions[asked.name].params
        if asked.args and len(asked.args) != len(params):
            raise UsageError(f"action {asked.name!r} takes the arguments {params}, not {asked.args}")
        return cls(asked.name, asked.args or None)

    def matches(self, call: Call) -> bool:
        return call[0] == self.name and self.args in (None, call[1])

    def __str__(self) -> str:
        return call_label(self.name, self.args or ())


def _call_in(text: str) -> Call:
    """A step as it is printed."""
    name, _, rest = text.partition("(")
    try:
        return name.strip(), freeze(ast.literal_eval(f"[{rest.rstrip().removesuffix(')')}]"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise UsageError(f"write a step as a plan prints it, such as go('woods') or chop(4), not {text!r}") from None


def why_plan(
    planner: Goap,
    facts: Mapping[Any, object],
    goal: Iterable[ConditionLike | Action],
    action: Action | Step | str | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
) -> Justification | NoPlan | OutOfBudget:
    """Plan as `planner.solve` does, and say what each step is for, and why the plan does not have `action`."""
    if not isinstance(planner, Goap):
        raise UsageError(f"why_plan takes a Goap first, not {planner!r}")
    asked = None if action is None else Suggestion.of(action, {known.name: known for known in planner.actions})
    result = planner.plan(query := query_for(planner, facts, goal, budget))
    return justified(planner, query, result.steps, asked) if result else result


def justified(
    planner: Goap, query: Query, steps: Sequence[Step], asked: Suggestion | None, done: Sequence[Step] = ()
) -> Justification:
    """Of steps that start from the query's facts. `done` came before them."""
    actions, facts = {action.name: action for action in planner.actions}, view_of(query.facts).apart()
    flaw = find_flaw(steps, query.goal, facts, actions, first=len(done), predicts_all=True)
    moments = zip(simulate(steps, facts, actions), _purposes_of(steps, query, actions), strict=True)
    explained = [JustifiedStep(moment.step, moment.cost(), tuple(purposes)) for moment, purposes in moments]
    goal = " and ".join(filter(None, [in_words(query.goal), *(f"the job {job.name}" for job in query.tasks)]))
    omission = asked and _omission_of(asked, planner, query, steps, done)
    return Justification(goal, tuple(explained), omission, len(done), str(flaw) if flaw else "")


class _History:
    """How one fact came by its value. Amounts are spent in the order in which they were gained."""

    def __init__(self, value: Value) -> None:
        self.assigned_by: int | None = None
        self.otherwise = value
        """What it would be without that assignment."""
        self._restart(value)

    def _restart(self, value: Value) -> None:
        self.added_by: dict[float, list[int]] = {}
        self.lots: deque[tuple[int | None, float]] = deque([(None, value)] if _is_number(value) and value > 0 else [])

    def note(self, at: int, effect: Effect, before: Value, after: Value) -> None:
        if after == before:
            return
        if effect.op == "=" or not _is_number(after):
            self.assigned_by, self.otherwise = at, before
            self._restart(after)
            return
        amount = after - (before or 0)
        self.added_by.setdefault(amount, []).append(at)
        if self.otherwise is None or _is_number(self.otherwise):
            self.otherwise = (self.otherwise or 0) + amount
        if amount < 0:
            self._spend(-amount)
        elif after > 0:
            self.lots.append((at, min(amount, after)))

    def _spend(self, amount: float) -> None:
        while amount > 0 and self.lots:
            source, size = self.lots.popleft()
            if size > amount:
                self.lots.appendleft((source, size - amount))
            amount -= size

    def suppliers(self, wanted: float) -> Iterator[tuple[int, float]]:
        for source, size in self.lots:
            if wanted < 1e-9:
                return
            if source is not None:
                yield source, min(size, wanted)
            wanted -= size


def _purposes_of(steps: Sequence[Step], query: Query, actions: Mapping[str, Action]) -> list[list[Purpose]]:
    """For each step. One has none if the plan does not work, or is too long to tell."""
    purposes: list[list[Purpose]] = [[] for _ in steps]
    histories: dict[Ref, _History] = {}
    facts = view_of(query.facts).apart()

    def credit(conditions: Sequence[Condition], user: int | None) -> None:
        for condition in {str(condition): condition for condition in conditions}.values():
            for at, amount in _contributors(condition, facts, histories):
                purposes[at].append(Purpose("condition", str(condition), user, amount))

    for at, moment in enumerate(simulate(steps, facts, actions)):
        credit([truth_of(condition.given(moment.step.args)) for condition in moment.rules.requires], at)
        facts = moment.take()
        for change in moment.changes:
            old = moment.before.read(change.ref)
            histories.setdefault(change.ref, _History(old)).note(at, change, old, facts.read(change.ref))
    credit(query.goal, None)
    jobs = Counter(job.name for job in query.tasks)
    for at in reversed(range(len(steps))):
        if jobs[name := steps[at].name] > 0:
            jobs[name] -= 1
            purposes[at].append(Purpose("job", name))
    unexplained = [at for at, found in enumerate(purposes) if not found]
    if unexplained and find_flaw(steps, query.goal, view_of(query.facts).apart(), actions, predicts_all=True) is None:
        for at in unexplained[: _MOST_REPLAYED // len(steps)]:
            purposes[at].append(_missed_without(at, steps, query, actions))
    return purposes


def _missed_without(at: int, steps: Sequence[Step], query: Query, actions: Mapping[str, Action]) -> Purpose:
    """What a plan that works would lose with one step left out. Jobs are not looked at."""
    facts, others = view_of(query.facts).apart(), [*steps[:at], *steps[at + 1 :]]
    if (flaw := find_flaw(others, query.goal, facts, actions, predicts_all=True)) is not None:
        return Purpose("condition", str(flaw.unmet), flaw.at + (flaw.at >= at) if flaw.at < len(others) else None)
    saving, with_it = 0.0, list(simulate(steps, facts, actions))
    for later, moment in enumerate(simulate(others[at:], with_it[at].before, actions), at + 1):
        if (dearer := moment.cost()) == math.inf or not _has_its_targets(moment, actions[moment.step.name]):
            return Purpose("condition", "a target within reach", later)
        saving += dearer - with_it[later].cost()
    return Purpose("saving", amount=saving) if saving > 1e-9 else Purpose("none")


def _has_its_targets(moment: Moment, action: Action) -> bool:
    """A target's radius limits the planner's choice, though it is no precondition."""
    args, targets = moment.step.args, [at for at, param in enumerate(action.params) if table_of(param)]
    return all(args[at] in target_search(action, at).evaluate(moment.before, args) for at in targets)


def _contributors(
    condition: Condition, facts: View, histories: Mapping[Ref, _History]
) -> Iterator[tuple[int, float | None]]:
    """The earlier steps to which the condition owes its truth, each with what it has added."""

    def fails_with(ref: Ref, value: Value) -> bool:
        try:
            return not condition.holds(predict([Effect(ref, "=", value)], facts))
        except Exception:  # a check that cannot bear the value that the step replaced
            return True

    if not condition.holds(probe := facts.apart()):
        return
    for ref in _written_among(probe, histories):
        history = histories[ref]
        if history.assigned_by is not None and fails_with(ref, history.otherwise):
            yield history.assigned_by, None
        if (wanted := _least_wanted(condition, ref, facts)) is not None:
            yield from history.suppliers(wanted)
            continue
        for amount, adders in history.added_by.items():
            if fails_with(ref, facts.read(ref) - amount):
                yield from ((at, amount) for at in adders)


def _written_among(probe: View, histories: Mapping[Ref, _History]) -> list[Ref]:
    """Reading a whole keyed fact, or searching a table, may look at any of its keys."""
    wholes = {fact_of(ref) for ref in probe.seen if isinstance(ref, str | Search)}
    keys = [ref for ref in histories if fact_of(ref) in wholes]
    return list(dict.fromkeys([*(ref for ref in probe.seen if ref in histories), *keys]))


def _least_wanted(condition: Condition, ref: Ref, facts: View) -> float | None:
    """The amount that the condition wants in stock, if it is that simple."""
    if not isinstance(condition, Compare) or ref != condition.ref:
        return None
    if not _is_number(wanted := condition.value) or wanted < 0:
        return None
    is_whole = type(wanted) is type(facts.read(ref)) is int
    least: float | None = wanted if condition.op == ">=" else wanted + 1 if condition.op == ">" and is_whole else None
    return least or None


def _is_number(value: Value) -> bool:
    return type(value) is int or type(value) is float


def _omission_of(
    asked: Suggestion, planner: Goap, query: Query, steps: Sequence[Step], done: Sequence[Step]
) -> Omission:
    """`steps` are set against other plans for the query. `done` came before them."""
    name, actions = str(asked), {action.name: action for action in planner.actions}
    if uses := [at for at, step in enumerate([*done, *steps], 1) if asked.matches(step.call)]:
        return Omission(name, "used", f"is in the plan, at step {uses[0]}")
    action = actions[asked.name]
    if not _may_matter(action, planner, query):
        return Omission(name, "irrelevant", "it does nothing for the goal")
    if (asked.name, asked.args or ()) in query.avoid:
        return Omission(name, "avoided", "it has just failed, and is avoided")
    # A job that the query has already is done by this step too.
    others = Counter(job.name for job in query.tasks) - Counter([asked.name])
    jobs: tuple[Job, ...] = (*[(other, None) for other in others.elements()], asked)
    cost = cost_of(steps, view_of(query.facts).apart(), actions)
    result = _trial(planner, query, query.goal, jobs, query.avoid)[0]
    if query.avoid and not (result and result.cost < cost):
        free = _trial(planner, query, query.goal, jobs)[0]
        failed = [step for step in free.steps if step.call in query.avoid] if free else []
        if free and failed and (not result or (free.cost < result.cost and free.cost <= cost)):
            why = f"the best plan found with it, {free}, has {failed[0]}, which has just failed and is avoided"
            return Omission(name, "avoided", why, free)
        result = result or free
    if not isinstance(result, Plan):
        return _no_plan_with(name, result, *_trial(planner, query, (), (asked,)), planner)
    if _is_padded(result, asked, steps, query, actions):
        why = _other_way(asked, planner, query, jobs, steps, cost) or _needless(result, asked, steps, query, actions)
        return Omission(name, "needless", why, result)
    return _compared(name, result, cost)


def _trial(
    planner: Goap, query: Query, goal: tuple[Condition, ...], jobs: tuple[Job, ...], avoid: tuple[Call, ...] = ()
) -> tuple[Result, Blockage | None]:
    facts = view_of(query.facts).apart()
    result, blockage = answer(planner, Query(facts, goal, (), query.budget, avoid, query.declared), jobs)
    return result and Plan(result.steps, result.cost), blockage


def _no_plan_with(name: str, with_goal: Result, alone: Result, blockage: Blockage | None, planner: Goap) -> Omission:
    if blockage is not None:
        reason, ref = blockage.reason, blockage.ref or ""
        declared = planner.facts.get(fact_of(ref))
        if declared and declared.places:
            return Omission(name, "no target", f"{reason}, as that place is taken")
        if declared and declared.table and str(ref) == declared.name:
            return Omission(name, "no target", reason)
        is_fixed = declared and not any(declared.name in action.writes for action in planner.actions)
        return Omission(name, "blocked", f"{reason}, and no action changes {ref}" if is_fixed else reason)
    if isinstance(with_goal, OutOfBudget):
        return Omission(name, "unknown", "the search could not tell within its budget")
    return Omission(name, "dead end", "it can be done, but " * bool(alone) + "no plan with it reaches the goal")


def _is_padded(
    other: Plan, asked: Suggestion, steps: Sequence[Step], query: Query, actions: Mapping[str, Action]
) -> bool:
    """Whether it has the action only because it was told to: as a step that can go, or a detour from `steps`."""
    if any(job.name == asked.name for job in query.tasks):
        return False
    uses = [at for at, step in enumerate(other.steps) if asked.matches(step.call)]
    if len(uses) == 1 and _missed_without(uses[0], other.steps, query, actions).kind == "none":
        return True
    facts = view_of(query.facts).apart()
    own, theirs = (
        Counter((moment.step.call, moment.cost()) for moment in simulate(plan, facts, actions))
        for plan in (steps, other.steps)
    )
    return own <= theirs


def _other_way(
    asked: Suggestion, planner: Goap, query: Query, jobs: tuple[Job, ...], steps: Sequence[Step], cost: float
) -> str:
    """A plan that has a use for the action, as it does without one of `steps`."""
    actions, ways = {action.name: action for action in planner.actions}, []
    for call in list(dict.fromkeys(step.call for step in steps))[:_MOST_OTHER_WAYS]:
        way = _trial(planner, query, query.goal, jobs, (*query.avoid, call))[0]
        if way and not _is_padded(way, asked, steps, query, actions):
            ways.append(way)
    if (best := min(ways, key=lambda way: way.cost, default=None)) is None:
        return ""
    return (
        f"it serves only another way, {best}, which costs {number_in_words(best.cost)} against {number_in_words(cost)}"
    )


def _needless(
    padded: Plan, asked: Suggestion, steps: Sequence[Step], query: Query, actions: Mapping[str, Action]
) -> str:
    """What the plan needs of the facts that the action changes, and where it has that from."""
    start = view_of(query.facts).apart()
    forced = next(moment for moment in simulate(padded.steps, start, actions) if asked.matches(moment.step.call))
    forced.take()
    changed = list(dict.fromkeys(change.ref for change in forced.changes))
    moments = list(simulate(steps, start, actions))
    needs = [truth_of(need.given(moment.step.args)) for moment in moments for need in moment.rules.requires]
    purposes, met = _purposes_of(steps, query, actions), dict[str, None]()
    for need in (*query.goal, *needs):
        need.evaluate(probe := start.apart())
        if any(overlaps(ref, read) for ref in changed for read in probe.seen):
            givers = [step for step, its in zip(steps, purposes, strict=True) if str(need) in [p.need for p in its]]
            met[f"{need} comes from {givers[0]}" if givers else f"{need} holds already"] = None
    if met:
        return f"the plan does not need it, as {listed(list(met)[:_NEEDS_SHOWN], _NEEDS_SHOWN)}"
    return f"no step of the plan needs what it changes: {', '.join(map(str, changed[:_NEEDS_SHOWN])) or 'nothing'}"


def _compared(name: str, other: Plan, cost: float) -> Omission:
    found = f"the best plan found with it, {other},"
    if math.isclose(other.cost, cost):
        return Omission(name, "tie", f"{found} ties at {number_in_words(cost)}", other)
    costs = number_in_words(other.cost), number_in_words(cost)
    against = " against ".join(costs) if costs[0] != costs[1] else f"{other.cost:.12g} against {cost:.12g}"
    if other.cost > cost:
        return Omission(name, "dearer", f"{found} costs {against}", other)
    return Omission(
        name, "cheaper", f"the planner did not choose it, though on these facts {found} costs {against}", other
    )


def _may_matter(action: Action, planner: Goap, query: Query) -> bool:
    """False only if nothing that it writes is read by the goal, or by an action that may matter."""
    waiting = [other for other in planner.actions if other not in query.tasks]
    inputs = [*query.goal, *(part for job in query.tasks for part in _inputs_of(job))]
    while inputs and action in waiting:
        if not all(part is not None and part.is_data for part in inputs):  # code may read anything
            return bool(action.writes)
        reads = [ref for part in inputs if part is not None for ref in part.reads()]
        writers = [other for other in waiting if _writes_any(other, reads)]
        waiting = [other for other in waiting if other not in writers]
        inputs = [part for other in writers for part in _inputs_of(other)]
    return action not in waiting


def _writes_any(action: Action, reads: list[Ref]) -> bool:
    written = [
        e.ref if e.key_from is None and type(e.ref) is Key else e.fact for e in action.rules(action.params).effects
    ]
    return any(overlaps(write, ref) for write in written for ref in reads)


def _inputs_of(action: Action) -> Iterator[Expr | None]:
    """All that it reads. None stands for code."""
    yield from inputs_in(action.rules(action.params))
    for at, param in enumerate(action.params):
        if (table := table_of(param)) is not None:
            yield None if table.table and table.table.distance else target_search(action, at)
    if not isinstance(action.cost, int | float):
        yield cost_term(action)
