"""Stands in for classic Pyhop: write `from retinue import pyhop` in place of `import pyhop`.

It has the API of Pyhop 1.2, and the additions of the edition that game AI courses use. That API has one current domain,
so this module does too. `htn()` makes a planner of it, which later declarations do not affect.

As in Pyhop, a task with no methods just fails, and what a method or a check writes stays when the next method is tried.
The differences are:

- Planning prints nothing, and never changes your state.
- `RecursionError` comes after 5,000 tasks on one branch, or at Python's recursion limit if that is higher.
- One name cannot be both an operator and a task with methods.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from retinue.model.errors import DefinitionError
from retinue.planners.htn import Htn
from retinue.planners.htn.domain import Classic, Domain, Function, name_of, tuples
from retinue.planners.htn.search import TaskSearch, actions_of
from retinue.planners.htn.workspace import Workspace, taken_apart

__all__ = [
    "Goal",
    "State",
    "add_check",
    "checks",
    "declare_methods",
    "declare_operators",
    "define_ordering",
    "find_if",
    "forall",
    "get_subtasks",
    "htn",
    "methods",
    "operators",
    "print_goal",
    "print_methods",
    "print_operators",
    "print_state",
    "pyhop",
    "seek_plan",
]

operators: dict[str, Function] = {}
"""The current domain's operators, by name."""
methods: dict[str, list[Function]] = {}
"""The current domain's methods, by task."""
checks: list[Function] = []
"""What `add_check` has added."""
_ordering: Function | None = None


class State:
    """Holds whatever variables you assign to it."""

    def __init__(self, name: str) -> None:
        self.__name__ = name


class Goal:
    """Holds whatever variables you assign to it. Pass it to your methods as an argument."""

    def __init__(self, name: str) -> None:
        self.__name__ = name


def declare_operators(*op_list: Function) -> dict[str, Function]:
    """Add operators, each under its `__name__`."""
    operators.update({operator.__name__: operator for operator in op_list})
    return operators


def declare_methods(task_name: str, *method_list: Function) -> list[Function]:
    """Give a task these methods, in place of any that it had."""
    methods[task_name] = list(method_list)
    return methods[task_name]


def add_check(func: Function) -> None:
    """Give up a branch when `func(state, task, tasks, plan, depth, calling_stack)` is true of a task to be refined.

    `calling_stack` has every task refined on the branch, finished or not. When an NPC reconsiders a running plan,
    checks and orderings are asked only about tasks that have not begun. Their `plan`, `depth` and `calling_stack` then
    leave out what is finished.
    """
    checks.append(func)


def define_ordering(func: Function | None) -> None:
    """Try a task's methods in the order that `func(state, task, tasks, plan, depth, calling_stack, methods)` gives."""
    global _ordering
    _ordering = func


def get_subtasks(method: Function, state: Any, task: Sequence[Any]) -> Any:
    """What the method would make of the task."""
    return method(state, *task[1:])


def pyhop(state: Any, tasks: Iterable[Any], verbose: int = 0) -> list[Any] | Literal[False]:
    """The plan as a list of tasks, or False. Whatever `verbose` is, nothing is printed."""
    return _plan(state, tasks, _domain(checks, _ordering))


def seek_plan(
    state: Any, tasks: Iterable[Any], plan: list[Any], depth: int, verbose: int = 0, calling_stack: Sequence[Any] = ()
) -> list[Any] | Literal[False]:
    """Like `pyhop`, going on from the steps in `plan`."""

    def going_on(hook: Function) -> Function:
        return lambda now, task, left, steps, deeper, stack, *more: hook(
            now, task, left, plan + steps, depth + deeper, [*calling_stack, *stack], *more
        )

    rest = _plan(state, tasks, _domain(map(going_on, checks), _ordering and going_on(_ordering)))
    return False if rest is False else plan + rest


def htn(**options: Any) -> Htn:
    """The current domain as a planner for NPCs. It takes the options of `Htn`, such as `facts=state`."""
    return Htn(_domain(checks, _ordering), **options)


def _domain(pruning: Iterable[Function], ordering: Function | None) -> Domain:
    if both := sorted(operators.keys() & methods.keys()):
        raise DefinitionError(f"{both[0]!r} is both an operator and a task with methods; rename one")
    return Domain(dict(operators), tuples(methods), classic=Classic(tuple(pruning), ordering))


def _plan(state: Any, tasks: Iterable[Any], domain: Domain) -> list[Any] | Literal[False]:
    variables, kind = taken_apart(state, State)
    search = TaskSearch(domain, Workspace(variables, None, kind), None, sys.maxsize)
    return actions_of(search.trace) if search.run(tuple(tasks)) else False


def forall(seq: Iterable[Any], cond: Callable[[Any], object]) -> bool:
    """Whether `cond` is true of every item."""
    return all(map(cond, seq))


def find_if(cond: Callable[[Any], object], seq: Iterable[Any]) -> Any:
    """The first item of which `cond` is true, or None."""
    return next(filter(cond, seq), None)


def print_state(state: Any, indent: int = 4) -> None:
    """Print each variable on a line."""
    if state is False:
        print(False)
        return
    for name, value in vars(state).items():
        if name != "__name__":
            print(f"{' ' * indent}{state.__name__}.{name} = {value}")


def print_goal(goal: Any, indent: int = 4) -> None:
    """Print each variable on a line."""
    print_state(goal, indent)


def print_operators(olist: Iterable[str] | None = None) -> None:
    """Print the operators' names."""
    print("OPERATORS:", ", ".join(operators if olist is None else olist))


def print_methods(mlist: Mapping[str, Iterable[Function]] | None = None) -> None:
    """Print each task with its methods."""
    print("TASK:".ljust(14) + "METHODS:")
    for task, functions in (methods if mlist is None else mlist).items():
        print(task.ljust(14) + ", ".join(map(name_of, functions)))
