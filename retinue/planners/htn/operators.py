"""Running an operator, and deriving a step's preconditions and effects from what it read and wrote."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from retinue.model.actions import Action
from retinue.model.declarations import clamped
from retinue.model.effects import Effect, resolved
from retinue.model.expr import Compare, Condition, Const, Expr
from retinue.model.refs import Key, Path, Presence, Ref, ThingPart, covers, fact_of, keys_of, value_at
from retinue.model.steps import Step
from retinue.model.values import NUMBERS
from retinue.planners.htn.domain import Chance, Function
from retinue.planners.htn.numbers import StandIn, Uses
from retinue.planners.htn.predictions import PredictedTables
from retinue.planners.htn.values import ATOMIC, Thawer, Writes, differs, is_immutable, stored
from retinue.planners.htn.workspace import Slot, Workspace, Written, found_at, ref_of

_T = TypeVar("_T")


class StepTask(tuple[Any, ...]):
    """An action, with more to say about it."""

    live: tuple[tuple[int, Expr], ...] = ()
    """As in a `Step`. The tuple has their values."""
    picks: Writes | None = None
    """What its operator picked at random for the old plan. That stands."""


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
    reads: Collection[Slot]
    written: Written
    answers: Sequence[Condition] = ()
    """What it was told of tables."""
    ruled: Collection[Ref] = ()
    """What its action writes. A step runs under those rules anyway, so it states only what the operator adds."""
    tables_after: PredictedTables | None = None
    for_arguments: Collection[Any] = ()
    """What was read for those that are live."""


def perform(operator: Function, item: Any, space: Workspace, prepared: Written | None) -> OperatorRun | None:
    """Apply an operator on a logged workspace whose log is empty. None if it declines."""
    log, tables, args, by_rules, ruled = space.log, space.tables, item[1:], None, None
    if type(operator) is OperatorWithAction:
        if (ruled := operator.writes(space, args)) is None:
            return None
        operator, by_rules = operator.operator, dict(log)
        log.clear()
    mark, run, asked = len(space.trail), None, len(tables.answers) if tables else 0
    for_arguments, picks = (), None
    if type(item) is StepTask:
        for _, expr in item.live:
            expr.evaluate(space.facts)
        for_arguments, picks = tuple(log), item.picks
    if space.apply(operator, args):
        if ruled or picks:
            space.bring_about((picks or {}) | (ruled or {}))
        written = space.written(mark)  # first, as it may add to the log
        run = OperatorRun(prepared, tuple(log), written, (), ruled or (), None, for_arguments)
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


def picks_of(step: Step, operator: Function, args: Any, space: Workspace, chance: Chance) -> Writes | None:
    """What a step was to write, unless its operator now writes something else for a better reason than chance."""

    def outcome() -> Writes | None:
        mark = len(space.trail)
        writes = space.writes(mark) if space.apply(operator, args) else None
        space.undo(mark)
        return writes and {ref: stored(new) for ref, new in writes.items()}

    by_methods = written_before(step)
    own = [e for e in step.effects if e.formula is None and (e.ref, e.value) not in by_methods.items()]
    planned = {effect.ref: effect.result(space.facts) for effect in own}
    return planned if outcome() == planned or chance.is_behind(outcome) else None


def written_before(step: Step) -> Writes:
    """By the methods that led to it. A step has that as its only effects that are merely expected."""
    return {effect.ref: effect.value for effect in step.effects if effect.expected}


def written_after(step: Step) -> tuple[Effect, ...]:
    """By the methods that follow a plan's last step. It has that as its only effects whose formulas are constants."""
    return tuple([effect for effect in step.effects if type(effect.formula) is Const])


