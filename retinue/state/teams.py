"""What is stored of teams: offers, and each member's seat. A team is no more than the seats that name one offer."""

from enum import Enum, IntEnum

from msgspec import Struct

from retinue.model.commands import NpcId
from retinue.model.effects import Effect
from retinue.model.expr import Compare
from retinue.model.steps import Call
from retinue.model.values import Value, call_label


class Invitation(Struct, frozen=True, array_like=True, gc=False):
    """An offer: an open call to fill the roles of a joint action."""

    team: str
    joint: str
    args: tuple[Value, ...]
    rank: tuple[int, int, int]
    """The oldest comes first: its tick, the instance that made it or 0 for the game, and a serial number."""
    squad: str | None = None
    named: tuple[NpcId, ...] | None = None
    near: tuple[Value, ...] | None = None
    """With the two before: to whom it is open, where that is not everyone."""

    @property
    def call(self) -> Call:
        return self.joint, self.args

    @property
    def host(self) -> int:
        return self.rank[1]

    def __str__(self) -> str:
        return call_label(self.joint, self.args)


class Stage(IntEnum):
    OFFERING = 0
    GATHERING = 1
    READY = 2
    ACTING = 3
    DONE = 4
    OVER = 5
    """The team has ended for it, and it has yet to hear of that in a round."""


OFFERING, GATHERING, READY, ACTING, DONE, OVER = Stage


class Ending(Enum):
    SUCCEEDED = "succeeded"
    RELEASED = "released"
    """Through no failure of its own."""
    FAILED = "failed"
    LOST = "lost"
    """It was away, and the others have gone on without it."""


class Seat(Struct, array_like=True, gc=False):
    """One mode's part in a team."""

    offer: Invitation
    stage: Stage
    until: int | None
    """When its time for offering or gathering is up. None once it has been ready for all that time."""
    own: Invitation | None = None
    """The offer that it made itself, if it came here by a step of its plan."""
    role: str = ""
    cost: float = 0
    """The least that its role has cost it."""
    tree: int = 0
    """The number under which it holds the team's claims, if it is the one that does."""
    writes: tuple[Effect, ...] = ()
    proofs: tuple[Compare, ...] = ()
    """With `writes`, from its start: the shared effects that the team must have had, and its owned ones."""
    done: int = 0
    """The tick at which it was."""
    cue: Call | None = None
    """The step of a team's plan that it has handed to others, or is performing."""
    is_cue_done: bool = False
    ending: Ending = Ending.LOST
    reason: str = ""
    counts: bool = False
    """With the two before, once it is over: whether the step for which it offered is done."""
    departed: tuple[str, ...] = ()
    """The roles of the members that did their parts and were then removed from the game."""
    yields_to: dict[str, tuple[str, ...]] = {}
    """By mode: the roles in older offers for which it would put off its own, since that has stayed unfilled."""

    @property
    def debts(self) -> set[str]:
        """The facts from which the team's success will take something."""
        return {write.fact for write in self.writes if write.op == "+=" and write.value < 0}

    def lose(self, reason: str) -> None:
        if self.stage is not OVER:
            self.stage, self.ending, self.reason = OVER, Ending.LOST, reason


def passing_over(offer: Invitation) -> Call:
    """What an NPC avoids once it has let such a team down."""
    return f"joining {offer.joint}", offer.args
