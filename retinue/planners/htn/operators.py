"""Operators that keep to the rules of their `Action`s while the search runs."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from retinue.model.actions import Action
from retinue.model.conditions import Condition
from retinue.model.effects import Effect
from retinue.model.paths import keys_in
from retinue.model.values import Value
from retinue.planners.htn.language import Function
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.tables import clone
from retinue.planners.htn.thawing import thaw_entry
from retinue.planners.htn.workspace import Workspace, workspace_of

Outcome: TypeAlias = dict[tuple[str, Value], Any]
"""The new value of each `(fact, key)`."""


class Ruled:
    """It needs all that its action needs, and has its effects, which overrule its own."""

    def __init__(self, action: Action, operator: Function, shapes: Mapping[str, Any]) -> None:
        self.__name__, self.action, self.operator, self._shapes = action.name, action, operator, shapes

    def __call__(self, state: Any, *args: Any) -> Any:
        space = workspace_of(state)
        if (outcome := self.outcome(space, args)) is None or not space.apply(self.operator, args):
            return None
        bring_about(outcome, space)
        return state

    def unmet(self, space: Workspace, args: Any) -> Condition | None:
        return next((need for need in self.action.rules(stored(args)).requires if not space.facts.meets(need)), None)

    def outcome(self, space: Workspace, args: Any) -> Outcome | None:
        """What the action would make of the state, or None if it cannot start there."""
        rules = self.action.rules(stored(args))
        if not all(map(space.facts.meets, rules.requires)):
            return None
        return {(effect.fact, effect.key): self._result(effect, space) for effect in rules.effects}

    def _result(self, effect: Effect, space: Workspace) -> Any:
        fact, key = effect.fact, effect.key
        if space.tables is not None and fact in space.tables and effect.op == "+=":
            # The old value matters only to whoever reads the new one, and that counts as a read of it.
            return (space.tables[fact].get(key) or 0) + effect.operand(space.facts)
        return thawed_at((fact, key), effect.result(space.facts), self._shapes)


def thawed_at(place: tuple[str, Value], value: Value, shapes: Mapping[str, Any]) -> Any:
    return thaw_entry(value, place[1], shapes[place[0]]) if place[0] in shapes else value


def bring_about(outcome: Outcome, space: Workspace) -> None:
    for (fact, key), value in outcome.items():
        if space.tables is not None and fact in space.tables:
            space.edit(fact, key, value)
        else:
            table, (*outer, last) = space.variables, (fact, *keys_in(key))
            for part in outer:
                table = table.setdefault(part, {})
            table[last] = clone(value)
    space.take_in_assigned()
