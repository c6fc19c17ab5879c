"""Telling the effects of a running plan from the changes that came from outside.

The plan's premises give the facts as they were when it was made, and its steps' effects what it foresaw from there.
"""

import contextlib
import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from retinue.model.actions import Action, Rules, rules_of
from retinue.model.effects import Effect, resolved
from retinue.model.errors import UsageError
from retinue.model.expr import Compare, Expr, Search
from retinue.model.reads import Read, read
from retinue.model.refs import DictPart, Field, Free, Key, Path, Presence, Ref, ThingPart, Used, store, value_at
from retinue.model.steps import Step
from retinue.model.tables.table_view import TableView
from retinue.model.values import NUMBERS, Value, is_measure
from retinue.model.view import View
from retinue.planners.htn.decomposition import NodeKind, TaskNode, mark_progress
from retinue.planners.htn.operators import written_after
from retinue.planners.htn.values import Writes
from retinue.planners.results import Progress
from retinue.planners.simulation import simulate

Values: TypeAlias = Mapping[str, Value]
_Undo: TypeAlias = dict[Ref, tuple[str, Value]]


class History:
    """The facts in several versions.

    now: the `present` facts, less what the open step has done so far.
    expected: the present facts as they would be if nothing had changed from outside.
    moved: the premises that have changed from outside. `news` has those that are no numbers or positions.
    """

    def __init__(
        self, progress: Progress, root: TaskNode, start: Writes, facts: View, actions: Mapping[str, Action]
    ) -> None:
        self.steps, self.done = tuple(progress.plan.steps), progress.done
        self.under_way = progress.under_way and self.done < len(self.steps)
        self.is_running = progress.running or self.under_way
        mark_progress(root, self.done, self.under_way)
        self._facts, self._actions, self.present = facts.apart(), actions, facts.untracked
        premises = [premise for premise in progress.plan.premises or () if premise.fits(self._facts)]
        of_things = [premise for premise in premises if _is_of_things(premise.refs[0])]
        by_value = {p.question: p.version for p in premises if not isinstance(p.question, Expr)}
        self.premises = self.still_declared(by_value | start)
        ending = [*self.steps, Step("")]  # so that there is a moment after the last
        self._simulation = simulate(ending, facts.over(with_values_at(self.present, self.premises)), actions)
        self._foreseen: list[tuple[Values, list[Effect]]] = []
        self.open_writes: Writes = {}
        """What the open step will leave."""
        self.start: Writes = {}
        """And what was there before."""
        if self.under_way:
            self._finish_open_step()
        self.now = with_values_at(self.present, self.start)
        begun = [change for index in range(self.done + self.under_way) for change in self._foresee(index)[1]]
        unchecked = [change.ref for change in begun if change.expected and not _is_of_things(change.ref)]
        expected = with_values_at(self.present, exactly(self.premises, self._foresee(self.done)[0]))
        self.expected = with_values_at(expected, exactly([*unchecked, *self.start], self.present))
        self.moved = {ref for ref in self.premises if value_at(ref, self.expected) != value_at(ref, self.present)}
        self.news = {
            ref for ref in self.moved if not _can_drift(value_at(ref, self.expected), value_at(ref, self.present))
        }
        self._written = {change.ref for change in begun if isinstance(change.ref, ThingPart)}
        self.altered = {(ref.fact, ref.thing) for ref in self._written if type(ref) is not Used or self._is_gone(ref)}
        """The tables and ids of the things that its steps have used up or changed."""
        if looks := {ref: old for ref, old in start.items() if type(ref) is Field}:
            handled = [node.task for _, node in root.walk() if node.is_begun and node.kind is not NodeKind.TASK]
            now = looks_of(handled, self.present, looks)
            if changed := [ref for ref, old in looks.items() if now.get(ref, old) != old]:
                tested = _fields_tested([*(progress.plan.reads or ()), *of_things])
                altered = [ref for ref in changed if self._has_altered(ref, looks[ref], now[ref], tested)]
                self.altered |= {(ref.fact, ref.thing) for ref in altered}
        self.moved_things = [p for p in of_things if p.moved(self._facts) and not self._is_own_doing(p)]

    def bring_up_to_date(self, begun: list[TaskNode]) -> None:
        """Add the steps taken under this plan to the notes of the tasks that are begun, outermost first."""
        undo: _Undo = {}
        index, altered = self.done, sorted((thing for _, thing in self.altered), key=repr)
        # Such as the room in which an enemy was. That he has left it is news, whatever else has happened to the room.
        once_named = [p.version for p in self.moved_things if type(p.question) is Field and type(p.version) is str]
        for node in reversed(begun):
            while index > node.start:
                index -= 1
                _go_back(undo, self._undoing(index))
            earlier, node.notes.undo = node.notes.undo, dict(undo)
            _go_back(node.notes.undo, self.still_declared(earlier).items())
            args = [arg for child in node.children for arg in child.task[1:] if arg not in once_named]
            node.notes.spent = tuple(dict.fromkeys(thing for thing in (*node.notes.spent, *altered) if thing in args))

    def at_start_of(self, node: TaskNode, values: Values | None = None) -> Values:
        """The facts `now`, or those, with what the plan has done since a task's method was called taken back."""
        values, changes = values or self.now, {}
        for ref, (op, operand) in node.notes.undo.items():
            if op == "=":
                changes[ref] = operand
            elif type(present := value_at(ref, values) or 0) in NUMBERS:
                changes[ref] = present + operand
        return with_values_at(with_values_at(values, changes), self.still_declared(node.notes.given or {}))

    def as_chosen(self, node: TaskNode) -> Values:
        """The facts on which a task's method was chosen, or last confirmed."""
        values = with_values_at(self.expected, self.start) if node.is_begun else self._foresee(node.start)[0]
        return with_values_at(self.at_start_of(node, values), self.still_declared(node.notes.lapsed))

    def _foresee(self, index: int) -> tuple[Values, list[Effect]]:
        """The facts on which that step was to start, and its changes. The tables stay the present ones."""
        while len(self._foreseen) <= index:
            moment = next(self._simulation)
            self._foreseen.append((moment.before.untracked, changes := self._changes(moment.step, moment.before)))
            moment.duration = 0  # to a repair, what time does is a change from outside
            moment.rules = Rules(effects=tuple([change for change in changes if not _is_of_things(change.ref)]))
        return self._foreseen[index]

    def _changes(self, step: Step, facts: View) -> list[Effect]:
        """Without those that can no longer be worked out, as their fact, or the thing that they go by, is gone."""
        changes, afterwards = [], written_after(step)
        for effect in (effect for effect in rules_of(step, self._actions).effects if effect not in afterwards):
            with contextlib.suppress(TypeError, ArithmeticError, UsageError):
                if read(effect.ref, None).fits(facts) and (change := effect.on(facts, step.args)):
                    changes += [change] if change.result(facts) is not None or not effect.reads else []
        return resolved(changes, facts)

    def _finish_open_step(self) -> None:
        before, needed = self._foresee(self.done)[0], needed_by(self.steps[self.done])
        for change in self._changes(self.steps[self.done], self._facts):
            ref, after = change.ref, change.result(self._facts)
            self.open_writes[ref] = after
            if _is_of_things(ref):
                continue
            present, is_known = value_at(ref, self.present), ref in self.premises or change.fact in self.premises
            old = value_at(ref, before) if is_known else needed.get(ref, present)
            if change.op == "=":
                has_begun = old != after or not is_known
            else:  # some of it may have shown
                shown = (present or 0) - (old or 0) if type(old or 0) in NUMBERS else math.inf
                if has_begun := min(0, change.value) <= shown <= max(0, change.value):
                    self.open_writes[ref] = (old or 0) + change.value
            if has_begun:
                self.start |= {ref: old} if old is not None else exactly([ref], before)

    def _undoing(self, index: int) -> Iterable[tuple[Ref, tuple[str, Value]]]:
        before, changes = self._foresee(index)
        before = with_values_at(before, self.still_declared(needed_by(self.steps[index])))
        for change in changes:
            for ref, old in exactly([] if _is_of_things(change.ref) else [change.ref], before).items():
                yield ref, ("+=", -change.value) if change.op == "+=" and type(old) in NUMBERS else ("=", old)

    def still_declared(self, values: Writes) -> Writes:
        """Those of the facts that no patch has removed. The tables are left out, as they have no past here."""
        return {ref: new for ref, new in values.items() if not _is_of_things(ref) and read(ref, None).fits(self._facts)}

    def _has_altered(self, thing: Field, old: Value, new: Value, tested: Container[Field]) -> bool:
        """A number that the plan has not tested, such as a price by which it has scored, may drift by itself."""
        if old is None or new is None or len(old) != len(new):
            return bool(old != new)
        layout = self._facts.rules_of(table := thing.fact).layout
        fields = [field for field in layout.fields if field != layout.position]
        return any(
            not _has_drifted(was, now)
            or Field(table, thing.thing, field) in tested
            or Field(table, None, field) in tested
            for field, was, now in zip(fields, old, new, strict=True)
            if was != now
        )

    def _is_gone(self, ref: ThingPart) -> bool:
        return self._facts.read(Field(ref.fact, ref.thing, "id")) is None

    def _is_own_doing(self, premise: Read) -> bool:
        """Whether it is about a thing that the plan's steps have changed or used up."""
        altered = {thing for table, thing in self.altered if table == premise.fact}
        if not isinstance(premise.question, Search):
            parts = [ref for ref in premise.refs if isinstance(ref, ThingPart) and ref.thing in altered]
            return any(not self._has_walked(ref) for ref in parts)
        old, new = premise.version, premise.version_in(self._facts)
        if type(old) is tuple and type(new) is tuple:
            return not altered.isdisjoint(set(old) ^ set(new))
        return type(old) is type(new) is int and abs(old - new) <= len(altered)

    def _has_walked(self, ref: ThingPart) -> bool:
        """A thing that has moved is taken to have done so by itself."""
        is_position = ref.field == self._facts.rules_of(ref.fact).layout.position
        return is_position and ref not in self._written and not self._is_gone(ref)


