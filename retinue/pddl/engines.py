"""Other people's planners: those registered by entry point, and unified-planning's engines."""

import math
import sys
import threading
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from unified_planning.engines import PlanGenerationResultStatus as Status
from unified_planning.environment import get_environment
from unified_planning.model import Fluent, InstantaneousAction, MinimizeActionCosts, Problem

from retinue import Action, DefinitionError, Fact, UsageError
from retinue.model.errors import suggest
from retinue.planners import Goap, NoPlan, OutOfBudget, Plan, Planner, Query
from retinue.planners.goap.strips import Strips
from retinue.planners.results import Result

ENTRY_POINTS = "retinue.planners"
_COST_SCALE = 1000
"""Many engines take whole costs only."""
_ONE_AT_A_TIME = threading.Lock()
"""Engines work in unified-planning's global environment, which threads cannot share."""


class Engine:
    """A unified-planning engine, by name, planning with Retinue's actions. They must not count or copy values.

    An engine cannot be stopped after so many expansions, so it is stopped after `seconds`.
    """

    cacheable = False

    def __init__(self, name: str, actions: Iterable[Action], *, facts: Iterable[Fact] = (), seconds: float = 4) -> None:
        if name not in (installed := engine_names()):
            raise DefinitionError(f"unified-planning has no engine {name!r}. {suggest(name, installed)}")
        self.name, self.seconds = name, seconds
        self._compiler = compiler = Goap(actions, facts=facts)
        self.actions, self.facts, self.step_names, self.check = (
            compiler.actions,
            compiler.facts,
            compiler.step_names,
            compiler.check,
        )

    def plan(self, query: Query) -> Result:
        """Put the query to the engine. Running out of time gives `OutOfBudget`."""
        strips = self._compiler.as_strips(query)
        if strips.goal <= strips.start:
            return Plan([])
        if not strips.moves:
            return self._compiler.plan(query)  # which proves it at once, and says why
        with _ONE_AT_A_TIME, get_environment().factory.engine(self.name)() as engine:
            if self.name.startswith("fast-downward"):
                engine._base_cmd = partial(_with_own_options, engine._base_cmd, self.seconds)
            result = engine.solve(_problem(strips), timeout=self.seconds)
        if result.plan is not None:
            moves = [strips.moves[int(taken.action.name[1:])] for taken in result.plan.actions]
            # A plan cannot have taken fewer expansions than it has steps.
            plan = Plan([move.step for move in moves], sum(move.cost for move in moves))
            return plan if len(moves) <= query.budget else OutOfBudget(query.budget)
        if result.status is Status.UNSOLVABLE_PROVEN:
            return NoPlan(f"{self.name} proved that there is no plan")
        if result.status in (Status.TIMEOUT, Status.MEMOUT, Status.UNSOLVABLE_INCOMPLETELY):
            return OutOfBudget(query.budget)
        raise RuntimeError(f"{self.name} ended with {result.status.name}")


def _with_own_options(command_for: Callable[[str], list[str]], seconds: float, plan_file: str) -> list[str]:
    # By default the task is output.sas in the working folder, where two workers would solve each other's problems.
    command = [*command_for(plan_file), "--sas-file", f"{plan_file}.sas"]
    if sys.platform != "win32" and seconds < math.inf:  # so that it ends even if a game with no worker processes has
        command += ["--overall-time-limit", f"{math.ceil(seconds) + 2}s"]
    return command


def _problem(strips: Strips) -> Any:
    problem, costs = Problem("query"), {}
    atoms = [Fluent(f"f{atom}") for atom in range(strips.atoms)]
    for number, atom in enumerate(atoms):
        problem.add_fluent(atom, default_initial_value=number in strips.start)
    scale = 1 if all(move.cost == int(move.cost) for move in strips.moves) else _COST_SCALE
    for number, move in enumerate(strips.moves):
        action = InstantaneousAction(f"a{number}")
        for atom in sorted(move.needs):
            action.add_precondition(atoms[atom])
        for atom in sorted(move.adds | move.deletes):
            action.add_effect(atoms[atom], atom in move.adds)
        problem.add_action(action)
        costs[action] = round(move.cost * scale)
    for atom in sorted(strips.goal):
        problem.add_goal(atoms[atom])
    if set(costs.values()) != {1}:
        problem.add_quality_metric(MinimizeActionCosts(costs))
    return problem


def engine_names() -> list[str]:
    factory = get_environment().factory
    return [name for name in factory.engines if "[" not in name and factory.engine(name).is_oneshot_planner()]


def find_planner(name: str, actions: Iterable[Action], seconds: float = 4) -> Planner:
    """A registered planner, made by calling its entry point with the actions; or else an engine."""
    registered = entry_points(group=ENTRY_POINTS)
    if name in registered.names:
        try:
            planner: Planner = registered[name].load()(actions)
        except Exception as error:
            raise UsageError(
                f"the planner {name!r}, from {registered[name].value}, could not be made: {error!r}"
            ) from error
        return planner
    if name not in (engines := engine_names()):
        hint = " Fast Downward comes with: pip install up-fast-downward" if name.startswith("fast") else ""
        raise UsageError(f"there is no planner {name!r}. {suggest(name, [*registered.names, *engines])}{hint}")
    return Engine(name, actions, seconds=seconds)
