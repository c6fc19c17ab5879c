"""The one expression, of which conditions, costs, scores, filters, effects and reads are all made.

It is a tree of frozen structs, so it can be stored, sent, compared and put into words. Each node evaluates itself, on
the facts and on a step's arguments, which go by position. So running a step binds nothing, and an expression that was
decoded a moment ago costs no more than an old one. `operators.py` has the rule for None.
"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from operator import attrgetter, is_
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, NoReturn, Self, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.curves import Shape
from retinue.model.declarations import Declaration
from retinue.model.errors import DefinitionError, UsageError
from retinue.model.operators import (
    AND,
    COMPARISON,
    COMPARISONS,
    EITHER,
    ENTRY,
    NEGATION,
    NOT,
    OPERATORS,
    OR,
    TUPLE,
    UNBOUNDED,
    Interval,
    apply,
    straight_line,
    truth_within,
)
from retinue.model.refs import DictPart, Field, Free, Key, Keys, Part, Path, Presence, Ref, Used, fact_of
from retinue.model.values import Static, Value, call_label, freeze
from retinue.model.view import NO_FACTS, Facts, Operand, View, view_of

Args: TypeAlias = Sequence[Value]
Intervals: TypeAlias = Mapping[Ref, Interval]
_UNREAD = object()
_IS_DATA, _HAS_ARGS = attrgetter("is_data"), attrgetter("has_args")

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property:
        """That of Python 3.11 takes a lock, which adds a tenth to the time that grounding takes."""

        def __init__(self, func: Callable[[Any], Any]) -> None:
            self.func = func

        def __get__(self, expr: Any, owner: type) -> Any:
            return self if expr is None else expr.__dict__.setdefault(self.func.__name__, self.func(expr))


class Expr(Struct, frozen=True, dict=True, cache_hash=True, array_like=True, omit_defaults=True):
    """Something that is worked out from the facts. As a condition, it holds if its value is true."""

    parts: ClassVar[tuple["Expr", ...]] = ()
    """The expressions directly inside it."""
    is_entry: ClassVar[bool] = False
    """Whether it looks a key up in a dict, so that None from it means a missing key."""
    declared: ClassVar[tuple[Declaration, ...]] = ()
    """See `declaring`."""

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        raise NotImplementedError

    def words(self, inside: int = 0) -> str:
        """In brackets, if it binds less tightly than what it is `inside`."""
        raise NotImplementedError

    def bounds(self, intervals: Intervals) -> Interval:
        """The least and the greatest number that it can give, while these refs stay in their intervals."""
        return UNBOUNDED

    def with_parts(self, parts: tuple["Expr", ...]) -> "Expr":
        """The same node around other parts, in its usual form."""
        raise NotImplementedError

    def _own_reads(self) -> list[Ref]:
        return []

    def holds(self, facts: Facts) -> bool:
        """Whether it is true of these facts."""
        return bool(self.evaluate(view_of(facts)))

    def walk(self) -> Iterator["Expr"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += node.parts[::-1]

    def leaves(self) -> Iterator["Expr"]:
        """The comparisons and checks that it joins."""
        yield self

    def reads(self) -> list[Ref]:
        """What it may read, unless it calls code. A key that has to be worked out stands for any."""
        return list(dict.fromkeys([ref for node in self.walk() for ref in node._own_reads()]))

    @cached_property
    def text(self) -> str:
        return self.words()

    @cached_property
    def names(self) -> frozenset[str]:
        """Of the facts that it may read."""
        return frozenset(map(fact_of, self._own_reads())).union(*[part.names for part in self.parts])

    @cached_property
    def is_data(self) -> bool:
        """Whether it needs none of the user's code, so that it can be stored."""
        return all(map(_IS_DATA, self.parts))

    @cached_property
    def has_args(self) -> bool:
        return any(map(_HAS_ARGS, self.parts))

    @cached_property
    def columns(self) -> tuple["Column", ...]:
        """Those that belong to no search inside it."""
        return tuple([column for part in self.parts for column in part.columns])

    def rewritten(self, change: Callable[["Expr"], "Expr"]) -> "Expr":
        """With `change` applied to each node, innermost first."""
        if not (old := self.parts):
            return change(self)
        parts = tuple([part.rewritten(change) for part in old])
        return change(self if all(map(is_, parts, old)) else self.with_parts(parts))

    def given(self, args: Args) -> "Expr":
        """With a step's arguments put in. One that is itself an expression, such as an `Arg`, stays so."""
        if not self.has_args:
            return self
        return self.with_parts(tuple([part.given(args) for part in self.parts]))

    def bind(self, binding: Mapping[str, Value]) -> "Expr":
        """The same with each parameter replaced by its argument, given by name."""
        return self.rewritten(lambda node: expr_of(binding[node.name]) if type(node) is Arg else node)

    def simplify(self, facts: View, fixed: Set[str], args: Args = ()) -> "Expr":
        """With any arguments put in, and all worked out that rests only on constants and on the `fixed` facts."""
        if (constant := self._as_constant_if_fixed(facts, fixed, args)) is not self:
            return constant
        return self._simplified_inside(facts, fixed, args) if self.parts else self.given(args)

    def _simplified_inside(self, facts: View, fixed: Set[str], args: Args) -> "Expr":
        parts = tuple([part.simplify(facts, fixed, args) for part in self.parts])
        return (self if all(map(is_, parts, self.parts)) else self.with_parts(parts))._folded(facts, fixed)

    def _folded(self, facts: View, fixed: Set[str]) -> "Expr":
        """For one whose parts have just been simplified."""
        return self._as_constant_if_fixed(facts, fixed, ()) if _are_constants(self.parts) else self

    def _as_constant_if_fixed(self, facts: View, fixed: Set[str], args: Args) -> "Expr":
        if self.names <= fixed and self.is_data and (args or not self.has_args) and not self.columns:
            try:
                return self.as_constant(facts, args)
            except (ArithmeticError, TypeError, UsageError):  # it raises again if it is ever reached
                pass
        return self

    def as_constant(self, facts: View, args: Args = ()) -> "Const":
        value = self.evaluate(facts, args)
        return Const(value, value is None and self.is_entry)

    def about(self, table: str, thing: "Expr") -> "Expr":
        """With the table's columns taken from that thing."""
        if not any(column.table == table for column in self.columns):
            return self
        return self.with_parts(tuple([part.about(table, thing) for part in self.parts]))

    def declaring(self, *declarations: Declaration) -> Self:
        """Remember the facts that it was written with. They are no field, so they are not compared or stored."""
        self.__dict__["declared"] = declarations
        return self

    def declarations(self) -> tuple[Declaration, ...]:
        """The declarations of the facts that it was written with."""
        return tuple({id(d): d for node in self.walk() for d in node.declared}.values())

    def _keeping_declarations(self, other: "Expr") -> "Expr":
        return other.declaring(*self.declared) if self.declared else other

    def __invert__(self) -> "Expr":
        return Op(NEGATION, (self,))

    def __or__(self, other: "ConditionLike") -> "Expr":
        return joined(False, [self, as_condition(other)])

    def __and__(self, other: "ConditionLike") -> "Expr":
        return joined(True, [self, as_condition(other)])

    def __bool__(self) -> bool:
        refuse_bool(self)

    def __str__(self) -> str:
        return self.words()


