"""For `why()`: whom an NPC is waiting for, and why it was not chosen. It needs only stored data."""

from collections.abc import Iterable, Iterator

from retinue.deciding.casting import is_open_to, times_let_down
from retinue.deciding.rosters import Member, Rosters, Team
from retinue.machines.outline import ModeOutline, RoleOutline
from retinue.machines.roles import role_name
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.errors import UsageError
from retinue.model.text import listed
from retinue.model.values import call_label
from retinue.model.view import View
from retinue.state.crowd import Crowd
from retinue.state.mind import Mind
from retinue.state.teams import ACTING, DONE, GATHERING, OFFERING, OVER, READY, Seat

_NAMES_SHOWN = 6
_OFFERS_SHOWN = 3


def about_seat(crowd: Crowd, mode: ModeOutline, seat: Seat) -> Iterator[str]:
    offer = seat.offer
    roles = {role.name: role for role in mode.roles if role.joint == offer.joint}
    if seat.stage is OVER:
        yield f"Its team for {offer} has ended: {seat.reason}."
    elif seat.stage is OFFERING:
        needs = " and ".join(f"{role.least} as {role.name}" for role in roles.values() if role.least)
        yield f"It is offering {offer} until tick {seat.until}, and waiting until it can have {needs}."
    else:
        members = Rosters(crowd).teams[offer.team].members
        others = [member for member in members if member.seat is not seat]
        mates = listed((f"{member.mind.npc} as {member.seat.role}" for member in others), _NAMES_SHOWN)
        yield f"It is {seat.role} in {offer}, team {offer.team}{f', with {mates}' if mates else ''}."
        if awaited := wait_in_words(seat, roles.get(seat.role), others):
            yield awaited


def wait_in_words(seat: Seat, role: RoleOutline | None, others: list[Member]) -> str:
    if seat.stage is GATHERING:
        return f"It has until tick {seat.until} to get ready."
    if seat.stage is DONE:
        busy = _names(member for member in others if member.seat.stage is not DONE)
        return f"It has done its part, and is waiting for {f'{busy} to finish' if busy else 'the effects to show'}."
    if seat.stage is ACTING and seat.cue and any(member.seat.cue == seat.cue for member in others):
        doers = _names(member for member in others if member.seat.cue == seat.cue)
        return f"{doers} {'are' if ' and ' in doers else 'is'} at {call_label(*seat.cue)}."
    if late := _names(member for member in others if member.seat.stage is GATHERING or member.mind.dormant):
        return f"It is waiting for {late} to get ready." if seat.stage is READY or seat.cue else ""
    if seat.stage is not READY:
        return ""
    before = _names(m for m in others if role and m.seat.role in role.after and m.seat.stage is not DONE)
    return f"It is waiting for {before} to finish." if before else "It is ready, and waiting for its cue."


def why_no_role(crowd: Crowd, mind: Mind, mode: ModeOutline, facts: View) -> str:
    """For a mode that joins, and whose own conditions hold."""
    joints = {role.joint: role.reach for role in mode.roles}
    teams = [team for team in Rosters(crowd).teams.values() if team.offer.joint in joints]

    def reaches_it(team: Team) -> bool:
        fact, within = joints[team.offer.joint] or ("", None)
        return mind.instance not in team.seats and is_open_to(team.offer, mind, mind.facts.get(fact), within)

    if not (near := sorted(filter(reaches_it, teams), key=lambda team: team.offer.rank, reverse=True)):
        return f"no offer of {' or '.join(joints)} is open to it"
    reasons = [f"for {team.offer}, {_passed_over(crowd, mind, mode, team, facts)}" for team in near[:_OFFERS_SHOWN]]
    return "; ".join(dict.fromkeys(reasons))


def _passed_over(crowd: Crowd, mind: Mind, mode: ModeOutline, team: Team, facts: View) -> str:
    if let_down := times_let_down(crowd, mind, team.offer):
        return f"it let a team down, and is passed over until tick {let_down[-1].until}"
    roles = [role for role in mode.roles if role.joint == team.offer.joint and role.is_open]
    facts = facts.over({**facts.untracked, **dict(zip(roles[0].arguments, team.offer.args, strict=False))}, facts.seen)
    try:
        lacks = {role.name: first_unmet(role.when, facts) for role in roles}
        if all(unmet is not None for unmet in lacks.values()):
            return " and ".join(f"{name} needs {shortfall(unmet, facts)}" for name, unmet in lacks.items())  # type: ignore[arg-type]
        willing = (mind.willing or {}).get(mode.path, ())
        if not (roles := [r for r in roles if lacks[r.name] is None and role_name(r.joint, r.name) in willing]):
            return f"it would not leave {next(reversed(mind.active), 'what it is doing')}"
        return " and ".join(_against_holders(role, team, facts) for role in roles)
    except (TypeError, ArithmeticError, UsageError):
        return "its roles cannot be worked out from the facts"


def _against_holders(role: RoleOutline, team: Team, facts: View) -> str:
    cost = None if role.cost is None else role.cost.evaluate(facts)
    own = f", where it would cost {cost:.3g}" if isinstance(cost, int | float) else ""
    if holders := [member for member in team.members if member.seat.role == role.name]:
        winners = listed((f"{m.mind.npc} at a cost of {m.seat.cost:.3g}" for m in holders), _NAMES_SHOWN)
        return f"{role.name} went to {winners}{own}"
    if team.members:
        return f"the team has no {role.name} for now"
    return f"it would be {role.name}, but the other roles or the claims are not to be had yet"


def _names(members: Iterable[Member]) -> str:
    return listed((f"{member.mind.npc}{' (dormant)' * member.mind.dormant}" for member in members), _NAMES_SHOWN)
