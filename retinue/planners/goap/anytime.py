"""Sharing a budget among the searches: exact while that is quick, then any plan, then a better one."""

from retinue.planners.goap.following import Workshop
from retinue.planners.goap.greedy import Greedy
from retinue.planners.goap.improving import Improver, cost_of
from retinue.planners.goap.search import Ending, Search

_EXACT_SHARE = 0.1
_EXACT_SHARE_WITH_AMOUNTS = 0.02
"""Counting multiplies states, so that an exact search which does not end soon seldom ends at all."""
_IMPROVING_SHARE = 0.03
_TIDYING_SHARE = 0.005
_SMALL_BUDGET = 500
"""Up to this, the whole budget goes to the exact search."""


def anytime(search: Search) -> Ending:
    whole = search.most_work
    if search.budget <= _SMALL_BUDGET:
        return search.run()
    counts = any(effect.op == "+=" for operator in search.operators for _, effect in operator.writes)
    share = 0.5 if search.has_many_options() else _EXACT_SHARE_WITH_AMOUNTS if counts else _EXACT_SHARE
    search.allow(whole * share, max(search.budget // 2, _SMALL_BUDGET))
    if (ending := search.run()) is not Ending.SPENT or search.has_given_up:
        return ending
    search.allow((whole - search.work) / 2, (search.budget - search.expansions) * 2 // 3)
    workshop = Workshop(search)
    ending = _greedily(search, workshop, whole * _IMPROVING_SHARE)
    search.allow(whole)
    return search.run() if ending is Ending.SPENT else ending


def satisficing(search: Search) -> Ending:
    search.allow(0)
    if (ending := search.run()) is not Ending.SPENT:  # it is settled with no search
        return ending
    search.allow(search.most_work / 2 if search.problem.lifted else search.most_work)
    ending = _greedily(search, Workshop(search) if search.problem.slots else None, 0)
    search.allow(search.most_work)
    return search.run() if ending is Ending.SPENT else ending


def _greedily(search: Search, workshop: Workshop | None, improving: float) -> Ending:
    greedy = Greedy(search, workshop if workshop and workshop.recipes.makers else None)
    ending = greedy.run()
    if ending is Ending.FOUND:
        improver = Improver(search, greedy.plan)
        if workshop and improving and cost_of(improver.best) > search.lower_bound:
            improver.try_other_bills(workshop, improving)
        search.allow(search.most_work * _TIDYING_SHARE)
        improver.drop_needless_steps()
        search.settle_for([hop.operator for hop in improver.best], cost_of(improver.best))
    elif ending is Ending.EXHAUSTED:
        if search.problem.lifted:  # it tried only the best thing for each target
            ending = Ending.SPENT
        else:
            search.best = greedy.tree
    return Ending.NARROW if search.strays() else ending
