"""The game's picture, beside the player's mode and plan."""

import pygame

PICTURE, PANEL, LINE = 432, 400, 24
PAPER, INK, FAINT, BRIGHT = (24, 24, 30), (225, 225, 225), (140, 140, 150), (255, 210, 90)


class Window:
    def __init__(self):
        pygame.display.init()
        pygame.font.init()
        pygame.display.set_caption("Retinue plays Crafter")
        self.screen = pygame.display.set_mode((PICTURE + PANEL, PICTURE))
        self.font, self.clock = pygame.font.Font(None, LINE), pygame.time.Clock()

    def show(self, env, player):
        if pygame.event.get(pygame.QUIT):
            raise SystemExit
        lines = [(f"turn {player.memory.turn}", FAINT), (player.npc.mode or "", BRIGHT), ("", INK)]
        lines += [(str(step), INK) for step in player.npc.steps]
        self.screen.fill(PAPER)
        self.screen.blit(pygame.surfarray.make_surface(env.render((PICTURE, PICTURE)).swapaxes(0, 1)), (0, 0))
        for row, (text, colour) in enumerate(lines):
            self.screen.blit(self.font.render(text, True, colour), (PICTURE + 16, 16 + row * LINE))
        pygame.display.flip()
        self.clock.tick(10)
