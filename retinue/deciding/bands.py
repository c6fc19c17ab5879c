"""Working back from what an expression must go on giving, to how far each fact in it may move.

Each fact gets a *band*, such that the expression is safe wherever they all are within theirs. A band that is too narrow
costs only another look. One that is too wide would change a decision, so each limit is drawn in for rounding.
"""

import struct
import sys
from array import array
from collections.abc import Sequence, Set
from itertools import count
from math import dist, inf, sqrt
from typing import Any, NamedTuple

from msgspec import Struct

from retinue.model.expr import Args, Compare, Const, Curve, Distance, Expr, Get, If, Junction, Op
from retinue.model.operators import COMPARISONS, OPERATORS, TUPLE, Interval
from retinue.model.refs import Ref
from retinue.model.values import NUMBERS, Value
from retinue.model.view import View

ROUNDING, _UNDERFLOW = 1e-12, 1e-200
FAR = 1e30
"""A number in an expression may go no further, so that nothing overflows unseen."""


class Band(Struct, gc=False):
    """Where a value may be: a number between two limits, a position near an anchor, and anything else at it."""

    low: float = -inf
    high: float = inf
    anchor: Value = None
    radius: float = inf
    """Infinite while nothing depends on the value."""

    def admits(self, value: Value) -> bool:
        if type(value) in NUMBERS:
            return self.low <= value <= self.high  # type: ignore[no-any-return]
        if not 0 < self.radius < inf:
            return bool(self.radius or value == self.anchor)
        try:
            return dist(value, self.anchor) <= self.radius
        except (TypeError, ValueError):
            return False

    def narrow(self, value: Value, low: float = inf, high: float = -inf, radius: float = 0) -> None:
        """It always admits the present `value` and, with no more said, nothing else."""
        if type(value) in NUMBERS:
            if low > self.low:
                self.low = low if low < value else value
            if high < self.high:
                self.high = high if high > value else value
        else:
            self.low, self.high = inf, -inf
        self.anchor = value
        if radius < self.radius:
            self.radius = radius


class Limits:
    """One fact's bands for many NPCs, with a copy of their ends side by side. Reaching each band would take longer."""

    def __init__(self, size: int) -> None:
        self._narrowed: dict[int, Band] = {}
        """Those that do not admit every position."""
        self.lows, self.highs = array("d", [-inf]) * size, array("d", [inf]) * size
        self.is_current = False
        """Each NPC keeps only its latest limits for a fact up to date."""

    def copy_from(self, at: int, band: Band) -> None:
        self.lows[at], self.highs[at] = band.low, band.high
        if band.radius < inf:
            self._narrowed[at] = band
        elif at in self._narrowed:
            del self._narrowed[at]

    def strays(self, values: Sequence[Value]) -> list[int]:
        """The places of those that are outside. The values are all numbers, or all positions."""
        if type(values[0]) is tuple:
            return [at for at, band in self._narrowed.items() if not band.admits(values[at])]
        if (numpy := sys.modules.get("numpy")) is None:  # only if the game uses it
            rows = zip(count(), self.lows, values, self.highs)
            return [at for at, low, value, high in rows if not low <= value <= high]
        numbers = numpy.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
        return ((numbers < self.lows) | (numbers > self.highs)).nonzero()[0].tolist()  # type: ignore[no-any-return]


class _Sum(NamedTuple):
    """An expression as a constant plus so much of each of its terms."""

    constant: float
    terms: tuple[tuple[float, Expr], ...]
    size: float
    """Of the constants in it, even those that cancel out. Its rounding grows with that."""

    def room(self, low: float, high: float) -> Interval:
        """What its terms may come to, if it is to stay safely inside these limits."""
        constant, _, size = self
        return (
            low - constant + (abs(low) + size) * ROUNDING + _UNDERFLOW if low > -FAR else -FAR,
            high - constant - (abs(high) + size) * ROUNDING - _UNDERFLOW if high < FAR else FAR,
        )

    def times(self, factor: float) -> "_Sum":
        terms = tuple([(weight * factor, term) for weight, term in self.terms])
        return _Sum(self.constant * factor, terms, self.size * abs(factor))


def sum_of(expr: Expr) -> _Sum:
    """It is kept with the expression, and used again in any larger one."""
    return expr.__dict__.get("sum") or expr.__dict__.setdefault("sum", _as_sum(expr))  # type: ignore[no-any-return]


def _as_sum(expr: Expr) -> _Sum:
    if (known := expr.__dict__.get("sum")) is not None:
        return known  # type: ignore[no-any-return]
    if type(expr) is Const and type(expr.value) in NUMBERS and abs(expr.value) < FAR:
        return _Sum(expr.value, (), abs(expr.value))
    if type(expr) is Op and expr.name in ("+", "-", "*", "/"):
        a, b = map(_as_sum, expr.parts)
        if expr.name in ("+", "-"):
            b = b if expr.name == "+" else b.times(-1)
            return _Sum(a.constant + b.constant, a.terms + b.terms, a.size + b.size)
        a, b = (b, a) if expr.name == "*" and b.terms else (a, b)
        if not b.terms and 1 / FAR < abs(b.constant) == b.size:
            return a.times(b.constant if expr.name == "*" else 1 / b.constant)
    return _Sum(0, ((1, expr),), 0)


