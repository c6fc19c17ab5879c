"""The tables of a journal, and SQLite's errors in the user's terms."""

import contextlib
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from retinue.journal.codec import FORMAT
from retinue.model.errors import JournalError

APPLICATION_ID = int.from_bytes(b"Rtnu")

CREATE = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS batches (serial INTEGER PRIMARY KEY, body BLOB NOT NULL);
-- The crowd as it was after the batch of the same serial.
CREATE TABLE IF NOT EXISTS checkpoints (serial INTEGER PRIMARY KEY, tick INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS game (id INTEGER PRIMARY KEY CHECK (id = 1), tick INTEGER NOT NULL, body BLOB NOT NULL);
-- Inputs that no tick had taken when the runtime closed. The next batch holds them.
CREATE TABLE IF NOT EXISTS unticked (id INTEGER PRIMARY KEY CHECK (id = 1), body BLOB NOT NULL);
-- The crowd as it was when the runtime closed. It holds only while `serial` is that of the last batch.
CREATE TABLE IF NOT EXISTS snapshot
    (id INTEGER PRIMARY KEY CHECK (id = 1), serial INTEGER NOT NULL, body BLOB NOT NULL);
COMMIT;
"""
"""It makes a new journal, and brings one of an earlier format up to date."""

_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a Retinue journal",
    sqlite3.SQLITE_CORRUPT: "is damaged",
    sqlite3.SQLITE_ERROR: "is damaged",
    sqlite3.SQLITE_FULL: "cannot be written: the disk is full",
    sqlite3.SQLITE_READONLY: "cannot be written: it or its folder is read-only",
    sqlite3.SQLITE_BUSY: "is in use by another program",
    sqlite3.SQLITE_CONSTRAINT: "is being written by another runtime",
}


def name_of(path: Path | None) -> str:
    return "the journal in memory" if path is None else f"the journal {path}"


@contextlib.contextmanager
def explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise explanation(path, error) from None


def explanation(path: Path | None, error: sqlite3.Error | OSError) -> JournalError:
    if isinstance(error, OSError):
        cause = "it or its folder is read-only" if isinstance(error, PermissionError) else error.strerror
        return JournalError(f"{name_of(path)} cannot be opened: {cause}")
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return JournalError(f"{name_of(path)} {_CAUSES.get(code) or _diagnose(path, code)} ({error})")


def _diagnose(path: Path | None, code: int) -> str:
    if path is None:
        return "cannot be written"
    if not path.parent.is_dir():
        return "cannot be opened: its folder does not exist"
    if shutil.disk_usage(path.parent).free < 1 << 16:
        return _CAUSES[sqlite3.SQLITE_FULL]
    if code == sqlite3.SQLITE_CANTOPEN:
        return "cannot be opened: it or its folder is read-only"
    return "cannot be written: the disk is full, over a quota or failing"
