"""Running an adopted plan's tree, and writing down what its leaves ask for."""

from py_trees.common import Status

from retinue.agents.agent import Agent
from retinue.agents.machine import Node
from retinue.agents.mind import Active
from retinue.agents.records.acting import Finished, Repeated, Started
from retinue.agents.round import Round
from retinue.model.actions import Rules, rules_of
from retinue.model.conditions import Condition
from retinue.model.steps import Step
from retinue.planners.rehearsal import rules_now
from retinue.trees.plan_tree import PlanTree
from retinue.trees.progress import Attempt
from retinue.trees.reconciliation import divide_effects


def tree_of(agent: Agent, path: str, active: Active) -> PlanTree:
    if (tree := agent.trees.get(active.tree)) is None:
        assert active.plan is not None
        tree = agent.trees[active.tree] = PlanTree(path, active.plan.steps, active.index)
    return tree


class Execution:
    """The `Driver` of one tree for one round. With `issuing` off, leaves settle but give no command."""

    __slots__ = ("_active", "_issuing", "_node", "_round", "effect_ticks", "facts", "tick", "tree")

    def __init__(self, round: Round, node: Node, active: Active, issuing: bool) -> None:
        self._round, self._node, self._active, self._issuing = round, node, active, issuing
        self.tick, self.facts, self.effect_ticks = round.tick, round.facts, round.settings.effect_ticks
        self.tree = tree_of(round.agent, node.path, active)

    def run(self) -> Status:
        return self.tree.drive(self)

    @property
    def attempt(self) -> Attempt | None:
        return self._active.attempt

    def rules(self, step: Step) -> Rules:
        return rules_of(step, self._node.mode.actions)

    def rules_to_start(self, step: Step) -> tuple[Rules, Condition | None]:
        mode = self._node.mode
        return rules_now(step, self.facts, mode.actions, getattr(mode.planner, "revise", None))

    def may_issue(self) -> bool:
        """A replacement waits until the game has closed what was cancelled, unless that is another region's."""
        if not self._issuing:
            return False
        for order in self._round.mind.commands.values():
            if order.cancelled is not None:
                other = self._round.machine.nodes.get(order.mode)
                if other is None or not other.runs_beside(self._node):
                    return False
        return True

    def start(self, step: Step, rules: Rules) -> None:
        round, path = self._round, self._node.path
        proofs, writes = divide_effects(rules.effects, self.facts, round.machine.facts)
        round.emit(Started(path, round.issue(step, path), proofs, writes))

    def repeat(self, step: Step) -> None:
        round, path = self._round, self._node.path
        round.emit(Repeated(path, round.issue(step, path)))

    def finish(self, step: Step) -> None:
        assert self._active.attempt is not None
        self._round.write(self._active.attempt.writes)
        self._round.emit(Finished(self._node.path, self._active.index))

    def wake_at(self, tick: int) -> None:
        self._round.wake_at(tick)
