"""The steps of a long plan, packed. The game's thread unpacks only the page that an NPC has reached."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Self, overload

import msgspec

from retinue.model.packing import members_in, pack, unpack
from retinue.model.steps import Step
from retinue.model.values import Value

PAGE = 250
_PAGES_KEPT = 8
_LARGEST_PAGE = 1_000_000_000


class Pages(msgspec.Struct, frozen=True, array_like=True, dict=True):
    """It reads as a sequence of steps."""

    length: int
    packed: tuple[bytes, ...]
    members: tuple[Value, ...] = ()
    """The enum members in them, so that a patch to those is noticed without unpacking."""

    @classmethod
    def of(cls, steps: Sequence[Step]) -> Self:
        pages = (steps[first : first + PAGE] for first in range(0, len(steps), PAGE))
        return cls(len(steps), tuple(zlib.compress(pack(page)) for page in pages), members_in(steps))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Step]:
        return (step for number in range(len(self.packed)) for step in self._page(number))

    @overload
    def __getitem__(self, at: int) -> Step: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[Step, ...]: ...
    def __getitem__(self, at: int | slice) -> Step | tuple[Step, ...]:
        if isinstance(at, slice):
            return tuple(self[index] for index in range(self.length)[at])
        number, offset = divmod(range(self.length)[at], PAGE)
        return self._page(number)[offset]

    def _page(self, number: int) -> tuple[Step, ...]:
        kept: dict[int, tuple[Step, ...]] = vars(self).setdefault("kept", {})
        if number not in kept:
            if len(kept) == _PAGES_KEPT:
                del kept[next(iter(kept))]
            kept[number] = unpack(inflated(self.packed[number]), tuple[Step, ...])
        return kept[number]


def inflated(page: bytes) -> bytes:
    return zlib.decompressobj().decompress(page, _LARGEST_PAGE)