class Fitter(Struct, gc=False):
    """Narrows one NPC's bands."""

    bands: dict[Ref, Band]
    facts: View
    moving: Set[str]
    """The facts that have been seen to move. The others are held where they are, which leaves all the room to these."""
    args: Args = ()
    lines: dict[int, float] = {}
    """By id, the lowest line under which each ceiling is being kept."""

    def moves(self, expr: Expr) -> bool:
        return not self.moving.isdisjoint(expr.names)

    def band(self, ref: Ref) -> Band:
        return self.bands.get(ref) or self.bands.setdefault(ref, Band())

    def keep(self, expr: Expr) -> None:
        """It is to give what it gives now."""
        facts, args = self.facts, self.args
        if type(expr) is Compare:
            if expr.op == "is" or not self._keep_order(expr, expr.op, facts.read(expr.ref), expr.value):
                self.band(expr.ref).narrow(facts.read(expr.ref))
        elif type(expr) is Junction:
            for part in expr.parts:
                self.keep(part)
                if bool(part.evaluate(facts, args)) is not expr.needs_all:
                    break
        elif type(expr) is If:
            self.keep(self._branch(expr))
        elif type(expr) is Get:
            if (ref := self._ref(expr)) is not None:
                self.band(ref).narrow(facts.read(ref))
        elif not (
            type(expr) is Op
            and expr.name in COMPARISONS
            and self._keep_order(expr, expr.name, *[part.evaluate(facts, args) for part in expr.parts])
        ):
            for part in expr.parts:
                self.keep(part)

    def _keep_order(self, comparison: Expr, op: str, left: Value, right: Value) -> bool:
        """False unless it compares numbers."""
        if type(left) not in NUMBERS or type(right) not in NUMBERS:
            return False
        may_fall = left < right or (left == right and op in ("<=", ">"))
        may_rise = left > right or (left == right and op in (">=", "<"))
        if (gap := comparison.__dict__.get("gap")) is None:
            sides = (comparison.spelt_out() if type(comparison) is Compare else comparison).parts
            gap = comparison.__dict__["gap"] = Op("-", sides)
        self.confine(gap, -inf if may_fall else 0, inf if may_rise else 0)
        return True

    def confine(self, expr: Expr, low: float, high: float) -> None:
        """Its number, which is within these limits, is to come no nearer to them than rounding allows."""
        whole = sum_of(expr)
        if len(whole.terms) != 1:
            self._share_out(whole, low, high)
            return
        term: Any
        [(weight, term)] = whole.terms
        is_fact = type(term) is Get and type(term.ref) is str
        value = self.facts.untracked[term.ref] if is_fact else term.evaluate(self.facts, self.args)
        if type(value) not in NUMBERS or not -FAR < value < FAR:
            self.keep(term)
            return
        # These limits do not depend on the value, so a crowd has the same ones for a shared number.
        down, up = whole.room(low, high)
        least, most = (down / weight, up / weight) if weight > 0 else (up / weight, down / weight)
        if is_fact:
            (self.bands.get(term.ref) or self.band(term.ref)).narrow(value, least, most)
        else:
            self.confine_term(term, value, least, most)

    def _share_out(self, whole: _Sum, low: float, high: float) -> None:
        """Each term that moves gets an equal share of the room."""
        (constant, terms, size), moving = whole, []
        for weight, term in terms:
            if type(value := term.evaluate(self.facts, self.args)) not in NUMBERS or not -FAR < value < FAR:
                for _, each in terms:
                    self.keep(each)
                return
            constant, size = constant + weight * value, size + abs(weight * value)
            if self.moves(term):
                moving.append((weight, term, value))
            else:
                self.keep(term)
        down, up = _Sum(constant, (), size).room(low, high)
        for weight, term, value in moving:
            least, most = sorted([room / weight / len(moving) for room in (min(down, 0), max(up, 0))])
            self.confine_term(term, value, value + least if least else value, value + most if most else value)

    def confine_term(self, term: Expr, value: float, low: float, high: float) -> None:
        if type(term) is Get and (ref := self._ref(term)) is not None:
            self.band(ref).narrow(value, low, high)
            return
        low, high = min(low, value), max(high, value)
        if type(term) is If:
            self.confine(self._branch(term), low, high)
        elif type(term) is Curve and type(x := term.parts[0].evaluate(self.facts, self.args)) in NUMBERS:
            self.confine(term.parts[0], *term.shape.room(x, low, high))
        elif type(term) is Distance:
            room = min(value - low if low > 0 else inf, high - value) * (1 - ROUNDING) - value * ROUNDING
            moving = sum(map(self.moves, term.parts))
            for end in term.parts:
                self._keep_near(end, room / moving if room > 0 and self.moves(end) else 0)
        elif (
            type(term) is Op
            and (inverse := OPERATORS[term.name].inverse)
            and any(moves := [*map(self.moves, term.parts)])
        ):
            operands = [part.evaluate(self.facts, self.args) for part in term.parts]
            limits = inverse(value, low, high, operands, moves) if NUMBERS.issuperset(map(type, operands)) else None
            for at, part in enumerate(term.parts):
                if limits is not None and moves[at]:
                    self.confine(part, *limits[at])
                else:
                    self.keep(part)
        else:
            self.keep(term)

    def _keep_near(self, position: Expr, radius: float) -> None:
        if type(position) is Get and (ref := self._ref(position)) is not None:
            self.band(ref).narrow(self.facts.read(ref), radius=radius)
        elif type(position) is Op and position.name == TUPLE and radius:
            reach = radius / sqrt(len(position.parts))
            for part in position.parts:
                value = part.evaluate(self.facts, self.args)
                self.confine(part, value - reach, value + reach)
        else:
            self.keep(position)

    def _branch(self, choice: If) -> Expr:
        """The one that is taken, and is to be."""
        self.keep(test := choice.parts[0])
        return choice.parts[1 if test.evaluate(self.facts, self.args) else 2]

    def _ref(self, get: Any) -> Ref | None:
        """What it reads, and is to go on reading."""
        if get.key is None:
            return get.ref  # type: ignore[no-any-return]
        self.keep(get.key)
        return None if (key := get.key.evaluate(self.facts, self.args)) is None else get.ref.at(key)
