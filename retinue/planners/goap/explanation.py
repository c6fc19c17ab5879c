"""Saying why a search that ran out of states found no plan."""

import math
from typing import NamedTuple

from retinue.model.conditions import first_unmet, shortfall
from retinue.model.expr import Compare, Condition, Const, Find, Get, Need, Op
from retinue.model.refs import Ref, fact_of
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.goap.lifted import LiftedSpace
from retinue.planners.goap.resources import ResourceBounds, Shortage
from retinue.planners.goap.schemas import Args, Target
from retinue.planners.goap.search import Outcome
from retinue.planners.goap.states import WIDTH, Budget, StateSpace
from retinue.planners.goap.task import Operator, State, each_bit
from retinue.planners.simulation import Moment

_MOST_STEPS = 200
"""That are taken on from the closest state, to get to what really blocks."""


class Blockage(NamedTuple):
    """What a `NoPlan` says, without its goal."""

    reason: str
    chain: tuple[str, ...]
    ref: Ref | None = None
    wanted: str | None = None
    actual: Value = None


class _Lack(NamedTuple):
    """A target for which no thing would do."""

    target: Target
    words: str


class _Trace(NamedTuple):
    """Blocked achievers from the goal down, and what the last of them needs."""

    chain: list[str]
    culprit: Condition | _Lack
    way_on: Operator | None = None
    """An achiever of that which nothing seems to stop."""


class Explanation:
    def __init__(self, space: StateSpace, things: LiftedSpace | None, outcome: Outcome) -> None:
        """`things` is the same space, if it has targets."""
        self._space, self._things, self._outcome, self._task = space, things, outcome, space.task
        self._path: list[Operator] = []
        self._facts = space.snapshot
        space.budget = Budget(space.budget.total + _MOST_STEPS * WIDTH**2)
        for operator in outcome.path:
            self._take(operator)

    def blockage(self) -> Blockage:
        """Follows achievers back from the goal. One that is not blocked is taken, and the goal is tried again."""
        if self._things and (bounds := self._things.bounds) and (shortage := bounds.shortage):
            return self._in_words(_Trace(_chain_to(bounds, shortage), _too_few(self._things, shortage)))
        states, first_met = [self._outcome.closest], dict[object, Blockage]()
        while (trace := self._trace(states[-1])).way_on is not None:
            if trace.culprit not in first_met:
                first_met[trace.culprit] = self._in_words(trace)
            step = self._space.step(states[-1], trace.way_on)
            if step is None or step.state in states or len(states) > _MOST_STEPS or self._space.is_goal(step.state):
                bit = next(bit for bit, atom in self._task.atoms.items() if atom.condition is trace.culprit)
                is_undone = len(states) > 1 and states[-2][0] & bit
                return self._in_words(trace, self._path[-1]) if is_undone else first_met[trace.culprit]
            self._take(step.operator)
            states.append(step.state)
        return self._in_words(trace)

    def _take(self, operator: Operator) -> None:
        self._path.append(operator)
        self._facts = Moment(operator.step, self._facts, {operator.step.name: operator.schema.action}).take()

    def _trace(self, state: State) -> _Trace:
        task, bits, chain = self._task, state[0], list[str]()
        missing, visited = task.goal_bits & ~bits, 0
        if not missing:
            return _Trace(chain, min(task.goal_checks, key=lambda check: check.holds(self._facts)))
        while missing:
            hardest = missing & ~self._space.within_reach or missing & ~self._outcome.ever_true or missing
            atom = task.atoms[next(each_bit(hardest & ~visited or hardest))]
            if atom.bit & visited or not atom.achievers:
                return _Trace(chain, atom.condition)
            nearest = min(atom.achievers, key=lambda op: ((op.needs & ~bits).bit_count(), op.order))
            missing, visited = nearest.needs & ~bits, visited | atom.bit
            chain.append(_name(nearest))
            if (obstacle := self._obstacle(nearest, state, is_ready=not missing)) is not None:
                return _Trace(chain, obstacle)
        return _Trace(chain[:-1], atom.condition, nearest)

    def _obstacle(self, operator: Operator, state: State, is_ready: bool) -> Condition | _Lack | None:
        """What stops it, beside its atoms."""
        schema, things = operator.schema, self._things
        if is_ready and (check := first_unmet(operator.checks, self._facts)) is not None:
            return check
        if things and schema.targets:
            if target := things.reach.first_empty(operator):
                return _none_left(things, target, things.reach.pool(target), things.reach.facts.apart())
            return _unfit(things, operator, state[1]) if is_ready else None
        has_no_way = (
            is_ready and schema.term is not None and schema.cost_in(self._facts, operator.step.args) == math.inf
        )
        return Op("<", (schema.term, Const(math.inf))) if has_no_way and schema.term is not None else None

    def _in_words(self, trace: _Trace, undone_by: Operator | None = None) -> Blockage:
        (chain, culprit, _), join, facts = trace, self._task.join, self._facts
        after = f"after {', '.join(str(op.step) for op in self._path[-8:])}, " if self._path else ""
        if isinstance(culprit, _Lack):
            before = f"{_needs(chain[:-1])} {chain[-1]}, and " if len(chain) > 1 else ""
            wanted = _article(name := culprit.target.param.name) + name
            reason = f"{after}{before}{chain[-1]} needs {wanted}: {culprit.words}"
            return Blockage(reason, tuple(chain), culprit.target.table, wanted)
        if isinstance(culprit, Compare) and (job := self._task.jobs.by_fact.get(culprit.ref)):
            return Blockage(f"{after}{job} has no arguments with which it can be done", (job,))
        if join and not undone_by and not culprit.holds(self._space.snapshot):
            more, culprit = join.blockage(culprit)
            chain = chain + more
        if type(culprit) is Get and culprit.has_args:
            return Blockage(f"{_needs(chain)} {culprit}, but there is none", tuple(chain), fact_of(culprit.ref))
        nothing = "the goal needs" if undone_by else "nothing that can start achieves" if join else "nothing achieves"
        reason = f"{after}{_needs(chain) if chain else nothing} {shortfall(culprit, facts)}"
        reason += f", as {undone_by.step} undoes it" if undone_by else ""
        culprit.holds(probe := facts.apart())
        ref, wanted = next(reversed(probe.seen), None), culprit.wanted if isinstance(culprit, Compare) else str(culprit)
        return Blockage(reason, tuple(chain), ref, wanted, None if ref is None else facts.read(ref))


