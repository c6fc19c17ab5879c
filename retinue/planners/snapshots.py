"""Turning the facts that a user types into the snapshot that a planner works on."""

from collections.abc import Mapping
from typing import Any

from retinue.model.declarations import Declaration, unknown_fact
from retinue.model.operands import Operand
from retinue.model.values import Value
from retinue.model.view import store


def assign(values: dict[str, Value], given: Mapping[Any, object], declared: Mapping[str, Declaration]) -> None:
    """Check `given`, which is keyed by names, facts or keys of facts, and write it into `values`."""
    for fact, value in given.items():
        name, key = (fact.name, fact.key) if isinstance(fact, Operand) else (fact, None)
        if name not in declared:
            raise unknown_fact(name, declared)
        store(values, name, key, declared[name].accept(value, key))


def snapshot_of(given: Mapping[Any, object], declared: Mapping[str, Declaration]) -> dict[str, Value]:
    """Every fact at its default, except those given."""
    values = {name: declaration.default for name, declaration in declared.items()}
    assign(values, given, declared)
    return values
