"""A parent mode that returns to the child that it left."""

import pytest

from retinue import Fact, Machine, Mode, On
from tests.kit import playing

rain, daylight = Fact("rain", False), Fact("daylight", True)


def farmer(history):
    reaping = [Mode("cut", on=[On("cut", "bind")]), Mode("bind")]
    work = [
        Mode("cover", when=[rain]),
        Mode("sow", on=[On("ripe", "reap")]),
        Mode("reap", when=[daylight], manual=True, children=reaping, on=[On("again", "sow")]),
    ]
    return Machine(
        Mode("work", children=work, history=history, on=[On("hail", "chat")]),
        Mode("chat", manual=True, on=[On("bye", "work"), On("go and sow", "sow")]),
    )


async def mode_after(machine, *happenings):
    async with playing() as (ai, _):
        npc = ai.spawn("a", machine)
        for happening in ({}, *happenings):
            (npc.send if isinstance(happening, str) else npc.observe)(happening)
            await ai.tick()
        return npc.mode


@pytest.mark.parametrize(("history", "mode"), [(None, "sow"), ("shallow", "reap/cut"), ("deep", "reap/bind")])
async def test_it_returns_as_far_down_as_its_history_goes(history, mode):
    assert await mode_after(farmer(history), "ripe", "cut", "hail", "bye") == f"work/{mode}"


@pytest.mark.parametrize(
    ("happenings", "mode"),
    [
        (["hail", {"rain": True}, "bye"], "cover"),
        (["hail", {"daylight": False}, "bye"], "sow"),
        (["hail", "go and sow"], "sow"),
        (["hail", "go and sow", "hail", "bye"], "sow"),
        (["hail", "bye", "again", "ripe"], "reap/cut"),
        (["hail", "go and sow", "ripe"], "reap/cut"),
    ],
)
async def test_it_does_not_if_the_child_could_not_have_stayed_or_another_is_named(happenings, mode):
    assert await mode_after(farmer("deep"), "ripe", "cut", *happenings) == f"work/{mode}"


@pytest.mark.parametrize(("thirst", "mode"), [(12, "needs/eat"), (20, "needs/drink")])
async def test_a_scored_child_is_returned_to_unless_it_is_outbid(thirst, mode):
    needs = [Mode("eat", score=Fact("hunger", 10)), Mode("drink", score=Fact("thirst", 1))]
    machine = Machine(Mode("shelter", when=[rain]), Mode("needs", children=needs, history="shallow"))
    assert await mode_after(machine, {"rain": True}, {"thirst": thirst}, {"rain": False}) == mode
