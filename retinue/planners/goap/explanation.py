"""Saying why a search that ran out of states found no plan."""

from retinue.model.conditions import Compare, Condition, first_unmet, in_words, shortfall
from retinue.model.effects import predict
from retinue.model.values import Value, label, split_ref
from retinue.model.view import View
from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.search import Search
from retinue.planners.results import NoPlan


def explain(search: Search, snapshot: View) -> NoPlan:
    """Follow blocked achievers back from the goal, in the closest state that the search reached."""
    problem = search.problem
    closest = max(search.best, key=lambda state: (state[0] & problem.goal_bits).bit_count())
    path = search.path_to(closest)
    facts = snapshot
    for operator in path:
        facts = predict(operator.ground.rules.effects, facts)
    chain, culprit = _trace(search, closest[0], facts)
    goal = in_words(problem.goal)
    fact, wanted, actual = _particulars(culprit, facts)
    after = f"after {', '.join(str(op.ground.step) for op in path[-8:])}, " if path else ""
    need = _needs(chain) if chain else "nothing achieves"
    why = f"no plan for {goal}: {after}{need} {shortfall(culprit, facts)}"
    return NoPlan(why, goal, tuple(chain), fact, wanted, actual)


def _needs(chain: list[str]) -> str:
    return f"{chain[0]} needs{''.join(f' {link}, which needs' for link in chain[1:][-12:])}"


def _trace(search: Search, bits: int, facts: View) -> tuple[list[str], Condition]:
    problem = search.problem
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
        if not missing and check is None:
            return chain, atom.condition
        chain.append(str(nearest.ground.step))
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
