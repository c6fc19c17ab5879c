"""The tree of tasks and methods behind a plan, and the form in which it is kept with the plan.

That form is one JSON text, with a row for each node in preorder. A step's row is its depth alone, since the plan has
the rest. Once a plan has been carried on from an earlier one, a tuple has the text and then what `Notes` hold.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from retinue.model.refs import Key, Keys, Path, Presence, Ref
from retinue.model.steps import Step
from retinue.model.tagged import Tagged
from retinue.model.values import Value
from retinue.planners.htn.language import Multigoal
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.thawing import ListOrTuple
from retinue.planners.results import Plan

_MOST_PARTS = 32
"""Of one task's arguments. A long list that is handed down through many tasks is not stored with each."""
_PARTS = {part.__struct_config__.tag: part for part in (Key, Path, Presence, Keys)}


class Kind(IntEnum):
    TASK = 0
    """With the method that was chosen, or none if it is a goal that held."""
    STEP = 1
    DONE = 2
    """It was finished under an earlier plan. Its own subtasks are forgotten."""
    DEFERRED = 3
    """A `Later`, or what comes after one."""


@dataclass(slots=True)
class Notes:
    """What a task remembers of the world in which its method was chosen."""

    undo: dict[Ref, tuple[str, Value]] = field(default_factory=dict)
    """What to assign ("=") or add ("+=") to take back the plan's effects since the task began."""
    lapsed: dict[Ref, Value] = field(default_factory=dict)
    """The old values of the facts that no longer let its method apply."""
    spent: tuple[Value, ...] = ()
    """The things among its subtasks' arguments that its steps have used up."""
    alias: tuple[Value, ...] | None = None
    """The task that its parent asked for, if a recursion between the two has been cut out."""
    late: dict[Ref, Value] = field(default_factory=dict)
    """Of the root: what methods wrote after the first step had begun, so that the second step carries it."""

    def __bool__(self) -> bool:
        return bool(self.undo or self.lapsed or self.spent or self.alias or self.late)


@dataclass(slots=True, eq=False)
class Node:
    kind: Kind
    task: tuple[Value, ...]
    is_exact: bool = True
    """False if `task` only describes some argument. The real one then has to come from the parent's method."""
    is_later: bool = False
    method: str | None = None
    rank: int = 0
    start: int = 0
    end: int = 0
    """It has the plan's steps from `start` up to here."""
    children: list["Node"] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    is_begun: bool = False
    is_finished: bool = False
    is_reached: bool = False
    """It is a `Later` whose time has come."""


class TaskRow(NamedTuple):
    """One line of a plan's tree."""

    depth: int
    task: tuple[Value, ...]
    """Its name and arguments. One that is large, or no plain data, stands as a description in angle brackets."""
    method: str | None
    steps: range
    """The indices of its steps in the plan."""
    kind: Kind


def rows_of(plan: Plan) -> list[TaskRow]:
    """The tasks and steps of a plan that an `Htn` made, each before its subtasks. Any other plan has none."""
    tree = unpack(plan)
    nodes = walk(tree[0]) if tree else ()
    return [TaskRow(depth, node.task, node.method, range(node.start, node.end), node.kind) for depth, node in nodes]


def walk(root: Node) -> Iterator[tuple[int, Node]]:
    """The nodes below it in preorder, with their depths."""
    stack = [(0, child) for child in reversed(root.children)]
    while stack:
        depth, node = stack.pop()
        yield depth, node
        stack += [(depth + 1, child) for child in reversed(node.children)]


def describe(item: Any) -> tuple[tuple[Value, ...], bool]:
    """A task as plain data, and whether that is the very task."""
    if isinstance(item, Multigoal):
        return (f"<{item.__name__}>",), False
    parts, is_exact = [], True
    for part in item:
        kind = type(part)
        if (kind is str and part.isascii()) or (kind is int and abs(part) < 2**63):
            parts.append(part)
        elif kind is Multigoal:
            parts.append("<Multigoal>")
            is_exact = False
        else:
            return _described_part_by_part(item)
    return tuple(parts), is_exact


