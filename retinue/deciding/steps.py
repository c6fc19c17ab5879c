"""Running an adopted plan's tree, and writing down what its leaves ask for."""

from collections.abc import Mapping

from msgspec import Struct

from retinue.deciding.actor import Actor
from retinue.deciding.owned_effects import effects_hold, supersede
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.actions import Rules, rules_of
from retinue.model.conditions import Condition
from retinue.model.declarations import Declaration
from retinue.model.steps import Step
from retinue.model.view import View
from retinue.planners.rehearsal import rules_now
from retinue.state.entries.steps import Finished, Repeated, Started
from retinue.state.mind import ModeInstance
from retinue.trees.plan_tree import PlanTree
from retinue.trees.progress import StepRun
from retinue.trees.reconciliation import Expected


def private_tree(actor: Actor, path: str, active: ModeInstance) -> PlanTree:
    """For the game to look at. The NPC runs this one for the rest of the plan."""
    if (tree := actor.trees.get(path)) is None or not tree.private:
        assert active.plan is not None
        tree = actor.trees[path] = PlanTree(path, active.plan.steps, active.index)
        tree.private = True
    return tree


class Execution(Struct):
    """The `Driver` of one tree for one round. With `issuing` off, leaves settle but give no command."""

    round: Round
    node: Node
    progress: ModeInstance
    facts: View
    issuing: bool

    @property
    def tick(self) -> int:
        return self.round.tick

    @property
    def effect_ticks(self) -> int:
        return self.round.settings.effect_ticks

    @property
    def declared(self) -> Mapping[str, Declaration]:
        return self.round.chart.facts

    def rules(self, step: Step) -> Rules:
        return rules_of(step, self.node.mode.actions)

    def rules_to_start(self, step: Step) -> tuple[Rules, Condition | None]:
        mode = self.node.mode
        return rules_now(step, self.facts, mode.actions, getattr(mode.planner, "revise", None))

    def may_issue(self) -> bool:
        """A replacement waits until the game has closed what was cancelled, unless that is another region's."""
        if self.issuing and self.round.mind.commands:
            for order in self.round.mind.commands.values():
                if order.cancelled is not None:
                    other = self.round.chart.nodes.get(order.mode)
                    if other is None or not other.runs_beside(self.node):
                        return False
        return self.issuing

    def start(self, step: Step, expected: Expected) -> None:
        round, path = self.round, self.node.path
        proofs, writes = expected
        if round.mind.interrupted:
            supersede(round, step)
        foregone = bool(writes) and effects_hold(round, path, step, proofs)
        round.emit(Started(path, round.issue(step, path), proofs, writes, foregone))

    def repeat(self, step: Step) -> None:
        round, path = self.round, self.node.path
        round.emit(Repeated(path, round.issue(step, path)))

    def finish(self, run: StepRun) -> None:
        if run.writes:
            self.round.write(run.writes)
        self.round.emit(Finished(self.node.path, self.progress.index))

    def wake_at(self, tick: int) -> None:
        self.round.wake_at(tick)
