"""Telling what happens in a run, and printing a log."""

import sys
from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from retinue import Decision, Runtime
from retinue.model.text import printable, row_in_words
from retinue.scenarios import Scenario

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


def print_log(decisions: Iterable[Decision]) -> None:
    for decision in decisions:
        print(printable(f"L{decision.position}  tick {decision.tick}  {decision.npc}  round {decision.round}"))
        for entry in decision.entries:
            print(f"    {printable(str(entry))}")
            for row in getattr(getattr(entry, "plan", None), "reasons", ()):
                print(f"        {printable(row_in_words(row))}")
