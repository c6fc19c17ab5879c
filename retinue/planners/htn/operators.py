"""Running an operator, and deriving a step's preconditions and effects from what it read and wrote.

An unmodified domain does not say whether `cash` was set to 12 or lost 8. So a function is probed: it is run again on a
neighbouring number, and its result either follows or does not.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial, reduce
from operator import getitem
from typing import Any, TypeVar

from msgspec import Struct

from retinue.model.actions import Action
from retinue.model.effects import Effect, resolved
from retinue.model.expr import Compare, Condition, Const
from retinue.model.refs import Key, Path, Presence, Ref, ThingPart, covers, fact_of, value_at
from retinue.model.steps import Step
from retinue.planners.htn.domain import Function
from retinue.planners.htn.predictions import PredictedTables
from retinue.planners.htn.values import ATOMIC, NUMBERS, Thawer, Writes, differs, is_immutable, stored
from retinue.planners.htn.workspace import Slot, Workspace, Written, found_at, ref_of

_T = TypeVar("_T")


class OperatorWithAction:
    """It needs all that its action needs, and has its effects, which overrule its own."""

    def __init__(self, action: Action, operator: Function, thawer: Thawer) -> None:
        self.__name__, self.action, self.operator, self._thawer = action.name, action, operator, thawer

    def __call__(self, state: Any, *args: Any) -> Any:
        space = state.__dict__.space
        if (writes := self.writes(space, args)) is None or not space.apply(self.operator, args):
            return None
        space.bring_about(writes)
        return state

    def writes(self, space: Workspace, args: Any) -> Writes | None:
        """What the action would make of the state, or None if it cannot start there."""
        rules, facts = self.action.rules(stored(args)), space.facts
        if not all(map(facts.meets, rules.requires)):
            return None
        # A thing's old value matters only to whoever reads the new one, and that counts as a read of it.
        unnoted = facts.over(facts.untracked)
        changes = resolved(rules.effects, facts)
        return self._thawer.writes(
            {c.ref: c.result(unnoted if isinstance(c.ref, ThingPart) else facts) for c in changes}
        )


class OperatorRun(Struct):
    """What one call of an operator did."""

    prepared: Written | None
    """What methods have written since the step before."""
    mark: int
    """The length of the trail before it."""
    reads: Collection[Slot]
    written: Written
    answers: Sequence[Condition] = ()
    """What it was told of tables."""
    ruled: Collection[Ref] = ()
    """What its action writes. A step runs under those rules anyway, so it states only what the operator adds."""
    tables_after: PredictedTables | None = None
    increments: dict[Slot, float] | None = None
    """What it added to numbers, once `probe` has found that out."""


def perform(operator: Function, args: Any, space: Workspace, prepared: Written | None) -> OperatorRun | None:
    """Apply an operator on a logged workspace whose log is empty. None if it declines."""
    log, tables, by_rules, ruled = space.log, space.tables, None, None
    if type(operator) is OperatorWithAction:
        if (ruled := operator.writes(space, args)) is None:
            return None
        operator, by_rules = operator.operator, dict(log)
        log.clear()
    mark, run, asked = len(space.trail), None, len(tables.answers) if tables else 0
    if space.apply(operator, args):
        if ruled:
            space.bring_about(ruled)
        written = space.written(mark)  # first, as it may add to the log
        run = OperatorRun(prepared, mark, tuple(log), written, (), ruled or ())
        if tables:
            run.reads = [slot for slot in log if type(slot) is tuple]
            run.answers, run.tables_after = list(dict.fromkeys(tables.answers[asked:])), tables.apart()
    if by_rules:
        log.update(by_rules)
    return run


def when_nudged(number: float, attempt: Callable[[float], _T | None], by: Iterable[int] = (1, -1)) -> _T | None:
    """The first result that a function gives for a number near this one."""
    for nudge in by:
        try:
            if (result := attempt(number + nudge)) is not None:
                return result
        except Exception:  # the domain never promised to cope with this value
            continue
    return None


def probe(operator: Function, args: Any, space: Workspace, run: OperatorRun) -> None:
    """Tell `cash -= fare` from `cash = 0`. It takes the workspace back to before the run, so later runs come first."""
    bare = operator.operator if type(operator) is OperatorWithAction else operator

    def result_from(slot: Slot, number: float) -> Any:
        """As the operator leaves it, even beyond its range."""
        space.undo(run.mark)
        reduce(getitem, slot[:-1], space.variables)[slot[-1]] = number
        return reduce(getitem, slot, space.variables) if space.apply(bare, args, in_range=False) else None

    def follows(slot: Slot, step: float, nudged: float) -> bool | None:
        return None if (new := result_from(slot, nudged)) is None else math.isclose(new, nudged + step, rel_tol=1e-12)

    if numbers := [slot for slot, new in run.written.items() if type(new) in NUMBERS and slot in run.reads]:
        space.set_logging(False)
        space.undo(run.mark)
    for slot, old in [(slot, Path("", slot).found_in(space.variables)) for slot in numbers]:
        new = result_from(slot, old) if run.written[slot] in space.ranges.get(slot[0], ()) else run.written[slot]
        is_exact = type(old) in NUMBERS and type(new) in NUMBERS and new != old and old + (new - old) == new
        if is_exact and when_nudged(old, partial(follows, slot, new - old)):
            run.increments = (run.increments or {}) | {slot: new - old}


def written_before(step: Step) -> Writes:
    """By the methods that led to it. A step hnumbers that as its only effects that are merely expected."""
    return {effect.ref: effect.value for effect in step.effects if effect.expected}


def written_after(step: Step) -> tuple[Effect, ...]:
    """By the methods that follow a plan's last step. It hnumbers that as its only effects that have formulas."""
    return tuple([effect for effect in step.effects if effect.formula is not None])


