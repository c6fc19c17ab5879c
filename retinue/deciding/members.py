"""A round's side of teams: saying which roles it would take, how far it has got in those it has, and leaving them.

A member speaks only for itself, in its own seat. What follows for the others is decided in `marshal.py`.
"""

from collections.abc import Container

from retinue.deciding.avoiding import avoid
from retinue.deciding.eligibility import choose
from retinue.deciding.failures import fail, is_shut, must_stay
from retinue.deciding.modes import active_among
from retinue.deciding.offering import is_at_own_step, offer_times, step_under_way
from retinue.deciding.round import Round
from retinue.deciding.steps import end_team_step
from retinue.machines.nodes import Node
from retinue.machines.roles import gathering_name, role_fact, role_name
from retinue.machines.transitions import DONE
from retinue.model.actions import open_rules
from retinue.model.commands import Outcome
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.errors import DefinitionError
from retinue.model.expr import Compare
from retinue.model.joints import Joint, JointRole, Role, needs_at_start, qualifications, reaches_alike, takes
from retinue.model.rates import NEVER
from retinue.model.reads import read, reads_of
from retinue.model.steps import Step, aim_of
from retinue.state import teams
from retinue.state.entries.modes import Exited
from retinue.state.entries.plans import Dropped, Failed, Satisfied
from retinue.state.entries.teams import Cued, Invited, Left, Played, Readied, Willing, Yielded
from retinue.state.mind import FailureBudget, Mind
from retinue.state.settings import Settings
from retinue.state.teams import ACTING, GATHERING, OFFERING, OVER, READY, Ending, Seat, passing_over


def volunteer(round: Round) -> None:
    """Part of selecting modes, so the NPC sleeps for as long as the answer would be the same."""
    if (willing := _roles_wanted(round)) != (round.mind.willing or {}):
        round.emit(Willing(willing))


def _roles_wanted(round: Round, but: Container[str] = ()) -> dict[str, tuple[str, ...]]:
    willing = {}
    for node in round.chart.joining:
        if node.path in (round.mind.seats or ()) or node.path in but or not _would_enter(round, node):
            continue
        if roles := tuple([name for name, part in node.roles.items() if _may_qualify(round, part.role)]):
            willing[node.path] = roles
    return willing


def _offer_to_yield(round: Round, node: Node, seat: Seat) -> None:
    """Say which other roles it would take if this mode were given up."""
    mind, budget = round.mind, round.mind.failures.get(node.path)
    mind.failures[node.path] = FailureBudget("", 0, (), (), (), 0, 0, NEVER)
    try:
        willing = _roles_wanted(round, mind.willing or ())
    finally:
        if budget is None:
            del mind.failures[node.path]
        else:
            mind.failures[node.path] = budget
    if willing != seat.yields_to:
        round.emit(Willing(willing, node.path))


def _would_enter(round: Round, node: Node) -> bool:
    _suppose(round, node, "any")
    try:
        return all(choose(round, at.siblings, active_among(round, at.siblings)) is at for at in node.lineage)
    finally:
        _suppose(round, node, "")


def _suppose(round: Round, node: Node, role: str) -> None:
    """In the mind too, since choosing may make the round look at its facts afresh."""
    name = role_fact(node.path)
    round.mind.facts[name] = round.facts.untracked[name] = role  # type: ignore[index]


def _may_qualify(round: Round, role: Role) -> bool:
    """Whatever the arguments. An error is reported when the role is priced."""
    try:
        return first_unmet([condition for condition in role.when if not condition.has_args], round.facts) is None
    except Exception:
        return True


def hear_from_teams(rounds: list[Round]) -> None:
    """Before anything else, so that a plan has moved on before it is questioned."""
    for round in rounds:
        if round.mind.willing and not round.chart.joining:  # after a patch
            round.emit(Willing({}))
        for path, seat in (round.mind.seats or {}).items():
            if seat.stage is OVER:
                _leave(round, path, seat.ending, seat.reason)
            elif seat.is_cue_done:
                _go_on_with_plan(round, path, seat)
            elif seat.yields_to:
                _yield_if_cast(round, path, seat)


def _yield_if_cast(round: Round, path: str, seat: Seat) -> None:
    for lower, other in (round.mind.seats or {}).items():
        if lower in seat.yields_to and other.stage is GATHERING and {path, lower} <= round.chart.nodes.keys():
            has_role = read(Compare(role_fact(lower), "!=", ""), True)
            round.emit(Yielded(path, f"it has joined the older offer of {other.offer}", (has_role,), NEVER, False))


def _go_on_with_plan(round: Round, path: str, seat: Seat) -> None:
    inner = role_path(path, seat)
    step, cue = step_under_way(round.mind.active.get(inner)), seat.cue
    round.emit(Cued(path, None))
    if step is not None and step.call == cue and inner in round.chart.nodes:
        end_team_step(round, round.chart.nodes[inner], writes=True)


