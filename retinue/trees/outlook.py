"""What the rest of a plan needs of the present facts. It spares most rounds a rehearsal."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from retinue.model.actions import Action, rules_of
from retinue.model.conditions import Compare, Condition
from retinue.model.steps import Step
from retinue.model.values import Value

LOOKAHEAD = 128
"""So many steps of a running plan are watched."""

_Changed: TypeAlias = dict[str, dict[Value, bool]]
"""By fact and key, what earlier steps have changed, and whether the last of them set it to a constant."""


class Outlook(Struct):
    """From the start of one step. While these hold, the later steps work."""

    equal: dict[str, Value] = {}
    compared: list[Compare] = []


def outlook_from(
    steps: Sequence[Step], index: int, goal: Sequence[Condition], actions: Mapping[str, Action]
) -> Outlook | None:
    """None if only a rehearsal can tell."""
    outlook, changed = Outlook(), _Changed()
    for at, step in enumerate(steps[index : index + LOOKAHEAD]):
        if step.name in actions and actions[step.name].has_targets:
            return None
        rules = rules_of(step, actions)
        if at and not all(_add(outlook, condition, changed) for condition in rules.requires):
            return None
        for effect in rules.effects:
            changed.setdefault(effect.fact, {})[effect.key] = effect.is_constant
    is_too_far = index + LOOKAHEAD < len(steps)
    return outlook if is_too_far or all(_add(outlook, condition, changed) for condition in goal) else None


def _add(outlook: Outlook, condition: Condition, changed: _Changed) -> bool:
    """False unless it depends on the present facts alone, or not at all."""
    if type(condition) is not Compare or condition.other is not None:
        return False
    fact, key, keys = condition.fact, condition.key, changed.get(condition.fact, {})
    if keys and (key is None or None in keys or key in keys):
        return keys.get(key, False) and (len(keys) == 1 or None not in keys)
    if condition.op == "==" and key is None and fact not in outlook.equal:
        outlook.equal[fact] = condition.value
    else:
        outlook.compared.append(condition)
    return True
