"""When each NPC came and went, to account for one that is not there at some tick."""

from collections import defaultdict

from retinue.inspector import partial
from retinue.inspector.reading.archive import Archive
from retinue.journal.reader import Mark
from retinue.model.errors import UsageError, suggest
from retinue.model.npc_ids import NpcId
from retinue.state.inputs import Loaded, Removed, Spawned, Unloaded


class Roll:
    """It reads the journal only as far as it has to."""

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
        if tick is not None and self._tick > tick:
            return
        for serial, body in self._archive.batches(self._serial):
            self._serial = serial
            self._tick, inputs = self._archive.inputs_in(body, Spawned, Loaded, Removed, Unloaded)
            for item in inputs:
                match item:
                    case Spawned() if item.instance not in self._present:
                        self._arrive(item.instance, item.npc, "spawned")
                    case Loaded():
                        self._arrive(item.instance, item.mind().npc, "loaded")
                    case Removed() | Unloaded():
                        verb = "removed" if type(item) is Removed else "unloaded"
                        self._moves[self._present.pop(item.instance)].append((self._tick, verb))
            if tick is not None and self._tick > tick:
                return

    def _arrive(self, instance: int, npc: NpcId, verb: str) -> None:
        self._present[instance] = npc
        self._moves[npc].append((self._tick, verb))
