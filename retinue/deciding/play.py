"""The order of a round. Read this first.

A round takes one NPC's news and gives at most one record:

1. Receipts close their commands, and the game's directives are obeyed.
2. Failure budgets are reviewed against the facts.
3. Running plans take in their effects, and goals are checked.
4. The machine steers: events and timers fire transitions, then conditions and scores choose the modes. Claims that
   are no longer needed are let go.
5. The active modes ask for plans, judge candidates and give commands.

Steps 2 to 5 repeat until nothing more changes. So a round leaves the NPC at rest: woken again with no news, it
would write nothing. That is what lets the runtime wake an NPC only for a fact that its last round read, or for
the alarm that it set, and what lets recovery wake everyone without changing the story.

Rounds are played side by side: all take one step before any takes the next. Such short loops are measurably
quicker than one long path for each NPC.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from retinue.deciding.claims import let_go
from retinue.deciding.failures import is_shut, review_failures
from retinue.deciding.modes import leave
from retinue.deciding.orders import obey
from retinue.deciding.owned_effects import settle_interrupted, watch_effects
from retinue.deciding.patches import leave_what_is_gone
from retinue.deciding.plans import Pursuit
from retinue.deciding.round import Round
from retinue.deciding.waking import needs_steering, steer
from retinue.model.values import split_ref
from retinue.state.entries.claims import Forfeited
from retinue.state.entries.modes import Deferred, Departed, Heard
from retinue.state.entries.orders import Sent
from retinue.state.entries.plans import Discarded, Dropped, Verdict
from retinue.state.entries.steps import Abandoned, Closed
from retinue.state.mind import READY, SATISFIED, Arrival, Directive, Receipt, Signal

MAX_TURNS = 32
"""How often steps 2 to 5 may repeat. Modes that throw events at each other for ever go on in the next tick."""

Errand: TypeAlias = tuple[Callable[[Round], None], list[Round]]
"""Work for the state machines of these rounds' NPCs. The runtime gives it to their tasks."""


def decide(rounds: list[Round]) -> Iterator[Errand]:
    """Play rounds that cannot affect each other. Each errand must be done before the next is asked for."""
    for round in rounds:
        _take_news(round)
    free = rounds
    if directed := [round for round in rounds if _is_directed(round)]:
        yield _follow_directions, directed
        free = [round for round in rounds if round.mind.leaving is None and round.mind.suspended is None]
    yield from _deliberate(free)
    for round in rounds:
        _rest(round)


def run_in_place(errands: Iterator[Errand]) -> None:
    for work, rounds in errands:
        for round in rounds:
            work(round)


def _take_news(round: Round) -> None:
    mind, inbox = round.mind, round.mind.inbox.copy()
    if round.chart.remembers:
        watch_effects(round, [news for news in inbox if type(news) is Receipt])
    for news in inbox:
        if type(news) is Receipt:
            round.emit(Closed(news.command, mind.name_of(news.command), news.outcome, news.reason))
        elif type(news) is Arrival:
            round.arrivals += (news,)
        elif type(news) is Signal:
            round.signals.append(news)
        elif not round.directives:
            round.directives = [item for item in inbox if type(item) is Directive]
    if mind.commands:
        _abandon_overdue(round)


def _overdue_at(round: Round, cancelled: int | None) -> int | None:
    since = round.mind.leaving if cancelled is None else cancelled
    return None if since is None else since + round.settings.cancel_ticks


def _abandon_overdue(round: Round) -> None:
    for command, order in list(round.mind.commands.items()):
        if (overdue := _overdue_at(round, order.cancelled)) is not None and round.tick >= overdue:
            round.emit(Abandoned(command, order.name))


def _is_directed(round: Round) -> bool:
    mind = round.mind
    return round.actor.unchecked or mind.leaving is not None or mind.suspended is not None or bool(round.directives)


