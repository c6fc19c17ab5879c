"""Playing a plan through on predicted facts, with no search."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from retinue.model.actions import Action, Rules, rules_of
from retinue.model.conditions import Condition, first_unmet, shortfall
from retinue.model.effects import predict
from retinue.model.steps import Step
from retinue.model.values import Ref, ref_of
from retinue.model.view import View

Reviser: TypeAlias = Callable[[Step, View], Step | None]
"""A planner's `revise`: the step as it would be on other facts, or None if it cannot run on them."""


def rules_now(
    step: Step, facts: View, actions: Mapping[str, Action], revise: Reviser | None
) -> tuple[Rules, Condition | None]:
    """The rules under which `step` would start on `facts`, and the precondition that stops it, if any."""
    rules = rules_of(step, actions)
    unmet = first_unmet(rules.requires, facts)
    if unmet is not None and revise is not None and (revised := revise(step, facts)) is not None:
        rules = rules_of(revised, actions)
        unmet = first_unmet(rules.requires, facts)
    return rules, unmet


def find_flaw(
    steps: Iterable[Step],
    goal: Iterable[Condition],
    facts: View,
    actions: Mapping[str, Action],
    revise: Reviser | None = None,
) -> str | None:
    """Why the steps would not work. Past a step that predicts nothing, anything may be true, so none is found.

    A fact that the steps set before anything looks at it does not count as read.
    """
    overwritten: list[Ref] = []
    try:
        for number, step in enumerate(steps, 1):
            rules, unmet = rules_now(step, facts, actions, revise)
            if unmet is not None:
                return f"step {number}, {step}, needs {shortfall(unmet, facts)}"
            if not rules.effects:
                return None
            facts = predict(rules.effects, facts)
            overwritten += [
                ref for effect in rules.effects if (ref := ref_of(effect.fact, effect.key)) not in facts.seen
            ]
        unmet = first_unmet(goal, facts)
        return None if unmet is None else f"it ends short of the goal {shortfall(unmet, facts)}"
    finally:
        for ref in overwritten:
            facts.seen.pop(ref, None)
