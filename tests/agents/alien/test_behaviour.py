"""The `port` aliens, in a game that has a `World` and no `Airspace`."""

from dataclasses import replace as replace_rules
from itertools import pairwise
from types import SimpleNamespace

import pytest

from retinue import open_runtime
from retinue.agents.alien import Pack
from tests.agents.alien.kit import PORT, Floor, trial


@pytest.mark.parametrize(("kind", "hits", "hp"), [("Red Alien", 8, 2), ("Mantis Boss", 500, 125)])
def test_hit_points_are_a_fixed_threshold(kind, hits, hp):
    with trial(kind) as t:
        for _ in range(hits - 1):
            t.hit(PORT.player_bullet.damage)
            while t.mode == "take-damage":
                t.run()
            assert t.npc.facts["hp"] == hp
        assert t.mode != "die"
        t.hit(PORT.player_bullet.damage)
        assert (t.mode, t.npc.facts["hp"]) == ("die", 0)


def test_the_dead_ignore_hits_split_and_are_removed_when_the_animation_ends():
    with trial("Mantis Boss") as t:
        for _ in range(2):
            t.hit(255)
            while t.mode == "take-damage":
                t.run()
        t.hit(9)
        children = [body for body in t.pack.state.bodies.values() if body.alive]
        assert [(child.kind, child.at, child.team) for child in children] == [("Red Alien", t.body.at, -1)] * 2
        t.run(29)
        assert (t.mode, t.npc.facts["damage"]) == ("die", 510)
        t.run()
        assert [npc.facts["hp"] for npc in t.ai.npcs.values()] == [2, 2]


def test_a_hit_provokes_three_times_in_four_even_from_behind_and_otherwise_staggers():
    modes = []
    for seed in range(200):
        with trial("Guard", seed=seed) as t:
            t.stare, t.floor.darkness = 4096, 99
            t.hit()
            t.run(3)
            modes.append(t.mode)
    assert set(modes) == {"response", "take-damage"}
    assert 130 < modes.count("response") < 170


def test_hits_wait_while_it_is_staggered_and_it_then_prowls():
    with trial("Mind Priest") as t:
        while t.mode != "take-damage":
            t.hit()
        before = t.npc.facts["damage"]
        t.hit(3)
        assert (t.until("prowl"), t.npc.facts["damage"]) == (9, before)
        t.run()
        assert (t.npc.facts["damage"], t.mode != "prowl") == (before + 3, True)


@pytest.mark.parametrize("angle", [4096, 2048, 6144])
def test_a_player_behind_or_exactly_abeam_provokes_nothing(angle):
    with trial("Guard") as t:
        t.stare = angle
        assert (t.until("response"), t.floor.shots) == (None, [])


@pytest.mark.parametrize(("kind", "reaction"), [("Red Alien", 5), ("Guard", 20), ("Mind Priest", 10)])
def test_a_prowler_reacts_after_spotting_for_its_reaction_time_without_a_break(kind, reaction):
    with trial(kind) as t:
        t.run(reaction - 1)
        t.floor.visible = False
        t.run()
        t.floor.visible = True
        assert t.until("response") == reaction


def test_a_failed_darkness_check_starts_the_reaction_time_again():
    with trial("Guard") as t:
        t.floor.darkness = 32
        t.run(45)
        t.floor.darkness = 0
        assert t.until("response") == 15


def test_a_charger_remembers_a_player_that_it_cannot_reach_and_a_gunner_opens_fire():
    with trial("Red Alien", at=(0, -6000)) as t:
        assert t.until("response", 60) is None
        assert t.body.target == 0
        assert sum(order.name == "remember" and not order.cancel for order in t.orders) == 12
    with trial("Guard", at=(0, -6000)) as t:
        assert t.until("response") == 20


def test_a_red_alien_charges_without_end_and_bites_for_2_inside_80():
    with trial("Red Alien", rooted=False) as t:
        t.until("response")
        began, start = t.floor.tick, t.body.at
        t.run(10)
        assert 118 <= t.body.at[1] - start[1] <= 120
        assert t.until("followup", 400) is None
        assert t.floor.hurt == [(began + 20 + 40 * cycle, 2) for cycle in range(1, 10)], "the first bite is too far"
        assert t.floor.shots == []


