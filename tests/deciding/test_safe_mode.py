"""The safe mode is never shut, and never spins."""

import pytest

from retinue import Action, After, Check, Every, Fact, Machine, Mode, On, Outcome, Settings, When, open_runtime, replay
from retinue.testing import ScriptedGame
from tests.kit import entries, ticks_of

free = Fact("free", False)
STEP = Action("step")


def broken(_):
    raise ValueError("oops")


def test_a_wanderer_who_always_bumps_tries_again_in_every_tick():
    with open_runtime(workers="inline") as ai:
        game, orc = ScriptedGame(ai), ai.spawn("orc", Machine(Mode("wander", safe=True, do=[STEP], loop=True)))
        game.script("step", outcome=Outcome.FAILED)
        game.run(20)
        assert (game.started, orc.mode, ticks_of(ai, "entered")) == (["step"] * 20, "wander", [1])


@pytest.mark.parametrize(
    "options",
    [
        {"do": broken},
        {"do": [STEP], "on_enter": broken, "on": [After(1, "idle")]},
        {"do": [STEP], "on": [Every(3, do=broken)]},
        {"do": [STEP], "on": [When([Check("broken", broken)], "idle")]},
        {"do": [Action("step", requires=[free])]},
        {"do": [Action("crash")]},
    ],
)
def test_one_that_cannot_work_stays_active_and_tries_seldom(options, tmp_path, caplog):
    async def crash(command):
        broken(command)

    machine = Machine(Mode("idle", safe=True, loop=True, **options))
    with open_runtime(tmp_path / "a.db", workers="inline") as ai:
        ai.perform("crash", crash)
        game, orc = ScriptedGame(ai), ai.spawn("orc", machine)
        game.script("step")
        for _ in range(300):
            game.run()
            assert orc.mode == "idle"
        assert 2 <= len(entries(ai, "failed")) <= 12
        assert len(caplog.records) <= 12
        assert entries(ai, "deferred") == []
        assert "tries again in tick" in orc.why()
    assert replay(tmp_path / "a.db", machine).difference is None


def test_a_pause_ends_as_soon_as_the_step_can_start():
    with open_runtime(workers="inline") as ai:
        game = ScriptedGame(ai)
        orc = ai.spawn("orc", Machine(Mode("idle", safe=True, do=[Action("step", requires=[free])])))
        game.run(100)
        orc.observe(free=True)
        game.run()
        assert game.started == ["step"]


def test_its_step_is_cancelled_when_a_hook_raises_and_it_can_still_be_left():
    idle = Mode("idle", safe=True, do=[STEP], on=[On("poke", do=broken), On("go", "away")])
    with open_runtime(workers="inline") as ai:
        game, orc = ScriptedGame(ai), ai.spawn("orc", Machine(Mode("away", manual=True), idle))
        for event in ["nothing", "poke", "poke"]:
            orc.send(event)
            game.run()
        assert (game.cancelled, len(entries(ai, "faulted"))) == (["step"], 1)
        orc.send("go")
        game.run()
        assert orc.mode == "away"


def test_with_no_room_it_is_entered_and_its_steps_wait():
    machine = Machine(Mode("idle", safe=True, do=[STEP]))
    with open_runtime(workers="inline", settings=Settings(max_contexts=1)) as ai:
        game, first, second = ScriptedGame(ai), ai.spawn("a", machine), ai.spawn("b", machine)
        game.run(10)
        assert (second.mode, game.started) == ("idle", ["step"])
        first.remove()
        game.run(10)
        assert game.started == ["step"] * 2
