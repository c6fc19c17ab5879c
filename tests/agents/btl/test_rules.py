"""The confirmed rules, on a small plain."""

from collections import deque

import pytest

from retinue.agents.btl import (
    Grid,
    Map,
    Policy,
    Row,
    Situation,
    Terrain,
    Unit,
    apply_event,
    decide,
    start_turn,
    turn_facts,
)
from retinue.agents.btl.decision import final_strategic_score, position_score

LEGEND = {
    ".": Terrain(1),
    "f": Terrain(2, cover=25),
    "^": Terrain(0),
    "w": Terrain(4),
    "C": Terrain(1, value=5),
    "x": Terrain(1, hazard=20),
    "~": Terrain(1, sea=True),
}
PLAIN = Map(["." * 20] * 9, LEGEND)
HERE, CITY = 4 * 20 + 3, 4 * 20 + 18


def unit(tile=HERE, alliance=1, **fields):
    return Unit(f"unit at {tile}", f"country {alliance}", alliance, tile, 100, 100, 30, 3)._replace(**fields)


def verdict(me, *others, map=PLAIN, cities=None, policy=None, draw=lambda sides: 0):
    return decide(Situation(map, me, others, {CITY: 2} if cities is None else cities), policy or Policy(), draw)


def test_hex_distance_is_breadth_first_distance_on_both_parities():
    grid = Grid(9, 8)
    for start in range(72):
        found, frontier = {start: 0}, deque([start])
        while frontier:
            for other in grid.neighbours[tile := frontier.popleft()]:
                if other not in found:
                    found[other] = found[tile] + 1
                    frontier.append(other)
        assert [grid.distance(start, end) for end in range(72)] == [found[end] for end in range(72)]
        assert sorted(grid.within(start, 3)) == [end for end in range(72) if found[end] <= 3]
    assert [grid.xy(tile) for tile in grid.neighbours[2 * 9 + 3]] == [(3, 1), (4, 2), (4, 3), (3, 3), (2, 3), (2, 2)]


@pytest.mark.parametrize(
    ("score", "general", "stepwise"),
    [
        (2, [1], [0, 1]),
        (3, [1], [0, 1, 2]),
        (4, [2, 3], [1, 2, 3]),
        (8, range(4, 8), range(2, 8)),
        (12, range(6, 12), range(3, 12)),
    ],
)
def test_the_score_sets_over_every_draw(score, general, stepwise):
    for behaviour, expected in ((0, general), (2, stepwise)):
        sides = []
        final_strategic_score(behaviour, score, lambda n, sides=sides: sides.append(n) or 0)
        assert [final_strategic_score(behaviour, score, lambda _, r=roll: r) for roll in range(*sides)] == list(
            expected
        )


@pytest.mark.parametrize(("behaviour", "score"), [(0, 1), (2, 0)])
def test_scores_with_no_known_rule_are_refused(behaviour, score):
    with pytest.raises(ValueError, match="no known rule"):
        final_strategic_score(behaviour, score, int)


@pytest.mark.parametrize(("behaviour", "groups"), [(0, "1243"), (1, "243"), (2, "1243"), (3, "1368"), (4, "5")])
def test_each_behaviour_tries_its_groups_in_order(behaviour, groups):
    assert list(verdict(unit(behaviour=behaviour)).best) == [int(group) * 0x1000 for group in groups]


def test_behaviour_1_never_holds_and_draws_nothing():
    assert verdict(unit(behaviour=1), draw=pytest.fail).winner.group == 0x4000
    assert verdict(unit(behaviour=1, movement=0), draw=pytest.fail).winner is None


@pytest.mark.parametrize("start", [HERE, HERE + 1])
def test_behaviour_2_lands_one_hex_away_on_a_strategic_move_and_further_on_an_ordinary_one(start):
    def stride(behaviour, *others):
        winner = verdict(unit(start, behaviour=behaviour), *others, draw=lambda sides: sides - 1).winner
        return winner.group, PLAIN.grid.distance(start, winner.tile)

    assert (stride(2), stride(0)) == ((0x4000, 1), (0x4000, 3))
    assert stride(2, unit(start + 4, alliance=2)) == (0x2000, 3)


def test_the_earliest_of_equal_scores_wins():
    class Flat(Policy):
        hold = move = attack = strategic = staticmethod(lambda *_: 50)

    assert verdict(unit(), unit(HERE + 1, 2), policy=Flat()).winner == (0x1000, HERE, None, 50)
    assert verdict(unit(behaviour=1), policy=Flat()).winner == (0x2000, HERE - 20, None, 50)


