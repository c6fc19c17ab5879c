"""Encoding stored data, and reading it back as it went in. Decoding builds data, and runs nothing."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar

import msgpack
import msgspec

from retinue.model.tagged import Tag, Tagged, tagged
from retinue.model.values import Keyed, Value

T = TypeVar("T")
_TAGGED = 1
"""The code of our one MessagePack extension."""


def unpack(body: bytes, kind: type[T]) -> T:
    try:
        return _decoder(kind).decode(body)  # type: ignore[no-any-return,arg-type]
    except (TypeError, msgspec.DecodeError):  # msgspec cannot read a dict that is the key of another
        return convert(unpack_plain(body), kind)


def unpack_plain(body: bytes) -> Any:
    return msgpack.unpackb(body, use_list=False, strict_map_key=False, object_pairs_hook=Keyed, ext_hook=_extension)


def convert(plain: object, kind: type[T]) -> T:
    return msgspec.convert(plain, kind, dec_hook=_restore)


def stored_form(value: Any) -> object:
    """The encoders' hook, for a tagged value or a class that has `stored` and `restored`."""
    if not isinstance(value, Tagged):
        return value.stored()
    if value.packed is None:
        value.packed = msgspec.msgpack.Ext(_TAGGED, pack((value.tag, value.plain)))
    return value.packed


pack = msgspec.msgpack.Encoder(enc_hook=stored_form).encode


def pack_changing(stored: object, change: Callable[[Tagged], Value]) -> bytes:
    """With each tagged value replaced. Tags inside tagged values are for `change` to see to."""

    def hook(value: object) -> object:
        return msgspec.Raw(pack(change(value))) if isinstance(value, Tagged) else stored_form(value)

    return msgspec.msgpack.encode(stored, enc_hook=hook)


def tagged_in(stored: object) -> list[Tagged]:
    """The outermost ones, each object once. The encoder finds them many times sooner than a walk in Python would."""
    found: dict[int, Tagged] = {}

    def hook(value: object) -> object:
        if not isinstance(value, Tagged):
            return stored_form(value)
        found[id(value)] = value
        return None

    msgspec.msgpack.encode(stored, enc_hook=hook)
    return list(found.values())


def members_in(stored: object) -> tuple[Tagged, ...]:
    """The enum members, even those inside records, each once."""
    found = tagged_in(stored)
    records = [value.plain for value in found if value.tag.member is None]
    members = [value for value in found if value.tag.member is not None] + list(members_in(records) if records else ())
    return tuple({pack(member): member for member in members}.values())


def _extension(code: int, body: bytes | memoryview) -> Tagged:
    if code != _TAGGED:
        raise ValueError(f"no value is stored with the code {code}")
    return _unpack_tagged(bytes(body))


@lru_cache(4096)
def _unpack_tagged(body: bytes) -> Tagged:
    tag, plain = unpack(body, tuple[Tag, Value])
    return tagged(plain, tag)


@cache
def _decoder(kind: type) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind, dec_hook=_restore, ext_hook=_extension)


def _restore(kind: Any, value: Any) -> Any:
    return _frozen(value) if kind is Value else kind.restored(value)


def _frozen(value: Any) -> Any:
    """MessagePack has one kind of array, and a stored value holds only tuples and read-only dicts."""
    if type(value) is list:
        return tuple([_frozen(item) if type(item) is list or type(item) is dict else item for item in value])
    if type(value) is dict:
        return Keyed({key: _frozen(item) for key, item in value.items()})
    return value
