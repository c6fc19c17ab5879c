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
        if not isinstance(value, dict) or part not in value:
            return None
        value = value[part]
    if key[0] == PRESENCE:
        return isinstance(value, dict)
    return value if key[0] == PATH else tuple(value) if isinstance(value, dict) else None


def with_path(old: Any, key: tuple[Value, ...], value: Value, kind: type = Keyed) -> Value:
    """A copy in which `entry` finds that value. The dicts on the way are made anew, as `kind`."""
    entries = old if isinstance(old, dict) else kind()
    if key[0] == PRESENCE and len(key) == 2 and not value:
        return old if value is False else kind({part: found for part, found in entries.items() if part != key[1]})
    if len(key) > 1:
        return kind({**entries, key[1]: with_path(entries.get(key[1]), (key[0], *key[2:]), value, kind)})
    if key[0] == PATH or value is None:
        return value
    return entries if key[0] == PRESENCE else kind({part: entries.get(part, kind()) for part in value})


def exact_key(value: Any, key: Value) -> Value:
    """For a nested key that is absent, the one that says so. Putting None back would not be the same."""
    is_absent = is_path(key) and key[0] == PATH and entry(value, (PRESENCE, *key[1:])) is None
    return (PRESENCE, *key[1:]) if is_absent else key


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
