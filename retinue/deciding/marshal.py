"""What no one NPC can decide: who gets the roles, when a team starts, and how it ends.

After a batch's rounds the marshal looks at the teams, and writes entries for their members. Those whose turn it is then
play a round, and it looks again, until nothing more changes. So whatever one member does reaches the others in the same
commit. A command that is withdrawn within it never leaves, which is why nobody starts alone.

What it decides follows from the stored state and the tick. It remembers only where there is nothing to look at.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from retinue.deciding.assignment import assign
from retinue.deciding.casting import Bids, Casting, given_up_for
from retinue.deciding.claims import reservation_of
from retinue.deciding.members import gathers_until, role_path
from retinue.deciding.rosters import Member, Rosters, Team, given_up
from retinue.deciding.round import Actor, Environment, Round, begin_rounds
from retinue.deciding.shared import UNLIMITED
from retinue.machines.roles import argument_fact, role_name
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.effects import resolved
from retinue.model.expr import Compare, Condition
from retinue.model.joints import (
    Joint,
    JointRole,
    Role,
    claims_for_team,
    effects_for,
    needs_at_start,
    qualifications,
    takes,
)
from retinue.model.refs import thing_in_words
from retinue.model.steps import Call
from retinue.model.view import View
from retinue.state.crowd import Crowd
from retinue.state.entries.plans import Reopened
from retinue.state.entries.teams import Begun, Cast, ClaimedForTeam, Cued, Disbanded, Outlived, Priced, StoodBy, Unread
from retinue.state.mind import Mind, Receipt, Reservation
from retinue.state.reservations import Claims
from retinue.state.teams import ACTING, DONE, GATHERING, OVER, READY, Ending, Stage

MOST_LOOKS = 8
"""In a batch. In the last two, teams only end, so that none is left half started."""
_REVIEW_EVERY = 8
"""In ticks: how often a team looks for optional members, and for better holders of its standing roles."""
_MOST_BIDS = 2_000
"""When the teams that a batch has formed have had so many, the other offers wait for the next.

