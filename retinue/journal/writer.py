"""Committing batches, taking checkpoints, and dropping history that is past its keep."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from retinue.agents.crowd import Batch, Crowd
from retinue.agents.inputs import FORMAT
from retinue.journal import codec
from retinue.journal.checkpoints import Checkpoint, Drafter
from retinue.journal.flusher import Flusher
from retinue.journal.reader import Reader, Recovered
from retinue.journal.saves import Save
from retinue.journal.schema import CREATE, explained, name_of
from retinue.model.errors import DefinitionError, JournalError

_PRUNED_PER_COMMIT = 4
"""More than a commit adds, and few enough that no frame notices."""


class Journal:
    """Where decisions are committed, and for how long they are kept.

    path: None keeps the journal in memory.
    keep_ticks: history older than this is dropped; None keeps it all. Recovery needs none of it.
    checkpoint_ticks: the whole crowd is stored at least this often, which bounds the work of recovery.
    fsync: flush every commit to the disk, so that a power cut loses no tick either.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        keep_ticks: int | None = 10_000,
        checkpoint_ticks: int = 500,
        fsync: bool = False,
    ) -> None:
        if checkpoint_ticks < 1 or (keep_ticks is not None and keep_ticks < 0):
            raise DefinitionError("checkpoint_ticks must be 1 or more, and keep_ticks None, 0 or more")
        self.path = None if path is None else Path(path)
        self.keep_ticks, self.checkpoint_ticks, self.fsync = keep_ticks, checkpoint_ticks, fsync


class Writer:
    """Holds a journal for one runtime. Nothing in the file changes before `start`."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._path = journal.path
        self._exits = contextlib.ExitStack()
        self._blank = True
        self._serial = self._prunable = self._pruned = 0
        self._around_commit: Callable[[int], AbstractContextManager[object]] = contextlib.nullcontext
        self._drafter = Drafter(journal.checkpoint_ticks)
        self._checkpoint: Checkpoint | None = None
        """It is stored with the commit after its own, so that two frames share the cost."""
        self.name = name_of(self._path)

    def recover(self) -> Recovered | None:
        if self._path is None:
            return None
        self._lock(self._path)
        if not self._path.exists():
            return None
        with Reader.open(self._path) as reader:
            self._blank = reader.blank
            recovered = reader.recover()
        self._serial = recovered.serial if recovered else 0
        return recovered

    def start(self, base: Save | None) -> None:
        """`base` is what a new journal starts from."""
        with explained(self._path):
            target = ":memory:" if self._path is None else self._path.resolve()
            self._connection = connection = sqlite3.connect(target, isolation_level=None, check_same_thread=False)
            self._exits.callback(self._disconnect)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA synchronous = {'FULL' if self._journal.fsync else 'NORMAL'}")
            if self._blank:
                connection.executescript(CREATE)
            connection.execute(f"PRAGMA user_version = {FORMAT}")
            if base is not None:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    self._store_checkpoint(Checkpoint(0, base.crowd.tick, codec.encode(base.crowd)))
                    self._store(base.crowd.tick, base.game_state)
            self._pruned = connection.execute("SELECT coalesce(min(serial), 1) - 1 FROM batches").fetchone()[0]
            if isinstance(target, Path):
                flusher = self._exits.enter_context(contextlib.closing(Flusher(connection, target)))
                self._around_commit = flusher.around_commit

    def reader(self) -> Reader:
        return Reader(self._connection, self._path)

    def commit(self, batch: Batch, crowd: Crowd, told: Iterable[int], game_state: bytes | None) -> None:
        """`crowd` is as the batch left it, and `told` are the instances to which it sent an event."""
        serial, execute, blob = self._serial + 1, self._connection.execute, codec.encode(batch)
        with self._around_commit(len(blob) + len(game_state or b"")), explained(self._path), self._connection:
            execute("BEGIN IMMEDIATE")
            execute("INSERT INTO batches VALUES (?, ?)", (serial, blob))
            self._store(batch.tick, game_state)
            if self._checkpoint is not None:
                self._store_checkpoint(self._checkpoint)
            if self._pruned < self._prunable:
                self._pruned = min(self._pruned + _PRUNED_PER_COMMIT, self._prunable)
                execute("DELETE FROM batches WHERE serial <= ?", (self._pruned,))
        self._serial, self._checkpoint = serial, None
        self._drafter.note(batch, told, len(blob))
        if not batch.second:
            self._checkpoint = self._drafter.work(serial, crowd)

    def close(self) -> None:
        with self._exits:
            if self._checkpoint is not None:
                # If this fails, nothing is lost: recovery starts from the one before.
                with contextlib.suppress(sqlite3.Error), self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    self._store_checkpoint(self._checkpoint)

    def _store(self, tick: int, game_state: bytes | None) -> None:
        if game_state is not None:
            self._connection.execute("REPLACE INTO game VALUES (1, ?, ?)", (tick, codec.seal(game_state)))

    def _store_checkpoint(self, checkpoint: Checkpoint) -> None:
        execute, keep = self._connection.execute, self._journal.keep_ticks
        execute("INSERT INTO checkpoints VALUES (?, ?, ?)", checkpoint)
        if keep is not None:
            query = "SELECT coalesce(max(serial), 0) FROM checkpoints WHERE tick <= ?"
            self._prunable = execute(query, (checkpoint.tick - keep,)).fetchone()[0]
            execute("DELETE FROM checkpoints WHERE serial < ?", (self._prunable,))

    def _lock(self, path: Path) -> None:
        """Lock a file beside the journal, through SQLite, so that it works everywhere and readers are not shut out."""
        with explained(path):
            if path.is_dir():
                raise JournalError(f"{self.name} is a folder")
            lock_file = Path(f"{path.resolve()}-lock")
            lock = sqlite3.connect(lock_file, timeout=0, isolation_level=None, check_same_thread=False)
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                lock.close()
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise JournalError(f"{self.name} is in use by another runtime") from None
                raise
        self._exits.callback(_remove, lock_file)
        self._exits.callback(lock.close)

    def _disconnect(self) -> None:
        # Back to a single file, which can be copied or read from a read-only folder. A reader may prevent that.
        with contextlib.suppress(sqlite3.Error):
            self._connection.execute("PRAGMA busy_timeout = 0")
            self._connection.execute("PRAGMA journal_mode = DELETE")
        self._connection.close()


def _remove(file: Path) -> None:
    with contextlib.suppress(OSError):  # on Windows, the next runtime may have it open already
        file.unlink()
