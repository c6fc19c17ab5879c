"""Questioning a running plan when something other than its own steps has changed what it rests on.

A plan rests on two things. Its later steps need certain facts, and a simulation finds a *flaw* there with no search.
Its choice of steps and arguments rests on *premises*, and only its planner can say what comes of a change to those.

While the planner thinks, the open step runs on, but no new command is given.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from retinue.deciding.claims import left_for
from retinue.deciding.confirming import is_the_running_plan
from retinue.deciding.failures import facts_changed_by, fail, is_among, postpone
from retinue.deciding.forecasts import Forecasts
from retinue.deciding.interruptions import has_shown
from retinue.deciding.offering import is_in_team
from retinue.deciding.plans import are_alike, ask, changes_in_words, judge, moved_among, scripted_plan
from retinue.deciding.round import Round
from retinue.deciding.steps import is_due_again, plant, run_plan, tree_of
from retinue.deciding.timing import as_it_began, flaw_in_time, is_a_wait
from retinue.machines.nodes import Node
from retinue.model.actions import Rules, rules_of
from retinue.model.conditions import shortfall
from retinue.model.effects import Effect, after, resolved
from retinue.model.expr import Search
from retinue.model.operators import HAS
from retinue.model.reads import BY_VALUE, Read, facts_among, reads_of, renew
from retinue.model.refs import Field, Ref, covers, differences, keys_of
from retinue.model.steps import Step, aim_of
from retinue.model.timing import rates_of
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.results import Broken, Candidate, Plan
from retinue.planners.simulation import Flaw, cost_of, find_flaw, simulate
from retinue.state.entries.plans import Discarded, Dropped, Reconsidered, Upheld, Verdict
from retinue.state.mind import EXECUTING, Cause, ModeInstance, Question
from retinue.trees.progress import StepRun
from retinue.trees.regression import LOOKAHEAD

_LONGEST_PAUSE = 16
"""In ticks: how long a planner is not asked about numbers that keep drifting, unless a command is due."""
_FIRST_PAUSE_OF_AN_ARGUMENT = 4
_MOST_STALE = 3
"""After so many stale answers, a plan with a flaw is not worth running on."""


def reconsider(round: Round, node: Node, active: ModeInstance) -> bool:
    """Whether the plan is to go on as it was, with its next command if that is due."""
    if not node.mode.reconsider or (node.roles and is_in_team(round.mind, node.path)):
        return True
    tree = active.tree
    if active.query is not None and (arrival := round.arrival_for(active)):
        _take_answer(round, node, active, round.consume(arrival))
    is_finishing = active.run is not None and round.uninterruptible_until(active.run.command)
    if active.phase is EXECUTING and active.tree == tree and not is_finishing:
        if flaw := _flaw(round, node, active):
            _mend(round, node, active, flaw)
        elif not _awaits_answer(active):
            _review(round, node, active)
            if active.run is None and active.phase is EXECUTING and _awaits_answer(active):
                _flaw(round, node, active)  # the step is held up, so all that it needs is to wake the NPC
    if active.phase is EXECUTING and active.tree != tree:
        begin_plan(round, node, active)
        return False
    return active.phase is EXECUTING and not _awaits_answer(active)


def begin_plan(round: Round, node: Node, active: ModeInstance) -> None:
    """Give a new plan's first command, and start to watch what the rest of it rests on."""
    run_plan(round, node, active, plant(round.actor, node, active))
    tree = round.actor.trees.get(node.path)
    if active.phase is not EXECUTING or (tree and tree.is_undisturbed(active, round.facts)) or not node.mode.reconsider:
        return
    if (flaw := _flaw(round, node, active)) and flaw.miss and node.is_timed:
        round.unsettled = True  # the next pass mends it
    elif flaw:  # it is no news: its author expects the world to change in time
        round.emit(Upheld(node.path, f"it takes on trust that {flaw}", active.reads, flaw.at))
    if node.solver is not None:
        _review(round, node, active)  # a cheaper plan may have come up since this one was made
    else:
        _moved(round, node, active)  # so that a change wakes it


def _flaw(round: Round, node: Node, active: ModeInstance) -> Flaw | None:
    regression = tree_of(round, node, active).regression_at(active.index)
    return None if regression and regression.holds(round.facts) else flaw_ahead(round, node, active)


