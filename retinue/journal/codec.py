"""The stored form of batches, crowds and frames. A blob has a checksum, the format's number, and MessagePack."""

import contextlib
import zlib
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from retinue.model.errors import JournalError, UsageError
from retinue.model.frames import Frame, Shape
from retinue.model.packing import pack, stored_form, unpack

FORMAT = 3
_STAMP = bytes([FORMAT])
_FIRST_CONTAINER = 0x80
"""Formats 1 and 2 had no stamp. Their blobs begin with a list or a dict, and so with this byte or a higher one."""

MAX_FRAME_BYTES = 64_000_000
T = TypeVar("T")


def seal(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4) + body


def unseal(blob: bytes, what: str) -> bytes:
    if not isinstance(blob, bytes) or zlib.crc32(body := blob[4:]).to_bytes(4) != blob[:4]:
        raise JournalError(f"{what} is damaged: a checksum does not match")
    return body


def encode(value: object) -> bytes:
    return seal(_STAMP + pack(value))


def encode_into(buffer: bytearray, value: object) -> None:
    """As `encode`, for a large value: fresh memory would cost more than the encoding."""
    msgspec.msgpack.Encoder(enc_hook=stored_form).encode_into(value, buffer, 5)
    buffer[4] = FORMAT
    buffer[:4] = zlib.crc32(memoryview(buffer)[4:]).to_bytes(4)


def unstamp(blob: bytes, what: str) -> tuple[int | None, bytes]:
    """Its format, if it says which, and its MessagePack."""
    if not (body := unseal(blob, what)) or body[0] >= _FIRST_CONTAINER:
        return None, body
    check_format(body[0], what)
    return body[0], body[1:]


def decode(packed: bytes | msgspec.Raw, kind: type[T], what: str) -> T:
    try:
        return unpack(bytes(packed), kind)
    except (msgspec.DecodeError, RecursionError, ValueError, TypeError) as error:
        raise JournalError(f"{what} is damaged: {error}") from None


@contextlib.contextmanager
def reporting_damage(what: str) -> Iterator[None]:
    """Around code that takes plain data apart."""
    try:
        yield
    except (RecursionError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise JournalError(f"{what} is damaged: {error!r}") from None


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise JournalError(f"{what} has format {found}, and this Retinue reads up to {FORMAT}; upgrade Retinue")


def pack_frame(picture: Frame | list[Shape]) -> bytes:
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
