"""The things around where a plan starts, which answer most of its searches by distance without the index."""

import math
from itertools import repeat

from retinue.model.formulas import evaluate
from retinue.model.tables.table import rank_of
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.goap.schemas import Args, Target

_SIZE = 32


class Neighbourhood:
    """For a target whose things are the same from everywhere, and are ordered by a straight line."""

    def __init__(self, target: Target, facts: View) -> None:
        self._centre = evaluate(target.origin, facts)
        things = evaluate(target.search(_SIZE), facts)
        table = facts.untracked[target.table]
        furthest = len(things) == _SIZE and table.get((things[-1], target.position))
        self._radius = math.dist(self._centre, furthest) * (1 - 1e-9) if furthest else math.inf
        self._things = sorted(things, key=rank_of)  # so that ties go by id
        self._points = [table.get((thing, target.position)) for thing in self._things]

    def nearest(self, origin: Value, limit: int) -> tuple[Args, bool]:
        """As many of the nearest as it can be sure of, up to `limit`, and whether there may be more."""
        away = list(map(math.dist, repeat(origin), self._points))
        sure = self._radius - math.dist(origin, self._centre)
        order = sorted(range(len(away)), key=away.__getitem__)[:limit]
        things = tuple([self._things[at] for at in order if away[at] < sure])
        return things, self._radius < math.inf or len(away) > limit
