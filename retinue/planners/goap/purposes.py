"""What each step of a plan is for, found by playing the plan through."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from retinue.model.actions import Action, rules_of, target_search
from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect, predict
from retinue.model.formulas import evaluate
from retinue.model.params import table_of
from retinue.model.steps import Step
from retinue.model.tables.searches import is_search
from retinue.model.tables.table_view import TableView
from retinue.model.values import Ref, Value, ref_of, split_ref
from retinue.model.view import View, view_of
from retinue.planners.protocol import Query
from retinue.planners.rehearsal import cost_of, find_flaw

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


def purposes_of(steps: Sequence[Step], query: Query, actions: Mapping[str, Action]) -> list[list[Purpose]]:
    """For each step. One has none if the plan does not work, or is too long to tell."""
    purposes: list[list[Purpose]] = [[] for _ in steps]
    histories: dict[Ref, _History] = {}
    facts = view_of(query.facts).apart()

    def credit(conditions: Sequence[Condition], user: int | None) -> None:
        for condition in {str(condition): condition for condition in conditions}.values():
            for at, amount in _contributors(condition, facts, histories):
                purposes[at].append(Purpose("condition", str(condition), user, amount))

    for at, step in enumerate(steps):
        rules = rules_of(step, actions)
        credit(rules.requires, at)
        before, facts = facts, predict(rules.effects, facts)
        for effect in rules.effects:
            old, new = before.read(effect.fact, effect.key), facts.read(effect.fact, effect.key)
            histories.setdefault(ref_of(effect.fact, effect.key), _History(old)).note(at, effect, old, new)
    credit(query.goal, None)
    jobs = Counter(job.name for job in query.tasks)
    for at in reversed(range(len(steps))):
        if jobs[name := steps[at].name] > 0:
            jobs[name] -= 1
            purposes[at].append(Purpose("job", name))
    unexplained = [at for at, found in enumerate(purposes) if not found]
    if unexplained and find_flaw(steps, query.goal, view_of(query.facts).apart(), actions, predicts_all=True) is None:
        for at in unexplained[: _MOST_REPLAYED // len(steps)]:
            purposes[at].append(missed_without(at, steps, query, actions))
    return purposes


def missed_without(at: int, steps: Sequence[Step], query: Query, actions: Mapping[str, Action]) -> Purpose:
    """What a plan that works would lose with one step left out. Jobs are not looked at."""
    facts, others = view_of(query.facts).apart(), [*steps[:at], *steps[at + 1 :]]
    if (flaw := find_flaw(others, query.goal, facts, actions, predicts_all=True)) is not None:
        return Purpose("condition", str(flaw.unmet), flaw.at + (flaw.at >= at) if flaw.at < len(others) else None)
    for step in steps[:at]:
        facts = predict(rules_of(step, actions).effects, facts)
    with_it, saving = predict(rules_of(steps[at], actions).effects, facts), 0.0
    for later, step in enumerate(steps[at + 1 :], at + 1):
        dearer, cheaper = cost_of([step], facts, actions), cost_of([step], with_it, actions)
        if dearer == math.inf or not _has_its_targets(step, facts, actions):
            return Purpose("condition", "a target within reach", later)
        effects = rules_of(step, actions).effects
        facts, with_it, saving = predict(effects, facts), predict(effects, with_it), saving + dearer - cheaper
    return Purpose("saving", amount=saving) if saving > 1e-9 else Purpose("none")


def _has_its_targets(step: Step, facts: View, actions: Mapping[str, Action]) -> bool:
    """A target's radius limits the planner's choice, though it is no precondition."""
    action = actions[step.name]
    return all(
        step.args[at] in evaluate(target_search(action, param, step.args[:at], None), facts)
        for at, param in enumerate(action.params)
        if table_of(param)
    )


def _contributors(
    condition: Condition, facts: View, histories: Mapping[Ref, _History]
) -> Iterator[tuple[int, float | None]]:
    """The earlier steps to which the condition owes its truth, each with what it has added."""

    def fails_with(ref: Ref, value: Value) -> bool:
        try:
            return not condition.holds(predict([Effect(*split_ref(ref), "=", value)], facts))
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
            if fails_with(ref, facts.read(*split_ref(ref)) - amount):
                yield from ((at, amount) for at in adders)


def _written_among(probe: View, histories: Mapping[Ref, _History]) -> list[Ref]:
    """Reading a whole keyed fact, or searching a table, may look at any of its keys."""
    wholes = {
        name
        for name, key in map(split_ref, probe.seen)
        if key is None or (isinstance(probe.untracked[name], TableView) and is_search(key))
    }
    keys = [ref for ref in histories if not isinstance(ref, str) and ref[0] in wholes]
    return list(dict.fromkeys([*(ref for ref in probe.seen if ref in histories), *keys]))


def _least_wanted(condition: Condition, ref: Ref, facts: View) -> float | None:
    """The amount that the condition wants in stock, if it is that simple."""
    if not isinstance(condition, Compare) or condition.other or ref != ref_of(condition.fact, condition.key):
        return None
    if not _is_number(wanted := condition.value) or wanted < 0:
        return None
    is_whole = type(wanted) is type(facts.read(*split_ref(ref))) is int
    least: float | None = wanted if condition.op == ">=" else wanted + 1 if condition.op == ">" and is_whole else None
    return least or None


def _is_number(value: Value) -> bool:
    return type(value) is int or type(value) is float


def number_in_words(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
