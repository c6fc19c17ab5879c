"""A domain: the functions and tasks that its author wrote, free of GTPyhop's globals."""

import contextlib
import gc
import io
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

from retinue.model.errors import DefinitionError, UsageError, suggest
from retinue.model.steps import Step
from retinue.model.values import call_label, in_given_order
from retinue.planners.htn.values import differs

with contextlib.redirect_stdout(io.StringIO()):  # it greets on import
    import gtpyhop

State: Any = gtpyhop.State
Multigoal: Any = gtpyhop.Multigoal
Function: TypeAlias = Callable[..., Any]
TASK_TYPES = (tuple, list)
TRIALS = 16
"""What picks one of two at random looks pure through so many trials once in 65,536 times."""
_FURTHEST, _LARGEST = 4, 1_000
"""A generator is looked for so many references away from a function, and not in data with more parts than this."""


@dataclass(frozen=True, slots=True, eq=False)
class Later:
    """A task that an `Htn` leaves undecomposed until the steps before it are done: `Later(("fight", enemy))`.

    A fact among its arguments has the value that it has by then.
    """

    task: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.task, tuple | list | Multigoal) and self.task):
            raise DefinitionError(f'Later takes one task, as in Later(("fight",)); got {self.task!r}')

    def __str__(self) -> str:
        return f"later {task_label(self)}"


@dataclass(frozen=True)
class Classic:
    """Marks a domain of classic Pyhop's, with the hooks of the edition that game AI courses use."""

    checks: tuple[Function, ...] = ()
    ordering: Function | None = None


@dataclass(frozen=True)
class Domain:
    operators: dict[str, Function]
    task_methods: dict[str, tuple[Function, ...]]
    unigoal_methods: dict[str, tuple[Function, ...]] = field(default_factory=dict)
    multigoal_methods: tuple[Function, ...] = ()
    classic: Classic | None = None
    undoes_methods: bool = False
    """GTPyhop and Pyhop copy the state for an operator alone, so what a method wrote stays when the next is tried."""

    @classmethod
    def of(cls, domain: object) -> "Domain":
        """GTPyhop has no public way to list what was declared. Its private tables are read here alone."""
        if isinstance(domain, Domain):
            return domain
        if not isinstance(domain, gtpyhop.Domain):
            raise DefinitionError(f"Htn takes a gtpyhop.Domain, not {domain!r}; for bare functions use Htn.of()")
        tasks = tuples(domain._task_method_dict)
        del tasks["_verify_g"], tasks["_verify_mg"]
        unigoals = tuples(domain._unigoal_method_dict)
        return cls(dict(domain._action_dict), tasks, unigoals, tuple(domain._multigoal_method_list))

    def names(self) -> list[str]:
        return [*self.operators, *self.task_methods, *self.unigoal_methods]

    def methods_of(self, item: Any) -> tuple[Sequence[Function], Sequence[Any], bool]:
        """Those of a task or a goal, the arguments that they take, and whether it is a goal."""
        if isinstance(item, TASK_TYPES) and item:
            if item[0] in self.task_methods:
                return self.task_methods[item[0]], item[1:], False
            if item[0] in self.unigoal_methods:
                return self.unigoal_methods[item[0]], item[1:], True
            if self.classic:  # there, a task that nothing can do is a dead end like any other
                return (), item[1:], False
        elif isinstance(item, Multigoal):
            return self.multigoal_methods, (item,), True
        raise self.unknown(item)

    def methods_named(self, name: str) -> Sequence[Function]:
        return self.task_methods.get(name) or self.unigoal_methods.get(name) or self.multigoal_methods

    def all_methods(self) -> list[Function]:
        listed = [*self.task_methods.values(), *self.unigoal_methods.values(), self.multigoal_methods]
        return [method for methods in listed for method in methods]

    def unknown(self, item: Any) -> UsageError:
        if not isinstance(item, TASK_TYPES) or not item:
            meant = (item.name, *item.args) if isinstance(item, Step) else (item,)
            return UsageError(f"{item!r} is not a task; a task is a tuple, such as {meant!r}")
        return UsageError(f"the domain has no action, task or goal {item[0]!r}. {suggest(item[0], self.names())}")


