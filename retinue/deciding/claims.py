"""A round's side of claims: taking them with a plan, letting them go, losing them, and waiting in line."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from retinue.deciding.interruptions import has_shown
from retinue.deciding.pacing import review_turns
from retinue.deciding.round import Round
from retinue.deciding.shared import held_beside, without
from retinue.machines.nodes import Node
from retinue.machines.transitions import LOST
from retinue.model.claims import StepClaim
from retinue.model.commands import Outcome
from retinue.model.declarations import Declaration
from retinue.model.expr import Column, Const, Op, Search
from retinue.model.reads import Read
from retinue.model.refs import Free, Key, fact_of, keys_of, thing_in_words
from retinue.model.view import View
from retinue.planners.results import Plan, claims_in_plan
from retinue.state.entries.claims import Claimed, Queued, Released, Unleased
from retinue.state.entries.plans import Dropped
from retinue.state.mind import EXECUTING, Gone, Holding, Mind, ModeInstance, OpenCommand, Reservation
from retinue.state.reservations import Claims
from retinue.state.store import scope_of, scopes_in_reach


class PlanClaims(NamedTuple):
    passing: Claims = ()
    """Those that go with the plan."""
    lasting: Claims = ()
    """Those that are held until the mode is left."""


def claims_in(round: Round, node: Node, plan: Plan) -> PlanClaims:
    found: tuple[list[Reservation], ...] = [], []
    places: set[tuple[bool, Key]] = set()
    for claim in claims_in_plan(plan, node.mode.actions):
        if isinstance(ref := claim.ref, Key):
            if (claim.lasting, ref) in places:  # one place serves all the steps
                continue
            places.add((claim.lasting, ref))
        found[claim.lasting].append(reservation_of(claim, round.chart.facts, round.mind))
    return PlanClaims(*map(tuple, found))


def reservation_of(claim: StepClaim, declared: Mapping[str, Declaration], mind: Mind) -> Reservation:
    if isinstance(claim.ref, Key):
        return _place(claim.ref, declared, mind)
    return Reservation(scope_of(declared[claim.ref.fact], mind), claim.ref, claim.amount, claim.step, claim.reusable)


def _place(ref: Key, declared: Mapping[str, Declaration], mind: Mind) -> Reservation:
    return Reservation(scope_of(declared[ref.fact], mind), ref, capacity=declared[ref.fact].places)


def take(round: Round, node: Node, tree: int, claims: PlanClaims) -> None:
    """A mode's new lasting claims replace its old ones, as when it moves to other cover."""
    if claims.passing:
        round.emit(Claimed(node.path, tree, claims.passing))
    if claims.lasting:
        for old in round.mind.holdings:
            if old.mode == node.path and old.lasts_for:
                round.emit(Released(old.mode, old.tree, lasting=True))
        round.emit(Claimed(node.path, tree, claims.lasting, lasting=True))


def refused_among(round: Round, node: Node, claims: PlanClaims) -> Claims:
    """Those that are taken, even by an earlier round of this tick, or that are owed to others."""
    wanted, environment = claims.passing + claims.lasting, round.actor.environment
    refused = environment.reservations.refused(round.mind, node.path, wanted, _beside(round, node))
    if refused or any(_looks_otherwise(round, claim) for claim in wanted):
        see_grants(round)
    return refused


def _looks_otherwise(round: Round, claim: Reservation) -> bool:
    """Whether the round's view of it is out of date. What was just let go must not look taken to its taker."""
    seen = round.facts.untracked[claim.ref.fact]
    if isinstance(claim.ref, Key):
        return claim.ref.key in seen
    return round.actor.environment.store.row(claim.spot[:2], claim.thing) is not seen.table.get(claim.thing)


def see_grants(round: Round) -> None:
    """From here on, the round sees what the earlier rounds of this tick have taken."""
    anew, round.sees_grants = not round.sees_grants, True
    round.refresh_facts(anew)


