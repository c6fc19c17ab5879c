"""Sensors with periods of their own, spread across ticks."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from retinue.model.errors import UsageError
from retinue.runtime.faults import Faults
from retinue.runtime.loops.interrupts import call_game
from retinue.runtime.npc import Npc

Sensor: TypeAlias = Callable[[Npc], Mapping[Any, object] | None]


class Sensors:
    """A sensor's turn follows from its NPC's instance and the tick, so it is the same after a load."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._turns: dict[tuple[int, int], dict[Npc, list[Sensor]]] = {}
        """By period and phase."""
        self._periods: dict[int, None] = {}
        self._turns_of: dict[Npc, list[tuple[int, int]]] = {}
        self._first_looks: list[tuple[Npc, Sensor, tuple[int, int]]] = []

    def add(self, npc: Npc, sensor: Sensor, every: int, is_new: bool) -> None:
        if not callable(sensor) or inspect.iscoroutinefunction(sensor) or type(every) is not int or every < 1:
            raise UsageError("a sensor is a plain function of the NPC, and every= is a number of ticks, 1 or more")
        turns = self._turns_of.setdefault(npc, [])
        turn = (every, (npc.instance + len(turns)) % every)
        turns.append(turn)
        self._periods[every] = None
        self._turns.setdefault(turn, {}).setdefault(npc, []).append(sensor)
        if is_new:  # or it would begin by deciding on its defaults
            self._first_looks.append((npc, sensor, turn))

    def forget(self, npc: Npc) -> None:
        for turn in self._turns_of.pop(npc, ()):
            self._turns[turn].pop(npc, None)

    def run(self, tick: int) -> None:
        first_looks, self._first_looks = self._first_looks, []
        due = [(npc, sensor) for npc, sensor, (period, phase) in first_looks if tick % period != phase]
        for period in self._periods:
            for npc, sensors in self._turns.get((period, tick % period), {}).items():
                due += [(npc, sensor) for sensor in sensors]
        for npc, sensor in due:
            try:
                if not npc.removed and (seen := call_game(sensor, npc)):
                    npc.observe(seen)
            except Exception as error:
                self._faults.note(npc.id, tick, f"the sensor {getattr(sensor, '__name__', sensor)}", error)