def _chain_to(bounds: ResourceBounds, shortage: Shortage) -> list[str]:
    chain = [next(operator for operator in shortage.operators if shortage.targets[0] in operator.schema.targets)]
    for operator in reversed(bounds.times):
        if operator.needs & chain[0].may_set and operator not in chain:
            chain.insert(0, operator)
    return list(map(_name, chain))


def _name(operator: Operator) -> str:
    step = operator.step
    return step.name if len(operator.schema.targets) == len(step.args) else str(step)


def _needs(chain: list[str]) -> str:
    return f"{chain[0]} needs{''.join(f' {link}, which needs' for link in chain[1:][-12:])}"


def _unfit(things: LiftedSpace, operator: Operator, values: Args) -> _Lack | None:
    """What it needs and cannot have in that state, as in "4 items where kind == 'log', all claimed"."""
    facts, args = things.view.apart().at(values), operator.step.args
    for target in operator.schema.targets:
        among: Find = target.find.given(args[: target.at])  # type: ignore[assignment]
        if not (first := things.things(target, args, values, 1)[0]):
            return _none_left(things, target, among, facts)
        args = (*args[: target.at], *first, *args[target.at + 1 :])
    if things.choices([operator], values, WIDTH)[0]:
        return None
    found = f"{_some(_count(among, facts, target.need))} {among.matches_in_words()}"
    if (unmet := things.unmet(operator, args, values)) is not None:
        return _Lack(target, f"{found}, and none will do: {shortfall(unmet, facts)}")
    has_no_way = operator.schema.cost_in(facts, args) == math.inf
    return _Lack(target, f"{found}, and none can be reached") if has_no_way else None


def _too_few(things: LiftedSpace, shortage: Shortage) -> _Lack:
    target, facts = shortage.targets[0], things.reach.facts.apart()
    pool = things.reach.pool(target)
    if target in things.reach.empty:
        return _none_left(things, target, pool, facts)
    count, everything = _count(pool, facts, pool.need, reached=True), _count(pool, facts)
    text = f"of {pool.matches_in_words()} there {'is' if count == 1 else 'are'} {count}"
    text += f", good for {shortage.supply:g} {shortage.unit}" if shortage.unit else ""
    text += f", and the plan needs {shortage.needed:g}"
    text += f" ({everything - count} more claimed or out of reach)" if everything > count else ""
    is_tool = len(set(shortage.operators)) > 1 or target.schema.action.name in things.task.jobs.names
    return _Lack(target, f"{text}; {_sharing(target)}" if is_tool and not shortage.unit else text)


def _none_left(things: LiftedSpace, target: Target, among: Find, facts: View) -> _Lack:
    words, start, need = among.matches_in_words(), things.reach.facts.apart(), among.need
    if not (count := _count(among, facts)):
        count = _count(among, start, need, reached=True)
        return _Lack(target, f"{_some(count)} {words}, {_sharing(target)}" if count else f"of {words} there are none")
    if _count(among, facts, need):
        reason = "and none can be reached"
    elif _count(among, start, need):
        reason = f"claimed or {_sharing(target)}"
    else:
        reason = f"none with {need.amount:g} {need.field} unclaimed" if need and need.field else "all claimed"
    return _Lack(target, f"{_some(count)} {words}, {reason}")


def _count(among: Find, facts: View, need: Need | None = None, *, reached: bool = False) -> int:
    origin = among.origin if reached or among.radius is not None else None
    return int(among.but(verb="count", origin=origin, score=None, limit=None, need=need).evaluate(facts))


def _some(count: int) -> str:
    return "1 of the" if count == 1 else str(count)


def _article(noun: str) -> str:
    return "an " if noun[:1].lower() in "aeiou" else "a "


def _sharing(target: Target) -> str:
    return f"used up by an earlier step; Claim({target.param.name}, reusable=True) lets steps share it"
