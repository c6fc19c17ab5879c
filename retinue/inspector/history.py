"""An NPC as it was at any tick that a journal still holds."""

from collections import defaultdict
from os import PathLike

from retinue.deciding.why import Explainer
from retinue.inspector import partial
from retinue.inspector.archive import Archive
from retinue.inspector.playback import Playback
from retinue.journal.reader import Mark, Reader
from retinue.model.actions import Action
from retinue.model.commands import NpcId
from retinue.model.errors import UsageError, suggest
from retinue.model.steps import Step
from retinue.model.text import printable
from retinue.runtime.replay import Machines, chart_for
from retinue.runtime.why_plan import why_plans
from retinue.state.crowd import Crowd
from retinue.state.inputs import Input, Loaded, Removed, Spawned, Unloaded
from retinue.state.mind import Mind

_VERBS: dict[type[Input], str] = {Spawned: "spawned", Loaded: "loaded", Removed: "removed", Unloaded: "unloaded"}


class Roll:
    """When each NPC came and went, to account for one that is not there. It reads only as far as it has to."""

    def __init__(self, archive: Archive, start: Mark) -> None:
        self._archive, (self._serial, self._tick) = archive, start
        signed = archive.decode(archive.checkpoint(start)["minds"], partial.MindNpcs)
        self._present = {instance: mind.npc for instance, mind in signed.items()}
        self._moves: dict[NpcId, list[tuple[int, str]]] = defaultdict(list, {npc: [] for npc in self._present.values()})

    def has(self, npc: NpcId) -> bool:
        """At any tick."""
        if npc not in self._moves:
            self._read_until(None)
        return npc in self._moves

    def absence(self, npc: NpcId, tick: int) -> str:
        """Why it is not there at that tick."""
        self._read_until(tick)
        if not self.has(npc):
            raise UsageError(f"there is no NPC {npc!r} at tick {tick}. {suggest(npc, self._moves)}")
        if past := [f"It was {verb} in tick {at}." for at, verb in self._moves[npc] if at <= tick]:
            return past[-1]
        if future := [f"It is not in the game yet: it is {verb} in tick {at}." for at, verb in self._moves[npc]]:
            return future[0]
        return "It was removed before the journal's first tick."

    def _read_until(self, tick: int | None) -> None:
        batches = self._archive.batches(self._serial)
        while (tick is None or self._tick <= tick) and (batch := next(batches, None)):
            self._serial, body = batch
            self._tick, inputs = self._archive.inputs_in(body, *_VERBS)
            for item in inputs:
                if isinstance(item, Removed | Unloaded):
                    self._moves[self._present.pop(item.instance)].append((self._tick, _VERBS[type(item)]))
                elif isinstance(item, Spawned | Loaded) and item.instance not in self._present:
                    npc = self._present[item.instance] = item.npc if isinstance(item, Spawned) else item.mind().npc
                    self._moves[npc].append((self._tick, _VERBS[type(item)]))


def mind_at(file: str | PathLike[str], npc: NpcId, tick: int | None) -> tuple[Crowd, Mind]:
    """After the decisions of `tick`, or of the last one. The crowd's other minds are only bystanders."""
    playback, found = _played_to(file, npc, tick)
    if isinstance(found, str):
        raise UsageError(f"there is no NPC {npc!r} at tick {playback.crowd.tick}. {found}")
    playback.shared()  # so that the crowd's claims are up to date
    return playback.crowd, found


def has_npc(file: str | PathLike[str], npc: NpcId) -> bool:
    """At any tick."""
    archive = Archive(file)
    if (extent := archive.extent()) is None:
        return False
    lately = archive.decode(archive.checkpoint(extent.marks[-1])["instances"], dict[NpcId, int])
    return npc in lately or Roll(archive, extent.marks[0]).has(npc)


def why(file: str | PathLike[str], npc: NpcId, tick: int | None = None) -> str:
    """Why the NPC was doing what it did. For a running game there is `Npc.why`."""
    playback, found = _played_to(file, npc, tick)
    if isinstance(found, str):
        return f"{printable(str(npc))}, at tick {playback.crowd.tick}\n{found}"
    return Explainer(playback.crowd, playback.shared(), found).text(playback.crowd.tick)


def why_plan(
    file: str | PathLike[str],
    npc: NpcId,
    machines: Machines,
    action: Action | Step | str | None = None,
    tick: int | None = None,
) -> str:
    """As `Npc.why_plan`. Actions are code, so it needs the game's `machines`, as `replay` does."""
    crowd, mind = mind_at(file, npc, tick)
    with Reader.open(file) as reader:
        return why_plans(reader, crowd, mind, chart_for(machines, npc), action)


def _played_to(file: str | PathLike[str], npc: NpcId, tick: int | None) -> tuple[Playback, Mind | str]:
    """With the NPC's mind, or else with why it is not there."""
    archive = Archive(file)
    extent = archive.extent_with(tick)
    tick = extent.last_tick if tick is None else tick
    playback = Playback(archive, extent.mark_by(tick), {npc})
    for _ in playback.until(tick):
        pass
    if (mind := playback.mind_of(npc)) is None or mind.gone:
        return playback, Roll(archive, extent.marks[0]).absence(npc, playback.crowd.tick)
    return playback, mind
