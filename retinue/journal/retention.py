"""Dropping the history that is past its keep, in ticks or in bytes."""

import math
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
    """Its methods are called inside a commit's transaction. `written` counts the bytes of batches since opening."""

    def __init__(self, connection: sqlite3.Connection, keep_ticks: int | None, keep_bytes: int | None) -> None:
        self._execute, self._keep_ticks, self._keep_bytes = connection.execute, keep_ticks, keep_bytes
        self._spans = deque(_Span(*row) for row in connection.execute(_SPANS))
        self._size = sum(span.size for span in self._spans)
        self._pruned = connection.execute("SELECT coalesce(min(serial), 1) - 1 FROM batches").fetchone()[0]
        self._counted = 0
        self.due: float = 0
        """There is nothing to prune until `written` reaches this."""

    def note_checkpoint(self, checkpoint: Checkpoint, written: int) -> None:
        self._count(written)
        self._spans.append(_Span(checkpoint.serial, checkpoint.tick, len(checkpoint.body)))
        self._size += len(checkpoint.body)
        self.due = 0
        self._drop_spans()

    def prune(self, written: int) -> None:
        self._count(written)
        self._drop_spans()
        if self._pruned < (prunable := self._spans[0].serial):
            self._pruned = min(self._pruned + _PRUNED_PER_COMMIT, prunable)
            self._execute("DELETE FROM batches WHERE serial <= ?", (self._pruned,))
        else:
            self.due = math.inf if self._keep_bytes is None else written + self._keep_bytes - self._size

    def _drop_spans(self) -> None:
        spans, keep_ticks, keep_bytes = self._spans, self._keep_ticks, self._keep_bytes
        while len(spans) > 1 and (
            (keep_ticks is not None and spans[1].tick <= spans[-1].tick - keep_ticks)
            or (keep_bytes is not None and self._size > keep_bytes)
        ):
            self._size -= (dropped := spans.popleft()).size
            self._execute("DELETE FROM checkpoints WHERE serial = ?", (dropped.serial,))

    def _count(self, written: int) -> None:
        if written > self._counted:
            self._spans[-1].size += written - self._counted
            self._size += written - self._counted
            self._counted = written