def _premises(plan: Plan | None, renewed: tuple[Read, ...] | None = None) -> tuple[Read, ...]:
    """If its planner has not said which of its reads they are, any might be."""
    if renewed is not None or plan is None:
        return renewed or ()
    return plan.reads or () if plan.premises is None else plan.premises


def _cause(active: ModeInstance) -> Cause | None:
    return active.query.question.cause if active.query and active.query.question else None


def _awaits_answer(active: ModeInstance) -> bool:
    return _cause(active) in (Cause.FLAW, Cause.PREMISE)


def _mend(round: Round, node: Node, active: ModeInstance, flaw: Flaw) -> None:
    reason, can_run_on = str(flaw), active.run is not None and flaw.at > active.index
    if not _awaits_answer(active):
        round.emit(Reconsidered(node.path, reason))
    if node.solver is None and (node.mode.script is None or flaw.at > active.index):
        _mend_steps(round, node, active, flaw)
    elif node.solver is None or not can_run_on or active.stale > _MOST_STALE:
        round.cancel_step(active)
        round.emit(Dropped(node.path, reason))
    elif not _awaits_answer(active):
        ask(round, node, active, Question(Cause.FLAW, reason, active.index))


def _mend_steps(round: Round, node: Node, active: ModeInstance, flaw: Flaw) -> None:
    """A hook may have other steps to offer. The same ones again would be no use."""
    assert active.plan is not None
    new = active.plan if node.mode.script is None else scripted_plan(round, node)
    if new.steps != active.plan.steps:
        judge(round, node, active, new)
        return
    round.cancel_step(active)
    causes = [
        *reads_of([flaw.unmet], round.facts, round.chart.facts),
        *(new.reads or ()),
        *flaw.causes(round.facts.apart()),
    ]
    if not postpone(round, node, flaw.unmet, causes):
        step = active.plan.steps[min(flaw.at, len(active.plan.steps) - 1)]
        fail(round, node, str(flaw), causes, step=step, shut=True)


def _review(round: Round, node: Node, active: ModeInstance) -> None:
    if not (moved := _moved(round, node, active)):
        return
    assert active.plan is not None
    facts, last_begun = left_for(round, node).apart(), active.index - (active.run is None)
    own = facts_changed_by(active.plan.steps[last_begun : last_begun + 1] if last_begun >= 0 else (), node)
    outside = [read for read in moved if not (_is_own(read, own, facts) or _has_used_up(node, active, read, facts))]
    may_absorb = not node.mode.operands or _is_command_due(round, node, active)  # not before its arguments have it
    if node.mode.operands and not outside and may_absorb and _refill(round, node, active):
        return
    if active.run is None and len(outside) < len(moved) and may_absorb:
        renewed = [
            read.renewed(facts) if read in moved and read not in outside else read
            for read in _premises(active.plan, active.reads)
        ]
        round.emit(Upheld(node.path, "its own step made the change", tuple(renewed), active.horizon))
    if not outside:
        return
    is_drift = all(read.has_only_drifted(facts) and not _gave_a_name(node, active, read) for read in outside)
    if node.solver is None:
        _run_hook_again(round, node, active, outside, is_drift)
    else:
        _question(round, node, active, outside, is_drift)


def _question(round: Round, node: Node, active: ModeInstance, moved: list[Read], is_drift: bool) -> None:
    """Drift is looked at less and less often. It holds up a command only where the answer will come in the tick."""
    is_due, pause = _is_command_due(round, node, active), 0
    gave_argument = any(_gave_argument(node, active, read) for read in moved)
    would_always_wait = active.is_slow and (active.was_overtaken or _keeps_drifting(round, active))
    if node.mode.cheaper_by is not None and not gave_argument:
        cause = Cause.COST
    elif not is_drift or active.stale or (is_due and (gave_argument or not would_always_wait)):
        cause = Cause.PREMISE
    else:
        cause = Cause.DRIFT
    if cause is not Cause.PREMISE and (active.query is not None or (is_drift and _is_pausing(round, active))):
        return
    if is_drift:
        pause = _next_pause(round, active, gave_argument)
    round.emit(Reconsidered(node.path, reason := changes_in_words(moved), pause))
    ask(round, node, active, Question(cause, reason, active.index), urgent=is_due and cause is not Cause.COST)


