"""One pass over a journal: every NPC's modes through time, and what looks wrong."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from heapq import heappush, heappushpop
from statistics import median
from typing import NamedTuple

from retinue.model.npc_ids import NpcId
from retinue.state.crowd import Batch, Crowd
from retinue.state.entries import AnyEntry
from retinue.state.entries.claims import Queued
from retinue.state.entries.modes import Entered, Exited, Faulted
from retinue.state.entries.plans import Adopted, Discarded, Failed, Queried, Satisfied, Verdict
from retinue.state.entries.steps import Abandoned, Closed, Issued, Unreported
from retinue.state.inputs import Loaded, Observed, Pictured, Spawned, Told, Unloaded
from retinue.state.mind import Arrival, Mind

CHURN, CHURN_TICKS = 12, 100
STUCK_TICKS, STUCK_FACTOR = 300, 10
_SLOWEST = 5


class Finding(NamedTuple):
    kind: str
    npc: NpcId
    tick: int
    text: str
    weight: float


@dataclass(slots=True)
class Life:
    """One NPC id's share of the journal."""

    active: list[str] = field(default_factory=list)
    timeline: list[tuple[int, str]] = field(default_factory=list)
    """The innermost mode from each tick on; "" for none."""
    moments: int = 0
    commands: set[str] = field(default_factory=set)
    """Those that are open."""
    in_line: set[str] = field(default_factory=set)
    """Modes that are waiting for a claim. To have no plan meanwhile is as it should be."""
    setbacks: deque[int] = field(default_factory=deque)
    findings: dict[str, Finding] = field(default_factory=dict)


