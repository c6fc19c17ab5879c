"""A goal and its relevant actions, compiled once and searched from any snapshot.

A search state is `(bits, values)`. Each atom has a bit. A fact that is only assigned constants needs no more
than that; one that is counted, copied, or read by a callable also has a slot in `values`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from retinue.model.binding import has_param
from retinue.model.conditions import Compare, Condition, formula_of
from retinue.model.effects import Effect, operand_of
from retinue.model.formulas import Formula, is_data, refs_in, walk
from retinue.model.reads import Read
from retinue.model.values import Ref, Value, ref_of, split_ref
from retinue.planners.goap.arithmetic import Route
from retinue.planners.goap.grounding import Ground, Grounder
from retinue.planners.goap.relevance import Atom, Relevance, is_indexable, measure_alike
from retinue.planners.goap.schemas import Schema, Target
from retinue.planners.goap.variables import USED, calls_code, coarse, is_lifted, is_opaque, written_ref


@dataclass(eq=False, slots=True)
class Source:
    """A target, with the parts of a state that its candidates depend on."""

    schema: Schema
    target: Target
    chosen_by: frozenset[Ref]
    slots: tuple[int, ...]
    sifted: int | None
    """Its table's slot, if steps only use the things up. Those are then sifted out of a search of the snapshot."""
    takes_its_amount: bool
    has_neighbourhood: bool
    """Whether, until a step changes its table's fields, states differ only in where its nearest are taken from."""
    pools: dict[frozenset[Ref], Formula] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Operator:
    ground: Ground
    needs: int
    checks: tuple[Condition, ...]
    cost: float | None
    """None when it depends on the state."""
    sets: int = 0
    keeps: int = -1
    may_set: int = 0
    writes: tuple[tuple[int, Effect], ...] = ()
    """Effects on slots."""
    rechecks: tuple[Atom, ...] = ()
    """Atoms that must be worked out again from the new values."""
    least: float = 0
    """The least that it costs, beside any walking."""
    changes: frozenset[Ref] = frozenset()
    edit_mark: int = 0
    """For one that changes a table: a number of its own, which is summed along a path."""
    is_indirect: bool = False
    sources: tuple[Source, ...] = ()
    """Its targets. One that has some is *lifted*: the search binds it to things."""
    tests: tuple[tuple[Condition, bool], ...] = ()
    """The conditions on its targets, each with whether it calls code."""
    open_writes: tuple[tuple[int, Effect, bool], ...] = ()
    """Its writes, each with whether it mentions a target."""
    may_collide: bool = False
    """Whether its targets can bring two effects onto one key."""
    lifted: "Operator | None" = None
    """The one from which it was bound."""


_Impact: TypeAlias = tuple[tuple[tuple[int, Effect], ...], int, int, tuple[Atom, ...]]
"""One effect's share of an operator's `writes`, `keeps`, `sets` and `rechecks`."""


class _Watchers:
    """The atoms that read one variable: its own, which read nothing else, and those that it shares."""

    def __init__(self) -> None:
        self.own: list[Atom] = []
        self.shared: list[Atom] = []
        self.own_bits = 0
        self._shared_by_ref: dict[Ref, list[Atom]] = {}
        self._equal_to: dict[Value, int] = defaultdict(int)
        self._unindexed: list[Atom] = []

    def add(self, atom: Atom, variable: Ref) -> None:
        if atom.refs != (variable,):
            self.shared.append(atom)
            for ref in atom.refs:
                self._shared_by_ref.setdefault(ref, []).append(atom)
            return
        self.own.append(atom)
        self.own_bits |= atom.bit
        if atom.equals is None:
            self._unindexed.append(atom)
        else:
            self._equal_to[atom.equals] |= atom.bit

    def sharing_key(self, fact: str, key: Value) -> list[Atom]:
        """Of the shared atoms, those that a write to one key can change."""
        return self._shared_by_ref.get((fact, key), []) + self._shared_by_ref.get(fact, [])

    def true_for(self, value: Value) -> int:
        """Equalities are looked up, so that a fact with thousands of values compiles in linear time."""
        if not is_indexable(value):
            return sum(atom.bit for atom in self.own if atom.holds_for(value))
        return self._equal_to.get(value, 0) | sum(atom.bit for atom in self._unindexed if atom.holds_for(value))


