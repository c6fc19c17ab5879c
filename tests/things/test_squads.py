"""Claims on a squad's things and places, when their holder changes squad."""

import pytest

from retinue import Action, Machine, Mode, Outcome, Param, Resource, Things
from retinue.planners import Goap
from tests.kit import playing

posts = Things("posts", known_by="squad")


@pytest.mark.parametrize("on_a_table", [False, True])
async def test_a_plan_does_not_carry_its_targets_into_another_squad(on_a_table):
    post = Param("post", among=posts if on_a_table else [1, 2])
    guard = Action("guard", params=[post], claims=[post if on_a_table else Resource("spot", shared="squad")[post]])
    machine = Machine(Mode("watch", goal=[guard], planner=Goap([guard])))
    async with playing() as (ai, _):
        for squad in ("red", "blue"):
            ai.put_many(posts, {1: {}, 2: {}}, squad=squad)
            ai.spawn(squad, machine, squad=squad)
        await ai.tick()
        assert list(map(str, await ai.tick())) == ["red: guard(1)", "blue: guard(1)"]
        ai.npcs["red"].join("blue")
        (cancel,) = await ai.tick()
        assert str(cancel) == "red: cancel guard(1)"
        ai.report(cancel, Outcome.CANCELLED)
        assert [str(command) for _ in range(3) for command in await ai.tick()] == ["red: guard(2)"]
        assert len(ai.npcs["red"].claims) == 1
