import json
import random
import shutil
from pathlib import Path

import pytest

from retinue import Journal
from retinue.agents.alien import PackState, load_rules
from retinue.agents.alien.rules import read_rules
from retinue.datafiles import Source
from retinue.scenarios import play
from retinue.scenarios.aliens import Aliens
from retinue.scenarios.aliens.arena import Arena, ArenaState, Marine
from retinue.scenarios.aliens.level import CELL, Level
from retinue.scenarios.aliens.player import Intent, carry_out
from tests.in_process import retinue_in_process

RELEASED = Path(__file__).with_name("released")
"""Games that the first release stopped at tick 340, with shots in flight. They are never made again."""
RUN = ["run", "aliens", "--workers", "inline", "--json"]


def arena_with(player_at, rules="port"):
    return Arena(Level(6), load_rules(rules), ArenaState(Marine(player_at, 200, 50), PackState()), print)


def fits(level, at, margin):
    """Whether a square about the point is clear of the walls."""
    columns, rows = (range((middle - margin) // CELL, (middle + margin) // CELL + 1) for middle in at)
    return all((column, row) in level.zone_of for column in columns for row in rows)


def flight(arena):
    """Where the first shot is after each tick, until all have ended."""
    path = []
    while arena.state.shots:
        path.append(arena.state.shots[0].position)
        arena.fly_shots()
    return path


def summary(*arguments):
    done = retinue_in_process(*RUN, *arguments)
    assert done.stderr == ""
    return json.loads(done.stdout)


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
        assert fits(arena.level, at, 40)


def test_a_shot_passes_over_the_player_or_comes_down_on_it():
    for aim, shield in ((300, 50), (100, 40)):
        arena = arena_with((1000, 1000), "amiga")
        arena.launch(arena.rules.bullets["Plasma Bolt"], (1000, 800, 700), (1000, 1000, aim))
        flight(arena)
        assert arena.state.marine.shield == shield


def test_a_grenade_falls_bounces_and_explodes_when_its_time_is_up():
    arena = arena_with((400, 400), "amiga")
    arena.launch(arena.rules.bullets["Grenade"], (1000, 1500, 100), (1100, 1500, 100))
    xs, _, heights = zip(*flight(arena), strict=True)
    assert (len(xs), max(xs) < 1792, min(xs) < 1000) == (150, True, True)
    assert 0 < max(heights[heights.index(0) :]) < 50


def test_fragments_hit_nobody_but_explode_and_share_the_pool_of_20_shots():
    for bullet, is_hurt in (("MegaPlasma", False), ("Rocket", True)):
        arena = arena_with((1700, 1500), "amiga")
        for _ in range(3):
            arena.scatter(arena.rules.bullets[bullet], (1000, 1500, 80))
        arena.launch(arena.rules.bullets["MegaPlasma"], (1000, 1500, 80), (1700, 1500, 80))
        assert [shot.is_fragment for shot in arena.state.shots] == [True] * 20
        flight(arena)
        assert (arena.state.marine.shield < 50) == is_hurt


def test_the_players_gun_tilts_up_to_a_flyer():
    arena = arena_with((1000, 400), "amiga")
    droid = arena.state.pack.bodies[arena.pack.add("Droid", (1000, 1400))]
    droid.altitude = 600
    carry_out(arena, Intent((0, 0), 0, fire=True))
    flight(arena)
    assert droid.hits == 10


def test_only_flyers_cross_lava_and_a_walker_can_still_reach_every_room():
    level = Level(20, has_lava=True)
    assert all(level.routes[0][room] is not None for room in range(level.rooms))
    assert len(level.lava) > 1
    for zone in level.lava:
        x, z = level.points[zone]
        assert level.slide((x, z - 500), (0, 1000), 40)[1] < z
        assert level.fly((x, z - 500), (0, 1000), 40) == (x, z + 500)
        north, south = level.point_at((x, z - 500)), level.point_at((x, z + 500))
        assert level.routes[north][south] != level.flying_routes[north][south] == zone


@pytest.mark.parametrize(
    ("rules", "seed", "winner"), [("port", 0, "aliens"), ("port", 1, "player"), ("amiga", 5, "player")]
)
async def test_the_bot_fights_to_the_end_and_nothing_passes_through_a_wall(rules, seed, winner):
    last, story, modes, landed, over_lava = {}, [], set(), {}, set()

    async def inspect(game, ai):
        arena = game.arena
        movers = {name: (body.at, arena.rules.aliens[body.kind].radius) for name, body in arena.living().items()}
        for name, (at, radius) in (movers | {"player": (arena.state.marine.at, 40)}).items():
            assert fits(arena.level, at, radius)
            assert arena.level.is_clear(last.get(name, at), at)
            last[name] = at
            if arena.point_at(at) in arena.level.lava:
                over_lava.add(name.rpartition(" ")[0])
        assert all(fits(arena.level, shot.at, 0) for shot in arena.state.shots)
        story.extend(game.story)
        modes.update(mode.rpartition("/")[2] for npc in ai.npcs.values() for mode in npc.modes)
        landed.update(arena.state.landed)
        return True

    source, kinds = read_rules(rules), load_rules(rules).aliens
    result = await play(Aliens, seed=seed, source=source, workers="inline", strict=True, onlooker=inspect)
    assert (result.ended, result.winner) == ("victory", winner)
    assert story[-1].startswith("the player wins" if winner == "player" else "the player is dead")
    assert modes >= {"asleep", "prowl", "response", "followup", "take-damage", "die"}
    if rules == "port":
        assert landed.keys() == kinds.keys()
    else:
        assert {name.rpartition(" ")[0] for name in last} >= kinds.keys()
        assert len(landed) > 10
        assert {kinds[kind].flies for kind in over_lava} == {True}


def test_a_game_that_is_cut_short_has_no_winner():
    result = summary("--ticks", 10)
    assert (result["ended"], result["winner"]) == ("limit", None)


def test_a_journal_remembers_the_rule_set_that_was_named(tmp_path):
    journal = tmp_path / "a.db"
    summary("--rules", "amiga", "--ticks", 200, "--journal", journal)
    assert summary("--ticks", 400, "--journal", journal) == summary("--rules", "amiga", "--ticks", 400)
    assert "Wasp Boss" in retinue_in_process("log", journal).stdout
    assert retinue_in_process("replay", journal).stdout.startswith("identical")
    assert "was not played with port" in retinue_in_process(*RUN, "--rules", "port", "--journal", journal).stderr


async def test_a_released_journal_and_save_play_on_to_the_same_end(tmp_path):
    from_save = await play(
        Aliens, name="aliens", save=(RELEASED / "aliens-default.save").read_bytes(), workers="inline"
    )
    assert (from_save.npcs, from_save.ended, from_save.ticks > 1000) == (13, "victory", True)
    first_ticks = []

    async def note(game, ai):
        first_ticks.append((ai.now, game.arena.state.marine.hits))
        return True

    journal = Journal(shutil.copy(RELEASED / "aliens-default.db", tmp_path))
    resumed = await play(Aliens, name="aliens", journal=journal, workers="inline", strict=True, onlooker=note)
    assert first_ticks[0] == (340, 60)
    assert (resumed.ended, resumed.ticks) == ("victory", from_save.ticks)


def test_a_released_rules_file_decides_as_it_did_and_plays_on(tmp_path):
    journal = shutil.copy(RELEASED / "aliens-own-rules.db", tmp_path)
    assert retinue_in_process("replay", journal).stdout == "identical: 28 decisions in ticks 321 to 340\n"
    assert summary("--journal", journal, "--ticks", 600)["ticks"] == 600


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
