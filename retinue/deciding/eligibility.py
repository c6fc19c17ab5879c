"""Whether a mode may be active, and which of several siblings should be.

A mode that had no plan interrupts nothing until it has one. It asks from outside, and brings the answer in.
"""

import contextlib
from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from typing import Any

from msgspec.structs import replace

from retinue.deciding.bidding import as_it_would_draw, guard_with_stand_ins, survey_for, was_surveyed
from retinue.deciding.drawing import draw_for
from retinue.deciding.failures import fail, fail_on_error, is_paused, is_shut
from retinue.deciding.guards import Bid, Contest, as_score, score_on
from retinue.deciding.offering import is_between_errands, must_see_it_through
from retinue.deciding.pacing import has_cooled, is_held
from retinue.deciding.plans import ask, usable_form
from retinue.deciding.round import Round
from retinue.deciding.shared import usage_of
from retinue.machines.nodes import Node
from retinue.model.conditions import first_unmet
from retinue.model.expr import Call, Condition, Const, Expr, Search
from retinue.model.lots import draw, entrants
from retinue.model.reads import read, reads_by_value
from retinue.model.view import View
from retinue.state.entries.modes import Chose, Overruled
from retinue.state.entries.plans import Found
from retinue.state.mind import Arrival, Drawn, ModeInstance


def choose(round: Round, siblings: list[Node], current: Node | None) -> Node | None:
    """The first eligible sibling. Neighbours that have scores share one rank, which goes to the best of them.

    One that has met its goal, and has no `when`, gives way to a lower one that has work.
    """
    if round.mind.order is not None and (above := [node for node in siblings if _overrides_order(round, node)]):
        siblings = above
    elif round.mind.order is not None:
        for node in siblings:
            if is_ordered(round, node):
                return node
    if current in siblings and current and round.mind.active[current.path].overruled and is_eligible(round, current):
        siblings = _not_overruled(round, siblings, current)
    best = other = _best_of(round, siblings)
    while other is not None and other.may_give_way and has_met_its_goals(round, other) and not is_held(round, other):
        other = _best_of(round, siblings := [node for node in siblings if node is not other])
    return other if other is not None and other.has_work else best


def has_met_its_goals(round: Round, node: Node) -> bool:
    if node.mode.goal:
        return all_hold(round, node, node.mode.goal) and not (node.roles and must_see_it_through(round.mind, node.path))
    return all(
        has_met_its_goals(round, child) if child.may_give_way else not is_eligible(round, child)
        for child in node.children
    )


def _best_of(round: Round, siblings: list[Node]) -> Node | None:
    rivals: list[Node] = []
    for node in siblings:
        if not node.is_scored:
            if rivals and (best := (_by_lot if rivals[0].lot else _highest)(round, rivals)):
                return best
            if is_eligible(round, node):
                return node
            rivals = []
        elif is_eligible(round, node) if node.children else _may_be_chosen(round, node):
            rivals.append(node)
    return (_by_lot if rivals[0].lot else _highest)(round, rivals) if rivals else None


def _by_lot(round: Round, rivals: list[Node]) -> Node | None:
    """There is a draw when none of them is at work. One that is stays until it is outbid."""
    mind, lot = round.mind, rivals[0].lot
    before, open_to = mind.draws.get(_group_of(rivals[0])), rivals
    if current := next((node for node in rivals if node.path in mind.active), None):
        is_done = round.has_done_its_work(current)
        is_due = is_done and (before is None or before.decision != _decisions(round)) and not is_held(round, current)
        # Or two modes that have nothing to do could trade places without end.
        if not (is_due and round.has_reached(mind.active[current.path].since + 1)) and _highest(round, [current]):
            return _highest(round, rivals)
        open_to = [node for node in rivals if node is not current or _goes_on(round, node)]
    open_to = [node for node in open_to if not (node.may_give_way and has_met_its_goals(round, node))]
    scored = [(score_of(round, node), node.path) for node in open_to]
    if lot is None or not (among := entrants(lot, scored, before and before.last)):
        return (open_to and _highest(round, open_to)) or _highest(round, rivals)
    chance = round.actor.stream(f"{rivals[0].path}/{mind.modes_entered}/{_decisions(round)}")
    drawn = round.chart.nodes[draw(among, chance)]
    if drawn is current:
        settle_on(round, drawn)
    round.wake_at(round.tick + 1)  # to set guards on how it has turned out
    return drawn


def settle_on(round: Round, node: Node) -> None:
    """It bids as much as the best of its rivals did, or the draw would be undone at once."""
    rivals = [other for other in node.siblings if other.lot and (other is node or admits(round, other))]
    scores = tuple([(score_of(round, other), other.path) for other in rivals])
    round.emit(Chose(_group_of(node), Drawn(_decisions(round), node.path, scores)))


def _group_of(node: Node) -> str:
    return f"{node.path.rpartition('/')[0]}/"


def _decisions(round: Round) -> str:
    return str(sum(round.mind.decisions.values()))


