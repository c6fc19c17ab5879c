"""Entries about a user's own behaviour tree, as a mode's work."""

from typing import ClassVar

from retinue.model.reads import Read
from retinue.model.steps import Call
from retinue.model.values import Value
from retinue.state.entries.base import Entry
from retinue.state.mind import Errand, Mind, TreePlace, TreeRun


class Ticked(Entry, frozen=True, tag="ticked"):
    """All that came of one tick of the tree. A replay takes this on trust, as it takes a planner's answer."""

    weight: ClassVar[int] = 1
    mode: str
    place: TreePlace
    kept: tuple[int, ...] = ()
    """The errands for which leaves still wait."""
    begun: tuple[tuple[int, Call], ...] = ()
    noted: dict[str, Value] = {}
    erased: tuple[str, ...] = ()
    """With `noted`: the changes to the blackboard."""
    succeeded: bool = False
    failure: str = ""
    raised: bool = False
    reads: tuple[Read, ...] = ()
    """What a failure depended on."""
    open_ended: tuple[int, ...] = ()
    """Those of the errands `begun` that may take any time."""

    def apply(self, mind: Mind, tick: int) -> None:
        active = mind.active[self.mode]
        before = active.tree_run.errands if active.tree_run else {}
        errands = {leaf: before[leaf] for leaf in self.kept}
        errands |= {leaf: Errand(*call, open_ended=leaf in self.open_ended) for leaf, call in self.begun}
        active.tree_run = TreeRun(active.tree, self.place, errands)
        if self.noted or self.erased:
            kept = {key: value for key, value in (mind.blackboard or {}).items() if key not in self.erased}
            mind.blackboard = kept | self.noted

    def __str__(self) -> str:
        state = (
            "succeeds" if self.succeeded else "fails" if self.failure else f"is at {' and '.join(self.place.leaves)}"
        )
        return f"the tree of {self.mode} {state}" + (f", and notes {', '.join(self.noted)}" if self.noted else "")


class Entrusted(Entry, frozen=True, tag="entrusted"):
    mode: str
    leaf: int
    command: str

    def apply(self, mind: Mind, tick: int) -> None:
        run = mind.active[self.mode].tree_run
        assert run is not None
        run.errands[self.leaf].command, run.errands[self.leaf].stall = self.command, None

    def __str__(self) -> str:
        return f"the tree of {self.mode} waits for {self.command}"
