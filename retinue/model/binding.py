"""Templates: values with parameters in them, and their replacement by arguments."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from retinue.model.kinds import Kind
from retinue.model.values import Value, freeze

Binding: TypeAlias = Mapping[str, Value]

_PLAIN = frozenset((str, int, float, bool, type(None)))


class Placeholder:
    """What stands for an argument."""

    __slots__ = ("_kind", "name")
    name: str
    _kind: Kind | None
    """If its arguments are of the game's own type."""

    def __repr__(self) -> str:
        return f"<{self.name}>"


def bound(value: Value, binding: Binding) -> Value:
    """`value` with each parameter in it replaced."""
    if type(value) is tuple:
        return tuple([item if type(item) in _PLAIN else bound(item, binding) for item in value])
    return binding[value.name] if isinstance(value, Placeholder) else value


def freeze_template(value: object) -> Value:
    """Like `freeze`, but parameters stay."""
    if isinstance(value, Placeholder):
        return value
    if isinstance(value, tuple | list):
        return tuple(freeze_template(item) for item in value)
    return freeze(value)


def params_in(value: Value) -> Iterator[Placeholder]:
    if isinstance(value, Placeholder):
        yield value
    elif type(value) is tuple:
        for item in value:
            yield from params_in(item)


def has_param(value: Value) -> bool:
    if type(value) is tuple:
        return not _PLAIN.issuperset(map(type, value)) and any(map(has_param, value))
    return isinstance(value, Placeholder)
