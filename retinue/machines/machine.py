"""`Machine`: a tree of modes. Its `Chart` is checked and linked once, and shared by every NPC that runs it."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain

from retinue.machines.modes import Mode, lot_among
from retinue.machines.nodes import Draw, Edge, Node
from retinue.machines.outline import outline_of
from retinue.machines.roles import facts_for, joints_among, modes_for, only_with_a_role, roles_open_to
from retinue.machines.transitions import CHOOSE, DONE
from retinue.model.actions import target_search, uses_things_up
from retinue.model.conditions import as_conditions, declared_in
from retinue.model.declarations import Declaration, by_name, has_clock, kinds_in
from retinue.model.errors import DefinitionError, UsageError, suggest
from retinue.model.expr import Find
from retinue.model.facts import Fact, declarations_in, declarations_of
from retinue.model.joints import Joint, handed_on_by
from retinue.model.kinds import Kind, Kinds
from retinue.model.lots import Lot, MethodLot, TargetLot
from retinue.model.own_types import OwnTypes
from retinue.model.pacing import Cooling, Latch
from retinue.model.packing import members_in, pack, tagged_in
from retinue.model.steps import with_values
from retinue.model.tables.offers import Market, as_best_score, market_for, scored_searches_in
from retinue.model.things import Things
from retinue.model.view import Operand, kind_of
from retinue.model.waiting import patience_of
from retinue.planners.htn import Later
from retinue.planners.results import Plan, packed_if_long
from retinue.planners.solver import Solver
from retinue.planners.validation import storable_steps


class Machine:
    """Modes in priority order. It holds no state, so any number of NPCs can share one.

    facts: those that no condition, goal or action mentions.
    pick: as for a `Mode`, among the top-level modes.
    """

    __slots__ = ("__weakref__", "_chart")

    def __init__(self, *modes: Mode, facts: Iterable[Fact | Things] = (), pick: int | Lot | None = None) -> None:
        self._chart = Chart(modes, facts, lot_among(modes, pick))

    @property
    def modes(self) -> tuple[Mode, ...]:
        """The top-level modes, in priority order."""
        return tuple(node.mode for node in self._chart.top)

    def __repr__(self) -> str:
        return f"Machine({', '.join(map(repr, self.modes))})"


MAX_NESTING = 32


class Chart:
    def __init__(self, modes: Iterable[Mode] = (), facts: Iterable[Operand] = (), pick: Lot | None = None) -> None:
        self.nodes: dict[str, Node] = {}
        self.top = self._place(modes, None, 1)
        found = (declaration for node in self.nodes.values() for declaration in _declarations(node.mode))
        of_roles = [fact for node in self.nodes.values() for fact in facts_for(node.path, node.roles.values())]
        self.facts = by_name([*declarations_of(facts), *found, *self._pace(pick), *declarations_of(of_roles)])
        self.roles = [part for node in self.nodes.values() for part in node.roles.values()]
        self.joining = [node for node in self.nodes.values() if node.mode.joins]
        kept = {name: declaration.kept_by for name, declaration in self.facts.items()}
        self.latches = {name: latch for name, latch in kept.items() if type(latch) is Latch}
        self.turns = {each.place.taken.name: each for each in kept.values() if type(each) is Cooling and each.place}
        """The cooldowns that are shared, by the fact that says whether one is taken."""
        self.kinds = kinds_in(self.facts)
        self.argument_kinds = argument_kinds(node.mode for node in self.nodes.values())
        self.personal = {name: declaration for name, declaration in self.facts.items() if not declaration.shared}
        self.sensed = {name: d for name, d in self.personal.items() if not (d.owned or d.is_clock)}
        self.keyed = tuple(name for name, declaration in self.personal.items() if declaration.keyed)
        self.shared = tuple(declaration for declaration in self.facts.values() if declaration.shared)
        self.tables = tuple(declaration for declaration in self.shared if declaration.table)
        self.shared_facts = tuple(declaration for declaration in self.shared if not declaration.table)
        self.shared_names = frozenset(declaration.name for declaration in self.shared_facts)
        self.measures = tuple(
            name
            for name, d in self.facts.items()
            if d.typed and (type(d.default) is float or d.rate or (d.range and not d.keyed and d.default is not None))
        )
        """The numbers that are likely to drift."""
        self.remembers = any(declaration.owned for declaration in self.personal.values())
        self.has_quorums = any(node.mode.quorum for node in self.nodes.values())
        self.has_cooling_modes = any(node.cooling for node in self.nodes.values())
        self.minds_endings = self.has_quorums or any(node.is_scored or node.cooling for node in self.nodes.values())
        """Whether the end of a mode's work can change which modes are active, with no event."""
        self.scores_parents = any(node.is_scored and node.children for node in self.nodes.values())
        self.has_regions = any(node.mode.parallel for node in self.nodes.values())
        self.counts_decisions = self.has_regions and any(node.lot for node in self.nodes.values())
        """Whether a new plan in one region can call for another draw among modes that are done."""
        self.spares_steps = any(a.uninterruptible for node in self.nodes.values() for a in node.mode.actions.values())
        self.contested = frozenset(
            declaration.name for declaration in self.shared if declaration.table or declaration.places
        )
        for node in reversed(self.nodes.values()):
            has_goals = (bool(node.mode.goal) and not node.mode.jobs) or any(c.may_give_way for c in node.children)
            node.may_give_way = (
                has_goals and not node.mode.when and not any(DONE in outer.on_event for outer in node.lineage)
            )
            scoring = node.mode.scoring
            node.has_plain_score = scoring is not None and scoring.is_data and self.contested.isdisjoint(scoring.names)
            node.retargets = bool(self.contested) and hasattr(node.mode.planner, "retarget")
        self.competes = bool(self.turns) or any(node.claims or node.retargets for node in self.nodes.values())
        """Whether what its rounds decide can depend on the earlier rounds of a tick."""
        self.claims_directly = any(node.claims and node.mode.planner is None for node in self.nodes.values())
        self.claims_directly |= any(node.cooling and node.cooling.place for node in self.nodes.values())
        for node in self.nodes.values():
            try:
                self._link(node)
            except (DefinitionError, UsageError) as error:
                raise DefinitionError(f"mode {node.path!r}: {error}") from None
        self.has_special_bids = any(node.market or node.mode.at_least for node in self.nodes.values())
        self.advertised = [node for node in self.nodes.values() if node.scored_searches]
        self.events = frozenset(name for node in self.nodes.values() for name in node.on_event)
        """Those that any of its modes listens for."""
        self.has_sequels = any(node.sequels for node in self.nodes.values())
        self.has_timers = any(node.timed for node in self.nodes.values())
        self._check_reachable(self.top)
        self.outline = outline_of(self.nodes.values(), self.facts.values())
        self.key = blake2b(pack(self.outline), digest_size=6).hexdigest()
        """The same for machines with the same outline."""
        self.own_types = self._own_types()

    def find(self, name: str) -> Node:
        """A mode by its path, or by the end of its path if only one fits."""
        if name in self.nodes:
            return self.nodes[name]
        matches = [node for path, node in self.nodes.items() if path.endswith(f"/{name}")]
        if len(matches) > 1:
            raise UsageError(f"{name!r} could mean {' or '.join(node.path for node in matches)}; give the path")
        if not matches:
            raise UsageError(f"there is no mode {name!r}. {suggest(name, {n.mode.name for n in self.nodes.values()})}")
        return matches[0]

    def _own_types(self) -> OwnTypes:
        declared = [*self.facts.values(), *(field for d in self.tables if d.table for field in d.table.fields)]
        kinds = [*(d.kind for d in declared), *chain.from_iterable(self.argument_kinds.values())]
        values = (
            self.outline,
            [(d.default, d.choices) for d in declared],
            [node.fixed_plan for node in self.nodes.values()],
        )
        return OwnTypes(kinds, [*tagged_in(values), *members_in(values)])

    def _place(self, modes: Iterable[Mode], parent: Node | None, depth: int, in_role: bool = False) -> list[Node]:
        placed: list[Node] = []
        for mode in modes:
            if not isinstance(mode, Mode):
                raise DefinitionError(f"a Machine takes modes as separate arguments, not {mode!r}")
            if depth > MAX_NESTING:
                raise DefinitionError(f"modes may be nested {MAX_NESTING} deep at most")
            path = f"{parent.path}/{mode.name}" if parent else mode.name
            if path in self.nodes:
                raise DefinitionError(f"two sibling modes are named {path!r}")
            mode = only_with_a_role(mode, path) if mode.joins else mode
            node = self.nodes[path] = Node(mode, path, parent, position=len(self.nodes))
            node.children = self._place(mode.children, node, depth + 1)
            node.regions = [child.siblings for child in node.children[: None if mode.parallel else 1]]
            node.siblings, node.rank = ([node], 0) if parent and parent.mode.parallel else (placed, len(placed))
            node.claims = any(action.claims and not isinstance(action, Joint) for action in mode.actions.values())
            node.uses_things_up = any(map(uses_things_up, mode.actions.values()))
            node.watchful = bool(mode.goal) or any(action.is_watched for action in mode.actions.values())
            node.is_timed = has_clock(_of_work(mode))
            node.has_work = mode.works or any(child.has_work for child in node.children)
            node.can_finish = (mode.works and not mode.loop) or any(child.can_finish for child in node.children)
            node.team_steps = frozenset(joint.name for joint in joints_among(mode.actions.values()))
            if node.team_steps and not in_role:
                self._place_roles(node)
            placed.append(node)
        return placed

    def _place_roles(self, node: Node) -> None:
        node.roles, node.has_work, region = roles_open_to(node.mode), True, list[Node]()
        for part in node.roles.values():
            try:
                modes = list(modes_for(node.mode, node.path, part))
            except DefinitionError as error:
                raise DefinitionError(f"mode {node.path!r}: {error}") from None
            for inner in self._place(modes, node, 1, in_role=True):
                inner.role, inner.siblings, inner.rank = part.role, region, len(region)
                if inner.mode is modes[0]:
                    inner.team_steps = inner.team_steps.union(handed_on_by(*part))
                region.append(inner)
        node.regions = [region]

    def _pace(self, pick: Lot | None) -> Iterator[Declaration]:
        """Give the nodes their lots and cooldowns, and yield the facts behind those."""
        for node in self.nodes.values():
            mode = node.mode
            node.lot = (node.parent.mode.pick if node.parent else pick) if node.is_scored else None
            node.is_paced = bool(mode.at_least or mode.cooldown.ticks)
            if mode.cooldown.ticks:
                node.cooling = Cooling(f"{node.path}_mode", mode.cooldown)
                yield node.cooling.fact
                yield from [node.cooling.place.taken.declaration] if node.cooling.place else []

    def _link(self, node: Node) -> None:
        mode = node.mode
        if (able := sum(child.can_finish for child in node.children)) < (1 if mode.quorum == "all" else mode.quorum):
            raise DefinitionError(
                f"parallel={mode.parallel!r} can never be met: {able} of its regions have work that does not loop"
            )
        for transition in mode.on:
            target = None if transition.to is None or transition.to == CHOOSE else self.find(transition.to)
            edge = Edge(transition, str(transition), target)
            if transition.event is not None:
                node.on_event.setdefault(transition.event, []).append(edge)
                continue
            while any(other.key == edge.key for other in node.timed):
                edge.key += "'"
            node.timed.append(edge)
        node.sequels = tuple(_sequels_of(node)) if (mode.works or mode.quorum) and node.role is None else ()
        steps = storable_steps([with_values(step, None) for step in mode.steps], self.facts, mode.actions)
        for step in steps:
            if step.name in mode.actions:
                mode.actions[step.name].rules(step.args)
        if steps and not mode.goal and patience_of(mode.actions.get(steps[-1].name)):
            raise DefinitionError(
                "its last step is a Wait, which waits for the next step or the goal; to pause, use After"
            )
        node.fixed_plan = packed_if_long(Plan(() if mode.operands else steps, 0, ()), mode.actions)
        if mode.planner is not None:
            seeks_cheaper = mode.cheaper_by is not None
            node.solver = Solver(
                mode.planner, mode.goal, mode.tasks, mode.actions, self.facts, seeks_cheaper, node.is_timed
            )
        node.argument_facts = frozenset(declaration.name for declaration in _among_arguments(mode))
        node.scored_searches = scored_searches_in([mode.scoring, *mode.when])
        if (search := as_best_score(mode.scoring)) is not None:
            node.market = self._market_for(search)
        lots = {found.name: found.kept_by for found in _used_in_work(mode) if type(found.kept_by) is TargetLot}
        for found in _used_in_work(mode) if lots else ():
            if found.name in lots and found.kept_by != lots[found.name]:
                raise DefinitionError(f"two different Params with pick= would both set {found.name}; rename one")
        node.draws = tuple(self._draw(mode, fact, lot) for fact, lot in lots.items())
        of_planner = declarations_of(getattr(mode.planner, "facts", ()))
        node.method_lots = {found.name: found.kept_by for found in of_planner if type(found.kept_by) is MethodLot}
        for other in self.nodes.values() if lots else ():
            if node.runs_beside(other) and (both := [each.fact for each in other.draws if each.fact in lots]):
                raise DefinitionError(f"it runs beside {other.path!r}, and both set {both[0]}; give each its own Param")

    def _market_for(self, find: Find) -> Market | None:
        rules = self.facts[find.table].table
        assert rules is not None
        return market_for(find, rules, self.contested)

    def _draw(self, mode: Mode, fact: str, drawn: TargetLot) -> Draw:
        targets = [(action, at, param) for action in mode.actions.values() for at, param in enumerate(action.params)]
        searches = [target_search(a, at) for a, at, param in targets if getattr(param._drawn, "name", "") == fact]
        find = drawn.find.but(need=next((search.need for search in searches if search.need), drawn.find.need))
        return Draw(fact, drawn.lot, find, self._market_for(find))

    def _check_reachable(self, siblings: list[Node]) -> None:
        targets = {
            ancestor
            for node in self.nodes.values()
            for edges in (node.timed, *node.on_event.values())
            for edge in edges
            if edge.target is not None
            for ancestor in edge.target.lineage
        }
        for level in (siblings, *(region for node in self.nodes.values() for region in node.regions)):
            always: Node | None = None
            for node in level:
                mode = node.mode
                if always is not None and node not in targets and not mode.manual and not mode.safe:
                    raise DefinitionError(
                        f"mode {node.path!r} can never be chosen: {always.path!r} comes first and is always "
                        "eligible. Put it earlier, lead to it with a transition, or make it manual=True"
                    )
                may_lapse = mode.when or node.is_scored or mode.manual or mode.children or node.cooling
                if not (may_lapse or (mode.works and not mode.safe)):
                    always = always or node


