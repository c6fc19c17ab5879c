"""Giving plain data back as the game's own enums, named tuples and frozen dataclasses.

A record is stored as the tuple of its fields, and a declaration's kind says how to build it again. msgspec.convert
reads no dataclass from a tuple, and would run its `__post_init__` a second time.
"""

import contextlib
import dataclasses
import types
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from enum import Enum
from functools import reduce
from operator import or_
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

from retinue.model.errors import DefinitionError
from retinue.model.tagged import Tagged, untagged
from retinue.model.values import Keyed, Value, freeze


class Misfit(ValueError):
    """A stored value is not one of the kind."""


class Kind:
    """How to build the game's own object from its stored form."""

    def build(self, value: Value) -> Any:
        """It raises `Misfit` if that cannot be done."""
        raise NotImplementedError

    def revive(self, value: Value) -> Any:
        """What does not fit, as an object that is revived already, is left as it is."""
        try:
            return _built(self, value)
        except Misfit:
            return value


Kinds: TypeAlias = tuple[Kind | None, ...]
"""By position. None stands for plain data."""


@dataclasses.dataclass(frozen=True)
class Member(Kind):
    enum: type[Enum]

    def build(self, value: Value) -> Enum:
        """By its name. Only a string can stand in for a name that is gone: a patch may give a number to another."""
        if isinstance(value, self.enum):
            return value
        if isinstance(value, Tagged) and (name := value.tag.member):
            with contextlib.suppress(KeyError):
                return self.enum[name]
            with contextlib.suppress(KeyError, TypeError):
                return reduce(or_, [self.enum[flag] for flag in name.split("|")])
            if not isinstance(value, str):
                raise Misfit(f"{name} is not a {self.enum.__name__}")
        value = untagged(value)
        try:
            return self.enum(value)
        except (ValueError, TypeError):
            for member in self.enum:  # its value may be a list or a record, which is stored as a tuple
                if freeze(member) == value:
                    return member
        raise Misfit(f"{value!r} is not a {self.enum.__name__}")


@dataclasses.dataclass(unsafe_hash=True)
class Record(Kind):
    """A named tuple or a dataclass. Fields that the class has gained at its end since a save take their defaults."""

    cls: Any
    fields: dict[str, Kind | None] = dataclasses.field(default_factory=dict, compare=False, repr=False)

    def build(self, value: Value) -> Any:
        if isinstance(value, self.cls):
            return value
        if type(value := untagged(value)) is not tuple or len(value) > len(self.fields):
            raise Misfit(f"{value!r} is not a {self.cls.__name__}")
        parts = list(map(_built, self.fields.values(), value))
        if len(parts) < len(self.fields):
            parts += [self.default_of(name, value) for name in list(self.fields)[len(parts) :]]
        if issubclass(self.cls, tuple):
            return tuple.__new__(self.cls, parts)
        record = object.__new__(self.cls)
        for name, part in zip(self.fields, parts, strict=True):
            object.__setattr__(record, name, part)
        return record

    def default_of(self, name: str, value: Value) -> Any:
        if field := getattr(self.cls, "__dataclass_fields__", {}).get(name):
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        else:
            default = self.cls._field_defaults.get(name, dataclasses.MISSING)
        if default is dataclasses.MISSING:
            raise Misfit(f"{value!r} is not a {self.cls.__name__}, as it has no {name}")
        return default


@dataclasses.dataclass(frozen=True)
class Items(Kind):
    """Any number of one kind."""

    item: Kind | None
    collect: Callable[[Iterable[Any]], Any] = tuple

    def build(self, value: Value) -> Any:
        if type(value) is not tuple:
            raise Misfit(f"{value!r} is not a tuple")
        return self.collect([_built(self.item, item) for item in value])


@dataclasses.dataclass(frozen=True)
class Parts(Kind):
    """A tuple with a kind for each position."""

    parts: Kinds

    def build(self, value: Value) -> tuple[Any, ...]:
        if type(value) is not tuple or len(value) != len(self.parts):
            raise Misfit(f"{value!r} is not a tuple of {len(self.parts)}")
        return tuple(map(_built, self.parts, value))


@dataclasses.dataclass(frozen=True)
class Entries(Kind):
    key: Kind | None
    entry: Kind | None

    def build(self, value: Value) -> Keyed:
        if not isinstance(value, dict):
            raise Misfit(f"{value!r} is not a dict")
        return Keyed({_built(self.key, key): _built(self.entry, entry) for key, entry in value.items()})


def _built(kind: Kind | None, value: Value) -> Any:
    return value if kind is None or value is None else kind.build(value)


def revived(kinds: Kinds, values: tuple[Value, ...]) -> tuple[Any, ...]:
    """Values beyond the last kind stay plain."""
    known = [kind.revive(value) if kind else value for kind, value in zip(kinds, values, strict=False)]
    return (*known, *values[len(kinds) :])


@dataclasses.dataclass(frozen=True)
class WithOwnTypes:
    """A function of the facts and a step's arguments, which gets those as the game's own types."""

    function: Callable[..., Any]
    kinds: Kinds

    def __call__(self, facts: object, *args: Value) -> Any:
        return self.function(facts, *revived(self.kinds, args))