def _fields_tested(reads: Sequence[Read]) -> set[Field]:
    """Those by which a search filters have None as their thing."""
    refs = [ref for read in reads for ref in read.refs]
    searches = [ref for ref in refs if isinstance(ref, Search)]
    scored = {
        (search.fact, column.field)
        for search in searches
        if search.score is not None
        for column in search.score.columns
    }
    parts = [ref for ref in refs if isinstance(ref, Field | Free) and (ref.fact, ref.field) not in scored]
    tested = {Field(ref.fact, ref.thing, ref.field) for ref in parts}
    for search in searches:
        fields = [column.field for test in search.where for column in test.columns]
        tested.update(Field(search.fact, None, field) for field in [*fields, search.need.field if search.need else ""])
    return tested


def looks_of(tasks: Iterable[Any], values: Values, known: Container[Ref] | None = None) -> Writes:
    """The fields, but for the position, of each thing among the tasks' arguments: those that are there, or `known`.

    An operator does not say that the game will use up its thing, so that is found out by comparing these.
    """
    tables = [(name, view) for name, view in values.items() if type(view) is TableView]
    looks: Writes = {}
    for thing in dict.fromkeys(arg for task in tasks for arg in task[1:] if type(arg) in (int, str)):
        for name, view in tables:
            ref, row, layout = Field(name, thing), view.table.get(thing), view.table.layout
            if (row is not None) if known is None else ref in known:
                looks[ref] = row and tuple([row[layout.columns[f]] for f in layout.fields if f != layout.position])
    return looks


