"""Working back from the goal to the conditions and actions that can matter to it."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from retinue.model.binding import has_param
from retinue.model.conditions import Compare, Condition, compare
from retinue.model.effects import ANYTHING, Effect, operand_of, outcomes_of
from retinue.model.values import Ref, Value, ref_of, split_ref, total
from retinue.model.view import View
from retinue.planners.goap.arithmetic import Linear, Route, least, linear
from retinue.planners.goap.grounding import Ground, Grounder
from retinue.planners.goap.schemas import Schema
from retinue.planners.goap.variables import USED, Tables, is_opaque, refs_of_condition, refs_of_formula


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
        test = self.condition
        if type(test) is Compare and test.other is None:
            return compare(value, test.op, test.value, test.key is not None)
        fact, key = split_ref(self.refs[0])
        return test.holds(View({fact: value if key is None else {key: value}}))


def is_indexable(value: Value) -> bool:
    return all(map(is_indexable, value)) if type(value) is tuple else value is not None and not isinstance(value, dict)


class Relevance:
    """`watched` names the facts that checks and cost functions read, where any change can matter."""

    def __init__(self, goal: Sequence[Condition], grounder: Grounder, watched: Iterable[Ref]) -> None:
        self.grounder, self._tables = grounder, grounder.tables
        self.atoms: dict[str, Atom] = {}
        self.needs: dict[Ground, int] = {}
        self.valued: dict[Ref, None] = {}
        """Refs whose values the search must carry, because the truth of their atoms says too little."""
        self.followed: dict[Ref, None] = {}
        """Refs whose values it carries too, though a change to them is no reason to take an action."""
        self.indirect: set[Ground] = set()
        """Those that can help other than by achieving an atom."""
        self.bits: dict[int, int] = {}
        """By the `id` of a condition, which many actions may share: its atom's bit, or 0 if it is opaque."""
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
                if ground.schema is not None:
                    self._look_inside(ground.schema)

    def effects_on(self, ref: Ref) -> list[tuple[Ground, Effect]]:
        """Writes to the ref itself, to the keyed fact around it, or to its keys."""
        fact, key = split_ref(ref)
        by_ref = self.grounder.writers(fact)
        if key is None:
            return [write for writes in by_ref.values() for write in writes]
        return [*by_ref.get(ref, ()), *by_ref.get(fact, ())]

    def _mask(self, conditions: Iterable[Condition]) -> int:
        mask, bits = 0, self.bits
        for condition in conditions:
            if (bit := bits.get(id(condition))) is None:
                bit = bits[id(condition)] = 0 if is_opaque(condition, self._tables) else self._atom(condition).bit
            mask |= bit
        return mask

    def _atom(self, condition: Condition) -> Atom:
        identity = repr(condition)
        if identity not in self.atoms:
            refs = refs_of_condition(condition, self._tables)
            atom = self.atoms[identity] = Atom(condition, 1 << len(self.atoms), refs)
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
            for ground, effect in self.effects_on(ref):
                self._include(ground)
                self.indirect.add(ground)
                stack += self._inputs(effect)

    def _inputs(self, effect: Effect) -> list[Ref]:
        return [] if effect.has_fixed_operand else refs_of_formula(operand_of(effect), self._tables)

    def _look_inside(self, schema: Schema) -> None:
        """Carry what its targets, its conditions on them and its cost read."""
        tables, route = self._tables, schema.route if schema.targets else None
        refs = [ref for check in schema.checks for ref in refs_of_condition(check, tables)]
        for target in schema.targets:
            refs += target.chosen_by
            for ref in (*target.ordered_by, (target.table, USED)):
                self._follow(ref, route)
        if route:
            for ref in (route.start, *(ref for stop in route.stops for ref in refs_of_formula(stop, tables))):
                self._follow(ref, route)
        for part in (route.rate, *route.rest) if route else [schema.term] if schema.term else ():
            refs += refs_of_formula(part, tables)
        for ref in refs:
            self._carry(ref)

    def _follow(self, ref: Ref, route: Route | None) -> None:
        """A position. Nobody walks to one thing, or moves it, only to be nearer to another; but a ride may pay."""
        is_new = ref not in self.followed
        self.followed[ref] = None
        for ground, effect in self.effects_on(ref):
            for source in self._inputs(effect) if is_new else ():
                self._follow(source, route)
            walk = ground.schema.walk(effect) if ground.schema else None
            if effect.fact not in self._tables and (walk is None or _is_quicker(walk, route, self._tables)):
                self._include(ground)
                self.indirect.add(ground)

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
        is_of_things = any(split_ref(each)[0] in self._tables for each in atom.refs)
        if atom.equals is not None and not is_of_things and (assigners := self._assigners(ref)) is not None:
            atom.achievers = {ground: None for ground in assigners.get(atom.equals, ()) if not _requires(ground, atom)}
            for ground in atom.achievers:
                self._include(ground)
            return
        writes = [write for each in atom.refs for write in self.effects_on(each)]
        if not is_of_things and (form := linear(atom.condition)) and all(_is_stride(e, form) for _, e in writes):
            self._find_adders(atom, form, [ground for ground, _ in writes])
            return
        direct = all(ref_of(effect.fact, effect.key) == ref and _is_direct(effect) for _, effect in writes)
        if len(atom.refs) > 1 or is_of_things or not direct:
            is_simple = len(atom.refs) == 1 and not is_of_things
            atom.achievers = {ground: None for ground, effect in writes if not is_simple or _may_achieve(effect, atom)}
            for each in atom.refs:
                self._carry(each)
            return
        counted = not all(effect.is_constant for _, effect in writes)
        for ground, effect in writes:
            if effect.is_constant:
                achieves = atom.holds_for(effect.value)
            else:
                op = atom.condition.op if isinstance(atom.condition, Compare) else "=="
                achieves = not effect.has_fixed_operand or _moves_toward(op, effect.value)
                for source in self._inputs(effect):
                    self._carry(source)
            achieves = achieves and (counted or not _requires(ground, atom))
            if achieves:
                atom.achievers[ground] = None
            if achieves or (counted and effect.is_constant):  # an assignment can give a count a head start
                self._include(ground)

    def _find_adders(self, atom: Atom, form: Linear, grounds: list[Ground]) -> None:
        self.followed |= dict.fromkeys(atom.refs)
        for ground in grounds:
            if _moves_toward(form.op, stride(ground, form)):
                atom.achievers[ground] = None
                self._include(ground)


