"""A crowd moved on through a journal, with only a few minds kept whole.

Every mind goes through the same code as in recovery. But those that are not in focus are bystanders, and are given only
what another NPC can see of them: their squads, claims and requests. So the store and the table of claims are exact.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from retinue.deciding.round import apply_records
from retinue.deciding.shared import SharedFacts
from retinue.inspector import partial
from retinue.inspector.archive import Archive
from retinue.journal.reader import Mark
from retinue.model.npc_ids import NpcId
from retinue.state.crowd import Batch, Crowd
from retinue.state.entries import Record
from retinue.state.entries.plans import Satisfied
from retinue.state.inputs import Input, Lapsed, Loaded, Renumbered, Spawned, Unloaded
from retinue.state.mind import Mind, ModeInstance

_PERSONAL = frozenset({partial.Observed, partial.Told})
_SEEN_BY_OTHERS = partial.PUBLIC | partial.ANSWERS


class Played(NamedTuple):
    """What one batch held, and did."""

    batch: Batch
    """With every input and record, in their partial forms."""
    inputs: list[Input]
    """All but the frames, and what bystanders observed or were told."""
    records: list[Record]
    """Those of the NPCs in focus."""
    claimants: list[Mind]
    """The minds whose claims or requests may have changed."""
    departed: list[Mind]
    """Those that have left the crowd, whether removed or unloaded."""


class _UnknownModes(dict[str, ModeInstance]):
    """A bystander's. An entry finds a blank for whichever mode it asks about."""

    def __missing__(self, path: str) -> ModeInstance:
        return ModeInstance(instance=1, since=0)


class Playback:
    def __init__(self, archive: Archive, mark: Mark, focus: Container[NpcId] = ()) -> None:
        self.serial = mark.serial
        self._archive, self._focus = archive, focus
        stored = archive.checkpoint(mark)
        minds = stored.pop("minds")
        self.crowd = crowd = archive.decode(msgspec.msgpack.encode(stored), Crowd)
        for instance, seen in archive.decode(minds, partial.Bystanders).items():
            visible = {name: getattr(seen, name) for name in partial.VISIBLE}
            crowd.minds[instance] = Mind(facts={}, active=_UnknownModes(), **visible)
        self._whole = {instance for instance, mind in crowd.minds.items() if mind.npc in focus}
        if self._whole:
            split = archive.decode(minds, dict[int, Raw])
            crowd.minds |= {instance: archive.decode(split[instance], Mind) for instance in self._whole}
        self._latest = {crowd.minds[instance].npc: crowd.minds[instance] for instance in sorted(self._whole)}
        self.shared = SharedFacts(crowd)

    def mind_of(self, npc: NpcId) -> Mind | None:
        """The last mind that an NPC in focus has had. It is `gone` if it has left since."""
        return self._latest.get(npc)

    def until(self, tick: int | None) -> Iterator[Played]:
        """Play the batches up to the end of that tick, or of the journal."""
        for serial, body in self._archive.batches(self.serial):
            batch = self._archive.decode(body, partial.Batch)
            if tick is not None and batch.tick > tick:
                return
            self.serial = serial
            yield self._play(batch, self._archive.decode(body, partial.SplitBatch))

    def _play(self, batch: Batch, split: Any) -> Played:
        played, whole, minds = Played(batch, [], [], [], []), self._whole, self.crowd.minds
        item: Any
        for item, raw in zip(batch.inputs, split.inputs, strict=True):
            if item.instance in whole if type(item) in _PERSONAL else type(item) is not partial.Pictured:
                self._take(self._archive.input(raw), played)
        self.crowd.begin(batch.tick, batch.second, batch.only)
        records = []
        for record, raw in zip(batch.records, split.records, strict=True):
            if record.instance in whole:
                records.append(self._archive.decode(raw, Record))
                played.records.append(records[-1])
            elif minds[record.instance].waits or not partial.PUBLIC.isdisjoint(map(type, record.entries)):
                records.append(_as_others_see(record))
        changed = [minds[record.instance] for record in records if record.entries]
        apply_records(self.crowd, records)
        played.claimants.extend(changed)
        played.departed.extend(mind for mind in changed if mind.gone)
        return played

    def _take(self, item: Input, played: Played) -> None:
        minds = self.crowd.minds
        played.inputs.append(item)
        if type(item) is Unloaded:
            played.claimants.append(minds[item.instance])
            played.departed.append(minds[item.instance])
        self.crowd.take(item)
        if isinstance(item, Lapsed | Loaded | Renumbered):
            played.claimants.append(minds[item.instance])
        if isinstance(item, Spawned | Loaded | Renumbered):
            if (mind := minds[item.instance]).npc in self._focus:
                self._whole.add(item.instance)
                self._latest[mind.npc] = mind
            else:
                mind.active = _UnknownModes()


def _as_others_see(record: Record) -> Record:
    """To them, a mode that has adopted a plan looks like one that needs none."""
    entries: Any = [entry for entry in record.entries if type(entry) in _SEEN_BY_OTHERS]
    seen = [Satisfied(entry.mode, None) if type(entry) in partial.ANSWERS else entry for entry in entries]
    return Record(record.npc, record.instance, record.round, tuple(seen))
