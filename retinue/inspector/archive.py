"""A journal file, opened anew for each short read.

A connection that stayed open would keep the game from folding its log into the file when it ends, and would go on
reading a file that the game had set aside.
"""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from retinue.inspector import partial
from retinue.journal import codec
from retinue.journal.reader import Mark, Reader
from retinue.journal.schema import explained, name_of
from retinue.journal.shelf import Shelves
from retinue.model.errors import UsageError

T = TypeVar("T")
AnInput = TypeVar("AnInput", bound=msgspec.Struct)


class Extent(NamedTuple):
    """The ticks that a journal holds."""

    marks: list[Mark]
    last_tick: int
    last_serial: int

    @property
    def first_tick(self) -> int:
        return min(max(self.marks[0].tick, 1), self.last_tick)

    def mark_by(self, tick: int) -> Mark:
        """The checkpoint from which to reach that tick."""
        return next((mark for mark in reversed(self.marks) if mark.tick <= tick), self.marks[0])


class Archive:
    def __init__(self, file: str | PathLike[str]) -> None:
        self.path = Path(file)
        self.name = name_of(self.path)

    def extent(self) -> Extent | None:
        """None if nothing has been committed."""
        with Reader.open(self.path) as reader:
            marks, newest = reader.marks(), reader.batch_body()
        if not marks:
            return None
        if newest is None or newest[0] < marks[-1].serial:
            return Extent(marks, marks[-1].tick, marks[-1].serial)
        return Extent(marks, self.decode(newest[1].packed, partial.BatchTick).tick, newest[0])

    def extent_with(self, tick: int | None = None) -> Extent:
        """It raises unless the journal holds that tick, or with None, any."""
        if (extent := self.extent()) is None:
            raise UsageError(f"{self.name} is empty")
        if tick is not None and tick < extent.marks[0].tick:
            raise UsageError(f"{self.name} begins at tick {extent.marks[0].tick}")
        if tick is not None and tick > extent.last_tick:
            raise UsageError(f"{self.name} ends at tick {extent.last_tick}")
        return extent

    def checkpoint(self, mark: Mark) -> dict[str, Raw]:
        """The fields of the crowd, undecoded."""
        with Reader.open(self.path) as reader:
            return self.decode(reader.checkpoint_body(mark).packed, dict[str, Raw])

    def landmark(self, serial: int) -> object:
        """It stays the same for as long as this file has this batch."""
        with Reader.open(self.path) as reader, explained(self.path):
            return self.path.stat().st_ino, reader.batch_body(serial)

    def batch(self, serial: int) -> bytes:
        with Reader.open(self.path) as reader:
            return reader.packed_batch(serial)

    def batches(self, after: int) -> Iterator[tuple[int, bytes]]:
        """Each serial and body, from the one after the serial `after`."""
        while True:
            with Reader.open(self.path) as reader:
                page = reader.batch_bodies(after)
            if not page:
                return
            for after, body in page:
                yield after, body.packed

    def shelves(self) -> Shelves:
        return Shelves(self.batch, self.name)

    def inputs_in(self, body: bytes, *kinds: type[AnInput]) -> tuple[int, list[AnInput]]:
        """A batch's tick, and its inputs of these kinds."""
        if not any(mentions(body, kind.__struct_config__.tag) for kind in kinds):
            return self.decode(body, partial.BatchTick).tick, []
        batch = self.decode(body, partial.batch_with_inputs(*kinds))
        return batch.tick, [item for item in batch.inputs if isinstance(item, kinds)]

    def decode(self, body: bytes | Raw, kind: type[T]) -> T:
        return codec.decode(body, kind, self.name)


def mentions(body: bytes, word: object) -> bool:
    """False is certain, and takes a fraction of the time that decoding would."""
    return msgspec.msgpack.encode(word) in body