@pytest.mark.parametrize("behaviour", range(5))
def test_a_scripted_target_comes_first_unless_it_yields_nothing(behaviour):
    foe = unit(HERE + 1, 2, hp=1)
    scripted = verdict(unit(behaviour=behaviour, target=0), foe)
    assert (list(scripted.best), PLAIN.grid.distance(scripted.winner.tile, 0)) == ([0x7000], 3)
    for useless in (HERE, 9999):
        assert (
            verdict(unit(behaviour=behaviour, target=useless), foe).winner
            == verdict(unit(behaviour=behaviour), foe).winner
        )


def test_behaviour_3_holds_attacks_stages_within_its_radius_or_follows_its_second_script():
    def group(*others, **fields):
        return verdict(unit(behaviour=3, **fields), *others).winner.group

    near, far = unit(HERE + 1, 2), unit(HERE + 3, 2)
    assert [group(), group(near), group(far, radius=2), group(far, radius=3)] == [0x1000, 0x3000, 0x1000, 0x6000]
    assert [group(second_target=0), group(far, radius=3, second_target=0)] == [0x8000, 0x6000]


@pytest.mark.parametrize(("radius", "stride"), [(11, 0), (12, 3)])
def test_behaviour_3_closes_on_an_enemy_within_its_radius_who_is_out_of_reach(radius, stride):
    winner = verdict(unit(behaviour=3, radius=radius), unit(HERE + 12, 2)).winner
    assert PLAIN.grid.distance(winner.tile, HERE + 12) == 12 - stride


@pytest.mark.parametrize("barrier", "^~w")
def test_staging_needs_a_path_and_passes_over_a_nearer_enemy_to_whom_there_is_none(barrier):
    lane, me = Map([f".{barrier}.........."], LEGEND), unit(3, behaviour=3, radius=9, restriction=2)
    assert verdict(me, unit(0, 2), map=lane, cities={}).winner[:2] == (0x1000, 3)
    assert verdict(me, unit(0, 2), unit(11, 2), map=lane, cities={}).winner[:2] == (0x6000, 6)


@pytest.mark.parametrize("crowd", [0, 400])
def test_a_unit_is_told_of_everyone_within_its_radius(crowd):
    grid, me = Grid(60, 60), unit(0, behaviour=3, radius=15)
    board = {tile: unit(tile, 2) for tile in (15, 16, *range(3000, 3000 + crowd))}
    assert turn_facts(me, grid, board)["nearby"] == [board[15]]


def test_a_garrison_stays_only_for_a_stronger_enemy_who_could_strike_it():
    def stays(foe, map=PLAIN):
        return verdict(unit(), foe, map=map, cities={HERE: 1, CITY: 2}).winner.tile == HERE

    strong = unit(HERE + 4, 2, attack=60)
    assert stays(strong)
    for harmless in ({"attack": 30}, {"behaviour": 4}, {"behaviour": 3, "radius": 3}, {"tile": HERE + 5}):
        assert not stays(strong._replace(**harmless))
    assert not stays(strong._replace(restriction=1), Map(["......~~............"] * 9, LEGEND))


def test_an_empty_city_comes_before_an_attack_unless_the_enemy_could_strike_back():
    def takes_city(foe):
        return verdict(unit(), foe, cities={HERE - 2: 2}).winner.tile == HERE - 2

    assert (takes_city(unit(HERE + 2, 2, behaviour=4)), takes_city(unit(HERE + 2, 2))) == (True, False)


@pytest.mark.parametrize(("start", "landing"), [(7, 10), (6, 3)])
def test_a_city_with_a_value_draws_units_from_that_much_further(start, landing):
    lane = Map(["." * 18 + "C"], LEGEND)
    assert verdict(unit(start, behaviour=1), map=lane, cities={0: 2, 18: 2}).winner.tile == landing


def test_a_ship_makes_for_its_own_waters_nearest_to_a_city_and_stays_there():
    coast, ship = Map(["~~~~~~~~..~.."], LEGEND), unit(0, restriction=1)
    course = [(ship := ship._replace(tile=verdict(ship, map=coast, cities={12: 2}).winner.tile)).tile for _ in range(4)]
    assert course == [3, 6, 7, 7]


