"""A crowd moved on through a journal, with only a few minds kept whole.

Every mind goes through the same code as in recovery. But those that are not in focus are bystanders, and are given only
what another NPC can see of them: their squads, claims and requests. So all that those in focus see is exact.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import compress, count
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from retinue.deciding.rosters import Rosters, Team
from retinue.deciding.round import apply_records
from retinue.deciding.shared import SharedFacts
from retinue.inspector import partial
from retinue.inspector.archive import Archive
from retinue.inspector.teams import standing_of
from retinue.journal.reader import Mark
from retinue.journal.shelf import restore_minds
from retinue.model.commands import NpcId
from retinue.planners.results import AnyPlan
from retinue.state.crowd import Batch, Crowd
from retinue.state.entries import Record
from retinue.state.entries.plans import Satisfied
from retinue.state.inputs import Input, Joined, Lapsed, Loaded, Observed, Renumbered, Reported, Spawned, Unloaded
from retinue.state.mind import Mind, ModeInstance, Spot
from retinue.state.reservations import Reservations
from retinue.state.store import WORLD, squad_scope

_PERSONAL = frozenset({partial.Observed, partial.Told, partial.ToldNews})
_SEEN_BY_OTHERS = partial.PUBLIC | partial.ANSWERS


class Played(NamedTuple):
    """What one batch held, and did."""

    batch: Batch
    """With every input and record, in their partial forms."""
    inputs: list[Input]
    """All but the frames, and what bystanders observed or were told."""
    records: list[Record]
    """Those of the NPCs in focus."""
    changed: list[Mind]
    """The minds whose claims or requests may have changed. One that was removed or unloaded is among them, `gone`."""


class _UnknownModes(dict[str, ModeInstance]):
    """A bystander's. An entry finds a blank for whichever mode it asks about."""

    def __missing__(self, path: str) -> ModeInstance:
        return ModeInstance(instance=1, since=0)


_UNKNOWN_MODES = _UnknownModes()


class _NearbyReservations(Reservations):
    """The table of claims, fed only with the minds that can stand in the way of those in focus.

    Who has a place follows from the minds as they are, so a scope can be caught up with when it comes to matter. Who
    has a thing depends on all that went before. With nobody in focus, it is the whole crowd's table.
    """

    def __init__(self, crowd: Crowd, has_focus: bool) -> None:
        self.scopes: set[str] = set()
        """Those that matter."""
        self._followed: set[str] = set()
        self._has_focus = has_focus
        super().__init__(crowd.store, crowd.minds, crowd.tick)

    def catch_up(self) -> None:
        while len(self._followed) < len(self.scopes):
            self._followed |= self.scopes
            for mind in self._minds.values():
                if (mind.holdings or mind.waits) and mind.instance not in self._standings:
                    self.follow(mind)
            self.settle()

    def _enter(self, mind: Mind) -> set[Spot]:
        if self._has_focus and mind.instance not in self._standings:
            claims = (*mind.claims(), *mind.requests()) if mind.holdings or mind.waits else ()
            if not (claims and any(claim.scope in self._followed or not claim.capacity for claim in claims)):
                return set()
        for wait in mind.waits.values():
            if len(spanned := {request.scope for request in wait.requests}) > 1:  # what is kept in one bears on both
                self.scopes |= spanned
        return super()._enter(mind)


