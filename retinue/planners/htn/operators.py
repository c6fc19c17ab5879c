"""Running an operator, and deriving a step's preconditions and effects from what it read and wrote.

An unmodified domain does not say whether `cash` was set to 12 or lost 8. So a function is probed: it is run again on a
neighbouring number, and its result either follows or does not.
"""

import contextlib
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from retinue.model.actions import Action
from retinue.model.effects import Effect, resolved
from retinue.model.expr import Compare, Condition, Const
from retinue.model.refs import Path, Presence, Ref, ThingPart, covers, fact_of, keys_of, value_at
from retinue.model.steps import Step
from retinue.planners.htn.domain import Function
from retinue.planners.htn.predictions import PredictedTables
from retinue.planners.htn.values import ATOMIC, NUMBERS, Thawer, Writes, differs, is_immutable, stored
from retinue.planners.htn.workspace import Slot, Workspace, found_at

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

    prepared: Writes | None
    """What methods have written since the step before."""
    reads: Collection[Slot]
    writes: Writes
    answers: Sequence[Condition] = ()
    """What it was told of tables."""
    ruled: Collection[Ref] = ()
    """What its action writes. A step runs under those rules anyway, so it states only what the operator adds."""
    tables_before: PredictedTables | None = None
    tables_after: PredictedTables | None = None


def perform(operator: Function, args: Any, space: Workspace, prepared: Writes | None) -> OperatorRun | None:
    """Apply an operator on a logged workspace whose log is empty. None if it declines."""
    log, tables, by_rules, ruled = space.log, space.tables, None, None
    if type(operator) is OperatorWithAction:
        if (ruled := operator.writes(space, args)) is None:
            return None
        operator, by_rules = operator.operator, dict(log)
        log.clear()
    mark, run, before, asked = len(space.trail), None, tables and tables.apart(), len(tables.answers) if tables else 0
    if space.apply(operator, args):
        if ruled:
            space.bring_about(ruled)
        writes = space.writes(mark)  # first, as it may add to the log
        run = OperatorRun(prepared, tuple(log), writes, (), ruled or (), before, tables and tables.apart())
        if tables:
            run.reads = [slot for slot in log if type(slot) is tuple]
            run.answers = list(dict.fromkeys(tables.answers[asked:]))
    if by_rules:
        log.update(by_rules)
    return run


def when_nudged(number: float, attempt: Callable[[float], _T | None], by: Iterable[int] = (1, -1)) -> _T | None:
    """The first result that a function gives for a number near this one."""
    for nudge in by:
        with contextlib.suppress(Exception):  # the domain never promised to cope with this value
            if (result := attempt(number + nudge)) is not None:
                return result
    return None


def written_before(step: Step) -> Writes:
    """By the methods that led to it. A step holds that as its only effects that are merely expected."""
    return {effect.ref: effect.value for effect in step.effects if effect.expected}


def written_after(step: Step) -> tuple[Effect, ...]:
    """By the methods that follow a plan's last step. It holds that as its only effects that have formulas."""
    return tuple([effect for effect in step.effects if effect.formula is not None])


class Derivation:
    """Goes through the recorded runs of a plan. `values` are the variables as the runs so far have left them."""

    def __init__(self, space: Workspace, owned: Collection[str] = ()) -> None:
        self.values, self._space, self._owned = dict(space.base), space, owned
        self._copied: set[str] = set()
        """The keyed variables that are its own to change."""

    def step(self, task: Any, operator: Function, run: OperatorRun) -> Step:
        needed, handles = found_at(run.reads, self.values), self._space.handles
        effects = []
        if set_up := run.prepared and self.changes(run.prepared):
            needed = {ref: value for ref, value in needed.items() if not _is_within(ref, set_up)}
            self.update(set_up)
        changes = self.changes(run.writes)
        if set_up:
            effects = [Effect(ref, "=", stored(new), expected=True) for ref, new in set_up.items()]
            kept = [ref for ref in set_up if fact_of(ref) in self._owned and not _is_within(ref, changes)]
            effects += [Effect(ref, "=", stored(set_up[ref])) for ref in kept]
        for ref, new in changes.items():
            if run.ruled and _is_within(ref, run.ruled) and not _is_within(ref, set_up or ()):
                continue
            if type(new) in NUMBERS and self._is_shifted(task, operator, run, ref, old := needed.get(ref), new):
                effects.append(Effect(ref, "+=", new - old))
            else:
                effects.append(Effect(ref, "=", new if type(new) in ATOMIC else stored(new)))
        requires = [
            Compare(
                ref,
                "is" if old is True and type(ref) is Presence else "==",
                old if type(old) in ATOMIC else stored(old),
            )
            for ref, old in needed.items()
            if not handles or fact_of(ref) not in handles
        ]
        self.update(changes)
        return Step(task[0], tuple(task[1:]), (*requires, *run.answers), tuple(effects))

    def afterwards(self, writes: Writes) -> tuple[Effect, ...]:
        """See `written_after`."""
        owned = {ref: new for ref, new in self.changes(writes).items() if fact_of(ref) in self._owned}
        return tuple([Effect(ref, "=", formula=Const(stored(new))) for ref, new in owned.items()])

    def changes(self, writes: Writes) -> Writes:
        """Without the lists and the like that are as they were."""
        values = self.values
        if ATOMIC.issuperset(map(type, writes.values())):
            return writes
        return {
            ref: new
            for ref, new in writes.items()
            if is_immutable(new) or fact_of(ref) not in values or differs(value_at(ref, values), new)
        }

    def update(self, writes: Writes) -> None:
        values, copied = self.values, self._copied
        for ref, value in writes.items():
            if isinstance(ref, str):
                values[ref] = value
                copied.discard(ref)
                continue
            if (fact := ref.fact) not in copied:
                values[fact] = dict(values.get(fact) or ())
                copied.add(fact)
            if type(ref) is Path:
                value = ref.written_in(values[fact], value, dict)[ref.keys[0]]
            values[fact][keys_of(ref)[0]] = value

    def workspace(self, tables: PredictedTables | None) -> Workspace:
        """One on the variables as they are now. Later runs leave it as it is."""
        self._copied.clear()
        return self._space.beside(dict(self.values), tables)

    def _is_shifted(self, task: Any, operator: Function, run: OperatorRun, ref: Ref, old: Any, new: float) -> bool:
        """Tell `cash -= fare` from `cash = 0`."""
        if type(old) not in NUMBERS or new == old or old + (new - old) != new:
            return False
        bare = operator.operator if type(operator) is OperatorWithAction else operator

        def follows(nudged: float) -> bool | None:
            space = self._space.beside(self.values, run.tables_before)
            space.bring_about({ref: nudged})
            if not space.apply(bare, task[1:]) or not space.reads.keys() <= {*run.reads}:
                return None  # a plan must not depend on facts outside its read set
            return math.isclose(value_at(ref, space.variables), new + (nudged - old), rel_tol=1e-12)

        return bool(when_nudged(old, follows))


def _is_within(ref: Ref, written: Iterable[Ref]) -> bool:
    return any(covers(outer, ref) for outer in written)
