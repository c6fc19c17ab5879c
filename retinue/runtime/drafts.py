"""Finding the keys that the game has changed in a keyed fact."""

from collections.abc import Mapping

from retinue.model.values import Keyed, Value
from retinue.state.deltas import Delta, delta_between, is_bulky


class Draft:
    """Stands for a stored dict while keys are assigned to it, so that it is neither copied nor compared."""

    __slots__ = ("keys", "old")

    def __init__(self, old: Keyed) -> None:
        self.old = old
        self.keys: dict[Value, Value] = {}

    def with_entry(self, key: Value, value: Value) -> "Draft":
        if key in self.old and self.old[key] == value:
            self.keys.pop(key, None)
        else:
            self.keys[key] = value
        return self


def draft_of(stored: Value) -> Value:
    return Draft(stored) if type(stored) is Keyed else stored


def differs(new: Value, stored: Value) -> bool:
    return bool(new.keys if type(new) is Draft else new != stored)


def as_edits(changes: dict[str, Value], stored: Mapping[str, Value]) -> tuple[dict[str, Value], tuple[Delta, ...]]:
    """The changes that are best stored whole, and the others."""
    whole, edits = {}, []
    for name, new in changes.items():
        if type(new) is Draft:
            edits.append(Delta(name, tuple(new.keys.items())))
        elif is_bulky(new) and is_bulky(stored.get(name)) and (edit := delta_between(name, stored[name], new)):
            edits.append(edit)
        else:
            whole[name] = new
    return whole, tuple(edits)
