import json
import random

import pytest

from retinue.agents.alien import PackState, load_rules
from retinue.datafiles import Source
from retinue.scenarios import play
from retinue.scenarios.aliens import Aliens
from retinue.scenarios.aliens.arena import Arena, ArenaState, Marine
from retinue.scenarios.aliens.level import Level
from tests.in_process import retinue_in_process


def arena_with(player_at):
    return Arena(Level(6), load_rules(), ArenaState(Marine(player_at), PackState()), print)


@pytest.mark.parametrize(("sidestep", "damage"), [(0, 2), (5, 0)])
def test_a_guards_projectile_flies_and_can_be_dodged(sidestep, damage):
    arena = arena_with((1000, 1400))
    marine = arena.state.marine
    arena.spawn_projectile(arena.rules.bullets["Blaster"], (1000, 400), marine.at)
    for tick in range(200):
        assert marine.shield == 50 or tick > 55
        marine.at = (min(marine.at[0] + sidestep, 1300), marine.at[1])
        arena.fly_shots()
    assert (50 - marine.shield, arena.state.shots) == (damage, [])


def test_the_shield_absorbs_first_and_a_hit_knocks_the_player_back():
    arena = arena_with((1000, 1000))
    arena.hurt_player(53, (1000, 500))
    marine = arena.state.marine
    assert (marine.shield, marine.health, marine.push[0], marine.push[1] > 0) == (0, 197, 0, True)


def test_a_wall_stops_sight_shots_blasts_and_any_speed():
    arena, chance = arena_with((2100, 400)), random.Random(0)
    assert not arena.sees((1700, 400), (2100, 400))
    assert arena.sees((1700, 1000), (2100, 1000))
    arena.spawn_projectile(arena.rules.bullets["Rocket"], (1000, 400), (2100, 400))
    for _ in range(30):
        arena.fly_shots()
    assert arena.state.marine.shield == 50
    assert arena.slide((1700, 400), (5000, 0), 40)[0] < 1792
    at = (1000, 1000)
    for _ in range(2000):
        at = arena.slide(at, (chance.randint(-900, 900), chance.randint(-900, 900)), 40)
        assert arena.level.fits(at, 40)


@pytest.mark.parametrize("seed", range(2))
async def test_the_bot_fights_to_the_end_and_nothing_passes_through_a_wall(seed):
    last, story, modes = {}, [], set()

    async def inspect(game, ai):
        arena = game.arena
        movers = {
            name: (body.at, arena.rules.aliens[body.kind].radius) for name, body in arena.state.pack.bodies.items()
        }
        for name, (at, radius) in (movers | {"player": (arena.state.marine.at, 40)}).items():
            assert arena.level.fits(at, radius)
            assert arena.level.is_clear(last.get(name, at), at)
            last[name] = at
        assert all(arena.level.fits(shot.at, 0) for shot in arena.state.shots)
        story.extend(game.story)
        modes.update(mode.rpartition("/")[2] for npc in ai.npcs.values() for mode in npc.modes)
        return True

    await play(Aliens, seed=seed, workers="inline", strict=True, onlooker=inspect)
    assert story[-1].startswith(("the player wins", "the player is dead"))
    assert modes >= {"asleep", "prowl", "response", "followup", "take-damage", "die"}


async def test_a_person_takes_over_by_keyboard_and_hands_back():
    places = []

    async def press(game, ai):
        game.control({10: {"w", "f"}, 30: {"b"}}.get(ai.now, set()))
        places.append(game.arena.state.marine.at)
        return True

    await play(Aliens, ticks=40, workers="inline", onlooker=press)
    assert places[9] != places[10] == places[29] != places[39]


def test_a_users_rule_set_adds_an_alien_and_the_journal_remembers_it(tmp_path):
    imp = '[[alien]]\nname = "小鬼"\nhp = 1\nreaction = 0\nprowl_speed = 9\nresponse = "charge"\nresponse_speed = 20\n'
    (rules := tmp_path / "mine.toml").write_text(
        Source.shipped("retinue.agents.alien", "port.toml").text + imp, "utf-8"
    )
    run, journal = ["run", "aliens", "--workers", "inline", "--json", "--ticks"], ["--journal", tmp_path / "a.db"]
    retinue_in_process(*run, 100, "--file", rules, *journal)
    assert json.loads(retinue_in_process(*run, 200, *journal).stdout) == json.loads(
        retinue_in_process(*run, 200, "--file", rules).stdout
    )
    assert "小鬼" in retinue_in_process("log", tmp_path / "a.db").stdout
    rules.write_text(rules.read_text("utf-8").replace("hp = 1\n", "hp = 2\n"), "utf-8")
    assert "omit --file to resume" in retinue_in_process(*run, 300, "--file", rules, *journal).stderr
