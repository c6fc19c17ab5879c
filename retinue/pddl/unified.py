"""Putting a propositional problem to one of unified-planning's engines."""

import math
import sys
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from unified_planning.engines import PlanGenerationResultStatus as Status
from unified_planning.environment import get_environment
from unified_planning.model import Fluent, InstantaneousAction, MinimizeActionCosts, Problem

from retinue import UsageError
from retinue.model.values import total
from retinue.planners import NoPlan, OutOfBudget, Plan, Result, Strips

_LARGEST_SUM = 2**28
"""Fast Downward keeps a path's cost in 30 signed bits, and adds an estimate to it."""
_TOLERANCE = 0.001
_ONE_AT_A_TIME = threading.Lock()
"""Engines work in unified-planning's global environment, which threads cannot share."""


def engine_names() -> list[str]:
    factory = get_environment().factory
    return [name for name in factory.engines if "[" not in name and factory.engine(name).is_oneshot_planner()]


def solve(name: str, strips: Strips, seconds: float, budget: int) -> Result:
    costs = _whole_costs(strips)
    with _ONE_AT_A_TIME, get_environment().factory.engine(name)() as engine:
        if name.startswith("fast-downward"):
            engine._base_cmd = partial(_with_own_options, engine._base_cmd, seconds)
        result = engine.solve(_problem(strips, costs), timeout=seconds)
    if result.plan is not None:
        taken = [int(step.action.name[1:]) for step in result.plan.actions]
        if total(costs[at] for at in taken) > _LARGEST_SUM:
            raise UsageError(f"the plan costs too much for {name} to count; make the dearest actions cheaper")
        plan = Plan([strips.moves[at].step for at in taken], total(strips.moves[at].cost for at in taken))
        return plan if len(taken) <= budget else OutOfBudget(budget)  # each step took an expansion at least
    if result.status is Status.UNSOLVABLE_PROVEN:
        return NoPlan(f"{name} proved that there is no plan")
    if result.status in (Status.TIMEOUT, Status.MEMOUT, Status.UNSOLVABLE_INCOMPLETELY):
        return OutOfBudget(budget)
    raise RuntimeError(f"{name} ended with {result.status.name}")


def _whole_costs(strips: Strips) -> list[int]:
    """Engines take whole numbers. These keep the costs' ratios, exactly if the engine's range allows."""
    costs = [Fraction(str(move.cost)) for move in strips.moves]
    if not (priced := sorted(filter(None, costs), reverse=True)):
        return [0] * len(costs)
    exact = Fraction(math.lcm(*(cost.denominator for cost in priced)), math.gcd(*(cost.numerator for cost in priced)))
    # An estimate takes one move at most for each atom.
    scale = min(exact, _LARGEST_SUM / sum(priced[: strips.atoms + 1]))
    if any(abs(round(cost * scale) - cost * scale) > _TOLERANCE * cost * scale for cost in priced):
        raise UsageError(
            f"costs from {float(priced[-1]):g} to {float(priced[0]):g} are too far apart for an engine's whole "
            "numbers; make the dearest actions cheaper, or use Goap"
        )
    return [round(cost * scale) for cost in costs]


def _with_own_options(command_for: Callable[[str], list[str]], seconds: float, plan_file: str) -> list[str]:
    # By default the task is output.sas in the working folder, where two workers would solve each other's problems.
    command = [*command_for(plan_file), "--sas-file", f"{plan_file}.sas"]
    if sys.platform != "win32" and seconds < math.inf:  # so that it ends even if a game with no worker processes has
        command += ["--overall-time-limit", f"{math.ceil(seconds) + 2}s"]
    return command


def _problem(strips: Strips, whole_costs: list[int]) -> Any:
    problem, costs = Problem("query"), {}
    atoms = [Fluent(f"f{atom}") for atom in range(strips.atoms)]
    for number, atom in enumerate(atoms):
        problem.add_fluent(atom, default_initial_value=number in strips.start)
    for number, move in enumerate(strips.moves):
        action = InstantaneousAction(f"a{number}")
        for atom in sorted(move.needs):
            action.add_precondition(atoms[atom])
        for atom in sorted(move.adds | move.deletes):
            action.add_effect(atoms[atom], atom in move.adds)
        problem.add_action(action)
        costs[action] = whole_costs[number]
    for atom in sorted(strips.goal):
        problem.add_goal(atoms[atom])
    if set(costs.values()) != {1}:
        problem.add_quality_metric(MinimizeActionCosts(costs))
    return problem
