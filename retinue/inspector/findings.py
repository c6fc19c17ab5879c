"""What looks wrong in a game."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from statistics import median
from typing import Any, NamedTuple, TypeAlias

CHURN, CHURN_TICKS = 12, 100
STUCK_TICKS, STUCK_FACTOR = 300, 10
SHORTAGE_TICKS = 100
SLOW_SECONDS = 0.1
KINDS = ("error", "stuck", "churn", "spent", "shortage", "slow")
"""The worst first."""
_SHOWN_OF_A_KIND = 3


class Finding(NamedTuple):
    kind: str
    npc: str
    tick: int
    text: str
    weight: float
    subject: str = ""
    """What to show beside the NPC."""
    others: int = 0
    """How many more NPCs it stands for."""


Ranking: TypeAlias = dict[str, list[Finding]]
"""By kind, the worst first."""


class Delay(NamedTuple):
    """An NPC's wait: for a plan, or in line."""

    npc: str
    what: str
    since: int
    until: int
    subject: str = ""

    @property
    def ticks(self) -> int:
        return self.until - self.since


class Findings:
    def __init__(self, first_tick: int) -> None:
        self._first_tick = first_tick
        self._worst: dict[tuple[str, str], Finding] = {}
        """By kind and NPC."""
        self._counts: Counter[tuple[str, str]] = Counter()
        self._setbacks: dict[str, deque[int]] = defaultdict(deque)
        self._usual: deque[int] = deque(maxlen=200)
        self._long_delays: list[Delay] = []
        self._long_queues: list[Delay] = []

    def note(self, kind: str, npc: str, tick: int, text: str, weight: float) -> None:
        if tick >= self._first_tick:
            _keep_worst(self._worst, Finding(kind, npc, tick, text, weight))

    def tally(self, kind: str, npc: str, tick: int, text: str) -> None:
        if tick >= self._first_tick:
            self._counts[kind, npc] += 1
            count = self._counts[kind, npc]
            self.note(kind, npc, tick, text if count == 1 else f"{count} times; last: {text}", count)

    def note_lost_plan(self, npc: str, tick: int, reason: str) -> None:
        setbacks = self._setbacks[npc]
        setbacks.append(tick)
        while setbacks[0] <= tick - CHURN_TICKS:
            setbacks.popleft()
        if (count := len(setbacks)) >= CHURN:
            self.note("churn", npc, tick, f"{count} plans lost in {CHURN_TICKS} ticks: {reason}", count)

    def note_delay(self, delay: Delay) -> None:
        self._usual.append(delay.ticks)
        if delay.ticks >= STUCK_TICKS:
            self._long_delays.append(delay)

    def note_queue(self, delay: Delay) -> None:
        if delay.ticks >= SHORTAGE_TICKS:
            self._long_queues.append(delay)

    def forget_before(self, tick: int) -> None:
        self._first_tick = tick
        self._worst = {key: finding for key, finding in self._worst.items() if finding.tick >= tick}
        self._counts = Counter({key: count for key, count in self._counts.items() if key in self._worst})
        self._setbacks = defaultdict(deque, {npc: ticks for npc, ticks in self._setbacks.items() if ticks[-1] >= tick})
        self._long_delays = [delay for delay in self._long_delays if delay.until > tick]
        self._long_queues = [delay for delay in self._long_queues if delay.until > tick]

    def ranked(self, open_delays: Iterable[Delay], open_queues: Iterable[Delay]) -> Ranking:
        """An NPC has only its worst of each kind, and a shortage is found once."""
        worst = dict(self._worst)
        usual = median(self._usual or [0])
        for delay in self._recent(*self._long_delays, *open_delays):
            if delay.ticks >= max(STUCK_TICKS, STUCK_FACTOR * usual):
                text = f"waited {delay.ticks:,} ticks for {delay.what}"
                _keep_worst(worst, Finding("stuck", delay.npc, max(delay.since, self._first_tick), text, delay.ticks))
        found = sorted([*worst.values(), *self._shortages(open_queues)], key=lambda finding: -finding.weight)
        return {kind: of_kind for kind in KINDS if (of_kind := [f for f in found if f.kind == kind])}

    def _shortages(self, open_queues: Iterable[Delay]) -> Iterable[Finding]:
        queues: dict[str, list[Delay]] = defaultdict(list)
        for delay in self._recent(*self._long_queues, *open_queues):
            if delay.ticks >= SHORTAGE_TICKS:
                queues[delay.what].append(delay)
        for delays in queues.values():
            longest, count = max(delays, key=lambda delay: delay.ticks), len({delay.npc for delay in delays})
            yield self._wait(longest)._replace(weight=longest.ticks * count, others=count - 1)

    def waits(self, open_queues: Iterable[Delay]) -> list[Finding]:
        """Behind the shortages: each NPC's longest wait for each thing, the longest first."""
        delays = sorted(self._recent(*self._long_queues, *open_queues), key=lambda delay: delay.ticks)
        longest = {(delay.npc, delay.what): delay for delay in delays if delay.ticks >= SHORTAGE_TICKS}
        return sorted(map(self._wait, longest.values()), key=lambda finding: -finding.weight)

    def _wait(self, delay: Delay) -> Finding:
        text = f"waited {delay.ticks:,} ticks in line for {delay.what}"
        midway = (max(delay.since, self._first_tick) + delay.until - 1) // 2
        return Finding("shortage", delay.npc, midway, text, delay.ticks, delay.subject)

    def _recent(self, *delays: Delay) -> list[Delay]:
        return [delay for delay in delays if delay.until > self._first_tick]


def summary_of(ranked: Ranking) -> dict[str, Any]:
    return {
        kind: {"count": len(found), "worst": [finding._asdict() for finding in found[:_SHOWN_OF_A_KIND]]}
        for kind, found in ranked.items()
    }


def _keep_worst(worst: dict[tuple[str, str], Finding], finding: Finding) -> None:
    if (before := worst.get(key := (finding.kind, finding.npc))) is None or finding.weight > before.weight:
        worst[key] = finding
