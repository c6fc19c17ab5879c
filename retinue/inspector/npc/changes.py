"""The list of what one NPC decided: its changes of mode, its commands and the rest, each with its cause."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retinue.inspector import partial
from retinue.inspector.reading.archive import Archive, mentions
from retinue.model.commands import Outcome
from retinue.model.npc_ids import NpcId
from retinue.model.values import call_label
from retinue.state.entries import AnyEntry, Record, claims, modes, orders, plans, steps

_BYTES_AT_ONCE = 40_000_000
_GROUPS: dict[str, tuple[type[AnyEntry], ...]] = {
    "modes": (
        *(modes.Entered, modes.Exited, modes.Arrived, modes.Departed, modes.Outdated),
        *(orders.Ordered, orders.Dismissed, orders.Suspended, orders.Resumed, orders.Recoded),
    ),
    "commands": (steps.Issued, steps.Cancelled, steps.Withdrawn, steps.Spared, steps.Abandoned),
    "plans": (plans.Adopted, plans.Discarded, plans.Reconsidered, plans.Upheld, plans.Dropped, claims.Retargeted),
    "failures": (plans.Failed, modes.Faulted),
    "claims": (claims.Claimed, claims.Released, claims.Unleased, claims.Queued, claims.Served, claims.Blocked),
}
_ENDS_A_STEP = (modes.Exited, plans.Dropped, plans.Failed, plans.Replaced, plans.Satisfied, orders.Suspended)


class Change(NamedTuple):
    tick: int
    group: str
    text: str
    cause: str
    """Empty where the text has it."""


def changes_after(archive: Archive, npc: NpcId, after: int) -> tuple[list[Change], int]:
    """From the next stretch of the journal, with the serial at which that ends."""
    changes, size, reached = list[Change](), 0, after
    for serial, body in archive.batches(after):
        reached = serial
        if mentions(body, npc):
            batch = archive.decode(body, partial.BatchNpcs)
            for at in [at for at, record in enumerate(batch.records) if record.npc == npc]:
                changes += changes_in(
                    batch.tick, archive.decode(archive.decode(body, partial.SplitBatch).records[at], Record)
                )
        if (size := size + len(body)) > _BYTES_AT_ONCE:
            break
    return changes, reached


def changes_in(tick: int, record: Record) -> Iterator[Change]:
    for at, entry in enumerate(record.entries):
        before, after = record.entries[:at], record.entries[at + 1 :]
        match entry:
            case steps.Issued():
                text = f"commands {call_label(entry.name, entry.args)}"
                yield Change(tick, "commands", text, _why_issued(entry, before, after))
            case steps.Cancelled():
                text = f"cancels {call_label(entry.name, entry.args)}"
                yield Change(tick, "commands", text, _why_cancelled(before, after))
            case steps.Closed(outcome=Outcome.FAILED):
                yield Change(tick, "failures", str(entry), "")
            case plans.Upheld() if any(isinstance(other, steps.Finished) for other in record.entries):
                yield Change(tick, "details", str(entry), "")  # after a step of its own, as is routine
            case _:
                group = next((group for group, kinds in _GROUPS.items() if isinstance(entry, kinds)), "details")
                yield Change(tick, group, str(entry), "")


def _why_issued(issued: steps.Issued, before: Sequence[AnyEntry], after: Sequence[AnyEntry]) -> str:
    follows = (entry for entry in after if isinstance(entry, steps.Started | steps.Repeated))
    start = next((entry for entry in follows if entry.command == issued.command), None)
    if start is None:
        return f"a hook of {issued.mode} gave it" if issued.mode else "an exit hook gave it"
    if isinstance(start, steps.Repeated):
        return "the step's effect does not hold yet"
    for entry in reversed(before):
        if isinstance(entry, steps.Finished) and entry.mode == issued.mode:
            return f"step {entry.index + 2} of its plan for {issued.mode}"
        if isinstance(entry, plans.Adopted) and entry.mode == issued.mode:
            number = entry.start + 1 if isinstance(entry, plans.Replaced) else 1
            return f"step {number} of its new plan for {issued.mode}"
    return f"a step of its plan for {issued.mode}"


def _why_cancelled(before: Sequence[AnyEntry], after: Sequence[AnyEntry]) -> str:
    """A cancel is mostly written just before its cause."""
    causes = (str(entry) for entry in (*after, *reversed(before)) if isinstance(entry, _ENDS_A_STEP))
    return next(causes, "it is no longer wanted")
