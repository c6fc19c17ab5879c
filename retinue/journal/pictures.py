"""The stored form of the frames that a game records."""

import zlib
from typing import TypeVar

import msgspec

from retinue.model.errors import JournalError, UsageError
from retinue.model.frames import Frame, Shape

MAX_FRAME_BYTES = 64_000_000
T = TypeVar("T")


def pack(picture: Frame | list[Shape]) -> bytes:
    try:
        body = msgspec.msgpack.encode(picture, enc_hook=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"a frame holds shapes of numbers and strings: {error}") from None
    if len(body) > MAX_FRAME_BYTES:
        raise UsageError(f"a frame may take {MAX_FRAME_BYTES:,} bytes at most")
    return zlib.compress(body, 1)


def unpack_frame(packed: bytes) -> Frame:
    return _unpack(packed, Frame)


def unpack_shapes(packed: bytes) -> list[Shape]:
    return _unpack(packed, list[Shape]) if packed else []


def _unpack(packed: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(zlib.decompressobj().decompress(packed, MAX_FRAME_BYTES), type=kind)
    except (zlib.error, msgspec.DecodeError) as error:
        raise JournalError(f"a recorded frame cannot be read: {error}") from None
