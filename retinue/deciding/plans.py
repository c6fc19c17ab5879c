"""Getting a mode a plan: asking for one, judging the candidate, and adopting it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from retinue.deciding.avoiding import avoid, leanings_of, to_avoid
from retinue.deciding.claims import (
    PlanClaims,
    claims_in,
    has_turn,
    left_for,
    refused_among,
    searches_in,
    see_grants,
    stacks_for,
    take,
    wait_for_more,
    wait_for_steps,
)
from retinue.deciding.confirming import confirmed, could_turn_a_failure, following
from retinue.deciding.drawing import (
    draw_for,
    draws_again,
    draws_around,
    is_for_no_thing,
    keep_methods,
    none_in_words,
    undrawn,
    wants_of,
)
from retinue.deciding.failures import await_cooling, await_turn, fail, postpone
from retinue.deciding.pacing import coolings_among
from retinue.deciding.round import Round
from retinue.deciding.shared import UNLIMITED, usage_of
from retinue.deciding.timing import flaw_in_candidate, note_schedule, under_way
from retinue.machines.hooks import Context, steps_of
from retinue.machines.nodes import Node
from retinue.machines.transitions import DONE
from retinue.model.actions import rules_of
from retinue.model.clock import NOW
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.operators import HAS
from retinue.model.reads import Read, distinct, facts_among, reads_by_value, reads_of, renew
from retinue.model.steps import Step, aim_of
from retinue.model.tables.finding import Choice, latest_of
from retinue.model.tables.table_view import leaning
from retinue.model.values import Value, call_label
from retinue.model.view import View
from retinue.planners.protocol import Query
from retinue.planners.results import LONGEST_UNPACKED, Broken, Candidate, LongPlan, NoPlan, Plan
from retinue.planners.simulation import Flaw, without_clock
from retinue.planners.validation import storable_steps
from retinue.state.deltas import is_bulky
from retinue.state.entries.claims import Blocked, Retargeted
from retinue.state.entries.modes import Faulted
from retinue.state.entries.plans import (
    Adopted,
    Discarded,
    Dropped,
    Queried,
    Replaced,
    Restless,
    Satisfied,
    Suspected,
    Verdict,
    Waiting,
)
from retinue.state.mind import BLOCKED, EXECUTING, PLANNING, READY, SATISFIED, WAITING, ModeInstance, Question
from retinue.state.reservations import Claims

NO_CLAIMS = PlanClaims()
_LATE_REFUSALS = 3
"""After so many, "no plan" stands, or a fact that never stands still would keep a hopeless goal from being given up."""


def review_rest(round: Round, node: Node, active: ModeInstance) -> None:
    """For a mode that is satisfied or blocked: start again if the reason for that has gone."""
    if active.phase is SATISFIED and (unmet := first_unmet(node.mode.goal, round.facts)) is not None:
        round.emit(Dropped(node.path, f"it wants {shortfall(unmet, round.facts)}"))
    elif active.reads and (moved := moved_among(active.reads, left_for(round, node))):
        round.emit(Dropped(node.path, changes_in_words(moved)))
    elif active.phase is BLOCKED and has_turn(round, node):
        round.emit(Dropped(node.path, "its turn has come"))


def moved_among(reads: Iterable[Read], facts: View) -> list[Read]:
    return [read for read in reads if read.moved(facts)]


def seek_plan(round: Round, node: Node, active: ModeInstance) -> None:
    mode = node.mode
    if active.phase is SATISFIED and mode.loop and active.reads is None:
        round.emit(Dropped(node.path, "it loops"))
    if (phase := active.phase) is PLANNING:
        if round.arrivals and (arrival := round.arrival_for(active)):
            judge(round, node, active, round.consume(arrival))
    elif phase is READY:
        if node.draws or node.method_lots:
            draw_for(round, node, active)
            if mode.operands and (lacking := undrawn(round, node)):
                _wait_to_draw(round, node, none_in_words(lacking[0]))
                return
        if mode.planner is not None:
            ask(round, node, active)
        else:
            plan = node.fixed_plan if mode.script is None else scripted_plan(round, node)
            judge(round, node, active, _with_free_targets(round, node, plan) if node.draws else plan)
    elif phase is WAITING:
        assert active.plan is not None
        if round.has_reached(active.deadline + 1):
            _reject(round, node, active, active.plan)
        else:
            judge(round, node, active, active.plan)


def _with_free_targets(round: Round, node: Node, plan: Plan) -> Plan:
    """It waits in line for what it drew only if there is nothing else to draw."""
    owed: Claims = ()
    while node.claims and node.mode.operands and (refused := refused_among(round, node, claims_in(round, node, plan))):
        if not draws_around(round, node, owed := owed + refused):
            break
        plan = scripted_plan(round, node)
    return plan


def _wait_to_draw(round: Round, node: Node, reason: str) -> None:
    """Its steps cannot do without the target, as a planner might."""
    searches = searches_in(round, wants := wants_of(round, node))
    causes = [read for read in wants if not searches_in(round, [read])]
    fail(round, node, reason, causes, shut=True, searches=searches)


def satisfy(round: Round, node: Node, reads: tuple[Read, ...] | None = None) -> None:
    round.emit(Satisfied(node.path, reads))
    round.announce(node, DONE)


def causes_of(round: Round, node: Node, plan: Plan) -> list[Read]:
    """What a failure of this plan depended on."""
    return [*(plan.reads or ()), *reads_of(node.mode.goal, round.facts, round.chart.facts)]


def ask(round: Round, node: Node, active: ModeInstance, question: Question | None = None, urgent: bool = False) -> None:
    calls, things = to_avoid(round, node)
    snapshot = round.snapshot()
    left_out: tuple[str, ...] = ()
    if round.chart.keyed:
        left_out = tuple([name for name in round.chart.keyed if is_bulky(snapshot[name])])
        snapshot |= dict.fromkeys(left_out)
    query, generation, decision = round.mind.queries + 1, active.generation + 1, round.decision_of(node.path)
    urgent |= active.stale > 0
    if question is not None and node.is_timed:
        question = replace(question, under_way=under_way(node, active, round.tick))
    round.emit(Queried(node.path, query, generation, snapshot, calls, urgent, left_out, question, decision, things))


def scripted_plan(round: Round, node: Node) -> Plan:
    """With none of the things at which the NPC has failed, unless that leaves it nothing to do."""
    shunned = to_avoid(round, node)[1]
    plan = _run_script(round, node, shunned)
    if shunned and (not plan.steps or any(None in step.args for step in plan.steps)):
        fallback = _run_script(round, node, ())
        return replace(fallback, reads=distinct([*(plan.reads or ()), *(fallback.reads or ())]))
    return plan


def _run_script(round: Round, node: Node, shunned: tuple[tuple[str, Value], ...]) -> Plan:
    mode, declared, choices = node.mode, round.chart.facts, list[Choice]()
    assert mode.script is not None
    context = Context(round, round.mind.npc, node.path)
    context.facts = facts = left_for(round, node).apart()
    if round.chart.tables:
        leanings = leanings_of(node, round.mind.active.get(node.path), shunned)
        facts.untracked = leaning(facts.untracked, leanings._replace(made=choices))
    with round.drawing_for(node.path):
        steps = storable_steps(steps_of(mode.script, context), declared, mode.actions)
    for step in steps:
        rules_of(step, mode.actions)  # wrong arguments are the hook's fault, so they raise here
    reads = tuple(reads_by_value(facts.seen, facts, declared))
    reads = without_clock(reads, facts, but_rates=True) if steps and round.mind.drifts else reads
    return Plan(steps, 0, reads, choices=latest_of(choices))


def has_other_steps(round: Round, node: Node) -> bool:
    """Whether the hook of a mode that was given up would now do something that has not failed."""
    failed = set(map(aim_of, round.mind.failures[node.path].avoid))
    try:
        steps = scripted_plan(round, node).steps
    except Exception:  # it is reported if the mode is ever entered on such facts
        return False
    return bool(steps) and failed.isdisjoint(aim_of(step.call) for step in steps)


def judge(round: Round, node: Node, active: ModeInstance, candidate: Candidate) -> None:
    if node.mode.goal and first_unmet(node.mode.goal, round.facts) is None:
        _report_if_broken(round, node, candidate)
        satisfy(round, node)
    elif (usable := usable_form(round, node, active, candidate)) is None:
        return
    elif (plan := usable[0]).steps:
        _adopt(round, node, active, plan, usable[1])
        if node.method_lots:
            keep_methods(round, node, plan)
    elif node.mode.goal:
        reason = "the plan is empty, but the goal does not hold"
        _refuse(round, node, active, Verdict.INVALID, reason, causes_of(round, node, plan))
    else:
        round.cancel_step(active)
        satisfy(round, node, (plan.reads or ()) if node.mode.loop else None)


def usable_form(round: Round, node: Node, active: ModeInstance, candidate: Candidate) -> tuple[Plan, PlanClaims] | None:
    """The plan that it could adopt, with its claims. If there is none, the candidate is discarded."""
    # A candidate is judged once, so what it read need not wake the NPC.
    facts = (left_for(round, node) if round.mind.holdings else round.facts).apart()
    moved = moved_among(candidate.reads or (), facts)
    if not isinstance(candidate, Plan):
        _report_if_broken(round, node, candidate)
        news = [read for read in moved if could_turn_a_failure(read, facts)]
        if news and active.stale < _LATE_REFUSALS:
            round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, changes_in_words(news)))
        elif node.draws and isinstance(candidate, NoPlan) and draws_again(round, node, active, candidate):
            round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, str(candidate)))
        else:
            _take_refusal(round, node, active, candidate)
        return None
    claims = claims_in(round, node, candidate) if node.claims else NO_CLAIMS
    if round.chart.turns and active.phase is not EXECUTING and _had_last_turn(round, node, active, candidate, claims):
        return None
    refused = refused_among(round, node, claims) if node.claims else ()
    flaw = flaw_in_candidate(round, node, active, candidate, facts) if node.is_timed and not refused else None
    if flaw and not (moved and node.solver):
        _discard_as_untimely(round, node, active, candidate, flaw)
        return None
    if not (refused or flaw) and (plan := confirmed(node, active, candidate, moved, facts) if moved else candidate):
        return None if plan.blames and _has_failed_again(round, node, active, plan) else (plan, claims)
    if other := _retargeted(round, node, active, candidate, refused):
        round.emit(Retargeted(node.path, _taken_in_words(refused) if refused else changes_in_words(moved)))
    elif refused:
        _wait_in_line(round, node, active, candidate, claims, refused)
    else:
        _discard_as_stale(round, node, active, candidate, moved)
    return other


def _had_last_turn(round: Round, node: Node, active: ModeInstance, plan: Plan, claims: PlanClaims) -> bool:
    """Steps that claimed a shared cooldown again before it was over would keep it from the others for ever."""
    for cooling in coolings_among(round, claims.passing) if node.role is None else ():
        if not cooling.is_over.holds(round.facts.apart()):
            if active.query is not None:
                round.emit(Discarded(node.path, active.query.id, Verdict.REJECTED, "it is the others' turn"))
            await_cooling(round, node, cooling, () if node.solver else plan.reads or ())
            return True
    return False


def _has_failed_again(round: Round, node: Node, active: ModeInstance, plan: Plan) -> bool:
    """A planner may go on from a way that has failed to another, but not round and round them."""
    known = {aim_of(avoidance.call) for avoidance in round.mind.avoided}
    if known.isdisjoint(map(aim_of, plan.blames)):
        avoid(round, node, plan.blames)
        return False
    reason = f"{call_label(*plan.blames[0])} has failed again"
    round.emit(Discarded(node.path, _query_id(active), Verdict.NO_PLAN, reason))
    round.cancel_step(active)
    fail(round, node, reason, plan.reads or (), blames=plan.blames)
    return True


def _discard_as_stale(round: Round, node: Node, active: ModeInstance, plan: Plan, moved: list[Read]) -> None:
    """That others got to its things or places first is no fault of the game's."""
    round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, changes_in_words(moved), plan))
    restless = [read for read in moved if round.chart.contested.isdisjoint(facts_among([read]))]
    if restless and active.stale >= round.settings.stale_streak:
        reason = f"{active.stale} plans in a row came too late: {changes_in_words(restless)} each time"
        round.emit(Restless(node.path, reason))
        round.cancel_step(active)
        fail(round, node, reason, shut=True, planless=_can_ask_outside(round, node, restless))


