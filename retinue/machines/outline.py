"""A machine as plain data, so that a journal can be explained and drawn without the game's code."""

from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from retinue.machines.nodes import Node
from retinue.machines.roles import argument_fact, role_name
from retinue.model.actions import Action, cost_term
from retinue.model.clock import NOW
from retinue.model.conditions import in_words
from retinue.model.declarations import Declaration, KnownBy, Layout, TableRules
from retinue.model.expr import Arg, Args, Condition, Const, Get, StoredExpr
from retinue.model.joints import Joint, Role, price_of, qualifications
from retinue.model.rates import Rate
from retinue.model.values import Value, call_label
from retinue.model.waiting import patience_of
from retinue.planners.results import LongPlan


class RoleOutline(Struct, frozen=True, array_like=True):
    joint: str
    name: str
    least: int
    after: tuple[str, ...]
    is_open: bool
    """Whether the mode can hold it."""
    arguments: tuple[str, ...]
    """The facts that stand for the joint action's arguments in `when` and `cost`."""
    when: tuple[StoredExpr, ...]
    cost: StoredExpr | None
    reach: tuple[str, float] | None
    """The fact with an NPC's position, and how far an offer reaches."""


class Hours(Struct, frozen=True, array_like=True):
    """An action's conditions on the clock. A parameter cannot be stored, so each is a fact named by its position."""

    requires: tuple[StoredExpr, ...]
    during: tuple[StoredExpr, ...]
    is_a_wait: bool

    def given(self, args: Args) -> "Hours":
        stand_ins = {Get(f"#{at}"): Arg(f"#{at}", at) for at in range(len(args))}

        def bound(needs: Iterable[Condition]) -> tuple[Condition, ...]:
            placed = (need.rewritten(lambda n: stand_ins.get(n, n) if type(n) is Get else n) for need in needs)
            return tuple(need.given(args) for need in placed)

        return Hours(bound(self.requires), bound(self.during), self.is_a_wait)


