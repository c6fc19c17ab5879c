"""Deriving a step's preconditions and effects from what its operator read and wrote in the search."""

import math
from collections.abc import Collection, Iterable
from typing import Any

from retinue.model.effects import Effect
from retinue.model.expr import Compare
from retinue.model.refs import Key, Path, Presence, Ref, covers, fact_of, keys_of, value_at
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.planners.htn.language import Function
from retinue.planners.htn.operators import Ruled, Run
from retinue.planners.htn.predicted_tables import PredictedTables
from retinue.planners.htn.search import Event
from retinue.planners.htn.slots import ref_of, refs_of
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.states import plain_state
from retinue.planners.htn.tables import ABSENT, ATOMIC, DICTS, EVERY_KEY, Slot, clone, is_immutable
from retinue.planners.htn.workspace import Workspace, differs

_NUMBERS = frozenset({int, float})


def state_after(events: Iterable[Event], start: Workspace) -> Workspace:
    replay, tables = Replay(start, ()), start.tables
    for run in (event.run for event in events if event.run is not None):
        replay.skip(run)
        tables = run.tables_after
    return replay.workspace(tables)


def written_by_methods(step: Step) -> dict[Ref, Value]:
    """A step holds that as its only effects that are merely expected."""
    return {effect.ref: effect.value for effect in step.effects if effect.expected}