class Survey:
    def __init__(self, start: Crowd, first_tick: int) -> None:
        self.first_tick = self.last_tick = first_tick
        self.lives: dict[NpcId, Life] = defaultdict(Life)
        self.frames: list[tuple[int, int]] = []
        """The tick and stored size of each."""
        self._names = {instance: mind.npc for instance, mind in start.minds.items()}
        self._open: dict[tuple[NpcId, str], tuple[int, str]] = {}
        """By NPC and command or mode: since when it has waited, and for what."""
        self._usual: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=200))
        self._long_waits: list[tuple[NpcId, int, str, int]] = []
        self._counts: Counter[tuple[str, NpcId]] = Counter()
        self._slowest: list[tuple[float, int, int, str]] = []
        for mind in start.minds.values():
            self._meet(mind, start.tick, first_tick)

    def take(self, batch: Batch) -> None:
        tick = self.last_tick = batch.tick
        for item in batch.inputs:
            if type(item) is Observed:
                self.lives[self._names[item.instance]].moments += 1
            elif type(item) is Told and type(news := item.news) is Arrival and news.seconds:
                push = heappush if len(self._slowest) < _SLOWEST else heappushpop
                push(self._slowest, (news.seconds, tick, item.instance, news.mode))
            elif type(item) is Spawned:
                self._names[item.instance] = item.npc
                self.lives[item.npc].moments += 1
            elif type(item) is Loaded:
                self._meet(item.mind(), tick, tick)
            elif type(item) is Unloaded:
                self._see_off(self._names[item.instance], tick)
            elif type(item) is Pictured:
                self.frames.append((tick, len(item.frame)))
        for record in batch.records:
            life = self.lives[record.npc]
            life.moments += 1
            for entry in sorted(record.entries, key=lambda entry: type(entry) is not Queued):
                self._note(record.npc, life, entry, tick)
            self._mark(life, tick)

    def findings(self) -> list[Finding]:
        waits = [(npc, since, what, self.last_tick - since) for (npc, _), (since, what) in self._open.items()]
        for npc, since, what, ticks in self._long_waits + waits:
            if ticks >= max(STUCK_TICKS, STUCK_FACTOR * median(self._usual[what] or [0])):
                self._find("stuck", npc, since, f"waited {ticks:,} ticks for {what}", ticks)
        found = [finding for life in self.lives.values() for finding in life.findings.values()]
        found += [
            Finding("slow", self._names[instance], tick, f"{s * 1e3:.1f} ms to plan for {mode}", s)
            for s, tick, instance, mode in self._slowest
        ]
        return sorted(found, key=lambda finding: -finding.weight)

    def _meet(self, mind: Mind, since: int, tick: int) -> None:
        life = self.lives[mind.npc]
        life.active, life.commands = list(mind.active), set(mind.commands)
        self._mark(life, tick)
        self._open |= {(mind.npc, command): (since, order.name) for command, order in mind.commands.items()}

    def _see_off(self, npc: NpcId, tick: int) -> None:
        life = self.lives[npc]
        for awaited in (*life.commands, *life.active):
            self._open.pop((npc, awaited), None)
        life.active, life.commands, life.in_line = [], set(), set()
        self._mark(life, tick)

    def _note(self, npc: NpcId, life: Life, entry: AnyEntry, tick: int) -> None:
        match entry:
            case Issued():
                self._open[npc, entry.command] = (tick, entry.name)
                life.commands.add(entry.command)
            case Closed():
                self._close(npc, entry.command, tick)
            case Queried(question=None) if entry.mode in life.active:
                self._open[npc, entry.mode] = (tick, "a plan")
            case Adopted() | Satisfied():
                self._close(npc, entry.mode, tick)
                life.in_line.discard(entry.mode)
            case Queued():
                (life.in_line.add if entry.places else life.in_line.discard)(entry.mode)
            case Entered():
                life.active.append(entry.mode)
            case Exited():
                life.active.remove(entry.mode)
                self._close(npc, entry.mode, tick)
            case Unreported():
                self._close(npc, entry.command, tick)
                self._find("stuck", npc, tick, f"the game does not report {entry.name}", STUCK_TICKS)
            case Abandoned():
                self._close(npc, entry.command, tick)
                self._find("stuck", npc, tick, f"the game never closed the cancelled {entry.name}", STUCK_TICKS)
            case Faulted():
                self._tally("error", npc, tick, str(entry))
            case Failed() | Discarded(verdict=Verdict.STALE) if entry.mode not in life.in_line:
                self._setback(npc, life, entry, tick)

    def _setback(self, npc: NpcId, life: Life, entry: Failed | Discarded, tick: int) -> None:
        life.setbacks.append(tick)
        while life.setbacks[0] <= tick - CHURN_TICKS:
            life.setbacks.popleft()
        if (count := len(life.setbacks)) >= CHURN:
            self._find("churn", npc, tick, f"{count} plans lost in {CHURN_TICKS} ticks: {entry.reason}", count)
        if isinstance(entry, Failed) and entry.shut_until is not None:
            self._tally("spent", npc, tick, f"gave up {entry.mode}: {entry.reason}")

    def _close(self, npc: NpcId, what: str, tick: int) -> None:
        self.lives[npc].commands.discard(what)
        if (wait := self._open.pop((npc, what), None)) is not None:
            if tick - wait[0] >= STUCK_TICKS:
                self._long_waits.append((npc, *wait, tick - wait[0]))
            self._usual[wait[1]].append(tick - wait[0])

    def _tally(self, kind: str, npc: NpcId, tick: int, text: str) -> None:
        self._counts[kind, npc] += 1
        count = self._counts[kind, npc]
        self._find(kind, npc, tick, text if count == 1 else f"{count} times; last: {text}", count)

    def _find(self, kind: str, npc: NpcId, tick: int, text: str, weight: float) -> None:
        """An NPC keeps its worst finding of each kind."""
        findings = self.lives[npc].findings
        if tick >= self.first_tick and (kind not in findings or weight > findings[kind].weight):
            findings[kind] = Finding(kind, npc, tick, text, weight)

    def _mark(self, life: Life, tick: int) -> None:
        mode = life.active[-1] if life.active else ""
        if not life.timeline or life.timeline[-1][1] != mode:
            life.timeline.append((tick, mode))
