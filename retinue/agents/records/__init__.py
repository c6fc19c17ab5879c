"""A round's record: the entries that it committed, in order."""

from typing import TypeAlias

from msgspec import Struct

from retinue.agents.mind import Mind
from retinue.agents.records import acting, claiming, directing, planning, steering

AnyEntry: TypeAlias = (
    steering.Entered
    | steering.Exited
    | steering.Overruled
    | steering.Fired
    | steering.Heard
    | steering.Deferred
    | steering.Wrote
    | steering.Asked
    | steering.Faulted
    | steering.Outdated
    | steering.Departed
    | planning.Queried
    | planning.Discarded
    | planning.Waiting
    | planning.Adopted
    | planning.Satisfied
    | planning.Dropped
    | planning.Failed
    | planning.Forgiven
    | planning.Absorbed
    | planning.Reopened
    | acting.Issued
    | acting.Started
    | acting.Repeated
    | acting.Finished
    | acting.Shown
    | acting.Settled
    | acting.Cancelled
    | acting.Closed
    | acting.Abandoned
    | acting.Unreported
    | claiming.Claimed
    | claiming.Forfeited
    | claiming.Released
    | claiming.Queued
    | claiming.Blocked
    | directing.Suspended
    | directing.Paused
    | directing.Resumed
    | directing.Ordered
    | directing.Dismissed
    | directing.Sent
)


class Record(Struct, frozen=True, array_like=True, gc=False):
    npc: str
    instance: int
    round: int
    entries: tuple[AnyEntry, ...]

    @property
    def kind(self) -> str:
        return max(self.entries, key=lambda entry: entry.weight).kind

    def apply(self, mind: Mind, tick: int) -> None:
        open_round(mind, self.round)
        for entry in self.entries:
            entry.apply(mind, tick)


def open_round(mind: Mind, round: int) -> None:
    """A round consumes all the news that was waiting."""
    mind.round = round
    mind.inbox.clear()
