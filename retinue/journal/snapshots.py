"""The crowd as a runtime left it on closing, which spares the next one the ticks since the last checkpoint.

It is no checkpoint, since it has taken the inputs that came after the last tick. It adds nothing to the rest of the
journal, and the next commit outdates it.
"""

import sqlite3

from msgspec import Struct

from retinue.journal import codec
from retinue.state.crowd import Crowd

WORTHWHILE_BYTES = 250_000
"""Less history than this is recovered in a few hundredths of a second."""
_SINCE_CHECKPOINT = "SELECT total(length(body)) FROM batches WHERE serial > (SELECT max(serial) FROM checkpoints)"


class Snapshot(Struct, array_like=True):
    crowd: Crowd
    taken: int
    """How many of the unticked inputs it has taken. Until the next commit, their list can only grow."""


def is_worthwhile(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute(_SINCE_CHECKPOINT).fetchone()[0] > WORTHWHILE_BYTES)


def store(connection: sqlite3.Connection, serial: int, snapshot: Snapshot) -> None:
    connection.execute("REPLACE INTO snapshot VALUES (1, ?, ?)", (serial, codec.encode(snapshot)))