def _discard_as_untimely(round: Round, node: Node, active: ModeInstance, plan: Plan, flaw: Flaw) -> None:
    """A planner may find another way, and a lot another target. Other steps are given up until their time has come."""
    if node.solver is not None:
        _discard_as_stale(round, node, active, plan, reads_by_value([NOW], round.facts.apart(), {}))
        return
    causes = [*(plan.reads or ()), *flaw.causes(round.facts.apart())]
    if postpone(round, node, flaw.unmet, causes):
        return
    if node.draws and draws_again(round, node, active, plan):
        round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, str(flaw)))
    else:
        fail(round, node, str(flaw), causes, shut=True)


def _report_if_broken(round: Round, node: Node, candidate: Candidate) -> None:
    if isinstance(candidate, Broken):
        round.emit(Faulted(node.path, "the planner", candidate.why, candidate.traceback))


def _take_refusal(round: Round, node: Node, active: ModeInstance, candidate: Candidate) -> None:
    """With no plan for want of things, the mode waits in line, as asking again before its turn is no use."""
    in_vain = [read for read in candidate.reads or () if is_for_no_thing(read)]
    lacking = [each for each in undrawn(round, node) if each.find.table in facts_among(in_vain)]
    reason = none_in_words(lacking[0]) if lacking and isinstance(candidate, NoPlan) else str(candidate)
    reads = (*[read for read in candidate.reads or () if read not in in_vain], *wants_of(round, node))
    refusal = candidate if isinstance(candidate, NoPlan) else NoPlan(is_unsure=True)
    if mistake := refusal.mistake:
        round.emit(Suspected(node.path, mistake))
    searches = searches_in(round, reads)
    causes = [read for read in reads if not (searches and searches_in(round, [read]))] + following(reads, round.facts)
    verdict = Verdict.INVALID if isinstance(candidate, Broken) else Verdict.NO_PLAN
    round.emit(Discarded(node.path, _query_id(active), verdict, reason))
    round.cancel_step(active)
    can_ask = _can_ask_outside(round, node, reads)
    is_sure = node.solver is not None and node.solver.states_its_grounds and not refusal.is_unsure
    fail(
        round,
        node,
        reason,
        causes,
        blames=getattr(candidate, "blames", ()),
        shut=bool(searches or mistake) or (node.is_timed and any(read.ref == NOW and read.op for read in reads)),
        searches=searches + stacks_for(round, searches),
        planless=can_ask,
        is_unsure=can_ask and not is_sure,
    )


