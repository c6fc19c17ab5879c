"""Reopening the journal of a large crowd, beside starting that crowd anew. Each opening has a fresh process."""

import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from crowd import TICKS, play
from measuring import Row, afresh
from quarry import Quarry
from quarry_retinue import open_crew

NPCS, LAST_TICK, OPENINGS = 10_000, 1999, 5
CRASHES = range(LAST_TICK, LAST_TICK - 84, -21)
"""Spread over the ticks between two checkpoints of this crowd."""


async def record(folder, journals):
    """Leaves a copy of the open journal for each crash, and the closed one. Returns the KB an NPC, early and late."""
    game, process, held = Quarry(NPCS), psutil.Process(), []
    before = process.memory_info().rss
    async with open_crew(game, folder / "ai.db") as side:
        for until in (TICKS, *sorted(CRASHES)):
            await play(side, game, until)
            held.append((process.memory_info().rss - before) / NPCS / 1e3)
            if until in CRASHES:
                shutil.copytree(folder, journals / str(until))
    shutil.copytree(folder, journals / "closed")
    return held[0], held[-1]


async def opening(folder, journal=None, stopped_at=0):
    """The seconds until every NPC has been spawned, and a new tick has ended."""
    if journal is not None:
        shutil.copytree(journal, folder, dirs_exist_ok=True)
    game, start = Quarry(NPCS), time.perf_counter()
    async with open_crew(game, folder / "ai.db", resume=True) as side:
        assert side.ai.now >= stopped_at - 1
        while side.ai.now <= stopped_at:  # the first tick may only repeat the stored one
            await side.ai.tick()
        return time.perf_counter() - start


def measure():
    with tempfile.TemporaryDirectory() as folder:
        journals = Path(folder)
        [(early, late)] = afresh(partial(record, journals=journals))
        cases = [(None, 0), (journals / "closed", LAST_TICK), *((journals / str(tick), tick) for tick in CRASHES)]
        runs = [partial(opening, journal=journal, stopped_at=tick) for journal, tick in cases]
        rounds = [[afresh(run)[0] for run in runs] for _ in range(OPENINGS)]
    new, closed, *crashed = map(statistics.median, zip(*rounds, strict=True))
    yield Row(f"{NPCS:,} NPCs: memory an NPC after {LAST_TICK:,} ticks", "KB", late, early, f"after {TICKS}")
    for case, seconds in {
        "an exit": closed,
        "a crash, at best": min(crashed),
        "a crash, at worst": max(crashed),
    }.items():
        yield Row(f"{NPCS:,} NPCs: reopening after {case}", "s", seconds, new, "starting a new game")
