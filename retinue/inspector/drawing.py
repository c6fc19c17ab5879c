"""Drawing a frame, and the panels around it, on a pygame surface."""

import pygame

from retinue import Npc
from retinue.model.text import printable
from retinue.scenarios.frames import Box, Dot, Frame, Label, Line

BAR = 34
_BACKGROUND, _PANEL, _TEXT, _DIM = "#15171a", "#0d0e10", "#e8e6df", "#8b8f98"
_SMALLEST_TEXT = 9
_HOVER_PIXELS = 12
_STEPS_SHOWN = 8


class Painter:
    def __init__(self) -> None:
        self._fonts: dict[int, pygame.font.Font] = {}

    def paint(self, surface: pygame.Surface, frame: Frame, status: str, mouse: tuple[int, int]) -> str | None:
        """Returns the NPC under the mouse."""
        width, height = surface.get_size()
        scale = min(width / frame.width, max(height - 2 * BAR, 1) / frame.height)
        origin = pygame.Vector2(width - frame.width * scale, height - frame.height * scale) / 2
        hovered: tuple[float, Dot] | None = None
        surface.fill(_BACKGROUND)
        for shape in frame.shapes:
            if isinstance(shape, Line):
                start, end = (origin + pygame.Vector2(point) * scale for point in (shape.start, shape.end))
                pygame.draw.line(surface, shape.colour, start, end, 2)
                continue
            at = origin + pygame.Vector2(shape.x, shape.y) * scale
            if isinstance(shape, Box):
                pygame.draw.rect(surface, shape.colour, (at, (shape.width * scale + 1, shape.height * scale + 1)))
            elif isinstance(shape, Label) and shape.size * scale >= _SMALLEST_TEXT:
                text = self._render(shape.text, shape.colour, int(shape.size * scale))
                surface.blit(text, text.get_rect(center=at))
            elif isinstance(shape, Dot):
                pygame.draw.aacircle(surface, shape.colour, at, radius := max(shape.radius * scale, 1.2))
                gap = at.distance_to(mouse)
                if shape.npc is not None and gap < max(radius, _HOVER_PIXELS) and (not hovered or gap < hovered[0]):
                    hovered = (gap, shape)
        self._bars(surface, frame, status)
        if hovered is None:
            return None
        dot = hovered[1]
        pygame.draw.aacircle(surface, "white", origin + pygame.Vector2(dot.x, dot.y) * scale, dot.radius * scale + 4, 2)
        return dot.npc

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
        if size not in self._fonts:
            self._fonts[size] = pygame.font.Font(None, int(size * 1.4))
        return self._fonts[size].render(printable(text)[:200], True, colour)


def describe(npc: Npc) -> list[str]:
    """An NPC's innermost modes, with what is left of their plans and what it has claimed."""
    lines, plans = [npc.id], npc.plans
    for mode in npc.modes:
        if not any(other.startswith(f"{mode}/") for other in npc.modes):
            steps = plans.get(mode, ())
            lines.append(f"{mode}: {npc.phase.value}" if mode == npc.mode and not steps else mode)
            lines += [f"> {step}" if at == 0 else f"   {step}" for at, step in enumerate(steps[:_STEPS_SHOWN])]
            lines += [f"   and {len(steps) - _STEPS_SHOWN} more"] if len(steps) > _STEPS_SHOWN else []
    return lines + [f"holds {claim}" for claim in npc.claims]
