"""Moving SQLite's write-ahead log into the journal's file, on a thread, since that waits for the disk."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue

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
        for connection in (writing, self._connection):
            connection.execute("PRAGMA checkpoint_fullfsync = ON")  # on macOS, fsync stops at the drive's cache
        _flush(writing)  # so that the file alone is a journal, and no power cut can take the log away
        self.at_work = threading.Lock()
        """Held while the thread is inside SQLite."""
        self._flushing = False
        self._unflushed = 0
        self._wanted: SimpleQueue[bool] = SimpleQueue()
        self._lengths: SimpleQueue[int] = SimpleQueue()
        # An executor would refuse work once the main thread had returned, though the game's thread may go on.
        self._thread = threading.Thread(target=self._serve, name="retinue journal", daemon=True)
        self._thread.start()

    @contextlib.contextmanager
    def around_commit(self, size: int) -> Iterator[None]:
        if not self._lengths.empty():
            self._flushing = False
            if self._lengths.get() > _LONGEST_LOG:
                _flush(self._writing)
        yield
        self._unflushed += size + _COMMIT_BYTES
        if not self._flushing and self._unflushed >= _FLUSH_BYTES:
            self._flushing, self._unflushed = True, 0
            self._wanted.put(True)

    def close(self) -> None:
        self._wanted.put(False)
        self._thread.join()
        del self._thread  # left to the collector, its weak callback could swallow a Ctrl-C
        self.disconnect()

    def disconnect(self) -> None:
        self._connection.close()

    def _serve(self) -> None:
        while self._wanted.get():
            with self.at_work:
                self._lengths.put(_flush(self._connection))


def _flush(connection: sqlite3.Connection) -> int:
    """Returns the length of the log. If it fails, the log still holds everything, and a commit will meet the cause."""
    try:
        return int(connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()[1])
    except sqlite3.Error:
        return 0
