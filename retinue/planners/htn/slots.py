"""Turning the slots that a search read and wrote into facts and keys."""

from collections.abc import Iterable, Mapping
from typing import Any

from retinue.model.paths import entry, key_for, keys_in
from retinue.model.values import KEYS, PRESENCE, Value
from retinue.planners.htn.tables import DICTS, EVERY_KEY, Slot

Place = tuple[str, Value]
"""A fact and a key, which is None for the whole."""


def place_of(slot: Slot) -> Place:
    name, key = slot
    if name is None:
        return key, None
    if type(name) is str:
        return name, key
    return name[0], key_for(name[1:] if key is None else (*name[1:], key))


def places_read(slots: Iterable[Slot], values: Mapping[str, Any]) -> list[Place]:
    """Reaching a dict is no read of what is in it, and neither is going through a dict of dicts."""
    places: list[Place] = []
    for slot in slots:
        name, key = slot
        table: Any = values.get(name)
        if type(key) is str and type(table) in DICTS and type(table.get(key)) not in DICTS:
            places.append(slot)  # the commonest case, in fewer calls
            continue
        if name is None:
            for variable in values if key is EVERY_KEY else (key,):
                if variable in values and type(values[variable]) not in DICTS:
                    places.append((variable, None))
            continue
        fact, outer = (name, ()) if type(name) is str else (name[0], name[1:])
        if fact not in values:
            continue
        table = entry(values[fact], key_for(outer)) if outer else values[fact]
        if type(table) not in DICTS or key is None:
            places.append((fact, key_for(outer) if type(values[fact]) in DICTS else None))
        elif key is EVERY_KEY:
            has_dicts_only = table and all(type(value) in DICTS for value in table.values())
            places.append((fact, (KEYS, *outer) if has_dicts_only else key_for(outer)))
        elif type(table.get(key)) in DICTS or (outer and key not in table):
            places.append((fact, (PRESENCE, *outer, key)))
        else:
            places.append(place_of(slot) if outer else (fact, key))
    return list(dict.fromkeys(places))


def outermost(written: dict[Slot, Any]) -> dict[Slot, Any]:
    """Without the writes inside something that has been written whole."""
    paths = {slot: (place[0], *keys_in(place[1])) for slot in written for place in [place_of(slot)]}
    every = set(paths.values())
    return {
        slot: written[slot] for slot, path in paths.items() if not any(path[:n] in every for n in range(1, len(path)))
    }
