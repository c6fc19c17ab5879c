"""Which actions the search with a clock has a use for, so that it does not gather what nothing needs.

Each gain leads to a new state, and there is no end to those. So a plan gets a gain only as often as some plan has
lacked it. That may be further on, which lets a traveller buy at home what he is going to eat on the road.
"""

import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence, Set

from retinue.model.effects import Effect
from retinue.model.expr import Compare, Expr, Get
from retinue.model.refs import Ref, fact_of, overlaps
from retinue.model.steps import Step
from retinue.model.view import View, view_of
from retinue.planners.goap.relaxing import Relaxation
from retinue.planners.goap.timetable import Stop
from retinue.planners.protocol import Query

Gain = frozenset[Ref]


class Demand:
    def __init__(self, relaxation: Relaxation, query: Query, first: Sequence[Step]) -> None:
        self._relaxation, self._query, self._first = relaxation, query, first
        self._gains: dict[str, Gain] = {}
        self._purposes: dict[str, list[Effect]] = {}
        self._allowed = Counter[Gain]()
        self._refused: set[tuple[Gain, int]] = set()

    def attend_to(self, state: Sequence[str]) -> None:
        """For a search in which only these facts matter. What the first plan gains is wanted from the start."""
        start, self._refused = view_of(self._query.facts).untracked, set()
        for name, effects in self._relaxation.purposes.items():
            work = [effect for effect in effects if type(start.get(effect.fact)) is not tuple]
            self._gains[name] = frozenset([e.target.reads()[0] for e in work if e.fact in state and _sign(e) >= 0])
            self._purposes[name] = work if self._gains[name] else effects  # where work leaves the NPC is by the way
        self._allowed |= self._gains_in(self._first)

    def among(self, names: Iterable[str], stop: Stop, needs: Set[str]) -> set[str]:
        """Those that are worth a try here. Of the facts with a rate, only those `needs` count."""
        had, gains = self._gains_in(stop.steps), {name: self._gains[name] for name in names}
        if any(gain and had[gain] >= self._allowed[gain] for gain in gains.values()):
            for gain in {self._gains[name] for name in self._wanted_at(stop, needs)}:
                self._allowed[gain] = max(self._allowed[gain], had[gain] + 1)
        spare = {name for name, gain in gains.items() if gain and had[gain] >= self._allowed[gain]}
        self._refused |= {(gains[name], had[gains[name]]) for name in spare}
        return gains.keys() - spare

    def has_grown(self) -> bool:
        """Whether it would now allow a step that it refused in this search."""
        return any(had < self._allowed[gain] for gain, had in self._refused)

    def _gains_in(self, steps: Iterable[Step]) -> Counter[Gain]:
        return Counter([self._gains[step.name] for step in steps if step.name in self._gains])

    def _wanted_at(self, stop: Stop, needs: Set[str]) -> set[str]:
        """The jobs, the actions that may help them, the goal or a need, those that may help these, and so on."""
        relaxation, declared, facts = self._relaxation, self._query.declared, stop.facts.apart()
        wanted = {name for name, _ in stop.jobs}
        parts = [
            *self._query.goal,
            *map(Get, sorted(needs)),
            *[part for name in wanted for part in relaxation.inputs[name]],
        ]
        conditions = relaxation.conditions.union(self._query.goal)
        for part in parts:
            if part in conditions and _is_met(part, facts):
                continue
            reads = part.reads() if part.is_data else list(declared)
            refs = [ref for ref in reads if fact_of(ref) in needs or not declared[fact_of(ref)].rate]
            for name, effects in self._purposes.items():
                if name not in wanted and any(_may_help(effect, part, refs) for effect in effects):
                    wanted.add(name)
                    parts += relaxation.inputs[name]
        return wanted


def _is_met(condition: Expr, facts: View) -> bool:
    """Whatever the step's arguments."""
    with contextlib.suppress(Exception):  # it may rely on the conditions before it
        return condition.is_data and not condition.has_args and bool(condition.evaluate(facts))
    return False


def _may_help(effect: Effect, part: Expr, refs: Sequence[Ref]) -> bool:
    if not any(overlaps(effect.target.reads()[0], ref) for ref in refs):
        return False
    if type(part) is not Compare or part.ref != effect.ref or effect.formula is not None:
        return True
    if effect.op == "=":
        return part.op != "==" or part.value == effect.value
    return _sign(effect) * {">": 1, "<": -1}.get(part.op[0], 0) >= 0


def _sign(effect: Effect) -> int:
    """0 unless it adds a fixed amount."""
    return (effect.value > 0) - (effect.value < 0) if effect.op == "+=" and effect.formula is None else 0