class Problem:
    def __init__(self, goal: tuple[Condition, ...], grounder: Grounder, watched: frozenset[Ref]) -> None:
        self.jobs, self.tables, self.avoid, self.watched = grounder.jobs, grounder.tables, grounder.avoid, watched
        self.reach = grounder.reach
        folded = self.reach and self.reach.folder.conditions(goal)
        relevance = Relevance((goal if folded is None else folded) + self.jobs.goal, grounder, sorted(watched, key=str))
        self.goal = goal
        self.goal_bits = relevance.goal
        self.goal_checks = tuple([condition for condition in goal if is_opaque(condition, self.tables)])
        self.params = tuple(grounder.params)
        fields = [ref for table in self.tables if table in grounder.writable for ref in grounder.fields_written(table)]
        self.unwatched = grounder.writable.difference(self.tables).union(fields) - watched
        self.atoms = list(relevance.atoms.values())
        self.atom_by_bit = {atom.bit: atom for atom in self.atoms}
        read = [atom for atom in self.atoms if atom.refs[0] not in self.jobs.facts]
        self.plain_reads = {atom: _both_reads(c) for atom in read if _is_plain(c := atom.condition)}
        self.compound = [atom.condition for atom in read if atom not in self.plain_reads]
        self.slots = _slots(relevance)
        self._watchers: dict[Ref, _Watchers] = defaultdict(_Watchers)
        for atom in self.atoms:
            for variable in self._variables(atom.refs):
                self._watchers[variable].add(atom, variable)
        grounds = sorted(relevance.needs, key=lambda ground: ground.order)
        impacts: dict[int, _Impact] = {}
        self.operator_of = {ground: self._operator(ground, relevance, impacts) for ground in grounds}
        self.operators = list(self.operator_of.values())
        for atom in self.atoms:
            for ground in atom.achievers:
                self.operator_of[ground].may_set |= atom.bit
        self.lifted = [operator for operator in self.operators if operator.ground.is_lifted]
        self.changes: frozenset[Ref] = frozenset()
        self.place_slots: list[int] = []
        """Those that are assigned from a target, or have a key for each."""
        self.progress_slots: list[int] = []
        """The others, tables aside."""
        if self.lifted:
            self._lift(relevance)

    def walks(self, start: str, measured_by: str | None) -> list[Route] | None:
        """The routes of the operators that change `start`, if each pays for its way by that table's distance."""
        routes = []
        for ground in self.operator_of:
            for effect in ground.rules.effects:
                if effect.fact == start:
                    route = ground.schema.walk(effect) if ground.schema else None
                    if route is None or not self.measure_alike(route.measured_by, measured_by):
                        return None
                    routes.append(route)
        return None if measured_by and self.tables[measured_by].distance and self.watched else routes

    def measure_alike(self, one: str | None, other: str | None) -> bool:
        return measure_alike(one, other, self.tables)

    def may_raise(self, ref: Ref) -> bool:
        effects = [e for ground in self.operator_of for e in ground.rules.effects if written_ref(e, self.tables) == ref]
        return not all(effect.op == "+=" and effect.has_fixed_operand and effect.value <= 0 for effect in effects)

    def _lift(self, relevance: Relevance) -> None:
        tables, places = self.tables, set()
        for number, operator in enumerate(self.operators):
            effects = operator.ground.rules.effects
            operator.changes = coarse([written_ref(effect, tables) for effect in effects], tables)
            operator.edit_mark = any(effect.fact in tables for effect in effects) << 16 * number
            operator.is_indirect = operator.ground in relevance.indirect
            self.changes |= operator.changes
        for operator in self.lifted:
            schema = operator.ground.schema
            assert schema is not None
            operator.sources = tuple([self._source(schema, target) for target in schema.targets])
            operator.tests = tuple([(check, calls_code(formula_of(check), tables)) for check in schema.checks])
            operator.open_writes = tuple([(at, e, has_param((e.key, e.formula))) for at, e in operator.writes])
            keyed = [(e.fact, e.fact in tables and e.key[1]) for _, e in operator.writes if e.key is not None]
            operator.may_collide = len(set(keyed)) < len(keyed)
            places |= {
                at for at, e in operator.writes if has_param(e.key) or (e.op == "=" and has_param(operand_of(e)))
            }
        ordinary = [slot for variable, slot in self.slots.items() if variable not in tables]
        self.place_slots = [slot for slot in ordinary if slot in places]
        self.progress_slots = [slot for slot in ordinary if slot not in places]

    def _source(self, schema: Schema, target: Target) -> Source:
        refs = [*target.chosen_by, *target.ordered_by, *(self.watched if target.calls_code else ())]
        facts = {split_ref(ref)[0] for ref in coarse(refs, self.tables) & self.changes}
        slots = tuple([slot for variable, slot in self.slots.items() if split_ref(variable)[0] in facts])
        sifted = None if target.table in facts else self.slots.get(target.table)
        field, amount = target.need or ("", 0)
        taken = {(f".{field}", -amount), (f"{USED} {field}", amount)}
        own = [e for e in schema.rules.effects if e.fact == target.table and e.key[0] is target.param and e.op == "+="]
        takes = any((effect.key[1], effect.value) in taken for effect in own)
        chosen_by = coarse(target.chosen_by, self.tables)
        return Source(schema, target, chosen_by, slots, sifted, takes, self._has_neighbourhood(target))

    def _has_neighbourhood(self, target: Target) -> bool:
        if not target.origin or target.score or target.limit or target.is_dependent:
            return False
        parts = [part for part in (*target.where, target.radius) if part]
        if not all(is_data(part) and all(inner[0] not in ("find", "field") for inner in walk(part)) for part in parts):
            return False
        refs = [ref for part in parts for ref in refs_in(part)] + [(target.table, target.position)]
        return not coarse(refs, self.tables) & self.changes and not (target.rules.distance and self.watched)

    def variable(self, fact: str, key: object) -> Ref:
        """A keyed fact that has one slot for all its keys is one variable."""
        return fact if fact in self.slots else ref_of(fact, key)

    def _variables(self, refs: Iterable[Ref]) -> dict[Ref, None]:
        return dict.fromkeys(self.variable(*split_ref(ref)) for ref in refs)

    def _operator(self, ground: Ground, relevance: Relevance, impacts: dict[int, _Impact]) -> Operator:
        """`impacts` are by the `id` of an effect, which many actions may share."""
        checks = [c for c in ground.rules.requires if not relevance.bits[id(c)] and not is_lifted(c)]
        least = ground.schema.least if ground.schema else ground.cost or 0
        operator = Operator(ground, relevance.needs[ground], tuple(checks), ground.cost, least=least)
        for effect in ground.rules.effects:
            if (impact := impacts.get(id(effect))) is None:
                impact = impacts[id(effect)] = self._impact(effect)
            writes, keeps, sets, rechecks = impact
            operator.writes += writes
            operator.keeps &= keeps
            operator.sets |= sets
            operator.rechecks += rechecks
        if operator.rechecks:
            operator.rechecks = tuple(dict.fromkeys(operator.rechecks))
        return operator

    def _impact(self, effect: Effect) -> _Impact:
        variable = self.variable(effect.fact, effect.key)
        writes = ((self.slots[variable], effect),) if variable in self.slots else ()
        if (watchers := self._watchers.get(variable)) is None:
            return writes, -1, 0, ()
        shared = watchers.shared
        if shared and effect.key is not None and effect.fact not in self.tables and not has_param(effect.key):
            shared = watchers.sharing_key(effect.fact, effect.key)
        if effect.is_constant and variable == ref_of(effect.fact, effect.key):
            return writes, ~watchers.own_bits, watchers.true_for(effect.value), tuple(shared)
        return writes, -1, 0, (*watchers.own, *shared)


