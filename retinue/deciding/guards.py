"""What lets an NPC sleep while numbers drift.

A round relies on most facts only through the answers to its questions, such as `hp < 30`, or whether one score beats
another. Each question with its answer is a *guard*, and a change wakes the NPC only if it breaks one. To spare even
that look, each fact is given a band (`bands.py`) in which none can break.
"""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from operator import attrgetter, itemgetter
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.deciding.bands import Band, Fitter, Limits
from retinue.deciding.ceilings import Ceiling
from retinue.model.clock import NOW
from retinue.model.expr import Args, Compare, Const, Expr, Get, Op
from retinue.model.operators import OPERATORS
from retinue.model.refs import Ref, fact_of, value_at
from retinue.model.values import NUMBERS, Value
from retinue.model.view import View

_SCORE = attrgetter("score")


class Guard(Struct, frozen=True, gc=False):
    """An expression with its arguments. Unlike a tuple, it keeps a dict of guards out of the collector's sight."""

    expr: Expr
    args: Args = ()

    @property
    def names(self) -> frozenset[str]:
        return self.expr.names

    def answer(self, facts: View) -> Value:
        return self.expr.evaluate(facts, self.args)

    def fit(self, fitter: Fitter, answer: Value) -> bool:
        """False if that is no longer its answer."""
        if self.expr.evaluate(fitter.facts, self.args) != answer:
            return False
        fitter.args = self.args
        fitter.keep(self.expr)
        return True


Guards: TypeAlias = dict["Guard | Contest", Value]
"""The answers, by question."""


class GuardedView(View):
    """A round's facts. What it reads only for a guard is not `seen`."""

    __slots__ = ("contested", "guards")

    reads_plainly = True
    contested: frozenset[str]
    """The tables and resources, which are watched in their own ways."""
    guards: Guards

    def can_guard(self, expr: Expr) -> bool:
        return expr.is_data and self.contested.isdisjoint(expr.names)

    def answer(self, expr: Expr, args: Args = ()) -> Value:
        if type(expr) is Compare and type(name := expr.ref) is str and name in self.untracked:  # in fewer calls
            answer = expr.evaluate(self, args, self.untracked[name])
            if type(expr.value) in NUMBERS and not (answer and expr.op == "=="):
                self.guards[Guard(expr)] = answer
            else:  # any change is likely to change the answer
                self.seen[name] = None
            return answer
        if type(expr) is Compare and (expr.op == "is" or fact_of(expr.ref) in self.contested):
            return expr.evaluate(self, args)
        if not self.can_guard(expr):
            # With a thing's hours put in, there is a guard on the clock, which would otherwise be read at each tick.
            is_timed = NOW in expr.names and expr.is_data
            if not (is_timed and self.can_guard(expr := expr.simplify(self, self.contested, args))):
                return expr.evaluate(self, args)
        value = self.guards[Guard(expr, args)] = self.unseen(expr, args)
        return value

    def unseen(self, expr: Expr, args: Args = ()) -> Value:
        """Its value, for a caller that will set guards on it."""
        seen, self.seen = self.seen, {}
        try:
            return expr.evaluate(self, args)
        except Exception:
            seen |= self.seen
            raise
        finally:
            self.seen = seen


class Bid(Struct, frozen=True, gc=False):
    """What a mode offers: its score or `least`, whichever is more, times `factor`."""

    path: str
    score: Any
    """An expression or, for a mode that has lost, a `Ceiling`."""
    least: float = 0
    factor: float = 1


class Contest(Struct, frozen=True, gc=False):
    """The position of the highest bid above 0, or None. The first wins a tie."""

    bids: tuple[Bid, ...]

    @property
    def names(self) -> frozenset[str]:
        return frozenset[str]().union(*[bid.score.names for bid in self.bids])

    def answer(self, facts: View) -> int | None:
        return self.winner(self.offers([score_on(bid.score, facts) for bid in self.bids]))

    def offers(self, scores: list[float]) -> list[float]:
        """It works them out in place."""
        for at, bid in enumerate(self.bids):
            if bid.least or bid.factor != 1:
                scores[at] = max(scores[at], bid.least) * bid.factor
        return scores

    @staticmethod
    def winner(offers: list[float]) -> int | None:
        return offers.index(best) if (best := max(offers)) > 0 else None

    def fit(self, fitter: Fitter, winner: int | None) -> bool:
        """Draw a line that the winner is to stay above, and the others below. False if it is no longer the winner."""
        offers, line = self.offers([score_on(bid.score, fitter.facts) for bid in self.bids]), 0.0
        if self.winner(offers) != winner:
            return False
        if winner is not None:
            won = self.bids[winner]
            best, offers[winner], floor = offers[winner], 0, won.least * won.factor
            top, line = max(offers), best
            if fitter.moves(won.score):
                is_chased = top > 0 and fitter.moves(self.bids[offers.index(top)].score)
                line = max(floor, (top + best) / 2 if is_chased else top)
            fitter.confine(won.score, -inf if top < line == floor else line / won.factor, inf)
        for at, bid in enumerate(self.bids):
            if type(bid.score) is Ceiling:
                bid.score.keep_below(fitter, line / bid.factor)
            elif at != winner:
                fitter.confine(bid.score, -inf, line / bid.factor)
        return True


