"""Turning the slots that a search read and wrote into refs."""

from collections.abc import Iterable, Mapping
from typing import Any

from retinue.model.refs import Key, Keys, Presence, Ref, fact_of, keys_of, ref_at, value_at
from retinue.planners.htn.predicted_tables import with_ids
from retinue.planners.htn.tables import DICTS, EVERY_KEY, Slot


def ref_of(slot: Slot) -> Ref:
    name, key = slot
    if name is None:
        return key  # type: ignore[no-any-return]
    if type(name) is str:
        return name if key is None else Key(name, key if type(key) is str else with_ids(key))
    return ref_at(name[0], with_ids(name[1:] if key is None else (*name[1:], key)))


def refs_of(slots: Iterable[Slot], values: Mapping[str, Any]) -> list[Ref]:
    """Reaching a dict is no read of what is in it, and neither is going through a dict of dicts."""
    refs: list[Ref] = []
    for slot in slots:
        name, key = slot
        table: Any = values.get(name)
        if type(key) is str and type(table) in DICTS and type(table.get(key)) not in DICTS:
            refs.append(Key(name, key))  # the commonest case, in fewer calls
            continue
        if name is None:
            for variable in values if key is EVERY_KEY else (key,):
                if variable in values and type(values[variable]) not in DICTS:
                    refs.append(variable)
            continue
        fact, outer = (name, ()) if type(name) is str else (name[0], with_ids(name[1:]))
        if fact not in values:
            continue
        table = value_at(ref_at(fact, outer), values)
        if type(table) not in DICTS or key is None:
            refs.append(ref_at(fact, outer) if type(values[fact]) in DICTS else fact)
        elif key is EVERY_KEY:
            has_dicts_only = table and all(type(value) in DICTS for value in table.values())
            refs.append(Keys(fact, outer) if has_dicts_only else ref_at(fact, outer))
        elif type(table.get(key)) in DICTS or (outer and key not in table):
            refs.append(Presence(fact, (*outer, with_ids(key))))
        else:
            refs.append(ref_of(slot))
    return list(dict.fromkeys(refs))


def outermost(written: dict[Slot, Any]) -> dict[Slot, Any]:
    """Without the writes inside something that has been written whole."""
    paths = {slot: (fact_of(ref), *keys_of(ref)) for slot in written for ref in [ref_of(slot)]}
    every = set(paths.values())
    return {
        slot: written[slot] for slot, path in paths.items() if not any(path[:n] in every for n in range(1, len(path)))
    }