def _can_ask_outside(round: Round, node: Node, reads: Iterable[Read]) -> bool:
    """Not if its plan may depend on what an `on_enter` hook writes."""
    declared, has_hook = round.chart.facts, any(outer.mode.on_enter for outer in node.lineage)
    return not (has_hook and any(declared[fact].owned for fact in facts_among(reads) if fact in declared))


def _retargeted(
    round: Round, node: Node, active: ModeInstance, plan: Plan, refused: Claims
) -> tuple[Plan, PlanClaims] | None:
    """The same plan with other targets, if losing some is its only trouble. This is what prevents a stampede."""
    mode, declared = node.mode, round.chart.facts
    if not node.retargets or isinstance(plan, LongPlan):
        return None
    facts = left_for(round, node).apart()
    moved = (declared.get(read.fact) for read in plan.reads or () if read.moved(facts))
    if not all(found and (found.places or found.table) for found in moved):
        return None
    if node.claims:
        see_grants(round)
    query = Query(
        left_for(round, node, refused).apart(),
        mode.goal,
        mode.tasks,
        avoid=to_avoid(round, node)[0],
        declared=declared,
        progress=active.progress,
    )
    round.actor.environment.retargets_left -= 1
    if not (other := mode.planner.retarget(plan, query)):  # type: ignore[union-attr]
        return None
    other = replace(other, steps=storable_steps(other.steps, declared, mode.actions))
    if plan.premises is not None:
        kept = renew([read for read in plan.premises if read.op != HAS], round.facts.apart())
        listed = [read for read in other.reads or () if read.op == HAS]
        other = replace(other, premises=distinct([*kept, *listed, *(other.premises or ())]))
    claims = claims_in(round, node, other) if node.claims else NO_CLAIMS
    return None if refused_among(round, node, claims) else (other, claims)


