"""Getting a mode a plan: asking for one, judging the candidate, and adopting it."""

from collections.abc import Iterable

from retinue.deciding.capacity import UNLIMITED, usage_of
from retinue.deciding.claims import places_of, refused_among, wait_for
from retinue.deciding.failures import fail
from retinue.deciding.round import Round
from retinue.machines.hooks import Context, outputs_of
from retinue.machines.nodes import Node
from retinue.machines.transitions import DONE
from retinue.model.actions import rules_of
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.reads import Read, reads_by_value, reads_of
from retinue.planners.results import Broken, Candidate, Plan
from retinue.planners.validation import storable_steps
from retinue.state.entries.claims import Blocked, Claimed
from retinue.state.entries.modes import Faulted
from retinue.state.entries.plans import Adopted, Discarded, Dropped, Queried, Satisfied, Verdict, Waiting
from retinue.state.mind import PLANNING, READY, SATISFIED, WAITING, ModeInstance, Place


def review_rest(round: Round, node: Node, active: ModeInstance) -> None:
    """For a mode that is satisfied or blocked: start again if the reason for that has gone."""
    if active.phase is SATISFIED and (unmet := first_unmet(node.mode.goal, round.facts)) is not None:
        round.emit(Dropped(node.path, f"it wants {shortfall(unmet, round.facts)}"))
    elif active.reads and (moved := _changes(round, active.reads)):
        round.emit(Dropped(node.path, moved))


def seek_plan(round: Round, node: Node, active: ModeInstance) -> None:
    mode = node.mode
    if active.phase is SATISFIED and mode.loop and active.reads is None:
        round.emit(Dropped(node.path, "it loops"))
    if active.phase is READY and mode.planner is not None:
        _ask(round, node, active)
    elif active.phase is READY:
        _judge(round, node, active, node.fixed_plan if mode.script is None else _scripted_plan(round, node))
    elif active.phase is PLANNING:
        for at, arrival in enumerate(arrivals := round.arrivals):
            if arrival.query == _query_id(active):
                round.arrivals = arrivals[:at] + arrivals[at + 1 :]
                _judge(round, node, active, arrival.candidate)
                return
    elif active.phase is WAITING:
        assert active.plan is not None
        if round.has_reached(active.deadline + 1):
            _reject(round, node, active, active.plan)
        else:
            _judge(round, node, active, active.plan)


def satisfy(round: Round, node: Node, reads: tuple[Read, ...] | None = None) -> None:
    round.emit(Satisfied(node.path, reads))
    round.announce(node, DONE)


def cancel_step(round: Round, active: ModeInstance) -> None:
    if active.run is not None:
        round.cancel(active.run.command)


def causes_of(round: Round, node: Node, plan: Plan) -> list[Read]:
    """What a failure of this plan depended on."""
    return [*(plan.reads or ()), *reads_of(node.mode.goal, round.facts, round.chart.facts)]


def _ask(round: Round, node: Node, active: ModeInstance) -> None:
    failures = round.mind.failures.get(node.path)
    avoid = failures.avoid if failures else ()
    urgent = active.stale >= round.settings.stale_streak
    round.emit(Queried(node.path, round.mind.queries + 1, active.generation + 1, round.snapshot(), avoid, urgent))


def _scripted_plan(round: Round, node: Node) -> Plan:
    mode, declared = node.mode, round.chart.facts
    assert mode.script is not None
    context = Context(round, round.mind.npc, node.path)
    context.facts = facts = round.facts.apart()
    steps = storable_steps(outputs_of(mode.script, context), declared, mode.actions)
    for step in steps:
        rules_of(step, mode.actions)  # wrong arguments are the hook's fault, so they raise here
    return Plan(steps, 0, tuple(reads_by_value(facts.seen, round.facts, declared)))


def _judge(round: Round, node: Node, active: ModeInstance, candidate: Candidate) -> None:
    mode, reads = node.mode, candidate.reads or ()
    plan = candidate if isinstance(candidate, Plan) else None
    moved = _changes(round, reads)
    if isinstance(candidate, Broken):
        round.emit(Faulted(node.path, "the planner", candidate.why, candidate.traceback))
    if mode.goal and first_unmet(mode.goal, round.facts) is None:
        satisfy(round, node)
    elif plan and node.claims and (taken := refused_among(round, places_of(round, node, plan))):
        _wait_in_line(round, node, active, plan, taken)
    elif moved and (plan or active.stale < round.settings.stale_streak):
        round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, moved, plan))
    elif plan is None:
        # A fact that never stands still must not keep a hopeless goal from spending its failure budget.
        steady = [read for read in reads if not read.moved(round.facts)]
        verdict = Verdict.INVALID if isinstance(candidate, Broken) else Verdict.NO_PLAN
        _refuse(round, node, active, verdict, str(candidate), steady)
    elif plan.steps:
        _adopt(round, node, active, plan)
    elif mode.goal:
        reason = "the plan is empty, but the goal does not hold"
        _refuse(round, node, active, Verdict.INVALID, reason, causes_of(round, node, plan))
    else:
        satisfy(round, node, reads if mode.loop else None)


def _wait_in_line(round: Round, node: Node, active: ModeInstance, plan: Plan, taken: tuple[Place, ...]) -> None:
    """A refused claim is stale input. With no planner to find another way, the mode waits for the place."""
    wait_for(round, node.path, taken)
    if node.mode.planner is None:
        claims = [Read(place.fact, place.key, "is", False, False) for place in taken]
        round.emit(Blocked(node.path, (*causes_of(round, node, plan), *claims)))
    else:
        round.emit(Discarded(node.path, _query_id(active), Verdict.STALE, f"{taken[0]} is taken", plan))


def _adopt(round: Round, node: Node, active: ModeInstance, plan: Plan) -> None:
    is_waiting, query = active.phase is WAITING, _query_id(active)
    if is_waiting and not round.has_reached(active.last_try + 1):  # one try in a tick
        return
    if round.room is UNLIMITED or _fits(round):
        round.emit(Adopted(node.path, query, round.mind.trees + 1, plan))
        if node.claims and (places := places_of(round, node, plan)):
            round.emit(Claimed(node.path, active.tree, places))
    elif round.has_reached(deadline := active.deadline if is_waiting else round.tick + round.settings.capacity_wait):
        _reject(round, node, active, plan)
    else:
        tries = active.tries + 1 if is_waiting else 0
        round.emit(Waiting(node.path, query, deadline, tries, None if is_waiting else plan))
        round.wake_at(round.tick + 1)


def _fits(round: Round) -> bool:
    needed = usage_of(round.mind, new_trees=1)
    return needed.trees <= round.room.trees and needed.commands <= round.room.commands


def _reject(round: Round, node: Node, active: ModeInstance, plan: Plan) -> None:
    _refuse(round, node, active, Verdict.REJECTED, "no capacity came free by the deadline", plan.reads or ())


def _refuse(
    round: Round, node: Node, active: ModeInstance, verdict: Verdict, reason: str, reads: Iterable[Read]
) -> None:
    round.emit(Discarded(node.path, _query_id(active), verdict, reason))
    fail(round, node, reason, reads)


def _changes(round: Round, reads: Iterable[Read]) -> str | None:
    if not (moved := [read for read in reads if read.moved(round.facts)]):
        return None
    names = list(dict.fromkeys(map(str, moved)))[:4]
    return f"{' and '.join(names)} {'has' if len(names) == 1 else 'have'} changed"


def _query_id(active: ModeInstance) -> int:
    return active.query.id if active.query else 0