def _goes_on(round: Round, node: Node) -> bool:
    """Whether a mode that is done would start again if it stayed."""
    return any(
        node in (inner := round.chart.nodes[path]).lineage and inner.mode.loop and active.reads is None
        for path, active in round.mind.active.items()
    )


def _highest(round: Round, rivals: list[Node]) -> Node | None:
    """None unless a score is above 0. The NPC sleeps for as long as the answer would be the same."""
    if round.chart.has_special_bids:
        if held := next((node for node in rivals if is_held(round, node)), None):
            return held
        if any(node.market for node in rivals):
            return _highest_with_offers(round, rivals)
    bids, scores, active = [], [], round.mind.active
    for node in rivals:
        scores.append(score := score_of(round, node))
        scoring: Any = node.mode.scoring if node.has_plain_score else Const(score)
        bids.append(_committed(round, node, scoring) if node.path in active else Bid(node.path, scoring))
    contest = Contest(tuple(bids))
    winner = round.facts.guards[contest] = contest.winner(contest.offers(scores))
    return None if winner is None else rivals[winner]


def _highest_with_offers(round: Round, rivals: list[Node]) -> Node | None:
    """A mode that is on an errand needs no look at its table while the score that it won with is enough."""
    active, unknown = round.mind.active, Const(0)
    bids = [_committed(round, node, unknown) if node.path in active else Bid(node.path, unknown) for node in rivals]
    scores = [0.0] * len(rivals)
    for at, node in sorted(enumerate(rivals), key=lambda pair: pair[1].path in active):
        if not (node.market and bids[at].least * bids[at].factor > max(scores)):
            scores[at] = score_of(round, node)
            scoring = node.mode.scoring if node.has_plain_score or was_surveyed(round, node) else Const(scores[at])
            bids[at] = replace(bids[at], score=scoring)
    winner = Contest.winner(offers := Contest(tuple(bids)).offers(scores))
    guard_with_stand_ins(round, rivals, bids, offers)
    return None if winner is None else rivals[winner]


def commit_to(round: Round, node: Node) -> None:
    """It has been entered, so the commitment is now its own in the contests that it won."""
    guards = round.facts.guards
    for contest, winner in list(guards.items()):
        if type(contest) is Contest and winner is not None and contest.bids[winner].path == node.path:
            bids = [Bid(bid.path, bid.score) for bid in contest.bids]
            bids[winner] = _committed(round, node, bids[winner].score)
            del guards[contest]
            guards[Contest(tuple(bids))] = winner


def _not_overruled(round: Round, siblings: list[Node], current: Node) -> list[Node]:
    """A sibling that was passed over gets its priority back once it has stopped being eligible."""
    overruled = round.mind.active[current.path].overruled
    standing = eligible_among(round, [node for node in siblings if node.path in overruled])
    if standing != overruled:
        round.emit(Overruled(current.path, standing))
    return [node for node in siblings if node.path not in standing]


def is_ordered(round: Round, node: Node) -> bool:
    return round.mind.order is not None and f"{round.mind.order}/".startswith(f"{node.path}/")


def outranks_order(round: Round, node: Node) -> bool:
    """Whether it, or a mode inside it, ranks above the order."""
    last = round.chart.nodes.get(round.mind.order_below)
    if last is None or is_ordered(round, node) or node.path.startswith(f"{round.mind.order}/"):
        return False
    return node.position <= last.position or last in node.lineage


def _overrides_order(round: Round, node: Node) -> bool:
    if not outranks_order(round, node) or not is_eligible(round, node):
        return False
    return not node.children or any(_overrides_order(round, child) for child in node.children)


def is_eligible(round: Round, node: Node) -> bool:
    if not _may_be_chosen(round, node) or (node.is_scored and not _highest(round, [node])):
        return False
    return not node.children or has_eligible_child(round, node)


def _may_be_chosen(round: Round, node: Node) -> bool:
    """Whatever its score and its children."""
    mind, path = round.mind, node.path
    if (node.mode.manual and path not in mind.active and path not in mind.bookmarks) or not admits(round, node):
        return False
    if node.cooling and node.mode.goal and path not in mind.active and all_hold(round, node, node.mode.goal):
        return False  # it would only spend its cooldown
    return not (path in mind.planless and mind.planless[path].query and path not in round.plannable)


def has_eligible_child(round: Round, node: Node) -> bool:
    return any(is_eligible(round, child) for child in node.children)