def needed_by(step: Step) -> Writes:
    """The values that its operator found in the variables."""
    needs = (need for need in step.requires if isinstance(need, Compare) and need.op == "==")
    return {need.ref: need.value for need in needs if not _is_of_things(need.ref)}


def exactly(refs: Iterable[Ref], values: Values) -> Writes:
    """What `with_values_at` needs to put them back. A key that holds None reads like an absent one, but is not."""
    found = {}
    for ref in refs:
        value = value_at(ref, values)
        if value is None and isinstance(ref, DictPart):
            is_absent = value_at(Presence(ref.fact, ref.keys), values) is None
            ref = Presence(ref.fact, ref.keys) if is_absent else Path(ref.fact, ref.keys) if type(ref) is Key else ref
        found[ref] = value
    return found


def with_values_at(values: Values, changes: Writes) -> Values:
    """None at a `Key` leaves the key out. At a `Path`, even one of a single key, it is a value like any other."""
    changed = dict(values)
    for ref, value in changes.items():
        if isinstance(ref, str) or value_at(ref, changed) != value or (value is None and type(ref) is Path):
            kind = Presence if value is None else Path
            store(changed, kind(ref.fact, ref.keys) if type(ref) is Key else ref, value)
    return changed


def _can_drift(*values: Value) -> bool:
    return all(type(value) is int or is_measure(value) for value in values)


def _has_drifted(old: Value, new: Value) -> bool:
    """A number that has moved by over half, as when a bush is picked bare, has done more than that."""
    return _can_drift(old, new) and (type(old) is tuple or type(new) is tuple or abs(new - old) <= abs(old) / 2)


def _is_of_things(ref: Ref) -> bool:
    return isinstance(ref, ThingPart | Search)


def _go_back(undo: _Undo, further: Iterable[tuple[Ref, tuple[str, Value]]]) -> None:
    for ref, (op, operand) in further:
        later_op, later = undo.pop(ref, ("+=", 0))
        undo[ref] = (later_op, later + operand) if op == "+=" and type(later) in NUMBERS else (op, operand)
