"""`Machine`: a tree of modes, as the user holds it."""

from collections.abc import Iterable

from retinue.machines.chart import Chart
from retinue.machines.modes import Mode
from retinue.model.facts import Fact
from retinue.model.things import Things


class Machine:
    """Modes in priority order. It holds no state, so any number of NPCs can share one.

    facts: those that no condition, goal or action mentions.
    """

    __slots__ = ("__weakref__", "_chart")

    def __init__(self, *modes: Mode, facts: Iterable[Fact | Things] = ()) -> None:
        self._chart = Chart(modes, facts)

    @property
    def modes(self) -> tuple[Mode, ...]:
        """The top-level modes, in priority order."""
        return tuple(node.mode for node in self._chart.top)

    def __repr__(self) -> str:
        return f"Machine({', '.join(map(repr, self.modes))})"


def chart_of(machine: Machine) -> Chart:
    return machine._chart
