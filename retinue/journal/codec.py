"""The stored form of batches and crowds: MessagePack behind a checksum."""

import zlib
from typing import TypeVar

import msgspec

from retinue.model.errors import JournalError
from retinue.model.packing import stored_form, unpack
from retinue.state.inputs import FORMAT

T = TypeVar("T")


def seal(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4) + body


def unseal(blob: bytes, what: str) -> bytes:
    if not isinstance(blob, bytes) or zlib.crc32(body := blob[4:]).to_bytes(4) != blob[:4]:
        raise JournalError(f"{what} is damaged: a checksum does not match")
    return body


def encode(value: object) -> bytes:
    return seal(msgspec.msgpack.encode(value, enc_hook=stored_form))


def encode_into(buffer: bytearray, value: object) -> None:
    """As `encode`, for a large value: fresh memory would cost more than the encoding."""
    msgspec.msgpack.Encoder(enc_hook=stored_form).encode_into(value, buffer, 4)
    buffer[:4] = zlib.crc32(memoryview(buffer)[4:]).to_bytes(4)


def encode_part(value: object) -> msgspec.Raw:
    """What `encode` copies as it is, in the value's place."""
    return msgspec.Raw(msgspec.msgpack.encode(value))


def decode(blob: bytes, kind: type[T], what: str) -> T:
    return decode_part(unseal(blob, what), kind, what)


def decode_part(body: bytes | msgspec.Raw, kind: type[T], what: str) -> T:
    try:
        return unpack(bytes(body), kind)
    except (msgspec.DecodeError, RecursionError, ValueError, TypeError) as error:
        raise JournalError(f"{what} is damaged: {error}") from None


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise JournalError(f"{what} has format {found}, and this Retinue reads up to {FORMAT}; upgrade Retinue")