When a look has had so many in vain, the other offers take turns, so that those which nobody can take hold up none.
"""
_TIE = 1e-6
"""Added to a cost, so that holders stay where they are when nothing is gained by a change."""


class Marshal:
    def __init__(self, crowd: Crowd, actors: Mapping[int, Actor], environment: Environment) -> None:
        self._crowd, self._actors, self._environment = crowd, actors, environment
        self.rosters = Rosters(crowd)
        self.joints: dict[str, Joint] = {}
        """By name, as the machine that was given last has them."""
        self._unfilled: dict[str, Team] = {}
        self._reviewed: dict[str, Team] = {}
        """Those that have optional seats free, or standing roles."""
        self._unproved: dict[str, Team] = {}
        self._pens: dict[int, Round] = {}
        self._bids_left: float = 0
        self._bids_in_vain = 0
        self._casting = Casting(crowd, self.rosters, actors, environment, self._pen)

    def look(self, number: int) -> list[Round]:
        """The rounds in which it has written, if any. `number` counts its looks in this batch."""
        rosters, may_start = self.rosters, number < MOST_LOOKS - 2
        if number == 0:
            self._bids_left = math.inf if self._crowd.turn_based else _MOST_BIDS
            rosters.stirred |= self._unproved
            rosters.may_fill, self._unproved = True, {}
        self._casting = Casting(self._crowd, rosters, self._actors, self._environment, self._pen)
        stirred, rosters.stirred = rosters.stirred, {}
        for team in _oldest_first(stirred.values()):
            self._settle(team, may_start)
        if not may_start:
            rosters.stirred |= {name: team for name, team in stirred.items() if name in rosters.teams}
        elif not self._pens and rosters.may_fill:  # those who were just released may be wanted
            rosters.may_fill = False
            self._fill_all()
        pens, self._pens = list(self._pens.values()), {}
        for pen in pens:
            if pen.entries and pen.news:
                pen.emit(Unread())
                pen.mind.inbox += pen.news
        return pens

    def _pen(self, mind: Mind) -> Round:
        if (pen := self._pens.get(mind.instance)) is None:
            [pen] = begin_rounds([self._actors[mind.instance]], self._crowd.tick, self._environment, UNLIMITED)
            self._pens[mind.instance] = pen
        return pen

    def _joint_of(self, team: Team) -> Joint | None:
        """None if no machine has it, or a patch has given it other parameters."""
        joint = self.joints.get(team.offer.joint)
        return joint if joint is not None and takes(joint, team.offer.args) else None

    def _settle(self, team: Team, may_start: bool) -> None:
        """Act on what the members have said of themselves."""
        offer, members, joint = team.offer, team.members, self._joint_of(team)
        is_withdrawn = not offer.host and offer.team not in self._crowd.offers
        self._unfilled.pop(offer.team, None)
        self._reviewed.pop(offer.team, None)
        self._remember_departed(team, joint, members)
        if not members:
            if is_withdrawn or (offer.host and not team.seats):
                self.rosters.teams.pop(offer.team, None)
            else:
                self._unfilled[offer.team], self.rosters.may_fill = team, True
        elif joint is None or any(member.seat.role not in joint.roles for member in members):
            self._disband(team, members, "its roles have changed with the game's code")
        elif _has_succeeded(team, joint, members):
            self._succeed(team, members)
        elif is_withdrawn:
            self._disband(team, members, "the game has withdrawn the offer")
        elif (lost := team.lost_thing) and not (team.departed or any(map(self._may_have_used_it_up, members))):
            self._disband(team, members, f"{thing_in_words(lost.source, lost.thing)} is gone")
        elif not self._has_waited_in_vain(team, joint, members) and self._keep_together(team, joint, members):
            if may_start and not any(member.mind.dormant for member in members):
                self._begin(team, joint, members)
            if len(members) < joint.most or _standing(joint, members):
                self._reviewed[offer.team] = team
        team.loss, team.has_lost_keeper, team.lost_thing = "", False, None

    def _remember_departed(self, team: Team, joint: Joint | None, members: list[Member]) -> None:
        """A performer is done with one step only. What no seat holds is forgotten, as it would be in a crash."""
        if not team.departed:
            return
        roles = joint.roles if joint else {}
        ending = tuple([name for name in team.departed if name in roles and roles[name].ends])
        for mind, path, seat in members:
            if seat.departed != ending and not mind.dormant:
                self._pen(mind).emit(Outlived(path, ending))
        team.departed = ending[: max([len(member.seat.departed) for member in members], default=0)]

    def _may_have_used_it_up(self, member: Member) -> bool:
        """Whether it has done its part, or a step of it may have ended when the team's thing was dropped."""
        mind, path, seat = member
        if seat.stage is not ACTING:
            return seat.stage is DONE
        active = mind.active.get(role_path(path, seat))
        if active is None or (run := active.run) is None:
            return seat.cue is None  # a command is yet to be given
        if run.outcome is not None or any(type(news) is Receipt for news in mind.inbox):
            return True
        # In turns, the keeper may hear of the loss long after the step that caused it.
        return seat.cue is None and (run.began == self._crowd.tick or self._crowd.only is not None)

    def _has_waited_in_vain(self, team: Team, joint: Joint, members: list[Member]) -> bool:
        impatient = [member for member in members if member.seat.stage is READY and member.seat.until is None]
        if not (impatient and _commanded(joint, impatient)) or _roles_at(team, ACTING):
            return False
        if not (late := [m for m in members if m.seat.stage is GATHERING or m.mind.dormant]) and not team.loss:
            return False
        self._disband(team, members, team.loss or f"{late[0].mind.npc} did not get ready in time", late)
        return True

    def _keep_together(self, team: Team, joint: Joint, members: list[Member]) -> bool:
        """Find spares for those who were needed, and a new holder for the claims. False unless it is whole."""
        held = _roles_at(team, GATHERING)
        vacant = [name for name, role in joint.roles.items() for _ in range(role.least - held[name])]
        lacks_claims = joint.claims and not any(member.seat.tree for member in members)
        keeper = next((member for member in members if not member.mind.dormant), None) if lacks_claims else None
        refused = () if keeper is None else self._refused(team, joint, keeper.mind, keeper.path)
        if not all(self._is_handed_on(team, claim) for claim in refused):
            self._disband(team, members, team.loss or "what it had claimed has been taken")
            return False
        if is_short := bool(vacant) and not _can_do_without(team, joint, vacant):
            may_replace = all(joint.spares or not joint.roles[name].is_command for name in vacant)
            if not (may_replace and self._recruit(team, joint, vacant, {})):
                self._disband(team, members, team.loss or f"its {vacant[0]} is no longer here")
                return False
        if keeper is not None:
            self._claim(team, joint, keeper.mind, keeper.path)
        return not is_short

    def _claims(self, team: Team, joint: Joint, mind: Mind) -> Claims:
        declared = self._actors[mind.instance].chart.facts
        claims = claims_for_team(joint, team.offer.args)
        return tuple([reservation_of(claim, declared, mind) for claim in claims if claim.ref.fact in declared])

    def _refused(self, team: Team, joint: Joint, mind: Mind, path: str) -> Claims:
        return self._crowd.reservations.refused(mind, path, self._claims(team, joint, mind))

    def _is_handed_on(self, team: Team, claim: Reservation) -> bool:
        """By a member that has left and has yet to let it go, or has only just. That is ahead of any line."""
        holders = [self._crowd.minds[at] for at in self._crowd.reservations.in_front_at(claim.spot)[0]]
        if any(_was_in(team, holder) for holder in holders):
            return True
        return team.has_lost_keeper and len(holders) < (claim.capacity or 1)

    def _claim(self, team: Team, joint: Joint, mind: Mind, path: str) -> None:
        self._pen(mind).emit(ClaimedForTeam(path, mind.trees + 1, self._claims(team, joint, mind)))
        self._crowd.reservations.follow(mind)

    def _begin(self, team: Team, joint: Joint, members: list[Member]) -> None:
        """Start those whose time has come."""
        ready = [member for member in members if member.seat.stage is READY]
        if not (ready or joint.has_performers):
            return
        may_command = _has_started(team, joint) or _has_gathered(team, joint, members)
        starting: list[tuple[Member, Call | None]] = []
        for member in ready:
            role = joint.roles[member.seat.role]
            if role.after and any(m.seat.role in role.after and m.seat.stage is not DONE for m in members):
                continue
            if role.is_standing:
                starting.append((member, None))
            elif role.is_command and may_command:
                starting.append((member, (role.command or joint.name, team.offer.args)))
        if joint.has_performers:
            starting += self._pass_on_cues(joint, members)
        entries, is_first = [], not _roles_at(team, ACTING)
        for member, cue in starting:
            try:
                if is_first and (lack := self._lack_of(member)):
                    self._disband(team, members, lack)
                    return
                entries.append((member, self._beginning(member, cue)))
            except Exception as error:
                self._blame(team, members, member, error)
                return
        for member, entry in entries:
            self._pen(member.mind).emit(entry)

    def _lack_of(self, member: Member) -> str:
        """One that is ready no longer watches the targets."""
        part, facts = self._part_of(member), self._casting.facts_of(self._actors[member.mind.instance])
        offer, own = member.seat.offer, member.seat.own
        needs = [*qualifications(*part), *needs_at_start(part.joint, offer.args, own.call if own else None)]
        return _lack_in_words(member, needs, facts)

    def _part_of(self, member: Member) -> JointRole:
        """As its own machine has it."""
        node = self._actors[member.mind.instance].chart.nodes[member.path]
        return node.roles[role_name(member.seat.offer.joint, member.seat.role)]

    def _pass_on_cues(self, joint: Joint, members: list[Member]) -> list[tuple[Member, Call | None]]:
        """Keep those who perform the steps of the team's plan in line with it. Returns those who are to start one."""
        lead = next((member for member in members if member.seat.role == next(iter(joint.roles))), None)
        cue = None if lead is None or lead.seat.is_cue_done else lead.seat.cue
        performers = [member for member in members if joint.roles[member.seat.role].performs]
        called = [member for member in performers if cue and cue[0] in joint.roles[member.seat.role].performs]
        if lead and called and all(member.seat.stage is DONE and member.seat.cue == cue for member in called):
            self._pen(lead.mind).emit(Cued(lead.path, cue, True))
            cue, called = None, []
        for mind, path, seat in performers:
            if seat.stage >= ACTING and seat.cue != cue:
                until = gathers_until(self._crowd.clock_of(mind), joint, self._crowd.settings)
                self._pen(mind).emit(StoodBy(path, until))
        is_under_way = any(member.seat.stage >= ACTING for member in called)
        ready = [member for member in called if member.seat.stage is READY]
        return [(member, cue) for member in ready] if is_under_way or len(ready) == len(called) else []

    def _beginning(self, member: Member, cue: Call | None) -> Begun:
        """Effects are worked out as a step's are, on the facts at its start."""
        actor, offer = self._actors[member.mind.instance], member.seat.offer
        declared = actor.chart.facts
        effects = [effect for effect in effects_for(*self._part_of(member)) if not effect.expected]
        changes = resolved(effects, self._casting.facts_of(actor), offer.args) if effects else []
        writes = tuple([change for change in changes if declared[change.fact].owned])
        proofs = tuple([Compare(c.ref, "==", c.value) for c in changes if declared[c.fact].shared and c.op == "="])
        return Begun(member.path, cue, writes, proofs)

    def _succeed(self, team: Team, members: list[Member]) -> None:
        """Once its shared effects have shown, write all the owned ones or none."""
        if any(member.mind.dormant for member in members):
            return
        joint, writes = self.joints[team.offer.joint], []
        took_part = [m for m in members if m.seat.stage >= ACTING or not joint.roles[m.seat.role].ends]
        for member in took_part:
            try:
                if member.seat.proofs and not self._is_proved(team, members, member):
                    return
                if member.seat.writes and (debt := self._debt_of(member)):
                    self._disband(team, members, debt)
                    return
                if member.seat.writes:
                    writes.append((pen := self._pen(member.mind), pen.entries_for(member.seat.writes)))
            except Exception as error:
                self._blame(team, members, member, error)
                return
        for pen, entries in writes:
            for entry in entries:
                pen.emit(entry)
        instances, ids = {m.mind.instance for m in took_part}, {m.mind.npc for m in took_part}
        for mind, path, seat in members:
            own, ending = seat.own, Ending.SUCCEEDED if mind.instance in instances else Ending.RELEASED
            counts = own is not None and (own.args == team.offer.args or ids.issuperset(own.named or [None]))
            self._pen(mind).emit(Disbanded(path, team.offer.team, ending, "the team has succeeded", counts))
        self._crowd.offers.pop(team.offer.team, None)

    def _debt_of(self, member: Member) -> str:
        """Since its start, its other modes may have spent what qualified it and is now to be taken from it."""
        spent = member.seat.debts - {*(member.mind.drifts or ())}
        needs = [need for need in self._part_of(member).role.when if need.names and need.names <= spent]
        return _lack_in_words(member, needs, self._pen(member.mind).facts)

    def _is_proved(self, team: Team, members: list[Member], member: Member) -> bool:
        facts = self._casting.facts_of(self._actors[member.mind.instance])
        if (unmet := first_unmet(member.seat.proofs, facts)) is None:
            return True
        if self._crowd.tick < max(other.seat.done for other in members) + self._crowd.settings.effect_ticks:
            self._unproved[team.offer.team] = team
        else:
            reason = f"it was reported as a success without its effect {shortfall(unmet, facts)}"
            self._disband(team, members, reason, members)
        return False

    def _blame(self, team: Team, members: list[Member], member: Member, error: Exception) -> None:
        self._pen(member.mind).fault(member.path, f"the effects of {team.offer}", error)
        self._disband(team, members, f"{member.mind.npc} raised {type(error).__name__}", [member])

    def _disband(self, team: Team, members: list[Member], reason: str, blamed: Iterable[Member] = ()) -> None:
        """A dormant member hears of it when it is back, and finds the others gone."""
        failed = {member.mind.instance for member in blamed}
        for mind, path, _ in members:
            if not mind.dormant:
                ending = Ending.FAILED if mind.instance in failed else Ending.RELEASED
                self._pen(mind).emit(Disbanded(path, team.offer.team, ending, reason))

    def _fill_all(self) -> None:
        pools, tick, self._bids_in_vain = self.rosters.pools, self._crowd.tick, 0
        unfilled = [t for t in self._unfilled.values() if pools[t.offer.joint] or pools[given_up(t.offer.joint)]]
        fresh = {team.offer.joint for team in unfilled if team.offer.rank[0] == tick}
        due = [
            team
            for team in self._reviewed.values()
            if (tick - team.offer.rank[0]) % _REVIEW_EVERY == 0
            and (pools[team.offer.joint] or len(self.joints[team.offer.joint].roles) > 1)
        ]
        for team in _oldest_first(unfilled + due):
            if self._bids_left <= 0:
                return
            if (joint := self._joint_of(team)) is None:
                continue
            if team.offer.team in self._reviewed:
                self._review(team, joint)
            elif team.offer.host not in self._casting.taken and self._has_its_turn(team):
                needed = [name for name, role in joint.roles.items() for _ in range(role.least)]
                optional = {name: role.most - role.least for name, role in joint.roles.items()}
                if not self._recruit(team, joint, needed, optional) and joint.name in fresh:
                    self._call_back(team, joint, needed)

    def _call_back(self, team: Team, joint: Joint, needed: list[str]) -> None:
        """Reopen the modes that were given up for too few, if there would now be enough. They offer, and so join."""
        casting, offer = self._casting, team.offer
        if not (quitters := casting.quitters(offer, joint)):
            return
        bids = casting.bids(team, minds := casting.audience(team, joint), dict.fromkeys(needed), quitters)
        self._bids_in_vain += len(minds) + len(quitters)
        if assign(bids.costs, needed, {}, offer.host):
            for (at, _), path in sorted(bids.paths.items()):
                if path in given_up_for(mind := self._crowd.minds[at], offer):
                    self._pen(mind).emit(Reopened(path, f"{offer} is on offer"))

    def _has_its_turn(self, team: Team) -> bool:
        (made, host, serial), tick = team.offer.rank, self._crowd.tick
        is_busy = self._bids_in_vain >= _MOST_BIDS and not self._crowd.turn_based
        return not is_busy or made == tick or (tick + host + serial) % _REVIEW_EVERY == 0

    def _recruit(self, team: Team, joint: Joint, needed: list[str], optional: dict[str, int]) -> bool:
        """Fill all the needed seats and as many others as can be, or none."""
        minds, is_new = self._casting.audience(team, joint), not team.members
        if len(minds) < max(len(needed), 1):
            return False
        bids = self._casting.bids(team, minds, dict.fromkeys([*needed, *optional]))
        if not (roles := assign(bids.costs, needed, optional, team.offer.host if is_new else 0)):
            self._bids_in_vain += len(minds)
            return False
        first = team.offer.host if team.offer.host in roles else min(roles)
        keeper = self._crowd.minds[first], bids.paths[first, roles[first]]
        if is_new and joint.claims and self._refused(team, joint, *keeper):
            self._bids_in_vain += len(minds)
            return False
        self._cast(team, joint, bids, roles)
        if is_new and joint.claims:
            self._claim(team, joint, *keeper)
        self._bids_left -= len(bids.paths)
        return True

    def _cast(self, team: Team, joint: Joint, bids: Bids, roles: dict[int, str]) -> None:
        offer = team.offer
        for at, role in roles.items():
            mind, path = self._crowd.minds[at], bids.paths[at, role]
            arguments = {argument_fact(path, param): arg for param, arg in zip(joint.params, offer.args, strict=False)}
            until = gathers_until(self._crowd.clock_of(mind), joint, self._crowd.settings)
            self._pen(mind).emit(Cast(path, offer, role, bids.costs[role][at], until, arguments))
            if team.departed:
                self._pen(mind).emit(Outlived(path, team.departed))
        self._casting.taken.update(roles)

    def _review(self, team: Team, joint: Joint) -> None:
        """Nobody is taken in once a member is done, or newcomers could keep that one waiting for ever."""
        members = team.members
        if any(m.mind.dormant or m.mind.instance in self._casting.taken for m in members):
            return
        held = _roles_at(team, GATHERING)
        free = {name: role.most - held[name] for name, role in joint.roles.items() if held[name] < role.most}
        is_ending = any(joint.roles[name].ends for name in _roles_at(team, DONE))
        if not (free and not is_ending and self._recruit(team, joint, [], free)):
            self._reassign(team, joint, _standing(joint, members))

    def _reassign(self, team: Team, joint: Joint, holders: list[Member]) -> None:
        """A holder bids the least that its role has cost it, less the commitment, so that two cannot keep swapping."""
        seats = [member.seat.role for member in holders]
        rivals = self._casting.audience(team, joint) if seats else []
        if not rivals and len(set(seats)) < 2:
            return
        bids = self._casting.bids(team, rivals, dict.fromkeys(seats))
        offered = {role: dict(costs) for role, costs in bids.costs.items()}
        for member in holders:
            self._casting.add_holder(bids, member)
            at, seat = member.mind.instance, member.seat
            if (cost := bids.costs[seat.role].get(at, math.inf)) < seat.cost:
                self._pen(member.mind).emit(Priced(member.path, cost))
            for role, costs in bids.costs.items():
                if at in costs:
                    offered[role][at] = costs[at] + _TIE
            offered[seat.role][at] = seat.cost / (1 + joint.commitment) - _TIE
        now = {member.mind.instance: member.seat.role for member in holders}
        roles = assign(offered, seats, {}, team.offer.host if team.offer.host in now else 0) or now
        self._cast(team, joint, bids, {at: role for at, role in roles.items() if now.get(at) != role})
        outbid = [member for member in holders if member.mind.instance not in roles]
        self._disband(team, outbid, "its role went to one for whom it costs less")


