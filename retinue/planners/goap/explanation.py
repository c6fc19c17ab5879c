"""Saying why a search that ran out of states found no plan."""

import math

from retinue.model.binding import has_param
from retinue.model.conditions import Compare, Condition, Relation, first_unmet, in_words, shortfall
from retinue.model.effects import predict
from retinue.model.values import Value, label, split_ref
from retinue.model.view import View
from retinue.planners.goap.demand import Shortage
from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.problem import Operator, Source
from retinue.planners.goap.search import Search
from retinue.planners.goap.shortages import emptiness, obstacle, too_few
from retinue.planners.goap.states import State
from retinue.planners.goap.widening import WideningSearch
from retinue.planners.results import NoPlan

_Lack = tuple[Source, str]
"""A target for which no thing would do, and why."""


def explain(search: Search) -> NoPlan:
    """Follow blocked achievers back from the goal, in the closest state that the search reached."""
    problem = search.problem
    goal = " and ".join(filter(None, [in_words(problem.goal), *problem.jobs.names]))
    if isinstance(search, WideningSearch):
        if search.demand and (shortage := search.demand.shortage):
            return _for_want_of((shortage.sources[0], too_few(search, shortage)), goal, "", _chain_to(search, shortage))
        closest = search.closest
    else:
        closest = max(search.best, key=lambda state: (state[0] & problem.goal_bits).bit_count())
    path = search.path_to(closest)
    facts = _facts_after(search, path)
    chain, culprit = _trace(search, closest, facts)
    after = f"after {', '.join(str(op.ground.step) for op in path[-8:])}, " if path else ""
    if isinstance(culprit, tuple):
        return _for_want_of(culprit, goal, after, chain)
    if isinstance(culprit, Compare) and culprit.fact in problem.jobs.facts:
        job = next(name for name, effect in problem.jobs.effects.items() if effect.fact == culprit.fact)
        return NoPlan(f"no plan for {goal}: {after}{job} has no arguments with which it can be done", goal, (job,))
    if problem.reach and isinstance(culprit, Compare) and not culprit.holds(search.snapshot):
        more, culprit = problem.reach.join.blockage(culprit)
        chain += more
        if has_param(culprit.key):
            return NoPlan(
                f"no plan for {goal}: {_needs(chain)} {culprit}, but there is none", goal, tuple(chain), culprit.fact
            )
    fact, wanted, actual = _particulars(culprit, facts)
    need = _needs(chain) if chain else "nothing that can start achieves" if problem.reach else "nothing achieves"
    why = f"no plan for {goal}: {after}{need} {shortfall(culprit, facts)}"
    return NoPlan(why, goal, tuple(chain), fact, wanted, actual)


def _facts_after(search: Search, path: list[Operator]) -> View:
    facts = search.snapshot
    for operator in path:
        ground = operator.ground
        facts = predict((ground.action.rules(ground.step.args) if operator.lifted else ground.rules).effects, facts)
    return facts


def _for_want_of(lack: _Lack, goal: str, after: str, chain: list[str]) -> NoPlan:
    source, reason = lack
    before = f"{_needs(chain[:-1])} {chain[-1]}, and " if len(chain) > 1 else ""
    why = f"no plan for {goal}: {after}{before}{chain[-1]} needs {reason}"
    return NoPlan(why, goal, tuple(chain), source.target.table, reason.partition(":")[0])


def _chain_to(search: WideningSearch, shortage: Shortage) -> list[str]:
    assert search.demand is not None
    chain = [next(operator for operator in shortage.operators if shortage.sources[0] in operator.sources)]
    for operator in reversed(search.demand.times):
        if operator.needs & chain[0].may_set and operator not in chain:
            chain.insert(0, operator)
    return list(map(_name, chain))


def _name(operator: Operator) -> str:
    step = operator.ground.step
    return step.name if len(operator.sources) == len(step.args) else str(step)


def _needs(chain: list[str]) -> str:
    return f"{chain[0]} needs{''.join(f' {link}, which needs' for link in chain[1:][-12:])}"


def _trace(search: Search, state: State, facts: View) -> tuple[list[str], Condition | _Lack]:
    problem, bits = search.problem, state[0]
    ever_true = 0
    for state_bits, _ in search.best:
        ever_true |= state_bits
    chain: list[str] = []
    missing, visited = problem.goal_bits & ~bits, 0
    if not missing:
        return chain, next(check for check in problem.goal_checks if not check.holds(facts))
    while True:
        hardest = missing & ~search.within_reach or missing & ~ever_true or missing
        bit = next(each_bit(hardest & ~visited or hardest))
        atom = problem.atom_by_bit[bit]
        if bit & visited or not atom.achievers:
            return chain, atom.condition
        visited |= bit
        achievers = [problem.operator_of[ground] for ground in atom.achievers]
        nearest = min(achievers, key=lambda op: ((op.needs & ~bits).bit_count(), op.ground.order))
        missing = nearest.needs & ~bits
        check = None if missing else first_unmet(nearest.checks, facts)
        if nearest.sources and check is None and isinstance(search, WideningSearch):
            if source := search.survey.first_empty(nearest):
                return [*chain, _name(nearest)], (source, emptiness(search, source))
            if not missing and (lack := obstacle(search, nearest, state)):
                return [*chain, _name(nearest)], lack
        if not missing and check is None:
            if (
                (schema := nearest.ground.schema)
                and not nearest.sources
                and schema.cost_in(facts, schema.args) == math.inf
            ):
                return [*chain, _name(nearest)], Relation(("<", schema.term, ("const", math.inf)))
            return chain, atom.condition
        chain.append(_name(nearest))
        if check is not None:
            return chain, check


def _particulars(condition: Condition, facts: View) -> tuple[str | None, str, Value]:
    if isinstance(condition, Compare):
        return (
            label(condition.fact, condition.key),
            condition.wanted,
            facts.read(condition.fact, condition.key),
        )
    probe = facts.apart()
    condition.holds(probe)
    if not probe.seen:
        return None, str(condition), None
    fact, key = split_ref(next(reversed(probe.seen)))
    return label(fact, key), str(condition), facts.read(fact, key)
