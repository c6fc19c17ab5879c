"""SQLite's write-ahead log: moving it into the file, and finding out whether it has lost commits.

SQLite reads a log up to the first flaw, and says nothing.
The layout is that of "The Write-Ahead Log" in SQLite's "Database File Format".
"""

import contextlib
import sqlite3
import struct
import threading
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from queue import SimpleQueue

_HEADER = struct.Struct(">4I8s2I")
_FRAME = struct.Struct(">2I8s2I")
_BYTE_ORDERS = {0x377F0682: "<", 0x377F0683: ">"}
_USES_A_LOG = b"\2\2"


class Flaw(Enum):
    MISSING = "its -wal file is missing or unreadable"
    DAMAGED = "its -wal file is damaged, and has later commits that cannot be used"


def find_flaw(journal: Path) -> Flaw | None:
    """A torn last commit is no flaw: that is what a crash leaves. No runtime may have the journal open."""
    with journal.open("rb") as file:
        header = file.read(20)
    if not header.startswith(b"SQLite format 3") or header[18:] != _USES_A_LOG:  # closing takes the log in
        return None
    log = Path(f"{journal.resolve()}-wal")
    data = log.read_bytes() if log.exists() else b""
    if len(data) < _HEADER.size:
        return Flaw.MISSING
    magic, _, page_size, _, salt, *sums = _HEADER.unpack_from(data)
    if (order := _BYTE_ORDERS.get(magic)) is None or _checksum(order, data[:24], [0, 0]) != sums:
        return Flaw.MISSING
    commits_lost, broken, size = 0, False, _FRAME.size + page_size
    for start in range(_HEADER.size, len(data) - size + 1, size):
        _, ends_commit, frame_salt, *frame_sums = _FRAME.unpack_from(data, start)
        current = frame_salt == salt  # a log that has started over still has old frames at its end
        summed = data[start : start + 8] + data[start + _FRAME.size : start + size]
        sound = current and _checksum(order, summed, sums) == frame_sums
        broken, sums = broken or not sound, frame_sums
        commits_lost += broken and current and bool(ends_commit)
        if sound and ends_commit and commits_lost > 1:
            return Flaw.DAMAGED
    return None


def _checksum(order: str, data: bytes, sums: list[int]) -> list[int]:
    first, second = sums
    for even, odd in struct.iter_unpack(f"{order}2I", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return [first, second]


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
