"""Why a plan does without an action. The planner is asked for a plan that has to use it."""

import ast
import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from retinue.model.actions import Action
from retinue.model.binding import has_param
from retinue.model.conditions import Relation, formula_of
from retinue.model.errors import UsageError, suggest
from retinue.model.formulas import Formula, is_data, refs_in
from retinue.model.params import search_of, table_of
from retinue.model.steps import Call, Step
from retinue.model.terms import Term
from retinue.model.values import Value, call_label, freeze, split_ref
from retinue.model.view import view_of
from retinue.planners.goap.planner import Goap
from retinue.planners.goap.purposes import missed_without, number_in_words
from retinue.planners.protocol import Query
from retinue.planners.rehearsal import cost_of
from retinue.planners.results import NoPlan, OutOfBudget, Plan, Result


class Omission(NamedTuple):
    """Why a plan does not have an action. `why` says it in a sentence, and the other fields as data."""

    action: str
    verdict: Literal[
        "used", "irrelevant", "avoided", "blocked", "no target", "dead end", "needless", "dearer", "tie", "cheaper",
        "unknown",
    ]  # fmt: skip
    why: str
    plan: Plan | None = None
    """The best plan found with it."""

    def __str__(self) -> str:
        return f"{self.action} {self.why}." if self.verdict == "used" else f"Not {self.action}: {self.why}."


class Asked(NamedTuple):
    """The action that a user asks about, with any arguments or with these."""

    name: str
    args: tuple[Value, ...] | None = None

    @classmethod
    def of(cls, action: Action | Step | str, actions: Mapping[str, Action]) -> "Asked":
        if not isinstance(action, Action | Step | str):
            raise UsageError(f"name an action, or give an Action or a Step, not {action!r}")
        if isinstance(action, str):
            asked = cls(action) if action in actions or "(" not in action else cls(*_call_in(action))
        else:
            asked = cls(action.name, action.args if isinstance(action, Step) else None)
        if asked.name not in actions:
            raise UsageError(f"there is no action {asked.name!r}. {suggest(asked.name, actions)}")
        params = actions[asked.name].params
        if asked.args and len(asked.args) != len(params):
            raise UsageError(f"action {asked.name!r} takes the arguments {params}, not {asked.args}")
        return cls(asked.name, asked.args or None)

    def matches(self, call: Call) -> bool:
        return call[0] == self.name and self.args in (None, call[1])

    def __str__(self) -> str:
        return call_label(self.name, self.args or ())


