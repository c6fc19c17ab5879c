"""The stored form of batches and crowds: MessagePack behind a checksum. Decoding builds data, and runs nothing."""

import zlib
from functools import cache
from typing import Any, TypeVar

import msgspec

from retinue.agents.inputs import FORMAT
from retinue.model.errors import JournalError
from retinue.model.values import Keyed

T = TypeVar("T")


def seal(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4) + body


def unseal(blob: bytes, what: str) -> bytes:
    if not isinstance(blob, bytes) or zlib.crc32(body := blob[4:]).to_bytes(4) != blob[:4]:
        raise JournalError(f"{what} is damaged: a checksum does not match")
    return body


def encode(value: object) -> bytes:
    return seal(msgspec.msgpack.encode(value))


def encode_into(buffer: bytearray, value: object) -> None:
    """As `encode`, for a large value: fresh memory would cost more than the encoding."""
    msgspec.msgpack.Encoder().encode_into(value, buffer, 4)
    buffer[:4] = zlib.crc32(memoryview(buffer)[4:]).to_bytes(4)


def encode_part(value: object) -> msgspec.Raw:
    """What `encode` copies as it is, in the value's place."""
    return msgspec.Raw(msgspec.msgpack.encode(value))


def decode(blob: bytes, kind: type[T], what: str) -> T:
    try:
        return _decoder(kind).decode(unseal(blob, what))  # type: ignore[no-any-return,arg-type]
    except (msgspec.DecodeError, RecursionError, ValueError, TypeError) as error:
        raise JournalError(f"{what} is damaged: {error}") from None


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise JournalError(f"{what} has format {found}, and this Retinue reads up to {FORMAT}; upgrade Retinue")


@cache
def _decoder(kind: type) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind, dec_hook=_restore_value)


def _restore_value(_: type, value: Any) -> Any:
    """MessagePack has one kind of array, and a stored value holds only tuples and read-only dicts."""
    if type(value) is list:
        return tuple([_restore_value(_, item) for item in value])
    if type(value) is dict:
        return Keyed({key: _restore_value(_, item) for key, item in value.items()})
    return value
