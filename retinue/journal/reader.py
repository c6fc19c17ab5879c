"""Reading a journal without changing it, even while a game writes to it."""

import sqlite3
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from retinue.agents.crowd import Batch, Crowd
from retinue.journal import codec
from retinue.journal.schema import APPLICATION_ID, explained, name_of
from retinue.model.errors import JournalError

_PAGE = 64


class Recovered(NamedTuple):
    crowd: Crowd
    serial: int
    game_state: bytes | None


class Reader:
    def __init__(self, connection: sqlite3.Connection, path: Path | None) -> None:
        self._connection = connection
        self._path = path
        self.name = name_of(path)

    @classmethod
    def open(cls, file: str | PathLike[str]) -> Self:
        path = Path(file)
        with explained(path):
            if not path.is_file():
                raise JournalError(f"{name_of(path)} {'is a folder' if path.is_dir() else 'does not exist'}")
            reader = cls(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None), path)
        try:
            reader._check_identity()
        except JournalError:
            reader.close()
            raise
        return reader

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @property
    def blank(self) -> bool:
        """An empty file, or one whose runtime stopped before it had made the tables."""
        return self._rows("SELECT count(*) FROM sqlite_master") == [(0,)]

    def checkpoint(self, *, latest: bool) -> tuple[Crowd, int] | None:
        """The newest or the oldest stored crowd, and the serial of the last batch in it."""
        order = "DESC" if latest else "ASC"
        rows = [] if self.blank else self._rows(f"SELECT serial, body FROM checkpoints ORDER BY serial {order} LIMIT 1")
        return (codec.decode(rows[0][1], Crowd, self.name), rows[0][0]) if rows else None

    def batches(self, after: int | None = None) -> Iterator[Batch]:
        """In order, from the one after the serial `after`, or from the oldest that is kept."""
        if self.blank:
            return
        query = "SELECT serial, body FROM batches WHERE serial > ? ORDER BY serial LIMIT ?"
        last = after or 0
        while rows := self._rows(query, last, _PAGE):  # short reads, which hold no writer up
            for serial, body in rows:
                if after is not None and serial != last + 1:
                    raise JournalError(f"{self.name} is damaged, or was pruned meanwhile: batch {last + 1} is missing")
                last = serial
                yield codec.decode(body, Batch, self.name)

    def recover(self) -> Recovered | None:
        """The crowd as of the last commit, or None if nothing was ever committed."""
        if (verdict := self._rows("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise JournalError(f"{self.name} is damaged: {verdict.splitlines()[-1]}")
        if (start := self.checkpoint(latest=True)) is None:
            if next(self.batches(), None) is not None:
                raise JournalError(f"{self.name} is damaged: it has no checkpoint")
            return None
        crowd, serial = start
        for batch in self.batches(serial):
            try:
                crowd.apply(batch)
            except (KeyError, AssertionError, TypeError):
                raise JournalError(f"{self.name} is damaged: tick {batch.tick} does not follow from the last") from None
            serial += 1
        stored = self._rows("SELECT body FROM game")
        return Recovered(crowd, serial, codec.unseal(stored[0][0], self.name) if stored else None)

    def _check_identity(self) -> None:
        application = self._rows("PRAGMA application_id")[0][0]
        if application != APPLICATION_ID and not (application == 0 and self.blank):
            raise JournalError(f"{self.name} is not a Retinue journal, but another program's database")
        codec.check_format(self._rows("PRAGMA user_version")[0][0], self.name)

    def _rows(self, query: str, *values: int) -> list[tuple]:  # type: ignore[type-arg]
        with explained(self._path):
            return self._connection.execute(query, values).fetchall()