@pytest.mark.parametrize(("gap", "bites"), [(79, 1), (80, 0)])
def test_the_edge_of_a_bite(gap, bites):
    with trial("Red Alien", at=(0, -gap)) as t:
        t.run(40)
        assert len(t.floor.hurt) == bites


@pytest.mark.parametrize("loss", ["sight", "reach"])
def test_a_charge_ends_in_prowling_with_its_timer_untouched(loss):
    with trial("Red Alien", at=(0, -3000)) as t:
        t.until("response")
        t.floor.visible, t.body.at = loss != "sight", (0, -6000 if loss == "reach" else -3000)
        assert t.until("prowl") == 1
        t.floor.visible, t.body.at = True, (0, -3000)
        assert t.until("response") == 1


def test_a_charge_to_the_side_swings_round_the_flank_that_it_is_on():
    with trial("Red Alien", at=(100, -900), rooted=False, response="charge to side") as t:
        t.until("response")
        t.run(25)
        assert t.body.at[0] > 150


def test_a_gunner_stands_fires_once_at_frame_4_and_follows_up_when_the_cycle_ends():
    with trial("Guard", rooted=False) as t:
        t.until("response")
        began, spot, t.floor.velocity = t.floor.tick, t.body.at, (8, 0)
        t.run(39)
        assert (t.body.at, t.until("followup")) == (spot, 1)
        [(tick, bullet, aim)] = t.floor.shots
        assert (tick - began, bullet, t.floor.hurt) == (20, "Blaster", [])
        assert aim[0] > 150, "it leads a moving player"


@pytest.mark.parametrize(("kind", "damage"), [("'Ard Guard", 1), ("Mind Priest", 3)])
def test_hitscan_damage(kind, damage):
    with trial(kind, at=(0, -100)) as t:
        t.until("followup")
        assert ([hurt for _, hurt in t.floor.hurt], t.floor.shots) == ([damage], [])


def test_a_gunner_that_loses_sight_holds_fire_and_prowls_with_the_followup_timeout_on_its_timer():
    with trial("Guard") as t:
        t.until("response")
        t.run(19)
        t.floor.visible = False
        assert (t.until("prowl"), t.floor.shots) == (1, [])
        t.floor.visible = True
        assert t.until("response") == 50


@pytest.mark.parametrize(
    ("change", "then"), [({}, "response"), ({"visible": False}, "prowl"), ({"darkness": 32}, "prowl")]
)
def test_a_pause_waits_out_its_timeout_whatever_happens(change, then):
    with trial("Guard", rooted=False, followup="pause") as t:
        t.until("followup")
        spot = t.body.at
        vars(t.floor).update(change)
        assert (t.until(then), t.body.at) == (50, spot)


def test_an_approach_walks_on_action_frames_stops_short_and_responds_at_its_timeout():
    with trial("Mind Priest", rooted=False) as t:
        t.until("followup")
        start, hurt = t.body.at, len(t.floor.hurt)
        t.run(9)
        assert 46 <= t.body.at[1] - start[1] <= 48
        assert (t.until("response"), len(t.floor.hurt)) == (91, hurt)
        assert -162 <= t.body.at[1] <= -159


def test_an_approach_goes_on_past_its_timeout_until_the_darkness_check_passes():
    with trial("Guard") as t:
        t.until("followup")
        t.floor.darkness = 32
        t.run(90)
        t.floor.darkness = 0
        assert (t.mode, t.until("response")) == ("followup", 1)


@pytest.mark.parametrize("loss", ["sight", "reach"])
def test_an_approach_ends_in_prowling_with_what_is_left_of_its_timer(loss):
    with trial("Guard", at=(0, -3000)) as t:
        t.until("followup")
        t.run(10)
        t.floor.visible, t.body.at = loss != "sight", (0, -6000 if loss == "reach" else -3000)
        assert t.until("prowl") == 1
        t.floor.visible = True
        assert t.until("response") == 40


