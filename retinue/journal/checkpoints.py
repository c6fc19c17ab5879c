"""When a checkpoint is due, and encoding it over the ticks before, so that no one frame pays for the whole crowd."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from retinue.journal import codec
from retinue.model.packing import pack
from retinue.state.crowd import Batch, Crowd

_BYTES_TO_RECOVER = 16_000_000
"""A busy crowd is stored early, after this much history or four times its own size, whichever is more."""
_LEAD_TICKS = 12
_SHARES = 8
"""Fewer than the ticks, as the minds that change meanwhile have to be done again."""


class Checkpoint(NamedTuple):
    serial: int
    tick: int
    body: bytes | bytearray


class Drafter:
    def __init__(self, period: int, keep_bytes: int | None) -> None:
        self._period = period
        # History is dropped a checkpoint at a time, so several must fit in what is kept.
        self._least_span = _BYTES_TO_RECOVER if keep_bytes is None else min(_BYTES_TO_RECOVER, keep_bytes // 4)
        self._span = self._least_span
        self.due_tick, self.due_bytes = 0, self._span
        """It has nothing to do until that tick, or until so many bytes of batches have been written."""
        self._due_early: int | None = None
        self._encoded: dict[int, Raw] = {}
        self._buffer = bytearray()
        self._was_a_named_turn = False

    def note(self, batch: Batch, told: Iterable[int], written: int) -> None:
        """Drop the minds that a batch changed. `told` are those to which it gave news of its own."""
        if written > self.due_bytes and self._due_early is None:
            self._due_early = batch.tick + _LEAD_TICKS
        if written > self.due_bytes + self._span:
            self._due_early = batch.tick + batch.second
        if batch.only is None and self._was_a_named_turn:  # every mind has caught up
            self._encoded = {}
        self._was_a_named_turn = batch.only is not None
        if self._encoded:
            changed = {getattr(item, "instance", 0) for item in batch.inputs}
            changed.update([record.instance for record in batch.records], told, batch.only or ())
            for instance in self._encoded.keys() & changed:
                del self._encoded[instance]

    def work(self, serial: int, crowd: Crowd, written: int) -> Checkpoint | None:
        """Do a tick's share. A checkpoint's body is good until the next call."""
        ticks_left = -crowd.tick % self._period
        if self._due_early is not None:
            ticks_left = min(ticks_left, self._due_early - crowd.tick)
        self.due_tick = crowd.tick + ticks_left - _LEAD_TICKS
        if ticks_left == 0:
            body = self._finish(crowd)
            self.due_bytes = written + self._span
            return Checkpoint(serial, crowd.tick, body)
        if ticks_left <= _LEAD_TICKS:
            minds = crowd.minds
            for instance in islice(sorted(minds.keys() - self._encoded.keys()), len(minds) // _SHARES + 1):
                self._encoded[instance] = Raw(pack(minds[instance]))
        return None

    def _finish(self, crowd: Crowd) -> bytearray:
        codec.encode_into(self._buffer, replace(crowd, minds=crowd.minds | self._encoded))
        self._encoded, self._due_early = {}, None
        self._span = max(self._least_span, 4 * len(self._buffer))
        return self._buffer
