"""Handing a step of a plan to a team, and what the plan does meanwhile."""

from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.machines.roles import role_fact
from retinue.model.actions import rules_of
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.errors import UsageError
from retinue.model.joints import Joint, named_in
from retinue.model.steps import Step
from retinue.model.values import is_point
from retinue.state.entries.plans import Dropped
from retinue.state.entries.teams import Cued, Invited
from retinue.state.mind import EXECUTING, PLANNING, READY, Mind, ModeInstance
from retinue.state.settings import Settings
from retinue.state.teams import ACTING, OFFERING, OVER, Invitation, Seat


def hand_to_team(round: Round, node: Node, step: Step) -> None:
    """In place of the command of a step that is a joint action, or another role's."""
    mind, joint = round.mind, node.mode.actions[step.name]
    if node.role is not None:
        if isinstance(joint, Joint):
            raise UsageError(f"it has a role already, so it cannot offer {step}")
        round.emit(Cued(node.path.rpartition("/")[0], step.call))
        return
    assert isinstance(joint, Joint)
    near = None if joint.of is None else round.facts.untracked[joint.of.name]
    if joint.of is not None and not (type(near) is tuple and near and is_point(near, len(near))):
        raise UsageError(f"{joint.name} is offered within a distance of {joint.of}, and {near!r} is no position")
    team = f"{joint.name}#{mind.instance}.{mind.round}" + (f".{node.position}" if round.chart.has_regions else "")
    squad = mind.squad if isinstance(joint.among, str) else None
    lasts, patience = offer_times(joint, round.settings)
    # One that has yielded keeps some of its age, so that two who need each other take turns.
    rank = round.tick - patience * (mind.yielded == node.path), mind.instance, node.position
    offer = Invitation(team, joint.name, step.args, rank, squad, named_in(joint, step.args), near)
    round.emit(Invited(node.path, offer, round.tick + lasts))


def offer_times(joint: Joint, settings: Settings) -> tuple[int, int]:
    """How long an offer stands, and after how long its NPC would put it off for an older one."""
    lasts = joint.offer_ticks or settings.offer_ticks
    return lasts, lasts // 8 + 1


def waits_for_team(round: Round, node: Node, step: Step) -> bool:
    """Whether the step has been handed over already. An offer stands only while the step could start."""
    path = node.path if node.role is None else node.path.rpartition("/")[0]
    if step.name not in node.team_steps or (seat := (round.mind.seats or {}).get(path)) is None:
        return False
    if node.role is not None:
        return seat.cue is not None
    rules = rules_of(step, node.mode.actions)
    if seat.stage is OFFERING and (unmet := first_unmet(rules.requires, round.facts, step.args)) is not None:
        round.emit(Dropped(node.path, f"{step} needs {shortfall(unmet, round.facts)}"))
    return True


def is_between_errands(round: Round, node: Node) -> bool:
    """Whether a mode that loops has only just begun again, and a role is its rival.

    Any other rival had its chance when the last errand ended. Roles are given later in that tick.
    """
    mind, active = round.mind, round.mind.active.get(node.path)
    if active is None or not node.mode.loop:
        return False
    if not any(other.mode.joins and mind.facts[role_fact(other.path)] for other in node.siblings):
        return False
    if active.phase is READY:
        began: int | None = round.tick
    else:
        began = active.query.tick if active.phase is PLANNING and active.query else active.decided
    return began is not None and not round.has_reached(began + 1)


def step_under_way(active: ModeInstance | None) -> Step | None:
    is_running = active is not None and active.phase is EXECUTING and active.plan is not None
    return active.plan.steps[active.index] if is_running else None  # type: ignore[union-attr]


def is_at_own_step(mind: Mind, path: str, seat: Seat) -> bool:
    """Whether the mode's plan is at the step for which it offered."""
    step = step_under_way(mind.active.get(path))
    return seat.own is not None and step is not None and step.call == seat.own.call


def is_in_team(mind: Mind, path: str) -> bool:
    """If so its plan rests, as it may have joined with other arguments, and the team's doings are no news."""
    seat = (mind.seats or {}).get(path)
    return seat is not None and OFFERING < seat.stage < OVER and is_at_own_step(mind, path, seat)


def must_see_it_through(mind: Mind, path: str) -> bool:
    """A goal that a team's commands bring about must not call one member off before the receipts are in."""
    seat = (mind.seats or {}).get(path)
    return seat is not None and seat.stage >= ACTING and seat.cue is not None and is_in_team(mind, path)
