"""Working back from the goal to the conditions and actions that can matter to it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect
from retinue.model.values import Ref, Value, ref_of, split_ref
from retinue.model.view import View
from retinue.planners.goap.grounding import Ground, Grounder


@dataclass(eq=False, slots=True)
class Atom:
    """A condition written as data. The search keeps its truth in one bit."""

    condition: Condition
    bit: int
    refs: tuple[Ref, ...]
    achievers: dict[Ground, None] = field(default_factory=dict)
    """The actions that might turn it from false to true."""

    @property
    def equals(self) -> Value:
        """The constant of an atom of the form `fact == constant`, if it can be a dict's key; otherwise None."""
        test = self.condition
        plain = isinstance(test, Compare) and test.op == "==" and test.other is None and is_indexable(test.value)
        return getattr(test, "value", None) if plain else None

    def holds_for(self, value: Value) -> bool:
        """Only for an atom with one ref."""
        fact, key = split_ref(self.refs[0])
        return self.condition.holds(View({fact: value if key is None else {key: value}}))


def is_indexable(value: Value) -> bool:
    return all(map(is_indexable, value)) if type(value) is tuple else value is not None and not isinstance(value, dict)


def is_opaque(condition: Condition) -> bool:
    return not all(isinstance(leaf, Compare) for leaf in condition.leaves())


class Relevance:
    """`watched` names the facts that checks and cost functions read, where any change can matter."""

    def __init__(self, goal: Iterable[Condition], grounder: Grounder, watched: Iterable[str]) -> None:
        self.grounder = grounder
        self.atoms: dict[str, Atom] = {}
        self.needs: dict[Ground, int] = {}
        self.valued: dict[Ref, None] = {}
        """Refs whose values the search must carry, because the truth of their atoms says too little."""
        self._by_value: dict[Ref, dict[Value, list[Ground]] | None] = {}
        self._atom_queue: deque[Atom] = deque()
        self._ground_queue: deque[Ground] = deque()
        self.goal = self._mask(goal)
        for fact in watched:
            self._carry(fact)
        while self._atom_queue or self._ground_queue:
            while self._atom_queue:
                self._find_achievers(self._atom_queue.popleft())
            while self._ground_queue:
                ground = self._ground_queue.popleft()
                self.needs[ground] = self._mask(ground.rules.requires)

    def effects_on(self, ref: Ref) -> Iterator[tuple[Ground, Effect]]:
        """Writes to the ref itself, to the keyed fact around it, or to its keys."""
        fact, key = split_ref(ref)
        by_ref = self.grounder.writers(fact)
        for written in by_ref if key is None else (ref, fact):
            yield from by_ref.get(written, ())

    def _mask(self, conditions: Iterable[Condition]) -> int:
        mask = 0
        for condition in conditions:
            if not is_opaque(condition):
                mask |= self._atom(condition).bit
        return mask

    def _atom(self, condition: Condition) -> Atom:
        identity = repr(condition)
        if identity not in self.atoms:
            atom = self.atoms[identity] = Atom(condition, 1 << len(self.atoms), _refs(condition))
            self._atom_queue.append(atom)
        return self.atoms[identity]

    def _include(self, ground: Ground) -> None:
        if ground not in self.needs:
            self.needs[ground] = 0
            self._ground_queue.append(ground)

    def _carry(self, ref: Ref) -> None:
        """Keep the value of `ref` and of whatever flows into it, and every action that writes them."""
        stack = [ref]
        while stack:
            if (ref := stack.pop()) in self.valued:
                continue
            self.valued[ref] = None
            for ground, effect in list(self.effects_on(ref)):
                self._include(ground)
                if effect.other is not None:
                    stack.append(ref_of(effect.other, effect.other_key))

    def _assigners(self, ref: Ref) -> dict[Value, list[Ground]] | None:
        """Who assigns each value, if nothing else ever happens to `ref`."""
        if ref not in self._by_value:
            index: dict[Value, list[Ground]] = {}
            for ground, effect in self.effects_on(ref):
                if not (effect.is_constant and is_indexable(effect.value) and ref_of(effect.fact, effect.key) == ref):
                    self._by_value[ref] = None
                    break
                index.setdefault(effect.value, []).append(ground)
            self._by_value.setdefault(ref, index)
        return self._by_value[ref]

    def _find_achievers(self, atom: Atom) -> None:
        ref = atom.refs[0]
        if atom.equals is not None and (assigners := self._assigners(ref)) is not None:
            atom.achievers = {ground: None for ground in assigners.get(atom.equals, ()) if not _requires(ground, atom)}
            for ground in atom.achievers:
                self._include(ground)
            return
        writes = [write for each in atom.refs for write in self.effects_on(each)]
        direct = all(ref_of(effect.fact, effect.key) == ref and effect.other is None for _, effect in writes)
        if len(atom.refs) > 1 or not direct:
            atom.achievers = dict.fromkeys(ground for ground, _ in writes)
            for each in atom.refs:
                self._carry(each)
            return
        counted = not all(effect.is_constant for _, effect in writes)
        for ground, effect in writes:
            achieves = atom.holds_for(effect.value) if effect.is_constant else _moves_toward(atom, effect.value)
            achieves = achieves and (counted or not _requires(ground, atom))
            if achieves:
                atom.achievers[ground] = None
            if achieves or (counted and effect.is_constant):  # an assignment can give a count a head start
                self._include(ground)


def _requires(ground: Ground, atom: Atom) -> bool:
    """An action that needs an atom cannot be what makes it true."""
    return atom.condition in ground.rules.requires


def _moves_toward(atom: Atom, amount: float) -> bool:
    op = atom.condition.op if isinstance(atom.condition, Compare) else "=="
    return amount > 0 if op in (">", ">=") else amount < 0 if op in ("<", "<=") else amount != 0


def _refs(condition: Condition) -> tuple[Ref, ...]:
    refs: dict[Ref, None] = {}
    for leaf in condition.leaves():
        assert isinstance(leaf, Compare)
        refs[ref_of(leaf.fact, leaf.key)] = None
        if leaf.other is not None:
            refs[ref_of(leaf.other, leaf.other_key)] = None
    return tuple(refs)