def credit_last_steps(round: Round) -> None:
    """Before a removal ends its modes. It may come with the receipt for its part, as a bomber's does."""
    for path, seat in (round.mind.seats or {}).items():
        inner = role_path(path, seat)
        active, node = round.mind.active.get(inner), round.chart.nodes.get(inner)
        if seat.stage is ACTING and node and node.role and node.role.ends and active and active.run and active.plan:
            is_last = active.index + 1 == len(active.plan.steps) and not active.plan.partial
            if is_last and active.run.outcome is Outcome.SUCCEEDED:
                round.emit(Played(path))


def quit_teams(round: Round, reason: str) -> None:
    """For an NPC that decides nothing for now. With its part done it keeps its seat, unless it is leaving the game."""
    if round.mind.willing:
        round.emit(Willing({}))
    for path, seat in (round.mind.seats or {}).items():
        if seat.stage is OVER:
            _leave(round, path, seat.ending, seat.reason)
        elif seat.stage is not teams.DONE or round.mind.leaving is not None:
            _leave(round, path, Ending.RELEASED, f"{round.mind.npc} {reason}")


def review_seats(rounds: list[Round]) -> list[Round]:
    """At the end of a pass. Returns those that need another."""
    for round in rounds:
        for path, seat in seats.items() if (seats := round.mind.seats) else ():
            try:
                parting = _review(round, path, seat)
            except Exception as error:
                round.fault(path, f"its part in {seat.offer}", error)
                parting = Ending.FAILED, f"raised {type(error).__name__}"
            if parting is not None:
                _leave(round, path, parting[0], f"{round.mind.npc} {parting[1]}")
    return [round for round in rounds if round.unsettled]


def role_path(path: str, seat: Seat) -> str:
    """That of the mode in which its role is played."""
    return f"{path}/{role_name(seat.offer.joint, seat.role)}"


def _review(round: Round, path: str, seat: Seat) -> tuple[Ending, str] | None:
    """How and why it must leave, if it must."""
    mind, node, offer = round.mind, round.chart.nodes.get(path), seat.offer
    joint = node and node.mode.actions.get(offer.joint)
    part = node and node.roles.get(role_name(offer.joint, seat.role))
    if node is None or not isinstance(joint, Joint) or (seat.role and not part) or not takes(joint, offer.args):
        return Ending.LOST, "has new code, in which its role is not the same"
    if part and seat.stage is ACTING and (outcome := _follow_part(round, path, role_path(path, seat), part.role)):
        return outcome
    if seat.stage is teams.DONE:  # nothing that it does now can undo that
        return None
    if gone := _exit_from(round, path):
        return Ending.RELEASED, f"left {path}, as {gone.reason}"
    if path not in mind.active or (seat.own is not None and not is_at_own_step(mind, path, seat)):
        return Ending.RELEASED, "has turned to something else"
    if offer.squad not in (None, mind.squad):
        return Ending.RELEASED, "has left the squad"
    if round.unsettled:
        return None
    return _review_role(round, node, seat, part) if part else _review_offer(round, node, seat, joint)


def _exit_from(round: Round, path: str) -> Exited | None:
    """In this round, and since it offered. It may have entered the mode again."""
    for entry in reversed(round.entries):
        if (type(entry) is Exited or type(entry) is Invited) and entry.mode == path:
            return entry if type(entry) is Exited else None
    return None


def _follow_part(round: Round, path: str, inner: str, role: Role) -> tuple[Ending, str] | None:
    """By its entries, since the mode of the role may have ended and been left within this pass."""
    for entry in round.entries:
        if type(entry) is Satisfied and entry.mode == inner and not role.loop:
            round.emit(Played(path))
            break
        if type(entry) is Failed and entry.mode == inner and (entry.shut_until or not role.is_standing):
            return Ending.FAILED, f"failed: {entry.reason}"
    return None


def _review_offer(round: Round, node: Node, seat: Seat, joint: Joint) -> tuple[Ending, str] | None:
    assert seat.until is not None
    if not round.has_reached(seat.until):
        lasts, patience = offer_times(joint, round.settings)
        may_yield = round.chart.joining and not must_stay(round, node)
        if may_yield and round.has_reached(seat.until - lasts + patience):
            _offer_to_yield(round, node, seat)
        return None
    if role := _role_for_nobody(round, joint):
        error = DefinitionError(f"no machine can take the role {role!r}; give one a mode with joins=[{joint.name}]")
        round.fault(node.path, f"its offer of {seat.offer}", error)
    return Ending.FAILED, "found too few to join it"


def _role_for_nobody(round: Round, joint: Joint) -> str | None:
    modes = (mode for outline in round.actor.environment.outlines.values() for mode in outline.modes)
    open_to_some = {role.name for mode in modes for role in mode.roles if role.joint == joint.name and role.is_open}
    return next((name for name, role in joint.roles.items() if role.least and name not in open_to_some), None)