def _wait_in_line(
    round: Round, node: Node, active: ModeInstance, plan: Plan, claims: PlanClaims, refused: Claims
) -> None:
    """A refused claim is stale input. With no planner to find another way, the mode waits for the place or thing."""
    if node.mode.planner is not None:
        if places := tuple([claim for claim in refused if claim.capacity]):
            wait_for_more(round, node.path, places, len(places))
        round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, _taken_in_words(refused), plan))
        return
    wait_for_steps(round, node.path, plan, claims, refused)
    if active.phase is EXECUTING:
        round.cancel_step(active)
        round.emit(Dropped(node.path, _taken_in_words(refused)))
    causes = causes_of(round, node, plan)
    if not await_turn(round, node, coolings_among(round, refused), causes):
        round.emit(Blocked(node.path, tuple(causes)))


def _taken_in_words(refused: Claims) -> str:
    return f"{refused[0]} is taken"


def _adopt(round: Round, node: Node, active: ModeInstance, plan: Plan, claims: PlanClaims) -> None:
    is_waiting, query = active.phase is WAITING, _query_id(active)
    if active.phase is EXECUTING:
        _take_over(round, node, active, plan, claims)
        return
    if is_waiting and not round.has_reached(active.last_try + 1):  # one try in a tick
        return
    if round.room is UNLIMITED or _fits(round):
        round.emit(Adopted(node.path, query, round.mind.trees + 1, plan))
        if node.claims:
            take(round, node, active.tree, claims)
    elif round.has_reached(deadline := active.deadline if is_waiting else round.tick + round.settings.capacity_wait):
        _reject(round, node, active, plan)
    else:
        tries = active.tries + 1 if is_waiting else 0
        round.emit(Waiting(node.path, query, deadline, tries, None if plan is active.plan and is_waiting else plan))
        round.wake_at(round.tick + 1)


