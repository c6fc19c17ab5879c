"""Entries about offers, roles and teams. The inspector applies these to minds of which it knows little else."""

from typing import ClassVar

from retinue.machines.roles import cue_fact, role_fact, role_name
from retinue.model.effects import Effect
from retinue.model.expr import Compare
from retinue.model.steps import Call
from retinue.model.values import Value, call_label
from retinue.state.entries.base import Entry
from retinue.state.entries.claims import Claimed
from retinue.state.entries.plans import Postponed
from retinue.state.entries.steps import Issued
from retinue.state.mind import Mind
from retinue.state.teams import ACTING, DONE, GATHERING, OFFERING, OVER, READY, Ending, Invitation, Seat


def _start_afresh(mind: Mind, mode: str, role: str) -> None:
    """What failed in one team is not held against the modes of its roles in the next."""
    if role_fact(mode) in mind.facts:
        mind.facts[role_fact(mode)], mind.facts[cue_fact(mode)] = role, None
    for by_mode in (mind.failures, mind.planless):
        for inner in [path for path in by_mode if path.startswith(f"{mode}/")]:
            del by_mode[inner]


class Willing(Entry, frozen=True, tag="willing"):
    """By mode: the roles for which it would now leave what it is doing, or put off the offer of `instead_of`."""

    roles: dict[str, tuple[str, ...]]
    instead_of: str = ""

    def apply(self, mind: Mind, tick: int) -> None:
        if self.instead_of and mind.seats:
            mind.seats[self.instead_of].yields_to = self.roles
        else:
            mind.willing = self.roles or None

    def __str__(self) -> str:
        roles = ", ".join(role for roles in self.roles.values() for role in roles) or "no role"
        return f"would take {roles}" + f" in place of its offer in {self.instead_of}" * bool(self.instead_of)


class Yielded(Postponed, frozen=True, tag="yielded"):
    """The mode's offer is put off for as long as the NPC has a role through a lower one."""

    def apply(self, mind: Mind, tick: int) -> None:
        Postponed.apply(self, mind, tick)
        mind.yielded = self.mode

    def __str__(self) -> str:
        return f"puts {self.mode} off, as {self.reason}"


class Invited(Entry, frozen=True, tag="offered"):
    weight: ClassVar[int] = 3
    mode: str
    offer: Invitation
    until: int

    def apply(self, mind: Mind, tick: int) -> None:
        mind.seats = (mind.seats or {}) | {self.mode: Seat(self.offer, OFFERING, self.until, self.offer)}
        if mind.yielded == self.mode:
            mind.yielded = ""

    def __str__(self) -> str:
        return f"offers {self.offer} as {self.offer.team}, until tick {self.until}"


class Cast(Entry, frozen=True, tag="cast"):
    """It takes a role, in place of any offer or role that the mode had."""

    weight: ClassVar[int] = 6
    mode: str
    offer: Invitation
    role: str
    cost: float
    until: int
    arguments: dict[str, Value]
    """By the facts that hold them."""

    def apply(self, mind: Mind, tick: int) -> None:
        seats, seat = mind.seats or {}, Seat(self.offer, GATHERING, self.until, None, self.role, self.cost)
        if (before := seats.get(self.mode)) is not None:
            seat.own, seat.tree = before.own, before.tree
            if self.mode in mind.active:  # its plan is not questioned meanwhile
                mind.active[self.mode].query = None
        mind.seats, mind.willing = seats | {self.mode: seat}, None
        mind.facts.update(self.arguments)
        _start_afresh(mind, self.mode, role_name(self.offer.joint, self.role))

    def __str__(self) -> str:
        return f"takes the role {self.role} in {self.offer} ({self.offer.team}), at a cost of {self.cost:.3g}"


class _OfSeat(Entry, frozen=True):
    mode: str

    def seat(self, mind: Mind) -> Seat:
        assert mind.seats is not None
        return mind.seats[self.mode]


class Priced(_OfSeat, frozen=True, tag="priced"):
    cost: float

    def apply(self, mind: Mind, tick: int) -> None:
        self.seat(mind).cost = self.cost

    def __str__(self) -> str:
        return f"holds its role in {self.mode} at a cost of {self.cost:.3g}"


class Readied(_OfSeat, frozen=True, tag="readied"):
    is_ready: bool
    until: int | None

    def apply(self, mind: Mind, tick: int) -> None:
        seat = self.seat(mind)
        seat.stage, seat.until = READY if self.is_ready else GATHERING, self.until

    def __str__(self) -> str:
        state = "is no longer" if not self.is_ready else "has long been" if self.until is None else "is"
        return f"{state} ready for its role in {self.mode}"


