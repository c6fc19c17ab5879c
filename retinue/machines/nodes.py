"""Modes and transitions at their places in a machine."""

from dataclasses import dataclass, field

from retinue.machines.modes import Mode
from retinue.machines.transitions import Transition
from retinue.model.expr import Find
from retinue.model.joints import JointRole, Role
from retinue.model.lots import Lot, MethodLot
from retinue.model.pacing import Cooling
from retinue.model.tables.offers import Market
from retinue.planners.results import Plan
from retinue.planners.solver import Solver


@dataclass(eq=False, slots=True)
class Edge:
    """A transition with its target found. `key` names it in records."""

    transition: Transition
    key: str
    target: "Node | None"


@dataclass(eq=False, slots=True)
class Draw:
    """A target that a mode draws, into that fact, among the things that its actions could claim."""

    fact: str
    lot: Lot
    find: Find
    market: Market | None


@dataclass(eq=False, slots=True)
class Node:
    """A mode at its place in a machine."""

    mode: Mode
    path: str
    parent: "Node | None"
    children: list["Node"] = field(default_factory=list)
    regions: list[list["Node"]] = field(default_factory=list)
    """The groups of children from each of which one is active: all together or, if it is parallel, each alone."""
    siblings: list["Node"] = field(default_factory=list)
    """Its own such group."""
    rank: int = 0
    """Its place among them."""
    claims: bool = False
    uses_things_up: bool = False
    retargets: bool = False
    """Whether its planner may have to give a plan other targets within a tick."""
    has_plain_score: bool = False
    """Whether its score is worked out from facts alone, with no code and no table."""
    has_work: bool = False
    """Whether it, or a mode inside it, has."""
    can_finish: bool = False
    """Whether any such work does not loop."""
    may_give_way: bool = False
    """Whether nothing but its goal says when it is wanted."""
    watchful: bool = False
    """Whether anything but a receipt can end one of its steps: a goal, `during` or a time limit."""
    is_timed: bool = False
    """Whether its work has durations, or reads the clock."""
    argument_facts: frozenset[str] = frozenset()
    """Those that stand among the arguments of its tasks or steps."""
    roles: dict[str, JointRole] = field(default_factory=dict)
    """By name: those that the NPC can hold through it. Their modes are its one region, and are not its `children`."""
    role: Role | None = None
    """That for which it is such a mode."""
    team_steps: frozenset[str] = frozenset()
    """The names of the steps that it hands to a team."""
    position: int = 0
    """Its place in the whole machine, as that is written."""
    on_event: dict[str, list[Edge]] = field(default_factory=dict)
    timed: list[Edge] = field(default_factory=list)
    sequels: tuple[tuple["Node", Edge], ...] = ()
    """The transitions by which its DONE would take it away, and that have no conditions, each with its mode."""
    market: Market | None = None
    """If its score is a `best_score` that can be surveyed."""
    scored_searches: tuple[Find, ...] = ()
    draws: tuple[Draw, ...] = ()
    method_lots: dict[str, MethodLot] = field(default_factory=dict)
    """By the fact that holds the order which is drawn."""
    lot: Lot | None = None
    """If it is drawn among its rivals."""
    cooling: Cooling | None = None
    is_paced: bool = False
    """Whether it has a cooldown or a least time."""
    solver: Solver | None = None
    fixed_plan: Plan = field(init=False)
    """The steps of `do=[...]`."""
    lineage: tuple["Node", ...] = field(init=False)
    """From the top-level mode down to this one."""
    urgent: bool = field(init=False)
    is_scored: bool = field(init=False)

    def __post_init__(self) -> None:
        self.lineage = (*self.parent.lineage, self) if self.parent else (self,)
        self.is_scored = self.mode.scoring is not None
        self.urgent = any(node.mode.urgent for node in self.lineage)

    def runs_beside(self, other: "Node") -> bool:
        """Whether the two are in different regions of a parallel mode."""
        for mine, theirs in zip(self.lineage, other.lineage, strict=False):
            if mine is not theirs:
                return mine.parent is not None and bool(mine.parent.mode.parallel)
        return False