def _take_over(round: Round, node: Node, active: ModeInstance, plan: Plan, claims: PlanClaims) -> None:
    """The new plan has the old one's capacity, and its open command too if it begins with that."""
    old, index = active.plan, active.index
    assert old is not None
    start = 0 if node.mode.goal or plan.premises is not None else resume_at(old.steps, plan.steps, index)
    left = node.is_timed and under_way(node, active, round.tick)
    keeps = active.run is not None and plan.steps[start].call == old.steps[index].call
    if not keeps:
        round.cancel_step(active)
    round.emit(Replaced(node.path, _query_id(active), round.mind.trees + 1, plan, start, keeps))
    if keeps and left:
        note_schedule(round, node, active, left)
    if node.claims:
        take(round, node, active.tree, claims)


def _fits(round: Round) -> bool:
    needed = usage_of(round.mind, new_trees=1)
    return needed.trees <= round.room.trees and needed.commands <= round.room.commands


def _reject(round: Round, node: Node, active: ModeInstance, plan: Plan) -> None:
    _refuse(round, node, active, Verdict.REJECTED, "no capacity came free by the deadline", plan.reads or ())


def _refuse(
    round: Round, node: Node, active: ModeInstance, verdict: Verdict, reason: str, reads: Iterable[Read]
) -> None:
    round.emit(Discarded(node.path, _query_id(active), verdict, reason))
    round.cancel_step(active)
    fail(round, node, reason, reads)


def changes_in_words(moved: Iterable[Read]) -> str:
    names = list(dict.fromkeys(map(str, moved)))[:4]
    return f"{' and '.join(names)} {'has' if len(names) == 1 else 'have'} changed"


def _query_id(active: ModeInstance) -> int:
    return active.query.id if active.query else 0


def resume_at(old: Sequence[Step], new: Sequence[Step], index: int) -> int:
    """What is done stays done, unless it was for an old target."""
    if not are_alike(old, new):
        return index if len(old) == len(new) and old[:index] == new[:index] else 0
    outdated = [
        arg for was, now in zip(old[index:], new[index:], strict=True) for arg in was.args if arg not in now.args
    ]
    redone = (at for at in range(index) if any(arg in outdated and arg not in new[at].args for arg in old[at].args))
    return next(redone, index)


def are_alike(old: Sequence[Step], new: Sequence[Step]) -> bool:
    """Whether only their arguments differ."""
    return len(old) == len(new) <= LONGEST_UNPACKED and all(a.name == b.name for a, b in zip(old, new, strict=True))
