"""The entries and exits that bring the active modes in line with what is chosen, and carrying out what hooks return."""

from collections import deque

from msgspec.structs import force_setattr, replace

from retinue.deciding.eligibility import (
    admits,
    all_hold,
    ask_first,
    choose,
    commit_to,
    eligible_among,
    has_met_its_goals,
    has_room,
    is_eligible,
    is_ordered,
    score_of,
    settle_on,
)
from retinue.deciding.failures import fail, is_quarantined, is_shut
from retinue.deciding.interruptions import settle_interrupted
from retinue.deciding.pacing import has_cooled, take_turn
from retinue.deciding.round import Round
from retinue.machines.hooks import Context, Hook, Output, outputs_of
from retinue.machines.nodes import Node
from retinue.model.actions import action_behind
from retinue.model.commands import Event
from retinue.model.conditions import in_words
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.model.joints import Joint
from retinue.model.waiting import Wait
from retinue.planners.validation import storable_effect, storable_step
from retinue.state.entries.modes import Bookmarked, Entered, Exited, Recalled
from retinue.state.entries.orders import Sent
from retinue.state.entries.plans import Discarded, Verdict
from retinue.state.entries.steps import Unreported, run_of
from retinue.state.mind import WAITING, Signal


def select(round: Round, siblings: list[Node]) -> None:
    """Make the chosen sibling the active one, and so on down."""
    current, marked = active_among(round, siblings), None
    chosen = choose(round, siblings, current)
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
            if chosen.is_scored:
                commit_to(round, chosen)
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
        if is_outscored and score_of(round, best, True) <= score_of(round, marked, True) * (1 + marked.mode.commitment)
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
    if node.lot:
        settle_on(round, node)
    if node.cooling:
        take_turn(round, node)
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
    for inner in reversed([*mind.active]):
        if inner != path and not inner.startswith(f"{path}/"):
            continue
        active, node = mind.active[inner], round.chart.nodes.get(inner)
        if active.query is not None or active.phase is WAITING:
            _discard_candidate(round, inner)
        for command, given in mind.commands.copy().items():
            if given.mode == inner:
                round.cancel(command)
        if active.tree_run is not None:
            round.cancel_step(active)
        if inner != path and to_return and node and _is_remembered(node, path) and not is_ordered(round, node):
            round.emit(Bookmarked(inner))
        round.emit(Exited(inner, active.instance, reason))
        if mind.interrupted:
            settle_interrupted(round)
        if node is not None and node.cooling:
            round.write([node.cooling.start])
        if node is not None and node.mode.on_exit is not None:
            run_hook(round, node.mode.on_exit, node, "on_exit")
    if mind.deferred:
        recall(round)


def recall(round: Round) -> None:
    """The events that the modes just left had deferred are older than any that are yet to be heard."""
    recalled = []
    for signal in round.mind.deferred:
        if left := tuple([path for path in signal.deferred_by if path not in round.mind.active]):
            staying = tuple([path for path in signal.deferred_by if path not in left])
            recalled.append(Signal(signal.event, "", left, staying))
    if recalled:
        round.emit(Recalled())
        round.signals[:0] = recalled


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
    if node.lot and (score := score_of(round, node)) < max((_scores(round, node.siblings) or {"": 0}).values()):
        return f"it was drawn by lot, with a score of {score:.3g}"
    if node.role is not None or node.mode.joins:
        return "it has a role in a team"
    if node.is_scored:
        return f"its score of {score_of(round, node):.3g} is the best"
    return in_words(node.mode.when) or (
        "it comes first" if node is node.siblings[0] else "nothing before it is eligible"
    )


def _why_left(round: Round, node: Node, successor: Node | None) -> str:
    if successor is not None and is_ordered(round, successor):
        return f"it is ordered to {round.mind.order}"
    if is_shut(round.mind, node.path):
        budget = round.mind.failures[node.path]
        return budget.reason if budget.is_postponed else "it has spent its failure budget"
    if successor is not None and is_ordered(round, node):
        return f"{successor.path} outranks the order"
    if successor is not None and (admits if node.market else is_eligible)(round, node):  # with no look at a table
        if node.may_give_way and has_met_its_goals(round, node):
            return f"its goal is met, and {successor.path} has work"
        if node.lot and successor.lot and round.has_done_its_work(node):
            return f"it is done, and {successor.path} was drawn next"
        by_score = node.is_scored and successor.is_scored
        return f"{successor.path} {'outscores it' if by_score else 'has priority'}"
    if node.role is not None:
        return "that part of its role is over"
    if node.mode.joins and node.path not in (round.mind.seats or ()):
        return "it has no role any more"
    if not all_hold(round, node, node.mode.when):
        return f"{in_words(node.mode.when)} no longer holds"
    if node.cooling and not has_cooled(round, node):
        return "its cooldown has begun"
    return "its score has fallen to 0" if node.is_scored and not node.children else "none of its children is eligible"


