"""A state variable that domain functions use as a dict, while it notes reads and can undo writes."""

import copy
from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

from retinue.model.values import HasId, Keyed
from retinue.planners.htn.thawing import ListOrTuple, SortedSet

ABSENT: Any = object()
UNREAD: Any = object()
EVERY_KEY: Any = object()
Name: TypeAlias = Any
"""Of a table: its variable; that and the keys that lead to a nested one; or None for the table of the variables."""
Slot: TypeAlias = tuple[Name, Any]
"""A table and a key. `EVERY_KEY` is for going through the table, and None for all that is in it, however deep."""
ATOMIC = frozenset({type(None), bool, int, float, str, bytes})
DICTS: frozenset[type] = frozenset({dict, Keyed})
_peek, _poke, _look_up = dict.get, dict.__setitem__, dict.__getitem__


def is_immutable(value: object) -> bool:
    return type(value) in ATOMIC or (type(value) is tuple and all(map(is_immutable, value)))


def clone(value: Any) -> Any:
    """A deep copy, quick for plain containers."""
    kind = type(value)
    if kind in ATOMIC:
        return value
    if kind is list or kind is tuple or kind is ListOrTuple:
        if ATOMIC.issuperset(map(type, value)):
            return kind(value)
        return kind([item if type(item) in ATOMIC else clone(item) for item in value])
    if kind is set or kind is SortedSet:  # item by item, so that it iterates as a deep copy would
        return kind(set.__iter__(value))
    if kind in DICTS or isinstance(value, Table):
        return {key: item if type(item) in ATOMIC else clone(item) for key, item in value.items()}
    return value.id if isinstance(value, HasId) else copy.deepcopy(value)


def variable_in(name: Name, key: Any) -> Any:
    return key if name is None else name if type(name) is str else name[0]


class Recorder(Protocol):
    """What a table tells of its reads and writes."""

    base: dict[str, Any]
    reads: dict[Any, None]
    log: dict[Any, None]
    trail: list[tuple[Any, Any, Any]]

    def adopt(self, table: "Table", key: Any, value: Any) -> Any: ...

    def assigned(self, table: "Table", key: Any, value: Any) -> None: ...


class Table(dict[Any, Any]):
    """Starts empty and fills from `_base` on a miss, so only a key's first read runs Python code.

    Anything that needs every key fills it whole, in the base's order, and counts as a read of them all.
    A dict inside it is a table too.
    """

    __slots__ = ("_base", "_space", "_whole", "name")

    def __init__(self, space: Recorder, name: Name, base: dict[Any, Any]) -> None:
        self._space, self.name, self._base, self._whole = space, name, base, False

    def __missing__(self, key: Any) -> Any:
        if not self._whole:
            self._space.reads[self.name, key] = None
            if key in self._base:
                value = self._base[key]
                if type(value) not in ATOMIC:
                    value = self._first_read(key, value)
                _poke(self, key, value)
                return value
        raise KeyError(key)

    def _first_read(self, key: Any, value: Any) -> Any:
        own = self._space.adopt(self, key, value)
        if own is not value and not isinstance(own, Table):  # it can change with no write that the trail would see
            self._space.trail.append((self, key, UNREAD))
        return own

    def __setitem__(self, key: Any, value: Any) -> None:
        old = _peek(self, key, ABSENT if self._whole else UNREAD)
        if type(value) in ATOMIC:
            self._space.trail.append((self, key, old))
            _poke(self, key, value)
        elif value is not old or not isinstance(value, Table):  # `|=` assigns a table to itself
            self._space.trail.append((self, key, old))
            _poke(self, key, value)
            self._space.assigned(self, key, value)

    def __contains__(self, key: object) -> bool:
        return dict.__contains__(self, key) or self.get(key, ABSENT) is not ABSENT

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, *sources: Any, **entries: Any) -> None:
        for key, value in dict(*sources, **entries).items():
            self[key] = value

    def __ior__(self, other: Any) -> "Table":
        self.update(other)
        return self

    def fill(self) -> "Table":
        if not self._whole:
            self._whole = True
            self._space.reads[self.name, EVERY_KEY] = None
            present = dict(dict.items(self))
            dict.clear(self)
            for key, value in self._base.items():
                if key not in present and type(value) not in ATOMIC:
                    value = self._first_read(key, value)
                dict.__setitem__(self, key, value)
            dict.update(self, present)
        return self

    def restore(self, key: Any, old: Any) -> None:
        """Undo one entry of the trail."""
        if key is ABSENT:
            dict.clear(self)
            dict.update(self, old)
        elif old is UNREAD and self._whole and key in self._base:
            dict.__setitem__(self, key, self._space.adopt(self, key, self._base[key]))
        elif old is UNREAD or old is ABSENT:
            dict.pop(self, key, None)
        else:
            dict.__setitem__(self, key, old)

    def _about_to_shrink(self) -> "Table":
        self._space.trail.append((self, ABSENT, dict(dict.items(self.fill()))))
        return self

    def __delitem__(self, key: Any) -> None:
        dict.__delitem__(self._about_to_shrink(), key)

    def pop(self, *args: Any) -> Any:
        return dict.pop(self._about_to_shrink(), *args)

    def popitem(self) -> Any:
        return dict.popitem(self._about_to_shrink())

    def clear(self) -> None:
        dict.clear(self._about_to_shrink())

    def keys(self) -> Any:
        return dict.keys(self.fill())

    def values(self) -> Any:
        return dict.values(self.fill())

    def items(self) -> Any:
        return dict.items(self.fill())

    def copy(self) -> dict[Any, Any]:
        return dict(self.items())

    def __iter__(self) -> Iterator[Any]:
        return dict.__iter__(self.fill())

    def __reversed__(self) -> Iterator[Any]:
        return dict.__reversed__(self.fill())

    def __len__(self) -> int:
        return dict.__len__(self.fill())

    def __eq__(self, other: object) -> bool:
        return self.copy() == (other.copy() if isinstance(other, Table) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __or__(self, other: Any) -> Any:
        return self.copy() | dict(other)

    def __ror__(self, other: Any) -> Any:
        return dict(other) | self.copy()

    def __repr__(self) -> str:
        return repr(self.copy())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (self.copy(),)


class LoggedTable(Table):
    """Also logs the reads after the first, so that a search can tell which function read what."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        self._space.log[self.name, key] = None
        return _look_up(self, key)

    def __contains__(self, key: object) -> bool:
        return self.get(key, ABSENT) is not ABSENT

    def fill(self) -> Table:
        self._space.log[self.name, EVERY_KEY] = None
        return super().fill()
