"""Depth-first decomposition with full backtracking, on an explicit stack.

The to-do list, the plan and the ancestry of a task are linked lists, so branches share them.
"""

import sys
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.model.errors import UsageError
from retinue.model.steps import Call, Step
from retinue.planners.htn.domain import TASK_TYPES, Classic, Domain, Function, Later, Multigoal, name_of
from retinue.planners.htn.operators import OperatorRun, perform, written_before
from retinue.planners.htn.values import ATOMIC, Writes, stored
from retinue.planners.htn.workspace import CONTAINERS, Workspace, Written, detached, with_values

_DEEPEST_CLASSIC = 5_000
"""Pyhop has no budget. It stops at Python's recursion limit, and so does this if that is higher."""
_MOST_LOGGED = 400
"""After methods have made so many reads, telling them from the operators' costs more than the search itself."""

Ancestry: TypeAlias = tuple[Any, Function, "Ancestry", int] | None
"""A task, the method that refined it, their own ancestry, and its length."""
Trace: TypeAlias = "Expansion | None"
"""The latest on a branch. A bare `TaskSearch` keeps only those of actions."""
Todo: TypeAlias = tuple[Any, Ancestry, "Todo"] | None
Branch: TypeAlias = tuple[Todo, Trace]


class Expansion(Struct, eq=False):
    """An action that was taken, or something that adds no step, such as a task's refinement."""

    item: Any
    before: "Expansion | None"
    steps: int
    depth: int = 0
    how: Any = None
    """The operator or the method; None for a goal that held; or the `Later` or the pseudotask."""
    reads: Iterable[Any] = ()
    """Those that the choice of the plan rests on only if this is backtracked over, or a method reads what it wrote."""
    run: Any = None
    """Of an action, its `OperatorRun`."""
    given: Written | None = None
    """Of a method, what others had written since the last step."""


class DeadEnd(Struct):
    """The furthest point at which a branch failed."""

    item: Any
    function: Function | None
    """None when a goal was not achieved, or had no method."""
    args: Sequence[Any]
    ancestry: Ancestry
    trace: Trace
    given: Written | None