def classes_in(*kinds: Kind | None) -> dict[type, Kind]:
    found: dict[type, Kind] = {}
    waiting = list(kinds)
    for kind in waiting:
        match kind:
            case Member():
                found[kind.enum] = kind
            case Record() if kind.cls not in found:  # a record may hold others of its own class
                found[kind.cls] = kind
                waiting += kind.fields.values()
            case Items():
                waiting.append(kind.item)
            case Parts():
                waiting += kind.parts
            case Entries():
                waiting += kind.key, kind.entry
    return found


_SCALARS = frozenset({bool, int, float, str})


def is_own_class(cls: object) -> bool:
    if not isinstance(cls, type):
        return False
    return (
        issubclass(cls, Enum) or dataclasses.is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))
    )


def kind_like(example: Any) -> Kind | None:
    """None if it is all plain data, or if a container's items are of mixed kinds."""
    if type(example) in _SCALARS:
        return None
    if is_own_class(type(example)):
        return _of_class(type(example), {}, example)
    if isinstance(example, Mapping):
        key, entry = shared_kind(example), shared_kind(example.values())
        return Entries(key, entry) if key or entry else None
    if isinstance(example, tuple | list | Set) and (item := shared_kind(example)):
        return Items(item)
    if isinstance(example, tuple) and any(parts := tuple(map(kind_like, example))):
        return Parts(parts)
    return None


def shared_kind(examples: Iterable[Any]) -> Kind | None:
    """The one kind that they all have, leaving None and empty containers aside."""
    examples = list(examples)
    if not _SCALARS.isdisjoint(map(type, examples)):
        return None
    one_of_each = {
        type(example) if is_own_class(type(example)) or not isinstance(example, Iterable) else id(example): example
        for example in examples
        if example is not None and not (type(example) in (tuple, list, set, dict) and not example)
    }
    kinds = set(map(kind_like, one_of_each.values()))
    return kinds.pop() if len(kinds) == 1 else None


def kind_held(holds: Any, default: object = None) -> Kind:
    """For `holds=`. With a tuple or a dict as the default, a bare class is that of its items or entries."""
    if (kind := _of_annotation(holds, {})) is None or not _names_a_class(kind):
        raise DefinitionError(f"holds= takes an enum, a named tuple or a frozen dataclass, not {holds!r}")
    if not isinstance(kind, Member | Record) or is_own_class(type(default)):
        return kind
    if isinstance(default, Mapping):
        return Entries(shared_kind(default), kind)
    return Items(kind) if isinstance(default, tuple | list | Set) else kind


def _names_a_class(kind: Kind) -> bool:
    return not isinstance(kind, Items) or (kind.item is not None and _names_a_class(kind.item))


def _of_class(cls: Any, begun: dict[type, Record], example: object = None) -> Kind:
    if issubclass(cls, Enum):
        return Member(cls)
    if cls not in begun:  # a record may hold others of its own class
        record, hints = begun.setdefault(cls, Record(cls)), _hints_of(cls)
        for name in cls._fields if issubclass(cls, tuple) else [field.name for field in dataclasses.fields(cls)]:
            hint = hints.get(name, Any)
            record.fields[name] = (
                _of_field(getattr(example, name, None)) if hint is Any else _of_annotation(hint, begun)
            )
    return begun[cls]


def _of_field(example: Any) -> Kind | None:
    """With no annotation. A record equals its original only if a list in it is a list again."""
    return Items(shared_kind(example), type(example)) if type(example) in (list, set, frozenset) else kind_like(example)


def _hints_of(cls: type) -> dict[str, Any]:
    """One at a time, as a name that is imported only for the type checker must not hide the other fields' types."""
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        for name, hint in getattr(base, "__annotations__", {}).items():
            alone = type("Field", (), {"__annotations__": {name: hint}, "__module__": base.__module__})
            try:
                hints |= get_type_hints(alone, localns={cls.__name__: cls})
            except NameError:
                hints[name] = Any
    return hints


def _of_annotation(hint: Any, begun: dict[type, Record]) -> Kind | None:
    origin, args = get_origin(hint) or hint, get_args(hint)
    if is_own_class(origin):
        return _of_class(origin, begun)
    if origin in (Union, types.UnionType):
        options = [arg for arg in args if arg is not type(None)]
        return _of_annotation(options[0], begun) if len(options) == 1 else None
    if not isinstance(origin, type) or not issubclass(origin, Mapping | Sequence | Set) or issubclass(origin, str):
        return None
    kinds = tuple(_of_annotation(arg, begun) for arg in args if arg is not ...)
    if issubclass(origin, Mapping):
        return Entries(*kinds) if len(kinds) == 2 and any(kinds) else None
    if origin is tuple and ... not in args:
        return Parts(kinds) if any(kinds) else None
    item, collect = kinds[0] if kinds else None, origin if origin in (list, set, frozenset) else tuple
    return Items(item, collect) if item or collect is not tuple else None
