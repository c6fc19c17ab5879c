"""Calling a method of an old task again, and telling what is news in its answer.

Chance, or a thing that the plan has used up, can make it answer otherwise. So it is called on the old facts too, with
the same draws, and only what differs between the two answers replaces what was chosen.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import is_
from types import NoneType
from typing import Any, NamedTuple

from retinue.model.own_types import OwnTypes
from retinue.model.steps import Step
from retinue.model.values import NUMBERS, Value
from retinue.planners.htn.decomposition import NodeKind, TaskNode, are_alike, described
from retinue.planners.htn.domain import Function, Later, task_in
from retinue.planners.htn.operators import StepTask, when_nudged
from retinue.planners.htn.values import Writes, differs, stored, thaw
from retinue.planners.htn.workspace import Workspace, detached


class Tried(NamedTuple):
    """What a method returned, with what it wrote to the state. The two belong together."""

    subtasks: Sequence[Any]
    writes: Writes


def ask(method: Function, space: Workspace, args: Sequence[Any]) -> Tried | None:
    """It leaves the workspace as it was. The facts may be of any time, so a method that raises has declined."""
    mark, tried = len(space.trail), None
    space.protect_mutables()
    with contextlib.suppress(Exception):
        if (returned := method(space.state, *args)) is not None and returned is not False:
            tried = Tried([*map(detached, returned)], space.writes(mark))
    space.undo(mark)
    return tried


def are_same(one: Tried | None, other: Tried | None) -> bool:
    if one is None or other is None:
        return one is other
    return are_alike(one.subtasks, other.subtasks) and not differs(one.writes, other.writes)


def old_subtasks(node: TaskNode, steps: Sequence[Step]) -> list[Any] | None:
    """If those that are left can be had from the tree and the plan's steps."""
    subtasks, revive = list[Any](), OwnTypes().revive
    for child in node.children:
        if child.kind is NodeKind.STEP and (step := steps[child.start]).live:
            subtasks.append(StepTask.of(step, revive(step.args)))
        elif child.is_exact or child.is_finished:
            subtasks.append(Later(revive(child.asked_as)) if child.is_later else revive(child.asked_as))
        else:
            return None
    return subtasks


def merged(node: TaskNode, steps: Sequence[Step], before: Sequence[Any], now: Sequence[Any]) -> Sequence[Any]:
    """The old subtasks, but for what differs between two calls of the method."""
    if len(before) != len(now):
        return now
    if len(node.children) == len(now) and all(map(TaskNode.is_namesake, node.children, now)):
        return list(map(_with_old_arguments, node.children, before, now))
    return old if are_alike(before, now) and (old := old_subtasks(node, steps)) is not None else now


def gave_one_of(arguments: list[Value], old: Value, new: Value, rerun: Callable[[Value], list[Value] | None]) -> bool:
    """Whether a fact did, which has gone from `old` to `new`."""
    if type(old) is bool or not arguments:
        return False
    if type(old) in NUMBERS and (others := when_nudged(old, rerun)) is not None:
        return others != arguments
    return new is None or any(part in arguments for part in parts_of(old) if part not in parts_of(new))


def _with_old_arguments(child: TaskNode, was: Any, new: Any) -> Any:
    """Those that are the same in two new calls of the method. The new ones have the types."""

    def better(old: Value, before: Any, part: Any) -> Any:
        is_lost = not child.is_exact and "'<" in repr(old)  # all that is stored is a description
        return part if is_lost or differs(before, part) or stored(part) == old else thaw(OwnTypes().revive(old), part)

    tasks = child.asked_as, task_in(was), task_in(new)
    if not all(isinstance(task, tuple | list) and len(task) == len(tasks[0]) for task in tasks):
        return new
    return _in_place_of(new, tuple(map(better, *tasks)))


def with_spent_things(node: TaskNode, subtasks: Sequence[Any]) -> Sequence[Any]:
    """A method that is run again picks another thing for one that the plan has used up. That is no change of mind.

    But if it has fewer subtasks now, and begins with a thing that was to come later, it has only skipped ahead.
    """
    later = node.children if len(subtasks) < len(node.children) else ()
    ahead = [arg for child in later if not child.is_begun for arg in child.task[1:] if arg is not None]
    swaps = {
        new: old
        for child, item in zip(node.children if node.notes.spent else (), subtasks, strict=False)
        if child.is_begun and child.is_namesake(item)
        for old, new in zip(child.task[1:], described(item)[1:], strict=False)
        if old != new and old in node.notes.spent and new not in node.notes.spent and new not in ahead
    }

    def swapped(item: Any, child: TaskNode | None) -> Any:
        if not isinstance(task := task_in(item), tuple | list):
            return item
        olds = child.task if child and child.is_namesake(item) and len(child.task) == len(task) else None
        parts = list(task)
        for at, part in enumerate(task):
            if type(part) in (int, str, NoneType) and part in swaps and (olds is None or olds[at] == swaps[part]):
                parts[at] = swaps[part]
        return _in_place_of(item, tuple(parts))

    return list(map(swapped, subtasks, [*node.children, *[None] * len(subtasks)])) if swaps else subtasks


def _in_place_of(item: Any, task: tuple[Any, ...]) -> Any:
    return item if all(map(is_, task, task_in(item))) else Later(task) if isinstance(item, Later) else task


def parts_of(value: Value) -> Iterator[Value]:
    """The numbers and strings in it."""
    if isinstance(value, tuple | Mapping):
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from parts_of(part)
    elif value is not None and type(value) is not bool:
        yield value
