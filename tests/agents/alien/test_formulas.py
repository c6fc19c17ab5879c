import math

import pytest

from retinue.agents.alien import formulas


@pytest.mark.parametrize(
    ("distance", "hits"),
    [(0, 32767), (100, 32728), (1000, 28861), (2000, 17142), (2896, 6), (2897, 0), (4000, 0), (10000, 0)],
)
def test_hitscan_over_every_roll(distance, hits):
    assert sum(formulas.hitscan_hits(roll, distance**2) for roll in range(formulas.ROLLS)) == hits


def test_the_field_of_view_is_a_strict_half_plane():
    for angle, (x, z) in zip(range(0, 8192, 2048), [(0, 9), (9, 0), (0, -9), (-9, 0)], strict=True):
        views = [formulas.in_front(dx, dz, angle) for dx, dz in ((x, z), (-x, -z), (z, -x), (-z, x), (0, 0))]
        assert views == [True, False, False, False, False]


def test_facing_snaps_to_the_nearest_of_eight_headings():
    for degrees in range(1, 360, 2):
        if degrees % 45:
            dx, dz = (round(9999 * part(math.radians(degrees))) for part in (math.sin, math.cos))
            assert formulas.heading(dx, dz) == 512 + 1024 * (degrees // 45)


@pytest.mark.parametrize(("darkness", "passes"), [(-5, 32), (0, 32), (8, 24), (31, 1), (32, 0), (99, 0)])
def test_the_darkness_check(darkness, passes):
    assert sum(formulas.sees_through(darkness, roll) for roll in range(32)) == passes


def test_leading_flanking_and_blasts():
    assert formulas.lead((0, 0), (0, 1000), (7, -3), 16) == (437, 812)
    assert formulas.flank((100, 400), (0, 0), 0) == (200, -50)
    assert formulas.flank((-100, 400), (0, 0), 0) == (-200, -50)
    assert [formulas.blast_damage(40, span) for span in (0, 295, 296, 416, 543, 552)] == [40, 40, 38, 20, 1, 0]
