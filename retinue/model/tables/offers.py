"""Finding the best offers in a large table, with a look at only a few things.

Things that differ in nothing that a score uses, but where they are, are of one *kind*. If the score does not rise with
distance, the best of a kind is its nearest. So a survey costs a search for each kind that could win.
"""

import contextlib
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from retinue.model.declarations import TableRules
from retinue.model.expr import (
    Arg,
    Column,
    Const,
    Curve,
    Distance,
    Expr,
    Find,
    Get,
    If,
    Junction,
    Op,
    Search,
    joined,
    truth_of,
)
from retinue.model.refs import Part
from retinue.model.tables.finding import plain_search
from retinue.model.tables.table import ThingId, rank_of
from retinue.model.tables.table_view import indexed_columns
from retinue.model.values import Value
from retinue.model.view import NO_FACTS, View

_AWAY, _ZERO = Arg("distance", 0), Const(0)
_KINDS_KEPT = 4096


class Kinds(Part, frozen=True):
    """The values that a table's things have in some columns. It is read and watched, but never stored."""

    columns: tuple[int, ...]

    def found_in(self, whole: Any) -> Value:
        return frozenset([group[1:] for group in whole.table.index(self.columns, True)])


class Sighted(Search, frozen=True, tag="sighted"):
    """A search that also gives where each thing is, and its kind. So one watch sees any of that change."""

    kind_columns: tuple[int, ...] = ()

    def found_in(self, whole: Any) -> Value:
        """Column by column, since many small tuples would be work for the collector."""
        rows = list(map(whole.table.get, things := whole.search(self)))
        columns = (whole.table.layout.position_column, *self.kind_columns)
        return things, *[tuple(map(itemgetter(column), rows)) for column in columns]


class Kind(NamedTuple):
    values: tuple[Value, ...]
    worth: Expr
    """Of the NPC's facts, and of the distance as its one argument."""
    where: tuple[Expr, ...]
    falls: bool
    """Whether it is sure never to rise with distance, where it is above 0."""
    brief: Expr
    """Its worth again, with the values of the market's `common` terms as further arguments."""


class Offer(NamedTuple):
    worth: float
    thing: ThingId
    at: Value
    kind: Kind


class Market:
    """A search by score, taken apart. Its filters that follow a number are part of the score."""

    def __init__(self, find: Find, rules: TableRules, origin: Expr, worth: Expr, where: tuple[Expr, ...]) -> None:
        self.rules, self.origin, self._worth = rules, origin, worth
        self.find = Find(find.table, "all", where, need=find.need)
        self.names = sorted(find.names - {find.table})
        self._fields = sorted({column.field for column in worth.columns}, key=rules.layout.columns.__getitem__)
        self.kinds = Kinds(find.table, tuple([rules.layout.columns[field] for field in self._fields]))
        self._known: dict[tuple[Value, ...], Kind] = {}
        self.common = {term: Arg("common", at) for at, term in enumerate(dict.fromkeys(_common_in(worth)), 1)}
        """The terms that are the same for every kind, such as the needs' curves."""
        filtered = indexed_columns(where, rules.layout)
        searched = tuple(sorted({*self.kinds.columns, *filtered}))
        rules.indexes.update({(self.kinds.columns, True), (searched, True), (filtered, True)})

    def kind(self, values: tuple[Value, ...]) -> Kind:
        if (kind := self._known.get(values)) is None:
            if len(self._known) >= _KINDS_KEPT:
                self._known.clear()
            row = {Column(self.rules.name, f): Const(value) for f, value in zip(self._fields, values, strict=True)}
            worth = self._worth.rewritten(lambda node: row[node] if type(node) is Column else _pruned(node))
            where = tuple([Op("==", pair) for pair in row.items()])
            kind = self._known[values] = Kind(values, worth, where, _falls_where_positive(worth), self._brief(worth))
        return kind

    def _brief(self, expr: Expr) -> Expr:
        if expr in self.common:
            return self.common[expr]
        return expr.with_parts(tuple(map(self._brief, expr.parts))) if expr.parts else expr


