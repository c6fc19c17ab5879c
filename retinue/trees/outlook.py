"""What the rest of a plan needs of the present facts. It spares most rounds a rehearsal."""

from collections.abc import Mapping, Sequence

from retinue.model.actions import Action, rules_of
from retinue.model.conditions import Compare, Condition
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.model.view import View

LOOKAHEAD = 128
"""So many steps of a running plan are watched."""


class Outlook:
    """From the start of one step. If its comparisons hold, the later steps work; if not, only a rehearsal can tell."""

    __slots__ = ("_compared", "_equal", "_is_enough")

    def __init__(
        self, steps: Sequence[Step], index: int, goal: Sequence[Condition], actions: Mapping[str, Action]
    ) -> None:
        self._equal: dict[str, Value] = {}
        self._compared: list[Compare] = []
        ahead = steps[index : index + LOOKAHEAD]
        self._is_enough = not any(step.name in actions and actions[step.name].has_targets for step in ahead)
        changed: dict[str, dict[Value, bool]] = {}
        for at, step in enumerate(ahead if self._is_enough else ()):
            rules = rules_of(step, actions)
            self._need(rules.requires if at else (), changed)
            for effect in rules.effects:
                changed.setdefault(effect.fact, {})[effect.key] = effect.is_constant
        if index + LOOKAHEAD >= len(steps):
            self._need(goal, changed)

    def _need(self, conditions: Sequence[Condition], changed: Mapping[str, Mapping[Value, bool]]) -> None:
        """`changed` says, by fact and key, whether an earlier step has set it to a constant."""
        for condition in conditions:
            if type(condition) is not Compare or condition.other is not None:
                self._is_enough = False
                continue
            fact, key, keys = condition.fact, condition.key, changed.get(condition.fact, {})
            if keys and (key is None or None in keys or key in keys):
                self._is_enough &= keys.get(key, False) and (len(keys) == 1 or (key is not None and None not in keys))
            elif condition.op == "==" and key is None and fact not in self._equal:
                self._equal[fact] = condition.value
            else:
                self._compared.append(condition)

    def is_clear(self, facts: View) -> bool:
        values, seen = facts.untracked, facts.seen
        for name in self._equal:
            if values[name] != self._equal[name]:
                return False
            seen[name] = None
        for condition in self._compared:
            if not condition.holds(facts):
                return False
        return self._is_enough