class Playback:
    def __init__(self, archive: Archive, mark: Mark, focus: Collection[NpcId] = ()) -> None:
        self.serial = mark.serial
        self._archive, self._focus = archive, focus
        stored = archive.checkpoint(mark)
        minds, shelf = stored.pop("minds"), stored.pop("shelf", None)
        self._shelves = archive.shelves()
        self.crowd = crowd = archive.decode(msgspec.msgpack.encode(stored), Crowd)
        for instance, seen in archive.decode(minds, partial.Bystanders).items():
            visible = {name: getattr(seen, name) for name in partial.VISIBLE}
            crowd.minds[instance] = Mind(born=0, facts={}, active=_UNKNOWN_MODES, **visible)
        self._whole: set[int] = set()
        self._latest: dict[NpcId, Mind] = {}
        wanted = sorted(instance for instance, mind in crowd.minds.items() if mind.npc in focus)
        split = archive.decode(minds, dict[int, Raw]) if wanted else {}
        self._claims = crowd.reservations = _NearbyReservations(crowd, bool(focus))
        for instance in wanted:
            crowd.minds[instance] = archive.decode(split[instance], Mind)
            self._sort(crowd.minds[instance])
        if wanted and shelf is not None:
            plans = archive.decode(shelf, list[Raw])
            focused = map(crowd.minds.__getitem__, wanted)
            restore_minds(focused, lambda place: archive.decode(plans[place], AnyPlan), archive.name)  # type: ignore[arg-type]
        self._shared = SharedFacts(crowd)
        self._rosters: Rosters | None = None
        self._standing: object = None
        self.declared = cache(lambda machine: [fact.declaration() for fact in crowd.outlines[machine].shared])

    def shared(self) -> SharedFacts:
        """Ask again after each batch. Until it is first asked for, no place is followed."""
        if self._shared.published is None:
            self._claims.catch_up()
            self._shared.publish()
        return self._shared

    def teams(self) -> tuple[dict[str, Team], object]:
        """Those of the whole crowd, with a value that changes when they do."""
        rosters = self._rosters = self._rosters or Rosters(self.crowd)
        if self._standing is None:
            self._standing = standing_of(rosters.teams)
        return rosters.teams, self._standing

    def mind_of(self, npc: NpcId) -> Mind | None:
        """The last mind that an NPC in focus has had. It is `gone` if it has left since."""
        return self._latest.get(npc)

    def until(self, tick: int | None, form: type[Batch] = partial.BatchClaims) -> Iterator[Played]:
        """Play the batches up to the end of that tick, or of the journal."""
        for serial, body in self._archive.batches(self.serial):
            batch = self._archive.decode(body, form)
            if tick is not None and batch.tick > tick:
                return
            self.serial = serial
            yield self._play(batch, self._archive.decode(body, partial.SplitBatch))

    def _play(self, batch: Batch, split: Any) -> Played:
        played, whole, minds = Played(batch, [], [], []), self._whole, self.crowd.minds
        item: Any
        for item, raw in zip(batch.inputs, split.inputs, strict=True):
            if type(item) is partial.Reported:
                self._take_column(item, raw, played)
            elif item.instance in whole if type(item) in _PERSONAL else type(item) is not partial.Pictured:
                self._take(self._archive.decode(raw, Input), played)  # type: ignore[arg-type]
        self.crowd.begin(batch.tick, batch.second, batch.only)
        records = []
        for record, raw in zip(batch.records, split.records, strict=True):
            if record.instance in whole:
                records.append(self._archive.decode(raw, Record))
                played.records.append(records[-1])
                self._shelves.restore(records=records[-1:])
            elif minds[record.instance].waits or not partial.PUBLIC.isdisjoint(map(type, record.entries)):
                records.append(_as_others_see(record))
        played.changed.extend([minds[record.instance] for record in records if record.entries])
        apply_records(self.crowd, records)
        self._shared.published = self._standing = None
        if self._rosters is not None:
            _follow_teams(self._rosters, played.changed)
        return played

    def _take(self, item: Input, played: Played) -> None:
        minds = self.crowd.minds
        played.inputs.append(item)
        self._shelves.restore([item])
        if type(item) is Unloaded:
            played.changed.append(minds[item.instance])
        self.crowd.take(item)
        if type(item) is Renumbered:
            self._rosters = None
        if isinstance(item, (Lapsed, Loaded, Renumbered)):
            played.changed.append(minds[item.instance])
        if isinstance(item, (Spawned, Loaded, Renumbered, Joined)):
            self._sort(minds[item.instance])

    def _take_column(self, item: Reported, raw: Raw, played: Played) -> None:
        """As what each of those in focus observed."""
        instances = self.crowd.columns[item.fact] = item.instances or self.crowd.columns[item.fact]
        if self._whole and (places := [*compress(count(), map(self._whole.__contains__, instances))]):
            values = self._archive.decode(raw, Reported).values()
            for at in places:
                self._take(Observed(instances[at], {item.fact: values[at]}), played)

    def _sort(self, mind: Mind) -> None:
        """Into focus, or among the bystanders."""
        if mind.npc in self._focus:
            self._latest[mind.npc] = max(mind, self._latest.get(mind.npc, mind), key=lambda own: own.instance)
            self._whole.add(mind.instance)
            self._claims.scopes |= {WORLD, squad_scope(mind.squad)}
        else:
            mind.active = _UNKNOWN_MODES


def _follow_teams(rosters: Rosters, changed: list[Mind]) -> None:
    for mind in changed:
        rosters.follow(mind)
    while rosters.stirred:
        name, team = rosters.stirred.popitem()
        if not team.seats:
            del rosters.teams[name]


def _as_others_see(record: Record) -> Record:
    """To them, a mode that has adopted a plan looks like one that needs none."""
    entries: Any = [entry for entry in record.entries if type(entry) in _SEEN_BY_OTHERS]
    seen = [Satisfied(entry.mode, None) if type(entry) in partial.ANSWERS else entry for entry in entries]
    return Record(record.npc, record.instance, record.round, tuple(seen))
