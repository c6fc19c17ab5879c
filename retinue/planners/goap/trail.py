"""Following a plan's steps on predicted facts, to gather its cost and the little that it rests on."""

from collections.abc import Mapping

from retinue.model.actions import Rules
from retinue.model.binding import has_param
from retinue.model.conditions import Compare, Condition, Relation, formula_of, is_storable
from retinue.model.declarations import Declaration
from retinue.model.effects import predict
from retinue.model.formulas import Formula, refs_in, straight_line
from retinue.model.operands import Operand
from retinue.model.reads import HAS, HOLDS, NEAR, Read, reads_by_value, reads_of
from retinue.model.steps import Step
from retinue.model.tables.searches import is_search
from retinue.model.values import Keyed, Ref, Value, ref_of, split_ref
from retinue.model.view import View
from retinue.planners.goap.schemas import Args, Schema, Target, compiled
from retinue.planners.goap.variables import Tables, is_lifted, is_opaque


class Footing:
    """An action with all its parameters open, and which parts of it a read set needs."""

    def __init__(self, schema: Schema, tables: Tables) -> None:
        self.schema = schema
        requires = schema.rules.requires
        self.conditions = [(at, _subject(c)) for at, c in enumerate(requires) if is_lifted(c) or is_opaque(c, tables)]
        self.named = named_in(requires)
        self.setting_out = [
            (target, start and compiled(start, schema.places))
            for target in schema.targets
            for start in [_setting_out(schema, target)]
        ]


def named_in(conditions: tuple[Condition, ...]) -> frozenset[Ref]:
    """What they read whatever the arguments."""
    return frozenset(ref for condition in conditions for ref in refs_in(formula_of(condition)) if not has_param(ref))


def _subject(condition: Condition) -> str | None:
    """The fact under which a relation's truth is filed, if it can be read so."""
    refs = refs_in(condition.formula) if isinstance(condition, Relation) and is_storable(condition) else ()
    return split_ref(refs[0])[0] if refs else None


def _setting_out(schema: Schema, target: Target) -> Formula:
    if target.origin or not (route := schema.route):
        return target.origin
    stops, place = (("fact", route.start, None), *route.stops), ("fact", target.table, (target.param, target.position))
    return stops[stops.index(place) - 1] if place in stops else None


class Trail:
    def __init__(self, snapshot: View, declared: Mapping[str, Declaration], tables: Tables) -> None:
        self._snapshot, self._declared, self._tables = snapshot, declared, tables
        self.facts = snapshot.apart()
        """As the steps so far leave them."""
        self.steps: list[Step] = []
        self.costs: list[float] = []
        self.reasons: list[Value] = []
        self.by_value: dict[Ref, None] = {}
        self._reads: list[Read] = []
        self._near: dict[Ref, Read] = {}
        self._loose: dict[Ref, None] = {}
        """What only costs and effects read. Of a target's position, they need no more than a rough idea."""
        self._written: set[Ref] = set()

    def take(self, footing: Footing, args: Args, rules: Rules, considered: Mapping[int, int]) -> None:
        """`considered` says, by the argument's place, how many options the step had."""
        schema, facts = footing.schema, self.facts.over(self.facts.untracked, self._loose)
        for at, subject in footing.conditions:
            self._rest_on(rules.requires[at], subject)
        self.costs.append(schema.cost_in(facts, args))
        for target, start in footing.setting_out:
            self._note_position(target, args[target.at], start and start(facts, args))
        self.steps.append(Step(schema.action.name, args))
        for at, (param, arg) in enumerate(zip(schema.action.params, args, strict=True)):
            if isinstance(param.among, Operand):
                self._reads.append(Read(param.among.name, param.among.key, HAS, arg, True))
            if at in considered:
                row = {"step": schema.action.name, "target": param.name, "chosen": arg, "considered": considered[at]}
                self.reasons.append(Keyed(row))
        for effect in rules.effects:
            self._written.update((ref_of(effect.fact, effect.key), (effect.fact, None)))
            if effect.fact in self._tables and effect.key[1] != ".used":
                self._written.add((effect.fact, (effect.key[0], f".unclaimed {effect.key[1].split()[-1].lstrip('.')}")))
        before = dict(self._loose)
        self.facts = predict(rules.effects, facts).apart()
        for effect in rules.effects:  # what is added to matters only to the conditions that look at it later
            if (
                effect.op == "+="
                and effect.has_fixed_operand
                and (ref := ref_of(effect.fact, effect.key)) not in before
            ):
                self._loose.pop(ref, None)

    def rest_on(self, conditions: tuple[Condition, ...]) -> None:
        for condition in conditions:
            self._rest_on(condition, None)

    def _rest_on(self, condition: Condition, subject: str | None) -> None:
        """It holds here. That is all there is to read, unless earlier steps have had a hand in it."""
        if isinstance(condition, Compare) and condition.other is None:
            if not self._is_written(ref_of(condition.fact, condition.key)):
                self._reads.append(Read(condition.fact, condition.key, condition.op, condition.value, True))
                return
        elif subject and not self._written:
            self._reads.append(Read(subject, None, HOLDS, condition.formula, True))  # type: ignore[attr-defined]
            return
        probe = self.facts.apart()
        condition.holds(probe)
        if any(map(self._is_written, probe.seen)):
            self.by_value |= probe.seen
        elif subject:
            self._reads.append(Read(subject, None, HOLDS, condition.formula, True))  # type: ignore[attr-defined]
        else:
            self._reads += reads_of([condition], self._snapshot, self._declared)

    def _is_written(self, ref: Ref) -> bool:
        fact, key = split_ref(ref)
        is_broad = key is None or (fact in self._tables and is_search(key))
        return (fact, None) in self._written if is_broad else ref in self._written or fact in self._written

    def _note_position(self, target: Target, thing: Value, start: Value) -> None:
        if (ref := (target.table, key := (thing, target.position))) in self._near or not target.rules.layout.position:
            return
        if target.origin:
            self._loose[ref] = None
        position = self._snapshot.read(target.table, key)
        tolerance = max(target.rules.grain or 0, 0 if start is None else straight_line(start, position) / 2)
        self._near[ref] = Read(target.table, key, NEAR, (position, tolerance), True)

    def reads(self) -> list[Read]:
        """With those by value, to which a caller may have added."""
        near = [read for ref, read in self._near.items() if ref in self._loose]
        refs = self.by_value | {ref: None for ref in self._loose if ref not in self._near}
        return [*self._reads, *near, *reads_by_value(refs, self._snapshot, self._declared)]
