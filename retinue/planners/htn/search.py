"""Depth-first decomposition with full backtracking, on an explicit stack.

The to-do list, the plan and the ancestry of a task are linked lists, so branches share them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from retinue.model.errors import UsageError, suggest
from retinue.model.steps import Call
from retinue.planners.htn.language import Domain, Function, Multigoal, name_of
from retinue.planners.htn.predicted_tables import with_ids
from retinue.planners.htn.workspace import Workspace

_TASK_TYPES = (tuple, list)

Ancestry: TypeAlias = tuple[Any, Function, "Ancestry", int] | None
"""A task, the method that refined it, their own ancestry, and its length."""
Trace: TypeAlias = tuple[Any, "Trace", int] | None
"""The latest action of a plan, those before it, and their count."""


@dataclass(slots=True)
class DeadEnd:
    """The furthest point at which a branch failed."""

    item: Any
    function: Function | None
    """None when a goal was not achieved, or had no method."""
    args: Sequence[Any]
    ancestry: Ancestry
    trace: Trace


@dataclass(slots=True)
class _Verify:
    goal: Any


def actions_of(trace: Trace) -> list[Any]:
    actions = []
    while trace is not None:
        action, trace, _ = trace
        actions.append(action)
    return actions[::-1]


def unmet_part(goal: Any, state: Any) -> tuple[str, Any, Any] | None:
    """The first `(variable, key, value)` of a unigoal or multigoal that does not hold."""
    parts = [goal]
    if isinstance(goal, Multigoal):
        parts = [(name, *pair) for name, pairs in vars(goal).items() if name != "__name__" for pair in pairs.items()]
    return next((part for part in parts if getattr(state, part[0]).get(part[1]) != part[2]), None)


class Search:
    __slots__ = ("_avoid", "_domain", "_failure", "_furthest", "_space", "budget_left", "plan")

    def __init__(self, domain: Domain, space: Workspace, avoid: Sequence[Call]) -> None:
        self.plan: list[Any] | None = None
        self._furthest = (-1, -1)
        self._domain, self._space, self._avoid = domain, space, avoid

    @property
    def dead_end(self) -> DeadEnd:
        return DeadEnd(*self._failure)

    def run(self, tasks: Sequence[Any], budget: int) -> bool:
        """False if the budget ran out. Otherwise `plan` is set, or `dead_end` says why not."""
        space, avoid, apply = self._space, self._avoid, self._space.apply
        operators, task_methods, state, trail = (
            self._domain.operators,
            self._domain.task_methods,
            space.state,
            space.trail,
        )
        todo: Any = None
        trace: Trace = None
        choices: list[tuple[Any, ...]] = []
        for item in reversed(tasks):
            todo = (item, None, todo)
        while todo is not None:
            if (budget := budget - 1) < 0:
                return False
            item, ancestry, todo = todo
            name: Any = item[0] if item and isinstance(item, _TASK_TYPES) else None
            if name in operators:
                args = item[1:]
                if not (avoid and (name, tuple(args)) in avoid) and apply(operators[name], args):
                    trace = (item, trace, trace[2] + 1 if trace else 1)
                    continue
                self._fail(item, operators[name], args, ancestry, trace)
            elif type(item) is _Verify:
                if unmet_part(item.goal, state) is None:
                    continue
                self._fail(item.goal, None, (), ancestry, trace)
            else:
                is_goal = name not in task_methods
                methods, args = self._goal_methods(item) if is_goal else (task_methods[name], item[1:])
                if is_goal and name is not None and unmet_part(item, state) is None:
                    continue
                if not methods:
                    self._fail(item, None, (), ancestry, trace)
                choices.append((iter(methods), item, args, is_goal, ancestry, todo, trace, len(trail)))
            if (resumed := self._next_choice(choices)) is None:
                return True
            todo, trace = resumed
        self.plan, self.budget_left = actions_of(trace), budget
        return True

    def _next_choice(self, choices: list[tuple[Any, ...]]) -> tuple[Any, Trace] | None:
        """Refine the latest task that still has an applicable method, on the state as it was then."""
        space = self._space
        while choices:
            methods, item, args, is_goal, ancestry, todo, trace, mark = choices[-1]
            for method in methods:
                if len(space.trail) > mark:
                    space.undo(mark)
                subtasks = method(space.state, *args)
                if subtasks is None or subtasks is False:
                    self._fail(item, method, args, ancestry, trace)
                    continue
                if not isinstance(subtasks, _TASK_TYPES):
                    raise UsageError(f"the method {name_of(method)} returned {subtasks!r}, not a list of tasks")
                if space.tables:
                    subtasks = with_ids(subtasks)
                lineage = (item, method, ancestry, ancestry[3] + 1 if ancestry else 1)
                if is_goal:
                    todo = (_Verify(item), lineage, todo)
                for subtask in reversed(subtasks):
                    todo = (subtask, lineage, todo)
                return todo, trace
            choices.pop()
        return None

    def _goal_methods(self, item: Any) -> tuple[Sequence[Function], Sequence[Any]]:
        if isinstance(item, Multigoal):
            return self._domain.multigoal_methods, (item,)
        if item and isinstance(item, _TASK_TYPES) and item[0] in self._domain.unigoal_methods:
            return self._domain.unigoal_methods[item[0]], item[1:]
        raise unknown_item(item, self._domain)

    def _fail(self, item: Any, function: Function | None, args: Any, ancestry: Ancestry, trace: Trace) -> None:
        progress = (trace[2] if trace else 0, ancestry[3] if ancestry else 0)
        if progress >= self._furthest:
            self._furthest = progress
            self._failure = (item, function, args, ancestry, trace)


def unknown_item(item: Any, domain: Domain) -> UsageError:
    if not isinstance(item, tuple | list) or not item:
        return UsageError(f"{item!r} is not a task; a task is a tuple, such as ({item!r},)")
    return UsageError(f"the domain has no action, task or goal {item[0]!r}. {suggest(item[0], domain.names())}")
