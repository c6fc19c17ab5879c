"""A crowd moved on through a journal, with only a few minds kept whole.

The NPCs in focus go through the same code as in recovery. The rest are bystanders: they keep their squads, claims and
places in line, which is all of them that another NPC can see. Shared facts and tables are exact.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from retinue.deciding.round import apply_records
from retinue.deciding.shared import SharedFacts
from retinue.inspector.reading import skims
from retinue.inspector.reading.archive import Archive
from retinue.inspector.reading.skims import ANSWERS, Bystander, SkimmedBatch, SkimmedRecord, SplitBatch
from retinue.journal.reader import Mark
from retinue.model.commands import NpcId
from retinue.state.crowd import Crowd
from retinue.state.entries import Record
from retinue.state.entries.claims import Claimed, Queued, Released, Unleased
from retinue.state.entries.modes import Departed
from retinue.state.inputs import Input, Lapsed, Loaded, Renumbered, Spawned, Unloaded
from retinue.state.mind import Holding, Mind

_PERSONAL = frozenset({skims.Observed, skims.Told})
_ABOUT_CLAIMS = frozenset({Claimed, Released, Unleased, Queued})
_PUBLIC = _ABOUT_CLAIMS | {Departed}
"""The entries that change what others can see of a mind that is in no line."""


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
        stored = archive.checkpoint(mark)
        minds = stored.pop("minds")
        self.crowd = crowd = archive.decode(msgspec.msgpack.encode(stored), Crowd)
        crowd.minds = {at: seen.mind() for at, seen in archive.decode(minds, dict[int, Bystander]).items()}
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
            skimmed = self._archive.decode(body, SkimmedBatch)
            if tick is not None and skimmed.tick > tick:
                return
            self.serial = serial
            yield self._play(skimmed, self._archive.decode(body, SplitBatch))

    def _play(self, skimmed: SkimmedBatch, split: SplitBatch) -> Played:
        played, whole = Played(skimmed, [], [], [], []), self._whole
        item: Any
        for item, raw in zip(skimmed.inputs, split.inputs, strict=True):
            if item.instance in whole if type(item) in _PERSONAL else type(item) is not skims.Pictured:
                self._take(self._archive.input(raw), played)
        records = zip(skimmed.records, split.records, strict=True)
        played.records.extend([self._archive.decode(raw, Record) for seen, raw in records if seen.instance in whole])
        in_focus = {record.instance: self.crowd.minds[record.instance] for record in played.records}.values()
        self.crowd.begin(skimmed.tick, skimmed.second, skimmed.only)
        departures = self._follow_bystanders(skimmed.records, played)
        apply_records(self.crowd, played.records + departures)
        played.claimants.extend(in_focus)
        played.departed.extend(mind for mind in in_focus if mind.gone)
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
        if (type(item) is Spawned or type(item) is Loaded) and (mind := minds[item.instance]).npc in self._focus:
            self._whole.add(item.instance)
            self._latest[mind.npc] = mind

    def _follow_bystanders(self, records: list[SkimmedRecord], played: Played) -> list[Record]:
        """Returns the departures."""
        crowd, minds, departures = self.crowd, self.crowd.minds, []
        for record in records:
            if record.instance in self._whole:
                continue
            if not (mind := minds[record.instance]).waits and _PUBLIC.isdisjoint(map(type, record.entries)):
                continue
            if _follow_claims(mind, record.entries, crowd.tick):
                played.claimants.append(mind)
                crowd.reservations.follow(mind)
            if Departed in map(type, record.entries):
                departures.append(Record(record.npc, record.instance, record.round, (Departed(),)))
                played.departed.append(mind)
        return departures


def _follow_claims(bystander: Mind, entries: tuple[Any, ...], tick: int) -> bool:
    """Returns whether its claims or its places in line have changed."""
    has_changed = False
    for entry in entries:
        if (kind := type(entry)) in ANSWERS:
            has_changed |= bystander.waits.pop(entry.mode, None) is not None
        elif kind is Claimed:  # its own `apply` would look for the mode
            bystander.holdings += (Holding(entry.mode, entry.tree, entry.claims, entry.lasting),)
            has_changed = True
        elif kind in _ABOUT_CLAIMS:
            entry.apply(bystander, tick)
            has_changed = True
    return has_changed
