"""The order of a round, as `round.py` describes it.

Rounds are played side by side: all take one part before any takes the next. Such short loops are measurably quicker
than one long path for each NPC.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec.structs import replace

from retinue.deciding.claims import leave_old_squad, let_go, take_losses, wait_for
from retinue.deciding.eligibility import has_room, review_planless
from retinue.deciding.failures import fail_on_error, is_paused, is_shut, review_failures
from retinue.deciding.interruptions import await_closing, end_overdue, settle_interrupted, watch_effects
from retinue.deciding.members import hear_from_teams, review_seats, volunteer
from retinue.deciding.modes import select
from retinue.deciding.orders import forfeit, obey, review_order, stand_down, stand_still, withdraw
from retinue.deciding.own_trees import run_own_tree
from retinue.deciding.pacing import follow_latches
from retinue.deciding.plans import has_other_steps, review_rest, seek_plan
from retinue.deciding.reconsidering import begin_plan, reconsider, rests_through_drift
from retinue.deciding.regions import count_regions, start_cooldowns
from retinue.deciding.returning import arrive, drop_plans_for_what_is_gone, leave_what_is_gone
from retinue.deciding.round import Round
from retinue.deciding.steps import follow_step, look_at_goal, plant, run_plan
from retinue.deciding.transitions import fire_on_events, fire_sequels, fire_timers, offer_again, pass_over_events
from retinue.machines.nodes import Node
from retinue.model.steps import Step
from retinue.planners.results import Plan
from retinue.state.entries.claims import Forfeited, Served
from retinue.state.entries.modes import Deferred
from retinue.state.entries.plans import Discarded, Verdict
from retinue.state.entries.steps import Closed
from retinue.state.mind import (
    EXECUTING,
    PLANNING,
    READY,
    SATISFIED,
    WAITING,
    Arrival,
    Directive,
    Gone,
    Mind,
    ModeInstance,
    Offer,
    Receipt,
    Signal,
)

MAX_PASSES = 32
"""Modes that throw events at each other for ever go on in the next tick."""

MachineWork: TypeAlias = tuple[Callable[[Round], None], list[Round]]
"""Work for the state machines of these rounds' NPCs. The runtime gives it to their tasks."""


def play(rounds: list[Round]) -> Iterator[MachineWork]:
    """Play rounds that cannot affect each other. Each piece of work must be done before the next is asked for."""
    free, directed = rounds, _take_news(rounds)
    if directed:
        yield _follow_directions, directed
        free = [round for round in rounds if round.mind.leaving is None and round.mind.suspended is None]
    yield from _make_passes(free)
    for round in rounds:
        if round.arrivals:
            _discard_expired(round)
        if round.is_closing:
            await_closing(round)
    for round in directed:
        if round.mind.carried is not None:
            arrive(round)


def _discard_expired(round: Round) -> None:
    for arrival in round.arrivals:
        round.emit(Discarded(arrival.mode, arrival.query, Verdict.EXPIRED, "that query is no longer open"))


def run_in_place(pieces: Iterator[MachineWork]) -> None:
    for work, rounds in pieces:
        for round in rounds:
            work(round)


def _make_passes(rounds: list[Round], starting_work: bool = True) -> Iterator[MachineWork]:
    if has_teams := bool(rounds) and rounds[0].actor.environment.has_teams:
        hear_from_teams(rounds)
    for _ in range(MAX_PASSES):
        if selecting := _take_stock(rounds):
            yield _select, selecting
        unsettled = _start_work(rounds, starting_work)
        if not (rounds := review_seats(rounds) if has_teams else unsettled):
            return
    for round in rounds:
        # Copies, since the journal swaps the plans of a batch's inputs for their places on its shelf.
        round.emit(Deferred((*round.signals, *map(replace, round.arrivals))))
        round.arrivals = ()
        round.wake_at(round.tick + 1)


