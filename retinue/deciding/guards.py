"""What lets an NPC sleep while numbers drift.

A round relies on most facts only through the answers to its questions, such as `hp < 30`, or whether one score beats
another. Each question with its answer is a *guard*, and a change wakes the NPC only if it breaks one. To spare even
that look, each drifting number is given an interval in which the guards' bounds show that none can break.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from retinue.model.expr import Args, Compare, Expr
from retinue.model.operators import Interval
from retinue.model.values import NUMBERS, Value
from retinue.model.view import View

Guards: TypeAlias = dict[tuple[Expr, Args], Value]
"""The answers, by expression and arguments."""

_REACHES = (16, 2)
"""The sizes of interval to try, as multiples of how far a number has just drifted."""
_LONGEST_PAUSE = 32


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
                self.guards[expr, ()] = answer
            else:  # any change is likely to change the answer
                self.seen[name] = None
            return answer
        if (type(expr) is Compare and expr.op == "is") or not self.can_guard(expr):
            return expr.evaluate(self, args)
        value = self.guards[expr, args] = self.unseen(expr, args)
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


def holds(guards: Iterable[tuple[tuple[Expr, Args], Value]], values: Mapping[str, Value]) -> bool:
    facts = View(values)
    try:
        return all(expr.evaluate(facts, args) == answer for (expr, args), answer in guards)
    except Exception:  # the NPC will meet the same error, and report it
        return False


class Leeway:
    """How far the facts of one sleeping NPC may move. It is never stored."""

    __slots__ = ("_guards", "_intervals", "_last", "_pause", "_paused", "names", "shared")

    def __init__(self, guards: Guards) -> None:
        self._guards, self.shared = guards, dict[str, Value]()
        """The present values of the shared facts in them."""
        self.names = frozenset[str]().union(*[expr.names for expr, _ in guards])
        self._intervals: dict[Any, Interval] = {}
        self._last: dict[str, float] = {}
        """Where each number stood when its interval was last set, or first left."""
        self._pause = self._paused = 0

    def allows(self, changed: Iterable[str], facts: Mapping[str, Value]) -> bool:
        """Whether the guards hold now that these have changed. `facts` are the NPC's own."""
        outside = []
        for name in changed:
            if name in self.names:
                value, interval = facts[name] if name in facts else self.shared[name], self._intervals.get(name)
                if interval is None or type(value) not in NUMBERS or not interval[0] <= value <= interval[1]:
                    outside.append(name)
        if not outside:
            return True
        values, self._intervals = {**facts, **self.shared} if self.shared else facts, {}
        if not holds(self._guards.items(), values):
            return False
        self._widen(outside, values)
        return True

    def _widen(self, outside: list[str], values: Mapping[str, Value]) -> None:
        last, self._last = self._last, {name: values[name] for name in (*self._last, *outside)}
        if last.keys() != self._last.keys() or not {*map(type, (*last.values(), *self._last.values()))} <= NUMBERS:
            return
        if self._paused:  # a number is hovering near a limit
            self._paused -= 1
            return
        facts, fixed = View(values), self.names.difference(last)
        drifting = [
            (expr.given(args).simplify(facts, fixed), answer)
            for (expr, args), answer in self._guards.items()
            if not fixed.issuperset(expr.names)
        ]
        for reach in _REACHES:
            spans = {name: reach * abs(values[name] - last[name]) for name in last}
            intervals: Any = {name: (values[name] - span, values[name] + span) for name, span in spans.items()}
            if all(expr.bounds(intervals) == (answer, answer) for expr, answer in drifting):
                self._intervals, self._pause = intervals, 0
                return
        self._paused = self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE)
