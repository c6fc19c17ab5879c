"""GTPyhop as the language of domains: its two classes, and the tables in a `Domain`."""

import contextlib
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeAlias

from retinue.model.errors import DefinitionError, UsageError, suggest
from retinue.model.steps import Step
from retinue.model.values import in_given_order

with contextlib.redirect_stdout(io.StringIO()):  # it greets on import
    import gtpyhop

State: Any = gtpyhop.State
Multigoal: Any = gtpyhop.Multigoal
Function: TypeAlias = Callable[..., Any]
TASK_TYPES = (tuple, list)


@dataclass(frozen=True)
class Classic:
    """Marks a domain of classic Pyhop's, with the hooks of the edition that game AI courses use."""

    checks: tuple[Function, ...] = ()
    ordering: Function | None = None


@dataclass(frozen=True)
class Domain:
    """A domain's functions, free of GTPyhop's current domain and its other globals."""

    operators: dict[str, Function]
    task_methods: dict[str, tuple[Function, ...]]
    unigoal_methods: dict[str, tuple[Function, ...]] = field(default_factory=dict)
    multigoal_methods: tuple[Function, ...] = ()
    classic: Classic | None = None

    @classmethod
    def of(cls, domain: object) -> "Domain":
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

    def all_methods(self) -> list[Function]:
        listed = [*self.task_methods.values(), *self.unigoal_methods.values(), self.multigoal_methods]
        return [method for methods in listed for method in methods]

    def unknown(self, item: Any) -> UsageError:
        if not isinstance(item, tuple | list) or not item:
            meant = (item.name, *item.args) if isinstance(item, Step) else (item,)
            return UsageError(f"{item!r} is not a task; a task is a tuple, such as {meant!r}")
        return UsageError(f"the domain has no action, task or goal {item[0]!r}. {suggest(item[0], self.names())}")


def name_of(function: Function) -> str:
    if type(function) is FunctionType:
        return function.__name__
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def tuples(methods: Mapping[str, Iterable[Function]]) -> dict[str, tuple[Function, ...]]:
    for name, functions in methods.items():
        if callable(functions):
            raise DefinitionError(f"the methods of {name!r} go in a list, even if there is only one")
    return {name: in_given_order(functions, f"the methods of {name!r}") for name, functions in methods.items()}