Condition: TypeAlias = Expr
"""Something that is true or false of the facts, such as `hp < 30`. Combine them with `|`, `&` and `~`.

`condition.holds(facts)` tries one out.
"""
ConditionLike: TypeAlias = Condition | Operand
"""A condition, or a fact, a term or a search, which stands for its own truth."""


class Const(Expr, frozen=True, tag="const"):
    value: Value
    is_entry: bool = False  # type: ignore[misc]

    is_data, has_args, columns, names = True, False, (), frozenset()

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        return self.value

    def words(self, inside: int = 0) -> str:
        return repr(self.value)

    def bounds(self, intervals: Intervals) -> Interval:
        number = 0 if self.is_entry else self.value
        return (number, number) if isinstance(number, int | float) else UNBOUNDED

    def simplify(self, facts: View, fixed: Set[str], args: Args = ()) -> Expr:
        return self


class Arg(Expr, frozen=True):
    """A parameter. Its action gives it its position."""

    name: str
    at: int | None = None

    is_data, has_args, columns, names = True, True, (), frozenset()

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        try:
            return args[self.at]  # type: ignore[index]
        except (IndexError, TypeError):
            raise DefinitionError(
                f"the parameter {self} has a value only in a step of an action that lists it"
            ) from None

    def words(self, inside: int = 0) -> str:
        return f"<{self.name}>"

    def given(self, args: Args) -> Expr:
        if self.at is None or self.at >= len(args):
            return self
        return arg if isinstance(arg := args[self.at], Expr) else Const(arg)