def _take_news(rounds: list[Round]) -> list[Round]:
    """Returns those that have directions to follow."""
    directed = []
    for round in rounds:
        mind = round.mind
        if round.chart.remembers:
            watch_effects(round, [news for news in round.news if type(news) is Receipt])
        for news in round.news:
            if type(news) is Receipt:
                given = mind.commands.get(news.command) or _interrupted_step(mind, news.command)
                round.emit(Closed(news.command, given.name, news.outcome, news.reason, news.raised))
            elif type(news) is Arrival:
                round.arrivals += (news,)
            elif type(news) is Signal:
                round.signals.append(news)
            elif type(news) is Gone:
                round.gone += (news,)
            elif type(news) is Offer:
                _take_offer(round, news)
            elif not round.directions:
                round.directions = [news for news in round.news if isinstance(news, Directive | Signal)]
        if round.arrivals and round.actor.environment.retargets_left <= 0:
            _put_off_plans(round)
        if mind.commands:
            end_overdue(round)
        if round.directions or round.actor.unchecked or mind.leaving is not None or mind.suspended is not None:
            directed.append(round)
    return directed


def _take_offer(round: Round, offer: Offer) -> None:
    """Two NPCs would otherwise hand a thing at which both keep failing to and fro, and never give it up."""
    mind, thing = round.mind, (offer.table, offer.thing)
    is_hopeless = any(
        thing in a.things and a.until > round.tick and a.cooldown > round.settings.cooldown for a in mind.avoided
    )
    if is_hopeless and is_shut(mind, offer.mode) and (wait := mind.waits.get(offer.mode)):
        wait_for(round, offer.mode, wait.requests, wait.needs)
    else:
        round.emit(Served(offer.mode, *thing))


def _interrupted_step(mind: Mind, command: str) -> Step:
    return next(step.step for step in mind.interrupted if step.run.command == command)


def _put_off_plans(round: Round) -> None:
    """This tick has given all the other targets that a frame can afford, and these plans may need some too."""
    later = [
        arrival
        for arrival in round.arrivals
        if isinstance(arrival.candidate, Plan)
        and round.mind.open_query(arrival.mode, arrival.query)
        and getattr(round.chart.nodes.get(arrival.mode), "retargets", False)
    ]
    if later and round.mind.leaving is None:
        round.emit(Deferred(tuple([replace(arrival, put_off=arrival.put_off or round.tick) for arrival in later])))
        round.arrivals = tuple([arrival for arrival in round.arrivals if arrival not in later])
        round.wake_at(round.tick + 1)


def _follow_directions(round: Round) -> None:
    """A patch, a removal and the game's directives come before the NPC's own wishes."""
    actor, mind = round.actor, round.mind
    if round.directions:  # the events are among them, in their order
        round.signals = []
    if actor.unchecked and mind.leaving is None:
        leave_what_is_gone(round)
    actor.unchecked = False
    if (lapsed := mind.lapsed) and mind.leaving is None:
        round.emit(Forfeited())
        events, round.signals = round.signals, []
        _wind_down(round)
        round.signals += events
        forfeit(round, lapsed)
    if mind.carried is not None and mind.leaving is None:
        drop_plans_for_what_is_gone(round)
    for direction in round.directions:
        if isinstance(direction, Signal):
            round.signals.append(direction)
            continue
        if direction.verb == "suspend" and mind.leaving is None:
            _wind_down(round)
        obey(round, direction)
    if round.gone and (mind.leaving is not None or mind.suspended is not None):
        take_losses(round)
    if mind.leaving is not None:
        round.is_closing = True
        withdraw(round)
    elif mind.suspended is not None:
        stand_still(round)


def _wind_down(round: Round) -> None:
    """Events so far, and what has just succeeded, take effect before the plans are stopped."""
    if round.mind.suspended is None:
        run_in_place(_make_passes([round], starting_work=False))


