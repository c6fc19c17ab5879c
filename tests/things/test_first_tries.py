"""What a newcomer to tables naturally writes either works, or is refused with its cause."""

from enum import Enum

import numpy as np
import pytest

from retinue import (
    Action,
    Claim,
    DefinitionError,
    Fact,
    Machine,
    Mode,
    Param,
    Things,
    UsageError,
    distance,
)
from retinue.planners import Goap
from tests.kit import playing
from tests.things.kit import fetch, here, items, log, logs, wood

item, n = Param("item", among=items, nearest=here), Param("n", among=[1, 2, 3])


def idler(*facts):
    return Machine(Mode("idle"), facts=facts)


@pytest.mark.parametrize(
    ("needs", "args"),
    [
        ([item.kind.is_in(["ore", "gem"])], (2, 1)),
        ([n.is_in([3])], (1, 3)),
        ([n > 1, n <= 2], (1, 2)),
        ([n >= 3, n < item.size], (2, 3)),
    ],
)
def test_parameters_and_their_fields_can_be_compared(needs, args):
    take = Action("take", params=[item, n], requires=needs, cost=distance(here, item.at) + n)
    rows = items.rows({1: {"at": (1, 0)}, 2: {"at": (2, 0), "kind": "ore", "size": 5}})
    assert Goap([take]).solve({items: rows}, [take]).steps[0].args == args


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: items.kind.is_in("ore"), "is_in takes a list"),
        (lambda: items.best("size"), "a score is a number"),
        (lambda: items.best(items.kind), "a score is a number"),
        (lambda: items.within("far", of=here), "a radius is a number"),
        (lambda: Claim(log.size, amount=n), "a fixed number above 0, not <n>"),
        (lambda: Action("swap", params=[item, log], requires=[item != log]), r"a\.id != b\.id"),
        (lambda: item.kind == 3, "field 'items.kind' .* None as its default"),
        (lambda: Mode("get", when=[items[1]]), r"items\[1\] is not a condition"),
    ],
)
def test_a_mistake_is_refused_where_it_is_written(write, cause):
    with pytest.raises(DefinitionError, match=cause):
        write()


async def test_a_radius_that_is_no_number_is_the_fault_of_one_npc():
    reach = Fact("reach", None)
    machine = Machine(Mode("near", when=[logs.within(reach, of=here)]), Mode("idle", safe=True))
    async with playing(strict=False) as (ai, _):
        ai.put(items, 1)
        npcs = [ai.spawn("ada", machine, reach="far"), ai.spawn("bo", machine, reach=3)]
        await ai.tick()
        assert [npc.mode for npc in npcs] == ["idle", "near"]


async def test_reading_says_what_is_wrong():
    async with playing() as (ai, _):
        ai.put(items, 1)
        with pytest.raises(UsageError, match=r"no fact 'items'.*Machine\(facts="):
            ai.spawn("ada", idler(here)).facts[logs.nearest(here)]
        with pytest.raises(UsageError, match="A thing stands for its id"):
            ai.spawn("bo", idler(here, items)).facts[distance(here, logs.nearest(here))]
        assert not hasattr(ai.rows(items)[1], "colour")
        assert str(items[wood].size) == "items[wood].size"


async def test_enums_and_arrays_serve_as_ids_and_positions():
    site = Enum("Site", {"WELL": "well"})
    sites = Things("sites", at=np.zeros(2))
    async with playing() as (ai, _):
        ai.put(sites, site.WELL, at=np.array([3, 4]))
        ai.put(sites, np.array([1, 2]))
        assert [ai.rows(sites)[thing].at for thing in (site.WELL, np.array([1, 2]))] == [(3, 4), (0, 0)]
        assert ai.spawn("ada", idler(sites)).facts[sites.nearest((3, 3))].id == "well"


async def test_the_game_searches_a_maze_through_an_npcs_facts():
    walls = Fact("walls", "")
    doors = Things("doors", at=(0, 0), distance=lambda facts, a, b: facts[walls].get(b, b[0]))
    async with playing() as (ai, _):
        ai.put_many(doors, {"near": {"at": (1, 0)}, "far": {"at": (5, 0)}})
        ada = ai.spawn("ada", idler(here, walls, doors), walls=ai.register({(1, 0): 20}))
        assert ada.facts[doors.nearest(here)].id == "far"


async def test_a_copy_of_an_npcs_facts_can_be_read_and_planned_on():
    async with playing() as (ai, _):
        ai.put(items, 7, size=2)
        facts = dict(ai.spawn("ada", idler(here, wood, items)).facts)
        assert facts["items"][7].size == 2
        assert str(Goap([fetch]).solve(facts, [wood >= 1])) == "[fetch(7)]"
