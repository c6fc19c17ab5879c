"""A crowd moved on through a journal, with only a few minds kept whole.

The NPCs in focus go through the same code as in recovery. The rest are bystanders: they keep their squads, claims and
places in line, which is all of them that another NPC can see. Shared facts and tables are exact.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from retinue.deciding.round import apply_batch
from retinue.deciding.shared import SharedFacts
from retinue.inspector.reading import skims
from retinue.inspector.reading.archive import Archive
from retinue.inspector.reading.skims import Bystander, SkimmedBatch, SkimmedRecord, SplitBatch
from retinue.journal.reader import Mark
from retinue.model.npc_ids import NpcId
from retinue.state.crowd import Batch, Crowd
from retinue.state.entries import Record
from retinue.state.entries.claims import Claimed, Queued, Released, Unleased
from retinue.state.entries.modes import Departed
from retinue.state.inputs import Input, Lapsed, Loaded, Spawned, Unloaded
from retinue.state.mind import Holding, Mind

_ABOUT_CLAIMS = frozenset({Claimed, Released, Unleased, Queued})


class Played(NamedTuple):
    """What one batch held, and did."""

    skimmed: SkimmedBatch
    inputs: list[Input]
    """All but the frames, and what bystanders observed or were told."""
    records: list[Record]
    """Those of the NPCs in focus."""
    claimants: list[Mind]
    """The minds whose claims or places in line may have changed."""
    departed: list[Mind]
    """Those that have left the crowd, whether removed or unloaded."""


class Playback:
    def __init__(self, archive: Archive, mark: Mark, focus: Container[NpcId] = ()) -> None:
        self.serial = mark.serial
        self._archive, self._focus = archive, focus
        self._shared: SharedFacts | None = None
        stored = archive.checkpoint(mark)
        minds = stored.pop("minds")
        self.crowd = archive.decode(msgspec.msgpack.encode(stored), Crowd)
        self.crowd.minds = {at: seen.mind() for at, seen in archive.decode(minds, dict[int, Bystander]).items()}
        self._whole = {instance for instance, mind in self.crowd.minds.items() if mind.npc in focus}
        if self._whole:
            split = archive.decode(minds, dict[int, Raw])
            self.crowd.minds |= {instance: archive.decode(split[instance], Mind) for instance in self._whole}
        self._latest = {mind.npc: mind for mind in self.crowd.minds.values() if mind.instance in self._whole}

    @property
    def shared(self) -> SharedFacts:
        """It is kept up to date from when it is first asked for."""
        self._shared = self._shared or SharedFacts(self.crowd)
        return self._shared

    def mind_of(self, npc: NpcId) -> Mind | None:
        """The last mind that an NPC in focus has had. It is `gone` if it has left since."""
        return self._latest.get(npc)

    def until(self, tick: int | None) -> Iterator[Played]:
        """Play the batches up to the end of that tick, or of the journal."""
        for serial, body in self._archive.batches(self.serial):
            skimmed = self._archive.decode(body, SkimmedBatch)
            if tick is not None and skimmed.tick > tick:
                return
            self.serial = serial
            yield self._play(skimmed, self._archive.decode(body, SplitBatch))

    def _play(self, skimmed: SkimmedBatch, split: SplitBatch) -> Played:
        played = Played(skimmed, [], [], [], [])
        item: Any
        for item, raw in zip(skimmed.inputs, split.inputs, strict=True):
            is_personal = type(item) is skims.Observed or type(item) is skims.Told
            if item.instance in self._whole if is_personal else type(item) is not skims.Pictured:
                self._take(self._archive.input(raw), played)
        others = []
        for record, raw in zip(skimmed.records, split.records, strict=True):
            if record.instance in self._whole:
                played.records.append(self._archive.decode(raw, Record))
            else:
                others.append(record)
        in_focus = [self.crowd.minds[record.instance] for record in played.records]
        batch = Batch(skimmed.tick, skimmed.second, skimmed.position, [], played.records, None, skimmed.only)
        apply_batch(self.crowd, batch)
        played.claimants.extend(in_focus)
        played.departed.extend({mind.instance: mind for mind in in_focus if mind.gone}.values())
        self._follow_bystanders(others, played)
        for mind in played.claimants if self._shared else ():
            self.shared.queues.update(mind)
        return played

    def _take(self, item: Input, played: Played) -> None:
        minds = self.crowd.minds
        played.inputs.append(item)
        if type(item) is Unloaded:
            played.claimants.append(minds[item.instance])
            played.departed.append(minds[item.instance])
        self.crowd.take(item)
        if type(item) is Lapsed or type(item) is Loaded:
            played.claimants.append(minds[item.instance])
        if (type(item) is Spawned or type(item) is Loaded) and (mind := minds[item.instance]).npc in self._focus:
            self._whole.add(item.instance)
            self._latest[mind.npc] = mind

    def _follow_bystanders(self, records: list[SkimmedRecord], played: Played) -> None:
        crowd, departures = self.crowd, []
        entry: Any
        for record in records:
            mind, has_moved = crowd.minds[record.instance], False
            for entry in record.entries:
                if (kind := type(entry)) in _ABOUT_CLAIMS:
                    _apply_claim(entry, mind, crowd.tick)
                    has_moved = True
                elif mind.waits and isinstance(entry, skims.Answered):
                    has_moved |= mind.waits.pop(entry.mode, None) is not None
                elif kind is Departed:
                    departures.append(Record(record.npc, record.instance, record.round, (entry,)))
                    played.departed.append(mind)
            if has_moved:
                played.claimants.append(mind)
                crowd.tables.follow(mind)
        crowd.post(departures)


def _apply_claim(entry: Claimed | Released | Unleased | Queued, bystander: Mind, tick: int) -> None:
    if type(entry) is Claimed:  # its own `apply` would look for the mode
        bystander.holdings += (Holding(entry.mode, entry.tree, entry.places, entry.leases, entry.lasting),)
    else:
        entry.apply(bystander, tick)
