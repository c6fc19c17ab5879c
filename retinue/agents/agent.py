"""A mind joined to its machine, and the surroundings that every round shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from retinue.agents.commons import Commons
from retinue.agents.machine import Machine
from retinue.agents.mind import Mind
from retinue.agents.settings import Settings
from retinue.model.values import Value
from retinue.trees.forest import Forest
from retinue.trees.plan_tree import PlanTree

Oracle = Callable[[Mind, str, tuple[Value, ...]], Value]
"""Answers a hook's question to the world."""


@dataclass(slots=True)
class Surroundings:
    settings: Settings
    seed: int
    statics: Mapping[str, Value]
    commons: Commons
    oracle: Oracle
    forest: Forest = field(default_factory=Forest)
    events_due: int = 0


class Course(Struct, gc=False):
    """The modes stand as they are while these facts keep these values, and until this tick."""

    facts: dict[str, Value]
    until: int | None


@dataclass(eq=False, slots=True)
class Agent:
    """Everything but `mind` can be worked out again from it, so nothing else is stored."""

    mind: Mind
    machine: Machine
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