def rests_through_drift(round: Round, node: Node, active: ModeInstance) -> bool:
    """For a mode whose planner found nothing to do. That is asked about drift less and less often too."""
    if node.solver is None or not active.reads or round.actor.environment.turn_based:
        return False
    moved = moved_among(active.reads, facts := left_for(round, node))
    is_drift = all(read.has_only_drifted(facts) for read in moved)
    if not (moved and is_drift and node.argument_facts.isdisjoint(facts_among(moved))):
        return False
    if _is_pausing(round, active):
        return True
    round.emit(Reconsidered(node.path, changes_in_words(moved), _next_pause(round, active, False)))
    return False


def _keeps_drifting(round: Round, active: ModeInstance) -> bool:
    return active.pause > 0 and round.tick - active.looked <= active.pause + round.settings.cooldown


def _is_pausing(round: Round, active: ModeInstance) -> bool:
    return active.pause > 0 and not round.has_reached(active.looked + active.pause)


def _next_pause(round: Round, active: ModeInstance, is_for_an_argument: bool) -> int:
    """A new argument costs the game a cancel, and the step its progress."""
    if not _keeps_drifting(round, active):
        return _FIRST_PAUSE_OF_AN_ARGUMENT if is_for_an_argument else 1
    return 2 * active.pause if is_for_an_argument else min(2 * active.pause, _LONGEST_PAUSE)


def _gave_a_name(node: Node, active: ModeInstance, read: Read) -> bool:
    """An integer among the arguments is more likely an id than an amount."""
    return type(read.version) is int and _gave_argument(node, active, read)


def _is_own(read: Read, own: tuple[Ref, ...], facts: View) -> bool:
    """A step that changes one key does not answer for the others."""
    was, now = read.version, read.version_in(facts)
    if not (isinstance(was, dict) and isinstance(now, dict)):
        return is_among(read, own)
    changed = differences(read.fact, keys_of(read.ref or ""), was, now)
    return all(any(covers(written, ref) for written in own) for ref in changed)


def _has_used_up(node: Node, active: ModeInstance, read: Read, facts: View) -> bool:
    """Whether the read is of a thing that the step just done was given, that is gone, and that no later step needs."""
    if node.solver is None or active.plan is None or active.run is not None or not active.index:
        return False
    question, used, needed = read.question, active.plan.steps[active.index - 1].args, _arguments(_rest(active))
    if isinstance(question, Search) and not question.counts:
        things = read.version or ()
    else:
        things = (question.thing,) if isinstance(question, Field) else ()
    return any(
        thing in used and thing not in needed and facts.read(Field(read.fact, thing, "id")) is None for thing in things
    )


def _moved(round: Round, node: Node, active: ModeInstance) -> list[Read]:
    """Those of the premises that call for a decision now. Only such as cannot wait for the step's end are watched."""
    if not (premises := _premises(active.plan, active.reads)):
        return []
    facts, is_due = left_for(round, node), _is_command_due(round, node, active)
    moved, unwatched = [], facts.apart()
    can_change = node.solver is not None or bool(_arguments(_rest(active)))
    for read in premises:
        if not (_is_still_wanted(node, active, read) if read.op == HAS else can_change):
            continue
        if read.moved(facts) if _is_urgent(node, active, read) else is_due and read.moved(unwatched):
            moved.append(read)
    return moved


def _is_command_due(round: Round, node: Node, active: ModeInstance) -> bool:
    """The next step's, or the same one again."""
    assert active.plan is not None
    if round.commands_in_the_way(node):
        return False
    if (run := active.run) is None:
        return not (node.is_timed and is_a_wait(node, active.plan.steps[active.index]))
    return is_due_again(round, node, active.plan.steps[active.index], run)


def _is_still_wanted(node: Node, active: ModeInstance, option: Read) -> bool:
    """An option that a finished step has used may well have left the list."""
    assert active.plan is not None
    return _gave_argument(node, active, option) and option.operand not in _arguments(active.plan.steps[: active.index])


def _is_urgent(node: Node, active: ModeInstance, read: Read) -> bool:
    """A hook's or a plain planner's steps may not declare their effects, so the open one may be moving a number."""
    assert active.plan is not None
    may_drift = active.plan.premises is None and type(read.version) in (int, float, tuple)
    return (
        not may_drift
        or (type(read.question) in (Field, Search) and bool(active.plan.choices))
        or _gave_argument(node, active, read)
    )


