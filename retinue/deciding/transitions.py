"""Firing explicit transitions, on events and on timers."""

import math
from collections.abc import Mapping
from itertools import takewhile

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
from retinue.deciding.modes import active_among, enter, leave, recall, run_hook, select, select_within
from retinue.deciding.round import Round
from retinue.deciding.shared import UNLIMITED
from retinue.machines.nodes import Edge, Node
from retinue.machines.transitions import CHOOSE, DONE, GAVE_UP
from retinue.model.commands import Event
from retinue.state.entries.modes import Fired, Heard, Kept
from retinue.state.mind import SATISFIED, Signal


def fire_on_events(round: Round) -> None:
    """Each event is handled to its end, entries and exits included, before the next."""
    signals, round.signals, from_outside = round.signals, [], None
    for signal in signals:
        if round.signals and round.signals[0].deferred_by and not (signal.deferred_by or signal.source):
            round.signals.append(signal)  # behind the older ones that have just come back
            continue
        round.emit(Heard(signal.event))
        takers: list[Node] = []
        may_be_wanted = not _offer(round, signal, takers) or round.chart.has_regions
        if not (may_be_wanted or round.unheard):
            continue
        if from_outside is None:
            from_outside, round.unheard = set(map(id, round.news)), list(round.unheard)
        if id(signal) in from_outside or signal.deferred_by:
            round.heard_by = round.mind.modes_entered
            if may_be_wanted:
                round.unheard.append((signal, takers))  # type: ignore[attr-defined]


def pass_over_events(round: Round) -> None:
    """The first few, for which no mode of the machine listens. A broadcast need not have everyone choose again."""
    idle = list(takewhile(lambda signal: signal.event.name not in round.chart.events, round.signals))
    del round.signals[: len(idle)]
    for signal in idle:
        round.emit(Heard(signal.event))


def offer_again(round: Round) -> bool:
    """An event may be meant for a mode that the same frame's facts have led to. Whether such a mode has taken one."""
    if (heard_by := round.heard_by) == round.mind.modes_entered:
        return False
    taken = [_offer(round, signal, takers, heard_by) for signal, takers in round.unheard]
    round.heard_by = round.mind.modes_entered
    return any(taken)


def _offer(round: Round, signal: Signal, takers: list[Node], heard_by: int = 0) -> bool:
    """The innermost mode that can take the event does so, in each parallel region. Whether any has."""
    mind, nodes, name, source, is_taken = round.mind, round.chart.nodes, signal.event.name, signal.source, False
    if source and source not in mind.active:
        return False
    keepers: tuple[str, ...] = ()
    for path, entry in reversed(mind.active.copy().items()):
        node = nodes[path]
        if name not in node.on_event or mind.active.get(path) is not entry or entry.instance <= heard_by:
            continue
        if (mind.failures and is_shut(mind, path) and name != GAVE_UP) or (
            (source or signal.deferred_by) and not _reaches(signal, node, nodes)
        ):
            continue
        for edge in node.on_event[name] if not takers or all(map(node.runs_beside, takers)) else ():
            if _can_fire(round, node, edge):
                if edge.transition.defers:
                    keepers += (path,)
                else:
                    _fire(round, node, edge, signal.event)
                takers.append(node)
                is_taken = True
                break
    if keepers:
        round.emit(Kept(keepers, signal.event, signal.still_kept_by))
        recall(round)  # another region's transition on this event may have left them already
    return is_taken


def _reaches(signal: Signal, node: Node, nodes: Mapping[str, Node]) -> bool:
    """A mode's own event goes outwards, but a region's DONE stops short of a parent that counts its regions."""
    if signal.deferred_by:
        return _runs_beside(node, signal.still_kept_by, nodes) and not _runs_beside(node, signal.deferred_by, nodes)
    if node not in (lineage := nodes[signal.source].lineage):
        return False
    return signal.event.name != DONE or not any(outer.mode.quorum for outer in lineage[len(node.lineage) - 1 : -1])


def _runs_beside(node: Node, paths: tuple[str, ...], nodes: Mapping[str, Node]) -> bool:
    return all(path in nodes and node.runs_beside(nodes[path]) for path in paths)


def hands_on(round: Round, order: str) -> bool:
    """Whether a mode inside the ordered one is done, and will pass to another in there when it hears that."""
    inside, nodes = f"{order}/", round.chart.nodes
    for signal in round.signals:
        if signal.event.name == DONE and signal.source.startswith(inside):
            listeners = [node for node in reversed(nodes[signal.source].lineage) if _reaches(signal, node, nodes)]
            edges = (
                edge
                for node in listeners
                for edge in node.on_event.get(DONE, ())
                if node.path.startswith(inside) and _can_fire(round, node, edge)
            )
            if (edge := next(edges, None)) and edge.target and edge.target.path.startswith(inside):
                return True
    return False


def fire_sequels(round: Round) -> None:
    """A mode whose sequel was given up or cooling down when it finished would otherwise stay done for ever."""
    mind = round.mind
    for path, active in list(mind.active.items()):
        if (active.phase is SATISFIED or active.has_quorum) and mind.active.get(path) is active and not round.signals:
            for listener, edge in round.chart.nodes[path].sequels:
                if not is_shut(mind, listener.path) and _can_fire(round, listener, edge):
                    _fire(round, listener, edge, Event(DONE))
                    break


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
        if (step.mode.when or step.cooling or round.mind.failures) and not admits(round, step):
            return False
    return round.room is UNLIMITED or has_room(round, target)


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
