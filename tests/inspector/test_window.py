import json
import os

import pygame
import pytest
import trio

from retinue.inspector.window import Window, describe
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from tests.in_process import retinue_in_process
from tests.kit import python, retinue


def press(*keys):
    for key in keys:
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))


@pytest.fixture
def window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield (window := Window("guard"))
    window.close()


async def test_the_keys_pause_step_speed_up_and_quit(window, autojump_clock):
    ticks = []

    async def watch(scenario, ai):
        ticks.append(ai.now)
        return await window(scenario, ai)

    async def ticks_in_a_second(*keys):
        press(*keys)
        before = len(ticks)
        await trio.sleep(1)
        return len(ticks) - before

    autojump_clock.autojump_threshold = 0.001
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: play(Guard, ticks=9999, workers="inline", onlooker=watch))
        while not ticks:
            await trio.sleep(1)
        assert await ticks_in_a_second() == pytest.approx(30, abs=1)
        assert await ticks_in_a_second(pygame.K_SPACE) <= 1
        assert await ticks_in_a_second(pygame.K_RIGHT, pygame.K_RIGHT) == 2
        assert await ticks_in_a_second(pygame.K_SPACE, pygame.K_UP) == pytest.approx(60, abs=3)
        press(pygame.K_ESCAPE)
    assert ticks[-1] < 9999


async def test_hovering_shows_an_npcs_mode_and_plan(window):
    async def hover(scenario, ai):
        if ai.now == 5:
            window.draw(scenario, ai)
            plain = pygame.image.tobytes(window.surface, "RGB")
            blue = pygame.mask.from_threshold(
                window.surface.subsurface((0, 0, 1200, 700)), pygame.Color("#58b7f0"), (2, 2, 2)
            )
            pygame.event.post(pygame.event.Event(pygame.MOUSEMOTION, pos=blue.centroid()))
            await window(scenario, ai)
            assert (window.hovered, pygame.image.tobytes(window.surface, "RGB") != plain) == ("guard-1", True)
            assert describe(ai.npcs["guard-1"]) == ["guard-1", "patrol", "> walk('post 1')", "   look_around"]
        return True

    assert (await play(Guard, ticks=5, workers="inline", onlooker=hover)).ticks == 5


@pytest.mark.parametrize("scenario", ["guard", "village", "colony"])
def test_watching_changes_no_digest(scenario):
    arguments = ["run", scenario, "--ticks", 8, "--workers", "inline", "--json"]
    watched = retinue(*arguments, "--watch", env=os.environ | {"SDL_VIDEODRIVER": "dummy"})
    assert json.loads(watched.stdout) == json.loads(retinue_in_process(*arguments).stdout)


def test_without_pygame_the_error_says_what_to_install():
    script = "import sys; sys.modules['pygame'] = None; from retinue.cli import main; main()"
    assert 'pip install ".[pygame]"' in python("-c", script, "run", "guard", "--watch").stderr