def left_for(round: Round, node: Node, refused: Claims = ()) -> View:
    """The facts, less what the NPC's other regions will use and the things that the mode was refused."""
    values = round.facts.untracked
    if round.mind.holdings and (beside := _beside(round, node)):
        values = without(values, beside, node.uses_things_up)
    if refused and (things := [c for c in refused if not c.capacity and round.facts.apart().read(c.ref) is True]):
        values = without(values, things, uses_up=True)
    return round.facts if values is round.facts.untracked else round.facts.over(values, round.facts.seen)


def wait_for(round: Round, path: str, requests: Iterable[Reservation], needs: int = 0) -> None:
    """Stand in these lines, with the turn that the mode has. With none, leave them all."""
    wait, requests = round.mind.waits.get(path), tuple(dict.fromkeys(requests))
    if (requests, needs, False) != ((wait.requests, wait.needs, wait.served) if wait else ((), 0, False)):
        round.emit(Queued(path, wait.since if wait else round.tick, requests, needs))


def wait_for_more(round: Round, path: str, places: Claims, at_least: int, searches: Claims = ()) -> None:
    """A planner lacks at least so many of these places, beside those that are free for it already."""
    if places:
        awaited = [old for old in round.mind.waits[path].requests if old.capacity] if path in round.mind.waits else []
        at_least += len(awaited) - len(_taken_among(round, awaited))
        places = tuple({place.spot: place for place in (*awaited, *places)}.values())
    wait_for(round, path, places + searches, at_least if at_least < len(places) else 0)


def wait_for_steps(round: Round, path: str, plan: Plan, claims: PlanClaims, refused: Claims) -> None:
    """`do=` steps wait for what they name, and for any thing that their hook has looked for."""
    wait = round.mind.waits.get(path)
    spots = {request.spot for request in (*refused, *(wait.requests if wait else ()))}
    named = [claim for claim in (*claims.passing, *claims.lasting) if claim.spot in spots]
    if searches := searches_in(round, plan.reads or ()):
        named = [claim for claim in named if claim.spot[2] is not None]
    wait_for(round, path, (*named, *searches))


def has_turn(round: Round, node: Node) -> bool:
    """Whether a mode that is blocked has lost its place in line, been offered a thing, or can now have them all."""
    if (wait := round.mind.waits.get(node.path)) is None or wait.served:
        return True
    reservations, held = round.actor.environment.reservations, {claim.spot for claim in round.mind.claims()}
    named = tuple([request for request in wait.requests if not isinstance(request.ref, Search)])
    if not named or not all(
        (r.capacity and r.spot in held) or reservations.is_kept_in_full(round.mind.instance, node.path, r)
        for r in named
    ):
        return False
    return not reservations.refused(round.mind, node.path, named, _beside(round, node))


def searches_in(round: Round, reads: Iterable[Read]) -> Claims:
    """Requests for what these reads have looked for, where that is things that are free."""
    requests = []
    for read in reads:
        if isinstance(search := read.ref, Search) and search.need is not None and search.fact in round.chart.facts:
            origin = None if search.radius is None else search.origin
            counting = replace(search, counts=True, origin=origin, score=None, limit=None)
            scope = scope_of(round.chart.facts[search.fact], round.mind)
            requests.append(Reservation(scope, counting, search.need.amount))
    return tuple(requests)


def stacks_for(round: Round, searches: Claims) -> Claims:
    """A stack that would have enough, but for others' claims. With no room kept there, they could overtake for ever."""
    facts = round.facts.apart()
    for request in searches:
        if isinstance(search := request.ref, Search) and request.field and not facts.read(search):
            enough = Op(">=", (Column(search.fact, request.field), Const(request.amount)))
            found = facts.read(replace(search, counts=False, where=(*search.where, enough), limit=1, need=None))
            if found:
                return (replace(request, ref=Free(search.fact, found[0], request.field)),)
    return ()


def blocking_places(round: Round, reads: Iterable[Read]) -> Claims:
    """The taken places among what a failure depended on."""
    places = []
    for ref in (ref for read in reads for ref in read.refs if round.chart.facts[fact_of(ref)].places):
        keys = keys_of(ref)[:1] or sorted(round.facts.read(fact_of(ref)), key=repr)
        places += [_place(Key(fact_of(ref), key), round.chart.facts, round.mind) for key in keys]
    return _taken_among(round, places)