def stride(ground: Ground, form: Linear) -> float:
    """What it adds to the sum."""
    weighed = [(form.weights.get(ref_of(effect.fact, effect.key)), effect) for effect in ground.rules.effects]
    return total([weight * effect.value for weight, effect in weighed if weight])


def _is_stride(effect: Effect, form: Linear) -> bool:
    return effect.op == "+=" and effect.has_fixed_operand and ref_of(effect.fact, effect.key) in form.weights


def _may_achieve(effect: Effect, atom: Atom) -> bool:
    """A conditional delete cannot make its fact true."""
    if effect.op == "+=" or ref_of(effect.fact, effect.key) != atom.refs[0]:
        return True
    return any(outcome is ANYTHING or has_param(outcome) or atom.holds_for(outcome) for outcome in outcomes_of(effect))


def _is_direct(effect: Effect) -> bool:
    return effect.has_fixed_operand or (effect.op == "+=" and effect.formula is not None)


def measure_alike(one: str | None, other: str | None, tables: Tables) -> bool:
    """Whether those tables have the same distance. None stands for a straight line."""
    return (one and tables[one].distance) == (other and tables[other].distance)


def _is_quicker(walk: Route, route: Route | None, tables: Tables) -> bool:
    if route is None:
        return False
    is_fixed = not refs_of_formula(route.rate, tables)
    is_slower = walk.rate == route.rate or (is_fixed and least(walk.rate) >= least(route.rate) > 0)
    return not (is_slower and measure_alike(walk.measured_by, route.measured_by, tables))


def _requires(ground: Ground, atom: Atom) -> bool:
    """An action that needs an atom cannot be what makes it true."""
    return atom.condition in ground.rules.requires


def _moves_toward(op: str, amount: float) -> bool:
    return amount > 0 if op in (">", ">=") else amount < 0 if op in ("<", "<=") else amount != 0
