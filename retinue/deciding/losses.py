"""What an NPC does when a thing on which it has a claim is dropped, or is left behind with its squad."""

from retinue.deciding.owned_effects import has_shown
from retinue.deciding.plans import cancel_step
from retinue.deciding.round import Round
from retinue.machines.transitions import LOST
from retinue.model.commands import Outcome
from retinue.model.refs import thing_in_words
from retinue.state.entries.claims import Unleased
from retinue.state.entries.plans import Dropped
from retinue.state.mind import EXECUTING, Gone, Holding, ModeInstance, Reservation
from retinue.state.scopes import scopes_in_reach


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
            cancel_step(round, active)
            round.emit(Dropped(holding.mode, "its claims are in the squad that it has left"))


def _react(round: Round, holding: Holding, claim: Reservation) -> None:
    active, node = round.mind.active.get(holding.mode), round.chart.nodes.get(holding.mode)
    if active is None or node is None:
        return
    is_needed = (
        active.phase is EXECUTING and active.tree == holding.tree and not _is_past(round, holding, active, claim)
    )
    if is_needed:
        cancel_step(round, active)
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
