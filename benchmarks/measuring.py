"""What every benchmark shares: a row of results, and ways to time things."""

import contextlib
import io
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import trio

_LONGEST_TURN = 900


class Row(NamedTuple):
    """`ours` beside `other`, both measured in this run."""

    case: str
    unit: str
    ours: float
    other: float
    other_is: str
    more_is_better: bool = False

    @property
    def ratio(self):
        """Above 1 where ours is the better."""
        return self.ours / self.other if self.more_is_better else self.other / self.ours


def percentile(samples, share):
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def median_seconds(*functions, rounds=9, at_least=0.03):
    """The time of one call of each function. They take turns, so that a noisy moment hits them all."""
    samples = [[] for _ in functions]
    for _ in range(rounds):
        for function, times in zip(functions, samples, strict=True):
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < at_least:
                function()
                calls += 1
            times.append(elapsed / calls)
    return [statistics.median(times) for times in samples]


def workers_mb():
    """Of all the child processes. Linux counts the pages that they share once; elsewhere those are left out."""
    sizes = [child.memory_full_info() for child in psutil.Process().children(recursive=True)]
    return sum(size.pss if psutil.LINUX else size.uss for size in sizes) / 1e6


class Baton(NamedTuple):
    """Passed round a ring of processes, so that one runs at a time and a slow spell of the machine hits them all."""

    mine: Any
    next: Any

    def __enter__(self):
        if not self.mine.acquire(timeout=_LONGEST_TURN):
            raise TimeoutError("another side of the benchmark has stopped")

    def __exit__(self, *_):
        self.next.release()


def afresh(*runs):
    """Await each `run(folder)` in a new process. Several run side by side, and each is also given a `baton`."""
    spawn = get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(len(runs), spawn, max_tasks_per_child=1) as processes:
        if len(runs) > 1:
            turns = [manager.Semaphore(int(at == 0)) for at in range(len(runs))]
            batons = map(Baton, turns, turns[1:] + turns[:1])
            runs = [partial(run, baton=baton) for run, baton in zip(runs, batons, strict=True)]
        return list(processes.map(_in_folder, runs))


def _in_folder(run):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        return trio.run(run, Path(folder))