def _oldest_first(teams: Iterable[Team]) -> list[Team]:
    return sorted(teams, key=lambda team: team.offer.rank)


def _lack_in_words(member: Member, needs: Iterable[Condition], facts: View) -> str:
    unmet = first_unmet(needs, facts, member.seat.offer.args)
    return "" if unmet is None else f"{member.mind.npc} needs {shortfall(unmet, facts)}"


def _was_in(team: Team, mind: Mind) -> bool:
    """Whether it has yet to hear that it is out, or the game has yet to close its command."""
    seats = [seat.offer.team for seat in (mind.seats or {}).values() if seat.tree]
    return team.offer.team in (*seats, *[given.part[0] for given in mind.commands.values() if given.part])


def _commanded(joint: Joint, members: list[Member]) -> list[Member]:
    return [member for member in members if joint.roles[member.seat.role].is_command]


def _standing(joint: Joint, members: list[Member]) -> list[Member]:
    return [member for member in members if joint.roles[member.seat.role].is_standing and member.seat.stage < DONE]


def _roles_at(team: Team, stage: Stage) -> Counter[str]:
    """How many of each have got that far."""
    return Counter([*team.departed, *[seat.role for _, _, seat in team.seats.values() if stage <= seat.stage < OVER]])


def _has_started(team: Team, joint: Joint) -> bool:
    return any(joint.roles[name].is_command for name in _roles_at(team, ACTING))