class Get(Expr, frozen=True, tag="get"):
    """A fact, or a part of one. With a `key`, that gives the part its key or its thing."""

    ref: "StoredRef"
    key: "StoredExpr | None" = None

    @property
    def parts(self) -> tuple[Expr, ...]:  # type: ignore[override]
        return () if self.key is None else (self.key,)

    @property
    def is_entry(self) -> bool:  # type: ignore[override]
        return isinstance(self.ref, DictPart)

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        if self.key is None:
            return facts.read(self.ref)
        key = self.key.evaluate(facts, args)
        return None if key is None else facts.read(self.ref.at(key))  # type: ignore[union-attr]

    def words(self, inside: int = 0) -> str:
        if self.key is None or isinstance(self.ref, str):
            return str(self.ref)
        if isinstance(self.key, Find) and isinstance(self.ref, Field):
            return f"{self.key}.{self.ref.field}"
        return str(self.ref.at(_Verbatim(self.key)))

    def bounds(self, intervals: Intervals) -> Interval:
        return intervals.get(self.ref, UNBOUNDED) if self.key is None else UNBOUNDED

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        return self._keeping_declarations(part_at(self.ref, parts[0]))  # type: ignore[arg-type]

    def _simplified_inside(self, facts: View, fixed: Set[str], args: Args) -> Expr:
        if fact_of(self.ref) in fixed:
            return super()._simplified_inside(facts, fixed, args)
        return self.with_parts((self.parts[0].simplify(facts, fixed, args),))

    def _own_reads(self) -> list[Ref]:
        return [self.ref.fact if self.key is not None and isinstance(self.ref, Key) else self.ref]


_EQUALITY = ("==", "!=")
"""Of a whole fact, these take None as any other value."""


class Compare(Expr, frozen=True, tag="compare"):
    """A ref against a constant. Most conditions are these, and `compared` gives one wherever it can."""

    ref: "StoredRef"
    op: str
    """A comparison, or "is" for its truth."""
    value: Value

    is_data, has_args, columns = True, False, ()

    def evaluate(self, facts: View, args: Args = (), actual: Value = _UNREAD) -> bool:
        if actual is _UNREAD:
            actual = facts.read(self.ref)
        if self.op == "is":
            return bool(actual) is self.value
        if (actual is None or self.value is None) and (self.op not in _EQUALITY or type(self.ref) is not str):
            return bool(apply(self.op, (actual, self.value), (isinstance(self.ref, DictPart), False)))
        return bool(OPERATORS[self.op].function(actual, self.value))

    def holds_for(self, actual: Value) -> bool:
        return self.evaluate(NO_FACTS, (), actual)

    @property
    def wanted(self) -> str:
        """The right-hand side in words, such as "> 0" or "True"."""
        return repr(self.value) if self.op in ("is", "==") else f"{self.op} {self.value!r}"

    def is_like(self, other: "Compare") -> bool:
        """Whether what makes the one true could make the other true."""
        return (self.ref, self.op) == (other.ref, other.op) and (self.op != "==" or self.value == other.value)

    def spelt_out(self) -> Expr:
        """As a general expression, for what is seldom asked."""
        if self.op == "is":
            return Get(self.ref) if self.value else ~Get(self.ref)
        return Op(self.op, (Get(self.ref), Const(self.value)))

    def words(self, inside: int = 0) -> str:
        return self.spelt_out().words(inside)

    def bounds(self, intervals: Intervals) -> Interval:
        truth = truth_within(self.spelt_out().bounds(intervals))
        return EITHER if truth is None else (truth, truth)

    def _own_reads(self) -> list[Ref]:
        return [self.ref]

    reads = _own_reads


class Column(Expr, frozen=True, tag="column"):
    """A field of whichever thing a search is looking at."""

    table: str
    field: str

    def evaluate(self, facts: View, args: Args = ()) -> NoReturn:
        raise self.outside_a_search()

    def outside_a_search(self) -> DefinitionError:
        table = self.table
        return DefinitionError(
            f"{table}.{self.field} is a field of no thing in particular. Use it inside {table}.where(...) or "
            f"best(...), or take it from a parameter or from {table}.nearest(...)"
        )

    def words(self, inside: int = 0) -> str:
        return self.field

    @property
    def columns(self) -> tuple["Column", ...]:
        return (self,)

    def about(self, table: str, thing: Expr) -> Expr:
        return (
            self._keeping_declarations(part_at(Field(table, None, self.field), thing)) if table == self.table else self
        )

    def _own_reads(self) -> list[Ref]:
        return [Field(self.table, None, self.field)]