def _gave_argument(node: Node, active: ModeInstance, read: Read) -> bool:
    """Whether it is a task's argument, or its old value stands among those of the remaining steps."""
    if read.op == HAS:
        return read.operand in _arguments(_rest(active))
    is_literal = read.op == BY_VALUE and node.mode.cheaper_by is None and read.version in _arguments(_rest(active))
    return is_literal or not node.argument_facts.isdisjoint(facts_among([read]))


def _rest(active: ModeInstance) -> Sequence[Step]:
    assert active.plan is not None
    return active.plan.steps[active.index : active.index + LOOKAHEAD]


def _arguments(steps: Sequence[Step]) -> list[Value]:
    return [arg for step in steps for arg in step.args]


def _run_hook_again(round: Round, node: Node, active: ModeInstance, moved: list[Read], is_drift: bool) -> None:
    """A hook chooses its steps once, but their arguments follow the facts."""
    written, old, new, pause = len(round.entries), active.plan, scripted_plan(round, node), 0
    assert old is not None
    moved_among(new.reads or (), left_for(round, node))  # so that a change to what it reads now wakes it
    is_alike, reason = are_alike(old.steps, new.steps), changes_in_words(moved)
    if new.steps != old.steps and (is_alike or any(_gave_argument(node, active, read) for read in moved)):
        is_same_aim = is_alike and all(
            aim_of(a.call) == aim_of(b.call) for a, b in zip(old.steps, new.steps, strict=True)
        )
        if is_same_aim and not _is_command_due(round, node, active):
            # A command that was given anew at each pace of its target would never end.
            if _is_pausing(round, active) and len(round.entries) == written:
                return
            pause = _next_pause(round, active, True)
        round.emit(Reconsidered(node.path, reason, pause))
        judge(round, node, active, new)
    elif not is_drift or len(round.entries) > written:  # a hook is not to ask the world in every round
        round.emit(Reconsidered(node.path, reason))
        _uphold(round, node, active, "its arguments are the same", new if is_alike else None)


def _refill(round: Round, node: Node, active: ModeInstance) -> bool:
    """Give the remaining steps the values that its own step has made. Whether any argument was out of date."""
    old, new, done = active.plan, scripted_plan(round, node), active.index
    assert old is not None
    if not are_alike(old.steps, new.steps) or tuple(old.steps[done:]) == tuple(new.steps[done:]):
        return False
    round.emit(Reconsidered(node.path, "its own step has changed an argument"))
    judge(round, node, active, replace(new, steps=(*old.steps[:done], *new.steps[done:])))
    return True


def _take_answer(round: Round, node: Node, active: ModeInstance, candidate: Candidate) -> None:
    cause, plan = _cause(active), candidate if isinstance(candidate, Plan) else None
    if (
        cause is Cause.COST
        and not isinstance(candidate, Broken)
        and (reason := _why_no_better(round, node, active, plan))
    ):
        _uphold(round, node, active, reason, plan)
    elif plan and not plan.blames and cause is Cause.DRIFT and is_the_running_plan(active, plan):
        _uphold(round, node, active, "the numbers have not changed it", plan)
    elif (
        cause is Cause.DRIFT and active.query and active.query.question and active.query.question.index != active.index
    ):
        round.emit(Discarded(node.path, active.query.id, Verdict.STALE, "a step has ended since", plan))
    elif cause is Cause.PREMISE and plan and _only_lacks_what_has_shown(round, node, active, plan):
        _uphold(round, node, active, "the new plan is the rest of it", plan)
    else:
        judge(round, node, active, candidate)


def _why_no_better(round: Round, node: Node, active: ModeInstance, other: Plan | None) -> str | None:
    assert active.plan is not None
    if other is None:
        return "no other plan was found"
    cost = cost_of(active.plan.steps[active.index :], round.facts.apart(), node.mode.actions)
    if other.cost < cost * (1 - (node.mode.cheaper_by or 0)):
        return None
    return f"the rest of it costs {cost:.4g}, and the best plan {other.cost:.4g}"


def _only_lacks_what_has_shown(round: Round, node: Node, active: ModeInstance, plan: Plan) -> bool:
    rest = _rest(active)
    if plan.decomposition or active.run is None or not has_shown(round, node.path, rest[0], active.run):
        return False
    return len(plan.steps) == len(rest) - 1 and all(a.call == b.call for a, b in zip(plan.steps, rest[1:], strict=True))