def _has_gathered(team: Team, joint: Joint, members: list[Member]) -> bool:
    """Optional members may come late, but not the one that made the offer."""
    commanded = _commanded(joint, members)
    ready = Counter(member.seat.role for member in commanded if member.seat.stage is READY)
    is_host_late = any(m.mind.instance == team.offer.host and m.seat.stage is not READY for m in commanded)
    return not is_host_late and all(ready[name] >= role.least for name, role in joint.roles.items() if role.is_command)


def _has_succeeded(team: Team, joint: Joint, members: list[Member]) -> bool:
    if not team.departed and DONE not in [member.seat.stage for member in members]:
        return False
    ending: list[tuple[Role, Member]] = [(r, m) for m in members if (r := joint.roles[m.seat.role]).ends]
    done = Counter([*team.departed, *[role.name for role, member in ending if member.seat.stage is DONE]])
    if not done or joint.enough is not None:
        return done.total() >= (joint.enough or 1)
    is_anyone_due = any(m.seat.stage is ACTING or (m.seat.stage is READY and role.after) for role, m in ending)
    return not is_anyone_due and all(done[name] >= role.least for name, role in joint.roles.items() if role.ends)


def _can_do_without(team: Team, joint: Joint, vacant: list[str]) -> bool:
    """Where only so many must succeed, and they have started."""
    ending = {name for name, role in joint.roles.items() if role.ends}
    held = _roles_at(team, GATHERING)
    has_enough = joint.enough is not None and sum(held[name] for name in ending) >= joint.enough
    return has_enough and ending.issuperset(vacant) and not ending.isdisjoint(_roles_at(team, ACTING))
