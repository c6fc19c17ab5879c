"""The tables of a journal, looking for damage in them, and SQLite's errors in the user's terms."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from retinue.journal import codec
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
    sqlite3.SQLITE_TOOBIG: "cannot be written: the world or the minds are too large for SQLite",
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
    """It names a cause only where the error gives one, or one can be seen."""
    if isinstance(error, OSError):
        cause = "it or its folder is read-only" if isinstance(error, PermissionError) else error.strerror
        return JournalError(f"{name_of(path)} cannot be used: {cause}")
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    cause = _CAUSES.get(code)
    if path is not None and code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR):
        cause = _diagnose(path, is_opening=code == sqlite3.SQLITE_CANTOPEN)
    return JournalError(f"{name_of(path)} {cause or 'cannot be used'} ({error})")


def _diagnose(path: Path, is_opening: bool) -> str | None:
    """SQLite does not pass on the system's reason."""
    if not path.parent.is_dir():
        return "cannot be opened: its folder does not exist"
    if shutil.disk_usage(path.parent).free < 1 << 16:
        return _CAUSES[sqlite3.SQLITE_FULL]
    if not is_opening:
        return "cannot be read or written: the disk is full, over a quota or failing"
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:  # too many files are open
        return f"cannot be opened: {error.strerror}"
    if path.exists() and not os.access(path, os.R_OK):
        return "cannot be opened: this user may not read it"
    if not all(os.access(place, os.W_OK) for place in (path.parent, path) if place.exists()):
        return "cannot be opened: it or its folder is read-only"
    return None


WHOLLY_CHECKED_BYTES = 64_000_000
_BODIES = """
SELECT body FROM batches WHERE serial > :since UNION ALL SELECT body FROM checkpoints WHERE serial >= :since
"""


def verify(connection: sqlite3.Connection, name: str, is_blank: bool) -> None:
    """It checks the structure that commits will write into, and all that a later recovery could need.

    In a small journal it checks the older history too. In a large one, that is checked whenever it is read.
    """
    if (verdict := _ask(connection, "PRAGMA quick_check(1)")) != "ok":
        raise JournalError(f"{name} is damaged: {verdict.splitlines()[-1]}")
    if is_blank:
        return
    checkpoint = _ask(connection, "SELECT max(serial) FROM checkpoints")
    if checkpoint is None:
        if _ask(connection, "SELECT count(*) FROM batches"):
            raise JournalError(f"{name} is damaged: it has no checkpoint")
        return
    needed = connection.execute("SELECT serial FROM batches WHERE serial > ? ORDER BY serial", (checkpoint,))
    for expected, (serial,) in enumerate(needed.fetchall(), checkpoint + 1):
        if serial != expected:
            raise JournalError(f"{name} is damaged: batch {expected} is missing")
    is_bulky = _ask(connection, "PRAGMA page_count") * _ask(connection, "PRAGMA page_size") > WHOLLY_CHECKED_BYTES
    for (body,) in connection.execute(_BODIES, {"since": checkpoint if is_bulky else 0}):
        codec.unseal(body, name)


def _ask(connection: sqlite3.Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]