def _follow_directions(round: Round) -> None:
    """A patch, a removal and the game's directives come before the NPC's own wishes."""
    actor, mind = round.actor, round.mind
    if actor.unchecked and mind.leaving is None:
        leave_what_is_gone(round)
    actor.unchecked, actor.course = False, None
    if mind.lapsed and mind.leaving is None:
        _forfeit(round)
    for directive in round.directives:
        if directive.verb == "suspend" and mind.suspended is None and mind.leaving is None:
            _wind_down(round)
        obey(round, directive)
    if mind.leaving is not None:
        _withdraw(round)
    elif mind.suspended is not None:
        _stand_still(round)


def _forfeit(round: Round) -> None:
    """Its plans must not go on without the claims with which they were adopted."""
    lapsed = round.mind.lapsed
    round.emit(Forfeited())
    if round.mind.suspended is None:
        _wind_down(round)
    for path in lapsed:
        if (active := round.mind.active.get(path)) is not None and active.phase not in (READY, SATISFIED):
            if active.run is not None:
                round.cancel(active.run.command)
            round.emit(Dropped(path, "what it held has lapsed"))


def _wind_down(round: Round) -> None:
    """What has just succeeded takes effect before its plan is stopped, so that it is not done again."""
    from_outside, round.signals = round.signals, []
    run_in_place(_deliberate([round], starting_work=False))
    round.signals += from_outside


def _deliberate(rounds: list[Round], starting_work: bool = True) -> Iterator[Errand]:
    for _ in range(MAX_TURNS):
        for round in rounds:
            if round.mind.interrupted:
                settle_interrupted(round)
            round.unsettled = False
            if round.mind.failures:
                review_failures(round)
        _pursue(rounds, advancing=False)
        for round in rounds:
            if round.mind.interrupted:
                settle_interrupted(round)
        yield steer, list(filter(needs_steering, rounds))
        for round in rounds:
            if round.mind.holdings or round.mind.waits:
                let_go(round)
        if starting_work:
            _pursue([round for round in rounds if not round.unsettled], advancing=True)
        if not (rounds := [round for round in rounds if round.unsettled]):
            return
    for round in rounds:
        round.emit(Deferred((*round.signals, *round.arrivals)))
        round.arrivals = ()
        round.wake_at(round.tick + 1)


def _pursue(rounds: list[Round], advancing: bool) -> None:
    scheduler = Pursuit.advance if advancing else Pursuit.settle
    for round in rounds:
        mind = round.mind
        for path in mind.active:
            node = round.chart.nodes[path]
            if node.mode.works and not (mind.failures and is_shut(mind, path)):
                pursuit = Pursuit(round, node, mind.active[path], advancing)
                try:
                    scheduler(pursuit)
                except Exception as error:
                    pursuit.contain(error)


def _withdraw(round: Round) -> None:
    mind = round.mind
    hooks_are_gone = bool(mind.active) and not round.chart.nodes
    while mind.active:
        leave(round, next(iter(mind.active)), "the NPC was removed")
    if hooks_are_gone:
        for step in mind.parting_steps:
            round.issue(step, "")
        for event in mind.parting_events:
            round.emit(Sent(event))
    _stand_still(round)
    if not mind.commands:
        round.emit(Departed())


def _stand_still(round: Round) -> None:
    """Events pass by with no effect."""
    for signal in round.signals:
        round.emit(Heard(signal.event))
    settle_interrupted(round)
    let_go(round)


def _rest(round: Round) -> None:
    """Drop the candidates that no mode took, and note what should wake the NPC."""
    actor, mind = round.actor, round.mind
    for arrival in round.arrivals:
        round.emit(Discarded(arrival.mode, arrival.query, Verdict.EXPIRED, "that query is no longer open"))
    for order in mind.commands.values():
        if (overdue := _overdue_at(round, order.cancelled)) is not None:
            round.wake_at(max(overdue, round.tick + 1))
    actor.watched = {}
    for ref in round.facts.seen:
        actor.watched[split_ref(ref)[0]] = None
    if actor.course is not None:
        actor.watched |= actor.course.facts
        if actor.course.until is not None:
            round.wake_at(actor.course.until)
