"""Timing a search by its own work, whatever else the computer is busy with."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

LOOK_SECONDS = 0.25
"""Systems count CPU time in steps of 10 ms or more, so a shorter spell would say little."""
_IDLE_SHARE = 0.05
"""Of a core. A search that asks for no more is only waiting for something."""
_UNSEEN_SHARE = 0.5
"""Of a core. A search whose CPU time cannot be read is taken to get so much."""


class CpuUse(NamedTuple):
    seconds: float
    wants_more: bool = False
    """Whether it is known to be on a core, or in line for one."""


Meter: TypeAlias = Callable[[], CpuUse | None]


def meter_of_this_thread() -> Meter:
    """Any thread may read it."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return unseen
    clock = time.pthread_getcpuclockid(threading.get_ident())

    def read() -> CpuUse | None:
        try:
            return CpuUse(time.clock_gettime(clock))
        except OSError:  # the thread has ended
            return None

    return read


def unseen() -> None:
    return None


class Stopwatch:
    """It counts the CPU time that a search uses, and all of each spell in which that asks for next to none.

    The first spell is free. So the meter is not read at all for a quick search.
    """

    def __init__(self, meter: Meter, clock: Callable[[], float] = time.monotonic) -> None:
        self._meter, self._clock = meter, clock
        self._seconds, self._looked = 0.0, clock()
        self._use: CpuUse | None = None

    def read(self) -> float:
        if (spell := self._clock() - self._looked) >= LOOK_SECONDS:
            before, self._use = self._use, self._meter()
            self._looked += spell
            if self._use is None:
                self._seconds += spell * _UNSEEN_SHARE
            elif before is not None:
                used = min(self._use.seconds - before.seconds, spell)
                self._seconds += used if self._use.wants_more or used > spell * _IDLE_SHARE else spell
        return self._seconds
