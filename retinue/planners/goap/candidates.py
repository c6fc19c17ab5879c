"""The best few things for a target in a state. States that set out from one place share a search of the table."""

from retinue.model.binding import bound
from retinue.model.formulas import evaluate
from retinue.model.values import Value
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

    def best(self, source: Source, earlier: Args, values: Args, limit: int) -> tuple[Args, bool]:
        """At most `limit` things, and whether there may be more."""
        key = (source, earlier if source.target.is_dependent else (), *[values[slot] for slot in source.slots])
        found, asked = self._found.get(key), limit + _SPARE
        while True:
            if found is not None:
                things, more = found
                if source.sifted is not None and (table := values[source.sifted]).edits:
                    things = tuple([thing for thing in things if _is_left(source, table, thing)])
                if len(things) >= limit or not more:
                    return things[:limit], more or len(things) > limit
                asked = max(asked, 2 * len(found[0]))
            found = self._found[key] = self._search(source, earlier, values, asked)

    def _search(self, source: Source, earlier: Args, values: Args, limit: int) -> tuple[Args, bool]:
        search = source.target.search(limit)
        if source.target.is_dependent:
            search = bound(search, source.schema.bind(earlier))
        if (slot := source.sifted) is not None:
            values = (*values[:slot], self._start[slot], *values[slot + 1 :])
        self._facts.slot_values = values
        things = evaluate(search, self._facts)
        return things, len(things) == limit


def _is_left(source: Source, table: Value, thing: Value) -> bool:
    if (thing, USED) in table.edits:
        return False
    need = source.target.need
    return not need or not need[0] or bool(table.get((thing, f".unclaimed {need[0]}")) >= need[1])