class Op(Expr, frozen=True, tag="op"):
    name: str
    parts: "tuple[StoredExpr, ...]"  # type: ignore[misc]

    @property
    def is_entry(self) -> bool:  # type: ignore[override]
        return self.name == ENTRY

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        parts = self.parts
        if len(parts) != 2:
            values: Sequence[Value] = [part.evaluate(facts, args) for part in parts]
        else:
            values = a, b = parts[0].evaluate(facts, args), parts[1].evaluate(facts, args)
            if a is not None and b is not None:
                return OPERATORS[self.name].function(a, b)
            return apply(self.name, values, (a is None and parts[0].is_entry, b is None and parts[1].is_entry))
        return apply(self.name, values, [part.is_entry for part in parts]) if None in values else self._of(values)

    def _of(self, values: Sequence[Value]) -> Value:
        return OPERATORS[self.name].function(*values)

    def words(self, inside: int = 0) -> str:
        rule = OPERATORS[self.name]
        if not rule.precedence and not rule.words:
            return f"{self.name * (self.name != TUPLE)}({', '.join([part.words() for part in self.parts])})"
        if rule.words:
            text = rule.words.format(*[part.words(COMPARISON + 1) for part in self.parts])
        else:
            text = f" {self.name} ".join([part.words(rule.precedence + bool(at)) for at, part in enumerate(self.parts)])
        return f"({text})" if 0 < rule.precedence < inside else text

    def bounds(self, intervals: Intervals) -> Interval:
        if (bounds := OPERATORS[self.name].bounds) is None:
            return UNBOUNDED
        return bounds(*[part.bounds(intervals) for part in self.parts])

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        if self.name in COMPARISONS:
            return compared(self.name, *parts)
        return (
            negated(parts[0])
            if self.name == NEGATION
            else tuple_of(parts)
            if self.name == TUPLE
            else Op(self.name, parts)
        )

    def _folded(self, facts: View, fixed: Set[str]) -> Expr:
        is_unknown = any(type(part) is Const and part.value is None and not part.is_entry for part in self.parts)
        rule = OPERATORS[self.name]
        return Const(rule.on_none) if is_unknown and rule.on_none in (None, False) else super()._folded(facts, fixed)

    def leaves(self) -> Iterator[Expr]:
        return self.parts[0].leaves() if self.name == NEGATION else super().leaves()


class Junction(Expr, frozen=True, tag="junction"):
    """Whether all of its parts hold, or any. It looks no further than it must."""

    needs_all: bool
    parts: "tuple[StoredExpr, ...]"  # type: ignore[misc]

    def evaluate(self, facts: View, args: Args = ()) -> bool:
        for part in self.parts:
            if bool(part.evaluate(facts, args)) is not self.needs_all:
                return not self.needs_all
        return self.needs_all

    def words(self, inside: int = 0) -> str:
        word, precedence = (" and ", AND) if self.needs_all else (" or ", OR)
        return f"({word.join([part.words(min(precedence, NOT)) for part in self.parts])})"

    def bounds(self, intervals: Intervals) -> Interval:
        truths = [truth_within(part.bounds(intervals)) for part in self.parts]
        if (not self.needs_all) in truths:
            return (not self.needs_all, not self.needs_all)
        return EITHER if None in truths else (self.needs_all, self.needs_all)

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        return Junction(self.needs_all, tuple(map(truth_of, parts)))

    def leaves(self) -> Iterator[Expr]:
        for part in self.parts:
            yield from part.leaves()

    def _simplified_inside(self, facts: View, fixed: Set[str], args: Args) -> Expr:
        left = []
        for part in self.parts:
            if type(simpler := part.simplify(facts, fixed, args)) is not Const:
                left.append(truth_of(simpler))
            elif bool(simpler.value) is not self.needs_all:
                return Const(not self.needs_all)
        return joined(self.needs_all, left)


