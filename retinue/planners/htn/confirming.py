"""What a method that was chosen earlier makes of the facts as they are now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from retinue.model.own_types import OwnTypes
from retinue.model.refs import Ref, overlaps, value_at
from retinue.model.values import Value
from retinue.planners.htn.achieve import Achieve
from retinue.planners.htn.decomposition import Node
from retinue.planners.htn.history import History, Values, with_values_at
from retinue.planners.htn.language import Function
from retinue.planners.htn.later import Later
from retinue.planners.htn.recall import are_alike, described, finished_among, has_facts, items_of, with_spent_things
from retinue.planners.htn.search import as_subtasks
from retinue.planners.htn.workspace import Workspace


class Confirmed(NamedTuple):
    subtasks: Sequence[Any]
    lapsed: dict[Ref, Value]


class Subtasks(list[Any]):
    """What a method returned, with what it wrote to the state. The two belong together."""

    writes: dict[Ref, Any]


def subtasks_from(method: Function, space: Workspace, args: Sequence[Any]) -> Subtasks | None:
    mark = len(space.trail)
    space.protect_mutables()
    returned, subtasks = method(space.state, *args), None
    if returned is not None and returned is not False:
        subtasks = Subtasks(as_subtasks(returned, method))
        subtasks.writes = space.writes(mark)
    space.undo(mark)
    return subtasks


class Confirmer:
    """open_on: makes a workspace on some facts. What is read there counts among the new plan's premises."""

    def __init__(self, history: History, open_on: Callable[[Values], Workspace]) -> None:
        self._history, self._open_on = history, open_on

    def begun(self, node: Node, method: Function, args: Sequence[Any]) -> Confirmed | None:
        """The method sees the changes from outside, but not the effects of its own subtasks."""
        history = self._history
        values = history.at_start_of(node, history.now)
        space = self._open_on(values)
        if (subtasks := subtasks_from(method, space, args)) is None:
            return self.lapsed(node, method, args, values)
        is_unmoved = node.is_exact and not node.notes.lapsed and not self._has_read_news(space)
        if subtasks.writes and not is_unmoved:  # the steps have used what it wrote, so it stands or falls whole
            before = subtasks_from(method, self._open_on(history.as_chosen(node)), args)
            if before is None or before.writes != subtasks.writes or not are_alike(before, subtasks):
                return None
            is_unmoved = True
        if is_unmoved and not isinstance(method, Achieve) and (kept := items_of(node)) is not None:
            confirmed = _as_written(kept, subtasks)
        else:
            confirmed = with_spent_things(node, subtasks)
        if space.tables and not are_alike(confirmed, subtasks):  # it found things that the plan does not use
            space.tables = space.tables.apart()
        return Confirmed(confirmed, {})

    def lapsed(self, node: Node, method: Function, args: Sequence[Any], present: Values) -> Confirmed | None:
        """For a method that no longer applies. It is shown each change, one by one, unless that makes it decline.

        None if the change that stops it is to a fact from which a remaining argument came.
        """
        values, lapsed, tried = self._history.as_chosen(node), {}, set[Ref]()
        space = self._open_on(values)
        if (subtasks := subtasks_from(method, space, args)) is None:
            return self._as_stored(node, method)
        if subtasks.writes:
            return self._as_stored(node, method) if node.is_begun else None

        def rerun(place: Ref, value: Value) -> Sequence[Any] | None:
            return subtasks_from(method, self._open_on(with_values_at(values, {place: value})), args)

        while place := next((at for at in _changes(space, values, present) if at not in tried), None):
            tried.add(place)
            old, new = value_at(place, values), value_at(place, present)
            changed = with_values_at(values, {place: new})
            if (others := subtasks_from(method, trial := self._open_on(changed), args)) is not None:
                values, space, subtasks = changed, trial, others
            elif _gave_argument(node, subtasks, old, new, partial(rerun, place)):
                return None
            else:
                lapsed[place] = old
        return Confirmed(with_spent_things(node, subtasks), lapsed)

    def _as_stored(self, node: Node, method: Function) -> Confirmed | None:
        """The old facts are not to be had: it went by a table, or by something that is no fact."""
        if isinstance(method, Achieve) or (subtasks := items_of(node)) is None:
            return None
        left = _arguments_left(node, subtasks)
        for read in self._history.moved_things:
            if any(part in left for part in _parts(read.version)):
                return None
        return Confirmed(OwnTypes().revive(tuple(subtasks)), node.notes.lapsed)

    def _has_read_news(self, space: Workspace) -> bool:
        history = self._history
        if space.tables and not space.tables.names_read().isdisjoint(read.fact for read in history.moved_things):
            return True
        return any(
            overlaps(moved, ref) or overlaps(ref, moved)
            for ref in space.refs_read(history.now)
            for moved in history.moved
        )


def _gave_argument(
    node: Node, subtasks: Sequence[Any], old: Value, new: Value, rerun: Callable[[Value], Sequence[Any] | None]
) -> bool:
    left = _arguments_left(node, subtasks)
    if type(old) is bool or not left:
        return False
    if type(old) in (int, float):
        for nudged in (old + 1, old - 1):
            if (others := rerun(nudged)) is not None:
                return _arguments_left(node, others) != left
    return new is None or any(part in left for part in _parts(old) if part not in _parts(new))


def _as_written(kept: list[Any], fresh: Sequence[Any]) -> Sequence[Any]:
    """The stored subtasks count, as a method may pick at random. Where the new ones are alike, they have the types."""
    if len(kept) != len(fresh):
        return kept
    return [new if _stands_for(new, old) else old for old, new in zip(kept, fresh, strict=True)]


def _stands_for(new: Any, old: Any) -> bool:
    """A `Later` was stored with the values that its facts had, and must go on following them."""
    if isinstance(new, Later) and has_facts(new):
        return described(new)[:1] == described(old)[:1]
    return described(new) == described(old)


def _changes(space: Workspace, values: Values, present: Values) -> Iterator[Ref]:
    return (at for at in space.refs_read(values) if value_at(at, values) != value_at(at, present))


def _arguments_left(node: Node, subtasks: Sequence[Any]) -> list[Value]:
    return [part for item in subtasks[finished_among(node) :] for part in _parts(described(item)[1:])]


def _parts(value: Value) -> Iterator[Value]:
    """The numbers and strings in it."""
    if isinstance(value, tuple | Mapping):
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from _parts(part)
    elif value is not None and type(value) is not bool:
        yield value
