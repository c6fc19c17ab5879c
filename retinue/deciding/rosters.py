"""Who is in which team, and who would join one. It follows from the minds and the offers, so it is not stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from retinue.state.crowd import Crowd
from retinue.state.entries import AnyEntry
from retinue.state.entries.claims import Unleased
from retinue.state.entries.teams import Cued, Invited, Left, Played, Readied, Willing
from retinue.state.mind import Mind, Reservation
from retinue.state.teams import DONE, OFFERING, OVER, Ending, Invitation, Seat

_OF_TEAMS = frozenset({Willing, Invited, Readied, Played, Cued, Left, Unleased})
"""Those that an NPC writes in its own rounds."""


class Member(NamedTuple):
    mind: Mind
    path: str
    seat: Seat


@dataclass(eq=False, slots=True)
class Team:
    offer: Invitation
    seats: dict[int, Member] = field(default_factory=dict)
    """By instance. The seat of an NPC that is only offering is among them."""
    loss: str = ""
    """Why a member has just left."""
    has_lost_keeper: bool = False
    """Whether the member that held its claims has left in this batch."""
    lost_thing: Reservation | None = None
    """The claim on one that its keeper has just found to be gone."""
    departed: tuple[str, ...] = ()
    """The roles of those who were removed with their parts done. The marshal copies them to the others' seats."""

    @property
    def members(self) -> list[Member]:
        return [member for _, member in sorted(self.seats.items()) if OFFERING < member.seat.stage < OVER]


class Rosters:
    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self.teams: dict[str, Team] = {}
        self.stirred: dict[str, Team] = {}
        """Those in which something has changed. Whoever acts on that clears it."""
        self.pools: defaultdict[str, dict[int, Mind]] = defaultdict(dict)
        """By joint action: those who would join one, or are offering it."""
        self.may_fill = False
        """Likewise: whether an offer may have come within reach of being filled."""
        self._teams_of: dict[int, list[Team]] = {}
        self._pools_of: dict[int, set[str]] = {}
        for offer in crowd.offers.values():
            self.stir(offer)
        for mind in crowd.minds.values():
            self.follow(mind)

    def stir(self, offer: Invitation) -> Team:
        if (team := self.teams.get(offer.team)) is None:
            team = self.teams[offer.team] = Team(offer)
        self.stirred[offer.team] = team
        return team

    def follow(self, mind: Mind, entries: Iterable[AnyEntry] = ()) -> None:
        """Catch up with a mind, which may just have written these entries."""
        at = mind.instance
        if entries and _OF_TEAMS.isdisjoint(map(type, entries)):
            return
        if mind.seats or at in self._teams_of:
            self._follow_seats(mind, entries)
        elif not (mind.willing or mind.failures or at in self._pools_of):
            return
        before, now = self._pools_of.pop(at, set()), set() if mind.gone else set(self._joints_wanted(mind))
        for joint in before - now:
            del self.pools[joint][at]
        for joint in now:
            self.pools[joint][at], self._pools_of[at], self.may_fill = mind, now, True

    def _follow_seats(self, mind: Mind, entries: Iterable[AnyEntry]) -> None:
        at, before = mind.instance, self._teams_of.pop(mind.instance, [])
        olds = [(team, team.seats.pop(at, None)) for team in before]
        for path, seat in mind.seats.items() if mind.seats and not mind.gone else ():
            if seat.stage is not OVER:
                (team := self.stir(seat.offer)).seats[at] = Member(mind, path, seat)
                self._teams_of.setdefault(at, []).append(team)
                team.departed = max(team.departed, seat.departed, key=len)
                lost = (e.claims[0] for e in entries if type(e) is Unleased and e.tree == seat.tree)
                team.lost_thing = next(lost, team.lost_thing)
        for team, old in olds:
            if at not in team.seats and old is not None:
                self.stirred[team.offer.team] = team
                if entries and mind.leaving is not None and old.seat.stage is DONE and not old.seat.debts:
                    team.departed += (old.seat.role,)
                else:
                    partings = (e.reason for e in entries if type(e) is Left and e.team == team.offer.team)
                    team.loss = team.loss or next(partings, "")
                is_in_batch = bool(entries) or old.seat.ending is not Ending.LOST  # else it was unloaded, or lapsed
                team.has_lost_keeper |= bool(old.seat.tree) and is_in_batch

    def _joints_wanted(self, mind: Mind) -> Iterator[str]:
        for seat in (mind.seats or {}).values():
            if seat.stage is OFFERING:
                yield seat.offer.joint
                yield from _joints_of(seat.yields_to) if seat.yields_to else ()
        if mind.willing:
            yield from _joints_of(mind.willing)
        if mind.failures and mind.leaving is None:
            yield from (given_up(budget.short_of) for budget in mind.failures.values() if budget.short_of)


def given_up(joint: str) -> str:
    """The name of the pool of those who found too few for it. Some of them may have come back since."""
    return f"{joint}, given up"


def _joints_of(ways: dict[str, tuple[str, ...]]) -> list[str]:
    return [role.rpartition(".")[0] for roles in ways.values() for role in roles]
