"""Whether a mode may be active, and which of several siblings should be."""

import contextlib
from collections.abc import Callable, Iterable
from functools import partial

from retinue.deciding.capacity import usage_of
from retinue.deciding.failures import fail, is_paused, is_shut
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.conditions import first_unmet
from retinue.model.expr import Call, Condition
from retinue.model.reads import reads_by_value
from retinue.model.view import View
from retinue.state.entries.modes import Overruled


def choose(round: Round, siblings: list[Node], current: Node | None) -> Node | None:
    """The first eligible sibling. Neighbours that have scores share one rank, which goes to the best of them."""
    if round.mind.order is not None and (above := [node for node in siblings if _overrides_order(round, node)]):
        siblings = above
    elif round.mind.order is not None:
        for node in siblings:
            if is_ordered(round, node):
                return node
    if current in siblings and current and round.mind.active[current.path].overruled and is_eligible(round, current):
        siblings = _not_overruled(round, siblings, current)
    best, best_bid = None, 0.0
    for node in siblings:
        if not node.is_scored:
            if best is not None or is_eligible(round, node):
                return best or node
        elif is_eligible(round, node) and (bid := bid_of(round, node)) > best_bid:
            best, best_bid = node, bid
    return best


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
    mind = round.mind
    if (node.mode.manual and node.path not in mind.active and node.path not in mind.bookmarks) or not admits(
        round, node
    ):
        return False
    if node.path in mind.planless and mind.planless[node.path].query and node.path not in round.plannable:
        return False
    if node.is_scored and not bid_of(round, node) > 0:
        return False
    return not node.children or has_eligible_child(round, node)


def has_eligible_child(round: Round, node: Node) -> bool:
    return any(is_eligible(round, child) for child in node.children)


def eligible_among(round: Round, nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple([node.path for node in nodes if is_eligible(round, node)])


def admits(round: Round, node: Node) -> bool:
    if round.mind.failures and is_shut(round.mind, node.path):
        return False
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


def score_of(round: Round, node: Node) -> float:
    if (scoring := node.mode.scoring) is None:
        return 0.0
    try:
        score = scoring.evaluate(round.facts)
        return 0.0 if score is None and type(scoring) is not Call else _number(score)
    except Exception as error:
        _contain(round, node, "its score", error, scoring.evaluate)
        return 0.0


def bid_of(round: Round, node: Node) -> float:
    """The score, raised by the commitment while the mode is active and has not finished its work.

    An errand often lowers the need that began it, so until it is done it bids at least the score that it won with.
    """
    score, active = score_of(round, node), round.mind.active.get(node.path)
    if active is None or ((work := round.work_inside(node)) and all(work)):
        return score
    return max(score, active.score if work else 0) * (1 + node.mode.commitment)


def all_hold(round: Round, node: Node, conditions: Iterable[Condition]) -> bool:
    try:
        return first_unmet(conditions, round.facts) is None
    except Exception as error:
        _contain(round, node, "a condition", error, partial(first_unmet, conditions))
        return False


def _number(score: float) -> float:
    if score != score:
        raise ValueError("a score cannot be NaN")
    return float(score)


def _contain(round: Round, node: Node, what: str, error: Exception, evaluate: Callable[[View], object]) -> None:
    """Code that raises shuts its mode's gate, until what it read changes or the cooldown ends."""
    probe = round.facts.apart()
    with contextlib.suppress(Exception):
        evaluate(probe)
    round.fault(node.path, what, error)
    reads = reads_by_value(probe.seen, round.facts, round.chart.facts)
    fail(round, node, f"{what} raised {type(error).__name__}", reads, shut=True)