class Chance:
    """The random generators that a domain's code can reach. To watch them while it runs would slow every query."""

    def __init__(self, code: list[Any], has_other_sources: bool) -> None:
        self._code, self._has_other_sources = code, has_other_sources

    @cached_property
    def plays_a_part(self) -> bool:
        """Whether a function may give two answers on one state."""
        return self._has_other_sources or bool(self.generators)

    @cached_property
    def generators(self) -> list[Any]:
        """They are looked for at the first query, as a function may name what is defined after its planner."""
        own = {str(getattr(part, "__module__", "")).partition(".")[0] for part in self._code}
        reached = {id(part): part for part in self._code}
        waiting = [(part, 0) for part in self._code]
        for value, away in waiting:
            if isinstance(value, FunctionType):
                named, away = _named_by(value) if not away or _is_the_games(value, own) else [], 0
            else:
                named = gc.get_referents(value) if away < _FURTHEST and not isinstance(value, ModuleType) else []
            for other in filter(gc.is_tracked, named if len(named) <= _LARGEST else ()):
                if id(other) not in reached:
                    reached[id(other)] = other
                    waiting.append((other, away + 1))
        return [value for value in reached.values() if value is random or issubclass(type(value), random.Random)]

    @contextlib.contextmanager
    def seeded(self, seed: int | str) -> Iterator[None]:
        """They are put back afterwards."""
        states = [(generator, generator.getstate()) for generator in self._seedable()]
        self.seed(seed)
        try:
            yield
        finally:
            for generator, state in states:
                generator.setstate(state)

    def seed(self, seed: int | str) -> None:
        """For use inside `seeded`."""
        for generator in self._seedable():
            generator.seed(seed)

    def _seedable(self) -> list[Any]:
        """Off the main thread they are left alone, as the game may be drawing too."""
        return self._with_state if threading.current_thread() is threading.main_thread() else []

    @cached_property
    def _with_state(self) -> list[Any]:
        return [generator for generator in self.generators if not isinstance(generator, random.SystemRandom)]

    def is_behind(self, outcome: Callable[[], object]) -> bool:
        """Whether a function draws from a generator, or gives different results for some other reason."""
        before, first = [generator.getstate() for generator in self._with_state], outcome()
        has_drawn = before != [generator.getstate() for generator in self._with_state]
        return has_drawn or any(differs(first, outcome()) for _ in range(TRIALS))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Chance, (self._code, self._has_other_sources)


def _is_the_games(function: FunctionType, own: set[str]) -> bool:
    package = str(function.__module__).partition(".")[0]
    is_library = package in sys.stdlib_module_names or "site-packages" in function.__code__.co_filename
    return package != "retinue" and (package in own or not is_library)


def _named_by(function: FunctionType) -> list[Any]:
    """Any mention of `random` counts as the module, since it may be imported on the spot, or be NumPy's."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    names = {name for code in codes for name in code.co_names}
    named = [function.__globals__.get(name) for name in names]
    for _ in range(_FURTHEST):  # as in `game.rules.dice`
        named += [vars(module).get(name) for module in {m for m in named if type(m) is ModuleType} for name in names]
    return [*filter(gc.is_tracked, named), function.__closure__, function.__defaults__, *[random] * ("random" in names)]


def name_of(function: Function) -> str:
    if type(function) is FunctionType:
        return function.__name__
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def task_in(item: Any) -> Any:
    return item.task if isinstance(item, Later) else item


def task_label(item: Any) -> str:
    task = task_in(item)
    return str(task.__name__) if isinstance(task, Multigoal) else call_label(str(task[0]), tuple(task[1:]))


def tuples(methods: Mapping[str, Iterable[Function]]) -> dict[str, tuple[Function, ...]]:
    for name, functions in methods.items():
        if callable(functions):
            raise DefinitionError(f"the methods of {name!r} go in a list, even if there is only one")
    return {name: in_given_order(functions, f"the methods of {name!r}") for name, functions in methods.items()}
