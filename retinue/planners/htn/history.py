"""Telling the effects of a running plan from the changes that came from outside.

The plan's premises give the facts as they were when it was made, and its steps' effects what it foresaw from there.
"""

import contextlib
from collections.abc import Iterable, Mapping

from retinue.model.actions import Action, rules_of
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect
from retinue.model.expr import Compare, Expr, Search
from retinue.model.reads import Read
from retinue.model.refs import DictPart, Field, Path, Presence, Ref, ThingPart, Used, fact_of, keys_of, store, value_at
from retinue.model.tables.table_view import TableView
from retinue.model.values import Keyed, Value
from retinue.model.view import View
from retinue.planners.htn.decomposition import Node
from retinue.planners.htn.operators import Outcome
from retinue.planners.results import Progress

Values = dict[str, Value]
_NUMBERS = (int, float)


class History:
    """The facts in several versions.

    now: the `present` facts, less what the open step has added so far.
    expected: the present facts as they would be if nothing had changed from outside.
    moved: the premises that have changed from outside, each with the value that it would have had.
    """

    def __init__(self, progress: Progress, start: dict[Ref, Value], facts: View, actions: Mapping[str, Action]) -> None:
        self.steps, self.done = tuple(progress.plan.steps), progress.done
        self.under_way = progress.under_way and self.done < len(self.steps)
        self._facts, self._actions = facts.apart(), actions
        premises = [read for read in progress.plan.premises or () if read.fits(self._facts)]
        known = {
            read.question: read.version
            for read in premises
            if not isinstance(read.question, Expr) and not self._is_table(read.fact)
        }
        known |= {place: value for place, value in start.items() if self._has(place)}
        self.premises = known.keys()
        self._foreseen = [with_values_at(facts.untracked, known)]
        self.present = self.now = dict(facts.untracked)
        self.outcome: Outcome = {}
        """What the open step will leave."""
        self.start: dict[Ref, Value] = {}
        """Of what the open step adds to, the value before."""
        self._unsettled: dict[Ref, Value] = {}
        if self.under_way:
            self._finish_open_step()
        begun = [effect for index in range(self.done + self.under_way) for effect in self._effects(index)]
        own = [e.ref for e in begun if e.expected and not self._is_table(e.fact)]
        own += [*self._unsettled, *self.start]
        expected = with_values_at(facts.untracked, {at: value_at(at, self.foreseen(self.done)) for at in known})
        self.expected = with_values_at(expected, {_exact(self.present, at): value_at(at, self.present) for at in own})
        self.moved = {at: was for at in known if (was := value_at(at, self.expected)) != value_at(at, facts.untracked)}
        self._altered = {
            (e.fact, e.ref.thing) for e in begun if isinstance(e.ref, ThingPart) and self._has_altered(e.ref)
        }
        self.moved_things = [
            read
            for read in premises
            if self._is_table(read.fact) and read.moved(self._facts) and not self._is_own_doing(read)
        ]

    def foreseen(self, index: int) -> Values:
        """The facts on which that step was to start. The tables are the present ones."""
        while len(self._foreseen) <= index:
            before = self._foreseen[-1]
            effects = (e for e in self._effects(len(self._foreseen) - 1) if not self._is_table(e.fact))
            self._foreseen.append(with_values_at(before, outcome_of(effects, self._facts.over(before))))
        return self._foreseen[index]

    def bring_up_to_date(self, begun: list[Node]) -> None:
        """Add the steps taken under this plan to the notes of the tasks that are begun, outermost first."""
        undo: dict[Ref, tuple[str, Value]] = {}
        for at, value in self._unsettled.items():
            undo[at if value is not None else _exact(self.foreseen(self.done), at)] = ("=", value)
        index = self.done
        for node in reversed(begun):
            while index > node.start:
                index -= 1
                _go_back(undo, self._undoing(index))
            earlier, node.notes.undo = node.notes.undo, dict(undo)
            _go_back(node.notes.undo, ((at, change) for at, change in earlier.items() if self._has(at)))
            args = [arg for child in node.children for arg in child.task[1:]]
            spent = (*node.notes.spent, *sorted((thing for _, thing in self._altered), key=repr))
            node.notes.spent = tuple(dict.fromkeys(thing for thing in spent if thing in args))

    def at_start_of(self, node: Node, values: Values) -> Values:
        """Those facts, with what the plan has done since a task began taken back."""
        changes = {}
        for place, (op, operand) in node.notes.undo.items():
            if op == "=":
                changes[place] = operand
            elif type(present := value_at(place, values) or 0) in _NUMBERS:
                changes[place] = present + operand
        return with_values_at(values, changes)

    def as_chosen(self, node: Node) -> Values:
        """The facts on which a task's method was chosen, or last confirmed."""
        values = self.foreseen(node.start)
        if node.is_begun:
            values = self.at_start_of(node, with_values_at(self.expected, self.start))
        return with_values_at(values, {at: value for at, value in node.notes.lapsed.items() if self._has(at)})

    def _finish_open_step(self) -> None:
        step, facts, before = self.steps[self.done], self._facts, self.foreseen(self.done)
        effects = self._effects(self.done)
        self.outcome = outcome_of(effects, facts)
        needed = {c.ref: c.value for c in step.requires if isinstance(c, Compare) and c.op == "=="}
        for effect in effects:
            if (place := effect.ref) not in self.outcome or self._is_table(effect.fact):
                continue
            is_known = place in self.premises or effect.fact in self.premises
            present, after = value_at(place, self.now), self.outcome[place]
            old = value_at(place, before) if is_known else needed.get(place, present)
            if effect.op == "=":
                if old != after or not is_known:
                    self._unsettled[place] = old
            elif {type(old or 0), type(present or 0)} <= {*_NUMBERS}:
                amount = after - (present or 0)
                if min(0, amount) <= (present or 0) - (old or 0) <= max(0, amount):  # some of it may have shown
                    self.outcome[place], self.start[place] = (old or 0) + amount, old
        self.now = with_values_at(self.now, self.start)

    def _undoing(self, index: int) -> Iterable[tuple[Ref, tuple[str, Value]]]:
        before, after = self.foreseen(index), self.foreseen(index + 1)
        for effect in self._effects(index):
            if not self._is_table(effect.fact):
                old, new = (value_at(effect.ref, values) for values in (before, after))
                is_sum = effect.op == "+=" and type(old) in _NUMBERS and type(new) in _NUMBERS
                yield _exact(before, effect.ref), ("+=", old - new) if is_sum else ("=", old)

    def _effects(self, index: int) -> list[Effect]:
        step = self.steps[index]
        return [e.given(step.args) for e in rules_of(step, self._actions).effects if self._has(e.ref)]

    def _has(self, place: Ref) -> bool:
        """False when a patch has removed the fact, or its keys."""
        return Read(place, None).fits(self._facts)

    def _is_table(self, name: str) -> bool:
        return type(self._facts.untracked[name]) is TableView

    def _has_altered(self, ref: ThingPart) -> bool:
        return type(ref) is not Used or self._facts.read(Field(ref.fact, ref.thing, "id")) is None

    def _is_own_doing(self, read: Read) -> bool:
        """Whether it is about a thing that the plan's steps have changed or used up."""
        altered = {thing for table, thing in self._altered if table == read.fact}
        if not isinstance(read.question, Search):
            return any(isinstance(ref, ThingPart) and ref.thing in altered for ref in read.refs)
        old, new = read.version, read.version_in(self._facts)
        if type(old) is tuple and type(new) is tuple:
            return not altered.isdisjoint(set(old) ^ set(new))
        return type(old) is type(new) is int and abs(old - new) <= len(altered)


