"""A mind joined to its machine, and the environment that every round shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from retinue.deciding.shared import SharedFacts
from retinue.deciding.waking import Sleeper
from retinue.machines.nodes import Node
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.state.mind import Mind
from retinue.state.reservations import Reservations
from retinue.state.settings import Settings
from retinue.state.store import Store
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
    store: Store
    reservations: Reservations
    oracle: Oracle
    forest: Forest = field(default_factory=Forest)
    events_due: int = 0
    turn_based: bool = False
    retargets_left: float = 0
    """How many more plans this batch may give other targets."""
    still_running: dict[tuple[Node, int], Step] = field(default_factory=dict)
    """By id, the stored steps that this batch has found to fit their modes. A crowd shares most of its steps."""


@dataclass(eq=False, slots=True)
class Actor(Sleeper):
    """Everything but `mind` can be worked out again from it, so nothing else is stored."""

    environment: Environment = field(kw_only=True)
    unchecked: bool = True
    """Until its first round, the mind may be from before a patch to the machine."""
    trees: dict[str, PlanTree] = field(default_factory=dict)
    """By mode, for the plans that are running."""
    error: Exception | None = None
