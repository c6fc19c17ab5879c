"""A mode that had no plan interrupts nothing until it has one. It asks from outside, and brings the answer in."""

from msgspec.structs import replace

from retinue.deciding.eligibility import choose, is_eligible, is_ordered
from retinue.deciding.failures import fail
from retinue.deciding.plans import ask, usable_form
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.conditions import first_unmet
from retinue.state.entries.plans import Found
from retinue.state.mind import Arrival, ModeInstance


def ask_first(round: Round, chosen: Node, current: Node) -> bool:
    """Whether a mode that choosing this one would enter has now asked for a plan, and so is not eligible for now."""
    if is_ordered(round, chosen) or (node := _first_planless(round, chosen)) is None or not _is_busy(round, current):
        return False
    ask(round, node, round.mind.planless[node.path])
    return True


def review_planless(round: Round) -> None:
    for path, context in list(round.mind.planless.items()):
        if path not in round.plannable and (arrival := round.arrival_for(context)):
            node = round.chart.nodes[path]
            try:
                _judge_outside(round, node, context, arrival)
            except Exception as error:
                round.fault(path, "its goal or steps", error)
                fail(round, node, f"its goal or steps raised {type(error).__name__}", shut=True)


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