def test_a_prowler_follows_control_points_and_draws_a_new_target_at_the_last():
    with trial("Red Alien", rooted=False) as t:
        t.floor.visible, visited = False, set()
        for _ in range(4000):
            t.run()
            visited |= {at for at, point in enumerate(Floor.points) if abs(t.body.at[1] - point[1]) < 50}
        assert visited == {0, 1, 2}


def test_a_prowler_that_gets_nowhere_is_bored_after_100_updates_and_then_every_50():
    with trial("Red Alien") as t:
        t.floor.visible = False
        t.run(230)
        assert [d.tick for d in t.ai.decisions() for e in d.entries if getattr(e, "reason", "") == "bored"] == [
            102,
            152,
            202,
        ]


def test_noise_lures_a_prowler_one_hop_and_memory_overrides_it():
    with trial("Guard", at=(0, -6000)) as t:
        t.until("response")
        t.floor.visible = False
        t.until("prowl")
        t.pack.make_noise()
        t.run(4)
        assert t.body.target == 0
        t.pack.make_noise()
        t.run(3)
        assert (t.body.target, t.mode) == (1, "prowl")


def test_a_sighting_wakes_the_team_and_draws_it_until_the_spotter_prowls_again():
    with trial("Guard") as t:
        t.floor.potentially_visible = False
        t.floor.sees = lambda at, other: t.floor.visible and at == t.body.at
        mate, stranger = (t.pack.add("Red Alien", (0, -6000), team=team) for team in (1, 2))
        t.run(5)
        assert t.ai.npcs[mate].mode == "alive/asleep"
        t.until("response")
        t.run(5)
        assert (t.pack.state.bodies[mate].target, t.pack.state.bodies[mate].doing) == (0, "prowl")
        assert (t.ai.npcs[mate].facts["alert"], t.ai.npcs[stranger].mode) == (0, "alive/asleep")
        t.floor.visible = False
        t.run(4)
        assert t.ai.npcs[mate].facts["alert"] is None


def test_the_sight_cap_is_off_unless_it_is_set():
    with trial("Guard") as t:
        t.pack.rules = replace_rules(t.pack.rules, sight_cap=499)
        assert (PORT.sight_cap, t.until("response", 50)) == (None, None)


def under_steady_fire(t, ticks):
    """A hit every 5 ticks. Returns the ticks at which it staggered."""
    staggers = []
    for tick in range(ticks):
        was = t.mode
        t.hit(0 if tick % 5 else 1)
        if t.mode == "take-damage" and was != t.mode:
            staggers.append(t.floor.tick)
    return staggers


def test_a_hit_does_not_restart_an_attack_that_has_begun():
    with trial("Mantis Boss") as t:
        t.until("response")
        began = t.floor.tick
        assert under_steady_fire(t, 20) == []
        assert [tick - began for tick, _, _ in t.floor.shots] == [20]


@pytest.mark.parametrize("seed", range(3))
def test_steady_fire_cannot_hold_the_boss_helpless(seed):
    with trial("Mantis Boss", seed=seed) as t:
        staggers = under_steady_fire(t, 1000)
        assert len(staggers) > 3
        assert min(later - earlier for earlier, later in pairwise(staggers)) >= PORT.attack.stagger_cooldown
        assert max(later[0] - earlier[0] for earlier, later in pairwise(t.floor.shots)) < 100
        assert len(t.floor.shots) > 18


def test_a_world_may_make_its_pack_before_it_has_routes():
    world = SimpleNamespace()
    pack = Pack(PORT, world)
    alien = pack.add("Guard", (0, -500))
    floor = Floor()
    vars(world).update({name: getattr(floor, name) for name in dir(Floor) if not name.startswith("_")})
    with open_runtime(workers="inline", strict=True) as ai:
        pack.sense(ai)
        ai.tick()
        assert ai.npcs[alien].facts["spots"]
