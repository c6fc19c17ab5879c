"""`Ref`: the name of a fact, or of a part of one. Reads, effects and claims all say in this way what they are about.

A whole fact goes by its name alone, as that is the commonest ref and the key of every dict of facts. A part is a struct
that knows how to read itself from its fact's value, and how to write itself there.
"""

from collections.abc import Container, Iterator
from typing import Any, ClassVar, Self, TypeAlias

from msgspec import Struct

from retinue.model.values import Keyed, Value


class Part(Struct, frozen=True, array_like=True, gc=False):
    fact: str

    def found_in(self, whole: Any) -> Value:
        """What is absent reads as None."""
        raise NotImplementedError

    def written_in(self, whole: Any, value: Value) -> Value:
        """A copy in which `found_in` gives that value."""
        raise NotImplementedError

    def at(self, key: Value) -> Self:
        """The same part of another key or thing."""
        raise NotImplementedError

    def is_changed_by(self, written: "Part") -> bool:
        """Whether a write to that part of the same fact can change this one."""
        raise NotImplementedError


Ref: TypeAlias = str | Part


class DictPart(Part, frozen=True):
    """Of a keyed fact. `keys` lead to it, through the dicts inside that."""

    keys: ClassVar[tuple[Value, ...]]

    def is_changed_by(self, written: Part) -> bool:
        return covers(written, self) or covers(self, written)

    def __str__(self) -> str:
        return _indexed(self.fact, self.keys)


class Key(DictPart, frozen=True, tag="key"):
    key: Value

    @property
    def keys(self) -> tuple[Value, ...]:  # type: ignore[override]
        return (self.key,)

    def found_in(self, whole: Any) -> Value:
        return whole.get(self.key) if isinstance(whole, dict) else None

    def written_in(self, whole: Any, value: Value) -> Value:
        return Keyed({**whole, self.key: value}) if isinstance(whole, dict) else whole.with_entry(self.key, value)

    def at(self, key: Value) -> "Key":
        return Key(self.fact, key)


class Path(DictPart, frozen=True, tag="path"):
    """Through the dicts inside a keyed fact. With one key, it tells a key that holds None from one that is absent."""

    keys: tuple[Value, ...]  # type: ignore[misc]

    def found_in(self, whole: Any) -> Value:
        for key in self.keys:
            if not isinstance(whole, dict) or key not in whole:
                return None
            whole = whole[key]
        return self._seen_as(whole)

    def written_in(self, whole: Any, value: Value, kind: type = Keyed) -> Value:
        """The dicts on the way are made anew, as `kind`."""

        def below(old: Any, keys: tuple[Value, ...]) -> Value:
            entries = old if isinstance(old, dict) else kind()
            if not keys:
                return self._made(entries, value, kind)
            if len(keys) == 1 and type(self) is Presence and not value:
                return old if value is False else kind({at: item for at, item in entries.items() if at != keys[0]})
            return kind({**entries, keys[0]: below(entries.get(keys[0]), keys[1:])})

        return below(whole, self.keys)

    def _seen_as(self, found: Value) -> Value:
        return found

    def _made(self, entries: dict[Value, Value], value: Value, kind: type) -> Value:
        return value


class Presence(Path, frozen=True, tag="presence"):
    """True if a dict is at these keys, False if something else is, and None if nothing is."""

    def is_changed_by(self, written: Part) -> bool:
        return covers(written, self)

    def _seen_as(self, found: Value) -> Value:
        return isinstance(found, dict)

    def _made(self, entries: dict[Value, Value], value: Value, kind: type) -> Value:
        return None if value is None else entries

    def __str__(self) -> str:
        return f"{self.keys[-1]!r} in {_indexed(self.fact, self.keys[:-1])}"


class Keys(Path, frozen=True, tag="keys"):
    """The keys of the dict that is at these keys, of which there may be none."""

    def is_changed_by(self, written: Part) -> bool:
        return covers(written, self) or keys_of(written)[:-1] == self.keys

    def _seen_as(self, found: Value) -> Value:
        return tuple(found) if isinstance(found, dict) else None

    def _made(self, entries: dict[Value, Value], value: Value, kind: type) -> Value:
        return None if value is None else kind({key: entries.get(key, kind()) for key in value})

    def __str__(self) -> str:
        return f"tuple({_indexed(self.fact, self.keys)})"


