"""Letting an NPC sleep on a mode's `best_score`, which moves with its needs, with each pace and with the table.

A contest needs only who wins. So the score is stood in for by terms on the NPC's own facts, which bands can follow. A
winner's is the worth of its best thing, which is a floor. A loser's is a ceiling: the most that any kind is worth, by
how far off the nearest of that kind is. Only the rows behind these are watched.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import astuple, replace

from retinue.deciding.ceilings import Ceiling
from retinue.deciding.guards import Bid, Contest
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.expr import Const, Distance, Expr, Find, If, Op, Search
from retinue.model.refs import Field, Free
from retinue.model.tables.finding import other_than
from retinue.model.tables.offers import Kind, Offer, Sighted, Survey
from retinue.model.values import Value

_AROUND = 20
_HALVINGS = 10
_SURELY = 1 - 1e-9


def survey_for(round: Round, node: Node) -> tuple[Survey, Offer | None] | None:
    """With its best offer. None if each thing must be tried. A round asks often, so it keeps them."""
    if (market := node.market) is None:
        return None
    values, view = round.facts.untracked, round.facts.table(market.rules.name)
    also = _passed_over(round, node, market.rules.name)
    key = view.table, view.held, [values[name] for name in market.names], also
    kept = round.surveys = round.surveys or {}
    if node not in kept or kept[node][0] != key:
        kept[node] = None, None
        surveyed = _surveyed(Survey(market, round.facts, also))
        if also and surveyed and surveyed[1] is None:  # it would draw what it avoids, until any other thing scores
            surveyed = _surveyed(Survey(market, round.facts))
            surveyed = None if surveyed and surveyed[1] else surveyed
        kept[node] = key, surveyed
    return kept[node][1]  # type: ignore[no-any-return]


def _surveyed(survey: Survey) -> tuple[Survey, Offer | None] | None:
    return (survey, next(iter(survey.best(1)), None)) if survey.is_sound else None


def as_it_would_draw(round: Round, node: Node, scoring: Expr) -> Expr:
    """The score, with each `best_score` on the things that it does not avoid, unless none of those scores."""

    def narrowed(part: Expr) -> Expr:
        if type(part) is not Find or part.verb != "score" or not (also := _passed_over(round, node, part.table)):
            return part
        others = part.but(where=part.where + also)
        return If((Op(">", (others, Const(0))), others, part))

    return scoring.rewritten(narrowed) if round.mind.avoided else scoring


def _passed_over(round: Round, node: Node, table: str) -> tuple[Expr, ...]:
    """Filters for what its draws from that table avoid. The NPC wakes when that ends."""
    if not (round.mind.avoided and _draws_from(node, table)):
        return ()
    things = [(thing, each.until) for each in round.mind.avoided for source, thing in each.things if source == table]
    return other_than(table, tuple([thing for thing, until in things if not round.has_reached(until)]))


def _draws_from(node: Node, table: str) -> bool:
    return any(each.find.table == table for each in node.draws) or any(_draws_from(c, table) for c in node.children)


def was_surveyed(round: Round, node: Node) -> bool:
    """Whether its score, which has just been asked for, came from a survey. One that raised has left none."""
    return round.surveys is not None and node in round.surveys and round.surveys[node][1] is not None


def guard_with_stand_ins(round: Round, rivals: list[Node], bids: list[Bid], offers: list[float]) -> None:
    winner = Contest.winner(offers)
    for at, (node, bid) in enumerate(zip(rivals, bids, strict=True)):
        if bid.score is node.mode.scoring and (surveyed := survey_for(round, node)):
            _watch_filters(round, surveyed[0])
            line = max(offers) / bid.factor
            score = _floor(round, *surveyed) if at == winner else _ceiling(round, node, surveyed[0], line)
            if at != winner and surveyed[1] and _passed_over(round, node, surveyed[0].market.rules.name):
                round.facts.answer(Op(">", (_floor(round, *surveyed), Const(0))))  # or what it avoids counts again
            bids[at] = replace(bid, score=score)
    if winner is not None:
        round.actor.stood.pop(rivals[winner].path, None)
    round.facts.guards[Contest(tuple(bids))] = winner


def _floor(round: Round, survey: Survey, offer: Offer | None) -> Expr:
    if offer is None:
        return Const(0)
    market, search = survey.market, survey.nearest_of(offer.kind, 1)
    for field in {market.rules.layout.position or "", *[column.field for column in search.columns]}:
        round.facts.read(Field(search.fact, offer.thing, field))
    if search.need is not None:
        round.facts.read(Free(search.fact, offer.thing, search.need.field))
    return offer.kind.worth.given((Distance((market.origin, Const(offer.at))),))


def _ceiling(round: Round, node: Node, survey: Survey, line: float) -> Ceiling:
    """One selection may hold several contests. What is below one line is below any higher one."""
    guards = round.facts.guards
    kept: _KeptCeiling | None = survey.ceiling
    if kept is None or kept.guards is not guards or line < kept.line:
        kept = survey.ceiling = _KeptCeiling(guards, line, _new_ceiling(round, node, survey, line))
    return kept.ceiling


class _KeptCeiling(NamedTuple):
    guards: object
    line: float
    ceiling: Ceiling


def _new_ceiling(round: Round, node: Node, survey: Survey, line: float) -> Ceiling:
    assert survey.search is not None
    market, origin, leash = survey.market, survey.search.origin, 0.0
    round.facts.read(market.kinds)
    if not line and all(survey.worth(kind, 0) <= 0 for kind in survey.kinds):  # it would not matter how near they were
        return Ceiling.of([(kind.worth, 0) for kind in survey.kinds])
    gaps = [(kind, gap) for kind, gap in _gaps(round, survey, line) if gap < math.inf]
    if round.actor.stood.get(node.path, origin) != origin:
        leash = _leash(survey, gaps, line)
    round.actor.stood[node.path] = origin
    round.facts.answer(Op("<=", (Distance((market.origin, Const(origin))), Const(leash * _SURELY))))
    return Ceiling.of([(kind.worth, max(gap - leash, 0) * (_SURELY if leash else 1)) for kind, gap in gaps])


def _watch_filters(round: Round, survey: Survey) -> None:
    """They compare fields with facts that seldom change, such as an owner's name."""
    round.facts.seen |= dict.fromkeys(survey.market.find.names - {survey.market.rules.name})