def _uphold(round: Round, node: Node, active: ModeInstance, reason: str, answer: Plan | None) -> None:
    """On the answer's premises, as they were when it was worked out, so that a change since is not lost."""
    premises = renew(_premises(active.plan, active.reads), round.facts.apart()) if answer is None else _premises(answer)
    round.emit(Upheld(node.path, reason, premises, active.horizon))


def flaw_ahead(round: Round, node: Node, active: ModeInstance) -> Flaw | None:
    """Of the present step's preconditions only those on its targets count, as it may use the others up."""
    plan, index, mode = active.plan, active.index, node.mode
    assert plan is not None
    horizon = len(plan.steps) + 1 if active.horizon is None else active.horizon
    if index >= horizon:
        return None
    rules = rules_of(step := plan.steps[index], mode.actions)
    if rules.of_targets and (flaw := _lost_target(round, node, active, step, rules)):
        return flaw
    predicts_all, end = plan.premises is not None, min(index + LOOKAHEAD, horizon)
    later = plan.steps[index + 1 : end]
    goal = mode.goal if horizon > len(plan.steps) <= end and not plan.partial else ()
    if not (node.is_timed or ((later or goal) and (rules.effects or predicts_all))):
        return None
    facts = round.facts.apart() if node.is_timed else round.facts
    known = facts.seen.copy()
    changes = resolved(rules.effects, as_it_began(facts, active) if node.is_timed else facts, step.args)
    pending = _yet_to_come(round, facts, changes, active.run)
    if node.is_timed:
        return flaw_in_time(round, node, active, facts, end, goal, pending)
    revise = getattr(mode.planner, "revise", None)
    flaw = find_flaw(
        later, goal, facts, mode.actions, revise, first=index + 1, pending=pending, predicts_all=predicts_all
    )
    if flaw is None and (
        drifting := [name for name in round.chart.measures if name in facts.seen and name not in known]
    ):
        forecasts = Forecasts(drifting)
        began_at = _began_at(active.run) if active.run else {}
        forecasts.change(rules.effects, [c for c in changes if any(c.ref == p.ref for p in pending)], began_at)
        forecasts.follow(simulate(later, after(pending, facts.apart()), mode.actions), goal, predicts_all)
        forecasts.guard(round.facts)
    return flaw


def _lost_target(round: Round, node: Node, active: ModeInstance, step: Step, rules: Rules) -> Flaw | None:
    """One that is gone or no longer matches, unless that is the step's own doing."""
    if (run := active.run) is not None and run.outcome is not None:
        return None
    own = {effect.ref_for(step.args) for effect in rules.effects} if run or _starts_now(round, node, active) else set()
    probe, seen = round.facts.apart(), round.facts.seen
    for at in rules.of_targets:
        probe.seen.clear()
        holds = rules.requires[at].evaluate(probe, step.args)
        for ref in probe.seen:
            if ref not in own:  # or a walk to a thing within some radius would wake the NPC at every pace
                seen[ref] = None
        if not (holds or (run and (not own.isdisjoint(probe.seen) or has_shown(round, node.path, step, run)))):
            condition = rules.requires[at].given(step.args)
            return Flaw(active.index, condition, f"{step} needs {shortfall(condition, round.facts)}")
    return None


def _starts_now(round: Round, node: Node, active: ModeInstance) -> bool:
    """For a step that has yet to start: whether this round is sure to try it, unless it questions the plan first."""
    return not (round.turn_based or node.team_steps or _awaits_answer(active)) and _is_command_due(round, node, active)


def _began_at(run: StepRun) -> dict[Ref, Value]:
    """The numbers to which the step adds."""
    return {proof.ref: proof.value for proof in run.proofs if proof.op != "=="} | dict(run.counters)


def _yet_to_come(round: Round, facts: View, changes: list[Effect], run: StepRun | None) -> list[Effect]:
    """The present step's changes, such that an increment which the game has made already does not count twice."""
    if run is None:
        return changes
    before, left = _began_at(run), []
    for change in changes:
        if change.op == "+=" and change.ref in before:
            start, rate = before[change.ref], rates_of(facts).get(change.fact)
            moved = (facts.read(change.ref) or 0) - (rate.carry(start, round.tick - run.began) if rate else start)
            low, high = sorted((0, change.value))
            left.append(change.but(value=change.value - min(max(moved, low), high)))
        elif change.op == "=" or round.chart.facts[change.fact].owned or change.value > 0:
            left.append(change)  # where there is no telling, the plan has the benefit of the doubt
    return left