class Begun(_OfSeat, frozen=True, tag="begun"):
    """It is to give this command or, with none, to do its role's own work."""

    weight: ClassVar[int] = 3
    cue: Call | None
    writes: tuple[Effect, ...]
    proofs: tuple[Compare, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        seat = self.seat(mind)
        seat.stage, seat.cue, seat.writes, seat.proofs = ACTING, self.cue, self.writes, self.proofs
        mind.facts[cue_fact(self.mode)] = self.cue or True

    def __str__(self) -> str:
        return f"starts {call_label(*self.cue) if self.cue else 'its work'} for its team in {self.mode}"


class Played(_OfSeat, frozen=True, tag="played"):
    def apply(self, mind: Mind, tick: int) -> None:
        seat = self.seat(mind)
        seat.stage, seat.done = DONE, tick
        mind.facts[cue_fact(self.mode)] = False

    def __str__(self) -> str:
        return f"has done its part in {self.mode}"


class Outlived(_OfSeat, frozen=True, tag="outlived"):
    """A team is only its seats, so those who remain remember what the departed have done."""

    roles: tuple[str, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        self.seat(mind).departed = self.roles

    def __str__(self) -> str:
        return f"goes on in {self.mode} without its {', '.join(self.roles)}, whose part is done"


class Cued(_OfSeat, frozen=True, tag="cued"):
    """The team's plan has come to a step of another role, which has then done it; or with none, has moved on."""

    cue: Call | None
    is_done: bool = False

    def apply(self, mind: Mind, tick: int) -> None:
        seat = self.seat(mind)
        seat.cue, seat.is_cue_done = self.cue, self.is_done

    def __str__(self) -> str:
        if self.cue is None:
            return "waits for no step of its team's"
        return f"{'hears that its team has done' if self.is_done else 'calls on its team for'} {call_label(*self.cue)}"


class StoodBy(_OfSeat, frozen=True, tag="stood by"):
    """The step that it was performing is done, or is no longer wanted."""

    until: int

    def apply(self, mind: Mind, tick: int) -> None:
        seat = self.seat(mind)
        seat.stage, seat.until, seat.cue = GATHERING, self.until, None
        mind.facts[cue_fact(self.mode)] = None

    def __str__(self) -> str:
        return f"stands by for its team's next step in {self.mode}"


class Disbanded(_OfSeat, frozen=True, tag="disbanded"):
    """The team has ended for it. Its owned effects, if any are due, were written just before."""

    weight: ClassVar[int] = 6
    outward: ClassVar[bool] = True
    team: str
    ending: Ending
    reason: str
    counts: bool = False

    def apply(self, mind: Mind, tick: int) -> None:
        seat = self.seat(mind)
        seat.stage, seat.ending, seat.reason, seat.counts = OVER, self.ending, self.reason, self.counts

    def __str__(self) -> str:
        return f"hears that {self.team} is over for it: {self.reason}"


class Left(_OfSeat, frozen=True, tag="left"):
    weight: ClassVar[int] = 4
    team: str
    ending: Ending
    reason: str

    def apply(self, mind: Mind, tick: int) -> None:
        if (seat := self.seat(mind)).role and self.ending is not Ending.SUCCEEDED:
            mind.last_breakup = (tick, str(seat.offer), self.reason)
        mind.seats = {path: other for path, other in (mind.seats or {}).items() if other is not seat} or None
        _start_afresh(mind, self.mode, "")

    def __str__(self) -> str:
        return f"leaves {self.team}: {self.reason}"


class Unread(Entry, frozen=True, tag="unread"):
    """Ends a record that was written for it by the marshal, and so has not used up its news."""

    def __str__(self) -> str:
        return "has news that waits for its own round"


class ClaimedForTeam(Claimed, frozen=True, tag="claimed for team"):
    """One member holds them for all."""

    def apply(self, mind: Mind, tick: int) -> None:
        Claimed.apply(self, mind, tick)
        assert mind.seats is not None
        mind.trees = mind.seats[self.mode].tree = self.tree

    def __str__(self) -> str:
        return f"{Claimed.__str__(self)} for its team"


class IssuedInRole(Issued, frozen=True, tag="issued in role"):
    """A kind of its own, so that other commands are no larger or slower for it."""

    team: str = ""
    role: str = ""

    @property
    def kind(self) -> str:
        return "issued"

    def apply(self, mind: Mind, tick: int) -> None:
        Issued.apply(self, mind, tick)
        mind.commands[self.command].part = self.team, self.role

    def __str__(self) -> str:
        return f"{Issued.__str__(self)}, as {self.role} in {self.team}"
