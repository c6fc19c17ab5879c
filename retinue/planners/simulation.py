"""Playing a plan through on predicted facts, with no search."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from retinue.model.actions import Action, Rules, rules_of
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.effects import Effect, after, resolved
from retinue.model.expr import Condition
from retinue.model.refs import Ref
from retinue.model.steps import Step
from retinue.model.values import total
from retinue.model.view import View

Reviser: TypeAlias = Callable[[Step, View], Step | None]
"""A planner's `revise`: the step as it would be on other facts, or None if it cannot run on them."""


class Moment:
    """One step of a simulation. Nothing is worked out, or read, until it is asked for."""

    def __init__(self, step: Step, before: View, actions: Mapping[str, Action], revise: Reviser | None = None) -> None:
        self.step, self.before, self._actions = step, before, actions
        self.rules: Rules = rules_of(step, actions)
        """Open, so they take `step.args`."""
        self._revise = revise
        self._after: View | None = None

    def unmet(self) -> Condition | None:
        """The precondition that stops it. If its planner can revise the step, `rules` become those that apply now."""
        unmet = first_unmet(self.rules.requires, self.before, self.step.args)
        if unmet is not None and self._revise and (revised := self._revise(self.step, self.before)) is not None:
            self.rules = rules_of(revised, self._actions)
            return first_unmet(self.rules.requires, self.before, revised.args)
        return unmet

    def cost(self) -> float:
        """A step that has no action costs 1."""
        action = self._actions.get(self.step.name)
        return 1 if action is None else action.cost_in(self.before, self.step.args)

    def take(self) -> View:
        """The facts after it. From then on, `changes` has what its effects came to."""
        if self._after is None:
            self.changes = resolved(self.rules.effects, self.before, self.step.args)
            self._after = after(self.changes, self.before)
        return self._after


def simulate(
    steps: Iterable[Step], facts: View, actions: Mapping[str, Action], revise: Reviser | None = None
) -> Iterator[Moment]:
    """It goes on past a step that cannot start. All that is read is noted in `facts.seen`."""
    for step in steps:
        yield (moment := Moment(step, facts, actions, revise))
        facts = moment.take()


class Flaw(NamedTuple):
    """The first thing that would stop a plan."""

    at: int
    """The index of the step, or the number of steps if it is the goal."""
    unmet: Condition
    words: str

    def __str__(self) -> str:
        return self.words


def find_flaw(
    steps: Iterable[Step],
    goal: Iterable[Condition],
    facts: View,
    actions: Mapping[str, Action],
    revise: Reviser | None = None,
    *,
    first: int = 0,
    pending: Sequence[Effect] = (),
    predicts_all: bool = False,
) -> Flaw | None:
    """Why the steps, of which the first has that index, would not work once the `pending` changes have come about.

    Past a step that predicts nothing, anything may be true, unless the planner `predicts_all` that its steps do.
    A fact that the steps set before anything looks at it does not count as read.
    """
    at, seen, facts = first - 1, facts.seen, after(pending, facts) if pending else facts
    overwritten: list[Ref] = [change.ref for change in pending if change.ref not in seen]
    try:
        for at, moment in enumerate(simulate(steps, facts, actions, revise), first):
            if (unmet := moment.unmet()) is not None:
                return Flaw(at, unmet, f"step {at + 1}, {moment.step}, needs {shortfall(unmet, moment.before)}")
            if not (moment.rules.effects or predicts_all):
                return None
            facts = moment.take()
            overwritten += [change.ref for change in moment.changes if change.ref not in seen]
        unmet = first_unmet(goal, facts)
        return None if unmet is None else Flaw(at + 1, unmet, f"it ends short of the goal {shortfall(unmet, facts)}")
    finally:
        for ref in overwritten:
            seen.pop(ref, None)


def cost_of(steps: Iterable[Step], facts: View, actions: Mapping[str, Action]) -> float:
    return total(moment.cost() for moment in simulate(steps, facts, actions))
