"""Do a journal's size and its recovery time depend on the hours played?"""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import trio
from measuring import Row

from retinue import Journal, open_runtime
from retinue.scenarios import play
from retinue.scenarios.guard import Guard

GUARDS = 10
PAST_A_CHECKPOINT = 499
"""The worst case: all these ticks must be applied again."""


def recovery_ms(file):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        with open_runtime(file, game="scenario Guard", workers="inline") as ai:
            assert len(ai.dormant) == GUARDS
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def measure():
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "guard.db")
        for ticks in (10_000, 100_000):
            options = {"npcs": GUARDS, "journal": Journal(file), "workers": "inline"}
            trio.run(partial(play, Guard, ticks=ticks + PAST_A_CHECKPOINT, **options))
            figures.append((file.stat().st_size / 1e6, recovery_ms(file)))
    (short_size, short_time), (long_size, long_time) = figures
    yield Row("journal size after 100,000 ticks", "MB", long_size, short_size, "after 10,000")
    yield Row("recovery after 100,000 ticks", "ms", long_time, short_time, "after 10,000")
