"""An NPC's numbers through time, for the plot: its own facts that are numbers, and the scores of its modes."""

import math
from collections import defaultdict
from typing import Any

from retinue.deciding.failures import is_shut
from retinue.inspector.playback import Playback
from retinue.inspector.tracks import Track, between, onward
from retinue.machines.outline import ModeOutline
from retinue.model.clock import NOW
from retinue.model.commands import NpcId
from retinue.model.conditions import first_unmet
from retinue.model.errors import UsageError
from retinue.model.values import Value
from retinue.model.view import View
from retinue.state.mind import Mind


class Gauges:
    """`look` is called after every batch. It takes a reading every `stride` ticks, and whenever a mode is entered."""

    def __init__(self, npc: NpcId, playback: Playback, start: int, stride: int) -> None:
        self.npc, self.start, self.stride = npc, start, stride
        self._playback = playback
        self._readings: Track = []
        self._entered = 0

    def look(self, is_due: bool = False) -> None:
        tick, mind = self._playback.crowd.tick, self._playback.mind_of(self.npc)
        entered = -1 if mind is None or mind.gone else mind.modes_entered
        if tick >= self.start and (is_due or tick % self.stride == 0 or entered != self._entered):
            if self._readings and self._readings[-1][0] == tick:
                self._readings.pop()
            self._readings.append((tick, {} if mind is None or mind.gone else self._read(mind, tick)))
        self._entered = entered

    def skip_to(self, start: int) -> None:
        self.start, self._readings = start, onward(self._readings, start)

    def chapter(self, start: int, end: int) -> dict[str, Any]:
        """The ticks of the readings, and for each series its values then. None is a gap."""
        self.look(is_due=True)
        readings = [(tick, reading) for tick, reading in between(self._readings, start, end) if tick >= start]
        series: dict[str, list[float | None]] = defaultdict(lambda: [None] * len(readings))
        for at, (_, reading) in enumerate(readings):
            for name, value in reading.items():
                series[name][at] = value
        return {"ticks": [tick for tick, _ in readings], "series": series}

    def _read(self, mind: Mind, tick: int) -> dict[str, float | None]:
        crowd = self._playback.crowd
        own, modes = crowd.facts_of(mind), crowd.outlines[mind.machine].modes
        others = {NOW, *(mode.cooldown for mode in modes)}
        others.update(name for mode in modes for role in mode.roles for name in role.arguments)
        names = dict.fromkeys([*(mind.drifts or ()), *own])  # those with a rate come first
        reading = {f"fact:{name}": own[name] for name in names if _is_number(own[name]) and name not in others}
        if scored := [mode for mode in modes if mode.scored]:
            facts = View(own | self._playback.shared().view(mind, self._playback.declared(mind.machine)))
            reading |= {f"score:{mode.path}": _score_of(mode, facts, mind, tick) for mode in scored}
        return {name: float(f"{value:.6g}") if _is_number(value) else None for name, value in reading.items()}


def _score_of(mode: ModeOutline, facts: View, mind: Mind, tick: int) -> Value:
    """None while it is ruled out. One that is code is known only when it or a rival is entered."""
    if is_shut(mind, mode.path) or (mode.cooldown and facts.read(mode.cooldown) > 0):
        return None
    if mode.score is None:
        entered = (active.scores or {} for active in mind.active.values() if active.since == tick)
        return next((scores[mode.path] for scores in entered if mode.path in scores), None)
    try:
        return mode.score.evaluate(facts) or 0 if first_unmet(mode.when, facts) is None else None
    except (TypeError, ArithmeticError, UsageError):
        return None


def _is_number(value: Value) -> bool:
    return type(value) in (int, float) and abs(value) < math.inf
