"""Moving SQLite's write-ahead log into the journal's file, on a thread, since that waits for the disk."""

import contextlib
import sqlite3
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

_FLUSH_BYTES = 2_000_000
_COMMIT_BYTES = 8192
"""About what a commit adds to the log beside its data."""
_LONGEST_LOG = 8000
"""In pages. The log starts over only if a flush ends with no commit during it, so past this the game's thread helps."""


class Flusher:
    """A flush starts only after a commit that began once the last flush had ended.

    So it never starts while a commit is starting the log over, a race in which some SQLite versions lose data.
    """

    def __init__(self, writing: sqlite3.Connection, path: Path) -> None:
        writing.execute("PRAGMA wal_autocheckpoint = 0")
        self._writing = writing
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._thread = ThreadPoolExecutor(1, "retinue journal")
        self._flush: Future[int] | None = None
        self._unflushed = 0

    @contextlib.contextmanager
    def around_commit(self, size: int) -> Iterator[None]:
        if self._flush is not None and self._flush.done():
            flush, self._flush = self._flush, None
            if flush.result() > _LONGEST_LOG:
                _flush(self._writing)
        yield
        self._unflushed += size + _COMMIT_BYTES
        if self._flush is None and self._unflushed >= _FLUSH_BYTES:
            self._flush, self._unflushed = self._thread.submit(_flush, self._connection), 0

    def close(self) -> None:
        self._thread.shutdown()
        self._connection.close()


def _flush(connection: sqlite3.Connection) -> int:
    """Returns the length of the log. If it fails, the log still holds everything, and a commit will meet the cause."""
    try:
        return int(connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()[1])
    except sqlite3.Error:
        return 0
