"""A round's side of pacing: latches, a mode's least time, and sharing and ending cooldowns."""

import contextlib
from collections.abc import Iterable

from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.claims import Resource
from retinue.model.pacing import Cooling
from retinue.model.refs import Key
from retinue.state.entries.claims import Claimed, Released
from retinue.state.entries.modes import Wrote
from retinue.state.mind import Holding, Reservation
from retinue.state.store import scope_of, scopes_in_reach


def follow_latches(round: Round) -> None:
    facts = round.facts
    for name, latch in round.chart.latches.items():
        is_on = was_on = facts.untracked[name]
        with contextlib.suppress(Exception):  # it is reported where the latch is used
            is_on = bool(was_on or facts.answer(latch.start)) and not facts.answer(latch.stop)
        if is_on != was_on:
            round.emit(Wrote(name, is_on))


def is_held(round: Round, node: Node) -> bool:
    """Whether it is active, and has yet to have its least time."""
    active = round.mind.active.get(node.path) if node.mode.at_least else None
    return active is not None and not round.has_reached(active.since + node.mode.at_least)


def has_cooled(round: Round, node: Node) -> bool:
    if (cooling := node.cooling) is None:
        return True
    if not round.facts.answer(cooling.is_over):
        return False
    if cooling.place is None or not round.facts.answer(cooling.place.free):
        return cooling.place is None
    if round.sees_grants or node.path in round.mind.active:
        return True
    # Another may have taken it in this very tick. The rest of the round must see no more for this question's being
    # asked, as an NPC that keeps its selection does not ask it.
    latest = round.actor.environment.shared.view(round.mind, round.chart.shared)
    facts = round.facts.over({**round.facts.untracked, **latest}, round.facts.seen)
    return bool(cooling.place.free.evaluate(facts))


def take_turn(round: Round, node: Node) -> None:
    """On entering a mode whose cooldown is shared. One that is ordered goes ahead even if another has the turn."""
    if node.cooling is not None and node.cooling.place is not None:
        place = place_of(round, node.cooling.place)
        if not round.actor.environment.reservations.refused(round.mind, node.path, [place]):
            _hold(round, node.path, place)


def place_of(round: Round, turn: Resource) -> Reservation:
    return Reservation(scope_of(turn.taken.declaration, round.mind), Key(turn.taken.name, turn.name), capacity=1)


def coolings_among(round: Round, claims: Iterable[Reservation]) -> list[Cooling]:
    return [round.chart.turns[claim.ref.fact] for claim in claims if claim.ref.fact in round.chart.turns]


def review_turns(round: Round) -> None:
    """Before claims are let go. A turn is held on through its cooldown, apart from any plan."""
    for holding in round.mind.holdings:
        for claim in holding.claims:
            cooling = round.chart.turns.get(claim.ref.fact)
            if holding.is_a_turn and not (cooling and _is_wanted(round, holding, claim, cooling)):
                round.emit(Released(holding.mode, holding.tree))
            elif cooling and not holding.is_a_turn and _is_wanted(round, holding, claim, cooling):
                _hold(round, holding.mode, claim)


def _is_wanted(round: Round, holding: Holding, claim: Reservation, cooling: Cooling) -> bool:
    mind = round.mind
    if mind.leaving is not None or claim.scope not in scopes_in_reach(mind):
        return False
    is_in_use = holding.mode in mind.active and getattr(round.chart.nodes.get(holding.mode), "cooling", 0) is cooling
    return is_in_use or bool(round.facts.answer(cooling.keeps_place))


def _hold(round: Round, path: str, place: Reservation) -> None:
    turns = [holding for holding in round.mind.holdings if holding.is_a_turn]
    if not any(holding.claims[0].spot == place.spot for holding in turns):
        round.emit(Claimed(path, min([holding.tree for holding in turns], default=0) - 1, (place,)))
