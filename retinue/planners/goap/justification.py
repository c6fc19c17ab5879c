"""Why this plan: each step's cost and purpose, and why some action is not in it. It is worked out only when asked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from retinue.model.actions import Action, rules_of, split_goal
from retinue.model.conditions import ConditionLike, declared_in, in_words
from retinue.model.declarations import kinds_in
from retinue.model.effects import predict
from retinue.model.errors import UsageError
from retinue.model.steps import Step
from retinue.model.text import printable
from retinue.model.values import total
from retinue.model.view import View, view_of
from retinue.planners.goap.omissions import Asked, Omission, omission_of
from retinue.planners.goap.planner import Goap
from retinue.planners.goap.purposes import Purpose, number_in_words, purposes_of
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.rehearsal import cost_of, find_flaw
from retinue.planners.results import NoPlan, OutOfBudget
from retinue.planners.snapshots import snapshot_of

_LINES_SHOWN = 200
_NEEDS_SHOWN = _USERS_SHOWN = 4


class JustifiedStep(NamedTuple):
    """One step, with what it costs where it stands in the plan, and what it is for."""

    step: Step
    cost: float
    purposes: tuple[Purpose, ...]


class Justification(NamedTuple):
    """Why a plan is as it is. Print it, or read its fields."""

    goal: str
    steps: tuple[JustifiedStep, ...]
    omission: Omission | None = None
    """For the action that was asked about."""
    done: int = 0
    """How many steps came before these. Purposes count from the first of these, and the text from the plan's first."""
    flaw: str = ""
    """What would stop these steps on these facts."""

    @property
    def cost(self) -> float:
        """Of these steps together."""
        return total(step.cost for step in self.steps)

    def __str__(self) -> str:
        lines = list(self._step_lines()) or ["It needs no step."]
        if len(lines) > _LINES_SHOWN:
            lines[_LINES_SHOWN:] = [f"and so on, to step {self.done + len(self.steps)}."]
        lines = [f"For {self.goal}, at a cost of {number_in_words(self.cost)}:", *(f"  {line}" for line in lines)]
        lines += [f"On these facts it would not work: {self.flaw}."] if self.flaw else []
        return "\n".join(map(printable, [*lines, str(self.omission)] if self.omission else lines))

    def _step_lines(self) -> Iterator[str]:
        """Steps in a row that read alike share a line."""
        number = self.done + 1
        for (step, cost, purposes), alike in groupby(self.steps):
            count = len(list(alike))
            place, each = (f"{number}-{number + count - 1}", " each") if count > 1 else (str(number), "")
            words = self._in_words(purposes)
            yield f"{place}. {step}, cost {number_in_words(cost)}{each}{': ' * bool(words)}{words}."
            number += count

    def _in_words(self, purposes: Sequence[Purpose]) -> str:
        users: dict[Purpose, list[int | None]] = {}
        for purpose in purposes:
            users.setdefault(purpose._replace(step=None), []).append(purpose.step)
        parts = [self._purpose_in_words(*found) for found in list(users.items())[:_NEEDS_SHOWN]]
        return "; ".join(parts + [f"and {len(users) - _NEEDS_SHOWN} more"] * (len(users) > _NEEDS_SHOWN))

    def _purpose_in_words(self, purpose: Purpose, users: list[int | None]) -> str:
        kind, need, _, amount = purpose
        if kind == "job":
            return "it is the job"
        if kind != "condition":
            return (
                f"makes later steps cheaper by {number_in_words(amount)}"
                if amount
                else "the plan does as well without it"
            )
        numbers = [str(self.done + at + 1) for at in users if at is not None]
        if len(numbers) > _USERS_SHOWN:
            numbers[_USERS_SHOWN:] = [f"{len(numbers) - _USERS_SHOWN} more"]
        whom = [f"step{'s' * (len(numbers) > 1)} {_listed(numbers)}"] if numbers else []
        does = (
            "gives"
            if amount is None
            else f"{'adds' if amount > 0 else 'takes off'} {number_in_words(abs(amount))} toward"
        )
        return f"{does} {need}, for {' and '.join(whom + ['the goal'] * (None in users))}"


def why_plan(
    planner: Goap,
    facts: Mapping[Any, object],
    goal: Iterable[ConditionLike | Action],
    action: Action | Step | str | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
) -> Justification | NoPlan | OutOfBudget:
    """Plan as `planner.solve` does, and say what each step is for, and why the plan does not have `action`."""
    if not isinstance(planner, Goap):
        raise UsageError(f"why_plan takes a Goap first, not {planner!r}")
    asked = None if action is None else Asked.of(action, {known.name: known for known in planner.actions})
    conditions, jobs = split_goal(goal)
    declared = {found.name: found for found in declared_in(conditions)} | planner.facts
    query = Query(
        View(snapshot_of(facts, declared), kinds=kinds_in(declared)), conditions, jobs, budget, declared=declared
    )
    result = planner.plan(query)
    return justified(planner, query, result.steps, asked) if result else result


def justified(
    planner: Goap, query: Query, steps: Sequence[Step], asked: Asked | None, done: Sequence[Step] = ()
) -> Justification:
    """Of steps that start from the query's facts. `done` came before them."""
    actions, facts = {action.name: action for action in planner.actions}, view_of(query.facts).apart()
    flaw = find_flaw(steps, query.goal, facts, actions, first=len(done), predicts_all=True)
    explained = []
    for step, purposes in zip(steps, purposes_of(steps, query, actions), strict=True):
        explained.append(JustifiedStep(step, cost_of([step], facts, actions), tuple(purposes)))
        facts = predict(rules_of(step, actions).effects, facts)
    goal = " and ".join(filter(None, [in_words(query.goal), *(f"the job {job.name}" for job in query.tasks)]))
    omission = asked and omission_of(asked, planner, query, steps, done)
    return Justification(goal, tuple(explained), omission, len(done), str(flaw) if flaw else "")


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
