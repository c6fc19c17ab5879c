"""Deriving a step's preconditions and effects from what its operator read and wrote in the search."""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from retinue.model.conditions import Compare
from retinue.model.effects import Effect
from retinue.model.paths import covers, entry, keys_in, with_path
from retinue.model.steps import Step
from retinue.model.tables.searches import COUNT, IDS, is_search
from retinue.model.values import PATH, PRESENCE, Value, is_path
from retinue.planners.htn.language import Function
from retinue.planners.htn.operators import Ruled, bring_about
from retinue.planners.htn.predicted_tables import PredictedTables, with_ids
from retinue.planners.htn.search import Event
from retinue.planners.htn.slots import Place, place_of, places_read
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.tables import ATOMIC, DICTS, EVERY_KEY, Slot, is_immutable, variable_in
from retinue.planners.htn.workspace import Workspace, differs

_MOST_THINGS = 16
"""A step's preconditions hold so many reads of tables, and a search's answer so many ids."""
_NUMBERS = (int, float)
_WORDS = frozenset({str, bool, type(None)})
_made: Any = tuple.__new__


class Run(NamedTuple):
    """What one call of an operator did."""

    prepared: dict[Slot, Any] | None
    """What methods have written since the step before."""
    reads: Collection[Slot]
    writes: dict[Slot, Any]
    answers: Iterable[Compare]
    """What it was told of tables."""
    ruled: Collection[Place]
    """What its action writes. A step runs under those rules anyway, so it states only what the operator adds."""
    tables_before: PredictedTables | None
    tables_after: PredictedTables | None


def perform(operator: Function, args: Any, space: Workspace, prepared: dict[Slot, Any] | None) -> Run | None:
    """Apply an operator on a logged workspace whose log is empty. None if it declines."""
    if not space.logs_methods:
        space.set_logging(True)
    if type(operator) is Ruled or space.tables or space.mutables:
        run = _perform_with_care(operator, args, space, prepared)
    else:  # the commonest case, in fewer calls
        mark, run = len(space.trail), None
        if space.apply(operator, args):
            writes = space.written(mark)
            run = _made(Run, (prepared, tuple(space.log), writes, (), (), None, None))
    if not space.logs_methods:
        space.set_logging(False)
    return run


def _perform_with_care(operator: Function, args: Any, space: Workspace, prepared: Any) -> Run | None:
    log, tables, outcome = space.log, space.tables, None
    if type(operator) is Ruled:
        outcome, operator = operator.outcome(space, args), operator.operator
        if outcome is None:
            return None
    read_by_rules, asked_before, before = dict(log), tables and tables.asked, tables and tables.apart()
    log.clear()
    if tables:
        tables.asked = {}
    mark = len(space.trail)
    is_applied = space.apply(operator, args)
    answers = [_still_answers(tables, *asked) for asked in list(tables.asked)[:_MOST_THINGS]] if tables else []
    if tables and asked_before:
        asked_before.update(tables.asked)
        tables.asked = asked_before
    if is_applied and outcome:
        bring_about(outcome, space)
    writes = space.written(mark) if is_applied else {}
    reads = [read for read in log if type(read) is not int]
    log.update(read_by_rules)
    return (
        Run(prepared, reads, writes, answers, outcome or (), before, tables and tables.apart()) if is_applied else None
    )


def _still_answers(tables: PredictedTables, name: str, key: Any) -> Compare:
    answer = tables[name].get(key)
    if is_search(key) and key[0] == IDS and len(answer) > _MOST_THINGS:
        return Compare(name, (COUNT, *key[1:]), "==", len(answer))
    return Compare(name, key, "==", answer)


def derive_steps(events: Iterable[Event], space: Workspace, owned: Collection[str]) -> list[Step]:
    """`events` are those of a plan's steps, and `space` the one on which it was found."""
    replay = Replay(space, owned)
    return [replay.step(event[0], event[4], event[6]) for event in events]


def state_after(events: Iterable[Event], start: Workspace) -> Workspace:
    replay, tables = Replay(start, ()), start.tables
    for run in (event.run for event in events if event.run is not None):
        for slot, value in [*(run.prepared or {}).items(), *run.writes.items()]:
            replay.put(place_of(slot), value)
        tables = run.tables_after
    return Workspace(replay.values, tables, start.state_class)


def written_by_methods(step: Step) -> dict[Place, Value]:
    """A step holds that as its only effects that are merely expected."""
    return {(effect.fact, effect.key): effect.value for effect in step.effects if effect.expected}


