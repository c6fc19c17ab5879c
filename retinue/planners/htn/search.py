"""Depth-first decomposition with full backtracking, on an explicit stack.

The to-do list, the plan and the ancestry of a task are linked lists, so branches share them.
"""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.model.errors import UsageError
from retinue.model.steps import Call
from retinue.planners.htn.language import TASK_TYPES, Classic, Domain, Function, Multigoal, name_of
from retinue.planners.htn.predicted_tables import with_ids
from retinue.planners.htn.workspace import CONTAINERS, Workspace

_DEEPEST_CLASSIC = 5_000
"""Pyhop has no budget. It stops at Python's recursion limit, and so does this if that is higher."""

Ancestry: TypeAlias = tuple[Any, Function, "Ancestry", int] | None
"""A task, the method that refined it, their own ancestry, and its length."""
Trace: TypeAlias = "Event | None"
"""The latest event on a branch. A bare `Search` keeps only the actions."""
Todo: TypeAlias = tuple[Any, Ancestry, "Todo"] | None
Branch: TypeAlias = tuple[Todo, Trace]


class Event(Struct, eq=False):
    """An action that was taken, or something that adds no step, such as a task's refinement."""

    item: Any
    before: "Event | None"
    steps: int
    depth: int = 0
    how: Any = None
    """The operator or the method; None for a goal that held; or the directive."""
    reads: Iterable[Any] = ()
    """Those that the choice of the plan rests on only if this is backtracked over, or a method reads what it wrote."""
    run: Any = None
    """Of an action, the `Run` of its operator."""
    rank: int = 0
    """Of a task in a plan, how many methods come before its own. `Record` fills it in."""


