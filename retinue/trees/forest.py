"""One tree for all the NPCs that run the same plan, such as one from the cache."""

from collections.abc import Hashable, Sequence
from weakref import WeakValueDictionary

from retinue.model.steps import Step
from retinue.trees.plan_tree import PlanTree, span_at


class Forest:
    """A tree stands for as long as some NPC holds it. It holds its steps, so their id stays theirs."""

    def __init__(self) -> None:
        self._trees: WeakValueDictionary[tuple[Hashable, int, range], PlanTree] = WeakValueDictionary()

    def tree_for(self, owner: Hashable, name: str, steps: Sequence[Step], index: int) -> PlanTree:
        """`owner` is whatever gives the steps their rules."""
        if (tree := self._trees.get(key := (owner, id(steps), span_at(steps, index)))) is None:
            tree = self._trees[key] = PlanTree(name, steps, index)
        return tree
