"""The parts of an HTN plan that GOAP found, each as the query that would ask for it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retinue.model.actions import Action
from retinue.model.effects import predict
from retinue.model.steps import Step
from retinue.model.values import call_label
from retinue.model.view import View, view_of
from retinue.planners.goap import Goap
from retinue.planners.htn.achieve import Achieve, Pursuit
from retinue.planners.htn.decomposition import Kind, Node, unpack, walk
from retinue.planners.htn.planning import Setting
from retinue.planners.htn.recall import fits, methods_named
from retinue.planners.protocol import Query
from retinue.planners.results import Plan
from retinue.planners.simulation import simulate


class Pursued(NamedTuple):
    task: str
    steps: range
    """The indices of its steps in the plan."""
    planner: Goap
    query: Query | None
    """On the facts from which the first of them starts. None if its goal cannot be worked out again."""


def pursuits_in(plan: Plan, first: int, query: Query, setting: Setting) -> Iterator[Pursued]:
    """From the step with the index `first` on, which starts from the query's facts."""
    if (tree := unpack(plan)) is None or not fits(tree[0], setting.domain):
        return
    steps, facts, played = tuple(plan.steps), view_of(query.facts), first
    for _, node in walk(tree[0]):
        method = node.method and methods_named(node.task[0], setting.domain)[node.rank]
        if not isinstance(method, Achieve) or not (left := range(max(node.start, first), node.end)):
            continue
        for moment in simulate(steps[played : left.start], facts, setting.actions):
            facts = moment.take()
        played, asked = left.start, None
        prepared = predict([effect for effect in steps[played].effects if effect.expected], facts)  # by methods
        if (pursuit := _pursuit(method, node, prepared, setting)) is not None:
            jobs = _jobs_left(pursuit, node, steps[node.start : played])
            asked = Query(prepared, pursuit.goal, jobs, query.budget, query.avoid, query.declared)
        yield Pursued(call_label(node.task[0], node.task[1:]), left, method.planner, asked)


def _pursuit(method: Achieve, node: Node, facts: View, setting: Setting) -> Pursuit | None:
    if not node.is_exact and method.has_goal_function:
        return None
    subtasks = method(setting.open_on(facts, False).state, *node.task[1:])
    return subtasks[0] if subtasks else None


def _jobs_left(pursuit: Pursuit, node: Node, taken: Sequence[Step]) -> list[Action]:
    jobs = list(pursuit.jobs)
    for name in [child.task[0] for child in node.children if child.kind is Kind.DONE] + [step.name for step in taken]:
        if job := next((job for job in jobs if job.name == name), None):
            jobs.remove(job)
    return jobs
