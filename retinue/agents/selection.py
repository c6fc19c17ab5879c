"""Which modes are active: choice by conditions, and the entries and exits that follow from it."""

import contextlib
from collections.abc import Iterable

from retinue.agents.capacity import usage_of
from retinue.agents.failures import fail, is_shut
from retinue.agents.machine import Node
from retinue.agents.mind import Phase
from retinue.agents.records.planning import Discarded, Verdict
from retinue.agents.records.steering import Entered, Exited, Overruled
from retinue.agents.round import Round
from retinue.model.conditions import Condition, first_unmet, in_words
from retinue.model.reads import reads_by_value


def select(round: Round, siblings: list[Node]) -> None:
    """Make the first eligible sibling the active one, and so on down."""
    while siblings:
        current = active_among(round, siblings)
        chosen = _choose(round, siblings, current)
        if chosen is not current:
            if current is not None:
                leave(round, current.path, _why_left(round, current, chosen))
            if chosen is not None:
                enter(round, chosen, in_words(chosen.mode.when) or "nothing before it is eligible")
        if chosen is None or is_shut(round.mind, chosen.path):
            return
        siblings = chosen.children


def active_among(round: Round, siblings: list[Node]) -> Node | None:
    active = round.mind.active
    for node in siblings:
        if node.path in active:
            return node
    return None


def _choose(round: Round, siblings: list[Node], current: Node | None) -> Node | None:
    overruled = () if current is None else round.mind.active[current.path].overruled
    if current is not None and overruled and is_eligible(round, current):
        # A sibling that was passed over gets its priority back once it has stopped being eligible.
        standing = tuple(node.path for node in siblings if node.path in overruled and is_eligible(round, node))
        if standing != overruled:
            round.emit(Overruled(current.path, standing))
        siblings = [node for node in siblings if node.path not in standing]
    for node in siblings:
        if is_eligible(round, node):
            return node
    return None


def is_eligible(round: Round, node: Node) -> bool:
    if node.mode.manual and node.path not in round.mind.active:
        return False
    return admits(round, node) and (not node.children or any(is_eligible(round, child) for child in node.children))


def admits(round: Round, node: Node) -> bool:
    """The checks before an entry: the gate, the mode's conditions, and room for a plan context."""
    mind = round.mind
    if is_shut(mind, node.path) or not all_hold(round, node, node.mode.when):
        return False
    if round.room.contexts < 1 and node.mode.works and not usage_of(mind).contexts:
        fail(round, node, "there is no room for its plan context", shut=True)
        return False
    return True


def all_hold(round: Round, node: Node, conditions: Iterable[Condition]) -> bool:
    """A condition that raises shuts its mode's gate, until what it read changes or the cooldown ends."""
    try:
        return first_unmet(conditions, round.facts) is None
    except Exception as error:
        probe = round.facts.apart()
        with contextlib.suppress(Exception):
            first_unmet(conditions, probe)
        round.fault(node, "a condition", error)
        reads = reads_by_value(probe.seen, round.facts, round.machine.facts)
        fail(round, node, f"a condition raised {type(error).__name__}", reads, shut=True)
        return False


def enter(round: Round, node: Node, reason: str, overruled: tuple[str, ...] = ()) -> None:
    round.emit(Entered(node.path, round.mind.modes_entered + 1, reason, overruled))
    if node.timed or overruled:
        round.unsettled = True
    if node.mode.on_enter is not None and not round.run_hook(node.mode.on_enter, node, "on_enter"):
        fail(round, node, "its on_enter hook raised", shut=True)


def leave(round: Round, path: str, reason: str) -> None:
    """Exit a mode and those inside it, innermost first."""
    mind = round.mind
    for inner in [inner for inner in reversed(mind.active) if inner == path or inner.startswith(f"{path}/")]:
        _discard_candidate(round, inner)
        for command in [command for command, order in mind.commands.items() if order.mode == inner]:
            round.cancel(command)
        round.emit(Exited(inner, mind.active[inner].instance, reason))
        node = round.machine.nodes.get(inner)
        if node is not None and node.mode.on_exit is not None:
            round.run_hook(node.mode.on_exit, node, "on_exit")


def _discard_candidate(round: Round, path: str) -> None:
    active = round.mind.active[path]
    query = active.query.id if active.query else 0
    others = [arrival for arrival in round.arrivals if arrival.query != query]
    if active.phase is Phase.WAITING or len(others) < len(round.arrivals):
        round.arrivals = others
        round.emit(Discarded(path, query, Verdict.GOAL_CHANGED, f"{path} is no longer wanted"))


def _why_left(round: Round, node: Node, successor: Node | None) -> str:
    if is_shut(round.mind, node.path):
        return "it has spent its failure budget"
    siblings = round.machine.siblings(node)
    if successor is not None and siblings.index(successor) < siblings.index(node) and is_eligible(round, node):
        return f"{successor.path} has priority"
    if not all_hold(round, node, node.mode.when):
        return f"{in_words(node.mode.when)} no longer holds"
    return "none of its children is eligible"
