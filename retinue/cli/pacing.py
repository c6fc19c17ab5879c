"""What sets the pace of a run: a metronome, or a window."""

import contextlib
import os

import trio

from retinue import Runtime, UsageError
from retinue.scenarios import Scenario
from retinue.scenarios.playing import Onlooker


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
