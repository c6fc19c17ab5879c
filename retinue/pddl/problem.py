"""A PDDL problem in Retinue's terms."""

from dataclasses import dataclass

import trio

from retinue import Action, Fact, Machine, Mode, RetinueError
from retinue.model.conditions import Condition
from retinue.planners import Planner
from retinue.planners.brief import Request
from retinue.planners.protocol import DEFAULT_BUDGET
from retinue.planners.results import Broken, Result
from retinue.planners.snapshots import snapshot_of
from retinue.runtime.loops import TrioLoop


@dataclass(frozen=True)
class Problem:
    """Each predicate is a fact whose default is the initial state.

    It is keyed by its object, or by a tuple of its objects; one with no parameters is a plain bool.
    """

    actions: tuple[Action, ...]
    facts: dict[str, Fact]
    goal: tuple[Condition, ...]

    def solve(self, planner: Planner, budget: int = DEFAULT_BUDGET) -> Result:
        """With any planner, whose plan is validated as an NPC's would be."""
        goal = self.goal or (~Fact("nothing to do", False),)
        machine = Machine(Mode("solve", goal=goal, planner=planner, actions=self.actions), facts=self.facts.values())
        brief, request = machine.top[0].brief, Request(snapshot_of({}, machine.facts), budget)
        assert brief is not None
        answer = (
            trio.run(brief.answer_async, request, {}, TrioLoop().in_game)
            if brief.is_async
            else brief.answer(request, {})
        )
        if isinstance(answer.candidate, Broken):
            raise RetinueError(answer.candidate.why)
        return answer.candidate