def _common_in(expr: Expr) -> Iterator[Expr]:
    if expr.columns or expr.has_args:
        for part in expr.parts:
            yield from _common_in(part)
    elif expr.parts:
        yield expr


def scored_searches_in(terms: list[Expr | None]) -> tuple[Find, ...]:
    """Each `best_score` that moves with an NPC's facts. One of a thing's own fields has an index."""
    finds = [part for term in terms if term is not None for part in term.walk() if type(part) is Find]
    scores = [(find, find.score) for find in finds if find.verb == "score" and find.score is not None]
    return tuple([find for find, score in scores if score.names - {find.table} or not score.is_data])


def as_best_score(score: Expr | None) -> Find | None:
    """A mode's score as one search, with any fixed weight moved inside. None if it is of another form."""
    match score:
        case Find(verb="score"):
            return score
        case Op("*", (Const() as weight, inner)) | Op("*" | "/", (inner, Const() as weight)):
            if _bounds(weight)[0] > 0 and (find := as_best_score(inner)) is not None and find.score is not None:
                return find.but(score=Op(score.name, (find.score, weight)))
    return None


def market_for(find: Find, rules: TableRules, contested: frozenset[str]) -> Market | None:
    """None if it needs code, other tables or more than one distance, so that each thing must be tried."""
    if find.score is None or not find.is_data or find.limit or rules.distance or not find.position:
        return None
    place, origins = Column(find.table, find.position), {find.origin} - {None}

    def away(node: Expr) -> Expr:
        if type(node) is not Distance or place not in node.parts or len(node.columns) > 1:
            return node
        origins.add(node.parts[node.parts[0] == place])
        return _AWAY

    follows = [t for t in find.where if t.names - {find.table} and not indexed_columns((t,), rules.layout)]
    tests = [truth_of(test) for test in follows] + [Op("<=", (_AWAY, find.radius))] * (find.radius is not None)  # type: ignore[arg-type]
    worth = (If((joined(True, tests), find.score, _ZERO)) if tests else find.score).rewritten(away)
    reads_things = any(type(node) is Find or _reads(node, contested) for p in find.parts for node in p.walk())
    fields = {column.field for column in worth.columns}
    if reads_things or len(origins) > 1 or not fields <= {*rules.layout.fields} - {find.position}:
        return None
    origin = next(iter(origins), None)
    origin = Const(rules.default_of(find.position)) if origin is None else origin
    return Market(find, rules, origin, worth, tuple([test for test in find.where if test not in follows]))


def _reads(node: Expr, facts: frozenset[str]) -> bool:
    return type(node) is not Column and (type(node) is Get or not node.parts) and not facts.isdisjoint(node.names)


class Survey:
    """A market as one NPC finds it. It notes no read."""

    def __init__(self, market: Market, facts: View, also: tuple[Expr, ...] = ()) -> None:
        """`also` are more filters, with no facts in them."""
        self.market, self.facts, self._view = market, facts.apart(), facts.table(market.rules.name)
        search = plain_search(self.facts, market.find.but(origin=market.origin), (), market.rules)
        self.search = search and replace(search, where=search.where + also)
        """For things of any kind. None if the NPC is nowhere."""
        self.kinds = list(map(market.kind, self.facts.read(market.kinds))) if search else []
        self.is_sound = search is not None and all(kind.falls for kind in self.kinds)
        self.ceiling: Any = None
        """For whoever sleeps on it to keep."""
        self._common: tuple[Value, ...] | None = None
        with contextlib.suppress(Exception):  # perhaps only where a filter says not to look
            common = tuple([term.evaluate(self.facts) for term in market.common])
            self._common = None if None in common else common

    def worth(self, kind: Kind, away: float) -> float:
        expr, args = (kind.worth, (away,)) if self._common is None else (kind.brief, (away, *self._common))
        if (worth := expr.evaluate(self.facts, args)) != worth:
            raise ValueError("a score cannot be NaN")
        return worth or 0

    def nearest_of(self, kind: Kind, limit: int) -> Search:
        assert self.search is not None
        return replace(self.search, where=kind.where + self.search.where, limit=limit)

    def best(self, count: int) -> list[Offer]:
        """Of those above 0, best first. Ties go to the nearest, and then by id."""
        found: list[tuple[float, float, Any, Offer]] = []
        for most, kind in sorted([(self.worth(kind, 0), kind) for kind in self.kinds], key=lambda pair: -pair[0]):
            if most <= 0 or (len(found) == count and most < -found[-1][0]):
                break
            found = sorted([*found, *self._offers(kind, count)])[:count]
        return [each[-1] for each in found]

    def _offers(self, kind: Kind, count: int) -> Iterator[tuple[float, float, Any, Offer]]:
        for away, _, thing, at in self._view.located(self.nearest_of(kind, count)):
            if (worth := self.worth(kind, away)) > 0:
                yield -worth, away, rank_of(thing), Offer(worth, thing, at, kind)


