"""A compiled goal as a propositional problem, for planners that take nothing richer."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from retinue.model.conditions import first_unmet
from retinue.model.errors import UsageError
from retinue.model.steps import Step
from retinue.model.values import label, split_ref
from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.search import Search


class Move(NamedTuple):
    """A step, with the numbers of the atoms that it needs, makes true and makes false."""

    step: Step
    needs: frozenset[int]
    adds: frozenset[int]
    deletes: frozenset[int]
    cost: float


class Strips(NamedTuple):
    """A problem of true-or-false atoms, numbered from 0, for an outside planner. `Goap.as_strips` makes one.

    There are no moves if the goal is out of reach even with nothing undone.
    """

    atoms: int
    start: frozenset[int]
    goal: frozenset[int]
    moves: list[Move]


def strips_of(search: Search) -> Strips:
    problem = search.problem
    if problem.lifted:
        raise UsageError(f"{problem.lifted[0].ground.step.name} has targets, which a propositional planner cannot pick")
    if problem.slots or problem.goal_checks:
        what = label(*split_ref(next(iter(problem.slots)))) if problem.slots else problem.goal_checks[0]
        how = "counted, copied, set conditionally or checked by code"
        raise UsageError(f"{what} is {how}, which a propositional planner cannot follow")
    moves = [] if problem.goal_bits & ~search.within_reach else list(_moves(search))
    if strays := search.strays():
        what = min(label(*split_ref(ref)) for ref in strays)
        raise UsageError(f"a check or a cost reads {what}, which actions change; a propositional planner cannot")
    return Strips(len(problem.atoms), _numbers(search.start[0]), _numbers(problem.goal_bits), moves)


def _moves(search: Search) -> Iterator[Move]:
    for operator in search.operators:
        if first_unmet(operator.checks, search.callable_view) is None:
            step, deletes = operator.ground.step, ~operator.keeps & ~operator.sets
            if (cost := operator.ground.action.cost_in(search.callable_view, step.args)) < math.inf:
                yield Move(step, _numbers(operator.needs), _numbers(operator.sets), _numbers(deletes), cost)


def _numbers(mask: int) -> frozenset[int]:
    return frozenset(bit.bit_length() - 1 for bit in each_bit(mask))
