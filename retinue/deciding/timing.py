"""A running plan against the clock: what is left of its step, and sleeping for as long as it will be on time.

While a step keeps to its duration, what the plan foresees does not change. Once the step overruns, all that follows
slips by a tick in each tick. So each timed condition that lies ahead becomes a guard on how far it may slip.
"""

from collections.abc import Sequence

from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.actions import duration_term
from retinue.model.clock import NOW
from retinue.model.conditions import first_unmet
from retinue.model.effects import Effect
from retinue.model.expr import Args, Compare, Condition, Const, Expr, Get, Op
from retinue.model.operators import truth_within
from retinue.model.steps import Step
from retinue.model.timing import is_timed, rates_of, shifted
from retinue.model.view import View
from retinue.model.waiting import patience_of
from retinue.planners.protocol import UnderWay
from retinue.planners.results import Plan
from retinue.planners.simulation import Course, Flaw, Moment, find_flaw, simulate
from retinue.state.entries.plans import Scheduled
from retinue.state.mind import EXECUTING, ModeInstance
from retinue.trees.regression import LOOKAHEAD

_STRETCH = 2
"""A running plan may wait so many times as long as it could plan to, since the steps before may have ended early."""


def under_way(node: Node, active: ModeInstance, tick: int) -> UnderWay | None:
    """A step that has overrun is expected to end in the next tick."""
    if not node.is_timed or active.phase is not EXECUTING or (run := active.run) is None:
        return None
    assert active.plan is not None
    step, schedule = active.plan.steps[active.index], active.present_schedule
    if run.outcome is not None and not getattr(node.mode.actions.get(step.name), "repeats", False):
        return step.call, 0
    return step.call, max(schedule.step_ends - tick if schedule else 0, int(tick > run.began))


def as_it_began(facts: View, active: ModeInstance) -> View:
    """With the clock at the start of the present step, which is what an effect such as `seen.set(now)` means."""
    return facts if active.run is None else facts.over({**facts.untracked, NOW: active.run.began}, facts.seen)


def flaw_in_candidate(round: Round, node: Node, context: ModeInstance, plan: Plan, facts: View) -> Flaw | None:
    """Time has passed since it was made. Steps with no planner are taken on trust, but for their timing."""
    if node.solver is None and context.phase is EXECUTING:  # they go on from where the old ones are
        return None
    goal = node.mode.goal if len(plan.steps) <= LOOKAHEAD and not plan.partial else ()
    flaw = _flaw(node, plan, plan.steps[:LOOKAHEAD], facts, Course(goal, under_way(node, context, round.tick)))
    return flaw if flaw and (flaw.miss or node.solver) else None


def flaw_in_time(
    round: Round,
    node: Node,
    active: ModeInstance,
    facts: View,
    end: int,
    goal: Sequence[Condition],
    pending: Sequence[Effect],
) -> Flaw | None:
    """Of the steps from the present one up to that `end`. The NPC wakes when there may be another answer."""
    assert active.plan is not None
    index, moments = active.index, list[Moment]()
    course = Course(goal, under_way(node, active, round.tick), pending, _STRETCH, moments)
    flaw = _flaw(node, active.plan, active.plan.steps[index:end], facts, course, index)
    round.facts.seen |= {ref: None for ref in facts.seen if ref not in rates_of(facts)}
    _guard(round, moments, goal if flaw is None else ())
    return None if flaw and flaw.at == index and not flaw.miss else flaw  # the step itself finds that out


def _flaw(node: Node, plan: Plan, steps: Sequence[Step], facts: View, course: Course, first: int = 0) -> Flaw | None:
    actions, revise = node.mode.actions, getattr(node.mode.planner, "revise", None)
    predicts_all = plan.premises is not None
    return find_flaw(steps, course.goal, facts, actions, revise, first=first, predicts_all=predicts_all, course=course)


