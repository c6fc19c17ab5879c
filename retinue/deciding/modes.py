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
from retinue.deciding.failures import fail, is_quarantined, is_shut
from retinue.deciding.hooks import run_hook
from retinue.deciding.owned_effects import settle_interrupted
from retinue.deciding.planless import ask_first
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.conditions import in_words
from retinue.state.entries.modes import Bookmarked, Entered, Exited
from retinue.state.entries.plans import Discarded, Verdict
from retinue.state.mind import WAITING


def select(round: Round, siblings: list[Node]) -> None:
    """Make the chosen sibling the active one, and so on down."""
    current = active_among(round, siblings)
    chosen = choose(round, siblings, current)
    marked = None
    if current is None and round.mind.bookmarks and (marked := _returned_to(round, siblings)):
        chosen = marked
    while round.mind.planless and current and chosen and chosen is not current and ask_first(round, chosen, current):
        chosen = choose(round, siblings, current)
    if chosen is not current:
        if chosen is not None and not has_room(round, chosen):
            return
        if current is not None:
            leave(round, current.path, _why_left(round, current, chosen))
        if marked is not None:
            passed_over = [node for node in siblings if node.path in round.mind.bookmarks[marked.path]]
            enter(round, marked, "it was here when it left", eligible_among(round, passed_over))
        elif chosen is not None:
            passed_over = siblings[: chosen.rank] if is_ordered(round, chosen) else []
            overruled = eligible_among(round, passed_over)
            enter(round, chosen, _why_chosen(round, chosen), overruled)
    if chosen is not None and chosen.regions:
        select_within(round, chosen)


def _returned_to(round: Round, siblings: list[Node]) -> Node | None:
    """The sibling with a bookmark, if it would have stayed active had it never been left."""
    bookmarks = round.mind.bookmarks
    marked = next((node for node in siblings if node.path in bookmarks), None)
    if marked is None or not is_eligible(round, marked):
        return None
    best = choose(round, [node for node in siblings if node.path not in bookmarks[marked.path]], None)
    if best is None or best is marked:
        return marked
    is_outscored = best.is_scored and marked.is_scored and not is_ordered(round, best)
    return (
        marked
        if is_outscored and score_of(round, best) <= score_of(round, marked) * (1 + marked.mode.commitment)
        else None
    )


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
    scores = _scores(round, node.siblings) if node.is_scored else None
    bookmarks = round.mind.bookmarks
    spent = next((other.path for other in node.siblings if other.path in bookmarks), "") if bookmarks else ""
    round.emit(Entered(node.path, round.mind.modes_entered + 1, reason, overruled, scores, spent))
    for command in round.commands_in_the_way(node) if node.mode.cuts_in else ():
        round.cancel(command, at_once=True)
    hook = node.mode.on_enter
    if hook is not None and not is_quarantined(round.mind, node.path) and not run_hook(round, hook, node, "on_enter"):
        fail(round, node, "its on_enter hook raised", shut=True)


def _scores(round: Round, siblings: list[Node]) -> dict[str, float] | None:
    admitted = [node for node in siblings if node.is_scored and admits(round, node)]
    return {node.path: score_of(round, node) for node in admitted} or None


def leave(round: Round, path: str, reason: str, to_return: bool = True) -> None:
    """Exit a mode and those inside it, innermost first. `to_return` lets those with a history keep it."""
    mind = round.mind
    for inner in list(mind.active)[::-1]:
        if inner != path and not inner.startswith(f"{path}/"):
            continue
        active = mind.active[inner]
        if active.query is not None or active.phase is WAITING:
            _discard_candidate(round, inner)
        for command, given in list(mind.commands.items()):
            if given.mode == inner:
                round.cancel(command)
        node = round.chart.nodes.get(inner)
        if to_return and inner != path and node and _is_remembered(node, path) and not is_ordered(round, node):
            round.emit(Bookmarked(inner))
        round.emit(Exited(inner, active.instance, reason))
        if mind.interrupted:
            settle_interrupted(round)
        if node is not None and node.mode.on_exit is not None:
            run_hook(round, node.mode.on_exit, node, "on_exit")


def _is_remembered(node: Node, left: str) -> bool:
    leaving = [outer for outer in node.lineage[:-1] if len(outer.path) >= len(left)]
    return bool(leaving[-1].mode.history) or any(outer.mode.history == "deep" for outer in leaving)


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
    if node.is_scored:
        return f"its score of {score_of(round, node):.3g} is the best"
    return in_words(node.mode.when) or (
        "it comes first" if node is node.siblings[0] else "nothing before it is eligible"
    )


def _why_left(round: Round, node: Node, successor: Node | None) -> str:
    if successor is not None and is_ordered(round, successor):
        return f"it is ordered to {round.mind.order}"
    if is_shut(round.mind, node.path):
        return "it has spent its failure budget"
    if successor is not None and is_ordered(round, node):
        return f"{successor.path} outranks the order"
    if successor is not None and is_eligible(round, node):
        by_score = node.is_scored and successor.is_scored
        return f"{successor.path} {'outscores it' if by_score else 'has priority'}"
    if not all_hold(round, node, node.mode.when):
        return f"{in_words(node.mode.when)} no longer holds"
    return "its score has fallen to 0" if node.is_scored and not node.children else "none of its children is eligible"
