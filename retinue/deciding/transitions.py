"""Firing explicit transitions, on events and on timers."""

import math

from retinue.deciding.eligibility import (
    admits,
    all_hold,
    eligible_among,
    has_eligible_child,
    has_room,
    is_ordered,
    outranks_order,
)
from retinue.deciding.failures import fail, is_quarantined, is_shut
from retinue.deciding.modes import active_among, enter, leave, run_hook, select, select_within
from retinue.deciding.round import Round
from retinue.machines.nodes import Edge, Node
from retinue.machines.transitions import CHOOSE, GAVE_UP
from retinue.model.commands import Event
from retinue.state.entries.modes import Fired, Heard
from retinue.state.mind import ModeInstance, Signal


def fire_on_events(round: Round) -> None:
    """Each event is handled to its end, entries and exits included, before the next."""
    signals, round.signals, unheard = round.signals, [], list(round.unheard)
    for signal in signals:
        round.emit(Heard(signal.event))
        _offer(round, signal, takers := list[Node]())
        if id(signal) in round.from_outside:
            round.heard_by = round.mind.modes_entered
            if not takers or round.chart.has_regions:
                unheard.append((signal, takers))
    round.unheard = unheard


def offer_again(round: Round) -> bool:
    """An event may be meant for a mode that the same frame's facts have led to. Whether such a mode has taken one."""
    if (heard_by := round.heard_by) == round.mind.modes_entered:
        return False
    taken = [_offer(round, signal, takers, heard_by) for signal, takers in round.unheard]
    round.heard_by = round.mind.modes_entered
    return any(taken)


def _offer(round: Round, signal: Signal, takers: list[Node], heard_by: int = 0) -> bool:
    """The innermost mode that can take the event does so, in each parallel region. Whether `takers` has grown."""
    mind, name, before = round.mind, signal.event.name, len(takers)
    for node, entry in _listeners(round, signal):
        deaf = mind.active.get(node.path) is not entry or (is_shut(mind, node.path) and name != GAVE_UP)
        if deaf or entry.instance <= heard_by or (takers and not all(map(node.runs_beside, takers))):
            continue
        for edge in node.on_event[name]:
            if _can_fire(round, node, edge):
                _fire(round, node, edge, signal.event)
                takers.append(node)
                break
    return len(takers) > before


def _listeners(round: Round, signal: Signal) -> list[tuple[Node, ModeInstance]]:
    """The active modes that have a transition on the event, innermost first."""
    nodes, active = round.chart.nodes, round.mind.active
    if signal.source and signal.source not in active:
        return []
    listeners = []
    for path in reversed(active):
        node = nodes[path]
        if signal.event.name in node.on_event and (not signal.source or node in nodes[signal.source].lineage):
            listeners.append((node, active[path]))
    return listeners


def fire_timers(round: Round) -> None:
    mind = round.mind
    for path, active in list(mind.active.items()):
        node = round.chart.nodes[path]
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
            if round.has_reached((active.since if last is None else last) + period) and _can_fire(round, node, edge):
                round.emit(Fired(path, edge.key))
                _fire(round, node, edge, None)
                if edge.transition.periodic:
                    round.wake_at(round.tick + period)


def _can_fire(round: Round, node: Node, edge: Edge) -> bool:
    if round.mind.failures and is_quarantined(round.mind, node.path) and (edge.transition.do or edge.transition.when):
        return False
    if edge.transition.when and not all_hold(round, node, edge.transition.when):
        return False
    target = edge.target
    if target is None:
        return edge.transition.to != CHOOSE or not is_ordered(round, node)
    if round.mind.order is not None and _displaces_order(round, target):
        return outranks_order(round, node)  # then it leads back to the order
    if target.children and not has_eligible_child(round, target):
        return False
    for step in target.lineage:
        if not admits(round, step):
            return False
    return has_room(round, target)


def _displaces_order(round: Round, target: Node) -> bool:
    if outranks_order(round, target):
        return False
    displaced = (other for step in target.lineage for other in step.siblings if other is not step or step is target)
    return any(is_ordered(round, other) for other in displaced)


def _fire(round: Round, node: Node, edge: Edge, event: Event | None) -> None:
    transition = edge.transition
    if transition.do is not None and not run_hook(round, transition.do, node, f"`{transition.trigger}`", event):
        if not is_shut(round.mind, node.path):
            fail(round, node, f"the hook of `{transition.trigger}` raised", shut=True)
    elif edge.target is not None and not (round.mind.order and _displaces_order(round, edge.target)):
        go_to(round, edge.target, transition.trigger)
    elif transition.to is not None:
        leave(round, node.path, transition.trigger)
        select(round, node.siblings)


def go_to(round: Round, target: Node, reason: str) -> None:
    """Enter `target` afresh, and whichever of its ancestors are not active."""
    for node in target.lineage:
        if node.path in round.mind.active and node is not target:
            continue
        current = active_among(round, node.siblings)
        passed_over = _passed_over(round, node, current) if node.rank or node.is_scored else None
        if current is not None:
            leave(round, current.path, reason)
        enter(round, node, reason, eligible_among(round, passed_over) if passed_over else ())
    if target.regions:
        select_within(round, target)


def _passed_over(round: Round, node: Node, current: Node | None) -> list[Node]:
    """The siblings that could be chosen ahead of `node`, and that a transition to it overrules."""
    rivals = [
        other for other in node.siblings if other.rank < node.rank or (other is not node and _both_scored(node, other))
    ]
    if current is None:
        return rivals
    # A sibling above the current mode that is eligible now has just become so, and keeps its priority.
    held_against = round.mind.active[current.path].overruled
    return [
        other
        for other in rivals
        if other.rank >= current.rank or other.path in held_against or _both_scored(current, other)
    ]


def _both_scored(node: Node, other: Node) -> bool:
    return node.is_scored and other.is_scored