class Derivation:
    """Goes through the recorded runs of a plan. `values` are the variables as the runs so far have left them."""

    def __init__(self, space: Workspace, owned: Collection[str] = ()) -> None:
        self.values, self._space, self._owned = dict(space.base), space, owned
        self._copied: set[str] = set()
        """The keyed variables that are its own to change."""
        self.numbers: dict[Ref, None] = {}
        """Those that a step changes, without a condition that says what they were."""

    def step(self, task: Any, operator: Function, run: OperatorRun, tables: PredictedTables | None) -> Step:
        """`tables` are as they were before the run."""
        needed, handles, set_up, effects = found_at(run.reads, self.values), self._space.handles, {}, []
        live = getattr(task, "live", ())
        if run.prepared and (set_up := self.changes(run.prepared)):
            self.update(run.prepared)
            needed = {ref: value for ref, value in needed.items() if not _is_within(ref, set_up)}
            overwritten = list(map(ref_of, run.written))
            kept = [ref for ref in set_up if fact_of(ref) in self._owned and not _is_within(ref, overwritten)]
            effects += [Effect(ref, "=", new, expected=True) for ref, new in set_up.items()]
            effects += [Effect(ref, "=", set_up[ref]) for ref in kept]
        if handles:
            needed = {ref: old for ref, old in needed.items() if fact_of(ref) not in handles}
        tests: list[Expr] = []
        amounts: dict[Slot, float | None] = {}
        if not NUMBERS.isdisjoint(map(type, needed.values())):
            uses, amounts = self._follow_numbers(task, operator, run, tables, needed)
            tests = uses.conditions()
            needed = {ref: old for ref, old in needed.items() if ref in uses.pinned or ref not in uses.numbers}
            self.numbers |= {ref: None for ref in map(ref_of, amounts) if ref not in needed}
        for slot, new in run.written.items():
            ref = Key(slot[0], slot[1]) if len(slot) == 2 and type(slot[1]) is str else ref_of(slot)  # in fewer calls
            if run.ruled and _is_within(ref, run.ruled) and not _is_within(ref, set_up):
                continue
            if (amount := amounts.get(slot)) is not None:
                effects.append(Effect(ref, "+=", amount))
            elif live and (source := next((expr for at, expr in live if task[at + 1] is new), None)) is not None:
                effects.append(Effect(ref, "=", formula=source))
            else:
                effects.append(Effect(ref, "=", new if type(new) in ATOMIC else stored(new)))
        requires = [
            Compare(ref, "==", old) if type(ref) is Key and type(old) in ATOMIC else _still_is(ref, old)
            for ref, old in needed.items()
        ]
        self.update(run.written)
        return Step(task[0], tuple(task[1:]), (*requires, *tests, *run.answers), tuple(effects), live)

    def _follow_numbers(
        self, task: Any, operator: Function, run: OperatorRun, tables: PredictedTables | None, found: Writes
    ) -> tuple[Uses, dict[Slot, float | None]]:
        """With the amount added to each number that the operator both reads and writes."""
        uses, values = Uses({ref: old for ref, old in found.items() if type(old) in NUMBERS}), self.values
        slots = {(fact_of(ref), *keys_of(ref)): ref for ref in uses.numbers}
        uses.pinned.update([slots[slot] for slot in run.for_arguments if slot in slots])
        self.values, self._copied, copied = dict(values), set(), self._copied
        self.update({slot: uses.stand_in(ref) for slot, ref in slots.items()})
        space, self.values, self._copied = self._space.beside(self.values, tables), values, copied
        try:
            bare = operator.operator if type(operator) is OperatorWithAction else operator
            again = space.written(0) if space.apply(bare, task[1:]) else None
        except Exception:  # the domain never promised to cope with stand-ins
            again = None
        if again is None:
            uses.shifted.update(uses.numbers)
        amounts, is_faithful = {}, again is not None and again.keys() <= run.written.keys()
        for slot, new in run.written.items():
            if run.ruled and _is_within(ref_of(slot), run.ruled):
                continue
            other = (again or {}).get(slot, uses)
            if type(other) is StandIn and clamped(other.value, space.ranges.get(slot[0])) == new:
                new = other.value  # a step adds the whole amount, though the end of a range cut it short here
            if slot in slots:
                amounts[slot] = uses.amount_added(slots[slot], new, other, slot[0] in self._owned)
            elif type(other) is StandIn:
                other.pin()
            is_faithful = is_faithful and not differs(new, other.value if type(other) is StandIn else other)
        if not is_faithful:
            uses.pinned.update(uses.numbers)
        return uses, amounts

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
