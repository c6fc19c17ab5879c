"""The stored form of the game's own values: plain data, with a tag that says what it was.

A tagged value equals its plain form, and hashes and prints like it, so conditions and planners need not know of tags.
The tag holds a checksum of the class's name and, for an enum member, the member's name. Nothing that is stored can make
Retinue import a module.
"""

import zlib
from collections.abc import Iterator
from functools import total_ordering
from typing import Any, NamedTuple, Self


class Tag(NamedTuple):
    label: int
    member: str | None
    """None for a record. Empty for a member that has no name, such as a `Flag` with no bits."""


def label_of(cls: type) -> int:
    return zlib.crc32(f"{cls.__module__}.{cls.__qualname__}".encode())


class Tagged:
    plain: Any
    tag: Tag
    cls: type | None
    """Known only in the process, and in the run, in which it was made."""
    packed: object = None
    """The encoder's work on it, once that is done."""

    def __reduce__(self) -> tuple[Any, ...]:
        return tagged, (self.plain, self.tag)

    def __deepcopy__(self, _: object) -> Self:
        return self


class _Int(Tagged, int):
    pass


class _Float(Tagged, float):
    pass


class _Str(Tagged, str):
    pass


@total_ordering
class Boxed(Tagged):
    """For all that is no number or string. It cannot be a tuple itself, as msgspec would store one without its tag."""

    def __eq__(self, other: object) -> bool:
        return bool(self.plain == untagged(other))

    def __lt__(self, other: object) -> bool:
        return bool(self.plain < untagged(other))

    def __hash__(self) -> int:
        return hash(self.plain)

    def __bool__(self) -> bool:
        return bool(self.plain)

    def __len__(self) -> int:
        return len(self.plain)

    def __iter__(self) -> Iterator[Any]:
        yield from self.plain

    def __getitem__(self, at: Any) -> Any:
        return self.plain[at]

    def __repr__(self) -> str:
        return repr(self.plain)


_SUBCLASSES: dict[type, type] = {int: _Int, float: _Float, str: _Str}


def tagged(plain: object, tag: Tag, cls: type | None = None) -> Tagged:
    value: Tagged = _SUBCLASSES[type(plain)](plain) if type(plain) in _SUBCLASSES else Boxed()
    value.plain, value.tag, value.cls = plain, tag, cls
    return value


def untagged(value: Any) -> Any:
    """Without its own tag. What is inside keeps theirs."""
    return value.plain if isinstance(value, Tagged) else value
