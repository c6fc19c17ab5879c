"""Noticing that a cost or a check reads a number from outside the facts, and that the game has changed it."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from types import FunctionType
from weakref import WeakKeyDictionary

from retinue.model.conditions import Check
from retinue.model.kinds import WithOwnTypes
from retinue.planners.solver import Solver

_MOST_ENTRIES = 200
"""A larger dict is a map or a memo, not a designer's table."""


class LooseNumbers:
    """It looks one level deep: at a function's globals and closure, and at their items and attributes."""

    def __init__(self) -> None:
        self._seen: WeakKeyDictionary[Solver, tuple[int, dict[tuple[int, str], float]]] = WeakKeyDictionary()
        self.has_found_any = False

    def watch(self, solver: Solver) -> None:
        if solver not in self._seen:
            self._seen[solver] = (-1, numbers := _numbers(solver))
            self.has_found_any |= bool(numbers)

    def changed(self, solver: Solver, tick: int) -> list[str]:
        """The names of those that have changed since the last call. It looks once in a tick."""
        looked, before = self._seen.get(solver, (tick, {}))
        if looked == tick or not before:
            return []
        now = _numbers(solver)
        self._seen[solver] = (tick, now)
        return [name for (at, name), was in before.items() if now.get((at, name), was) != was]


def _numbers(solver: Solver) -> dict[tuple[int, str], float]:
    """By the function's position and the name that it reads. NaN would always seem to have changed."""
    found = ((at, *named) for at, function in enumerate(_functions(solver)) for named in _values_read(function))
    return {(at, name): value for at, name, value in found if isinstance(value, int | float) and value == value}


def _functions(solver: Solver) -> Iterator[FunctionType]:
    conditions = [*solver.goal, *(need for action in solver.actions.values() for need in action._rules.requires)]
    tests = [condition.test for condition in conditions if isinstance(condition, Check)]
    for given in (*tests, *(action.cost for action in solver.actions.values())):
        if inspect.isfunction(function := given.function if isinstance(given, WithOwnTypes) else given):
            yield function


def _values_read(function: FunctionType) -> Iterator[tuple[str, object]]:
    names = function.__code__.co_names
    variables = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            variables[name] = cell.cell_contents
    for name, value in variables.items():
        yield name, value
        if type(value) is dict and len(value) <= _MOST_ENTRIES:
            yield from ((f"{name}[{key!r}]", item) for key, item in value.copy().items())
        elif isinstance(own := getattr(value, "__dict__", None), Mapping):
            yield from ((f"{name}.{key}", own.get(key)) for key in names)
