"""A round's record: the entries that it committed, in order."""

from typing import TypeAlias

from msgspec import Struct

from retinue.model.commands import NpcId
from retinue.state.entries import claims, modes, orders, plans, steps, teams, trees
from retinue.state.entries.base import Entry

AnyEntry: TypeAlias = (
    modes.Entered
    | modes.Exited
    | modes.Bookmarked
    | modes.Overruled
    | modes.Fired
    | modes.Heard
    | modes.Kept
    | modes.Recalled
    | modes.Counted
    | modes.Deferred
    | modes.Wrote
    | modes.Drew
    | modes.Chose
    | modes.Asked
    | modes.Faulted
    | modes.Outdated
    | modes.Arrived
    | modes.Departed
    | plans.Queried
    | plans.Reconsidered
    | plans.Upheld
    | plans.Found
    | plans.Discarded
    | plans.Waiting
    | plans.Adopted
    | plans.Replaced
    | plans.Satisfied
    | plans.Dropped
    | plans.Failed
    | plans.Postponed
    | plans.Forgiven
    | plans.Absorbed
    | plans.Reopened
    | plans.Restless
    | plans.Suspected
    | plans.Avoided
    | plans.Refilled
    | plans.Scheduled
    | steps.Issued
    | steps.Repeated
    | steps.Finished
    | steps.Shown
    | steps.Settled
    | steps.Cancelled
    | steps.Spared
    | steps.Closed
    | steps.Withdrawn
    | steps.Abandoned
    | steps.Unreported
    | trees.Ticked
    | trees.Entrusted
    | claims.Claimed
    | claims.Forfeited
    | claims.Released
    | claims.Unleased
    | claims.Retargeted
    | claims.Served
    | claims.Queued
    | claims.Blocked
    | orders.Suspended
    | orders.Paused
    | orders.Resumed
    | orders.Ordered
    | orders.Dismissed
    | orders.Recoded
    | orders.Sent
    | teams.Willing
    | teams.Invited
    | teams.Cast
    | teams.Priced
    | teams.Readied
    | teams.Begun
    | teams.Played
    | teams.Outlived
    | teams.Cued
    | teams.StoodBy
    | teams.Disbanded
    | teams.Left
    | teams.Unread
    | teams.Yielded
    | teams.ClaimedForTeam
    | teams.IssuedInRole
)


class Record(Struct, frozen=True, array_like=True, gc=False):
    npc: NpcId
    instance: int
    round: int
    entries: tuple[AnyEntry, ...]

    @property
    def kind(self) -> str:
        return max(self.entries, key=lambda entry: entry.weight).kind

    def spelt_out(self) -> list[Entry]:
        return [part for entry in self.entries for part in entry.spelt_out()]
