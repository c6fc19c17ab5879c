"""A mind joined to its machine, and the environment that every round shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from retinue.deciding.shared import SharedFacts
from retinue.machines.chart import Chart
from retinue.model.values import Value
from retinue.state.mind import Mind
from retinue.state.settings import Settings
from retinue.trees.forest import Forest
from retinue.trees.plan_tree import PlanTree

Oracle = Callable[[Mind, str, tuple[Value, ...]], Value]
"""Answers a hook's question to the world."""


@dataclass(slots=True)
class Environment:
    settings: Settings
    seed: int
    statics: Mapping[str, Value]
    shared: SharedFacts
    oracle: Oracle
    forest: Forest = field(default_factory=Forest)
    events_due: int = 0


class Course(Struct, gc=False):
    """The modes stand as they are while these facts keep these values, and until this tick."""

    facts: dict[str, Value]
    until: int | None


@dataclass(eq=False, slots=True)
class Actor:
    """Everything but `mind` can be worked out again from it, so nothing else is stored."""

    mind: Mind
    chart: Chart
    unchecked: bool = True
    """Until its first round, the mind may be from before a patch to the machine."""
    trees: dict[str, PlanTree] = field(default_factory=dict)
    """By mode, for the plans that are running."""
    watched: dict[str, object] = field(default_factory=dict)
    """The names of the facts that its last round read. Unlike a set, such a dict is nothing to the collector."""
    course: Course | None = None
    """None when its next round must steer, whatever the news."""
    alarm: int | None = None
    error: Exception | None = None