class Derivation:
    """Goes through the recorded runs of a plan. `values` are the variables as the runs so far have left them."""

    def __init__(self, space: Workspace, owned: Collection[str] = ()) -> None:
        self.values, self._space, self._owned = dict(space.base), space, owned
        self._copied: set[str] = set()
        """The keyed variables that are its own to change."""

    def step(self, task: Any, run: OperatorRun) -> Step:
        needed, handles, set_up, effects = found_at(run.reads, self.values), self._space.handles, {}, []
        if run.prepared and (set_up := self.changes(run.prepared)):
            self.update(run.prepared)
            needed = {ref: value for ref, value in needed.items() if not _is_within(ref, set_up)}
            overwritten = list(map(ref_of, run.written))
            kept = [ref for ref in set_up if fact_of(ref) in self._owned and not _is_within(ref, overwritten)]
            effects += [Effect(ref, "=", new, expected=True) for ref, new in set_up.items()]
            effects += [Effect(ref, "=", set_up[ref]) for ref in kept]
        for slot, new in run.written.items():
            ref = Key(slot[0], slot[1]) if len(slot) == 2 and type(slot[1]) is str else ref_of(slot)  # in fewer calls
            if run.ruled and _is_within(ref, run.ruled) and not _is_within(ref, set_up):
                continue
            if run.increments and slot in run.increments and not _is_within(ref, set_up):
                effects.append(Effect(ref, "+=", run.increments[slot]))
            else:
                effects.append(Effect(ref, "=", new if type(new) in ATOMIC else stored(new)))
        if handles:
            needed = {ref: old for ref, old in needed.items() if fact_of(ref) not in handles}
        requires = [
            Compare(ref, "==", old) if type(ref) is Key and type(old) in ATOMIC else _still_is(ref, old)
            for ref, old in needed.items()
        ]
        self.update(run.written)
        return Step(task[0], tuple(task[1:]), (*requires, *run.answers), tuple(effects))

    def afterwards(self, written: Written) -> list[Effect]:
        """See `written_after`."""
        changes = self.changes(written)
        return [Effect(ref, "=", formula=Const(changes[ref])) for ref in changes if fact_of(ref) in self._owned]

    def changes(self, written: Written) -> Writes:
        """In their stored form, and without the lists and the like that are as they were."""
        values, writes = self.values, {ref_of(slot): new for slot, new in written.items()}
        return {
            ref: stored(new)
            for ref, new in writes.items()
            if is_immutable(new) or fact_of(ref) not in values or differs(value_at(ref, values), new)
        }

    def update(self, written: Written) -> None:
        values, copied = self.values, self._copied
        for slot, value in written.items():
            if len(slot) == 2 and slot[0] in copied:
                values[slot[0]][slot[1]] = value
            elif len(slot) == 1:
                values[slot[0]] = value
                copied.discard(slot[0])
            else:
                own = values[slot[0]] if slot[0] in copied else dict(values.get(slot[0]) or ())
                own[slot[1]] = Path("", slot[2:]).written_in(own.get(slot[1]), value, dict) if slot[2:] else value
                values[slot[0]] = own
                copied.add(slot[0])

    def workspace(self, tables: PredictedTables | None) -> Workspace:
        """One on the variables as they are now. Later runs leave it as it is."""
        self._copied.clear()
        return self._space.beside(dict(self.values), tables)


def _still_is(ref: Ref, value: Any) -> Compare:
    return Compare(ref, "is" if value is True and type(ref) is Presence else "==", stored(value))


def _is_within(ref: Ref, written: Iterable[Ref]) -> bool:
    return any(covers(outer, ref) for outer in written)
