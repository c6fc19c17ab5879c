"""Sharing a budget among the searches: exact while that is quick, then any plan, then a better one.

The shares are of the limit on work.
"""

import math

from retinue.planners.goap.following import Workshop
from retinue.planners.goap.greedy import Greedy
from retinue.planners.goap.improving import Improver, cost_of
from retinue.planners.goap.search import Ending, Search

_SMALL_BUDGET = 500
"""Up to this, the whole budget goes to the exact search."""
_EXACT_SHARE = 0.1
_EXACT_SHARE_WITH_AMOUNTS = 0.015
"""Counting multiplies states, so that an exact search for a long plan seldom ends."""
_GREEDY_SHARE = 0.3
_IMPROVING_SHARE = 0.025
_TIDYING_SHARE = 0.004
_SHORT_PLAN = 12
_SHARE_FOR_SHORT_PLANS = 0.4


def anytime(search: Search) -> Ending:
    whole = search.most_work
    if search.budget <= _SMALL_BUDGET:
        return search.run()
    counts = any(effect.op == "+=" for operator in search.operators for _, effect in operator.writes)
    search.allow(whole * (_EXACT_SHARE_WITH_AMOUNTS if counts else _EXACT_SHARE), search.budget // 2)
    if (ending := search.run()) is not Ending.SPENT:
        return ending
    search.allow(whole * (_IMPROVING_SHARE if search.is_roaming else _GREEDY_SHARE), search.budget // 3)
    ending = _greedily(search, Workshop(search), whole * _IMPROVING_SHARE)
    if ending is Ending.SPENT:
        search.allow(whole)
        return search.run()
    if ending is not Ending.FOUND or len(search.path) > _SHORT_PLAN:
        return ending
    path, cost = search.path, search.cost
    search.allow(whole * _SHARE_FOR_SHORT_PLANS)
    if search.run() is Ending.NARROW or search.strays():
        return Ending.NARROW
    if cost < search.cost:  # one that tries only the best few options can do worse
        search.settle_for(path, cost)
    return Ending.FOUND


def satisficing(search: Search) -> Ending:
    search.allow(0)
    if (ending := search.run()) is not Ending.SPENT:  # it is settled with no search
        return ending
    if not search.problem.lifted:
        search.allow(search.most_work)
        return _greedily(search, Workshop(search) if search.problem.slots else None, 0)
    search.allow(search.most_work / 2, search.budget // 2)
    ending = _greedily(search, Workshop(search), 0)
    search.allow(math.inf)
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
