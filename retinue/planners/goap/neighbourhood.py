"""The things around where a plan starts, which answer most of its searches by distance without the index."""

import math
from bisect import insort
from itertools import repeat

from retinue.model.formulas import evaluate
from retinue.model.tables.finding import plain_search
from retinue.model.tables.table import rank_of
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.goap.schemas import Args, Target

_SIZE = 32


class Neighbourhood:
    """For a target whose things are the same from everywhere."""

    def __init__(self, target: Target, facts: View) -> None:
        self._facts, self._table = facts, facts.untracked[target.table]
        self._per_unit = target.rules.least_per_unit if target.rules.distance else 1
        self._reach = evaluate(target.radius, facts) if target.radius else math.inf
        search = plain_search(facts, target.search(None), target.rules)
        assert search is not None
        self._centre: Value = evaluate(target.origin, facts)
        things = facts.read(target.table, tuple(search._replace(radius=None, limit=_SIZE)))
        furthest = len(things) == _SIZE and self._table.get((things[-1], target.position))
        self._radius = math.dist(self._centre, furthest) * (1 - 1e-9) if furthest else math.inf
        self._things = sorted(things, key=rank_of)  # so that ties go by id
        self._points = [self._table.get((thing, target.position)) for thing in self._things]

    def nearest(self, origin: Value, limit: int) -> tuple[Args, bool]:
        """As many of the nearest as it can be sure of, up to `limit`, and whether there may be more."""
        straight = list(map(math.dist, repeat(origin), self._points))
        sure = (
            (self._radius - math.dist(origin, self._centre)) * self._per_unit if self._radius < math.inf else math.inf
        )
        found: list[tuple[float, int]] = []
        for at in sorted(range(len(straight)), key=straight.__getitem__):
            away = straight[at] * self._per_unit
            if away > self._reach or (len(found) > limit and away > found[limit - 1][0]):
                break
            if self._table.rules.distance is not None:
                away = self._table.measure(self._facts, origin, self._points[at])
            if away <= self._reach and away < math.inf:
                insort(found, (away, at))
        things = tuple([self._things[at] for away, at in found[:limit] if away < sure])
        return things, len(found) > len(things) or (sure <= self._reach and sure < math.inf)
