"""A PDDL problem in Retinue's terms."""

from dataclasses import dataclass

import trio

from retinue import Action, Fact, Machine, Mode, RetinueError
from retinue.machines.machine import chart_of
from retinue.model.expr import Condition
from retinue.planners import Planner
from retinue.planners.protocol import DEFAULT_BUDGET
from retinue.planners.results import Broken, Result
from retinue.planners.snapshots import snapshot_of
from retinue.planners.solver import Request
from retinue.runtime.loops.kinds import TrioLoop


@dataclass(frozen=True)
class Problem:
    """A PDDL problem as actions, facts and a goal.

    Each predicate is a fact whose default is the initial state. It is keyed by its object, or by a tuple of its
    objects; one with no parameters is a plain bool.
    """

    actions: tuple[Action, ...]
    facts: dict[str, Fact]
    goal: tuple[Condition, ...]

    def solve(self, planner: Planner, budget: int = DEFAULT_BUDGET) -> Result:
        """Plan for the goal with any planner. The plan is validated as an NPC's would be."""
        goal = self.goal or (~Fact("nothing to do", False),)
        machine = Machine(Mode("solve", goal=goal, planner=planner, actions=self.actions), facts=self.facts.values())
        solver, request = chart_of(machine).top[0].solver, Request(snapshot_of({}, chart_of(machine).facts), budget)
        assert solver is not None
        answer = (
            trio.run(solver.answer_async, request, {}, TrioLoop().in_game)
            if solver.is_async
            else solver.answer(request, {})
        )
        if isinstance(answer.candidate, Broken):
            raise RetinueError(answer.candidate.why)
        return answer.candidate
