"""The large shared facts on which open queries plan. They are kept apart, so that each is stored once for all."""

from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct

from retinue.model.packing import convert
from retinue.model.values import Keyed, Value
from retinue.state.key_edits import KeyEdit, edit_between, is_large
from retinue.state.mind import Mind, OpenQuery


class _Version(Struct, array_like=True):
    """Whole, or as an edit of an earlier one."""

    fact: str
    whole: Value = None
    earlier: int = 0
    edit: KeyEdit | None = None


class _Stored(Struct, array_like=True):
    versions: list[_Version]
    pins: list[tuple[int, str, int, list[list[int]]]]


class PinnedFacts:
    def __init__(self) -> None:
        self.pins: dict[int, dict[str, tuple[int, list[dict[str, Keyed]]]]] = {}
        """By instance and mode: a query's id, and what its `shared` leaves out."""

    def pin(self, instance: int, mode: str, query: OpenQuery, scopes: tuple[dict[str, Value], ...]) -> None:
        query.shared = scopes
        if any(Keyed in map(type, facts.values()) for facts in scopes):
            large = [{name: value for name, value in facts.items() if is_large(value)} for facts in scopes]
            if any(large):
                query.shared = tuple({n: v for n, v in facts.items() if not is_large(v)} for facts in scopes)
                self.pins.setdefault(instance, {})[mode] = query.id, large

    def shared_with(self, instance: int, mode: str, query: OpenQuery) -> tuple[dict[str, Value], ...]:
        """The world's and the squad's facts, as they were when the query was committed."""
        if instance not in self.pins or mode not in self.pins[instance]:
            return query.shared or ({}, {})
        return tuple(small | large for small, large in zip(query.shared, self.pins[instance][mode][1], strict=True))

    def follow(self, instances: Iterable[int], minds: Mapping[int, Mind]) -> None:
        """Drop those of queries that have closed."""
        for instance in self.pins.keys() & instances:
            pins = self.pins.pop(instance)
            if pins := {mode: pin for mode, pin in pins.items() if minds[instance].open_query(mode, pin[0])}:
                self.pins[instance] = pins

    def stored(self) -> _Stored:
        versions, numbers, last = list[_Version](), dict[tuple[str, int], int](), dict[str, Keyed]()

        def number_of(fact: str, value: Keyed) -> int:
            if (fact, id(value)) not in numbers:
                edit = edit_between(fact, last[fact], value) if fact in last else None
                whole = _Version(fact, value)
                versions.append(whole if edit is None else _Version(fact, None, numbers[fact, id(last[fact])], edit))
                numbers[fact, id(value)], last[fact] = len(numbers), value
            return numbers[fact, id(value)]

        pins = [
            (instance, mode, query, [[number_of(*fact) for fact in facts.items()] for facts in scopes])
            for instance, by_mode in self.pins.items()
            for mode, (query, scopes) in by_mode.items()
        ]
        return _Stored(versions, pins)

    @classmethod
    def restored(cls, plain: object) -> Self:
        pinned, stored, values = cls(), convert(plain, _Stored), list[Keyed]()
        for version in stored.versions:
            values.append(version.whole if version.edit is None else version.edit.applied_to(values[version.earlier]))
        for instance, mode, query, scopes in stored.pins:
            large = [{stored.versions[number].fact: values[number] for number in numbers} for numbers in scopes]
            pinned.pins.setdefault(instance, {})[mode] = query, large
        return pinned