def _sequels_of(node: Node) -> Iterator[tuple[Node, Edge]]:
    """Up to the first that could take the event and leave the mode active. The modes around it are linked already."""
    for listener in reversed(node.lineage):
        if listener is not node and listener.mode.quorum:
            return
        for edge in listener.on_event.get(DONE, ()):
            if (target := edge.target) is None or target.runs_beside(node) or node in target.lineage[:-1]:
                return
            if not (edge.transition.when or any(outer.mode.when for outer in target.lineage)):
                yield listener, edge


def _declarations(mode: Mode) -> Iterator[Declaration]:
    yield from declared_in([*mode.when, *(c for transition in mode.on for c in transition.when)])
    yield from declarations_in(mode.score, *(transition.ticks for transition in mode.on))
    yield from _of_work(mode)


def _of_work(mode: Mode) -> Iterator[Declaration]:
    yield from declared_in(mode.goal)
    yield from declarations_of(getattr(mode.planner, "facts", ()))
    for action in mode.actions.values():
        yield from action.facts.values()
    for step in mode.steps:
        yield from declared_in(as_conditions(step.requires))
        yield from (found for effect in step.effects for found in effect.declarations())
    yield from _among_arguments(mode)
    for task in mode.tasks:
        if isinstance(task, Later) and isinstance(task.task, tuple):
            yield from declarations_in(*task.task)


