"""Why each of an NPC's GOAP plans is as it is, worked out ahead for a page that cannot ask later."""

from retinue.inspector.reading.playback import Playback
from retinue.inspector.tracks import Track, extend
from retinue.machines.machine import Chart
from retinue.model.commands import NpcId
from retinue.model.errors import UsageError
from retinue.runtime.why_plan import Situation, uses_goap, when_asked, when_retargeted, why_steps
from retinue.state.crowd import Crowd
from retinue.state.entries import Record
from retinue.state.entries.claims import Retargeted
from retinue.state.entries.plans import Adopted, Queried
from retinue.state.mind import EXECUTING, Mind


class Purposes:
    def __init__(self, npc: NpcId, chart: Chart, playback: Playback, start: int) -> None:
        self.track: Track = []
        """The lines on all the plans that are running, from the tick `start`."""
        self._npc, self._chart, self._playback, self._start = npc, chart, playback, start
        self._asked: dict[str, Situation] = {}
        self._origins: dict[str, Situation | None] = {}
        self._lines: dict[tuple[str, int], list[str]] = {}

    def look(self, records: list[Record]) -> None:
        """After each batch."""
        crowd, mind = self._playback.crowd, self._playback.mind_of(self._npc)
        if mind is None or crowd.outlines.get(mind.machine) != self._chart.outline:
            extend(self.track, crowd.tick, [])
            return
        for record in records:
            if record.instance == mind.instance:
                self._note_origins(record, crowd, mind)
        if crowd.tick >= self._start:
            running = [(path, active.tree) for path, active in mind.active.items() if active.phase is EXECUTING]
            plans = [plan for plan in running if self._uses_goap(plan[0])]
            self._lines = {plan: self._lines.get(plan) or self._explain(crowd, mind, plan[0]) for plan in plans}
            extend(self.track, crowd.tick, [line for lines in self._lines.values() for line in lines])

    def _note_origins(self, record: Record, crowd: Crowd, mind: Mind) -> None:
        retargeted = {entry.mode for entry in record.entries if isinstance(entry, Retargeted)}
        for entry in record.entries:
            if isinstance(entry, Queried | Adopted) and self._uses_goap(path := entry.mode):
                if isinstance(entry, Adopted):
                    found = when_retargeted(crowd, mind, self._chart, path) if path in retargeted else None
                    self._origins[path] = found or self._asked.pop(path, None)
                elif query := mind.open_query(path, entry.query):
                    self._asked[path] = when_asked(crowd, mind, self._chart, path, query)

    def _uses_goap(self, path: str) -> bool:
        return path in self._chart.nodes and uses_goap(self._chart.nodes[path].mode.planner)

    def _explain(self, crowd: Crowd, mind: Mind, path: str) -> list[str]:
        try:
            words, *lines = why_steps(crowd, mind, self._chart, path, self._origins.get(path))
        except UsageError as error:  # the actions have changed since, though the modes have not
            return [f"In {path}: {error}."]
        return [f"In {path}. {words}", *lines]
