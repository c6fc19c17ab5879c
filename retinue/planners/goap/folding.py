"""Working out beforehand whatever rests only on fixed facts: the keyed facts that no action writes, such as a map."""

from collections.abc import Iterable, Mapping

from retinue.model.conditions import AllOf, AnyOf, Compare, Condition, Not, Relation, as_conditions, formula_of
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect, changes_nothing, operand_of, with_operand
from retinue.model.formulas import OPERATORS, Formula, evaluate, mapped, walk
from retinue.model.values import Value
from retinue.model.view import View


class Folder:
    def __init__(self, declared: Mapping[str, Declaration], written: Iterable[str], facts: View) -> None:
        self._declared, self.facts = declared, facts
        changing = set(written)
        self.fixed = {
            name: None for name, d in declared.items() if d.keyed and self.is_plain(name) and name not in changing
        }

    @property
    def fixed_values(self) -> list[Value]:
        return [self.facts.untracked[name] for name in self.fixed]

    def is_plain(self, fact: str) -> bool:
        """Things and places change hands all the time, and the search has its own ways with them."""
        return fact in self._declared and not (self._declared[fact].table or self._declared[fact].places)

    def is_fixed(self, condition: Condition) -> bool:
        if type(condition) is Compare:
            return condition.fact in self.fixed and (condition.other is None or condition.other in self.fixed)
        return self._is_known(formula_of(condition))

    def conditions(self, conditions: Iterable[Condition]) -> tuple[Condition, ...] | None:
        """What is left of them, or None if they cannot hold."""
        left: list[Condition] = []
        for condition in conditions:
            if (folded := self._condition(condition)) is False:
                return None
            if folded is not True:
                left += as_conditions(folded) if type(folded) is AllOf else [folded]
        return tuple(left)

    def effects(self, effects: Iterable[Effect]) -> tuple[Effect, ...]:
        folded = [e if e.has_fixed_operand else with_operand(e, self.formula(operand_of(e))) for e in effects]
        return tuple([effect for effect in folded if not changes_nothing(effect)])

    def formula(self, formula: Formula) -> Formula:
        kind = formula[0]
        if kind == "fact" and formula[1] in self.fixed:
            return ("const", evaluate(formula, self.facts))
        if kind == "if":
            if (test := self.formula(formula[1]))[0] == "const":
                return self.formula(formula[2 if test[1] else 3])
            return (kind, test, *map(self.formula, formula[2:]))
        if kind in ("and", "or"):
            return self._connective(kind, formula[1:])
        if kind not in OPERATORS:
            return formula
        folded = mapped(formula, self.formula)
        is_known = all(part[0] == "const" for part in folded[1:]) and not (kind == "/" and not folded[2][1])
        return ("const", evaluate(folded, self.facts)) if is_known else folded

    def _connective(self, kind: str, parts: Iterable[Formula]) -> Formula:
        left = []
        for part in map(self.formula, parts):
            if part[0] != "const":
                left.append(part)
            elif bool(part[1]) == (kind == "or"):
                return ("const", kind == "or")
        return (kind, *left) if left else ("const", kind == "and")

    def _condition(self, condition: Condition) -> Condition | bool:
        if type(condition) is Compare:
            if self.is_fixed(condition):
                return condition.holds(self.facts)
            if (
                condition.other in self.fixed
                and (value := self.facts.read(condition.other, condition.other_key)) is not None
            ):
                return Compare(condition.fact, condition.key, condition.op, value)
            return condition
        if isinstance(condition, Relation):
            return bool(formula[1]) if (formula := self.formula(condition.formula))[0] == "const" else Relation(formula)
        if isinstance(condition, Not):
            return not part if isinstance(part := self._condition(condition.part), bool) else ~part
        if not isinstance(condition, AnyOf | AllOf):
            return condition
        decisive, left = isinstance(condition, AnyOf), []
        for part in map(self._condition, condition.parts):
            if part is decisive:
                return decisive
            if not isinstance(part, bool):
                left.append(part)
        return type(condition)(tuple(left)) if len(left) > 1 else left[0] if left else not decisive  # type: ignore[arg-type]

    def _is_known(self, formula: Formula) -> bool:
        return all(
            p[0] == "const" or p[0] in OPERATORS or (p[0] == "fact" and p[1] in self.fixed) for p in walk(formula)
        )
