"""The `amiga` aliens: their own attack cycles, their bites, and flying."""

from functools import partial
from itertools import pairwise

import pytest

from tests.agents.alien.kit import AMIGA, Floor, Hall, trial

amiga = partial(trial, rules=AMIGA, world=Hall)

GUNNERS = {
    "Green Guard": (3, [3]),
    "Guard": (8, [3, 6]),
    "Droid": (12, range(1, 13)),
    "Ashnarg": (1, [1]),
    "'Ard Guard": (17, [3, 6, 9, 12, 15]),
    "well ard guard": (12, range(3, 13)),
    "Ashnarg II": (1, [1]),
    "Insectalien": (6, [4]),
    "AlienPriest": (6, [6]),
    "BigInsect": (6, [4]),
    "Wasp Boss": (31, [13, *range(15, 32)]),
    "Mantis Boss": (6, [3, 6]),
    "Insect Boss": (11, range(4, 12)),
    "Crab Boss": (9, [4, 6, 8]),
}
CHARGERS = ["Red Alien", "Triclaw", "Tough Triclaw"]


def attack_ticks(t):
    return [tick for tick, *_ in t.floor.shots + t.floor.hurt]


def test_it_has_17_aliens_and_18_bullets():
    assert (set(AMIGA.aliens), len(AMIGA.aliens), len(AMIGA.bullets)) == ({*GUNNERS, *CHARGERS}, 17, 18)


@pytest.mark.parametrize("world", [Floor, Hall])
@pytest.mark.parametrize("kind", GUNNERS)
def test_a_gunner_fires_on_its_own_frames_with_or_without_an_airspace(kind, world):
    frames, firing = GUNNERS[kind]
    with amiga(kind, at=(0, -100), world=world) as t:
        t.until("response")
        began = t.floor.tick
        assert t.until("followup") == 5 * frames
        assert [tick - began for tick in attack_ticks(t)] == [5 * frame for frame in firing]


@pytest.mark.parametrize(("kind", "hits"), [("Red Alien", 1), ("Mantis Boss", 50)])
def test_plasma_hits_to_kill(kind, hits):
    with amiga(kind) as t:
        for _ in range(hits):
            assert t.mode != "die"
            while t.mode == "take-damage":
                t.run()
            t.hit(AMIGA.player_bullet.damage)
        assert t.mode == "die"


def test_a_hit_restarts_the_attack():
    with amiga("Guard") as t:
        t.until("response")
        t.run(10)
        t.hit()
        restarted = t.floor.tick
        assert (t.mode, t.until("followup")) == ("response", 40)
        assert attack_ticks(t) == [restarted + 15, restarted + 30]


@pytest.mark.parametrize(
    ("kind", "tick", "attacks"), [("Guard", 15, 1), ("Guard", 14, 0), ("Green Guard", 15, 0), ("Red Alien", 20, 4)]
)
def test_only_a_projectile_or_a_bite_comes_in_the_tick_that_sight_is_lost(kind, tick, attacks):
    with amiga(kind, at=(0, -100)) as t:
        t.until("response")
        t.run(tick - 1)
        t.floor.visible = False
        assert t.until("prowl") == 1
        t.run(20)
        assert len(attack_ticks(t)) == attacks


@pytest.mark.parametrize("world", [Floor, Hall])
@pytest.mark.parametrize("kind", CHARGERS)
def test_a_charger_comes_to_its_stop_and_bites_for_2_on_every_frame(kind, world):
    with amiga(kind, at=(130, -470), rooted=False, world=world) as t:
        t.until("response")
        t.run(200)
        assert len(t.floor.hurt) > 15
        assert {(later[0] - earlier[0], later[1]) for earlier, later in pairwise(t.floor.hurt)} == {(5, 2)}