class Replay:
    """Goes through the recorded runs of a plan. `values` are the variables as the runs so far have left them."""

    __slots__ = ("_copies", "_handles", "_is_asked", "_owned", "_state_class", "values")

    def __init__(self, space: Workspace, owned: Collection[str]) -> None:
        self.values, self._owned = dict(space.base), owned
        self._handles, self._state_class = space.handles, space.state_class
        self._is_asked = space.is_asked
        self._copies: dict[Any, dict[Any, Any]] = {}
        """The keyed variables that are its own to change."""

    def step(self, task: Any, operator: Function, run: Run) -> Step:
        args, requires = tuple(task[1:]), self._requires(run.reads)
        effects = self._prepare(run, requires) if run.prepared else []
        changes, ruled = self._changes(run.writes), run.ruled
        for ref, new in changes.items():
            if ruled and _is_within(ref, ruled):
                continue
            if type(new) in _NUMBERS:
                old = _needed(requires, ref)
                if type(old) in _NUMBERS and self._shifts(operator, args, run, ref, old, new):
                    effects.append(Effect(ref, "+=", new - old))
                    continue
            effects.append(Effect(ref, "=", new if type(new) in ATOMIC else stored(new)))
        self._update(changes)
        requires += run.answers
        return Step(task[0], args, tuple(requires), tuple(effects))

    def _prepare(self, run: Run, requires: list[Compare]) -> list[Effect]:
        """The effects that stand for what methods wrote before the run. Those places leave `requires`."""
        if not (set_up := self._changes(run.prepared or {})):
            return []
        requires[:] = [need for need in requires if not _is_within(need.ref, set_up)]
        self._update(set_up)
        overwritten = [*self._changes(run.writes), *run.ruled]
        kept = [place for place in set_up if fact_of(place) in self._owned and not _is_within(place, overwritten)]
        effects = [Effect(place, "=", stored(new), expected=True) for place, new in set_up.items()]
        return effects + [Effect(place, "=", stored(set_up[place])) for place in kept]

    def skip(self, run: Run) -> None:
        """Go past a run with no step made of it."""
        for written in (run.prepared or {}, run.writes):
            self._update({ref_of(slot): value for slot, value in written.items()})

    def workspace(self, tables: PredictedTables | None) -> Workspace:
        """One on the variables as they are now. Later runs leave it as it is."""
        self._copies.clear()
        space = Workspace(dict(self.values), tables and tables.apart(), self._state_class)
        space.handles = self._handles
        return space

    def _requires(self, reads: Collection[Slot]) -> list[Compare]:
        requires, values, handles = [], self.values, self._handles
        table: Any
        for name, key in reads:  # the commonest case, in fewer calls
            if name is None:
                name, key, table = key, None, values
            elif type(table := values.get(name)) not in DICTS or type(key) is not str:
                break
            value = table.get(name, ABSENT) if key is None else table.get(key)
            if name in handles or (key is not None and type(value) not in ATOMIC):
                break
            if type(value) in ATOMIC:
                requires.append(Compare(name if key is None else Key(name, key), "==", value))
            elif name is EVERY_KEY or not (value is ABSENT or type(value) in DICTS):
                break
        else:
            return requires
        refs = [ref for ref in refs_of(reads, values) if fact_of(ref) not in handles]
        return [_still_is(ref, stored(value_at(ref, values))) for ref in refs]

    def _changes(self, written: dict[Slot, Any]) -> dict[Ref, Any]:
        """A list that was only read is among what is written, as it could have changed unseen."""
        changes = {}
        for slot, new in written.items():
            ref = ref_of(slot)
            if (
                type(new) in ATOMIC
                or is_immutable(new)
                or fact_of(ref) not in self.values
                or differs(value_at(ref, self.values), new)
            ):
                changes[ref] = new
        return changes

    def _update(self, changes: dict[Ref, Any]) -> None:
        values, copies = self.values, self._copies
        for ref, value in changes.items():
            if isinstance(ref, str):
                values[ref] = value
                copies.pop(ref, None)
                continue
            if (fact := ref.fact) not in copies:
                values[fact] = copies[fact] = dict(values.get(fact) or ())
            first, *inner = keys_of(ref)
            copies[fact][first] = (
                Path(fact, tuple(inner)).written_in(copies[fact].get(first), value, dict) if inner else value
            )

    def _shifts(self, operator: Function, args: Any, run: Run, ref: Ref, old: Any, new: float) -> bool:
        """Tell `cash -= fare` from `cash = 0`: start from a neighbouring value, and see whether the result follows."""
        if new == old or old + (new - old) != new:
            return False
        operator = operator.operator if type(operator) is Ruled else operator
        for nudge in (1, -1):
            known = self._known_to(run)
            _put(known, ref, old + nudge)
            if self._is_asked:
                state = Workspace(known, run.tables_before and run.tables_before.apart(), self._state_class).state
            else:
                state = plain_state(self._state_class, known)
            try:
                if result := operator(state, *args):
                    return math.isclose(value_at(ref, vars(result)), new + nudge, rel_tol=1e-12)
            except Exception:  # the domain never promised to cope with this value
                continue
        return False

    def _known_to(self, run: Run) -> dict[str, Any]:
        """Only what it read, since a plan must not depend on facts outside its read set."""
        values = self.values
        known: dict[Any, Any] = {name: {} for name, value in values.items() if type(value) in DICTS}
        for ref in refs_of(run.reads, values):
            if (fact := fact_of(ref)) in self._handles:
                known[fact] = values[fact]
            elif type(ref) is not Key or ref.key in values[fact]:
                _put(known, ref, clone(value_at(ref, values)))
        return known


def _needed(requires: list[Compare], ref: Ref) -> Value:
    for need in requires:
        if need.ref == ref:
            return need.value
    return None


def _still_is(ref: Ref, value: Value) -> Compare:
    return Compare(ref, "is" if value is True and type(ref) is Presence else "==", value)


def _put(values: dict[str, Any], ref: Ref, value: Any) -> None:
    if isinstance(ref, str):
        values[ref] = value
    elif isinstance(ref, Path):
        values[ref.fact] = ref.written_in(values[ref.fact], value, dict)
    else:
        values[ref.fact][keys_of(ref)[0]] = value


def _is_within(ref: Ref, written: Iterable[Ref]) -> bool:
    return any(covers(outer, ref) for outer in written)
