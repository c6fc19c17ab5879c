"""Parameters of actions, and their replacement by arguments."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from retinue.model.errors import DefinitionError
from retinue.model.operands import Operand
from retinue.model.values import Static, Value, freeze
from retinue.model.view import Facts

Binding: TypeAlias = Mapping[str, Value]


class Param:
    """A parameter of an action. It ranges over a fixed list, or over a fact's current items or keys."""

    __slots__ = ("_statics", "among", "name")

    def __init__(self, name: str, among: Operand | Iterable[object]) -> None:
        if isinstance(among, str) or not isinstance(among, Operand | Iterable):
            raise DefinitionError(f"Param({name!r}) ranges over a Fact or a list of values, not {among!r}")
        self.name = name
        among = among if isinstance(among, Operand | set) else list(among)
        # So that a machine holds the registered data that it names.
        self._statics = () if isinstance(among, Operand) else [item for item in among if isinstance(item, Static)]
        self.among: Operand | tuple[Value, ...] = among if isinstance(among, Operand) else freeze(among)

    def options(self, facts: Facts) -> tuple[Value, ...]:
        """The values that it ranges over, on these facts."""
        if not isinstance(self.among, Operand):
            return self.among
        known = facts[self.among]
        if known is not None and not isinstance(known, tuple | Mapping):
            raise DefinitionError(f"Param({self.name!r}) needs a tuple or a keyed fact, but {self.among} is {known!r}")
        return tuple(known or ())

    def __repr__(self) -> str:
        return f"<{self.name}>"


def bound(value: Value, binding: Binding) -> Value:
    """`value` with each parameter in it replaced."""
    if type(value) is Param:
        return binding[value.name]
    if type(value) is tuple:
        return tuple([bound(item, binding) for item in value])
    return value


def freeze_template(value: object) -> Value:
    """Like `freeze`, but parameters stay."""
    if isinstance(value, Param):
        return value
    if isinstance(value, tuple | list):
        return tuple(freeze_template(item) for item in value)
    return freeze(value)


def has_param(value: Value) -> bool:
    return type(value) is Param or (type(value) is tuple and any(map(has_param, value)))
