"""Firing explicit transitions, on events and on timers."""

import math

from retinue.agents.eligibility import admits, all_hold, has_room, is_eligible, is_ordered
from retinue.agents.failures import fail, is_shut
from retinue.agents.machine import Edge, Node
from retinue.agents.mind import Signal
from retinue.agents.records.steering import Fired, Heard
from retinue.agents.round import Round
from retinue.agents.selection import active_among, enter, leave, select, select_within
from retinue.agents.transitions import CHOOSE, GAVE_UP
from retinue.model.commands import Event


def fire_on_events(round: Round) -> None:
    """Each event is handled to its end, entries and exits included, before the next."""
    signals, round.signals = round.signals, []
    for signal in signals:
        round.emit(Heard(signal.event))
        _offer(round, signal)


def _offer(round: Round, signal: Signal) -> None:
    """The innermost mode that can take the event does so, in each parallel region."""
    nodes, active = round.machine.nodes, round.mind.active
    if signal.source and signal.source not in active:
        return
    listeners = nodes[signal.source].lineage if signal.source else [nodes[path] for path in active]
    takers: list[Node] = []
    for node, entry in [(node, active[node.path]) for node in reversed(listeners)]:
        deaf = active.get(node.path) is not entry or (is_shut(round.mind, node.path) and signal.event.name != GAVE_UP)
        if deaf or not all(node.runs_beside(taker) for taker in takers):
            continue
        for edge in node.on_event.get(signal.event.name, ()):
            if _can_fire(round, node, edge):
                _fire(round, node, edge, signal.event)
                takers.append(node)
                break


def fire_timers(round: Round) -> None:
    mind = round.mind
    for path, active in list(mind.active.items()):
        node = round.machine.nodes[path]
        for edge in node.timed:
            if round.signals:  # events that were raised come first, and the timers are then looked at again
                return
            if mind.active.get(path) is not active or is_shut(mind, path):
                break
            last = active.fired.get(edge.key) if active.fired else None
            if last is not None and not edge.transition.periodic:
                continue
            ticks = edge.transition.ticks
            period = ticks if isinstance(ticks, int) else math.ceil(min(max(round.facts[ticks], 0), 2**60))
            due = (active.since if last is None else last) + period
            if round.tick < due:
                round.wake_at(due)
            elif _can_fire(round, node, edge):
                round.emit(Fired(path, edge.key))
                _fire(round, node, edge, None)
                if edge.transition.periodic:
                    round.wake_at(round.tick + period)


def _can_fire(round: Round, node: Node, edge: Edge) -> bool:
    if not all_hold(round, node, edge.transition.when):
        return False
    target = edge.target
    if target is None:
        return edge.transition.to != CHOOSE or not is_ordered(round, node)
    displaced = (other for step in target.lineage for other in step.siblings if other is not step or step is target)
    if round.mind.order is not None and any(is_ordered(round, other) for other in displaced):
        return False
    has_child = not target.children or any(is_eligible(round, child) for child in target.children)
    return has_child and all(admits(round, step) for step in target.lineage) and has_room(round, target)


def _fire(round: Round, node: Node, edge: Edge, event: Event | None) -> None:
    transition = edge.transition
    if transition.do is not None and not round.run_hook(transition.do, node, f"`{transition.trigger}`", event):
        if not is_shut(round.mind, node.path):
            fail(round, node, f"the hook of `{transition.trigger}` raised", shut=True)
    elif edge.target is not None:
        go_to(round, edge.target, transition.trigger)
    elif transition.to == CHOOSE:
        leave(round, node.path, transition.trigger)
        select(round, node.siblings)


def go_to(round: Round, target: Node, reason: str) -> None:
    """Enter `target` afresh, and whichever of its ancestors are not active."""
    for node in target.lineage:
        if node.path in round.mind.active and node is not target:
            continue
        siblings = node.siblings
        current = active_among(round, siblings)
        position = siblings.index(node)
        passed_over = [
            other
            for at, other in enumerate(siblings)
            if at < position or (at > position and node.mode.score and other.mode.score)
        ]
        if current is not None:
            # A sibling above the current mode that is eligible now has just become so, and keeps its priority.
            held_against, rank = round.mind.active[current.path].overruled, siblings.index(current)
            passed_over = [
                other
                for other in passed_over
                if siblings.index(other) >= rank
                or other.path in held_against
                or (other.mode.score and current.mode.score)
            ]
            leave(round, current.path, reason)
        enter(round, node, reason, tuple(other.path for other in passed_over if is_eligible(round, other)))
    select_within(round, target)
