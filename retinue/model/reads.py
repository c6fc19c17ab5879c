"""Reads: what a decision relied on, each kept as the question that was asked, with the answer that it got.

A read stands while the answer is the same. So hp going from 80 to 79 means nothing to a read of `hp < 30`.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct, StructMeta

from retinue.model.declarations import Declaration
from retinue.model.errors import UsageError
from retinue.model.expr import Compare, Condition, Const, Expr, Get, Op, Search, StoredExpr, StoredRef
from retinue.model.operators import GRAIN, HAS, NEAR
from retinue.model.packing import pack
from retinue.model.refs import DictPart, Free, Key, Part, Ref, fact_of, users_key
from retinue.model.values import Value, is_measure
from retinue.model.view import View

BY_VALUE, HOLDS = "", "holds"


class _AlsoByItsParts(StructMeta):
    def __call__(cls, *given: Any, **named: Any) -> Any:
        """A user's planner writes `Read(fact, key, op, operand, version)`."""
        return _from_parts(*given, **named) if len(given) + len(named) > 2 else _new(cls, *given, **named)


class Read(Struct, metaclass=_AlsoByItsParts, frozen=True, array_like=True, gc=False):
    """One fact, or one key of it, that a plan relied on.

    Its `version` is what it meant to the plan: the result of a comparison, or the value rounded down to its grain.
    """

    question: StoredRef | StoredExpr
    """A ref asks for its value, and a condition for its truth."""
    version: Value

    if TYPE_CHECKING:

        def __init__(self, fact: str, key: Value, op: str, operand: Value, version: Value) -> None: ...

    @property
    def ref(self) -> Ref | None:
        """None if it is the truth of a condition on several."""
        match self.question:
            case Compare(ref) | Op(_, (Get(ref, None), *_)) if self.op != HOLDS:
                return ref
        return None if isinstance(self.question, Expr) else self.question

    @property
    def refs(self) -> list[Ref]:
        return self.question.reads() if isinstance(self.question, Expr) else [self.question]

    @property
    def fact(self) -> str:
        """The name of the fact."""
        return fact_of(self.refs[0])

    @property
    def key(self) -> Value:
        """None for the whole fact."""
        return users_key(self.ref or "")

    @property
    def op(self) -> str:
        """How it was read: by a comparison, by value (""), or as "holds", "near" or "has"."""
        if type(question := self.question) is Compare:
            return question.op
        if type(question) is Op and question.name in (GRAIN, HAS, NEAR):
            return BY_VALUE if question.name == GRAIN else question.name
        return HOLDS if isinstance(question, Expr) else BY_VALUE

    @property
    def operand(self) -> Value:
        """What the fact was compared with, or its grain."""
        match self.question:
            case Compare(value=operand) | Op(_, (_, Const(operand))) if self.op != HOLDS:
                return operand
            case Op(_, (_, Const(position), Const(tolerance))) if self.op == NEAR:
                return position, tolerance
        return self.question if self.op == HOLDS else None

    def version_in(self, facts: View) -> Value:
        """The version that it has in these facts."""
        question = self.question
        try:
            if not isinstance(question, Expr):
                return facts.read(question)
            answer = facts.answer(question)
        except (TypeError, AttributeError, ArithmeticError, UsageError):  # a fact, or a patched table, has a new kind
            return None
        return answer if type(question) is Op and question.name == GRAIN else bool(answer)

    def moved(self, facts: View) -> bool:
        """Whether these facts mean something else to the reader."""
        if type(name := self.question) is str and name in facts.untracked:  # the commonest kind, in fewer calls
            facts.seen[name] = None
            return bool(facts.untracked[name] != self.version)
        version = self.version_in(facts)
        return bool(version != self.version) or (version is None and not self.fits(facts))

    @property
    def is_of_a_measure(self) -> bool:
        """Whether it took a number or a position as it was, so that any drift moves it."""
        if type(question := self.question) is Op:
            return question.name in (GRAIN, NEAR)
        return not isinstance(question, Expr | Search | Free) and _is_number_or_position(self.version)

    def has_only_drifted(self, facts: View) -> bool:
        """For one that has moved: whether numbers and positions are all that have."""
        if isinstance(self.question, Expr | Search | Free):
            return self.is_of_a_measure
        return _differ_only_in_numbers(self.version, self.version_in(facts.apart()))

    def fits(self, facts: View) -> bool:
        """False when a patch has removed a fact, or its keys."""
        values = facts.untracked
        return all(
            fact_of(ref) in values and (not isinstance(ref, DictPart) or isinstance(values[ref.fact], dict))
            for ref in self.refs
        )

    def renewed(self, facts: View) -> "Read":
        """The same read, at the version that it has in these facts."""
        return read(self.question, self.version_in(facts))

    def __str__(self) -> str:
        return f"whether {self.question}" if (ref := self.ref) is None else str(ref)


