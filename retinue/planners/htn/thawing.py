"""Giving a stored value back the Python types with which its fact's default was written."""

from collections.abc import Iterator
from copy import copy
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, NamedTuple

from retinue.model.declarations import Declaration
from retinue.model.kinds import Entries, Items, Kind, kind_like
from retinue.model.refs import Ref, keys_of
from retinue.model.values import Keyed

_SIMPLE = frozenset({type(None), bool, int, float, str})


class ListOrTuple(list[Any]):
    """A stored sequence that may have been either. It changes like a list, and compares and hashes like both."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __getitem__(self, at: Any) -> Any:
        found = list.__getitem__(self, at)
        return ListOrTuple(found) if type(at) is slice else found

    def __add__(self, other: Any) -> Any:
        return ListOrTuple([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return type(other)([*other, *self]) if type(other) in (list, tuple) else NotImplemented


def _with_tuples_too(name: str) -> Any:
    return lambda self, other: getattr(list, name)(self, list(other) if isinstance(other, tuple) else other)


for _name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
    setattr(ListOrTuple, _name, _with_tuples_too(_name))


class SortedSet(set[Any]):
    """Iterates in one order in every process, whatever PYTHONHASHSEED is; so do the sets made from it."""

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(set.__iter__(self), key=repr))

    def pop(self) -> Any:
        self.remove(first := min(set.__iter__(self), key=repr))
        return first


def _keeping_order(name: str) -> Any:
    return lambda self, *others: SortedSet(getattr(set, name)(self, *others))


for _name in ("__and__", "__or__", "__sub__", "__xor__", "copy", "difference", "intersection", "union"):
    setattr(SortedSet, _name, _keeping_order(_name))


class Thawed(NamedTuple):
    """A fact's default as it was written, stored and thawed. A large map is seldom anything else."""

    shape: Any
    default: Any
    thawed: Any


def shape_of(declared: Declaration) -> Any:
    """Its default as that was written, with kinds where it holds the game's own types. Keys stay plain."""
    return _with_kind(declared.written_as, declared.kind)


def _with_kind(shape: Any, kind: Kind | None) -> Any:
    if isinstance(kind, Entries):
        if kind.entry is None:
            return shape
        entries = copy(shape) if isinstance(shape, dict) else {}
        other = _with_kind(_shape_of_others(entries), kind.entry)
        entries.clear()
        dict.update(entries, {None: other})
        return entries
    if isinstance(kind, Items) and isinstance(shape, list | set | frozenset):
        return Items(kind.item, list if isinstance(shape, list) else SortedSet)
    if hasattr(shape, "_fields") and any(isinstance(part, list | set | dict) for part in shape):
        return shape  # so that an operator can change those parts
    return kind or shape


def needs_thawing(declared: Declaration) -> bool:
    """False if whatever the fact can hold is stored as it was written."""
    shape = shape_of(declared)
    entries = list(shape.values()) or [None] if type(shape) is dict else [shape]
    fixed = (tuple, bool, int, float, str) if declared.typed else (tuple,)
    return not declared.table and not declared.places and any(type(part) not in fixed for part in entries)


def thaw_entry(value: Any, ref: Ref, shape: Any) -> Any:
    """The value at a ref, where `shape` is that of its fact."""
    for part in keys_of(ref):
        shape = shape.get(part, _shape_of_others(shape)) if isinstance(shape, dict) else None
    return thaw(value, shape)


def thaw_argument(value: Any, ref: Ref, shape: Any) -> Any:
    """A task's argument that came from a fact. It stays plain data, which a decomposition can hold."""
    if type(value) is tuple and isinstance(thaw_entry((), ref, shape), list):
        return thaw(value, None)
    return value


def _shape_of_others(shape: dict[Any, Any]) -> Any:
    made = getattr(shape, "default_factory", None)
    return next(iter(shape.values()), made() if made else None)


def thaw(value: Any, shape: Any) -> Any:
    if (
        type(shape) is dict
        and type(value) is Keyed
        and _SIMPLE.issuperset(map(type, [*value.values(), *shape.values()]))
    ):
        return value
    if isinstance(shape, Kind):
        return shape.revive(value)
    if is_dataclass(shape) and (kind := kind_like(shape)):
        return kind.revive(value)
    if isinstance(shape, Enum):
        return next((member for member in type(shape) if member.value == value), value)
    if type(value) is tuple and isinstance(shape, set | frozenset):
        return SortedSet(value)
    if type(value) is tuple and isinstance(shape, list):
        return [thaw(item, shape[0] if shape else None) for item in value]
    if type(value) is tuple and hasattr(shape, "_fields") and len(value) == len(shape):
        return type(shape)(*map(thaw, value, shape))
    if type(value) is tuple and not isinstance(shape, tuple):
        return ListOrTuple([thaw(item, None) for item in value])
    if not isinstance(value, dict):
        return value
    shape = shape if isinstance(shape, dict) else {}
    other, thawed = _shape_of_others(shape), copy(shape) if type(shape) is not Keyed else {}
    thawed.clear()  # a Counter or a defaultdict stays one
    dict.update(thawed, {key: thaw(item, shape.get(key, other)) for key, item in value.items()})
    return thawed
