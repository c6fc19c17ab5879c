"""Encoding a checkpoint over the ticks before it is due, so that no one frame pays for the whole crowd."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Raw
from msgspec.structs import replace

from retinue.agents.crowd import Batch, Crowd
from retinue.journal import codec

LEAD_TICKS = 12
_SHARES = 8
"""Fewer than the ticks, as the minds that change meanwhile have to be done again."""


class Draft:
    def __init__(self) -> None:
        self._encoded: dict[int, Raw] = {}
        self._buffer = bytearray()

    def forget(self, batch: Batch, told: Iterable[int]) -> None:
        """Drop the minds that the batch has changed. `told` are those to which its records sent an event."""
        if self._encoded:
            changed = {getattr(item, "instance", 0) for item in batch.inputs}
            changed.update([record.instance for record in batch.records], told)
            for instance in self._encoded.keys() & changed:
                del self._encoded[instance]

    def extend(self, crowd: Crowd) -> None:
        minds = crowd.minds
        for instance in islice(sorted(minds.keys() - self._encoded.keys()), len(minds) // _SHARES + 1):
            self._encoded[instance] = codec.encode_part(minds[instance])

    def finish(self, crowd: Crowd) -> bytearray:
        """The same bytes as `codec.encode(crowd)`, in a buffer that the next checkpoint reuses."""
        encoded, self._encoded = self._encoded, {}
        codec.encode_into(self._buffer, replace(crowd, minds=crowd.minds | encoded))
        return self._buffer
