"""The order of a round. Read this first.

A round takes one NPC's news and gives at most one record:

1. Receipts close their commands, and the game's directives are obeyed.
2. Failure budgets are reviewed against the facts.
3. Running plans take in their effects, and goals are checked.
4. Events and timers fire transitions; then conditions and scores choose the modes. Claims that are no
   longer needed are let go.
5. The active modes ask for plans, judge candidates and give commands.

Steps 2 to 5 repeat until nothing more changes. So a round leaves the NPC at rest: woken again with no news, it
would write nothing. That is what lets the runtime wake an NPC only for a fact that its last round read, or for
the alarm that it set, and what lets recovery wake everyone without changing the story.
"""

from retinue.agents.agent import Agent, Surroundings
from retinue.agents.capacity import Usage
from retinue.agents.claiming import let_go
from retinue.agents.directing import obey, review_order, stand_down
from retinue.agents.failures import is_shut, review_budgets
from retinue.agents.firing import fire_on_events, fire_timers
from retinue.agents.mind import Arrival, Directive, Receipt, Signal
from retinue.agents.patching import leave_what_is_gone
from retinue.agents.pursuit import Pursuit
from retinue.agents.records import Record
from retinue.agents.records.acting import Abandoned, Closed
from retinue.agents.records.directing import Sent
from retinue.agents.records.planning import Discarded, Verdict
from retinue.agents.records.steering import Deferred, Departed, Heard
from retinue.agents.round import Round
from retinue.agents.selection import leave, select
from retinue.model.view import Facts

MAX_TURNS = 32
"""How often steps 2 to 5 may repeat. Modes that throw events at each other for ever go on in the next tick."""


def decide(agent: Agent, tick: int, room: Usage, surroundings: Surroundings) -> Record | None:
    mind, machine = agent.mind, agent.machine
    round = Round(
        agent, mind, machine, tick, mind.round + 1, room, surroundings, Facts(mind.facts, surroundings.statics)
    )
    if machine.shared:
        round.refresh_facts()
    directives = _take_news(round)
    if mind.commands:
        _abandon_overdue(round)
    if agent.unchecked:
        agent.unchecked = False
        if mind.leaving is None:
            leave_what_is_gone(round)
    for directive in directives:
        if directive.verb == "suspend" and mind.suspended is None and mind.leaving is None:
            _wind_down(round)
        obey(round, directive)
    if mind.leaving is not None:
        _withdraw(round)
    elif mind.suspended is not None:
        _stand_still(round)
    else:
        _deliberate(round)
    for arrival in round.arrivals:
        round.emit(Discarded(arrival.mode, arrival.query, Verdict.EXPIRED, "that query is no longer open"))
    _rest(round)
    return Record(mind.npc, mind.instance, round.number, tuple(round.entries)) if round.entries else None


def _take_news(round: Round) -> list[Directive]:
    directives = []
    for news in round.mind.inbox.copy():
        if type(news) is Receipt:
            round.emit(Closed(news.command, round.mind.commands[news.command].name, news.outcome, news.reason))
        elif type(news) is Arrival:
            round.arrivals.append(news)
        elif type(news) is Signal:
            round.signals.append(news)
        elif type(news) is Directive:
            directives.append(news)
    return directives


def _abandon_overdue(round: Round) -> None:
    mind = round.mind
    for command, order in list(mind.commands.items()):
        if (since := order.cancelled or mind.leaving) is not None and round.tick >= since + round.settings.cancel_ticks:
            round.emit(Abandoned(command, order.name))


def _wind_down(round: Round) -> None:
    """What has just succeeded takes effect before a suspension, so that it is not done again after it."""
    from_outside, round.signals = round.signals, []
    _deliberate(round, starting_work=False)
    round.signals += from_outside


def _deliberate(round: Round, starting_work: bool = True) -> None:
    mind, machine = round.mind, round.machine
    for _ in range(MAX_TURNS):
        round.unsettled = False
        if mind.budgets:
            review_budgets(round)
        _pursue(round, advancing=False)
        ended_order = None if mind.order is None else review_order(round, mind.order)
        if round.signals:
            if not mind.active or mind.order is not None:
                select(round, machine.top)
            fire_on_events(round)
        if ended_order is not None:
            stand_down(round, ended_order)
        if machine.has_timers:
            fire_timers(round)
        decided = len(round.entries)
        select(round, machine.top)
        if len(round.entries) > decided and (mind.order is not None or machine.scores_parents):
            round.unsettled = True  # what is active inside a mode bears on its order and on its bid
        if mind.holdings or mind.waits:
            let_go(round)
        if starting_work and not round.unsettled:
            _pursue(round, advancing=True)
        if not round.unsettled:
            return
    round.emit(Deferred((*round.signals, *round.arrivals)))
    round.arrivals = []
    round.wake_at(round.tick + 1)


def _pursue(round: Round, advancing: bool) -> None:
    mind = round.mind
    for path in mind.active:
        node = round.machine.nodes[path]
        if node.mode.works and not (mind.budgets and is_shut(mind, path)):
            pursuit = Pursuit(round, node, mind.active[path], advancing)
            try:
                pursuit.advance() if advancing else pursuit.settle()
            except Exception as error:
                pursuit.contain(error)


def _withdraw(round: Round) -> None:
    mind = round.mind
    hooks_are_gone = bool(mind.active) and not round.machine.nodes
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
    let_go(round)


def _rest(round: Round) -> None:
    """Note what should wake the NPC."""
    agent, mind = round.agent, round.mind
    for order in mind.commands.values():
        if (since := order.cancelled or mind.leaving) is not None:
            round.wake_at(max(since + round.settings.cancel_ticks, round.tick + 1))
    agent.alarm = round.alarm
    agent.watched = {}
    for ref in round.facts.seen:
        agent.watched[ref if isinstance(ref, str) else ref[0]] = None
