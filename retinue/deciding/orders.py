"""Obeying the game: orders that outrank the NPC's own choices, suspension and removal."""

from retinue.deciding.claims import let_go
from retinue.deciding.failures import is_shut
from retinue.deciding.interruptions import settle_interrupted
from retinue.deciding.members import credit_last_steps, quit_teams
from retinue.deciding.modes import leave
from retinue.deciding.round import Round
from retinue.deciding.transitions import hands_on
from retinue.state.entries.modes import Departed, Heard, Outdated
from retinue.state.entries.orders import Dismissed, Ordered, Paused, Recoded, Resumed, Sent, Suspended
from retinue.state.entries.plans import Discarded, Dropped, Verdict
from retinue.state.mind import BLOCKED, EXECUTING, PLANNING, READY, SATISFIED, WAITING, Directive


def obey(round: Round, directive: Directive) -> None:
    mind = round.mind
    match directive.verb:
        case "suspend":
            round.emit(Suspended())
            for command in list(mind.commands):
                round.cancel(command, at_once=True)
            for path, active in mind.active.items():
                node = round.chart.nodes.get(path)
                if active.phase is EXECUTING and node and node.solver is None and not node.claims:
                    round.emit(Paused(path))
                elif active.phase not in (READY, SATISFIED):
                    round.emit(Dropped(path, "the NPC is suspended"))
            for path, outside in mind.planless.items():
                if outside.query is not None and path not in mind.active:
                    round.emit(Discarded(path, outside.query.id, Verdict.EXPIRED, "the NPC is suspended"))
        case "resume":
            round.emit(Resumed())
        case "order":
            _dismiss(round, "there is a new one")
            round.emit(Ordered(directive.mode, directive.below))
            if directive.mode in mind.active:
                leave(round, directive.mode, "it is ordered afresh", to_return=False)
        case "reload":
            for path, active in mind.active.items():
                if active.phase in (PLANNING, WAITING, BLOCKED) or (active.phase is SATISFIED and active.reads):
                    round.emit(Dropped(path, "its code has changed"))
            round.emit(Recoded())
        case "outdate" if directive.mode in mind.active:
            round.emit(Outdated(directive.mode, reason := "its plan names a member of an enum that has changed"))
            leave(round, directive.mode, reason)
        case "dismiss":
            _dismiss(round, "the game has withdrawn it", always=True)


def review_order(round: Round, order: str) -> str | None:
    """End an order that is done or cannot be done, and return its mode, which `stand_down` is then to leave."""
    mind = round.mind
    if (node := round.chart.nodes.get(order)) is None:
        reason = f"the machine no longer has {order}"
    elif any(is_shut(mind, step.path) for step in node.lineage):
        reason = f"it has given {order} up"
    elif order in mind.active and node.children and not any(child.path in mind.active for child in node.children):
        reason = f"no child of {order} is eligible"
    elif round.has_done_its_work(node) and not hands_on(round, order):
        reason = f"{order} is done"
    else:
        return None
    round.emit(Dismissed(reason))
    return order


def stand_down(round: Round, order: str) -> None:
    """Leave what only the order was keeping active, so that conditions choose again."""
    node = round.chart.nodes.get(order)
    lineage = node.lineage if node is not None and order in round.mind.active else ()
    if held := next((step for step in lineage if step.mode.manual or round.mind.active[step.path].overruled), None):
        leave(round, held.path, "the order has ended", to_return=False)


def forfeit(round: Round, lapsed: tuple[str, ...]) -> None:
    """Plans must not go on without the claims with which they were adopted."""
    for path in lapsed:
        if (active := round.mind.active.get(path)) is not None and active.phase not in (READY, SATISFIED):
            round.cancel_step(active, at_once=True)
            round.emit(Dropped(path, "what it held has lapsed"))


def withdraw(round: Round) -> None:
    mind = round.mind
    hooks_are_gone = bool(mind.active) and not round.chart.nodes
    credit_last_steps(round)
    while mind.active:
        leave(round, next(iter(mind.active)), "the NPC was removed", to_return=False)
    for command in [command for command, given in mind.commands.items() if given.spared_until]:
        round.cancel(command, at_once=True)
    if hooks_are_gone:
        for step in mind.parting_steps:
            round.issue(step, "")
        for event in mind.parting_events:
            round.emit(Sent(event))
    stand_still(round)
    if not mind.commands:
        round.emit(Departed())


def stand_still(round: Round) -> None:
    """Events pass by with no effect."""
    for signal in round.signals:
        round.emit(Heard(signal.event))
    settle_interrupted(round)
    quit_teams(round, "was suspended" if round.mind.leaving is None else "was removed")
    let_go(round)


def _dismiss(round: Round, reason: str, always: bool = False) -> None:
    order = round.mind.order
    if order is not None or always:
        round.emit(Dismissed(reason))
    if order is not None:
        stand_down(round, order)
