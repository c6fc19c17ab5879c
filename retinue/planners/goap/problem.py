"""A goal and its relevant actions, compiled once and searched from any snapshot.

A search state is `(bits, values)`. Each atom has a bit. A fact that is only assigned constants needs no more
than that; one that is counted, copied, or read by a callable also has a slot in `values`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect
from retinue.model.reads import Read
from retinue.model.values import Ref, Value, ref_of, split_ref
from retinue.planners.goap.grounding import Ground, Grounder
from retinue.planners.goap.relevance import Atom, Relevance, is_indexable, is_opaque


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


class _Watchers:
    """The atoms that read one variable: its own, which read nothing else, and those that it shares."""

    def __init__(self) -> None:
        self.own: list[Atom] = []
        self.shared: list[Atom] = []
        self.own_bits = 0
        self._equal_to: dict[Value, int] = defaultdict(int)
        self._unindexed: list[Atom] = []

    def add(self, atom: Atom, variable: Ref) -> None:
        if atom.refs != (variable,):
            self.shared.append(atom)
            return
        self.own.append(atom)
        self.own_bits |= atom.bit
        if atom.equals is None:
            self._unindexed.append(atom)
        else:
            self._equal_to[atom.equals] |= atom.bit

    def true_for(self, value: Value) -> int:
        """Equalities are looked up, so that a fact with thousands of values compiles in linear time."""
        if not is_indexable(value):
            return sum(atom.bit for atom in self.own if atom.holds_for(value))
        return self._equal_to.get(value, 0) | sum(atom.bit for atom in self._unindexed if atom.holds_for(value))


class Problem:
    def __init__(self, goal: tuple[Condition, ...], grounder: Grounder, watched: frozenset[str]) -> None:
        relevance = Relevance(goal, grounder, sorted(watched))
        self.goal = goal
        self.goal_bits = relevance.goal
        self.goal_checks = tuple(filter(is_opaque, goal))
        self.params = tuple(grounder.params)
        self.unwatched = grounder.writable - watched
        self.atoms = list(relevance.atoms.values())
        self.atom_by_bit = {atom.bit: atom for atom in self.atoms}
        self.plain_reads = {atom: _both_reads(c) for atom in self.atoms if _is_plain(c := atom.condition)}
        self.slots = _slots(relevance)
        self._watchers: dict[Ref, _Watchers] = defaultdict(_Watchers)
        for atom in self.atoms:
            for variable in self._variables(atom.refs):
                self._watchers[variable].add(atom, variable)
        grounds = sorted(relevance.needs, key=lambda ground: ground.order)
        self.operator_of = {ground: self._operator(ground, relevance.needs[ground]) for ground in grounds}
        self.operators = list(self.operator_of.values())
        for atom in self.atoms:
            for ground in atom.achievers:
                self.operator_of[ground].may_set |= atom.bit

    def variable(self, fact: str, key: object) -> Ref:
        """A keyed fact that has one slot for all its keys is one variable."""
        return fact if fact in self.slots else ref_of(fact, key)

    def _variables(self, refs: Iterable[Ref]) -> dict[Ref, None]:
        return dict.fromkeys(self.variable(*split_ref(ref)) for ref in refs)

    def _operator(self, ground: Ground, needs: int) -> Operator:
        cost = ground.action.cost if isinstance(ground.action.cost, int | float) else None
        operator = Operator(ground, needs, tuple(filter(is_opaque, ground.rules.requires)), cost)
        rechecks: dict[Atom, None] = {}
        for effect in ground.rules.effects:
            variable = self.variable(effect.fact, effect.key)
            if variable in self.slots:
                operator.writes += ((self.slots[variable], effect),)
            watchers = self._watchers[variable]
            if effect.is_constant and variable == ref_of(effect.fact, effect.key):
                operator.keeps &= ~watchers.own_bits
                operator.sets |= watchers.true_for(effect.value)
            else:
                rechecks |= dict.fromkeys(watchers.own)
            rechecks |= dict.fromkeys(watchers.shared)
        operator.rechecks = tuple(rechecks)
        return operator


def _slots(relevance: Relevance) -> dict[Ref, int]:
    carried = dict(relevance.valued)
    for ref in dict.fromkeys(atom.refs[0] for atom in relevance.atoms.values()):
        if any(ground in relevance.needs and not effect.is_constant for ground, effect in relevance.effects_on(ref)):
            carried[ref] = None
    written = [ref for ref in carried if next(relevance.effects_on(ref), None)]
    whole = {fact for fact, key in map(split_ref, written) if key is None or fact in relevance.grounder.writers(fact)}
    variables = dict.fromkeys(fact if fact in whole else (fact, key) for fact, key in map(split_ref, written))
    return {variable: slot for slot, variable in enumerate(variables)}


def _is_plain(condition: Condition) -> bool:
    return isinstance(condition, Compare) and condition.other is None


def _both_reads(condition: Condition) -> tuple[Read, Read]:
    """The atom's entry in a read set when it is false, and when it is true."""
    assert isinstance(condition, Compare)
    parts = (condition.fact, condition.key, condition.op, condition.value)
    return Read(*parts, False), Read(*parts, True)
