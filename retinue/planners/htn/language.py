"""GTPyhop as the language of domains: its two classes, and the tables in a `Domain`."""

import contextlib
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from retinue.model.errors import DefinitionError

with contextlib.redirect_stdout(io.StringIO()):  # it greets on import
    import gtpyhop

State: Any = gtpyhop.State
Multigoal: Any = gtpyhop.Multigoal
Function: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Domain:
    """A domain's functions, free of GTPyhop's current domain and its other globals."""

    operators: dict[str, Function]
    task_methods: dict[str, tuple[Function, ...]]
    unigoal_methods: dict[str, tuple[Function, ...]] = field(default_factory=dict)
    multigoal_methods: tuple[Function, ...] = ()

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


def name_of(function: Function) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def tuples(methods: Mapping[str, Iterable[Function]]) -> dict[str, tuple[Function, ...]]:
    for name, functions in methods.items():
        if callable(functions):
            raise DefinitionError(f"the methods of {name!r} go in a list, even if there is only one")
    return {name: tuple(functions) for name, functions in methods.items()}
