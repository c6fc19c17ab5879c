"""Deriving a step's preconditions and effects from what its operator read and wrote in the search."""

import math
from collections.abc import Collection, Iterable
from typing import Any

from retinue.model.conditions import Compare
from retinue.model.effects import Effect
from retinue.model.paths import covers, entry, with_path
from retinue.model.steps import Step
from retinue.model.values import PATH, PRESENCE, Value, is_path
from retinue.planners.htn.language import Function
from retinue.planners.htn.operators import Ruled, Run
from retinue.planners.htn.predicted_tables import PredictedTables, with_ids
from retinue.planners.htn.search import Event
from retinue.planners.htn.slots import Place, place_of, places_read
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


def written_by_methods(step: Step) -> dict[Place, Value]:
    """A step holds that as its only effects that are merely expected."""
    return {(effect.fact, effect.key): effect.value for effect in step.effects if effect.expected}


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
        for (fact, key), new in changes.items():
            if ruled and _is_within((fact, key), ruled):
                continue
            if type(new) in _NUMBERS:
                old = _needed(requires, fact, key)
                if type(old) in _NUMBERS and self._shifts(operator, args, run, (fact, key), old, new):
                    effects.append(Effect(fact, key, "+=", new - old))
                    continue
            effects.append(Effect(fact, key, "=", new if type(new) in ATOMIC else stored(new)))
        self._update(changes)
        requires += run.answers
        return Step(task[0], args, tuple(requires), tuple(effects))

    def _prepare(self, run: Run, requires: list[Compare]) -> list[Effect]:
        """The effects that stand for what methods wrote before the run. Those places leave `requires`."""
        if not (set_up := self._changes(run.prepared or {})):
            return []
        requires[:] = [need for need in requires if not _is_within((need.fact, need.key), set_up)]
        self._update(set_up)
        overwritten = [*self._changes(run.writes), *run.ruled]
        kept = [place for place in set_up if place[0] in self._owned and not _is_within(place, overwritten)]
        effects = [Effect(*place, "=", stored(new), expected=True) for place, new in set_up.items()]
        return effects + [Effect(*place, "=", stored(set_up[place])) for place in kept]

    def skip(self, run: Run) -> None:
        """Go past a run with no step made of it."""
        for written in (run.prepared or {}, run.writes):
            self._update({place_of(slot): value for slot, value in written.items()})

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
                requires.append(Compare(name, key, "==", value))
            elif name is EVERY_KEY or not (value is ABSENT or type(value) in DICTS):
                break
        else:
            return requires
        places = [place for place in with_ids(places_read(reads, values)) if place[0] not in handles]
        return [_still_is(fact, key, stored(entry(values[fact], key))) for fact, key in places]

    def _changes(self, written: dict[Slot, Any]) -> dict[Place, Any]:
        """A list that was only read is among what is written, as it could have changed unseen."""
        changes = {}
        for slot, new in written.items():
            name, key = slot
            place = (
                (key, None) if name is None else slot if type(name) is type(key) is str else with_ids(place_of(slot))
            )
            if type(new) in ATOMIC or is_immutable(new) or differs(entry(self.values.get(place[0]), place[1]), new):
                changes[place] = new
        return changes

    def _update(self, changes: dict[Place, Any]) -> None:
        values, copies = self.values, self._copies
        for (fact, key), value in changes.items():
            if key is None:
                values[fact] = value
                copies.pop(fact, None)
                continue
            if fact not in copies:
                values[fact] = copies[fact] = dict(values.get(fact) or ())
            if type(key) is tuple and is_path(key):
                copies[fact][key[1]] = with_path(copies[fact].get(key[1]), (PATH, *key[2:]), value, dict)
            else:
                copies[fact][key] = value

    def _shifts(self, operator: Function, args: Any, run: Run, place: Place, old: Any, new: float) -> bool:
        """Tell `cash -= fare` from `cash = 0`: start from a neighbouring value, and see whether the result follows."""
        if new == old or old + (new - old) != new:
            return False
        operator, (fact, key) = operator.operator if type(operator) is Ruled else operator, place
        for nudge in (1, -1):
            known = self._known_to(run)
            _put(known, fact, key, old + nudge)
            if self._is_asked:
                state = Workspace(known, run.tables_before and run.tables_before.apart(), self._state_class).state
            else:
                state = plain_state(self._state_class, known)
            try:
                if result := operator(state, *args):
                    return math.isclose(entry(getattr(result, fact), key), new + nudge, rel_tol=1e-12)
            except Exception:  # the domain never promised to cope with this value
                continue
        return False

    def _known_to(self, run: Run) -> dict[str, Any]:
        """Only what it read, since a plan must not depend on facts outside its read set."""
        values = self.values
        known: dict[Any, Any] = {name: {} for name, value in values.items() if type(value) in DICTS}
        for fact, key in places_read(run.reads, values):
            whole = values[fact]
            if fact in self._handles:
                known[fact] = whole
            elif key is None or is_path(key):
                _put(known, fact, key, clone(entry(whole, key)))
            elif key in whole:
                known[fact][key] = clone(whole[key])
        return known


def _needed(requires: list[Compare], fact: str, key: Value) -> Value:
    for need in requires:
        if need.fact == fact and need.key == key:
            return need.value
    return None


def _still_is(fact: str, key: Value, value: Value) -> Compare:
    return Compare(fact, key, "is" if value is True and is_path(key) and key[0] == PRESENCE else "==", value)


def _put(values: dict[str, Any], fact: str, key: Any, value: Any) -> None:
    if key is None:
        values[fact] = value
    elif not is_path(key):
        values[fact][key] = value
    else:
        values[fact] = with_path(values[fact], key, value, dict)


def _is_within(place: Place, written: Iterable[Place]) -> bool:
    return any(fact == place[0] and covers(key, place[1]) for fact, key in written)