def _described_part_by_part(item: Any) -> tuple[tuple[Value, ...], bool]:
    room, is_exact = _MOST_PARTS, True

    def plain(value: Any, depth: int) -> Value:
        nonlocal room, is_exact
        kind, room = type(value), room - 1
        if isinstance(value, Tagged):  # the text would lose its tag
            is_exact = False
            return plain(value.plain, depth)
        if kind is bool or value is None or (kind is float and math.isfinite(value)):
            return value
        if (kind is int and abs(value) < 2**63) or (kind is str and (value.isascii() or value.isprintable())):
            return value
        if kind in (tuple, ListOrTuple) and len(value) <= room and depth < 4:
            return tuple([plain(part, depth + 1) for part in value])
        is_exact = False
        if isinstance(value, Multigoal):
            return f"<{kind.__name__}>"
        if not isinstance(value, tuple | list | set | frozenset | dict) or (len(value) <= room and depth < 4):
            simple = stored(value)
            if simple is not value:
                return plain(tuple(simple.items()) if isinstance(simple, dict) else simple, depth)
        return f"<{value if kind is float else kind.__name__}>"

    return tuple([plain(part, 0) for part in item]), is_exact


def task_row(
    depth: int, kind: int, described: tuple[Value, bool], is_later: bool, method: str | None = None, rank: int = 0
) -> Any:
    task, is_exact = described
    flags = kind * 4 + is_later * 2 + (not is_exact)
    return (depth, task, flags) if method is None else (depth, task, flags, method, rank)


def pack(rows: list[Any], notes: dict[int, Notes], start: dict[Ref, Value]) -> Value:
    """`notes` are by row, and the root's is -1. `start` has the first values that the plan's premises do not give."""
    text = msgspec.json.encode(rows).decode()
    kept = [(row, _flat(n.undo), _flat(n.lapsed), n.spent, n.alias, _flat(n.late)) for row, n in notes.items() if n]
    return (text, _flat(start), *kept) if kept or start else text


def unpack(plan: Plan) -> tuple[Node, dict[Ref, Value]] | None:
    """The root, whose children are the mode's tasks, and `start`. None if it is another planner's."""
    packed = plan.decomposition
    try:
        text, start, *kept = (packed, ()) if isinstance(packed, str) else packed
        nodes = _nodes(msgspec.json.decode(text), tuple(plan.steps))
        for row, undo, lapsed, spent, alias, late in kept:
            nodes[row + 1].notes = Notes(_by_ref(undo), _by_ref(lapsed), spent, alias, _by_ref(late))
        return nodes[0], _by_ref(start)
    except (msgspec.DecodeError, ValueError, TypeError, LookupError):
        return None


def _nodes(rows: list[Any], steps: Sequence[Step]) -> list[Node]:
    nodes = [Node(Kind.TASK, ())]
    path, count = nodes[:], 0
    for row in rows:
        if type(row) is int:
            depth, node = row, Node(Kind.STEP, (steps[count].name, *steps[count].args))
        else:
            depth, task, flags, *method = row
            node = Node(Kind(flags // 4), stored(task), not flags & 1, bool(flags & 2), *method)
        for ended in path[depth + 1 :]:
            ended.end = count
        del path[depth + 1 :]
        path[depth].children.append(node)
        path.append(node)
        nodes.append(node)
        node.start, count = count, count + (node.kind is Kind.STEP)
    for ended in path:
        ended.end = count
    if count != len(steps):
        raise ValueError
    return nodes


def _flat(values: dict[Ref, Value]) -> tuple[Value, ...]:
    """A whole fact goes by its name, and a part by its tag and its fields."""
    named = ((r if isinstance(r, str) else (r.__struct_config__.tag, *astuple(r)), v) for r, v in values.items())
    return tuple([part for pair in named for part in pair])


def _by_ref(flat: Sequence[Value]) -> dict[Ref, Value]:
    refs = (ref if isinstance(ref, str) else _PARTS[ref[0]](*ref[1:]) for ref in flat[::2])
    return dict(zip(refs, flat[1::2], strict=True))