def _call_in(text: str) -> Call:
    """A step as it is printed."""
    name, _, rest = text.partition("(")
    try:
        return name.strip(), freeze(ast.literal_eval(f"[{rest.rstrip().removesuffix(')')}]"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise UsageError(f"write a step as a plan prints it, such as go('woods') or chop(4), not {text!r}") from None


def omission_of(asked: Asked, planner: Goap, query: Query, steps: Sequence[Step], done: Sequence[Step]) -> Omission:
    """`steps` are set against other plans for the query. `done` came before them."""
    name, actions = str(asked), {action.name: action for action in planner.actions}
    if uses := [at for at, step in enumerate([*done, *steps], 1) if asked.matches(step.call)]:
        return Omission(name, "used", f"is in the plan, at step {uses[0]}")
    action = actions[asked.name]
    if not _may_matter(action, planner, query):
        return Omission(name, "irrelevant", "it does nothing for the goal")
    if (asked.name, asked.args or ()) in query.avoid:
        return Omission(name, "avoided", "it has just failed, and is avoided")
    trial, cost = _Trial(planner, query, action, asked.args), cost_of(steps, view_of(query.facts).apart(), actions)
    result = trial.with_goal(query.avoid)
    if query.avoid and not (result and result.cost < cost):
        free = trial.with_goal(())
        failed = [step for step in free.steps if step.call in query.avoid] if free else []
        if free and failed and (not result or (free.cost < result.cost and free.cost <= cost)):
            why = f"the best plan found with it, {free}, has {failed[0]}, which has just failed and is avoided"
            return Omission(name, "avoided", why, free)
        result = result or free
    if not isinstance(result, Plan):
        return _no_plan_with(name, result, trial.alone(), planner)
    return _compared(asked, result, cost, query, actions)


class _Trial:
    """Searches in which the action is a job. With arguments, the job is a copy of it that can have no others."""

    def __init__(self, planner: Goap, query: Query, action: Action, args: tuple[Value, ...] | None) -> None:
        self._planner, self._query, self._name, self._job = planner, query, action.name, action
        if args is not None:
            self._job = job = copy.copy(action)
            pins = [Relation(("==", ("const", p), ("const", arg))) for p, arg in zip(action.params, args, strict=True)]
            job.name = f"this {action.name}"
            job._rules = replace(action._rules, requires=(*action._rules.requires, *pins))
            declared: Any = planner.facts
            self._planner = Goap(
                [*planner.actions, job], facts=declared, weight=planner.weight, optimal=planner.optimal
            )

    def with_goal(self, avoid: tuple[Call, ...]) -> Result:
        """A job that the query has already is done by this step too."""
        jobs = list(self._query.tasks)
        if same := next((job for job in jobs if job.name == self._name), None):
            jobs.remove(same)
        return self._plan(self._query.goal, [*jobs, self._job], avoid)

    def alone(self) -> Result:
        return self._plan((), [self._job], ())

    def _plan(self, goal: Any, jobs: list[Action], avoid: tuple[Call, ...]) -> Result:
        query, alias = self._query, self._job.name
        result = self._planner.plan(
            Query(view_of(query.facts).apart(), goal, jobs, query.budget, avoid, query.declared)
        )
        if isinstance(result, NoPlan):
            why = result.why.removeprefix(f"no plan for {result.goal}: ")
            return replace(result, why=why.replace(alias, self._name))
        if isinstance(result, OutOfBudget):
            return result
        return Plan([Step(self._name, step.args) if step.name == alias else step for step in result.steps], result.cost)


def _no_plan_with(name: str, with_goal: NoPlan | OutOfBudget, alone: Result, planner: Goap) -> Omission:
    if isinstance(alone, NoPlan):
        fact = alone.fact or ""
        declared = planner.facts.get(fact) or planner.facts.get(fact.partition("[")[0])
        if declared and declared.places:
            return Omission(name, "no target", f"{alone.why}, as that place is taken")
        if declared and declared.table and declared.name == fact:
            return Omission(name, "no target", alone.why)
        is_fixed = declared and not any(declared.name in action.writes for action in planner.actions)
        return Omission(name, "blocked", f"{alone.why}, and no action changes {fact}" if is_fixed else alone.why)
    if isinstance(with_goal, OutOfBudget):
        return Omission(name, "unknown", "the search could not tell within its budget")
    return Omission(name, "dead end", "it can be done, but " * bool(alone) + "no plan with it reaches the goal")


def _compared(asked: Asked, other: Plan, cost: float, query: Query, actions: Mapping[str, Action]) -> Omission:
    name, found = str(asked), f"the best plan found with it, {other},"
    uses = [at for at, step in enumerate(other.steps) if asked.matches(step.call)]
    is_job = any(job.name == asked.name for job in query.tasks)
    if len(uses) == 1 and not is_job and missed_without(uses[0], other.steps, query, actions).kind == "none":
        return Omission(name, "needless", f"it is not needed; {found} does as well without it", other)
    if math.isclose(other.cost, cost):
        return Omission(name, "tie", f"{found} ties at {number_in_words(cost)}", other)
    costs = number_in_words(other.cost), number_in_words(cost)
    against = " against ".join(costs) if costs[0] != costs[1] else f"{other.cost:.12g} against {cost:.12g}"
    if other.cost > cost:
        return Omission(name, "dearer", f"{found} costs {against}", other)
    return Omission(
        name, "cheaper", f"the planner did not choose it, though on these facts {found} costs {against}", other
    )


def _may_matter(action: Action, planner: Goap, query: Query) -> bool:
    """False only if nothing that it writes is read by the goal, or by an action that may matter."""
    waiting = [other for other in planner.actions if other not in query.tasks]
    formulas = [*map(formula_of, query.goal), *(part for job in query.tasks for part in _formulas_of(job))]
    while formulas and action in waiting:
        if not all(formula is not None and is_data(formula) for formula in formulas):  # code may read anything
            return bool(action.writes)
        reads = [split_ref(ref) for formula in formulas for ref in refs_in(formula)]
        writers = [other for other in waiting if _writes_any(other, reads, planner)]
        waiting = [other for other in waiting if other not in writers]
        formulas = [part for other in writers for part in _formulas_of(other)]
    return action not in waiting


def _formulas_of(action: Action) -> Iterator[Formula]:
    """All that it reads. None stands for code."""
    rules = action.rules(action.params)
    yield from map(formula_of, rules.requires)
    for effect in rules.effects:
        yield effect.formula or (("fact", effect.other, effect.other_key) if effect.other else ("const", None))
    for param in action.params:
        if (table := table_of(param)) is not None:
            yield None if table.table and table.table.distance else search_of(param)
    if not isinstance(action.cost, int | float):
        yield action.cost._formula if isinstance(action.cost, Term) else None


def _writes_any(action: Action, reads: list[tuple[str, Value]], planner: Goap) -> bool:
    return any(
        key is None or effect.key in (None, key) or has_param((key, effect.key)) or planner.facts[fact].table
        for effect in action.rules(action.params).effects
        for fact, key in reads
        if fact == effect.fact
    )
