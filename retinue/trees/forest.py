"""One tree for all the NPCs that run the same plan, such as one from the cache."""

from collections.abc import Mapping, Sequence
from functools import partial
from weakref import ref

from retinue.machines.nodes import Node
from retinue.model.declarations import Declaration
from retinue.model.steps import Step
from retinue.trees.plan_tree import PlanTree, span_at


class Forest:
    """A tree stands for as long as some NPC holds it. It holds its steps, so their id stays theirs."""

    def __init__(self) -> None:
        self._trees: dict[tuple[Node, int, range], ref[PlanTree]] = {}
        """Not a `WeakValueDictionary`, in whose callback a Ctrl-C would be lost."""

    def tree_for(self, node: Node, declared: Mapping[str, Declaration], steps: Sequence[Step], index: int) -> PlanTree:
        held = self._trees.get(key := (node, id(steps), span_at(steps, index)))
        if held is None or (tree := held()) is None:
            tree = PlanTree(node.path, node.mode, declared, steps, index)
            self._trees[key] = ref(tree, partial(self._trees.pop, key))
        return tree