def outcome_of(effects: Iterable[Effect], facts: View) -> Outcome:
    """Without those that can no longer be worked out, as the thing that they go by is gone."""
    outcome = {}
    for effect in effects:
        with contextlib.suppress(TypeError, ArithmeticError):
            if (value := effect.result(facts)) is not None or effect.formula is None:
                outcome[effect.ref] = value
    return outcome


def _exact(values: Mapping[str, Value], place: Ref) -> Ref:
    """For a nested key that is absent, the ref that says so. Putting None back would not be the same."""
    presence = Presence(fact_of(place), keys_of(place))
    return presence if type(place) is Path and value_at(presence, values) is None else place


def with_values_at(values: Mapping[str, Value], changes: Mapping[Ref, Value]) -> Values:
    """An outermost key that is to be None is left out, since that is how an absent one reads."""
    changed = dict(values)
    for ref, value in changes.items():
        if not isinstance(ref, DictPart):
            store(changed, ref, value)
        elif value_at(ref, changed) == value:
            continue
        elif isinstance(ref, Path):
            store(changed, ref, value)
        elif isinstance(changed[ref.fact], dict):
            store(changed, Presence(ref.fact, ref.keys) if value is None else ref, value)
    return changed


def with_declared_keys(
    values: Mapping[str, Value], present: Mapping[str, Value], declared: Mapping[str, Declaration]
) -> Values:
    """Put back, as None, the keys that were left out although both the present fact and its default have them."""
    whole = dict(values)
    for name, value in values.items():
        if value is present[name] or name not in declared:
            continue
        now, default = present[name], declared[name].default
        if isinstance(value, dict) and isinstance(now, dict) and isinstance(default, dict):
            whole[name] = Keyed({key: None for key in now if key in value or key in default} | value)
    return whole


def _go_back(undo: dict[Ref, tuple[str, Value]], further: Iterable[tuple[Ref, tuple[str, Value]]]) -> None:
    for place, (op, operand) in further:
        later_op, later = undo.pop(place, ("+=", 0))
        undo[place] = (later_op, later + operand) if op == "+=" and type(later) in _NUMBERS else (op, operand)
