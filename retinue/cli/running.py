"""`retinue run`: a scenario, with those who narrate, pace and watch it."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import trio
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from retinue import Journal, Runtime, UsageError
from retinue.cli.loading import blaming, find_scenario
from retinue.cli.watching import Watcher
from retinue.datafiles import Source
from retinue.model.text import printable
from retinue.runtime.workers.options import WorkerKind
from retinue.scenarios import Scenario, Summary, play
from retinue.scenarios.playing import Onlooker

_FEW = 4
"""Up to this many NPCs, their decisions are told as well as the world's story."""
_STYLES = {
    "entered": "bold cyan",
    "adopted": "green",
    "replaced": "green",
    "reconsidered": "yellow",
    "satisfied": "green",
    "discarded": "yellow",
    "dropped": "yellow",
    "failed": "red",
    "faulted": "bold red",
    "outdated": "yellow",
    "abandoned": "yellow",
    "cancelled": "dim",
    "spared": "dim",
    "issued": "dim",
}
_ROUTINE = ("it loops",)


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
        watcher = Watcher(scenario, kind, npcs, source) if reload else None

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


class Metronome:
    def __init__(self) -> None:
        self._next_tick = -float("inf")

    async def __call__(self, scenario: Scenario, ai: Runtime) -> bool:
        self._next_tick = max(self._next_tick + 1 / scenario.ticks_per_second, trio.current_time())
        await trio.sleep_until(self._next_tick)
        return True


def open_window(title: str, speed: int, opened: contextlib.ExitStack) -> Onlooker:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        from retinue.inspector.window import Window
    except ModuleNotFoundError as error:
        if error.name != "pygame":
            raise
        raise UsageError('--watch needs pygame-ce; in Retinue\'s folder, run: pip install ".[pygame]"') from None
    return opened.enter_context(contextlib.closing(Window(title, speed)))


class Narrator:
    """Tells a small cast's story on standard output, or shows a crowd's progress on standard error."""

    def __init__(self, last_tick: int, bar: bool) -> None:
        self._wants_bar = bar
        self._console = Console(highlight=False, soft_wrap=True)
        errors = Console(stderr=True)
        self._progress = Progress(
            "tick", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=errors, transient=True
        )
        self._bar = self._progress.add_task("", total=last_tick)

    def tell(self, scenario: Scenario, ai: Runtime) -> None:
        if scenario.npcs > scenario.narrated_npcs:
            if self._wants_bar:
                self._show_progress(ai.now)
            return
        for decision in ai.decided if scenario.narrates_decisions and scenario.npcs <= _FEW else ():
            for entry in decision.entries:
                if entry.kind in _STYLES and getattr(entry, "reason", "") not in _ROUTINE:
                    self._line(ai.now, f"{decision.npc} {entry}", _STYLES[entry.kind])
        for line in scenario.story:
            self._line(ai.now, f"* {line}", "italic")

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()

    def _show_progress(self, tick: int) -> None:
        if self._progress.console.is_terminal:
            self._progress.start()
            self._progress.update(self._bar, completed=tick)
        elif tick % 100 == 0:
            print(f"tick {tick}", file=sys.stderr)

    def _line(self, tick: int, text: str, style: str) -> None:
        self._console.print(Text.assemble((f"{tick:5}  ", "dim"), (printable(text), style)))