class Directive:
    """An item of the to-do list that is no task of the domain's. It is no ABC, as `isinstance` is slow on those."""

    __slots__ = ()

    @abstractmethod
    def follow(self, search: "Search", ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch | None:
        """Where the search goes on, or None for its latest choice."""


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
class _Verify(Directive):
    goal: Any

    def follow(self, search: "Search", ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch | None:
        if unmet_part(self.goal, search.space.state) is None:
            return todo, trace
        search.fail(self.goal, None, (), ancestry, trace)
        return None


def stacked(items: Sequence[Any], ancestry: Ancestry, todo: Todo) -> Todo:
    for item in reversed(items):
        todo = (item, ancestry, todo)
    return todo


def steps_in(trace: Trace) -> int:
    return trace.steps if trace else 0


def depth_of(ancestry: Ancestry) -> int:
    return ancestry[3] if ancestry else 0


def events_of(trace: Trace) -> list[Event]:
    events = []
    while trace is not None:
        events.append(trace)
        trace = trace.before
    return events[::-1]


def actions_of(trace: Trace) -> list[Any]:
    actions = [None] * steps_in(trace)
    while trace is not None and trace.steps:
        actions[trace.steps - 1] = trace.item  # of the events with one count of steps, the action is the earliest
        trace = trace.before
    return actions


def unmet_part(goal: Any, state: Any) -> tuple[str, Any, Any] | None:
    """The first `(variable, key, value)` of a unigoal or multigoal that does not hold."""
    parts = [goal]
    if isinstance(goal, Multigoal):
        parts = [(name, *pair) for name, pairs in vars(goal).items() if name != "__name__" for pair in pairs.items()]
    return next((part for part in parts if getattr(state, part[0]).get(part[1]) != part[2]), None)


class Search:
    """After a `run` that found a plan, `trace` has it, and `deferred` the tasks that are left for later."""

    __slots__ = (
        "_choices",
        "_failure",
        "_furthest",
        "_marks",
        "avoid",
        "budget_left",
        "deferred",
        "domain",
        "is_found",
        "space",
        "trace",
    )

    def __init__(self, domain: Domain, space: Workspace, avoid: tuple[Call, ...], budget: int) -> None:
        self.domain, self.space, self.avoid, self.budget_left = domain, space, avoid, budget
        self.is_found = False
        self.trace: Trace = None
        self.deferred: Todo = None
        self._furthest = (-1, -1)
        self._choices: list[tuple[Any, ...]] = []
        self._marks: list[int] = []
        """In a classic domain, the length of the trail before each step."""

    @property
    def dead_end(self) -> DeadEnd:
        return DeadEnd(*self._failure)

    def run(self, tasks: Sequence[Any], then: Todo = None) -> bool:
        """Whether it found a plan. If not, `budget_left` is below 0, or `dead_end` says why."""
        avoid, apply, trail, choices = self.avoid, self.space.apply, self.space.trail, self._choices
        operators, task_methods = self.domain.operators, self.domain.task_methods
        classic = self.domain.classic
        todo, is_bare = stacked(tasks, None, then), type(self) is Search
        trace: Trace = None
        while todo is not None:
            self.budget_left -= 1
            if self.budget_left < 0:
                return False
            item, ancestry, todo = todo
            name: Any = item[0] if item and isinstance(item, TASK_TYPES) else None
            branch = None
            if name in operators:
                args = item[1:]
                if classic:
                    self._marks[steps_in(trace) :] = [len(trail)]
                if is_bare and not avoid:  # the commonest case, in fewer calls
                    if apply(operators[name], args):
                        trace = Event(item, trace, trace.steps + 1 if trace else 1)
                        continue
                elif (taken := self.take(item, ancestry, trace)) is not None:
                    trace = taken
                    continue
                self.fail(item, operators[name], args, ancestry, trace)
            elif classic and name is not None:
                self.offer(self._classic_methods(classic, item, todo, trace), item, ancestry, todo, trace)
            elif task_methods.get(name):
                choices.append((iter(task_methods[name]), item, item[1:], False, ancestry, todo, trace, len(trail)))
            elif isinstance(item, Directive):
                branch = item.follow(self, ancestry, todo, trace)
            elif self.holds(item):
                branch = todo, self.note(item, None, ancestry, trace)
            else:
                self.offer(self.domain.methods_of(item)[0], item, ancestry, todo, trace)
            if branch is None and (branch := self._next_choice(is_bare)) is None:
                return False
            todo, trace = branch
        self.trace, self.is_found = trace, self.budget_left >= 0
        return self.is_found

    def take(self, item: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        """Apply an action. None if it declines, or is to be avoided."""
        name, args = item[0], item[1:]
        if (name, tuple(args)) in self.avoid or not self.space.apply(self.domain.operators[name], args):
            return None
        return Event(item, trace, steps_in(trace) + 1)

    def note(self, item: Any, how: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        """Add something that is no action to the trace, if the search keeps such things."""
        return trace

    def holds(self, item: Any) -> bool:
        """Whether it is a unigoal that needs no method."""
        is_unigoal = self.domain.methods_of(item)[2] and not isinstance(item, Multigoal)
        return is_unigoal and unmet_part(item, self.space.state) is None

    def offer(self, methods: Iterable[Function], item: Any, ancestry: Ancestry, todo: Todo, trace: Trace) -> None:
        """Make these the methods to try next."""
        if not methods:
            self.fail(item, None, (), ancestry, trace)
        _, args, is_goal = self.domain.methods_of(item)
        self._choices.append((iter(methods), item, args, is_goal, ancestry, todo, trace, len(self.space.trail)))

    def fail(self, item: Any, function: Function | None, args: Any, ancestry: Ancestry, trace: Trace) -> None:
        progress = (trace.steps if trace else 0, ancestry[3] if ancestry else 0)
        if progress >= self._furthest:
            self._furthest = progress
            self._failure = (item, function, args, ancestry, trace)

    def _classic_methods(self, classic: Classic, item: Any, todo: Todo, trace: Trace) -> Sequence[Function]:
        """There are none if a check prunes the task. The calling stack has every task refined on this branch."""
        methods = self.domain.task_methods.get(item[0], ())
        if len(self._choices) > _DEEPEST_CLASSIC and len(self._choices) > sys.getrecursionlimit():
            raise RecursionError(f"{len(self._choices):,} tasks were refined on one branch; does {item!r} ever end?")
        if not (classic.checks or classic.ordering):
            return methods
        tasks, plan, stack = [item], actions_of(trace), [choice[1] for choice in self._choices]
        while todo is not None:
            task, _, todo = todo
            if isinstance(task := getattr(task, "item", task), TASK_TYPES):
                tasks.append(task)
        situation = self.space.state, item, tasks, plan, len(plan) + len(stack), stack
        if any(check(*situation) for check in classic.checks):
            return ()
        return classic.ordering(*situation, list(methods)) if classic.ordering and methods else methods

    def _next_choice(self, is_bare: bool) -> Branch | None:
        """Refine the latest task that still has an applicable method, on the state as it was then."""
        space, choices, classic = self.space, self._choices, self.domain.classic
        while choices:
            methods, item, args, is_goal, ancestry, todo, trace, mark = choices[-1]
            for method in methods:
                if classic:  # Pyhop copies the state for an operator alone, so what other functions wrote stays
                    if len(self._marks) > (steps := steps_in(trace)):
                        space.undo(self._marks[steps])
                        del self._marks[steps:]
                else:
                    if len(space.trail) > mark:
                        space.undo(mark)
                    if space.mutables or space.new_dicts:
                        space.protect_mutables(CONTAINERS)
                subtasks = method(space.state, *args)
                if subtasks is None or subtasks is False:
                    self.fail(item, method, args, ancestry, trace)
                    continue
                if space.tables or space.has_nested or classic or not isinstance(subtasks, TASK_TYPES):
                    subtasks = as_subtasks(subtasks, method)
                lineage = (item, method, ancestry, ancestry[3] + 1 if ancestry else 1)
                if is_goal:
                    todo = (_Verify(item), lineage, todo)
                for subtask in reversed(subtasks):
                    todo = (subtask, lineage, todo)
                return todo, trace if is_bare else self.note(item, method, ancestry, trace)
            choices.pop()
        return None


def as_subtasks(returned: Any, method: Function) -> Any:
    if not isinstance(returned, TASK_TYPES):
        raise UsageError(f"the method {name_of(method)} returned {returned!r}, not a list of tasks")
    return with_ids(returned)
