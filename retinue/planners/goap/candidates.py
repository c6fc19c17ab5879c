"""The best few things for a target in a state. States that set out from one place share a search of the table."""

from retinue.model.binding import bound
from retinue.model.formulas import evaluate
from retinue.model.values import Value, is_point
from retinue.planners.goap.neighbourhood import Neighbourhood
from retinue.planners.goap.problem import Source
from retinue.planners.goap.schemas import Args
from retinue.planners.goap.states import StateFacts
from retinue.planners.goap.variables import USED

_SPARE = 2
"""Asked for beyond the limit, since the plan may have used some."""


class Candidates:
    def __init__(self, facts: StateFacts) -> None:
        self._facts = facts
        self._start = facts.slot_values
        self._found: dict[object, tuple[Args, bool]] = {}
        self._first_origins: dict[Source, Value] = {}
        self._near: dict[tuple[Source, Value], tuple[Args, bool]] = {}
        self._neighbourhoods: dict[Source, Neighbourhood] = {}

    def best(self, source: Source, earlier: Args, values: Args, limit: int) -> tuple[Args, bool]:
        """At most `limit` things, and whether there may be more."""
        if source.has_neighbourhood and (nearby := self._nearby(source, values, limit)) is not None:
            return nearby
        key = (source, earlier if source.target.is_dependent else (), *[values[slot] for slot in source.slots])
        found = self._found.get(key) or ((), True)
        while True:
            self._found[key] = things, more = found
            if source.sifted is not None and (edits := (table := values[source.sifted]).edits):
                things = tuple([thing for thing in things if (thing, USED) not in edits])
                if (need := source.target.need) and need[0]:
                    things = tuple(
                        [thing for thing in things if table.get((thing, f".unclaimed {need[0]}")) >= need[1]]
                    )
            if len(things) >= limit or not more:
                return things[:limit], more or len(things) > limit
            found = self._search(source, earlier, values, max(limit + _SPARE, 2 * len(found[0])))

    def _nearby(self, source: Source, values: Args, limit: int) -> tuple[Args, bool] | None:
        """What is known with no search. A neighbourhood pays only once the plan has set out from a second place."""
        target, facts = source.target, self._facts
        facts.slot_values = values
        origin, edits = evaluate(target.origin, facts), facts.read(target.table).edits
        if origin == self._first_origins.setdefault(source, origin) or not is_point(origin, target.rules.dimensions):
            return None
        if any(field != USED for _, field in edits):
            return None
        if source not in self._neighbourhoods:
            start = facts.apart()
            start.slot_values = self._start
            if not is_point(evaluate(target.origin, start), target.rules.dimensions):
                return None
            if target.radius and evaluate(target.radius, start) is None:
                return None
            self._neighbourhoods[source] = Neighbourhood(target, start)
        things, more = self._near.get((source, origin), ((), True))
        if more and len(things) < limit + len(edits):
            wanted = limit + max(len(edits), _SPARE)
            things, more = self._near[source, origin] = self._neighbourhoods[source].nearest(origin, wanted)
        things = tuple([thing for thing in things if (thing, USED) not in edits]) if edits else things
        return (things[:limit], more or len(things) > limit) if len(things) >= limit or not more else None

    def _search(self, source: Source, earlier: Args, values: Args, limit: int) -> tuple[Args, bool]:
        search = source.target.search(limit)
        if source.target.is_dependent:
            search = bound(search, source.schema.bind(earlier))
        self._look_from(source, values)
        things = evaluate(search, self._facts)
        return things, len(things) == limit

    def _look_from(self, source: Source, values: Args) -> None:
        if (slot := source.sifted) is not None:
            values = (*values[:slot], self._start[slot], *values[slot + 1 :])
        self._facts.slot_values = values
