"""Finding out whether SQLite's write-ahead log has lost commits. SQLite reads up to the first flaw, and says nothing.

The layout is that of "The Write-Ahead Log" in SQLite's "Database File Format".
"""

import struct
from enum import Enum
from pathlib import Path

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