class Pseudotask:
    """An item of the to-do list that is no task of the domain's. It is no ABC, as `isinstance` is slow on those."""

    __slots__ = ()

    @abstractmethod
    def follow(self, search: Any, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch | None:
        """Where the search goes on, or None for its latest choice."""


@dataclass(slots=True)
class _Verify(Pseudotask):
    goal: Any

    def follow(self, search: "TaskSearch", ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch | None:
        if unmet_part(self.goal, search.space.state) is None:
            return todo, trace
        search.fail(self.goal, None, (), ancestry, trace)
        return None


@dataclass(slots=True, eq=False)
class Among(Pseudotask):
    """A task with only these of its methods."""

    item: Any
    methods: Sequence[Function]

    def follow(self, search: "TaskSearch", ancestry: Ancestry, todo: Todo, trace: Trace) -> None:
        search.offer(self.methods, self.item, ancestry, todo, trace)


def stacked(items: Sequence[Any], ancestry: Ancestry, todo: Todo) -> Todo:
    for item in reversed(items):
        todo = (item, ancestry, todo)
    return todo


def unstacked(todo: Todo) -> Iterable[tuple[Any, int]]:
    """The tasks that are left, with their depths."""
    while todo is not None:
        item, ancestry, todo = todo
        if not isinstance(item := getattr(item, "item", item), Pseudotask):
            yield item, ancestry[3] if ancestry else 0


def steps_in(trace: Trace) -> int:
    return trace.steps if trace else 0


def expansions_of(trace: Trace) -> list[Expansion]:
    expansions = []
    while trace is not None:
        expansions.append(trace)
        trace = trace.before
    return expansions[::-1]


def actions_of(trace: Trace) -> list[Any]:
    actions = [None] * steps_in(trace)
    while trace is not None and trace.steps:
        actions[trace.steps - 1] = trace.item  # of those with one count of steps, the action is the earliest
        trace = trace.before
    return actions


def unmet_part(goal: Any, state: Any) -> tuple[str, Any, Any] | None:
    """The first `(variable, key, value)` of a unigoal or multigoal that does not hold."""
    parts = [goal]
    if isinstance(goal, Multigoal):
        parts = [(name, *pair) for name, pairs in vars(goal).items() if name != "__name__" for pair in pairs.items()]
    return next((part for part in parts if getattr(state, part[0]).get(part[1]) != part[2]), None)


class TaskSearch:
    """After a `run` that found a plan, `trace` has it, and `deferred` the tasks that are left for later."""

    trace: Trace = None
    deferred: Todo = None
    has_avoided = False
    """Whether it has come to a step that was to be avoided."""
    laters_to_pass = 0
    """Until then, so many of them do not end the plan."""

    def __init__(self, domain: Domain, space: Workspace, avoid: tuple[Call, ...], budget: int) -> None:
        self.domain, self.space, self.avoid, self.budget_left = domain, space, avoid, budget
        self._choices: list[tuple[Any, ...]] = []
        self._marks: list[int] = []
        """The length of the trail before each step."""

    def run(self, tasks: Sequence[Any], then: Todo = None) -> bool:
        """Whether it found a plan. If not, `budget_left` is below 0 or there is none."""
        avoid, apply, trail, choices, marks = self.avoid, self.space.apply, self.space.trail, self._choices, self._marks
        operators, task_methods, classic = self.domain.operators, self.domain.task_methods, self.domain.classic
        todo, is_bare = stacked(tasks, None, then), type(self) is TaskSearch
        trace: Trace = None
        marks.clear()
        while todo is not None:
            self.budget_left = left = self.budget_left - 1
            if left < 0:
                return False
            item, ancestry, todo = todo
            name: Any = item[0] if item and isinstance(item, TASK_TYPES) else None
            branch = None
            if name in operators:
                marks.append(len(trail))
                if avoid and self._avoids(item, trace):
                    self.has_avoided = True
                elif is_bare:  # the commonest case, in fewer calls
                    if apply(operators[name], item[1:]):
                        trace = Expansion(item, trace, trace.steps + 1 if trace else 1)
                        continue
                elif (taken := self.take(item, ancestry, trace)) is not None:  # type: ignore[attr-defined]
                    trace = taken
                    continue
                self.fail(item, operators[name], item[1:], ancestry, trace)
            elif classic and name is not None:
                self.offer(self._classic_methods(classic, item, todo, trace), item, ancestry, todo, trace)
            elif task_methods.get(name):
                choices.append((iter(task_methods[name]), item, item[1:], False, ancestry, todo, trace, len(trail)))
            elif isinstance(item, Pseudotask):
                branch = item.follow(self, ancestry, todo, trace)
            elif isinstance(item, Later):
                branch = self._reach(item, ancestry, todo, trace)
            elif self.holds(item):
                branch = todo, self.note(item, None, ancestry, trace)
            else:
                self.offer(self.domain.methods_of(item)[0], item, ancestry, todo, trace)
            if branch is None and (branch := self._next_choice(is_bare)) is None:
                return False
            todo, trace = branch
        self.trace = trace
        return self.budget_left >= 0

    def note(self, item: Any, how: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        """Add something that is no action to the trace, if the search keeps such things."""
        return trace

    def fail(self, item: Any, function: Function | None, args: Any, ancestry: Ancestry, trace: Trace) -> None:
        """A branch has come to a dead end."""

    def holds(self, item: Any) -> bool:
        """Whether it is a unigoal that needs no method."""
        is_unigoal = self.domain.methods_of(item)[2] and not isinstance(item, Multigoal)
        return is_unigoal and unmet_part(item, self.space.state) is None

    def offer(self, methods: Iterable[Function], item: Any, ancestry: Ancestry, todo: Todo, trace: Trace) -> None:
        """Make these the methods to try next. Each is asked for once the search is back at the task's state."""
        if not methods:
            self.fail(item, None, (), ancestry, trace)
        _, args, is_goal = self.domain.methods_of(item)
        self._choices.append((iter(methods), item, args, is_goal, ancestry, todo, trace, len(self.space.trail)))

    def _avoids(self, action: Any, trace: Trace) -> bool:
        return (action[0], tuple(action[1:])) in self.avoid

    def _reach(self, later: Later, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch:
        """The search ends here, unless no step comes before."""
        if steps_in(trace):
            if self.has_avoided or not self.laters_to_pass:
                self.deferred = (later, ancestry, todo)
                return None, trace
            self.laters_to_pass -= 1
        task = with_values(later.task, self.space.facts)
        return (task, ancestry, todo), self.note(task, later, ancestry, trace)

    def _classic_methods(self, classic: Classic, item: Any, todo: Todo, trace: Trace) -> Sequence[Function]:
        """There are none if a check prunes the task. The calling stack has every task refined on this branch."""
        methods = self.domain.task_methods.get(item[0], ())
        if len(self._choices) > _DEEPEST_CLASSIC and len(self._choices) > sys.getrecursionlimit():
            raise RecursionError(f"{len(self._choices):,} tasks were refined on one branch; does {item!r} ever end?")
        if not (classic.checks or classic.ordering):
            return methods
        tasks = [item, *(task for task, _ in unstacked(todo) if isinstance(task, TASK_TYPES))]
        plan, stack = actions_of(trace), [choice[1] for choice in self._choices]
        situation = self.space.state, item, tasks, plan, len(plan) + len(stack), stack
        if any(check(*situation) for check in classic.checks):
            return ()
        return classic.ordering(*situation, list(methods)) if classic.ordering and methods else methods

    def _next_choice(self, is_bare: bool) -> Branch | None:
        """Refine the latest task that still has an applicable method, on the state as it was then."""
        space, choices, marks, undoes_methods = self.space, self._choices, self._marks, self.domain.undoes_methods
        while choices:
            methods, item, args, is_goal, ancestry, todo, trace, mark = choices[-1]
            if len(marks) > (steps := trace.steps if trace else 0):
                space.undo(marks[steps])
                del marks[steps:]
            if undoes_methods:
                space.undo(mark)
            for method in methods:
                if not is_bare:
                    self.prepared(trace)  # type: ignore[attr-defined]
                if undoes_methods and (space.mutables or space.new_dicts):
                    space.protect_mutables(CONTAINERS)
                if (subtasks := method(space.state, *args)) is None or subtasks is False:
                    if not is_bare:
                        self.fail(item, method, args, ancestry, trace)
                    if undoes_methods:
                        space.undo(mark)
                    continue
                if not isinstance(subtasks, TASK_TYPES):
                    raise UsageError(f"the method {name_of(method)} returned {subtasks!r}, not a list of tasks")
                lineage = (item, method, ancestry, ancestry[3] + 1 if ancestry else 1)
                if is_goal:
                    todo = (_Verify(item), lineage, todo)
                for task in reversed(subtasks):
                    for part in task if type(task) is tuple else (task,):
                        if type(part) is not str and type(part) not in ATOMIC and not (args and part is args[-1]):
                            task = detached(task, {*map(id, args)})  # its own arguments are, already
                            break
                    todo = (task, lineage, todo)
                return todo, trace if is_bare else self.note(item, method, ancestry, trace)
            choices.pop()
        return None


class RecordingSearch(TaskSearch):
    """As an NPC needs it, on a logged workspace. It keeps the plan's whole tree, and who read and wrote what."""

    def __init__(self, domain: Domain, space: Workspace, avoid: tuple[Call, ...], budget: int) -> None:
        super().__init__(domain, space, avoid, budget)
        self.under_way: tuple[Step, Writes] | None = None
        """The open step, with what it will leave. That stands in for its operator if a plan starts with it."""
        self.room_in_log = _MOST_LOGGED
        self._ends = [0]
        """The length of the trail at the start, and after each step."""
        self.given: Written | None = None
        self._furthest = (-1, -1)
        self.late: Writes = {}
        """What methods wrote before the step that is under way, and it does not carry."""
        self.readers: list[Expansion] = []
        """Those that have reads, on any branch."""
        self.grounds: defaultdict[int, dict[Any, Any]] = defaultdict(dict)
        """What else was read, by the number of steps that had been taken."""

    def run(self, tasks: Sequence[Any], then: Todo = None) -> bool:
        is_found = super().run(tasks, then)
        self.expansions = expansions_of(self.trace)
        self.actions = [expansion for expansion in self.expansions if expansion.run is not None]
        return is_found

    def goes_on_with(self, action: Any) -> bool:
        return self.under_way is not None and (action[0], stored(action[1:])) == self.under_way[0].call

    def _avoids(self, action: Any, trace: Trace) -> bool:
        return super()._avoids(action, trace) and (steps_in(trace) > 0 or not self.goes_on_with(action))

    def prepared(self, trace: Trace) -> Written | None:
        """What methods have written since the last step. `given` keeps it for the function that is called next."""
        space, since = self.space, self._ends[trace.steps if trace else 0]
        self.given = space.written(since, True) if len(space.trail) > since or space.mutables else None
        return self.given

    def take(self, item: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        """Apply an action. None if it declines."""
        space, steps, operator = self.space, trace.steps if trace else 0, self.domain.operators[item[0]]
        self.given = self.prepared(trace) if len(space.trail) > self._ends[steps] or space.mutables else None
        if space.log:
            self.file_reads(trace)
        if self.under_way and not steps and self.goes_on_with(item):
            return self.add(item, operator, ancestry, trace, self._finish(*self.under_way))
        if not space.logs_methods:
            space.set_logging(True)
        run = perform(operator, item[1:], space, self.given)
        if not space.logs_methods:
            space.set_logging(False)
        if run is None:
            return None
        self._ends[steps + 1 :] = (len(space.trail),)
        return self.add(item, operator, ancestry, trace, run)

    def _finish(self, step: Step, writes: Writes) -> OperatorRun:
        """What methods have written now, and had not when the step began, is left for the next step to carry."""
        space, carried = self.space, written_before(step)
        self.late = {at: new for at, new in space.writes().items() if at not in carried or carried[at] != stored(new)}
        mark = len(space.trail)
        space.protect_mutables()
        space.bring_about(writes)
        run = OperatorRun(None, mark, (), space.written(mark), (), writes, space.tables and space.tables.apart())
        self._ends[1:] = (len(space.trail),)
        space.bring_about(self.late)
        return run

    def add(self, item: Any, how: Any, ancestry: Ancestry, trace: Trace, run: OperatorRun | None = None) -> Trace:
        """One that has the reads in the log as its own."""
        log, steps = self.space.log, (trace.steps if trace else 0) + (run is not None)
        expansion = Expansion(item, trace, steps, ancestry[3] if ancestry else 0, how, tuple(log), run)
        if log:
            self.readers.append(expansion)
            log.clear()
        return expansion

    def note(self, item: Any, how: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        if self.space.log:
            self.file_reads(trace)
        steps, depth = trace.steps if trace else 0, ancestry[3] if ancestry else 0
        return Expansion(item, trace, steps, depth, how, (), None, self.given)

    def fail(self, item: Any, function: Function | None, args: Any, ancestry: Ancestry, trace: Trace) -> None:
        self.file_reads(trace)
        if (progress := (trace.steps if trace else 0, ancestry[3] if ancestry else 0)) >= self._furthest:
            self._furthest, self.dead_end = progress, DeadEnd(item, function, args, ancestry, trace, self.given)

    def file_reads(self, trace: Trace) -> None:
        if log := self.space.log:
            self.grounds[trace.steps if trace else 0] |= log
            if 0 <= self.room_in_log < len(log):  # from here on, only a method's first read of each key is noted
                self.space.logs_methods = False
                self.space.set_logging(False)
            self.room_in_log -= len(log)
            log.clear()
