"""Giving a stored value back the Python types with which its fact's default was written."""

from collections.abc import Iterator
from copy import copy
from enum import Enum
from typing import Any


class _SortedSet(set[Any]):
    """Iterates in one order in every process, whatever PYTHONHASHSEED is; so do the sets made from it."""

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(set.__iter__(self), key=repr))

    def pop(self) -> Any:
        self.remove(first := min(set.__iter__(self), key=repr))
        return first


def _keeping_order(name: str) -> Any:
    return lambda self, *others: _SortedSet(getattr(set, name)(self, *others))


for _name in ("__and__", "__or__", "__sub__", "__xor__", "copy", "difference", "intersection", "union"):
    setattr(_SortedSet, _name, _keeping_order(_name))


def needs_thawing(shape: Any) -> bool:
    if type(shape) is dict:
        return any(map(needs_thawing, shape.values()))
    return isinstance(shape, list | set | frozenset | dict | Enum) or hasattr(shape, "_fields")


def thaw_entry(value: Any, key: Any, shape: Any) -> Any:
    """The value of one key of a fact, or with a key of None the whole."""
    return thaw(value, shape) if key is None else thaw({key: value}, shape)[key]


def thaw(value: Any, shape: Any) -> Any:
    if isinstance(shape, Enum):
        return next((member for member in type(shape) if member.value == value), value)
    if type(value) is tuple and isinstance(shape, set | frozenset):
        return _SortedSet(value)
    if type(value) is tuple and isinstance(shape, list):
        return [thaw(item, shape[0] if shape else None) for item in value]
    if type(value) is tuple and hasattr(shape, "_fields") and len(value) == len(shape):
        return type(shape)(*map(thaw, value, shape))
    if isinstance(value, dict) and isinstance(shape, dict):
        made = getattr(shape, "default_factory", None)
        other = next(iter(shape.values()), made() if made else None)
        thawed = copy(shape)  # a Counter or a defaultdict stays one
        thawed.clear()
        dict.update(thawed, {key: thaw(item, shape.get(key, other)) for key, item in value.items()})
        return thawed
    return value