def _gaps(round: Round, survey: Survey, line: float) -> Iterator[tuple[Kind, float]]:
    """For each kind, no thing that the NPC could have is nearer than this.

    One look at what is around settles most kinds. Claims come and go, so they count only where they must.
    """
    assert survey.search is not None
    around = replace(survey.search, need=None, limit=_AROUND)
    sighted = _sight(round, survey, around)
    nearest = dict(reversed(sighted))
    for kind in survey.kinds:
        gap = nearest.get(kind.values, sighted[-1][1] if len(sighted) == _AROUND else math.inf)
        if gap < math.inf and 0 < survey.worth(kind, gap) >= line:
            gap = next((away for _, away in _sight(round, survey, survey.nearest_of(kind, 1))), math.inf)
        yield kind, gap


def _sight(round: Round, survey: Survey, search: Search) -> list[tuple[Value, float]]:
    """The kinds of the things that it finds, and how far away they are."""
    sighted = Sighted(*astuple(search), survey.market.kinds.columns)  # type: ignore[call-arg]
    _, *columns = round.facts.read(sighted)
    return [(row[1:], math.dist(search.origin, row[0])) for row in zip(*columns, strict=True)]


def _leash(survey: Survey, gaps: list[tuple[Kind, float]], line: float) -> float:
    """How far an NPC that is walking may go. It leaves as much room again to its needs."""
    leash = max([gap for _, gap in gaps], default=math.inf)
    for _ in range(_HALVINGS):
        if all((worth := survey.worth(kind, max(gap - 2 * leash, 0))) < line or worth <= 0 for kind, gap in gaps):
            return leash
        leash /= 2
    return 0