def _review_role(round: Round, node: Node, seat: Seat, part: JointRole) -> tuple[Ending, str] | None:
    (joint, role), facts, args = part, round.facts, seat.offer.args
    if seat.stage is GATHERING and not role.performs:
        needs = qualifications(joint, role)
    else:  # the roles before it may be changing the targets
        is_under_way = seat.stage is ACTING and not role.is_standing
        needs = (() if is_under_way else role.when) + open_rules(joint, args).during
    if seat.stage is not ACTING and seat.own == seat.offer and joint.starts_at_once:  # so nobody has begun
        needs += tuple(needs_at_start(joint, args, seat.offer.call))
    if (unmet := first_unmet(needs, facts, args)) is not None:
        return Ending.RELEASED, f"needs {shortfall(unmet, facts)}"
    inner = round.chart.nodes[role_path(node.path, seat)]
    if seat.stage is not ACTING:
        return _gather(round, node, inner, seat, part)
    active = round.mind.active.get(inner.path)
    if role.is_command and (active is None or active.run is None):
        return Ending.FAILED, "could not give its command"
    if (
        role.is_standing
        and seat.cue is not None
        and ((step := step_under_way(active)) is None or step.call != seat.cue)
    ):
        round.emit(Cued(node.path, None))
    return None


def _gather(round: Round, node: Node, inner: Node, seat: Seat, part: JointRole) -> tuple[Ending, str] | None:
    (joint, role), mind = part, round.mind
    unmet = first_unmet(role.requires, round.facts, seat.offer.args)
    is_late = seat.until is not None and round.has_reached(seat.until)
    if unmet is None and not (mind.commands and round.commands_in_the_way(inner)):
        if seat.stage is not READY or is_late:
            round.emit(Readied(node.path, True, None if is_late else seat.until))
    elif _is_stuck(mind, gathering := f"{node.path}/{gathering_name(joint.name, role.name)}", seat):
        return Ending.FAILED, f"could not get ready: {mind.failures[gathering].reason}"
    elif is_late:
        lack = "" if unmet is None else f": it needs {shortfall(unmet, round.facts)}"
        return Ending.FAILED, f"did not get ready in time{lack}"
    elif seat.stage is READY:
        until = seat.until or gathers_until(round.tick, joint, round.settings)
        round.emit(Readied(node.path, False, until))
        round.wake_at(until)
    return None


def _is_stuck(mind: Mind, gathering: str, seat: Seat) -> bool:
    """Where it could only try a failed step again, one that has a plan of its own goes back to that, to choose anew."""
    if (budget := mind.failures.get(gathering)) is None:
        return False
    plan = active.plan if seat.own is not None and (active := mind.active.get(gathering)) else None
    failed = set(map(aim_of, budget.avoid))
    return is_shut(mind, gathering) or (plan is not None and any(aim_of(step.call) in failed for step in plan.steps))


def gathers_until(tick: int, joint: Joint, settings: Settings) -> int:
    return tick + (joint.gather_ticks or settings.gather_ticks)


def _leave(round: Round, path: str, ending: Ending, reason: str) -> None:
    """The next selection exits the mode of its role, which cancels its command as far as that can be."""
    mind, node = round.mind, round.chart.nodes.get(path)
    assert mind.seats is not None
    seat = mind.seats[path]
    for command, given in list(mind.commands.items()):
        if given.part and given.part[0] == seat.offer.team and (ending is Ending.LOST or given.issued == round.tick):
            round.cancel(command, at_once=True)
            if command not in mind.commands:  # taken back, which its plan would see as a step that has failed
                round.emit(Dropped(given.mode, reason))
    round.emit(Left(path, seat.offer.team, ending, reason))
    if node is None:
        return
    if ending is Ending.FAILED and seat.stage is not OFFERING and seat.role:
        avoid(round, node, [passing_over(seat.offer)])
    if ending is Ending.SUCCEEDED and seat.own is None and path in mind.active:
        round.announce(node, DONE)
    if not is_at_own_step(mind, path, seat) or (step := step_under_way(mind.active[path])) is None:
        return
    if ending is Ending.SUCCEEDED and (seat.counts or step.name in [job.name for job in node.mode.jobs]):
        end_team_step(round, node)
    elif ending is Ending.FAILED:
        _fail_step(round, node, step, seat, f"{step} came to nothing, as {reason}")


def _fail_step(round: Round, node: Node, step: Step, seat: Seat, reason: str) -> None:
    """Too few are no fault of the target's. So the planner is asked for another way once, if it could have any."""
    causes, before = reads_of(node.mode.goal, round.facts, round.chart.facts), round.mind.failures.get(node.path)
    joint, short_of = node.mode.actions.get(step.name), "" if seat.role else step.name
    is_last_try = before is not None and (before.short_of == short_of or before.cooldown > 0)
    is_only_way = [job.name for job in node.mode.jobs] == [short_of]
    if short_of and isinstance(joint, Joint) and reaches_alike(joint) and (is_last_try or is_only_way):
        fail(round, node, reason, causes, step=step, shut=True, short_of=short_of)
    else:
        fail(round, node, reason, causes, step=step, blames=(seat.offer.call,), short_of=short_of)
