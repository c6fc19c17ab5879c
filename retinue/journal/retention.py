"""Dropping the history that is past its keep, in ticks or in bytes."""

import sqlite3
from collections import deque
from dataclasses import dataclass

from retinue.journal.checkpoints import Checkpoint

_PRUNED_PER_COMMIT = 4
"""More than a commit adds, and few enough that no frame notices."""
_SPANS = """
SELECT serial, tick, length(body) + (
    SELECT coalesce(sum(length(body)), 0) FROM batches
    WHERE batches.serial > c.serial
    AND batches.serial <= coalesce((SELECT min(serial) FROM checkpoints WHERE serial > c.serial), 1 << 62)
) FROM checkpoints AS c ORDER BY serial
"""


@dataclass(slots=True)
class _Span:
    """A checkpoint, and the batches up to the next."""

    serial: int
    tick: int
    size: int


class Retention:
    """Its methods are called inside the transaction that stores what they are told of."""

    def __init__(self, connection: sqlite3.Connection, keep_ticks: int | None, keep_bytes: int | None) -> None:
        self._execute, self._keep_ticks, self._keep_bytes = connection.execute, keep_ticks, keep_bytes
        self._spans = deque(_Span(*row) for row in connection.execute(_SPANS))
        self._size = sum(span.size for span in self._spans)
        self._pruned = connection.execute("SELECT coalesce(min(serial), 1) - 1 FROM batches").fetchone()[0]

    def note_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._spans.append(_Span(checkpoint.serial, checkpoint.tick, 0))
        self._grow(len(checkpoint.body))

    def note_batch(self, size: int) -> None:
        self._grow(size)
        if self._pruned < (prunable := self._spans[0].serial):
            self._pruned = min(self._pruned + _PRUNED_PER_COMMIT, prunable)
            self._execute("DELETE FROM batches WHERE serial <= ?", (self._pruned,))

    def _grow(self, size: int) -> None:
        spans = self._spans
        spans[-1].size += size
        self._size += size
        while len(spans) > 1 and (
            (self._keep_ticks is not None and spans[1].tick <= spans[-1].tick - self._keep_ticks)
            or (self._keep_bytes is not None and self._size > self._keep_bytes)
        ):
            self._size -= (dropped := spans.popleft()).size
            self._execute("DELETE FROM checkpoints WHERE serial = ?", (dropped.serial,))
