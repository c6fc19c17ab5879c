"""How one version of a keyed fact or a table differs from another, so that a change costs only what it changes."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from operator import is_
from typing import TypeAlias

from msgspec import Struct

from retinue.model.packing import pack
from retinue.model.tables.table import Table
from retinue.model.values import Keyed, Value

LARGE = 32
"""A dict or a table with fewer entries costs less to copy than to keep track of."""
_RUN = 256

Bulk: TypeAlias = Table | Keyed


class Delta(Struct, frozen=True, array_like=True, gc=False):
    fact: str
    changed: tuple[tuple[Value, Value], ...] = ()
    """Keys with their values, of which a new one goes last. For a table: ids with their rows, or with None."""
    dropped: tuple[Value, ...] = ()
    inserted: tuple[tuple[int, Value, Value], ...] = ()
    """Keys that are new or have moved, each after its place in the result, in order."""

    def __len__(self) -> int:
        return len(self.changed) + len(self.dropped) + len(self.inserted)

    def applied_to(self, old: Value) -> Bulk:
        if isinstance(old, Table):
            return old.changed(dict(self.changed))
        new = Keyed(old)  # nobody else has it yet, so it is changed in place of a second copy
        for key in self.dropped:
            dict.__delitem__(new, key)
        dict.update(new, self.changed)
        if not self.inserted or self.inserted[0][0] == len(new):
            dict.update(new, [(key, value) for _, key, value in self.inserted])
            return new
        items, kept = list[tuple[Value, Value]](), iter(new.items())
        for place, key, value in self.inserted:
            items += [*islice(kept, place - len(items)), (key, value)]
        return Keyed([*items, *kept])


def size_of(value: Value) -> int:
    return len(value) if type(value) is Keyed else value.size if type(value) is Table else 0


def is_bulky(value: Value) -> bool:
    return size_of(value) >= LARGE


def is_same(one: Value, other: Value) -> bool:
    """Python's own equality would take 1, 1.0 and True for the same value."""
    return one is other or pack(one) == pack(other)


def edited(facts: Mapping[str, Value], edits: Iterable[Delta]) -> dict[str, Value]:
    """The new values of the facts that the edits name."""
    return {edit.fact: edit.applied_to(facts[edit.fact]) for edit in edits}


def delta_between(fact: str, old: Value, new: Bulk, pause: Callable[[], None] = lambda: None) -> Delta | None:
    """It gives `new` exactly. None if the whole would serve better. `pause` is called as it goes."""
    if isinstance(new, Table):
        is_same_kind = isinstance(old, Table) and old.layout == new.layout
        return Delta(fact, tuple(old.changes_to(new).items())) if is_same_kind else None
    return _between_dicts(fact, old, new, pause) if isinstance(old, dict) else None


def _between_dicts(fact: str, old: dict[Value, Value], new: Keyed, pause: Callable[[], None]) -> Delta | None:
    """It keeps the order of the keys too. None if over half would have to be said."""
    old_keys, old_values = list(old), list(old.values())
    pause()
    new_keys, new_values = list(new), list(new.values())
    changed, dropped, inserted = list[tuple[Value, Value]](), dict[Value, None](), list[tuple[int, Value, Value]]()
    was = now = singly_until = 0
    while now < len(new):
        if now >= singly_until:
            pause()
            if len(changed) + len(dropped) + len(inserted) > len(new) // 2:
                return None
            run = min(_RUN, len(new) - now)
            before, after = slice(was, was + run), slice(now, now + run)
            keys = old_keys[before]
            if _are_same(keys, new_keys[after]) and _are_same(old_values[before], new_values[after]):
                was, now = was + run, now + run
                continue
            singly_until = now + run
        key = new_keys[now]
        if was < len(old) and is_same(old_keys[was], key):
            if not is_same(old_values[was], new_values[now]):
                changed.append((key, new_values[now]))
            was, now = was + 1, now + 1
        elif key not in old or key in dropped:
            inserted.append((now, key, new_values[now]))
            now += 1
        elif old_keys[was] in new_keys[now + 1 : now + 2]:  # this key has come forward
            dropped[key] = None
        else:
            dropped[old_keys[was]] = None
            was += 1
    dropped |= dict.fromkeys(old_keys[was:])
    edit = Delta(fact, tuple(changed), tuple(dropped), tuple(inserted))
    return edit if len(edit) <= len(new) // 2 else None


def _are_same(these: list[Value], those: list[Value]) -> bool:
    return len(these) == len(those) and (all(map(is_, these, those)) or is_same(these, those))
