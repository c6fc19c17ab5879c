"""Whether a mode may be active, and which of several siblings should be."""

import contextlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from retinue.agents.capacity import usage_of
from retinue.agents.failures import fail, is_shut
from retinue.agents.machine import Node
from retinue.agents.records.steering import Overruled
from retinue.agents.round import Round
from retinue.model.conditions import Condition, first_unmet
from retinue.model.reads import reads_by_value
from retinue.model.view import Facts

T = TypeVar("T")


def choose(round: Round, siblings: list[Node], current: Node | None) -> Node | None:
    """The first eligible sibling. Neighbours that have scores share one rank, which goes to the best of them."""
    if round.mind.order is not None:
        for node in siblings:
            if is_ordered(round, node):
                return node
    overruled = () if current is None else round.mind.active[current.path].overruled
    if current is not None and overruled and is_eligible(round, current):
        # A sibling that was passed over gets its priority back once it has stopped being eligible.
        standing = tuple(node.path for node in siblings if node.path in overruled and is_eligible(round, node))
        if standing != overruled:
            round.emit(Overruled(current.path, standing))
        siblings = [node for node in siblings if node.path not in standing]
    best, best_bid = None, 0.0
    for node in siblings:
        if node.mode.score is None:
            if best is not None or is_eligible(round, node):
                return best or node
        elif is_eligible(round, node) and (bid := bid_of(round, node)) > best_bid:
            best, best_bid = node, bid
    return best


def is_ordered(round: Round, node: Node) -> bool:
    return round.mind.order is not None and f"{round.mind.order}/".startswith(f"{node.path}/")


def is_eligible(round: Round, node: Node) -> bool:
    if (node.mode.manual and node.path not in round.mind.active) or not admits(round, node):
        return False
    if node.mode.score is not None and not bid_of(round, node) > 0:
        return False
    return not node.children or any(is_eligible(round, child) for child in node.children)


def admits(round: Round, node: Node) -> bool:
    return not is_shut(round.mind, node.path) and all_hold(round, node, node.mode.when)


def has_room(round: Round, node: Node) -> bool:
    """The last check before anything is left for `node`: room for the plan context that entering it would need."""
    if round.room.contexts >= 1 or usage_of(round.mind).contexts:
        return True
    if node.mode.works:
        fail(round, node, "there is no room for its plan context", shut=True)
        return False
    chosen = (choose(round, region, None) for region in node.regions)
    return all(child is None or has_room(round, child) for child in chosen)


def score_of(round: Round, node: Node) -> float:
    score = node.mode.score
    return 0.0 if score is None else _contained(round, node, "its score", lambda facts: _number(score(facts)), 0.0)


def bid_of(round: Round, node: Node) -> float:
    """The score, raised by the commitment while the mode is active and has not finished its work.

    An errand often lowers the need that began it, so until it is done it bids at least the score that it won with.
    """
    score, active = score_of(round, node), round.mind.active.get(node.path)
    if active is None or ((work := round.work_inside(node)) and all(work)):
        return score
    return max(score, active.score if work else 0) * (1 + node.mode.commitment)


def all_hold(round: Round, node: Node, conditions: Iterable[Condition]) -> bool:
    return not conditions or _contained(round, node, "a condition", partial(_hold, conditions), False)


def _hold(conditions: Iterable[Condition], facts: Facts) -> bool:
    return first_unmet(conditions, facts) is None


def _number(score: float) -> float:
    if score != score:
        raise ValueError("a score cannot be NaN")
    return float(score)


def _contained(round: Round, node: Node, what: str, evaluate: Callable[[Facts], T], otherwise: T) -> T:
    """Code that raises shuts its mode's gate, until what it read changes or the cooldown ends."""
    try:
        return evaluate(round.facts)
    except Exception as error:
        probe = round.facts.apart()
        with contextlib.suppress(Exception):
            evaluate(probe)
        round.fault(node, what, error)
        reads = reads_by_value(probe.seen, round.facts, round.machine.facts)
        fail(round, node, f"{what} raised {type(error).__name__}", reads, shut=True)
        return otherwise