class Replay:
    """Goes through the recorded runs of a plan. `values` are the variables as the runs so far have left them."""

    __slots__ = ("_copies", "_handles", "_owned", "_state_class", "values")

    def __init__(self, space: Workspace, owned: Collection[str]) -> None:
        self.values, self._owned = dict(space.base), owned
        self._handles, self._state_class = space.handles, space.state_class
        self._copies: dict[Any, dict[Any, Any]] = {}
        """The keyed variables that are its own to change."""

    def step(self, task: Any, operator: Function, run: Run) -> Step:
        prepared, reads, writes, answers, ruled, _, _ = run
        args, copies = tuple(task[1:]), self._copies
        requires, effects, set_up = self._requires(reads), [], {}
        if prepared and (set_up := self._changes(prepared)):
            requires = [need for need in requires if not _is_within((need.fact, need.key), set_up)]
            effects = [Effect(*place, "=", stored(new), expected=True) for place, new in set_up.items()]
            effects += [Effect(*at, "=", stored(new)) for at, new in set_up.items() if at[0] in self._owned]
            for place, new in set_up.items():
                self.put(place, new)
        is_simple = not (set_up or ruled)
        for (name, key), new in writes.items() if is_simple else ():
            if name not in copies or type(key) is not str or type(new) not in _WORDS:
                is_simple = False
        if is_simple:  # the commonest case, in fewer calls
            for (name, key), new in writes.items():
                copies[name][key] = new
                effects.append(Effect(name, key, "=", new))
        elif changes := self._changes(writes):
            effects = [e for e in effects if e.expected or not _is_within((e.fact, e.key), [*changes, *ruled])]
            read = {(need.fact, need.key): need.value for need in requires}
            for place, new in changes.items():
                if ruled and _is_within(place, ruled):
                    continue
                old = read.get(place)
                is_number = type(old) in _NUMBERS and type(new) in _NUMBERS
                if is_number and self._shifts(operator, args, run, place, old, new):
                    effects.append(Effect(*place, "+=", new - old))
                else:
                    effects.append(Effect(*place, "=", stored(new)))
            for place, new in changes.items():
                self.put(place, new)
        return Step(task[0], args, (*requires, *answers), tuple(effects))

    def _requires(self, reads: Collection[Slot]) -> list[Compare]:
        requires, values, handles = [], self.values, self._handles
        for name, key in reads:  # the commonest case, in fewer calls
            table = values.get(name)
            if type(table) not in DICTS or type(key) is not str or name in handles:
                break
            if type(value := table.get(key)) not in ATOMIC:
                break
            requires.append(Compare(name, key, "==", value))
        else:
            return requires
        return [
            Compare(fact, key, "is" if is_path(key) and key[0] == PRESENCE else "==", stored(entry(values[fact], key)))
            for fact, key in with_ids(places_read(reads, values))
            if fact not in handles
        ]

    def _changes(self, written: dict[Slot, Any]) -> dict[Place, Any]:
        """A list that was only read is among what is written, as it could have changed unseen."""
        changes = {}
        for slot, new in written.items():
            fact, key = place = place_of(slot)
            if is_immutable(new) or differs(entry(self.values.get(fact), key), new):
                changes[place if key is None or type(key) is str else with_ids(place)] = new
        return changes

    def put(self, place: Place, value: Any) -> None:
        fact, key = place
        if key is None:
            self.values[fact] = value
            self._copies.pop(fact, None)
            return
        if (table := self._copies.get(fact)) is None:
            table = self.values[fact] = self._copies[fact] = dict(self.values.get(fact) or ())
        if is_path(key):
            table[key[1]] = with_path(table.get(key[1]), (PATH, *key[2:]), value, dict)
        else:
            table[key] = value

    def _shifts(self, operator: Function, args: Any, run: Run, place: Place, old: Any, new: float) -> bool:
        """Tell `cash -= fare` from `cash = 0`: start from a neighbouring value, and see whether the result follows."""
        if new == old or old + (new - old) != new:
            return False
        operator, values, (fact, key) = operator.operator if type(operator) is Ruled else operator, self.values, place
        names = {variable_in(*slot) for slot in (*run.reads, *run.writes)}
        base = dict(values) if EVERY_KEY in names else {name: values[name] for name in names if name in values}
        path = (PATH, *keys_in(key))
        for nudge in (1, -1):
            base[fact] = with_path(values[fact], path, old + nudge, dict)
            space = Workspace(base, run.tables_before and run.tables_before.apart(), self._state_class)
            try:
                # A run that reads more than the first would make the plan depend on facts outside its read set.
                if space.apply(operator, args) and not _reads_more(space, run):
                    return math.isclose(entry(space.variables[fact], key), new + nudge, rel_tol=1e-12)
            except Exception:  # the domain never promised to cope with this value
                continue
        return False


def _is_within(place: Place, written: Iterable[Place]) -> bool:
    return any(fact == place[0] and covers(key, place[1]) for fact, key in written)


def _reads_more(space: Workspace, first: Run) -> bool:
    if space.tables and len(space.tables.asked) > len(list(first.answers)):
        return True
    return not set(first.reads).issuperset(space.reads)
