"""The state machine's part of a round, and knowing when it has none.

Steering depends on events, orders, failure budgets, which modes are done, the facts that it reads, and its timers.
Most rounds only move a plan on and touch none of these, so they leave the machine as it is.
"""

from retinue.deciding.actor import Course
from retinue.deciding.modes import select
from retinue.deciding.orders import review_order, stand_down
from retinue.deciding.round import Round
from retinue.deciding.transitions import fire_on_events, fire_timers
from retinue.model.values import split_ref


def needs_steering(round: Round) -> bool:
    course, facts = round.actor.course, round.facts.untracked
    if course is None or round.signals or round.mind.failures:
        return True
    if course.until is not None and round.tick >= course.until:
        return True
    return bool(course.facts) and any(facts[name] is not value for name, value in course.facts.items())


def steer(round: Round) -> None:
    """Change modes, and note apart from the round's other reads and alarms what the result rests on."""
    mind, facts = round.mind, round.facts
    seen, alarm = facts.seen, round.alarm
    facts.seen, round.alarm = {}, None
    _change_modes(round)
    course = Course({}, round.alarm)
    for ref in facts.seen:
        name, _ = split_ref(ref)
        course.facts[name] = facts.untracked[name]
        seen[name] = None
    facts.seen = seen
    if alarm is not None:
        round.wake_at(alarm)
    round.actor.course = None if round.unsettled or mind.failures or mind.order is not None else course


def _change_modes(round: Round) -> None:
    mind, chart, before_events = round.mind, round.chart, len(round.entries)
    ended_order = None if mind.order is None else review_order(round, mind.order)
    if round.signals:
        if not mind.active or mind.order is not None:
            select(round, chart.top)
        fire_on_events(round)
    if ended_order is not None:
        stand_down(round, ended_order)
    if chart.has_timers:
        fire_timers(round)
    before_choice = len(round.entries)
    select(round, chart.top)
    # What is active inside a mode bears on its order, and on its bid.
    if mind.order is not None and len(round.entries) > before_events:
        round.unsettled = True
    if chart.scores_parents and len(round.entries) > before_choice:
        round.unsettled = True
