"""The live window of `retinue run --watch`."""

from functools import cache, partial

import pygame
import trio

from retinue import Npc, Phase, Runtime, UsageError
from retinue.inspector.names import innermost
from retinue.model.commands import NpcId
from retinue.model.frames import Box, Dot, Frame, Label, Line, Polygon, Shape
from retinue.model.text import printable
from retinue.scenarios import Scenario

BAR = 34
_BACKGROUND, _PANEL, _TEXT, _DIM = "#15171a", "#0d0e10", "#e8e6df", "#8b8f98"
_SMALLEST_TEXT = 9
_HOVER_PIXELS = 12
_STEPS_SHOWN = 8


class Painter:
    """Draws a frame, and the panels around it, on a surface."""

    def __init__(self) -> None:
        self._font = cache(partial(pygame.font.Font, None))
        self._backdrop: tuple[list[Shape], pygame.Surface] | None = None

    def paint(self, surface: pygame.Surface, frame: Frame, status: str, mouse: tuple[int, int]) -> str | None:
        """Returns the NPC under the mouse."""
        width, height = surface.get_size()
        scale = min(width / frame.width, max(height - 2 * BAR, 1) / frame.height)
        origin = pygame.Vector2(width - frame.width * scale, height - frame.height * scale) / 2
        if self._backdrop is None or self._backdrop[0] != frame.backdrop or self._backdrop[1].size != surface.size:
            surface.fill(_BACKGROUND)
            self._shapes(surface, frame.backdrop, origin, scale)
            self._backdrop = (frame.backdrop, surface.copy())
        surface.blit(self._backdrop[1])
        self._shapes(surface, frame.shapes, origin, scale)
        self._bars(surface, frame, status)
        pointer = (pygame.Vector2(mouse) - origin) / scale
        dots = (shape for shape in frame.shapes if isinstance(shape, Dot) and shape.npc is not None)
        dot = min(dots, key=lambda dot: pointer.distance_to((dot.x, dot.y)), default=None)
        if dot is None or pointer.distance_to((dot.x, dot.y)) > max(dot.radius, _HOVER_PIXELS / scale):
            return None
        pygame.draw.aacircle(surface, "white", origin + pygame.Vector2(dot.x, dot.y) * scale, dot.radius * scale + 4, 2)
        return dot.npc

    def _shapes(self, surface: pygame.Surface, shapes: list[Shape], origin: pygame.Vector2, scale: float) -> None:
        def pixel(x: float, y: float) -> tuple[float, float]:
            return origin.x + x * scale, origin.y + y * scale

        for shape in shapes:
            match shape:
                case Box(x, y, width, height, colour):
                    pygame.draw.rect(surface, colour, (pixel(x, y), (width * scale + 1, height * scale + 1)))
                case Dot(x, y, radius, colour):
                    pygame.draw.aacircle(surface, colour, pixel(x, y), max(radius * scale, 1.2))
                case Line(start, end, colour):
                    pygame.draw.line(surface, colour, pixel(*start), pixel(*end), 2)
                case Polygon(corners, colour):
                    pygame.draw.polygon(surface, colour, [pixel(*corner) for corner in corners])
                case Label(x, y, text, size, colour) if size * scale >= _SMALLEST_TEXT:
                    rendered = self._render(text, colour, int(size * scale))
                    surface.blit(rendered, rendered.get_rect(center=pixel(x, y)))

    def tooltip(self, surface: pygame.Surface, npc: Npc, mouse: tuple[int, int]) -> None:
        lines = [self._render(line, _DIM if line.startswith("  ") else _TEXT, 15) for line in describe(npc)]
        box = pygame.Rect(mouse[0] + 16, mouse[1] + 16, max(line.width for line in lines) + 20, 20 * len(lines) + 16)
        box.clamp_ip(surface.get_rect())
        pygame.draw.rect(surface, _PANEL, box, border_radius=5)
        pygame.draw.rect(surface, _DIM, box, 1, border_radius=5)
        for row, line in enumerate(lines):
            surface.blit(line, (box.x + 10, box.y + 10 + 20 * row))

    def _bars(self, surface: pygame.Surface, frame: Frame, status: str) -> None:
        width, height = surface.get_size()
        surface.fill(_PANEL, (0, 0, width, BAR))
        surface.fill(_PANEL, (0, height - BAR, width, BAR))
        surface.blit(self._render(status, _TEXT, 15), (12, 10))
        caption = self._render(frame.caption, _TEXT, 15)
        surface.blit(caption, (width - caption.width - 12, 10))
        keys = self._render("space: pause    right: one tick    up, down: speed    esc: quit", _DIM, 14)
        surface.blit(keys, (width - keys.width - 12, height - 24))
        own_keys = self._render(frame.keys, _DIM, 14)
        surface.blit(own_keys, own_keys.get_rect(midtop=(width // 2 - 30, 11)))
        x = 18
        for meaning, colour in frame.legend.items():
            pygame.draw.aacircle(surface, colour, (x, height - BAR / 2), 5)
            x += surface.blit(self._render(meaning, _TEXT, 14), (x + 11, height - 24)).width + 34

    def _render(self, text: str, colour: str, size: int) -> pygame.Surface:
        return self._font(int(size * 1.4)).render(printable(text)[:200], True, colour)


def describe(npc: Npc) -> list[str]:
    """An NPC's innermost modes, with what is left of their plans and what it has claimed."""
    lines, plans = [str(npc.id)], npc.plans
    for mode in [mode for mode in npc.modes if mode in innermost(npc.modes)]:
        steps = plans.get(mode, ())
        shows_phase = mode == npc.mode and not steps and npc.phase is not Phase.READY
        lines.append(f"{mode}: {npc.phase.value}" if shows_phase else mode)
        lines += [f"> {step}" if at == 0 else f"   {step}" for at, step in enumerate(steps[:_STEPS_SHOWN])]
        lines += [f"   and {len(steps) - _STEPS_SHOWN} more"] if len(steps) > _STEPS_SHOWN else []
    return lines + [f"holds {claim}" for claim in npc.claims]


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