MAX_RAISED = 10_000
"""Events that an NPC's hooks may raise on it in one round. Two for each one heard would otherwise hang the game."""
MAX_SENT, MAX_SENT_IN_A_FLOOD, FLOOD = 10_000, 100, 100_000
"""Events that it may send in one round, beyond one to each NPC; fewer, once the crowd sends so many in a tick."""
MAX_UNREPORTED = 64
"""Open commands of its hooks. Nothing waits for them, so a game may never report them."""


def run_hook(round: Round, hook: Hook, node: Node, where: str, event: Event | None = None) -> bool:
    """Carry out all that a hook returns or, if it raises or returns something invalid, none of it."""
    declared = round.chart.facts
    try:
        outputs = outputs_of(hook, Context(round, round.mind.npc, node.path, _as_sent(round, event)))
        _count_raised(round, outputs)
        for action in map(action_behind, outputs):
            if isinstance(action, Joint | Wait):
                need = "needs a team" if isinstance(action, Joint) else "is no command"
                raise UsageError(f"{action.name} {need}, so it can only be a step of a plan or of do=")
        _count_sent(round, outputs)
        steps = [storable_step(item, declared) for item in outputs if not isinstance(item, Event | Effect)]
        events = [Event(item.name, item.data, item.to, item.sender) for item in outputs if isinstance(item, Event)]
        round.write([storable_effect(item, declared) for item in outputs if isinstance(item, Effect)])
    except Exception as error:
        round.fault(node.path, where, error)
        return False
    for step in steps:
        round.issue(step, node.path if node.path in round.mind.active else "")
    if steps and len(round.mind.commands) > MAX_UNREPORTED:
        _forget_unreported(round)
    for raised in events:
        if raised.to is None:
            round.signals.append(Signal(raised))
        else:
            round.emit(Sent(replace(raised, sender=round.mind.npc)))
    return True


def _as_sent(round: Round, event: Event | None) -> Event | None:
    """With the game's own types in its data. A hook may return this very event, so `run_hook` makes each anew."""
    if event is None or (data := round.chart.own_types.revive(event.data)) is event.data:
        return event
    force_setattr(event := replace(event), "data", data)
    return event


def _count_raised(round: Round, outputs: list[Output]) -> None:
    if raised := sum(isinstance(item, Event) and item.to is None for item in outputs):
        round.events_raised += raised
        if round.events_raised > MAX_RAISED:
            raise UsageError(f"hooks raised over {MAX_RAISED:,} events in one tick; do they set each other off?")


def _count_sent(round: Round, outputs: list[Output]) -> None:
    if sent := [item.to for item in outputs if isinstance(item, Event) and item.to is not None]:
        recipients = round.recipients = round.recipients or set()
        recipients.update(sent)
        round.events_sent += len(sent)
        most = MAX_SENT_IN_A_FLOOD if round.actor.environment.events_due > FLOOD else MAX_SENT
        if round.events_sent - len(recipients) > most:
            names = ", ".join(sorted(map(str, recipients))[:5]) + ", ..." * (len(recipients) > 5)
            raise UsageError(f"hooks sent over {most:,} events in one tick, to {names}; do they set each other off?")


def _forget_unreported(round: Round) -> None:
    """The oldest of the commonest go first, so that endless barks do not push out one long action."""
    by_name: dict[str, deque[str]] = {}
    awaited = {errand.command for errand in round.mind.errands()}
    for command, given in round.mind.commands.items():
        is_old = round.tick - given.issued > round.settings.cancel_ticks
        if is_old and not given.is_unwanted and command not in awaited and run_of(round.mind, command) is None:
            by_name.setdefault(given.name, deque()).append(command)
    for _ in range(sum(map(len, by_name.values())) - MAX_UNREPORTED):
        name = max(by_name, key=lambda name: len(by_name[name]))
        round.emit(Unreported(by_name[name].popleft(), name))
