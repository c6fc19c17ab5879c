"""Whole journals: recovering one, backing one up, setting one aside, and saving what is left of a damaged one."""

import contextlib
import itertools
import threading
from os import PathLike
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from retinue.journal.lock import SIDE_FILES, Commit, Lock
from retinue.journal.reader import Reader, Recovered
from retinue.journal.schema import explained, name_of
from retinue.journal.wal import Flaw, find_flaw
from retinue.model.errors import JournalError


class Loss(NamedTuple):
    """Commits that are gone from a journal, or may be."""

    flaw: Flaw
    survivor: Commit | None
    without_log: bool
    """Whether the file alone goes further than it does with what can be read of its log."""

    def refusal(self, path: Path) -> JournalError:
        left = "No tick survives" if self.survivor is None else f"The last tick that survives is {self.survivor.tick}"
        return JournalError(
            f"{name_of(path)} was not closed, and {self.flaw.value}. {left}. Put a sound -wal file back, or go on "
            'from what is left with resume="salvage" (for `retinue run`, --salvage)'
        )


def find_loss(path: Path, lock: Lock) -> Loss | None:
    with explained(path):
        flaw = find_flaw(path)
    if flaw is None:
        return None
    with Reader.open(path, without_log=True) as reader:  # it raises if this is no journal of ours
        alone = _last_commit(reader)
    if flaw is Flaw.MISSING:
        # Another SQLite program may have taken the log into the file, and then nothing is gone.
        is_whole = lock.last_commit is not None and lock.last_commit.serial <= (alone.serial if alone else 0)
        return None if is_whole else Loss(flaw, alone, True)
    with contextlib.suppress(JournalError), Reader.open(path) as reader:
        if (with_log := _last_commit(reader)) is not None and (alone is None or with_log > alone):
            return Loss(flaw, with_log, False)
    return Loss(flaw, alone, True)


def _last_commit(reader: Reader) -> Commit | None:
    try:
        reader.verify()
        recovered = reader.recover()
    except JournalError:
        return None
    return recovered and Commit(recovered.serial, recovered.crowd.tick)


def recover(path: Path) -> Recovered | None:
    """Another thread looks for damage meanwhile, as that reads the whole file and hardly needs the GIL."""
    errors: list[Exception] = []

    def verify() -> None:
        try:
            with Reader.open(path) as checker:
                checker.verify()
        except Exception as error:
            errors.append(error)

    with Reader.open(path) as reader:
        (checking := threading.Thread(target=verify, name="retinue journal check")).start()
        try:
            return reader.recover()
        finally:
            checking.join()
            if errors:
                raise errors[0] from None


def salvage(path: Path, loss: Loss) -> None:
    """Put what survives in the journal's place, and keep the damaged files aside."""
    with explained(path):
        if loss.survivor is None:
            set_aside(path)
            return
        with Reader.open(path, without_log=loss.without_log) as reader:
            copy = _copy(reader, path)
        set_aside(path)
        copy.replace(path.resolve())


def set_aside(path: Path) -> None:
    """Rename ai.db to ai.old-1.db, or to the next such name that is free."""
    with explained(path):
        path = path.resolve()
        names = (path.with_stem(f"{path.stem}.old-{number}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        for suffix in (*SIDE_FILES, ""):  # the journal last, so that a second try finishes what a crash cut short
            with contextlib.suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{aside}{suffix}")


def back_up(journal: str | PathLike[str], to: str | PathLike[str]) -> None:
    """Copy a journal, as of its last commit, into one file. An earlier journal of that name is replaced.

    A game may be writing to it. The call takes as long as the copy does, so make it from another thread or process.
    """
    source, target = Path(journal), Path(to)
    _refuse_loss(source)
    with Reader.open(source) as reader, contextlib.closing(Lock(target)) as lock, explained(target):
        if target.exists():
            if target.samefile(source):
                raise JournalError(f"{name_of(source)} cannot be its own backup")
            Reader.check_is_ours(target)
        copy = _copy(reader, target)
        for suffix in SIDE_FILES:
            Path(f"{target.resolve()}{suffix}").unlink(missing_ok=True)
        copy.replace(target.resolve())
        lock.note(None)


def _refuse_loss(path: Path) -> None:
    """A copy would look whole."""
    try:
        lock = Lock(path)
    except JournalError:  # a runtime has it, and looked when it opened it
        return
    with contextlib.closing(lock):
        if path.exists() and (loss := find_loss(path, lock)) is not None:
            raise loss.refusal(path)


def _copy(reader: Reader, beside: Path) -> Path:
    copy = Path(f"{beside.resolve()}-copy-{uuid4().hex[:8]}")  # a name that no file of the user's has
    try:
        reader.copy_to(copy)
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
    return copy