def _slots(relevance: Relevance) -> dict[Ref, int]:
    carried = dict(relevance.valued)
    for ref in dict.fromkeys(atom.refs[0] for atom in relevance.atoms.values()):
        if any(ground in relevance.needs and not effect.is_constant for ground, effect in relevance.effects_on(ref)):
            carried[ref] = None
    written = [ref for ref in carried if relevance.effects_on(ref)]
    tables = relevance.grounder.tables
    for ref in relevance.followed:  # a sum is worked out from slots alone, so it has one for each of its facts
        is_summed = any(ref in atom.refs for atom in relevance.atoms.values()) and split_ref(ref)[0] not in tables
        if is_summed or any(ground in relevance.needs for ground, _ in relevance.effects_on(ref)):
            written.append(ref)
    whole = {fact for fact, key in map(split_ref, written) if key is None or fact in relevance.grounder.writers(fact)}
    whole.update(tables)
    variables = dict.fromkeys(fact if fact in whole else (fact, key) for fact, key in map(split_ref, written))
    return {variable: slot for slot, variable in enumerate(variables)}


def _is_plain(condition: Condition) -> bool:
    return isinstance(condition, Compare) and condition.other is None


def _both_reads(condition: Condition) -> tuple[Read, Read]:
    """The atom's entry in a read set when it is false, and when it is true."""
    assert isinstance(condition, Compare)
    parts = (condition.fact, condition.key, condition.op, condition.value)
    return Read(*parts, False), Read(*parts, True)
