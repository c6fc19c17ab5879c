"""The Crafter player. The game is not exactly repeatable, so these assert only what always holds."""

import json
import os
import runpy

import pytest

from tests.kit import ROOT, python, retinue

crafter = pytest.importorskip("crafter")
FOLDER = ROOT / "examples" / "crafter"
look = runpy.run_path(str(FOLDER / "senses.py"))["look"]


def test_a_short_episode_is_scored_and_its_journal_explains_it(tmp_path):
    journal = tmp_path / "run.db"
    done = python(FOLDER / "play.py", "--episodes", 1, "--seed", 3, "--turns", 120, "--json", "--journal", journal)
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(done.stdout)
    assert (result["episodes"], list(result["rates"])) == (1, crafter.constants.achievements)
    assert result["rates"]["collect_wood"] == result["rates"]["make_wood_pickaxe"] == 100
    achieved = sum(rate == 100 for rate in result["rates"].values())
    assert result["score"] == pytest.approx(101 ** (achieved / 22) - 1, abs=0.05)

    why = retinue("why", journal, "player")
    assert why.returncode == 0
    assert "player" in why.stdout

    again = python(FOLDER / "play.py", "--journal", journal)
    assert again.returncode == 2
    assert "run.db exists" in again.stderr


def test_the_window_opens():
    pytest.importorskip("pygame")
    done = python(FOLDER / "play.py", "--watch", "--turns", 3, env=os.environ | {"SDL_VIDEODRIVER": "dummy"})
    assert done.returncode == 0
    assert "in 3 turns" in done.stdout


@pytest.mark.parametrize("at", [(32, 32), (0, 0), (63, 62)])
def test_nothing_outside_the_view_reaches_the_mind(at):
    env = crafter.Env(seed=1)
    env.reset()
    world, player = env._world, env._player
    for creature in world.objects:
        if creature is not player:
            world.remove(creature)
    if tuple(player.pos) != at:
        world.move(player, at)
    *_, info = env.step(0)
    before = look(env, info)

    in_view = {(x, y) for x in range(64) for y in range(64) if abs(x - at[0]) <= 4 and abs(y - at[1]) <= 3}
    for x in range(64):
        for y in range(64):
            if (x, y) not in in_view:
                world[x, y] = "diamond"
                if (x + y) % 3 == 0:
                    world.add(crafter.objects.Arrow(world, (x, y), (1, 0)))
                elif (x + y) % 3 == 1:
                    world.add(plant := crafter.objects.Plant(world, (x, y)))
                    plant.grown = 400
    hidden = {"inventory": info["inventory"], "semantic": env._sem_view()}
    assert look(env, hidden) == before
    assert set(before.cells) == in_view

    world[max(in_view)] = "diamond"
    assert look(env, hidden | {"semantic": env._sem_view()}).cells[max(in_view)] == "diamond"