def _guard(round: Round, moments: list[Moment], goal: Sequence[Condition]) -> None:
    present = moments[0]
    ticks = present.duration if present.is_under_way or present.patience else min(present.duration, 1)
    slips_from = round.tick + ticks - (not present.patience)  # a command that is still open takes another tick
    is_foreseeable = slips_from >= round.tick
    for moment in moments:
        for need, then, args in _tests_of(moment, goal if moment is moments[-1] else ()):
            if _cannot_break(need, round):
                continue
            if is_foreseeable and need.is_data:
                if truth_within((slipping := _as_it_slips(need, then, args, round, slips_from)).bounds({})) is None:
                    round.facts.answer(slipping)
            else:
                round.facts.seen |= dict.fromkeys(rates_of(then))
        term = duration_term(moment.action) if moment.action and not moment.is_under_way else None
        is_foreseeable &= term is None or not is_timed(term, moment.before.apart(), moment.step.args)


def _cannot_break(need: Condition, round: Round) -> bool:
    """Such as that a cooldown is over: time only helps, and the game reports nothing of it."""
    rate = rates_of(round.facts).get(name := need.ref) if type(need) is Compare else None  # type: ignore[arg-type]
    return rate is not None and rate.favours(need) and name not in round.chart.sensed


def _tests_of(moment: Moment, goal: Sequence[Condition]) -> list[tuple[Condition, View, Args]]:
    """Its timed conditions, each with the facts on which it is tested."""
    facts, args, rules = moment.before.apart(), moment.step.args, moment.rules
    tests = [] if moment.is_under_way else [(need, facts, args) for need in rules.requires]
    tests += [(need, shifted(facts, moment.duration - 1), args) for need in rules.during]
    tests += [(need, moment.take().apart(), ()) for need in goal]
    return [test for test in tests if is_timed(*test)]


def _as_it_slips(need: Condition, then: View, args: Args, round: Round, slips_from: int) -> Condition:
    """A condition on the facts as they will be `then`, restated for the present ones as they go on."""
    rates, present = rates_of(then), round.facts.untracked

    def restated(node: Expr) -> Expr:
        if type(node) is Compare and node.ref in rates:
            return node.spelt_out().rewritten(restated)
        if type(node) is not Get or type(name := node.ref) is not str or name not in rates:
            return node
        if name == NOW:
            return Op("+", (Op("max", (node, Const(slips_from))), Const(then.read(NOW) - slips_from)))
        rate = rates[name].per_tick if round.mind.is_moving(name, round.tick) else 0
        allowed_for = Op("*", (Op("min", (Get(NOW), Const(slips_from))), Const(rate)))
        return Op("-", (Op("+", (node, Const(then.read(name) - present[name] + rate * round.tick))), allowed_for))

    return need.simplify(then, need.names - rates.keys(), args).rewritten(restated)


def note_schedule(round: Round, node: Node, active: ModeInstance, left: UnderWay | None = None) -> int:
    """As a step begins or waits, or a new plan takes it over with so much `left`. It gives the step's ticks."""
    assert active.plan is not None
    steps, mode = active.plan.steps[active.index : active.index + LOOKAHEAD], node.mode
    moments = simulate(steps, round.facts.apart(), mode.actions, None, Course(mode.goal, left, None, _STRETCH))
    present, known = next(moments), active.present_schedule
    step_ends = round.tick + present.duration
    if present.patience and present.duration:
        first_unmet(present.awaited, round.facts)  # so that it wakes when they hold
    if (present.duration or not present.patience) and not (known and known.step_ends == step_ends):
        is_whole = active.index + len(steps) == len(active.plan.steps)
        later = tuple([moment.duration for moment in moments]) if is_whole else ()
        round.emit(Scheduled(node.path, step_ends, step_ends + sum(later) if is_whole else None, later))
    return present.duration


def is_a_wait(node: Node, step: Step) -> bool:
    return patience_of(node.mode.actions.get(step.name)) > 0
