"""`retinue run`: a scenario, with those who narrate, pace and watch it."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import trio

from retinue import Journal, Runtime
from retinue.cli.loading import blaming, find_scenario
from retinue.cli.narration import Narrator
from retinue.cli.pacing import Metronome, open_window
from retinue.cli.watching import Watcher
from retinue.datafiles import Source
from retinue.runtime.workers.options import WorkerKind
from retinue.scenarios import Scenario, Summary, play
from retinue.scenarios.playing import source_in


def run_scenario(
    scenario: str,
    ticks: int | None,
    seed: int | None,
    npcs: int | None,
    workers: WorkerKind,
    journal: Path | None,
    file: Path | None,
    *,
    salvage: bool,
    realtime: bool,
    watch: bool,
    reload: bool,
    quiet: bool,
) -> Summary:
    with contextlib.ExitStack() as opened:
        kind, name = find_scenario(scenario)
        last_tick = ticks if ticks is not None else sys.maxsize if watch else kind.default_ticks
        narrator = None if quiet else opened.enter_context(contextlib.closing(Narrator(last_tick, bar=not watch)))
        pace = open_window(name, kind.ticks_per_second, opened) if watch else Metronome() if realtime else None

        source = Source(str(file), kind.source_text(file)) if file else None
        if source is None and reload and journal and journal.exists():
            source = source_in(journal)
        watcher = Watcher(scenario, kind, source) if reload else None

        async def look_on(game: Scenario, ai: Runtime) -> bool:
            if narrator is not None:
                narrator.tell(game, ai)
            if watcher is not None:
                watcher.look(game, ai)
            return pace is None or await pace(game, ai)

        async def played() -> Summary:
            options: dict[str, Any] = {"seed": seed, "workers": workers, "lockstep": not realtime}
            options |= {"journal": journal and Journal(journal), "source": source}
            options |= {"resume": "salvage" if salvage else True}
            return await play(kind, name=name, ticks=last_tick, npcs=npcs, onlooker=look_on, **options)

        with blaming(scenario):
            return trio.run(played)
