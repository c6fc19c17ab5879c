"""Turning the facts that a user types into the snapshot that a planner works on."""

from collections.abc import Mapping
from typing import Any

from retinue.model.declarations import Declaration, unknown_fact
from retinue.model.operands import Operand
from retinue.model.rows import table_view_of
from retinue.model.things import Things
from retinue.model.values import Value
from retinue.model.view import store


def name_of(fact: object) -> Any:
    return repr(fact) if isinstance(fact, Things) else getattr(fact, "name", fact)


def assign(values: dict[str, Value], given: Mapping[Any, object], declared: Mapping[str, Declaration]) -> None:
    """Check `given`, which is keyed by names, facts or keys of facts, and write it into `values`."""
    for fact, value in given.items():
        name, key = (fact.name, fact.key) if isinstance(fact, Operand) else (name_of(fact), None)
        if name not in declared:
            raise unknown_fact(name, declared)
        if (rules := declared[name].table) is not None and key is None:
            values[name] = table_view_of(rules, value)
        else:
            store(values, name, key, declared[name].accept(value, key))


def snapshot_of(given: Mapping[Any, object], declared: Mapping[str, Declaration]) -> dict[str, Value]:
    """Every fact at its default, except those given."""
    values = {name: table_view_of(d.table, {}) if d.table else d.default for name, d in declared.items()}
    assign(values, given, declared)
    return values