class ThingPart(Part, frozen=True):
    """Of one thing in a table. Where a condition is looked at with no facts, a `thing` of None stands for any."""

    thing: Value
    field: str = ""

    def written_in(self, whole: Any, value: Value) -> Value:
        return whole.with_prediction(self, value)

    def at(self, key: Value) -> Self:
        return type(self)(self.fact, key, self.field)

    def is_changed_by(self, written: Part) -> bool:
        if not isinstance(written, ThingPart) or not (
            None in (self.thing, written.thing) or self.thing == written.thing
        ):
            return False
        if type(written) is Used and not written.field:
            return type(self) is not Field or self.field in ("id", "age")
        return self.field == written.field and (type(self) is type(written) or type(self) is Free)


class Field(ThingPart, frozen=True, tag="field"):
    """Beside its own fields, a thing has an "id", which is None once it is gone, and may have "age" and "seen_at"."""

    def found_in(self, whole: Any) -> Value:
        return whole.field(self)

    def __str__(self) -> str:
        return f"{self.fact}[{self.thing!r}].{self.field}"


class Free(ThingPart, frozen=True, tag="free"):
    """How much of a field nobody else has claimed or, with no field, whether nobody else has a claim on the thing."""

    def found_in(self, whole: Any) -> Value:
        return whole.free(self)

    def __str__(self) -> str:
        return f"{self.fact}[{self.thing!r}].{f'unclaimed {self.field}' if self.field else 'free'}"


class Used(ThingPart, frozen=True, tag="used"):
    """How much of a field a plan's steps are predicted to use up or, with no field, whether they use up all of it."""

    def found_in(self, whole: Any) -> Value:
        return whole.predicted.get(self, 0)

    def __str__(self) -> str:
        return f"{self.fact}[{self.thing!r}].used{f' {self.field}' * bool(self.field)}"


def fact_of(ref: Ref) -> str:
    return ref if isinstance(ref, str) else ref.fact


def keys_of(ref: Ref) -> tuple[Value, ...]:
    """Those that lead to a part of a keyed fact. Any other ref has none."""
    return ref.keys if isinstance(ref, DictPart) else ()


def ref_at(fact: str, keys: tuple[Value, ...]) -> Ref:
    return Path(fact, keys) if len(keys) > 1 else Key(fact, keys[0]) if keys else fact


def users_key(ref: Ref) -> Value:
    """As a user's planner and the log give it: None for a whole fact, a key, or a tuple that leads to the part."""
    if isinstance(ref, ThingPart):
        return ref.thing, str(ref.at(None)).partition("[None]")[2]
    return ref.key if isinstance(ref, Key) else keys_of(ref) or None


def mentions(ref: Ref, values: Container[Value]) -> bool:
    """Whether its thing, a key that leads to it, or an item of such a key, is one of these."""
    keys = (ref.thing,) if isinstance(ref, ThingPart) else keys_of(ref)
    return any(key in values or (type(key) is tuple and any(item in values for item in key)) for key in keys)


def value_at(ref: Ref, values: Any) -> Value:
    """From a dict of facts, with no note of the read."""
    return values[ref] if isinstance(ref, str) else ref.found_in(values[ref.fact])


def store(values: dict[str, Value], ref: Ref, value: Value) -> None:
    """A keyed fact's dict and a table are replaced, never changed, so snapshots can share them."""
    if isinstance(ref, str):
        values[ref] = value
    else:
        values[ref.fact] = ref.written_in(values[ref.fact], value)


def overlaps(written: Ref, read: Ref) -> bool:
    """Whether a write at the one can change what is found at the other."""
    if isinstance(written, str) or isinstance(read, str):
        return fact_of(written) == fact_of(read)
    return written.fact == read.fact and read.is_changed_by(written)


def covers(written: Ref, read: Ref) -> bool:
    """Whether a write at the one settles what is found at the other."""
    if not isinstance(written, DictPart):
        return written == read or written == fact_of(read)
    return written.fact == fact_of(read) and keys_of(read)[: len(written.keys)] == written.keys


def differences(fact: str, keys: tuple[Value, ...], old: Value, new: Value) -> Iterator[Ref]:
    """The innermost parts in which two values differ that were found at these keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            if old.get(key) != new.get(key):
                yield from differences(fact, (*keys, key), old.get(key), new.get(key))
    else:
        yield ref_at(fact, keys)


def place_in_words(ref: Ref) -> str:
    """Empty, unless it is a key of the fact that says what is taken of a resource."""
    if type(ref) is not Key or (resource := ref.fact.removesuffix("_taken")) == ref.fact:
        return ""
    return resource if ref.key == resource else thing_in_words(resource, ref.key)


def thing_in_words(table: str, thing: Value) -> str:
    return _indexed(table, (thing,))


def _indexed(fact: str, keys: tuple[Value, ...]) -> str:
    return fact + "".join(f"[{key!r}]" for key in keys)
