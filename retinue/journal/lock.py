"""The files beside a journal, and among them the `-lock`. It keeps a second runtime out, and names the last commit.

SQLite's locks will not do: POSIX drops them when the process closes any copy of the file, as a game does that backs up
its own folder.
"""

import contextlib
import os
import struct
import sys
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from retinue.forks import kept_from_children
from retinue.journal.schema import explained, name_of
from retinue.model.errors import JournalError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

SIDE_FILES = ("-wal", "-shm", "-journal")
"""SQLite's. It takes over, or deletes, whatever has such a name."""
_DATABASE, _SAVE = b"SQLite format 3", b"Retinue "
_NOTE = struct.Struct(">qq")
_WINDOWS_LOCK_BYTE = 1 << 30
"""Past the end, as Windows would not let a locked byte be copied."""
_FLOCK = struct.Struct("hhqqi4x")
"""Linux's: the kind of lock, from where its start is counted, its start, its length and a process id."""
_SQLITE_IN_USE = {"": (0x40000002, 510), "-shm": (128, 1)}
"""The bytes on which each connection holds a shared lock, to keep others from deleting or resetting the log."""


class Commit(NamedTuple):
    serial: int
    tick: int


class Lock:
    def __init__(self, journal: Path) -> None:
        self._files: list[BinaryIO] = []
        """Those that hold locks, which a forked child would share."""
        self.is_pinned = False
        with explained(journal), contextlib.ExitStack() as exits:
            exits.enter_context(kept_from_children(self._let_go))
            if journal.is_dir():
                raise JournalError(f"{name_of(journal)} is a folder")
            if not journal.parent.is_dir():
                raise JournalError(f"{name_of(journal)} cannot be opened: its folder does not exist")
            self._journal = journal.resolve()
            self._path = Path(f"{self._journal}-lock")
            check_is_no_side_file(self._journal)
            check_side_file(self._journal, "-lock")
            while not self._acquire(journal):
                pass
            exits.callback(self._release)
            if sys.platform == "linux":  # for `state_of_game`, since nobody can ask about a flock without taking it
                with contextlib.suppress(OSError):
                    fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, 0, 1, 0))
            for suffix in SIDE_FILES:  # only now, as reading them would drop the locks of a runtime in this process
                check_side_file(self._journal, suffix)
            self._file.seek(0)
            note = self._file.read()
            self._exits = exits.pop_all()
        self.last_commit = Commit(*_NOTE.unpack(note)) if len(note) == _NOTE.size else None
        """As noted by a runtime that did not close. It is not flushed, so after a power cut it may be behind."""

    def note(self, commit: Commit | None) -> None:
        self._file.seek(0)
        if commit is None:
            self._file.truncate()
        else:
            self._file.write(_NOTE.pack(*commit))

    def pin_log(self, until: contextlib.ExitStack) -> None:
        """Double SQLite's shared locks with Linux's kind that only closing this very descriptor lets go."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # some file systems have no such locks
                for suffix, (start, length) in _SQLITE_IN_USE.items():
                    file = until.enter_context(Path(f"{self._journal}{suffix}").open("rb"))  # noqa: SIM115
                    self._files.append(file)
                    fcntl.fcntl(file, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, start, length, 0))
                self.is_pinned = True

    def close(self) -> None:
        self._exits.close()

    def _release(self) -> None:
        is_blank = not os.fstat(self._file.fileno()).st_size
        if sys.platform == "win32":  # an open file cannot be deleted there, so none can be deleted under its holder
            self._file.close()
        if is_blank:
            with contextlib.suppress(OSError):
                self._path.unlink()
        with contextlib.closing(self._file):
            if sys.platform != "win32":  # closing is not enough while a program that is being started has a copy
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def _let_go(self) -> None:
        for file in self._files:
            file.close()

    def _acquire(self, journal: Path) -> bool:
        """False if the last holder deleted the file between its opening and its locking."""
        self._file = file = open(self._path, "r+b", buffering=0, opener=_creating)  # noqa: SIM115
        self._files.append(file)
        try:
            if sys.platform == "win32":
                file.seek(_WINDOWS_LOCK_BYTE)
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            file.close()
            if isinstance(error, BlockingIOError | PermissionError):
                raise JournalError(f"{name_of(journal)} is in use by another runtime") from None
            raise
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):
                return True
        file.close()
        return False


def state_of_game(journal: Path) -> Literal["closed", "alive", "crashed", "unknown"]:
    """Of the last to open the journal. It takes no lock, as that could keep a game out."""
    path = Path(f"{journal.resolve()}-lock")
    if sys.platform == "linux":
        with contextlib.suppress(OSError), path.open("rb") as file:
            found = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 1, 0))
            if _FLOCK.unpack(found)[0] != fcntl.F_UNLCK:
                return "alive"
            return "crashed" if path.exists() else "closed"
    return "unknown" if path.exists() else "closed"


def _creating(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)


def check_side_file(journal: Path, suffix: str) -> None:
    """Refuse a journal whose use would destroy another journal, or a save, that has the name of that side file."""
    if _begins_with(side_file := Path(f"{journal}{suffix}"), _DATABASE, _SAVE):
        raise JournalError(f"{name_of(journal)} needs the name {side_file.name} for itself; rename one of the two")


def check_is_no_side_file(path: Path) -> None:
    """Refuse to write under a name that a journal may need, even if nothing has it now."""
    for suffix in (*SIDE_FILES, "-lock"):
        if path.name.endswith(suffix) and _begins_with(owner := Path(str(path).removesuffix(suffix)), _DATABASE):
            raise JournalError(f"the name {path.name} belongs to {name_of(owner)}; give another")


def _begins_with(path: Path, *magic: bytes) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_DATABASE)).startswith(magic)
    return False