def _used_in_work(mode: Mode) -> Iterator[Declaration]:
    yield from (found for action in mode.actions.values() for found in action.facts.values())
    yield from _among_arguments(mode)


def _among_arguments(mode: Mode) -> Iterator[Declaration]:
    yield from declarations_in(*mode.operands)
    for task in mode.tasks:
        if isinstance(task, tuple):
            yield from declarations_in(*task)


def argument_kinds(modes: Iterable[Mode]) -> dict[str, Kinds]:
    """By the command's name, for those that have any."""
    found: dict[str, dict[int, Kind]] = {}
    for name, kinds in (signature for mode in modes for signature in _signatures(mode)):
        for at, kind in enumerate(kinds):
            if kind is not None and found.setdefault(name, {}).setdefault(at, kind) != kind:
                raise DefinitionError(
                    f"argument {at + 1} of {name!r} has two different types; give each of the two steps its own name"
                )
    return {name: tuple(map(kinds.get, range(max(kinds) + 1))) for name, kinds in found.items()}


def _signatures(mode: Mode) -> Iterator[tuple[str, Kinds]]:
    for action in mode.actions.values():
        yield action.name, action._kinds
    for step in mode.steps if mode.operands else ():
        yield step.name, tuple(map(kind_of, step.args))


def chart_of(machine: Machine) -> Chart:
    return machine._chart