def _take_stock(rounds: list[Round]) -> list[Round]:
    """Take in failures' causes, steps' effects and goals. Nothing new starts. Returns those that must select."""
    selecting = []
    for round in rounds:
        mind = round.mind
        if mind.interrupted or mind.planless or mind.failures:
            _review_setbacks(round)
        if round.unsettled:  # but nothing has relied on anything yet
            round.unsettled = False
        for path, active in mind.active.items():
            if (phase := active.phase) is PLANNING or phase is READY:  # a mode whose gate is shut is READY too
                continue
            node = round.chart.nodes[path]
            try:
                if phase is EXECUTING:
                    if (run := active.run) is not None and (run.outcome is not None or node.watchful):
                        follow_step(round, node, active)
                    elif node.watchful:
                        look_at_goal(round, node, active)
                elif phase is not WAITING and not rests_through_drift(round, node, active):
                    review_rest(round, node, active)
            except Exception as error:
                _contain(round, node, active, error)
        if round.gone:
            take_losses(round)
        if mind.holdings:
            leave_old_squad(round)
        if mind.interrupted:
            settle_interrupted(round)
        if round.signals and round.signals[0].event.name not in round.chart.events:
            pass_over_events(round)
        selection = round.actor.selection
        if round.signals or selection is None or (not selection.is_fixed and round.has_selection_moved(selection)):
            selecting.append(round)
    return selecting


def _review_setbacks(round: Round) -> None:
    mind = round.mind
    if mind.interrupted:
        settle_interrupted(round)
    if round.arrivals and mind.planless:
        review_planless(round)
    if mind.failures:
        review_failures(round, has_other_steps)


def _select(round: Round) -> None:
    round.select(_change_modes)


def _change_modes(round: Round) -> None:
    mind, chart = round.mind, round.chart
    if chart.latches:
        follow_latches(round)
    ended_order = None if mind.order is None else review_order(round, mind.order)
    if round.signals:
        if not mind.active or mind.order is not None:
            select(round, chart.top)
        fire_on_events(round)
    if ended_order is not None:
        stand_down(round, ended_order)
    if chart.has_quorums:
        _join_regions(round)
    if chart.has_sequels:
        fire_sequels(round)
    if chart.has_timers:
        fire_timers(round)
    if chart.has_cooling_modes:
        start_cooldowns(round)
    select(round, chart.top)
    while round.unheard and offer_again(round):
        select(round, chart.top)
    if chart.joining:
        volunteer(round)
    if chart.has_quorums:
        count_regions(round)


def _join_regions(round: Round) -> None:
    """As with any mode that is done, its order ends and its event is heard before conditions can take it away."""
    while count_regions(round):
        ended_order = None if round.mind.order is None else review_order(round, round.mind.order)
        fire_on_events(round)
        if ended_order is not None:
            stand_down(round, ended_order)


def _start_work(rounds: list[Round], may_start: bool) -> list[Round]:
    """Let go of claims; then ask, adopt, and give the next command. Returns those that need another pass."""
    unsettled = []
    for round in rounds:
        mind = round.mind
        if mind.holdings or mind.waits:
            let_go(round)
        for path, active in mind.active.items() if may_start and not round.unsettled else ():
            node = round.chart.nodes[path]
            try:
                if active.phase is EXECUTING:
                    if (tree := round.actor.trees.get(path)) is None:
                        if node.mode.tree:
                            run_own_tree(round, node, active)
                            continue
                        tree = plant(round.actor, node, active)
                    goes_on = tree.is_undisturbed(active, round.facts) or reconsider(round, node, active)
                    if goes_on and (active.run is None or active.run.outcome is not None):
                        run_plan(round, node, active, tree)
                elif node.mode.works and not (
                    (mind.failures or round.chart.spares_steps) and _must_wait(round, node, active)
                ):
                    seek_plan(round, node, active)
                    if active.phase is EXECUTING:
                        (run_own_tree if node.mode.tree else begin_plan)(round, node, active)
            except Exception as error:
                _contain(round, node, active, error)
        if round.unsettled:
            unsettled.append(round)
    return unsettled


def _must_wait(round: Round, node: Node, active: ModeInstance) -> bool:
    """A plan that was made while an uninterruptible step is finishing would not know its effects."""
    if (node.mode.safe and not has_room(round, node)) or is_paused(round.mind, node.path):
        return True
    in_the_way = round.commands_in_the_way(node) if active.phase in (READY, SATISFIED) else ()
    return is_shut(round.mind, node.path) or any(round.mind.commands[at].cancelled is None for at in in_the_way)


def _contain(round: Round, node: Node, active: ModeInstance, error: Exception) -> None:
    round.cancel_step(active)
    fail_on_error(round, node, error)