class ModeOutline(Struct, frozen=True, omit_defaults=True):
    path: str
    when: tuple[StoredExpr, ...] = ()
    checks: tuple[str, ...] = ()
    """Those of its conditions that are code, in words."""
    work: str = ""
    manual: bool = False
    scored: bool = False
    parallel: bool = False
    transitions: tuple[tuple[str, str | None], ...] = ()
    """Each trigger, and the path to which it leads."""
    has_goal: bool = False
    cooldown: str = ""
    """The fact that counts it down."""
    turn: str = ""
    """The fact that says whether another NPC has it, if it is shared."""
    at_least: int = 0
    quorum: int | str = 0
    roles: tuple[RoleOutline, ...] = ()
    """All those of the joint actions that it offers or joins. The modes inside it are then those of its roles."""
    joins: bool = False
    score: StoredExpr | None = None
    """Unless it is code."""
    deadlines: tuple[StoredExpr, ...] = ()
    """The conditions of its goal that read the clock."""
    hours: dict[str, Hours] = {}
    """By name, for those of its actions that have any."""

    @property
    def parent(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def conditions(self) -> str:
        return " and ".join([*map(str, self.when), *self.checks])

    @property
    def description(self) -> list[str]:
        traits = [trait for trait in ("manual", "scored", "parallel") if getattr(self, trait)]
        return [part for part in (self.conditions and f"when {self.conditions}", *traits, self.work) if part]


class SharedOutline(Struct, frozen=True, array_like=True):
    name: str
    default: Value
    shared: KnownBy
    places: int
    layout: Layout | None = None

    def declaration(self) -> Declaration:
        table = None if self.layout is None else TableRules(self.name, self.layout)
        return Declaration(self.name, self.default, typed=False, shared=self.shared, places=self.places, table=table)


class Outline(Struct, frozen=True, omit_defaults=True):
    modes: tuple[ModeOutline, ...]
    """Parents before children, and siblings in priority order."""
    shared: tuple[SharedOutline, ...]
    rates: dict[str, Rate] = {}

    def children_of(self, path: str) -> list[ModeOutline]:
        return [mode for mode in self.modes if mode.parent == path]

    def matches(self, stored: "Outline | None") -> bool:
        """As far as can be told. An outline from before format 3 does not say what its scores were."""
        if stored is None or len(stored.modes) != len(self.modes):
            return False
        modes = [
            replace(mine, score=None) if its.scored and its.score is None else mine
            for mine, its in zip(self.modes, stored.modes, strict=True)
        ]
        return replace(self, modes=tuple(modes)) == stored


def outline_of(nodes: Iterable[Node], declarations: Iterable[Declaration]) -> Outline:
    declarations = sorted(declarations, key=lambda declaration: declaration.name)
    shared = tuple(
        SharedOutline(d.name, d.default, d.shared, d.places, d.table.layout if d.table else None)
        for d in declarations
        if d.shared
    )
    return Outline(tuple(map(_mode_outline, nodes)), shared, {d.name: Rate.of(d) for d in declarations if d.rate})


def _mode_outline(node: Node) -> ModeOutline:
    mode = node.mode
    edges = [*(edge for edges in node.on_event.values() for edge in edges), *node.timed]
    joints = dict.fromkeys(part.joint for part in node.roles.values())
    return ModeOutline(
        node.path,
        tuple(filter(_is_data, mode.when)),
        tuple(str(condition) for condition in mode.when if not _is_data(condition)),
        _work_in_words(node),
        bool(mode.manual),
        node.is_scored,
        bool(mode.parallel),
        tuple((edge.transition.trigger, edge.target.path if edge.target else None) for edge in edges),
        bool(mode.goal),
        node.cooling.fact.name if node.cooling else "",
        node.cooling.place.taken.name if node.cooling and node.cooling.place else "",
        mode.at_least,
        mode.quorum,
        tuple(_role_outline(node, joint, role) for joint in joints for role in joint.roles.values()),
        bool(mode.joins),
        mode.scoring if mode.scoring is not None and _is_data(mode.scoring) else None,
        _on_the_clock(mode.goal),
        dict(_hours_of(mode.actions.values())) if node.is_timed else {},
    )


def _hours_of(actions: Collection[Action]) -> Iterator[tuple[str, Hours]]:
    """A condition on a fact that the steps may change is left out, as only a simulation could tell when it lapses."""
    written = {name for action in actions for name in action.writes if not action.facts[name].table}
    for action in actions:
        rules, args = action.rules(action.params), [Get(f"#{at}") for at in range(len(action.params))]
        requires, during = (
            tuple(need.given(args) for need in _on_the_clock(needs) if written.isdisjoint(need.names))
            for needs in (rules.requires, rules.during)
        )
        if requires or patience_of(action):
            yield action.name, Hours(requires, during, patience_of(action) > 0)


def _on_the_clock(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    return tuple(condition for condition in conditions if _is_data(condition) and NOW in condition.names)


def _role_outline(node: Node, joint: Joint, role: Role) -> RoleOutline:
    arguments = tuple(argument_fact(node.path, param) for param in joint.params)
    args, price = [Get(name) for name in arguments], price_of(joint, role)
    cost = Const(price.cost) if isinstance(price.cost, int | float) else cost_term(price)
    return RoleOutline(
        joint.name,
        role.name,
        role.least,
        role.after,
        role_name(joint.name, role.name) in node.roles,
        arguments,
        tuple(condition.given(args) for condition in qualifications(joint, role) if _is_data(condition)),
        cost.given(args) if cost is not None and _is_data(cost) else None,
        None if joint.of is None else (joint.of.name, joint.within or 0),
    )


def _is_data(condition: Condition) -> bool:
    return condition.is_data and not any(found.table and found.table.distance for found in condition.declarations())


def _work_in_words(node: Node) -> str:
    mode = node.mode
    if mode.joins:
        return f"joins {', '.join(dict.fromkeys(part.joint.name for part in mode.joins))}"
    if node.role is not None and node.role.is_post and not mode.goal:
        return "holds the post"
    if node.role is not None and not node.role.is_standing and mode.planner is None:
        return f"steps {' or '.join(mode.actions)}"
    if mode.goal:
        return f"goal {in_words(mode.goal)}"
    if mode.jobs:
        return f"goal to {' and '.join(job.name for job in mode.jobs)}"
    if mode.tasks:
        words = (
            call_label(str(t[0]), tuple(t[1:])) if isinstance(t, tuple | list) and t else str(t) for t in mode.tasks
        )
        return f"tasks {', '.join(words)}"
    if mode.tree:
        return "a behaviour tree"
    if isinstance(node.fixed_plan, LongPlan):
        return f"steps {node.fixed_plan}"
    return f"steps {', '.join(map(str, mode.steps)) or 'from a hook'}" if mode.works else ""
