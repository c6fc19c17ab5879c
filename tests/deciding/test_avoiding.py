"""A failure is remembered against what failed, and the NPC goes on to the next target."""

import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Param, Settings, Step, Things, distance, open_runtime, replay
from retinue.planners import Goap, Htn

apples, here, hunger = Things("apples", at=(0.0, 0.0)), Fact("here", (0.0, 0.0)), Fact("hunger", 0.0)
nearest = apples.nearest(here)
apple = Param("apple", among=apples, nearest=here)
pick = Action("pick", params=[apple], claims=[apple], cost=distance(here, apple.at))
FACTS = [apples, here, hunger]


def htn():
    def pick(state, apple):
        return state

    def gather(state):
        return None if state[nearest] is None or state.hunger < 0 else [("pick", state[nearest])]

    return Htn.of([pick], {"gather": [gather]}, facts=FACTS)


WORK = {
    "goap": lambda: {"goal": [pick], "planner": Goap([pick], facts=FACTS)},
    "htn": lambda: {"tasks": [("gather",)], "planner": htn()},
    "steps": lambda: {"do": [pick(nearest)]},
    "hook": lambda: {"do": lambda ctx: [Step("pick", (found.id,))] if (found := ctx.facts[nearest]) else []},
}
in_each_way = pytest.mark.parametrize("work", WORK)


def gatherer(work):
    return Machine(Mode("gather", loop=True, **WORK[work]()), Mode("idle", safe=True), facts=FACTS)


def opened(journal=None, **options):
    return open_runtime(journal, workers="inline", lockstep=True, plan_delay=0, strict=True, **options)


def plant(ai, count):
    ai.put_many(apples, {n: {"at": (1.0 + n, 0.0)} for n in range(count)})


def tries(ai, ticks, walled, takes=1):
    """The tick and the apple of each command. Apples grow again at once."""
    given, running = [], None
    for _ in range(ticks):
        ai.npcs["ada"].observe(hunger=ai.now / 100)
        for running in ai.tick():
            assert not running.cancel
            given.append((ai.now, *running.args))
        if running and ai.now + 1 == given[-1][0] + takes:
            ai.report(running, Outcome.FAILED if running.args[0] in walled else Outcome.SUCCEEDED)
    return given


def ticks_at(thing, given):
    return [tick for tick, target in given if target == thing]


@in_each_way
def test_a_failed_target_is_avoided_through_successes_for_a_cooldown_that_doubles_up_to_its_cap(work):
    with opened(settings=Settings(cooldown=10, max_cooldown=40)) as ai:
        ai.spawn("ada", gatherer(work))
        plant(ai, 2)
        given = tries(ai, 130, walled={0})
    assert ticks_at(0, given) == [1, 12, 33, 74, 115]
    assert len(ticks_at(1, given)) == 125


@in_each_way
def test_a_save_keeps_what_is_avoided_and_why_says_until_when(work, tmp_path):
    machine, line = gatherer(work), "Where there is another way, it avoids pick(0) until tick 62."
    with opened(tmp_path / "a.db") as ai:
        ai.spawn("ada", machine)
        plant(ai, 2)
        tries(ai, 5, walled={0})
    with opened(tmp_path / "a.db", resume=True) as ai:
        npc = ai.spawn("ada", machine)
        assert line in npc.why()
        assert ticks_at(0, tries(ai, 60, walled={0})) == [62]
        assert "pick(0) until tick 183." in npc.why()
    assert replay(tmp_path / "a.db", machine).difference is None


@in_each_way
def test_a_target_that_works_after_its_cooldown_is_forgiven(work):
    with opened() as ai:
        npc = ai.spawn("ada", gatherer(work))
        plant(ai, 2)
        tries(ai, 5, walled={0})
        assert ticks_at(0, tries(ai, 60, walled=())) == [62, 63, 64, 65]
        assert "avoids" not in npc.why()
        assert ticks_at(0, tries(ai, 70, walled={0})) == [66, 127]


@in_each_way
def test_retries_after_a_cooldown_do_not_give_the_mode_up(work):
    with opened() as ai:
        ai.spawn("ada", gatherer(work))
        plant(ai, 6)
        given = tries(ai, 80, walled=range(5))
    assert [tick for tick, _ in given] == list(range(1, 81))
    assert [len(ticks_at(thing, given)) for thing in range(5)] == [2] * 5


@in_each_way
def test_with_no_other_way_it_tries_again_at_once_and_then_once_after_each_cooldown(work):
    with opened() as ai:
        ai.spawn("ada", gatherer(work))
        plant(ai, 1)
        assert ticks_at(0, tries(ai, 200, walled={0})) == [1, 2, 3, 64, 185]


@in_each_way
@pytest.mark.parametrize("takes", [1, 30])
def test_it_gets_past_forty_walled_apples_however_long_each_takes_to_fail(work, takes):
    with opened() as ai:
        ai.spawn("ada", gatherer(work))
        plant(ai, 41)
        given = tries(ai, 40 * takes + 125, walled=range(40), takes=takes)
    assert [thing for _, thing in given[:41]] == list(range(41))


@in_each_way
def test_a_cooldown_that_ends_on_the_way_to_another_target_does_not_turn_it_back(work):
    with opened() as ai:
        npc = ai.spawn("ada", gatherer(work))
        ai.put_many(apples, {"walled": {"at": (1.0, 0.0)}, "far": {"at": (100.0, 0.0)}})
        ai.report(*ai.tick(), Outcome.FAILED)
        assert [command.args for command in ai.tick()] == [("far",)]
        for tick in range(150):
            npc.observe(here=(tick / 10, 0.0), hunger=tick)
            assert not ai.tick()


def test_a_failure_is_not_held_against_a_thing_for_as_long_as_there_is_nothing_to_do():
    with opened() as ai:
        plant(ai, 1)
        ada = ai.spawn("ada", gatherer("goap"))
        ai.report(ai.tick()[0], Outcome.FAILED)
        ai.drop(apples, 0)
        for _ in range(200):
            assert not ai.tick()
        assert "avoids" not in ada.why()
        plant(ai, 2)
        assert [str(command) for command in ai.tick()] == ["ada: pick(0)"]


def test_two_who_fail_at_one_claimed_thing_give_it_up_and_do_not_pass_it_to_and_fro():
    noises = Things("noises", at=(0.0, 0.0))
    noise = Param("noise", among=noises)
    check = Action("check", params=[noise], claims=[noise])
    look = Mode("look", goal=[check], loop=True, planner=Goap([check]))
    guard, tries = Machine(look, Mode("idle", safe=True)), 0
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(noises, "walled in")
        ai.spawn("ada", guard), ai.spawn("bo", guard)
        for _ in range(1000):
            for command in ai.tick():
                tries += command.npc == "ada"
                ai.report(command, Outcome.FAILED)
    assert 3 < tries < 50
