"""Checking the facts that a game shares with a squad or the world."""

from collections.abc import Iterable, Mapping
from typing import Any

from retinue.machines.machine import Chart
from retinue.model.declarations import Declaration
from retinue.model.errors import UsageError, suggest
from retinue.model.own_types import OwnTypes
from retinue.model.values import Keyed, Value, freeze_name
from retinue.model.view import Declared
from retinue.planners.protocol import assign
from retinue.runtime.intake import Intake
from retinue.runtime.patching import Patcher
from retinue.state.deltas import Delta, delta_between, is_bulky
from retinue.state.inputs import Shared
from retinue.state.store import WORLD, shared_value, squad_scope


def checked_squad(squad: object) -> str:
    if not isinstance(squad, str):
        raise UsageError(f"a squad is named by a string, not {squad!r}")
    return freeze_name(squad)


class Sharing:
    def __init__(self, intake: Intake, patcher: Patcher) -> None:
        self._intake, self._patcher = intake, patcher
        self._declared: dict[str, Declaration] = {}

    def forget(self, names: Iterable[str]) -> None:
        """A reload is about to declare these again."""
        for name in names:
            self._declared.pop(name, None)

    def learn(self, chart: Chart) -> None:
        for declaration in chart.shared_facts:
            self._learn(declaration, chart.own_types)

    def _learn(self, declaration: Declaration, types: OwnTypes | None = None) -> None:
        if declaration.name not in self._declared:
            self._intake.when_free(self._patcher.renew_shared, declaration, types or OwnTypes())
        self._declared[declaration.name] = declaration

    def share(self, given: Mapping[Any, object], squad: str | None) -> None:
        scope = WORLD if squad is None else squad_scope(checked_squad(squad))
        declared = {found.name: found for found in (self._declaration(fact, squad) for fact in given)}
        for declaration in declared.values():
            if declaration.name not in self._declared:
                self._learn(declaration)
        changes = self._changes(given, declared, scope)
        if self._intake.busy:  # a mistake has been raised, but what counts as a change depends on the held calls
            self._intake.when_free(lambda: self._feed(scope, self._changes(given, declared, scope)))
        else:
            self._intake.when_free(self._feed, scope, changes)

    def _feed(self, scope: str, changes: dict[str, Value]) -> None:
        crowd = self._intake.scheduler.crowd
        if changes or scope in crowd.deserted:  # the same facts, shared again, are wanted again
            self._intake.feed(Shared(scope, *as_edits(changes, crowd.store.facts.get(scope, {}))))

    def _changes(self, given: Mapping[Any, object], declared: dict[str, Declaration], scope: str) -> dict[str, Value]:
        stored = self._intake.scheduler.crowd.store.facts.get(scope, {})
        values = {name: shared_value(declaration, stored) for name, declaration in declared.items()}
        values |= {name: draft_of(value) for name, value in values.items() if value is stored.get(name)}
        assign(values, given, declared)
        return {name: value for name, value in values.items() if name not in stored or differs(value, stored[name])}

    def _declaration(self, fact: Any, squad: str | None) -> Declaration:
        declaration = fact.declaration if isinstance(fact, Declared) else self._declared.get(fact)
        if declaration is None:
            raise UsageError(
                f"no NPC has a shared fact {fact!r}. {suggest(fact, self._declared)} "
                "Before one is spawned, pass the Fact itself: share({fact: value})"
            )
        if not declaration.shared or declaration.places or declaration.table:
            raise UsageError(f'{declaration.name!r} cannot be shared; declare a Fact with shared="world" or "squad"')
        if (declaration.shared == WORLD) != (squad is None):
            fix = "leave squad= out" if squad is not None else "say which with squad="
            raise UsageError(f"{declaration.name!r} is shared by a {declaration.shared}; {fix}")
        return declaration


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