def test_a_ship_prefers_a_port_to_a_nearer_city_out_of_its_range():
    coast = Map(["...~~~~~~~~~~."], LEGEND)
    assert verdict(unit(4, restriction=1), map=coast, cities={0: 2, 13: 2}).winner.tile == 7


def test_a_long_route_goes_round_ground_too_heavy_to_enter_or_else_up_to_it():
    def landing(start, *rows):
        return verdict(unit(start, behaviour=1), map=Map(rows, LEGEND), cities={4: 2}).winner

    assert landing(1, *["..w.."] * 5, ".....")[:2] == (0x4000, 16)
    assert landing(0, "..w..")[:2] == (0x4000, 1)


def test_holding_is_scored_on_hostiles_hazard_and_wounds_but_never_on_friends():
    def hold(me, *others, map=PLAIN):
        return verdict(me, *others, map=map).best[0x1000][0].score

    foe = unit(HERE + 2, 2)
    assert hold(unit(), map=Map(["x" * 20] * 9, LEGEND)) < hold(unit()) == hold(unit(hp=9), unit(HERE + 1))
    assert hold(unit(behaviour=3)) < hold(unit(), foe) < hold(unit(hp=9), foe)


@pytest.mark.parametrize(("behaviour", "scale"), list(enumerate([8, 1, 15, 20, 12])))
def test_the_support_scales_and_the_edge_of_radius_6(behaviour, scale):
    def score(*others):
        return position_score(Situation(PLAIN, unit(behaviour=4), others, {}), HERE, lambda other: other.hp)

    assert score(unit(HERE + 6, behaviour=behaviour, hp=60)) == 10_000 + 10 * scale
    assert score(unit(HERE + 7, behaviour=behaviour), unit(HERE + 8, 2)) == 10_000
    assert (score(unit(HERE + 6, 2, hp=60)), score(unit(HERE + 1, 2, hp=99_999))) == (9_990, 0)


def test_behaviour_4_closes_up_to_a_friend_on_the_side_away_from_the_enemy():
    winner = verdict(unit(behaviour=4), unit(HERE + 3), unit(HERE + 6, 2)).winner
    assert (PLAIN.grid.distance(winner.tile, HERE + 3), PLAIN.grid.distance(winner.tile, HERE + 6)) == (1, 4)


def test_terrain_units_and_restrictions_limit_a_move():
    def landings(row, me, *others):
        return Situation(Map([row], LEGEND), me, others, {}).landings

    assert [landings(row, unit(0)) for row in ("......", ".f....", "..^...")] == [[1, 2, 3], [1, 2], [1]]
    assert [landings("......", unit(0), unit(1, alliance)) for alliance in (1, 2)] == [[2, 3], []]
    assert [landings("..~..", unit(0, restriction=code)) for code in range(3)] == [[1, 2, 3], [1, 2], [1]]


def test_a_long_route_goes_round_a_bay_or_across_it_and_never_to_an_allys_city():
    bay = Map([".~~~~~.", ".~~~~~.", ".~~~~~.", ".~~~~~.", "......."], LEGEND)
    across, round_it = (
        verdict(unit(0, behaviour=1, restriction=code), map=bay, cities={6: 2, 28: 1}) for code in (0, 2)
    )
    assert (bay.grid.xy(across.winner.tile), bay.grid.xy(round_it.winner.tile)) == ((3, 0), (0, 3))
    assert verdict(unit(), cities={CITY: 1}).best[0x4000] == []


def test_a_schedule_row_fires_on_its_exact_turn_only():
    schedule = [Row(0, 2, 2), Row(1, 2, 1), Row(2, 3, 77), Row(5, 3, 4), Row(6, 3, 2), Row(6, 4, -1), Row(0, 0, 4)]
    me, history = unit(behaviour=3), []
    for _ in range(5):
        me = start_turn(me, schedule)
        history.append((me.behaviour, me.restriction, me.target, me.radius))
        me = me._replace(behaviour=0) if me.counter == 3 else me
    assert history == [(3, 0, None, 0), (2, 1, None, 0), (2, 1, 77, 6), (0, 1, 77, 5), (0, 1, 77, 5)]


@pytest.mark.parametrize(("action", "field"), [(0x06, "behaviour"), (0x08, "target"), (0x09, "restriction")])
def test_an_event_rewrites_one_whole_country(action, field):
    units = [unit(0), unit(1), unit(2, 2)]
    assert apply_event(units, "country 1", action, 2) == [*(u._replace(**{field: 2}) for u in units[:2]), units[2]]