def let_go(round: Round) -> None:
    """Release the claims that are no longer needed, and leave the lines that no mode needs."""
    mind = round.mind
    is_stopped = mind.suspended is not None or mind.leaving is not None
    if round.chart.turns:
        review_turns(round)
    for holding in mind.holdings:
        if round.chart.turns and holding.is_a_turn:
            continue
        if mind.seats and (seat := mind.seats.get(holding.mode)) and seat.tree == holding.tree:
            continue
        active = mind.active.get(holding.mode)
        running = active is not None and active.phase is EXECUTING and active.tree == holding.tree
        lasts = active is not None and active.instance == holding.lasts_for and not is_stopped
        if not (running or lasts):
            if not any(c.is_unwanted and _is_under(c, holding) for c in mind.commands.values()):
                round.emit(Released(holding.mode, holding.tree, bool(holding.lasts_for)))
        elif active is not None and not holding.lasts_for and (spent := _spent(holding, active.index)):
            round.emit(Unleased(holding.tree, spent, "its step is done"))
    for path, wait in list(mind.waits.items()):
        failures = mind.failures.get(path)
        is_asking = path in mind.planless and mind.planless[path].query and path not in round.plannable
        wanted = path in mind.active or is_asking or (failures is not None and failures.shut_until is not None)
        if is_stopped or not (wanted and {request.scope for request in wait.requests} <= {*scopes_in_reach(mind)}):
            wait_for(round, path, ())


def _is_under(given: OpenCommand, holding: Holding) -> bool:
    """A team's claims are held by the mode around that of the role."""
    return holding.mode == given.mode or (given.part is not None and holding.mode == given.mode.rpartition("/")[0])


def _spent(holding: Holding, index: int) -> Claims:
    """The game has taken these amounts off their fields by now, so they would count twice."""
    return tuple([claim for claim in holding.claims if claim.step < index and claim.field])


def _beside(round: Round, node: Node) -> list[Reservation]:
    return held_beside(round.mind.holdings, round.chart, node.path)


def _taken_among(round: Round, places: Sequence[Reservation]) -> Claims:
    return tuple([place for place in places if place.ref.fact in round.chart.facts and round.facts.read(place.ref)])


def take_losses(round: Round) -> None:
    """After the receipts, so that a thing which its own step has used up is no loss."""
    losses, round.gone = round.gone, ()
    for gone in losses:
        for holding in round.mind.holdings:
            if lost := tuple([claim for claim in holding.claims if Gone(*claim.spot) == gone]):
                round.emit(Unleased(holding.tree, lost, "it is gone"))
                _react(round, holding, lost[-1])


def leave_old_squad(round: Round) -> None:
    """The rest of such a plan would use the new squad's things and places, with no claim on them."""
    mind = round.mind
    scopes = scopes_in_reach(mind)
    for holding in mind.holdings:
        active = mind.active.get(holding.mode)
        is_running = active is not None and active.phase is EXECUTING and active.tree == holding.tree
        if active is not None and is_running and any(claim.scope not in scopes for claim in holding.claims):
            round.cancel_step(active)
            round.emit(Dropped(holding.mode, "its claims are in the squad that it has left"))


def _react(round: Round, holding: Holding, claim: Reservation) -> None:
    active, node = round.mind.active.get(holding.mode), round.chart.nodes.get(holding.mode)
    if active is None or node is None:
        return
    is_needed = (
        active.phase is EXECUTING and active.tree == holding.tree and not _is_past(round, holding, active, claim)
    )
    if is_needed:
        round.cancel_step(active)
        round.emit(Dropped(holding.mode, f"{thing_in_words(claim.source, claim.thing)} is gone"))
    if is_needed or active.instance == holding.lasts_for:
        round.announce(node, LOST, claim.thing)


def _is_past(round: Round, holding: Holding, active: ModeInstance, claim: Reservation) -> bool:
    """Whether the step that claimed it has had its effect."""
    if claim.step != active.index or (run := active.run) is None:
        return claim.step < active.index
    assert active.plan is not None
    if run.outcome is Outcome.SUCCEEDED:
        return True
    return has_shown(round, holding.mode, active.plan.steps[claim.step], run)
