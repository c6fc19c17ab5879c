"""Reading stored data back as it went in. Decoding builds data, and runs nothing."""

from functools import cache, partial
from typing import Any, TypeVar

import msgpack
import msgspec

from retinue.model.values import Keyed, Value

T = TypeVar("T")


def unpack(body: bytes, kind: type[T]) -> T:
    try:
        return _decoder(kind).decode(body)  # type: ignore[no-any-return,arg-type]
    except (TypeError, msgspec.DecodeError):  # msgspec cannot read a dict that is the key of another
        return convert(unpack_plain(body), kind)


def unpack_plain(body: bytes) -> Any:
    return msgpack.unpackb(body, use_list=False, strict_map_key=False, object_pairs_hook=Keyed)


def convert(plain: object, kind: type[T]) -> T:
    return msgspec.convert(plain, kind, dec_hook=_restore)


def stored_form(value: Any) -> object:
    """The encoders' hook, for a class that has `stored` and `restored`."""
    return value.stored()


pack = partial(msgspec.msgpack.encode, enc_hook=stored_form)


@cache
def _decoder(kind: type) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind, dec_hook=_restore)


def _restore(kind: Any, value: Any) -> Any:
    return _frozen(value) if kind is Value else kind.restored(value)


def _frozen(value: Any) -> Any:
    """MessagePack has one kind of array, and a stored value holds only tuples and read-only dicts."""
    if type(value) is list:
        return tuple([_frozen(item) if type(item) is list or type(item) is dict else item for item in value])
    if type(value) is dict:
        return Keyed({key: _frozen(item) for key, item in value.items()})
    return value
