"""Keys that reach into the nested dicts of a keyed fact. They are plain tuples, so they are stored like any key."""

from collections.abc import Iterator
from typing import Any

from retinue.model.values import KEYS, PATH, PRESENCE, Keyed, Value, is_path


def keys_in(key: Value) -> tuple[Value, ...]:
    """The keys to follow from the fact. The whole fact has none."""
    return () if key is None else key[1:] if is_path(key) else (key,)


def key_for(keys: tuple[Value, ...]) -> Value:
    return (PATH, *keys) if len(keys) > 1 else keys[0] if keys else None


def entry(value: Any, key: Value) -> Value:
    """What a fact's value has at a key of any kind. What is absent reads as None."""
    if not is_path(key):
        return value if key is None else value.get(key) if hasattr(value, "get") else None
    for part in key[1:]:
        value = value.get(part) if isinstance(value, dict) else None
    if key[0] == PATH:
        return value
    return None if not isinstance(value, dict) else tuple(value) if key[0] == KEYS else True


def with_path(old: Any, key: tuple[Value, ...], value: Value, kind: type = Keyed) -> Value:
    """A copy in which `entry` finds that value. The dicts on the way are made anew, as `kind`."""
    if len(key) > 1:
        entries = old if isinstance(old, dict) else {}
        return kind({**entries, key[1]: with_path(entries.get(key[1]), (key[0], *key[2:]), value, kind)})
    if key[0] == PATH or value is None:
        return value
    entries = old if isinstance(old, dict) else kind()
    return entries if key[0] == PRESENCE else kind({part: entries.get(part, kind()) for part in value})


def differences(old: Any, new: Any, keys: tuple[Value, ...]) -> Iterator[Value]:
    """The innermost keys at which two values differ that were found by following `keys`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for part in old.keys() | new.keys():
            if old.get(part) != new.get(part):
                yield from differences(old.get(part), new.get(part), (*keys, part))
    else:
        yield key_for(keys)


def covers(written: Value, key: Value) -> bool:
    """Whether a write at the one key of a fact settles what is found at the other."""
    outer = keys_in(written)
    return keys_in(key)[: len(outer)] == outer


def overlap(written: Value, key: Value) -> bool:
    """Whether a write at the one key of a fact can change what is found at the other."""
    if written == key or written is None or key is None:
        return True
    if not (is_path(written) or is_path(key)):
        return False
    if is_path(key) and key[0] != PATH:
        return covers(written, key) or (key[0] == KEYS and keys_in(written)[:-1] == key[1:])
    return covers(written, key) or covers(key, written)
