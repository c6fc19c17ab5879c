"""The entries and exits that bring the active modes in line with what is chosen."""

from retinue.deciding.eligibility import (
    admits,
    all_hold,
    choose,
    eligible_among,
    has_room,
    is_eligible,
    is_ordered,
    score_of,
)
from retinue.deciding.failures import fail, is_shut
from retinue.deciding.hooks import run_hook
from retinue.deciding.owned_effects import settle_interrupted
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.conditions import in_words
from retinue.state.entries.modes import Entered, Exited
from retinue.state.entries.plans import Discarded, Verdict
from retinue.state.mind import WAITING


def select(round: Round, siblings: list[Node]) -> None:
    """Make the chosen sibling the active one, and so on down."""
    current = active_among(round, siblings)
    chosen = choose(round, siblings, current)
    if chosen is not current:
        if chosen is not None and not has_room(round, chosen):
            return
        if current is not None:
            leave(round, current.path, _why_left(round, current, chosen))
        if chosen is not None:
            passed_over = siblings[: chosen.rank] if is_ordered(round, chosen) else []
            overruled = eligible_among(round, passed_over)
            enter(round, chosen, _why_chosen(round, chosen), overruled)
    if chosen is not None and chosen.regions:
        select_within(round, chosen)


def select_within(round: Round, node: Node) -> None:
    for region in node.regions:
        if not is_shut(round.mind, node.path):
            select(round, region)


def active_among(round: Round, siblings: list[Node]) -> Node | None:
    active = round.mind.active
    for node in siblings:
        if node.path in active:
            return node
    return None


def enter(round: Round, node: Node, reason: str, overruled: tuple[str, ...] = ()) -> None:
    scores = _scores(round, node.siblings) if node.mode.score else None
    round.emit(Entered(node.path, round.mind.modes_entered + 1, reason, overruled, scores))
    if node.mode.on_enter is not None and not run_hook(round, node.mode.on_enter, node, "on_enter"):
        fail(round, node, "its on_enter hook raised", shut=True)


def _scores(round: Round, siblings: list[Node]) -> dict[str, float] | None:
    admitted = [node for node in siblings if node.mode.score and admits(round, node)]
    return {node.path: score_of(round, node) for node in admitted} or None


def leave(round: Round, path: str, reason: str) -> None:
    """Exit a mode and those inside it, innermost first."""
    mind = round.mind
    for inner in list(mind.active)[::-1]:
        if inner != path and not inner.startswith(f"{path}/"):
            continue
        active = mind.active[inner]
        if active.query is not None or active.phase is WAITING:
            _discard_candidate(round, inner)
        for command, given in mind.commands.items():
            if given.mode == inner:
                round.cancel(command)
        round.emit(Exited(inner, active.instance, reason))
        if mind.interrupted:
            settle_interrupted(round)
        node = round.chart.nodes.get(inner)
        if node is not None and node.mode.on_exit is not None:
            run_hook(round, node.mode.on_exit, node, "on_exit")


def _discard_candidate(round: Round, path: str) -> None:
    active = round.mind.active[path]
    query = active.query.id if active.query else 0
    others = tuple([arrival for arrival in round.arrivals if arrival.query != query])
    if active.phase is WAITING or len(others) < len(round.arrivals):
        round.arrivals = others
        round.emit(Discarded(path, query, Verdict.GOAL_CHANGED, f"{path} is no longer wanted"))


def _why_chosen(round: Round, node: Node) -> str:
    if is_ordered(round, node):
        return "it is ordered to"
    if node.mode.score is not None:
        return f"its score of {score_of(round, node):.3g} is the best"
    return in_words(node.mode.when) or (
        "it comes first" if node is node.siblings[0] else "nothing before it is eligible"
    )


def _why_left(round: Round, node: Node, successor: Node | None) -> str:
    if successor is not None and is_ordered(round, successor):
        return f"it is ordered to {round.mind.order}"
    if is_shut(round.mind, node.path):
        return "it has spent its failure budget"
    if successor is not None and is_eligible(round, node):
        by_score = node.mode.score is not None and successor.mode.score is not None
        return f"{successor.path} {'outscores it' if by_score else 'has priority'}"
    if not all_hold(round, node, node.mode.when):
        return f"{in_words(node.mode.when)} no longer holds"
    return "its score has fallen to 0" if node.mode.score and not node.children else "none of its children is eligible"
