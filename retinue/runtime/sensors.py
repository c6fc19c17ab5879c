"""Sensors with periods of their own, spread across ticks."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

from retinue.model.commands import NpcId
from retinue.model.errors import UsageError
from retinue.model.values import plain_number
from retinue.runtime.logs import Faults
from retinue.runtime.loops.interrupts import call_game


class Sensing(Protocol):
    """An NPC's handle."""

    id: NpcId
    instance: int
    removed: bool

    def observe(self, facts: Mapping[Any, object], /) -> None: ...


Sensor: TypeAlias = Callable[[Any], Mapping[Any, object] | None]


class Sensors:
    """A sensor's turn follows from its NPC's instance and the tick, so it is the same after a load."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._turns: dict[tuple[int, int], dict[Sensing, list[Sensor]]] = {}
        """By period and phase."""
        self.periods: dict[int, None] = {}
        self._turns_of: dict[Sensing, list[tuple[int, int]]] = {}
        self._first_looks: list[tuple[Sensing, Sensor, tuple[int, int]]] = []

    def add(self, npc: Sensing, sensor: Sensor, every: int, is_new: bool) -> None:
        if (
            not callable(sensor)
            or inspect.iscoroutinefunction(sensor)
            or type(every := plain_number(every)) is not int
            or every < 1
        ):
            raise UsageError("a sensor is a plain function of the NPC, and every= is a number of ticks, 1 or more")
        turns = self._turns_of.setdefault(npc, [])
        turn = (every, (npc.instance + len(turns)) % every)
        turns.append(turn)
        self.periods[every] = None
        self._turns.setdefault(turn, {}).setdefault(npc, []).append(sensor)
        if is_new:  # or it would begin by deciding on its defaults
            self._first_looks.append((npc, sensor, turn))

    def forget(self, npc: Sensing) -> None:
        for turn in self._turns_of.pop(npc, ()):
            self._turns[turn].pop(npc, None)

    def run(self, tick: int) -> None:
        first_looks, self._first_looks = self._first_looks, []
        due = [(npc, sensor) for npc, sensor, (period, phase) in first_looks if tick % period != phase]
        for period in self.periods:
            for npc, sensors in self._turns.get((period, tick % period), {}).items():
                due += [(npc, sensor) for sensor in sensors]
        self._look(due, tick)

    def run_in_turn(self, clocks: Mapping[Any, int], tick: int) -> None:
        """For these NPCs alone, each by the count of its own turns."""
        waiting, self._first_looks = self._first_looks, []
        due = []
        for npc, sensor, (period, phase) in waiting:
            if npc not in clocks:
                self._first_looks += [] if npc.removed else [(npc, sensor, (period, phase))]
            elif clocks[npc] % period != phase:
                due.append((npc, sensor))
        for npc, clock in clocks.items():
            for period, phase in dict.fromkeys(self._turns_of.get(npc, ())):
                if clock % period == phase:
                    due += [(npc, sensor) for sensor in self._turns[period, phase][npc]]
        self._look(due, tick)

    def _look(self, due: list[tuple[Sensing, Sensor]], tick: int) -> None:
        for npc, sensor in due:
            try:
                if not npc.removed and (seen := call_game(sensor, npc)):
                    npc.observe(seen)
            except Exception as error:
                self._faults.note(npc.id, tick, f"the sensor {getattr(sensor, '__name__', sensor)}", error)
