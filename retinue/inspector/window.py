"""The live window of `retinue run --watch`."""

import pygame
import trio

from retinue import Runtime, UsageError
from retinue.inspector.drawing import Painter
from retinue.model.commands import NpcId
from retinue.scenarios import Scenario

SPEEDS = (2, 5, 15, 30, 60, 120, 240, 1000)
"""Ticks a second."""
_SIZE = (1200, 760)
_REDRAW_SECONDS = 1 / 60


class Window:
    """An onlooker that paces the game. While it is paused it simply does not return, and so no tick passes."""

    def __init__(self, title: str, speed: int = 30) -> None:
        try:
            pygame.display.init()
            pygame.font.init()
            self.surface = pygame.display.set_mode(_SIZE, pygame.RESIZABLE)
        except pygame.error as error:
            raise UsageError(f"--watch cannot open a window: {error}") from None
        pygame.display.set_caption(f"Retinue: {title}")
        self.speed, self.paused = speed, False
        self.hovered: NpcId | None = None
        self._painter = Painter()
        self._mouse = (-100, -100)
        self._open = True
        self._steps = 0
        self._held: set[str] = set()
        self._tapped: set[str] = set()
        """Pressed since the last tick, so that a short tap is not missed."""
        self._next_tick = self._next_redraw = -float("inf")

    async def __call__(self, scenario: Scenario, ai: Runtime) -> bool:
        self._next_tick = max(self._next_tick + 1 / self.speed, trio.current_time())
        while True:
            self._read_input()
            if trio.current_time() >= self._next_redraw:
                self.draw(scenario, ai)
                self._next_redraw = trio.current_time() + _REDRAW_SECONDS
            if not self._open or self._steps or (not self.paused and trio.current_time() >= self._next_tick):
                self._steps = max(self._steps - 1, 0)
                scenario.control(frozenset(self._held | self._tapped))
                self._tapped.clear()
                return self._open
            await trio.sleep_until(self._next_redraw if self.paused else min(self._next_redraw, self._next_tick))

    def draw(self, scenario: Scenario, ai: Runtime) -> None:
        if (frame := scenario.frame(ai)) is None:
            raise UsageError(f"{type(scenario).__name__} cannot be watched: it has no frame() method")
        status = f"tick {ai.now:,}    {'paused' if self.paused else f'{self.speed} ticks a second'}"
        self.hovered = self._painter.paint(self.surface, frame, status, self._mouse)
        if self.hovered is not None and self.hovered in ai.npcs:
            self._painter.tooltip(self.surface, ai.npcs[self.hovered], self._mouse)
        pygame.display.flip()

    def close(self) -> None:
        pygame.quit()

    def _read_input(self) -> None:
        for event in pygame.event.get():
            if event.type == pygame.MOUSEMOTION:
                self._mouse = event.pos
            elif event.type == pygame.QUIT:
                self._open = False
            elif event.type == pygame.KEYDOWN:
                self._held.add(pygame.key.name(event.key))
                self._tapped |= self._held
                self._press(event.key)
            elif event.type == pygame.KEYUP:
                self._held.discard(pygame.key.name(event.key))

    def _press(self, key: int) -> None:
        if key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key == pygame.K_RIGHT:
            self.paused, self._steps = True, self._steps + 1
        elif key in (pygame.K_UP, pygame.K_PLUS, pygame.K_EQUALS):
            self.speed = next((speed for speed in SPEEDS if speed > self.speed), SPEEDS[-1])
        elif key in (pygame.K_DOWN, pygame.K_MINUS):
            self.speed = next((speed for speed in reversed(SPEEDS) if speed < self.speed), SPEEDS[0])
        elif key == pygame.K_ESCAPE:
            self._open = False