class If(Expr, frozen=True, tag="if"):
    """A test, and the two values of which only one is worked out."""

    parts: "tuple[StoredExpr, StoredExpr, StoredExpr]"  # type: ignore[misc]

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        return self.parts[1 if self.parts[0].evaluate(facts, args) else 2].evaluate(facts, args)

    def words(self, inside: int = 0) -> str:
        return "({1} if {0} else {2})".format(*self.parts)

    def bounds(self, intervals: Intervals) -> Interval:
        test, then, otherwise = (part.bounds(intervals) for part in self.parts)
        if (truth := truth_within(test)) is not None:
            return then if truth else otherwise
        return min(then[0], otherwise[0]), max(then[1], otherwise[1])

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        return If(parts)  # type: ignore[arg-type]

    def _folded(self, facts: View, fixed: Set[str]) -> Expr:
        return self.parts[1 if test.value else 2] if type(test := self.parts[0]) is Const else self


class Distance(Expr, frozen=True, tag="distance"):
    """Between two positions: by a table's own measure or, with no table, in a straight line."""

    parts: "tuple[StoredExpr, StoredExpr]"  # type: ignore[misc]
    table: str | None = None

    def evaluate(self, facts: View, args: Args = ()) -> float:
        a, b = self.parts[0].evaluate(facts, args), self.parts[1].evaluate(facts, args)
        return straight_line(a, b) if self.table is None else facts.table(self.table).measure(facts, a, b)

    def words(self, inside: int = 0) -> str:
        return "distance({}, {})".format(*self.parts)

    def bounds(self, intervals: Intervals) -> Interval:
        return 0, math.inf

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        return Distance(parts, self.table)  # type: ignore[arg-type]

    @cached_property
    def is_data(self) -> bool:
        return self.table is None and all(part.is_data for part in self.parts)


class Curve(Expr, frozen=True, tag="curve"):
    """A response curve. `curves.py` has its arithmetic."""

    parts: "tuple[StoredExpr]"  # type: ignore[misc]
    shape: Shape

    def evaluate(self, facts: View, args: Args = ()) -> float | None:
        if (x := self.parts[0].evaluate(facts, args)) is None:
            return self.shape.at(0) if self.parts[0].is_entry else None
        return self.shape.at(x)

    def words(self, inside: int = 0) -> str:
        return f"curve({self.parts[0]}, {self.shape})"

    def bounds(self, intervals: Intervals) -> Interval:
        return self.shape.bounds(*self.parts[0].bounds(intervals))

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        return Curve(parts, self.shape)  # type: ignore[arg-type]


class Need(NamedTuple):
    """What must be unclaimed of a thing: so much of a field or, with no field, all of it."""

    field: str
    amount: float


WHOLE = Need("", math.inf)


class Find(Expr, frozen=True, tag="find"):
    """A search of a table as it is written. `tables/finding.py` answers it by reading a `Search`."""

    table: str
    verb: Literal["any", "count", "one", "all", "score", "least", "total"]
    """"one" gives an id or None, "all" a tuple of ids, and "score" the best score or 0.

    "total" adds the scores up. The score of "least" is -1 times its amount, so that an index can find the thing.
    """
    where: "tuple[StoredExpr, ...]" = ()
    origin: "StoredExpr | None" = None
    radius: "StoredExpr | None" = None
    score: "StoredExpr | None" = None
    limit: int | None = None
    need: Need | None = None
    """With None, claims do not count."""
    position: str | None = None
    """The field from which distances are measured."""

    @property
    def parts(self) -> tuple[Expr, ...]:  # type: ignore[override]
        return (*self.where, *[part for part in (self.origin, self.radius, self.score) if part is not None])

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        return facts.table(self.table).find(facts, self, args)

    def matches_in_words(self) -> str:
        """What it looks among: "items where kind == 'log' within 5 of here"."""
        where = " and ".join([part.words(AND) for part in self.where])
        text = f"{self.table} where {where}" if where else self.table
        return text if self.radius is None else f"{text} within {self.radius} of {self.origin}"

    def words(self, inside: int = 0) -> str:
        among = "free " * (self.need is not None) + self.matches_in_words()
        if self.verb in ("any", "count"):
            return f"{self.verb}({among})"
        if self.score is not None and self.verb in ("least", "total"):
            return f"{self.verb}({among}, of {self.score.parts[1] if self.verb == 'least' else self.score})"
        if self.score is not None:
            return f"best{'_score' * (self.verb == 'score')}({among}, by {self.score})"
        return among if self.origin is None else f"nearest({among}, to {self.origin})"

    def bounds(self, intervals: Intervals) -> Interval:
        return {"any": EITHER, "count": (0, math.inf), "score": (0, math.inf)}.get(self.verb, UNBOUNDED)

    def with_parts(self, parts: tuple[Expr, ...]) -> "Find":
        rest = iter(parts[len(self.where) :])
        origin, radius, score = (None if old is None else next(rest) for old in (self.origin, self.radius, self.score))
        return self.but(where=parts[: len(self.where)], origin=origin, radius=radius, score=score)

    def but(self, **changes: object) -> "Find":
        changed: Any = self._keeping_declarations(replace(self, **changes))
        return changed  # type: ignore[no-any-return]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        own = [column for part in (*self.where, self.score) if part is not None for column in part.columns]
        outer = [column for part in (self.origin, self.radius) if part is not None for column in part.columns]
        return (*[column for column in own if column.table != self.table], *outer)

    def about(self, table: str, thing: Expr) -> Expr:
        if table != self.table:
            return super().about(table, thing)
        origin, radius = (None if part is None else part.about(table, thing) for part in (self.origin, self.radius))
        return self.but(origin=origin, radius=radius)  # its filter and score are about things of its own

    def _own_reads(self) -> list[Ref]:
        fields = (self.position if self.origin is not None else None, self.need and self.need.field)
        return [Used(self.table, None), *[Field(self.table, None, field) for field in fields if field]]


