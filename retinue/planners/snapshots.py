"""Turning the facts that a user types into the snapshot that a planner works on."""

from collections.abc import Mapping
from typing import Any

from retinue.model.declarations import Declaration, unknown_fact
from retinue.model.errors import UsageError
from retinue.model.refs import store
from retinue.model.rows import table_view_of
from retinue.model.things import Things
from retinue.model.values import Value
from retinue.model.view import Declared


def name_of(fact: object) -> Any:
    return repr(fact) if isinstance(fact, Things) else getattr(fact, "name", fact)


def assign(values: dict[str, Value], given: Mapping[Any, object], declared: Mapping[str, Declaration]) -> None:
    """Check `given`, which is keyed by names, facts or keys of facts, and write it into `values`."""
    for fact, value in given.items():
        ref = fact._ref if isinstance(fact, Declared) else name_of(fact)
        if (name := name_of(fact)) not in declared:
            raise unknown_fact(name, declared)
        if ref is None:
            raise UsageError(f"the key of {fact} has to be worked out; give its value instead")
        if (rules := declared[name].table) is not None and isinstance(ref, str):
            values[name] = table_view_of(rules, value)
        else:
            store(values, ref, declared[name].accept(value, ref))


def snapshot_of(given: Mapping[Any, object], declared: Mapping[str, Declaration]) -> dict[str, Value]:
    """Every fact at its default, except those given."""
    values = {name: table_view_of(d.table, {}) if d.table else d.default for name, d in declared.items()}
    assign(values, given, declared)
    return values