def _is_number_or_position(value: Value) -> bool:
    return type(value) is int or is_measure(value)


def _differ_only_in_numbers(old: Value, new: Value) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_differ_only_in_numbers(old[key], new[key]) for key in old)
    return bool(old == new) or (_is_number_or_position(old) and _is_number_or_position(new))


_new = StructMeta.__call__


def read(question: Ref | Expr, version: Value) -> Read:
    found: Read = _new(Read, question, version)
    return found


def _from_parts(fact: str, key: Value, op: str, operand: Value, version: Value) -> Read:
    return read_of_ref(fact if key is None else Key(fact, key), op, operand, version)


def read_of_ref(ref: Ref, op: str, operand: Value, version: Value) -> Read:
    """`op` and `operand` are as a `Read` gives them."""
    if op == BY_VALUE:
        return read(ref if operand is None else Op(GRAIN, (Get(ref), Const(operand))), version)
    if op in (HAS, NEAR):
        return read(Op(op, (Get(ref), *map(Const, operand if op == NEAR else [operand]))), version)
    return read(operand if op == HOLDS else Compare(ref, op, operand), version)


def read_of_option(options: Expr, option: Value) -> Read:
    """That a fact's items or keys still have this one."""
    return read(Op(HAS, (options, Const(option))), True)


def read_of_nearness(position: Part, at: Value, tolerance: float) -> Read:
    return read(Op(NEAR, (Get(position), Const(at), Const(tolerance))), True)


def reads_by_value(refs: Iterable[Ref], facts: View, declared: Mapping[str, Declaration]) -> list[Read]:
    reads = []
    for ref in list(refs):
        if (declaration := declared.get(fact_of(ref))) is None or declaration.grain is None:
            reads.append(read(ref, facts.read(ref)))
        else:
            reads.append(read(rounded := Op(GRAIN, (Get(ref), Const(declaration.grain))), rounded.evaluate(facts)))
    return reads


def reads_of(conditions: Iterable[Condition], facts: View, declared: Mapping[str, Declaration]) -> list[Read]:
    """Data is read by its truth. What a user's code reads is read by value."""
    reads, opaque = [], facts.apart()
    for condition in conditions:
        if condition.is_data:
            leaves = (leaf for leaf in condition.leaves() if type(leaf) is Compare or leaf.reads())
            reads += [read(leaf, None).renewed(facts) for leaf in leaves]
        else:
            condition.evaluate(opaque)
    return reads + reads_by_value(opaque.seen, facts, declared)


def facts_among(reads: Iterable[Read]) -> list[str]:
    return [fact_of(ref) for read in reads for ref in read.refs]


def renew(reads: Iterable[Read], facts: View) -> tuple[Read, ...]:
    """The same reads at their present versions."""
    return tuple([read.renewed(facts) for read in reads if read.fits(facts)])


def distinct(reads: Iterable[Read]) -> tuple[Read, ...]:
    """By their stored form, in which 1 is not True."""
    return tuple(
        {read.question if type(read.question) is str else pack(read.question): read for read in reads}.values()
    )