def _pruned(node: Expr) -> Expr:
    """With the needs left out for which a kind does nothing."""
    if type(node) is not Op:
        return node.simplify(NO_FACTS, frozenset()) if node.parts else node
    zeros = [type(part) is Const and part.bounds({}) == (0, 0) for part in node.parts]
    if node.name == "*" and any(zeros) and not any(map(_may_be_none, node.parts)):
        return _ZERO
    if node.name == "+" and any(zeros) and not (other := node.parts[zeros[0]]).is_entry:
        return other
    return node.simplify(NO_FACTS, frozenset())


def _may_be_none(expr: Expr) -> bool:
    return any(found.default is None or not found.typed for found in expr.declarations())


def _falls_where_positive(worth: Expr) -> bool:
    """A need with no range may be of either sign, but only one of those matters."""
    match worth:
        case If((test, then, Const(0))) if _trend(test) in (0, -1):
            return _falls_where_positive(then)
        case Op("/", (a, b)) if _bounds(b)[0] > 0 and _trend(b) in (0, 1):
            return _falls_where_positive(a)
        case Op("*", (a, b)):
            for factor, other in ((a, b), (b, a)):
                if _bounds(factor)[0] >= 0 and _trend(factor) in (0, -1) and _falls_where_positive(other):
                    return True
        case Op("-", (a, b)) if _bounds(b)[0] >= 0 and _trend(b) in (0, 1) and _falls_where_positive(a):
            return True
        case Op("max", parts):
            return all(map(_falls_where_positive, parts))
    return _trend(worth) in (0, -1)


def _trend(expr: Expr) -> int | None:
    """As the distance grows: 0 if it stays, 1 if it never falls, -1 if it never rises, and otherwise None."""
    if not expr.has_args or expr == _AWAY:
        return int(expr.has_args)
    signs: tuple[int | None, ...]
    match expr:
        case Curve():
            signs = (expr.shape.trend,)
        case Junction():
            signs = (1,) * len(expr.parts)
        case Op("+" | "min" | "max"):
            signs = 1, 1
        case Op("-" | ">" | ">="):
            signs = 1, -1
        case Op("<" | "<="):
            signs = -1, 1
        case Op("*", (a, b)):
            signs = _sign(b), _sign(a)
        case Op("/", (a, b)) if _bounds(b)[0] > 0:
            signs = 1, (sign := _sign(a)) and -sign
        case _:
            return None
    moving = [(sign, _trend(part)) for sign, part in zip(signs, expr.parts, strict=True) if part.has_args]
    trends = {sign and trend and sign * trend for sign, trend in moving}
    return trends.pop() if len(trends) == 1 else None


def _sign(expr: Expr) -> int | None:
    low, high = _bounds(expr)
    return 1 if low >= 0 else -1 if high <= 0 else None


def _bounds(expr: Expr) -> tuple[float, float]:
    """The game may report a number outside its range, so that is no guide."""
    return expr.given((Distance((_ZERO, _ZERO)),)).bounds({})