class Call(Expr, frozen=True):
    """A user's `test(facts, *values)`. It is code, so it stays in the machine and is never stored."""

    name: str
    test: Callable[..., object]
    args: tuple[object, ...] = ()
    """As the user gave them."""
    parts: tuple[Expr, ...] = ()  # type: ignore[misc]

    is_data = False

    def evaluate(self, facts: View, args: Args = ()) -> Value:
        return self.test(facts, *[part.evaluate(facts, args) for part in self.parts])

    def words(self, inside: int = 0) -> str:
        return call_label(self.name, tuple(map(_Verbatim, self.parts)))

    def with_parts(self, parts: tuple[Expr, ...]) -> Expr:
        return Call(self.name, self.test, tuple([getattr(part, "value", part) for part in parts]), parts)


class Search(Part, frozen=True, tag="search"):
    """The one kind of search that a table answers, and so the ref by which that is read and watched.

    Its expressions hold only columns and constants. Things come by score, or else by distance, and then by id.
    """

    counts: bool = False
    """Whether it gives how many there are, and not their ids."""
    where: "tuple[StoredExpr, ...]" = ()
    origin: Value = None
    radius: float | None = None
    score: "StoredExpr | None" = None
    limit: int | None = None
    need: Need | None = None

    def found_in(self, whole: Any) -> Value:
        return whole.search(self)

    def is_changed_by(self, written: Part) -> bool:
        return True

    @property
    def columns(self) -> list[Column]:
        return [column for part in (*self.where, self.score) if part is not None for column in part.columns]

    def matches_in_words(self) -> str:
        around = (None, None) if self.radius is None else (Const(self.origin), Const(self.radius))
        return Find(self.fact, "any", self.where, *around).matches_in_words()

    def __str__(self) -> str:
        return self.fact


if TYPE_CHECKING:
    StoredRef: TypeAlias = Ref
    StoredExpr: TypeAlias = Expr
else:  # what a journal reads back
    StoredRef = str | Key | Path | Presence | Keys | Field | Free | Used | Search
    StoredExpr = Const | Get | Compare | Column | Op | Junction | If | Distance | Find | Curve


_ONLY_CONSTANTS = frozenset({Const})


class _Verbatim:
    """Prints an expression where a value would print its repr."""

    def __init__(self, expr: Expr) -> None:
        self._expr = expr

    def __repr__(self) -> str:
        return self._expr.words()


def expr_of(operand: object) -> Expr:
    """Of a fact, a term, a search, a parameter or a value, or of a tuple of those."""
    if isinstance(operand, Operand):
        return operand._expr  # type: ignore[no-any-return]
    if type(operand) in (tuple, list) and has_operands(operand):
        return tuple_of(tuple(map(expr_of, operand)))  # type: ignore[call-overload]
    try:
        constant = Const(freeze(operand))
    except UsageError as error:
        raise DefinitionError(str(error)) from None
    if isinstance(operand, Static):
        constant.__dict__["static"] = operand  # so that a machine holds the data that it names
    return constant


