"""What the rest of a plan needs of the present facts. It spares most rounds a rehearsal."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from retinue.model.actions import Action, rules_of
from retinue.model.conditions import Compare, Condition
from retinue.model.paths import overlap
from retinue.model.reads import BY_VALUE, Read
from retinue.model.steps import Step
from retinue.model.values import Ref, Value, is_path
from retinue.model.view import View
from retinue.planners.results import Plan

LOOKAHEAD = 128
"""So many steps of a running plan are watched."""

_Changed: TypeAlias = dict[str, dict[Value, bool]]
"""By fact and key, what earlier steps have changed, and whether the last of them set it to a constant."""


class Outlook(Struct):
    """From the start of one step. While these hold, the later steps work."""

    equal: dict[Ref, Value] = {}
    others: list[Compare | Read] = []

    def holds(self, facts: View) -> bool:
        facts.seen |= self.equal  # only the keys count there
        if not self.equal.items() <= facts.untracked.items():
            return False
        for other in self.others:
            if not other.holds(facts) if isinstance(other, Compare) else other.moved(facts):
                return False
        return True


def with_premises(outlook: Outlook | None, plan: Plan) -> Outlook | None:
    """None if the plan does not say which of its reads they are."""
    if outlook is None or (plan.premises is None and plan.reads):
        return None
    if not plan.premises:
        return outlook
    grounds = Outlook(outlook.equal.copy(), outlook.others.copy())
    for read in plan.premises:
        if (read.key, read.op, read.operand) == (None, BY_VALUE, None) and read.fact not in grounds.equal:
            grounds.equal[read.fact] = read.version
        else:
            grounds.others.append(read)
    return grounds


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
    if keys and any(other != key and (is_path(key) or is_path(other)) and overlap(other, key) for other in keys):
        return False
    if keys and (key is None or None in keys or key in keys):
        return keys.get(key, False) and (len(keys) == 1 or None not in keys)
    if condition.op == "==" and key is None and fact not in outlook.equal:
        outlook.equal[fact] = condition.value
    else:
        outlook.others.append(condition)
    return True
