"""Playing a plan through on predicted facts, with no search."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from retinue.model.actions import Action, Rules, rules_of
from retinue.model.conditions import Condition, first_unmet, shortfall
from retinue.model.effects import Effect, predict
from retinue.model.steps import Step
from retinue.model.values import Ref, ref_of
from retinue.model.view import View

Reviser: TypeAlias = Callable[[Step, View], Step | None]
"""A planner's `revise`: the step as it would be on other facts, or None if it cannot run on them."""


class Flaw(NamedTuple):
    """The first thing that would stop a plan."""

    at: int
    """The index of the step, or the number of steps if it is the goal."""
    unmet: Condition
    words: str

    def __str__(self) -> str:
        return self.words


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
    *,
    first: int = 0,
    after: Sequence[Effect] = (),
    predicts_all: bool = False,
) -> Flaw | None:
    """Why the steps, of which the first has that index, would not work once the effects `after` have come about.

    Past a step that predicts nothing, anything may be true, unless the planner `predicts_all` that its steps do.
    A fact that the steps set before anything looks at it does not count as read.
    """
    overwritten: list[Ref] = []
    at = first - 1
    try:
        if after:
            facts = _after(after, facts, overwritten)
        for at, step in enumerate(steps, first):
            rules, unmet = rules_now(step, facts, actions, revise)
            if unmet is not None:
                return Flaw(at, unmet, f"step {at + 1}, {step}, needs {shortfall(unmet, facts)}")
            if not (rules.effects or predicts_all):
                return None
            facts = _after(rules.effects, facts, overwritten)
        unmet = first_unmet(goal, facts)
        return None if unmet is None else Flaw(at + 1, unmet, f"it ends short of the goal {shortfall(unmet, facts)}")
    finally:
        for ref in overwritten:
            facts.seen.pop(ref, None)


def cost_of(steps: Iterable[Step], facts: View, actions: Mapping[str, Action]) -> float:
    """On these facts. A step that has no action costs 1."""
    cost = 0.0
    for step in steps:
        cost += actions[step.name].cost_in(facts, step.args) if step.name in actions else 1
        facts = predict(rules_of(step, actions).effects, facts)
    return cost


def _after(effects: Sequence[Effect], facts: View, overwritten: list[Ref]) -> View:
    facts = predict(effects, facts)
    overwritten += [ref for effect in effects if (ref := ref_of(effect.fact, effect.key)) not in facts.seen]
    return facts
