"""`Term`: arithmetic on facts, fields and parameters, written as in Python and kept as data."""

from functools import reduce
from typing import Any

from retinue.model.binding import Placeholder, freeze_template
from retinue.model.conditions import Condition, ConditionLike, Relation, as_condition, refuse_bool
from retinue.model.declarations import Declaration
from retinue.model.errors import DefinitionError, UsageError
from retinue.model.formulas import Formula, evaluate, parts_of, words
from retinue.model.kinds import Kind
from retinue.model.operands import Computed, Operand, declarations_in
from retinue.model.values import Value

MAX_NESTING = 100


class Arithmetic:
    """The operators that facts, parameters and terms share."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the operator to this side

    def __add__(self, other: object) -> "Term":
        return _calculation("+", self, other)

    def __radd__(self, other: object) -> "Term":
        return _calculation("+", other, self)

    def __sub__(self, other: object) -> "Term":
        return _calculation("-", self, other)

    def __rsub__(self, other: object) -> "Term":
        return _calculation("-", other, self)

    def __mul__(self, other: object) -> "Term":
        return _calculation("*", self, other)

    def __rmul__(self, other: object) -> "Term":
        return _calculation("*", other, self)

    def __truediv__(self, other: object) -> "Term":
        return _calculation("/", self, other)

    def __rtruediv__(self, other: object) -> "Term":
        return _calculation("/", other, self)

    def __neg__(self) -> "Term":
        return _calculation("*", -1, self)

    def __abs__(self) -> "Term":
        return _calculation("abs", self)

    def is_in(self, options: object) -> Condition:
        """The condition that its value is one of these, or one of a fact's items."""
        formula = operand_formula(options)
        if formula[0] == "const" and not isinstance(formula[1], tuple | dict | Placeholder):
            raise DefinitionError(f"is_in takes a list of values, or a fact that holds one, not {options!r}")
        return Relation(("in", operand_formula(self), formula)).declaring(self, options)


class Ordered(Arithmetic):
    """The orderings of parameters and terms. A fact has its own, which follow its type."""

    __slots__ = ()

    def __lt__(self, other: object) -> Condition:
        return relation("<", self, other)

    def __le__(self, other: object) -> Condition:
        return relation("<=", self, other)

    def __gt__(self, other: object) -> Condition:
        return relation(">", self, other)

    def __ge__(self, other: object) -> Condition:
        return relation(">=", self, other)


class Term(Ordered, Computed):
    """A value that is worked out from the facts, such as `distance(here, log.at) + 5`.

    It can be compared, or be a cost, a score, a task's argument or an effect's operand. `facts[term]` gives its value.
    """

    __slots__ = ("_declarations", "_field", "_formula")
    __iter__ = None

    def __init__(
        self, formula: Formula, declarations: tuple[Declaration, ...], field: tuple[Any, str] | None = None
    ) -> None:
        if _depth(formula) > MAX_NESTING:
            raise DefinitionError(f"arithmetic may be nested {MAX_NESTING} deep at most")
        self._formula, self._declarations = formula, tuple({id(found): found for found in declarations}.values())
        self._field = field
        """The table's rules and the field's name, if it is one."""

    def _read(self, facts: Any) -> Value:
        value = evaluate(self._formula, facts)
        return kind.revive(value) if self._field and (kind := self._kind) else value

    @property
    def _kind(self) -> Kind | None:
        return self._field[0].kinds.get(f".{self._field[1]}") if self._field else None

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        return relation("==", self, other)

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return relation("!=", self, other)

    def __invert__(self) -> Condition:
        condition: Any = as_condition(self)
        return Relation(("not", condition.formula)).declaring(self)

    def __or__(self, other: ConditionLike) -> Condition:
        return as_condition(self) | other

    def __and__(self, other: ConditionLike) -> Condition:
        return as_condition(self) & other

    def __bool__(self) -> bool:
        refuse_bool(self)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return words(self._formula)


def distance(a: object, b: object) -> Term:
    """The straight-line distance between two positions, as a term.

    If one is a thing's position, and its table has its own `distance`, that is used instead.
    """
    rules = [found.table for found in declarations_in(b, a) if found.table and found.table.distance]
    formula = ("distance", rules[0].name if rules else None, operand_formula(a), operand_formula(b))
    return Term(formula, declarations_in(a, b))


def minimum(first: object, *others: object) -> Term:
    """The least of some numbers, facts or terms."""
    return reduce(lambda a, b: _calculation("min", a, b), others, as_term(first))


def maximum(first: object, *others: object) -> Term:
    """The greatest of some numbers, facts or terms."""
    return reduce(lambda a, b: _calculation("max", a, b), others, as_term(first))


def as_term(operand: object) -> Term:
    return Term(_number_formula(operand), declarations_in(operand))


def relation(op: str, left: object, right: object) -> Condition:
    formula = operand_formula(right)
    if isinstance(left, Term) and left._field and formula[0] == "const" and not isinstance(right, Placeholder):
        rules, field = left._field
        try:
            rules.accept(field, right)
        except UsageError as error:
            raise DefinitionError(str(error)) from None
    sides = map(operand_formula if op in ("==", "!=") else _number_formula, (left, right))
    if op not in ("==", "!=") and formula[0] == "const":
        sides = map(operand_formula, (left, right))
    return Relation((op, *sides)).declaring(left, right)


def operand_formula(operand: object) -> Formula:
    if isinstance(operand, Computed):
        return operand._formula
    if isinstance(operand, Operand):
        return ("fact", operand.name, operand.key)
    try:
        return ("const", freeze_template(operand))
    except UsageError as error:
        raise DefinitionError(str(error)) from None


def _number_formula(operand: object) -> Formula:
    formula = operand_formula(operand)
    if isinstance(operand, Operand) and operand.key is not None and operand.declaration.table is None:
        return ("or 0", formula)  # an absent key of a stock
    return formula


def _calculation(op: str, *operands: object) -> Term:
    for operand in operands:
        if not may_be_number(operand):
            raise DefinitionError(f"arithmetic takes numbers, and {operand!r} is not one")
    return Term((op, *map(_number_formula, operands)), declarations_in(*operands))


def may_be_number(operand: object) -> bool:
    if isinstance(operand, Operand):
        return (
            operand.key is not None
            or operand.declaration.can_hold(0)
            or operand.declaration.can_hold(False)
            or bool(operand.declaration.choices)
        )
    if isinstance(operand, Term) and operand._field:
        layout = operand._field[0].layout
        return isinstance(layout.defaults[layout.fields.index(operand._field[1])], int | float | None)
    return isinstance(operand, Term | Placeholder) or isinstance(operand_formula(operand)[1], int | float)


def _depth(formula: Formula) -> int:
    return 1 + max(map(_depth, parts_of(formula)), default=0)
