"""Counting the work that a search has tables do, so that its budget bounds that too."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from retinue.model.tables.table_view import Meter, TableView
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.goap.schemas import for_code
from retinue.planners.goap.variables import Tables


class Effort(Meter):
    def __init__(self, remembers: bool) -> None:
        """`remembers`: no step changes what a game's distance reads, so it need measure a way only once."""
        self.distances = 0
        self._remembers = remembers

    def metering(self, values: Mapping[str, Value], tables: Tables) -> dict[str, Value]:
        """The facts, with each of these tables counting here."""
        metered = dict(values)
        for name in tables:
            view: TableView = values[name]
            rules = (
                replace(view.rules, distance=self._counted(view.rules.distance)) if view.rules.distance else view.rules
            )
            metered[name] = TableView(view.table, rules, view.now, view.npc, view.held, view.edits, self)
        return metered

    def _counted(self, distance: Callable[..., float | None]) -> Callable[..., float | None]:
        known: dict[tuple[Value, Value], float | None] = {}

        def counted(facts: View, a: Value, b: Value) -> float | None:
            if not self._remembers or (a, b) not in known:
                self.distances += 1
                known[a, b] = distance(for_code(facts), a, b)
            return known[a, b]

        return counted
