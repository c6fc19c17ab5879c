"""Reading stored data back as it went in. Decoding builds data, and runs nothing."""

from functools import cache
from typing import Any, TypeVar

import msgpack
import msgspec

from retinue.model.values import Keyed

T = TypeVar("T")


def unpack(body: bytes, kind: type[T]) -> T:
    try:
        return _decoder(kind).decode(body)  # type: ignore[no-any-return,arg-type]
    except (TypeError, msgspec.DecodeError):  # msgspec cannot read a dict that is the key of another
        plain = msgpack.unpackb(body, use_list=False, strict_map_key=False, object_pairs_hook=Keyed)
        return msgspec.convert(plain, kind, dec_hook=_restore_value)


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
