"""One tree for all the NPCs that run the same plan, such as one from the cache."""

from collections.abc import Mapping, Sequence
from weakref import WeakValueDictionary

from retinue.machines.nodes import Node
from retinue.model.declarations import Declaration
from retinue.model.steps import Step
from retinue.trees.plan_tree import PlanTree, span_at


class Forest:
    """A tree stands for as long as some NPC holds it. It holds its steps, so their id stays theirs."""

    def __init__(self) -> None:
        self._trees: WeakValueDictionary[tuple[Node, int, range], PlanTree] = WeakValueDictionary()

    def tree_for(self, node: Node, declared: Mapping[str, Declaration], steps: Sequence[Step], index: int) -> PlanTree:
        if (tree := self._trees.get(key := (node, id(steps), span_at(steps, index)))) is None:
            tree = self._trees[key] = PlanTree(node.path, node.mode, declared, steps, index)
        return tree
