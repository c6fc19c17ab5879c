"""Lots among modes and among an HTN's methods."""

from collections import Counter
from itertools import pairwise

import pytest

from retinue import (
    CHOOSE,
    Action,
    After,
    DefinitionError,
    Fact,
    Lot,
    Machine,
    Mode,
    Outcome,
    Param,
    Step,
    Things,
    distance,
    open_runtime,
)
from retinue.planners import Goap, Htn

fear, rainy = Fact("fear", 0.0), Fact("rainy", False)
SCORES = {"read": 6, "stroll": 3, "nap": 1, "sulk": 0.5}


def pastimes(pick, **options):
    modes = [Mode(name, score=score, do=[Step(name)], **options) for name, score in SCORES.items()]
    return Machine(Mode("flee", score=fear, do=[Step("flee")]), *modes, pick=pick)


def play(ai, ticks):
    """Each step takes two ticks."""
    done = []
    for _ in range(ticks):
        commands = ai.tick()
        assert not ai.tick()
        for command in commands:
            ai.report(command, Outcome.SUCCEEDED)
        done += [command.name for command in commands]
    return done


def pass_time(state, how):
    return state


def read(state):
    return [("pass_time", "read"), ("pass_time", "doze")]


def stroll(state):
    return not state.rainy and [("pass_time", "stroll"), ("pass_time", "return")]


def nap(state):
    return [("pass_time", "nap"), ("pass_time", "wake")]


def relaxing(weights, **options):
    planner = Htn.of([pass_time], {"relax": [read, stroll, nap]}, facts=[rainy], weights=weights, **options)
    return Machine(Mode("relax", tasks=[("relax",)], planner=planner, loop=True))


def test_like_npcs_spread_over_the_best_few_modes_and_stay_there():
    with open_runtime(workers="inline", strict=True) as ai:
        machine = pastimes(3)
        npcs = [ai.spawn(n, machine) for n in range(400)]
        counts = Counter(command.name for _ in range(4) for command in ai.tick())
        assert counts == pytest.approx({"read": 240, "stroll": 120, "nap": 40}, abs=25)
        assert "it was drawn by lot, with a score of 1" in next(npc for npc in npcs if npc.mode == "nap").why()


def test_a_rival_must_outbid_the_best_of_the_draw_and_then_wins_outright():
    with open_runtime(workers="inline", strict=True) as ai:
        machine = pastimes(3)
        npcs = [ai.spawn(n, machine) for n in range(30)]
        for level, fleeing in ((0, 0), (8.9, 0), (9.1, 30)):
            ai.observe(fear, range(30), [level] * 30)
            ai.tick()
            assert sum(npc.mode == "flee" for npc in npcs) == fleeing


@pytest.mark.parametrize(
    ("pick", "loop", "repeats"), [(3, True, True), (Lot(3, repeat=False), True, False), (3, False, False)]
)
def test_it_draws_again_whenever_it_is_done(pick, loop, repeats):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("ada", pastimes(pick, loop=loop))
        done = play(ai, 60)
    assert len(done) == 60
    assert {"read", "stroll", "nap"} <= set(done)
    assert any(one == other for one, other in pairwise(done)) == repeats


def test_a_loop_whose_score_has_gone_ends():
    modes = [Mode(name, score=fear, do=[Step(name)], loop=True) for name in ("shake", "pace")]
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", Machine(Mode("fret", children=modes, pick=2), Mode("idle", safe=True)), fear=1)
        assert len(play(ai, 5)) == 5
        npc.observe(fear=0)
        assert (play(ai, 5), npc.mode) == ([], "idle")


def test_modes_with_no_work_are_drawn_when_one_is_left():
    modes = [Mode(name, score=score, on=[After(3, CHOOSE)]) for name, score in SCORES.items()]
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", Machine(*modes, pick=Lot(4, repeat=False)))
        seen = [(ai.tick(), npc.mode)[1] for _ in range(60)]
    assert [at for at in range(1, 60) if seen[at] != seen[at - 1]] == list(range(3, 60, 3))


def test_like_npcs_spread_over_methods_and_keep_them_when_they_think_again():
    with open_runtime(workers="inline", strict=True) as ai:
        machine = relaxing({read: 6, stroll: 3, nap: fear + 1})
        npcs = [ai.spawn(n, machine, rainy=True) for n in range(300)]
        counts = Counter(command.args[0] for command in ai.tick())
        assert counts == pytest.approx({"read": 257, "nap": 43}, abs=20)
        for npc in npcs:
            npc.observe(rainy=False, fear=99)
        assert not ai.tick() + ai.tick()


def test_a_method_is_not_repeated_even_if_the_first_drawn_does_not_apply():
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("ada", relaxing({read: 6, stroll: 30, nap: 1}, pick=Lot(2, repeat=False)), rainy=True)
        done = []
        for _ in range(40):
            for command in ai.tick():
                done += command.args
                ai.report(command, Outcome.SUCCEEDED)
    assert len(done) == 40
    assert all(one != other for one, other in pairwise(done[::2]))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: relaxing({read: 0, nap: 0.0}), "are all 0"),
        (lambda: relaxing({read: -1}), "weight of read is a number, 0 or more"),
        (lambda: relaxing({pass_time: 1}), "no task's method"),
        (lambda: relaxing({}, pick=2), "pick= needs it"),
        (lambda: Machine(Mode("a", score=0), Mode("b", score=0), pick=2), "all 0"),
        (lambda: Mode("a", score=3, pick=2), "two rivals that have scores"),
        (lambda: Lot(1.5), "how many of the best"),
    ],
)
def test_a_mistake_is_refused(make, said):
    with pytest.raises(DefinitionError, match=said):
        make()


@pytest.mark.parametrize("was_empty", [False, True])
def test_a_mode_that_has_failed_at_all_it_could_draw_comes_back_for_a_new_or_restocked_thing(was_empty):
    troughs, here = Things("troughs", at=(0, 0), water=1), Fact("here", (0, 0))
    trough = Param("trough", among=troughs, best=troughs.water / (10 + distance(here, troughs.at)), pick=3)
    drink = Action("drink", params=[trough], claims=[trough])
    mule = Machine(Mode("live", goal=[drink], loop=True, planner=Goap([drink])), Mode("stand", safe=True))
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(troughs, {"walled in": {"at": (1, 0)}} | ({"open": {"water": 0}} if was_empty else {}))
        npc = ai.spawn("mule", mule)
        for _ in range(30):
            for command in ai.tick():
                ai.report(command, Outcome.FAILED)
        assert npc.mode == "stand"
        ai.put(troughs, "open", at=(2, 0))
        assert [command.args for _ in range(2) for command in ai.tick()] == [("open",)]
