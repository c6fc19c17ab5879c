"""The colony at the size of a real game, and beside a hand-written dispatcher."""

import statistics
import time
from functools import partial
from typing import NamedTuple

import trio
from colony_dispatcher import dispatched
from crowd import FRAME_MS
from measuring import Row, afresh, percentile

from retinue import open_runtime
from retinue.scenarios.colony import Colony

WARM_UP, TICKS, JOB_TICKS, SEEDS = 600, 4200, 10_000, range(5)


class Run(NamedTuple):
    times: list
    stale: float
    things: int


async def frame(colony, ai):
    """The ms that the game's thread spends on telling, ticking and reporting."""
    start = time.perf_counter()
    colony.sense(ai)
    commands = await ai.tick()
    spent = time.perf_counter() - start
    for command in commands:
        colony.obey(command)
    endings = list(colony.step())
    start = time.perf_counter()
    for ending in endings:
        ai.report(*ending)
    return (spent + time.perf_counter() - start) * 1e3


async def at_60_hz(folder, colonists):
    colony, times = Colony(0, colonists), []
    async with open_runtime(folder / "ai.db", strict=True) as ai:
        colony.cast(ai)
        for _ in range(TICKS):
            due = time.perf_counter() + FRAME_MS / 1e3
            times.append(await frame(colony, ai))
            await trio.sleep(max(due - time.perf_counter(), 0))
        return Run(times[WARM_UP:], 100 * ai.counters.stale_candidates / ai.counters.queries, len(colony.world.things))


async def jobs_planned(seed, colonists):
    colony = Colony(seed, colonists)
    async with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
        colony.cast(ai)
        for _ in range(JOB_TICKS):
            await frame(colony, ai)
    return sum(colony.world.done.values())


def measure():
    small, large = (afresh(partial(at_60_hz, colonists=size))[0] for size in (100, 1000))
    case = f"1,000 colonists, {large.things:,} things"
    yield Row(f"{case}: p99 tick", "ms", percentile(large.times, 0.99), FRAME_MS, "a 60 Hz frame")
    yield Row(f"{case}: longest tick", "ms", max(large.times), FRAME_MS, "a 60 Hz frame")
    means = (statistics.mean(run.times) for run in (large, small))
    yield Row(f"{case}: mean tick", "ms", *means, "100 colonists")
    yield Row(f"{case}: stale candidates", "%", large.stale, small.stale, "100 colonists")
    ours = sum(trio.run(jobs_planned, seed, 50) for seed in SEEDS)
    theirs = sum(sum(dispatched(seed, 50, JOB_TICKS).done.values()) for seed in SEEDS)
    yield Row("50 colonists: jobs finished", "jobs", ours, theirs, "a dispatcher", more_is_better=True)
