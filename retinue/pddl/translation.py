"""From PDDL's conditions, expressions and effects to Retinue's. A quantifier becomes one part for each object."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from operator import eq, ge, gt, le, lt, ne
from typing import Any, NamedTuple, TypeAlias

from retinue import Effect, Fact, Param, Term
from retinue.model.errors import suggest
from retinue.model.expr import Condition, Const, If, as_condition, compared, expr_of, joined
from retinue.pddl.syntax import Form, Node, Word, form, mistake, typed_list, unsupported, word
from retinue.pddl.vocabulary import Vocabulary, as_call, key_of, number_in

MAX_PARTS = 200_000
"""Atoms in all, once the quantifiers are spelt out."""

Scope: TypeAlias = dict[str, Param | str]
Number: TypeAlias = float | Fact | Term
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!="}
_CHANGES = {"assign": "", "increase": "+", "decrease": "-", "scale-up": "*", "scale-down": "/"}
_COMPARE = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "!=": ne}
_NEVER = Const(False)
_REFUSED = {"preference": "a preference", "probabilistic": "a probabilistic effect", "oneof": "`oneof`"}


class Change(NamedTuple):
    """An effect before its conditions are put on it."""

    effect: Effect
    conditions: list[Condition]


class Translator:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._parts = vocabulary, 0
        self.functions_read: set[str] = set()
        self.needed: list[Condition] = []
        """That the numbers which the effects use have values. PDDL does not let an action start otherwise."""

    def conditions(self, node: Node, scope: Scope, holds: bool = True) -> list[Condition]:
        """Those that must all hold. Negation goes down to the atoms, where a planner can see through it."""
        match (formula := form(node, "a condition")).head:
            case "" if not formula:
                return [] if holds else _one_of([])
            case "not":
                return self.conditions(formula.operands(1)[0], scope, not holds)
            case "and" | "or" as head:
                return _joined([self.conditions(part, scope, holds) for part in formula[1:]], (head == "and") == holds)
            case "imply":
                given, then = formula.operands(2)
                return _joined(
                    [self.conditions(given, scope, not holds), self.conditions(then, scope, holds)], not holds
                )
            case "forall" | "exists" as head:
                parts = [self.conditions(body, inner, holds) for body, inner in self._instances(formula, scope)]
                return _joined(parts, (head == "forall") == holds)
            case "=" if all(self._is_object(side) for side in formula.operands(2)):
                return self._equality(formula, scope, holds)
            case "<" | "<=" | ">" | ">=" | "=" as head:
                return self._comparison(formula, scope, head if holds else _OPPOSITE[head])
        fact = self._fact(formula, scope, is_function=False)
        return [as_condition(fact) if holds else ~fact]

    def changes(self, node: Node, scope: Scope, conditions: list[Condition]) -> Iterator[Change]:
        match (effect := form(node, "an effect")).head:
            case "" if not effect:
                pass
            case "and":
                for part in effect[1:]:
                    yield from self.changes(part, scope, conditions)
            case "forall":
                for body, inner in self._instances(effect, scope):
                    yield from self.changes(body, inner, conditions)
            case "when":
                given, then = effect.operands(2)
                yield from self.changes(then, scope, conditions + self.conditions(given, scope))
            case "not":
                yield Change(self._fact(form(effect.operands(1)[0], "an atom"), scope, False).set(False), conditions)
            case head if head in _CHANGES and head not in self._vocabulary.predicates:
                yield Change(self._numeric_effect(effect, scope, conditions), conditions)
            case _:
                yield Change(self._fact(effect, scope, is_function=False).set(True), conditions)

    def number(self, node: Node, scope: Scope, used: list[Fact]) -> Number:
        """`used` collects the functions in it."""
        if (constant := number_in(node)) is not None:
            return constant
        if (call := as_call(node)).head not in ("+", "-", "*", "/"):
            used.append(self._fact(call, scope, is_function=True))
            self.functions_read.add(call.head)
            return used[-1]
        parts = [self.number(part, scope, used) for part in call[1:]]
        if len(parts) < 2 and not (parts and call.head == "-"):
            raise mistake(call, f"`{call.head}` takes two numbers")
        return reduce(lambda a, b: self._calculate(call, call.head, a, b), [0, *parts] if len(parts) == 1 else parts)

    def _calculate(self, node: Node, op: str, a: Any, b: Any) -> Number:
        if op == "/" and isinstance(b, int | float) and not b:
            raise mistake(node, "this divides by 0")
        result: Number = a + b if op == "+" else a - b if op == "-" else a * b if op == "*" else a / b
        return result

    def _numeric_effect(self, effect: Form, scope: Scope, conditions: list[Condition]) -> Effect:
        target, operand = effect.operands(2)
        fact, used, op = self._fact(as_call(target), scope, is_function=True), list[Fact](), _CHANGES[effect.head]
        amount = self.number(operand, scope, used)
        needed = self._defined([*used, fact] if op else used)
        self.needed += _one_of([needed, *([~condition] for condition in conditions)])
        if op in ("+", "-"):
            return fact.add(amount if op == "+" else self._calculate(effect, "*", -1, amount))
        return fact.set(self._calculate(effect, op, fact, amount) if op else amount)

    def _defined(self, functions: list[Fact]) -> list[Condition]:
        return [fact != None for fact in functions if not self._vocabulary.is_total(fact.name)]  # noqa: E711

    def _comparison(self, formula: Form, scope: Scope, op: str) -> list[Condition]:
        used: list[Fact] = []
        left, right = (self.number(side, scope, used) for side in formula.operands(2))
        test = _COMPARE[op](left, right)
        return [*self._defined(used), *([test] if isinstance(test, Condition) else [] if test else _one_of([]))]

    def _equality(self, formula: Form, scope: Scope, holds: bool) -> list[Condition]:
        one, other = (self._term(side, scope) for side in formula[1:])
        if isinstance(one, str) and isinstance(other, str):
            return [] if (one == other) == holds else _one_of([])
        return [compared("==" if holds else "!=", expr_of(one), expr_of(other))]

    def _is_object(self, node: Node) -> bool:
        return isinstance(node, Word) and number_in(node) is None and node not in self._vocabulary.functions

    def _instances(self, quantified: Form, scope: Scope) -> Iterator[tuple[Node, Scope]]:
        listed, body = quantified.operands(2)
        variables = typed_list(form(listed, "the list of variables"))
        for objects in product(*(self._vocabulary.objects(kinds) for _, kinds in variables)):
            self._count(quantified)
            yield body, scope | {name: found for (name, _), found in zip(variables, objects, strict=True)}

    def _fact(self, atom: Form, scope: Scope, is_function: bool) -> Fact:
        if atom.head in _REFUSED and atom.head not in self._vocabulary.predicates:
            raise unsupported(atom, _REFUSED[atom.head])
        self._count(atom)
        terms = [self._term(node, scope) for node in self._vocabulary.arguments(atom, is_function)]
        fact = self._vocabulary.facts[atom.head]
        return fact[key_of(terms)] if terms else fact

    def _term(self, node: Node, scope: Scope) -> Param | str:
        if not (name := word(node, "an object or a variable")).startswith("?"):
            return self._vocabulary.object(name)
        if name not in scope:
            raise mistake(name, f"there is no variable {name}. {suggest(name, scope)}")
        return scope[name]

    def _count(self, node: Node) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise mistake(node, f"with its quantifiers spelt out, the domain has over {MAX_PARTS:,} parts")


def only_if(conditions: list[Condition], amount: Number) -> Number:
    if not conditions:
        return amount
    return Term(If((joined(True, conditions), expr_of(amount), Const(0))))


def _joined(parts: list[list[Condition]], needs_all: bool) -> list[Condition]:
    return [condition for part in parts for condition in part] if needs_all else _one_of(parts)


def _one_of(options: list[list[Condition]]) -> list[Condition]:
    """An option with no conditions holds, and with no options nothing does."""
    if not all(options):
        return []
    if not (possible := [option for option in options if _NEVER not in option]):
        return [_NEVER]
    if len(possible) == 1:
        return possible[0]
    return [joined(False, [joined(True, option) for option in possible])]