@pytest.mark.parametrize(("gap", "bites"), [(160, 4), (161, 0)])
def test_the_edge_of_a_bite(gap, bites):
    with amiga("Red Alien", at=(0, -gap), response="charge") as t:
        t.until("response")
        t.run(20)
        assert len(t.floor.hurt) == bites


def test_a_charger_bites_a_player_who_backs_away_more_slowly_than_it_runs():
    with amiga("Red Alien", at=(0, -200), rooted=False) as t:
        t.until("response")
        for _ in range(100):
            t.floor.at = (0, t.floor.at[1] + 5)
            t.run()
        assert len(t.floor.hurt) > 15


@pytest.mark.parametrize(
    ("kind", "muzzle"), [("Guard", (25, -500, 180)), ("'Ard Guard", (50, -500, 180)), ("Mantis Boss", (0, -500, 800))]
)
def test_a_projectile_leaves_the_muzzle_for_20_above_the_players_centre(kind, muzzle):
    with amiga(kind, rooted=False, prowl_speed=0) as t:
        t.until("followup")
        assert t.floor.shots[0][2:] == (muzzle, (0, 0, 200))


def test_the_well_ard_guard_walks_on_every_second_frame():
    with amiga("well ard guard", at=(0, -1000), rooted=False, followup="approach") as t:
        t.until("followup")
        start = t.body.at[1]
        t.run(40)
        assert 92 <= t.body.at[1] - start <= 96


@pytest.mark.parametrize(("kind", "then"), [("Triclaw", "response"), ("Red Alien", "prowl")])
def test_only_a_flyer_charges_a_player_that_it_cannot_walk_to(kind, then):
    with amiga(kind, at=(0, -6000)) as t:
        t.run(60)
        assert t.mode == then


@pytest.mark.parametrize(("kind", "zones"), [("Wasp Boss", {0, 1, 2}), ("Red Alien", {1, 2})])
def test_a_flyer_prowls_by_its_own_routes(kind, zones):
    with amiga(kind, at=(0, -3000), rooted=False) as t:
        t.floor.visible, visited = False, set()
        for _ in range(3000):
            t.run()
            visited.add(t.floor.point_at(t.body.at))
        assert visited == zones


def altitudes(t, ticks):
    flown = []
    for _ in range(ticks):
        t.run()
        flown.append(t.body.altitude)
    return flown


def test_a_flyer_climbs_by_2_a_tick_up_to_32_and_stays_between_floor_and_ceiling():
    with amiga("Droid") as t:
        t.floor.visible, t.floor.bounds = False, (100, 700)
        flown = altitudes(t, 200)
        climbs = [later - earlier for earlier, later in pairwise(flown) if later > 100]
        assert climbs[:17] == [*range(4, 33, 2), 32, 32], "the first 2 came before the first reading"
        assert max(flown) == 700 - AMIGA.aliens["Droid"].height
        assert min(flown) >= 100


def test_a_charging_flyer_makes_for_the_players_height_and_a_walker_keeps_to_the_floor():
    with amiga("Triclaw") as t:
        t.until("response")
        t.floor.altitude = 950
        assert max(altitudes(t, 100)) > 900
        t.floor.altitude = 0
        assert altitudes(t, 100)[-1] == 100
    with amiga("Red Alien", rooted=False) as t:
        t.until("response")
        t.floor.altitude, t.floor.bounds = 950, (140, 1000)
        assert set(altitudes(t, 10)) == {140}


@pytest.mark.parametrize(
    ("kind", "fragments", "stays"), [("Red Alien", "Splutch3", True), ("Guard", "Splutch1", False)]
)
def test_the_dead_throw_out_fragments_and_some_leave_a_corpse(kind, fragments, stays):
    with amiga(kind) as t:
        t.hit(255)
        t.run(100)
        assert t.floor.fragments == [(fragments, (0, -500, 100 + AMIGA.aliens[kind].height // 2))]
        assert (t.name in t.pack.state.bodies, t.body.alive) == (stays, False)