def operands_in(value: object) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif type(value) is tuple or type(value) is list:
        for item in value:
            if type(item) is not str and type(item) is not int:
                yield from operands_in(item)


def has_operands(value: object) -> bool:
    return next(operands_in(value), None) is not None


def _are_constants(parts: Sequence[Expr]) -> bool:
    return _ONLY_CONSTANTS.issuperset(map(type, parts))


def tuple_of(parts: tuple[Expr, ...]) -> Expr:
    if _are_constants(parts):
        return Const(tuple([part.value for part in parts]))  # type: ignore[attr-defined]
    return Op(TUPLE, parts)


def part_at(part: Part, key: Expr) -> Get:
    """That part of the key, or of the thing, that an expression gives."""
    return Get(part.at(key.value)) if type(key) is Const and key.value is not None else Get(part, key)


def compared(op: str, left: Expr, right: Expr) -> Expr:
    if type(left) is not Get or left.key is not None or type(right) is not Const or right.is_entry:
        return Op(op, (left, right))
    compare = left._keeping_declarations(Compare(left.ref, op, right.value))
    if "static" in right.__dict__:
        compare.__dict__["static"] = right
    return compare


def as_comparison(condition: Expr, args: Args) -> Compare | None:
    """The condition with these arguments, if it plainly compares one ref with a constant. `given` takes longer."""
    if type(condition) is Compare:
        return condition
    left, op, value = condition, "is", True
    if type(condition) is Op and condition.name in COMPARISONS:
        left, right = condition.parts
        if type(right) is not Const or right.is_entry:
            return None
        op, value = condition.name, right.value
    elif type(condition) is Op and condition.name == NEGATION:
        left, value = condition.parts[0], False
    if type(left) is not Get or left.key is None or left.key.names or not left.key.is_data:
        return None
    key = left.key.evaluate(NO_FACTS, args)
    return None if key is None else Compare(left.ref.at(key), op, value)  # type: ignore[union-attr]


def truth_of(expr: Expr) -> Expr:
    """As a condition, in its usual form."""
    if type(expr) is Get and expr.key is None:
        return expr._keeping_declarations(Compare(expr.ref, "is", True))
    return expr.but(verb="any") if type(expr) is Find and expr.verb in ("one", "all") else expr  # an id may be 0


def negated(expr: Expr) -> Expr:
    if type(truth := truth_of(expr)) is Compare and truth.op == "is":
        return truth._keeping_declarations(Compare(truth.ref, "is", not truth.value))
    return Op(NEGATION, (truth,))


def joined(needs_all: bool, conditions: Sequence[Expr]) -> Expr:
    parts = [
        part for c in conditions for part in (c.parts if type(c) is Junction and c.needs_all is needs_all else [c])
    ]
    return Junction(needs_all, tuple(parts)) if len(parts) > 1 else parts[0] if parts else Const(needs_all)


def as_condition(thing: object) -> Expr:
    if isinstance(thing, Expr):
        return thing
    if isinstance(thing, Operand) and type(thing._expr) is not Arg:
        return truth_of(thing._expr)
    hint = 'Give a function a name: Check("name", function)' if callable(thing) else "Write one from a Fact: hp < 30"
    if isinstance(thing, bool):
        hint += '. A Param has no == or !=; write a.id != b.id, a["name"] == "Bo" or n.is_in([2])'
    elif hasattr(thing, "expected"):
        hint = "It is an effect; compare the fact instead, as in hp == 30"
    raise DefinitionError(f"{quoted(thing)} is not a condition. {hint}")


def refuse_bool(thing: object) -> NoReturn:
    raise DefinitionError(
        f"`{thing}` has no truth value until an NPC checks it. For `a and b` write [a, b], for `a or b` "
        "write a | b, for `not a` write ~a, and for `1 < a < 5` write [a > 1, a < 5]"
    )


def refuse_columns(expr: Expr) -> Expr:
    for column in expr.columns:
        raise column.outside_a_search()
    return expr


def quoted(thing: object) -> str:
    """For an error message: a condition or an effect in words, and anything else as its repr."""
    if isinstance(thing, list):
        return f"[{', '.join(map(quoted, thing))}]"
    return f"`{thing}`" if hasattr(type(thing), "declarations") else repr(thing)