def eligible_among(round: Round, nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple([node.path for node in nodes if is_eligible(round, node)])


def admits(round: Round, node: Node) -> bool:
    if round.mind.failures and is_shut(round.mind, node.path):
        return False
    if node.is_paced:
        return is_held(round, node) or (all_hold(round, node, node.mode.when) and has_cooled(round, node))
    return not node.mode.when or all_hold(round, node, node.mode.when)


def has_room(round: Round, node: Node) -> bool:
    """The last check before anything is left for `node`: room for the plan context that entering it would need."""
    if round.room.contexts >= 1 or usage_of(round.mind).contexts:
        return True
    if node.mode.works:
        if not is_paused(round.mind, node.path):
            fail(round, node, "there is no room for its plan context", shut=True)
        return node.mode.safe  # a safe mode is entered all the same, and its steps wait
    for region in node.regions:
        if (child := choose(round, region, None)) is not None and not has_room(round, child):
            return False
    return True


def score_of(round: Round, node: Node, is_watched: bool = False) -> float:
    """Unless it `is_watched`, a change in it wakes the NPC only through a contest."""
    if (scoring := node.mode.scoring) is None:
        return 0.0
    try:
        if node.has_plain_score and not is_watched:
            return score_on(scoring, round.facts)
        if node.market and not is_watched and (surveyed := survey_for(round, node)):
            return float(surveyed[1].worth if surveyed[1] else 0)
        score = as_it_would_draw(round, node, scoring).evaluate(round.facts)
        return 0.0 if score is None and type(scoring) is not Call else as_score(score)
    except Exception as error:
        _contain(round, node, "its score", error, scoring.evaluate)
        return 0.0


def _committed(round: Round, node: Node, scoring: Expr) -> Bid:
    """An active mode's score is raised by the commitment until it has finished its work.

    An errand often lowers the need that it began, so until it is done it bids at least the score that it won with.
    """
    if round.chart.joining and is_between_errands(round, node):
        return Bid(node.path, scoring)
    work = round.work_inside(node)
    drawn = node.lot and round.mind.draws.get(_group_of(node))
    if drawn and drawn.last == node.path and not (work and all(work) and drawn.decision != _decisions(round)):
        best, own = max(drawn.among)[0], next(score for score, path in drawn.among if path == node.path)
        if work:
            return Bid(node.path, scoring, best, 1 + node.mode.commitment)
        return Bid(node.path, scoring, 0, (1 + node.mode.commitment) * (best / own if 0 < own < best < inf else 1))
    if work and all(work):
        return Bid(node.path, scoring)
    return Bid(node.path, scoring, round.mind.active[node.path].score if work else 0, 1 + node.mode.commitment)


def all_hold(round: Round, node: Node, conditions: Iterable[Condition]) -> bool:
    try:
        return first_unmet(conditions, round.facts) is None
    except Exception as error:
        _contain(round, node, "a condition", error, partial(first_unmet, conditions))
        return False


def _contain(round: Round, node: Node, what: str, error: Exception, evaluate: Callable[[View], object]) -> None:
    """Code that raises shuts its mode's gate, until what it read changes or the cooldown ends."""
    probe = round.facts.apart()
    with contextlib.suppress(Exception):
        evaluate(probe)
    round.fault(node.path, what, error)
    searches = [ref for ref in probe.seen if isinstance(ref, Search)]  # one of them may be what raised
    reads = reads_by_value([ref for ref in probe.seen if ref not in searches], round.facts, round.chart.facts)
    reads += [read(search, None).renewed(round.facts) for search in searches]
    fail(round, node, f"{what} raised {type(error).__name__}", reads, shut=True, is_unsure=True)


def ask_first(round: Round, chosen: Node, current: Node) -> bool:
    """Whether a mode that choosing this one would enter has now asked for a plan, and so is not eligible for now."""
    if is_ordered(round, chosen) or (node := _first_planless(round, chosen)) is None:
        return False
    is_only_for_drift = node.path in round.mind.failures and round.mind.failures[node.path].owed > round.tick
    if not (is_only_for_drift or _is_busy(round, current)):
        return False
    draw_for(round, node, round.mind.planless[node.path])
    ask(round, node, round.mind.planless[node.path])
    return True


def review_planless(round: Round) -> None:
    for path, context in list(round.mind.planless.items()):
        if path not in round.plannable and (arrival := round.arrival_for(context)):
            node = round.chart.nodes[path]
            try:
                _judge_outside(round, node, context, arrival)
            except Exception as error:
                fail_on_error(round, node, error)


def _judge_outside(round: Round, node: Node, context: ModeInstance, arrival: Arrival) -> None:
    if not node.mode.goal or first_unmet(node.mode.goal, round.facts) is not None:
        if (usable := usable_form(round, node, context, round.consume(arrival))) is None:
            return
        round.arrivals += (replace(arrival, candidate=usable[0]),)
    round.plannable += (node.path,)
    round.emit(Found(node.path))


def _first_planless(round: Round, node: Node) -> Node | None:
    if node.path in round.mind.planless:
        return None if node.path in round.plannable or node.solver is None else node
    children = filter(None, (choose(round, region, None) for region in node.regions))
    return next(filter(None, (_first_planless(round, child) for child in children)), None)


def _is_busy(round: Round, node: Node) -> bool:
    """Whether leaving it would lose anything."""
    work = round.work_inside(node)
    return (not all(work) if work else not node.mode.safe) and (is_ordered(round, node) or is_eligible(round, node))
