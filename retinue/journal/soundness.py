"""Looking for damage in a journal before a runtime goes on from it."""

import sqlite3
from typing import Any

from retinue.journal import codec
from retinue.model.errors import JournalError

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
