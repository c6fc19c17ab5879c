"""The things around where a plan has got to. Its states lie close together, so one search of a table serves many."""

import math
from collections.abc import Container, Iterator, Mapping
from itertools import islice, repeat
from operator import itemgetter

from msgspec.structs import replace

from retinue.model.expr import Search
from retinue.model.tables.finding import by_measure
from retinue.model.tables.kd_tree import Found
from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.model.view import View

_SURELY = 1 - 1e-9
"""Of a distance, whatever the rounding."""
_LISTED = int(__import__('os').environ.get('K',24))
_RANKED_PER_ROW = 4
_BY_RANK = itemgetter(1)


class Nearby:
    """A list of the things that are nearest to a centre.

    They are the nearest to another place too, for as far as a circle around that place stays inside theirs. That is the
    place's *edge*. When things beyond it are wanted, the centre moves there.
    """

    def __init__(self, search: Search, radius: float, facts: View, is_alone: bool) -> None:
        """`radius` is by the table's own distance. If it `is_alone`, one step may do, so the first list is short."""
        self._search, self._radius, self._facts, self._fewest = search, radius, facts, 0 if is_alone else _LISTED
        self._table: TableView = facts.table(search.fact)
        self._centre, self._reach = search.origin, 0.0
        self._ranks: tuple[Value, ...] = ()
        self._things: tuple[Value, ...] = ()
        self._points: tuple[Value, ...] = ()
        self._lines: dict[Value, tuple[list[float], list[int], float]] = {}

    def edge(self, place: Value) -> float:
        return self._reach - math.dist(self._centre, place)

    def gap(self, place: Value) -> float:
        """The least that the straight line to any thing can be."""
        edge = self._reach - math.dist(self._centre, place)
        return min(edge, *map(math.dist, repeat(place), self._points), math.inf) if edge > 0 else 0

    def way(self, place: Value, skip: int, spent: Container[Value], onward: Mapping[Value, float] | None) -> float:
        """The least that it can be in straight lines through the best thing but `skip`, and `onward` from there."""
        lines, order, limit = self._lines.get(place) or self._draw_lines(place)
        best = [limit] * (skip + 1)
        for at in order:
            if (way := lines[at]) >= limit:
                break
            if self._things[at] not in spent and (way := way if onward is None else way + onward[self._points[at]]) < limit:
                best[skip] = way
                best.sort()
                limit = best[skip]
        return limit if limit > 0 else 0

    def first(self, place: Value, count: int, spent: Container[Value], may_look: bool = True) -> tuple[list[Found], float]:
        """So many of the nearest by the table's own distance, and the least that the way to any other can be.

        Unless it `may_look` at the table again, it may give fewer.
        """
        if self._table.rules.distance:
            return self._first_by_measure(place, count, spent)
        while True:
            found, beyond = self._inside_the_edge(place, count, spent)
            if len(found) == count or beyond > self._radius or beyond == math.inf or (found and not may_look):
                break
            self._list_around(place, 2 * (len(self._things) if place == self._centre else count))
        if beyond > self._radius:
            return [each for each in found if each[0] <= self._radius], math.inf
        return found, beyond

    def _first_by_measure(self, place: Value, count: int, spent: Container[Value]) -> tuple[list[Found], float]:
        lines = (line for line in self._every_line(place) if line[2] not in spent)
        found = list(islice(by_measure(self._facts, self._table.rules, lines, place, self._radius), count))
        return found, found[-1][0] if len(found) == count else math.inf

    def _every_line(self, place: Value) -> Iterator[Found]:
        given = 0
        while True:
            found, edge = self._inside_the_edge(place, -1, ())
            yield from found[given:]
            if edge == math.inf or edge > (math.inf if self._search.radius is None else self._search.radius):
                return
            given = max(given, len(found))
            self._list_around(place, 2 * given)

    def _inside_the_edge(self, place: Value, count: int, spent: Container[Value]) -> tuple[list[Found], float]:
        lines, order, edge = self._lines.get(place) or self._draw_lines(place)
        found, is_centre = [], place == self._centre
        for at in order:
            if lines[at] >= edge and not is_centre:
                break
            if (thing := self._things[at]) not in spent:
                found.append((lines[at], self._ranks[at], thing, self._points[at]))
                if len(found) == count:
                    return found, lines[at]
        return found, edge

    def _draw_lines(self, place: Value) -> tuple[list[float], list[int], float]:
        lines = list(map(math.dist, repeat(place), self._points))
        order = sorted(range(len(lines)), key=lines.__getitem__)
        self._table.meter.rows += len(lines) // _RANKED_PER_ROW  # type: ignore[union-attr]
        drawn = self._lines[place] = lines, order, self._reach - math.dist(self._centre, place)
        return drawn

    def _list_around(self, place: Value, count: int) -> None:
        count, radius = max(count + 2, self._fewest), math.inf if self._search.radius is None else 2 * self._search.radius + 1
        found = self._table.located(replace(self._search, origin=place, radius=radius, limit=count))
        self._centre, self._reach, self._lines = place, (found[-1][0] if len(found) == count else radius) * _SURELY, {}
        self._fewest = _LISTED
        if found:
            _, self._ranks, self._things, self._points = zip(*sorted(found, key=_BY_RANK), strict=True)
        else:
            self._ranks = self._things = self._points = ()