def score_on(score: Expr, facts: View) -> float:
    """It notes no read, unless it raises."""
    try:
        quick = score.__dict__.get("quick") or score.__dict__.setdefault("quick", _on_numbers(score))
        value = quick(facts.untracked)
    except Exception:  # there is more to it than numbers, or it is a ceiling
        value = facts.unseen(score) if type(facts) is GuardedView else score.evaluate(facts)
    return value if type(value) is float and value == value else as_score(0 if value is None else value)


def _on_numbers(expr: Expr) -> Callable[[Mapping[str, Value]], Value]:
    """It works arithmetic out in a third of the calls, and raises on None."""
    if type(expr) is Get and expr.key is None:
        return itemgetter(expr.ref) if type(expr.ref) is str else partial(value_at, expr.ref)
    if (
        type(expr) is not Op
        or len(expr.parts) != 2
        or (rule := OPERATORS[expr.name]).on_none is not None
        or expr.is_entry
    ):
        return lambda values: expr.evaluate(View(values))
    (a, b), function = expr.parts, rule.function
    left, right = _on_numbers(a), _on_numbers(b)
    if type(b) is Const:
        return lambda values: function(left(values), b.value)
    if type(a) is Const:
        return lambda values: function(a.value, right(values))
    return lambda values: function(left(values), right(values))


def as_score(value: Value) -> float:
    if value != value:
        raise ValueError("a score cannot be NaN")
    return float(value)


def holds(guards: Guards, facts: View) -> bool:
    try:
        for guard, answer in guards.items():
            if guard.answer(facts) != answer:
                return False
    except Exception:  # the NPC will meet the same error, and report it
        return False
    return True


class Leeway:
    """How far the facts of one NPC may move. It is never stored."""

    __slots__ = ("_moving", "bands", "guards", "seats")

    def __init__(self) -> None:
        self.bands: dict[Ref, Band] = {}
        self.guards: Guards | None = None
        """Those to which the bands were fitted."""
        self.seats: dict[str, tuple[Limits, int]] = {}
        """By fact: its place among the NPCs that have that reported in bulk."""
        self._moving: frozenset[str] = frozenset()

    def sit(self, fact: str, limits: Limits, at: int) -> bool:
        """Whether it is the first time for that fact."""
        if (seat := self.seats.get(fact)) is not None:
            seat[0].is_current = False
        self.seats[fact] = limits, at
        limits.copy_from(at, self.bands.get(fact) or self.bands.setdefault(fact, Band()))
        return seat is None

    def is_seated_for(self, guards: Guards) -> bool:
        """Whether a report in bulk could break one."""
        for guard in guards if self.seats else ():
            for expr in map(_SCORE, guard.bids) if isinstance(guard, Contest) else (guard.expr,):
                if not expr.names.isdisjoint(self.seats):
                    return True
        return False

    def still_fits(self, guards: Guards, values: Mapping[Any, Any]) -> bool:
        """Whether the bands were fitted to these guards, and all the values are within them."""
        if self.guards is guards or self.guards == guards:
            return self.admits(values)
        if not self._moving.issuperset(self.bands):
            self.admits(values)  # to learn which of them move
        return False

    def admits(self, values: Mapping[Any, Any]) -> bool:
        """Whether all are within their bands."""
        are_inside = True
        for ref, band in self.bands.items():
            value: Any = values.get(ref)
            if type(value) in NUMBERS and band.low <= value <= band.high:
                continue
            if fact_of(ref) not in values or not band.admits(value_at(ref, values)):
                are_inside = False
                if (name := fact_of(ref)) not in self._moving:
                    self._moving |= {name}
        return are_inside

    def fit(self, guards: Guards, facts: View, watched: Mapping[str, Any]) -> bool:
        """False if one is broken, and then the bands are of no use."""
        self.guards = None
        if len(self.bands) > len(self.seats):
            self.bands = {fact: self.bands[fact] for fact in self.seats}
        fitter = Fitter(self.bands, facts, self._moving)
        for band in self.bands.values():
            band.low, band.high, band.radius = -inf, inf, inf
        try:
            for guard, answer in guards.items():
                if not guard.fit(fitter, answer):
                    return False
        except Exception:  # as in `holds`
            return False
        self.pin(watched, facts.untracked)
        self.guards = guards
        return True

    def pin(self, watched: Mapping[str, Any], values: Mapping[str, Value]) -> None:
        """Bring its limits up to date. A report in bulk tells of no change within them, so the `watched` get none."""
        self.guards = None
        for fact, (limits, at) in self.seats.items():
            band = self.bands[fact]
            if fact in watched:
                band.low, band.high, band.radius = -inf, inf, inf
                band.narrow(values[fact])
            limits.copy_from(at, band)
