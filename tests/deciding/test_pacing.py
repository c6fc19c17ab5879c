"""Cooldowns, a least time in a mode, and conditions with two thresholds."""

from itertools import pairwise

import pytest

from retinue import (
    DONE,
    GAVE_UP,
    Action,
    After,
    Cooldown,
    DefinitionError,
    Fact,
    Machine,
    Mode,
    On,
    Outcome,
    Step,
    Wait,
    latch,
    open_runtime,
    replay,
)
from retinue.planners import Goap, Htn
from retinue.testing import ScriptedGame

hits, alarm, fear = Fact("hits", 0, owned=True), Fact("alarm", False), Fact("fear", 0)
energy = Fact("energy", 100.0, range=(0, 100))
IDLE = Mode("idle", safe=True)


def play(ai, ticks):
    """The tick, the NPC and the name of each command. It succeeds in the next tick."""
    given = []
    for _ in range(ticks):
        for command in ai.tick():
            given.append((ai.now, command.npc, command.name))
            ai.report(command, Outcome.SUCCEEDED)
    return given


def ticks_of(name, given):
    return [tick for tick, _, what in given if what == name]


def blast(state):
    return state


def poke(state):
    return state


def fighter(how, cooldown):
    strong = Action("blast", effects=[hits.add(1)], cooldown=cooldown)
    weak = Action("poke", effects=[hits.add(1)], cost=5)
    if how == "do":
        return Machine(Mode("fight", do=[strong], loop=True), IDLE)
    if how == "htn":
        methods = {"hit": [lambda _: [("blast",)], lambda _: [("poke",)]]}
        planner = Htn.of([blast, poke], methods, actions=[strong, weak])
        return Machine(Mode("fight", tasks=[("hit",)], planner=planner, loop=True))
    gloat = Action("gloat", requires=[hits > 0], effects=[hits.set(0)])
    return Machine(Mode("fight", goal=[gloat], planner=Goap([strong, weak, gloat]), loop=True))


@pytest.mark.parametrize("how", ["goap", "htn", "do"])
def test_planners_find_another_way_while_an_action_cools_down(how):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("ada", fighter(how, 9))
        given = play(ai, 35)
    assert ticks_of("blast", given) == [1, 11, 21, 31]
    assert len(given) == (4 if how == "do" else 35)


@pytest.mark.parametrize("how", ["goap", "htn", "do"])
def test_a_squad_shares_an_actions_cooldown(how):
    machine = fighter(how, Cooldown(9, shared="squad"))
    with open_runtime(workers="inline", strict=True) as ai:
        for name in ("red 1", "red 2", "red 3", "blue 1"):
            ai.spawn(name, machine, squad=name.split()[0])
        given = play(ai, 45)
    for squad in ("red", "blue"):
        ticks = ticks_of("blast", [each for each in given if each[1].startswith(squad)])
        assert len(ticks) >= 4
        assert all(10 <= later - tick <= 14 for tick, later in pairwise(ticks))


def test_a_mode_cools_down_when_it_is_done_and_through_a_save():
    machine = Machine(Mode("gossip", score=15, do=[Step("talk")], cooldown=20), IDLE)
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", machine)
        assert ticks_of("talk", play(ai, 10)) == [1]
        assert "Not gossip: its cooldown lasts until tick 22." in npc.why()
        save = ai.save()
    with open_runtime(save=save, workers="inline", strict=True) as ai:
        ai.spawn("ada", machine)
        assert ticks_of("talk", play(ai, 40)) == [22, 43]


def test_a_mode_cools_down_when_it_is_left():
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", Machine(Mode("look", when=[alarm], cooldown=5), IDLE))
        seen = [(npc.observe(alarm=tick != 3), ai.tick(), npc.mode[0])[2] for tick in range(1, 10)]
    assert "".join(seen) == "lliiiiill"


def test_one_of_a_squad_has_a_mode_at_a_time_and_then_another():
    machine = Machine(Mode("shout", do=[Step("shout")], cooldown=Cooldown(10, shared="squad")), IDLE)
    with open_runtime(workers="inline", strict=True) as ai:
        npcs = [ai.spawn(name, machine, squad="red") for name in ("ada", "bo")]
        assert [each[:2] for each in play(ai, 25)] == [(1, "ada"), (13, "bo"), (25, "ada")]
        play(ai, 3)
        assert "Not shout: it shares a cooldown with another NPC" in npcs[1].why()


def test_a_least_time_holds_against_its_condition_and_scores_but_not_against_priority():
    hide = Mode("hide", when=[energy < 50], score=1, at_least=6)
    machine = Machine(Mode("flee", when=[alarm]), hide, Mode("fight", score=fear), IDLE)
    with open_runtime(workers="inline", strict=True) as ai:
        ada, bo = (ai.spawn(name, machine, energy=10) for name in ("ada", "bo"))
        ai.tick()
        ada.observe(energy=99, fear=50)
        bo.observe(alarm=True)
        assert "It stays until tick 7 at least." in ada.why()
        assert [(ai.tick(), ada.mode)[1] for _ in range(6)] == ["hide"] * 5 + ["fight"]
        assert bo.mode == "flee"


def test_a_latch_starts_at_one_threshold_and_goes_on_to_the_other_through_an_interruption():
    tired = latch(energy < 30, until=energy >= 90)
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", Machine(Mode("flee", when=[alarm]), Mode("rest", when=[tired]), IDLE))
        story = [(50, 0, "idle"), (29, 0, "rest"), (60, 0, "rest"), (70, 1, "flee"), (89, 0, "rest"), (90, 0, "idle")]
        story += [(40, 0, "idle"), (10, 1, "flee"), (50, 0, "rest"), (95, 1, "flee"), (50, 0, "idle")]
        for level, is_alarmed, mode in story:
            npc.observe(energy=level, alarm=bool(is_alarmed))
            ai.tick()
            assert npc.mode == mode


def test_a_transition_does_not_enter_a_mode_that_is_cooling_down():
    machine = Machine(Mode("wave", do=[Step("wave")], cooldown=10), Mode("idle", safe=True, on=[After(4, "wave")]))
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("ada", machine)
        assert ticks_of("wave", play(ai, 25)) == [1, 12, 23]


def doing(name, **options):
    return Mode(name, do=[Step(name)], **options)


SCORING = Action("a", effects=[hits.set(1)])


@pytest.mark.parametrize(
    ("inside", "begins"),
    [
        ({"children": [doing("a", on=[On(DONE, "errand/b")]), doing("b")]}, [1, 13, 25]),
        ({"children": [doing("a", on=[After(3, "errand/b")]), doing("b")]}, [1, 15]),
        (
            {"children": [Mode("a", when=[hits == 0], do=[SCORING]), doing("b", on_exit=lambda _: hits.set(0))]},
            [1, 13, 25],
        ),
        ({"children": [doing("a"), doing("b")], "parallel": "all"}, [1, 12, 23]),
        ({"children": [doing("a"), doing("b")], "parallel": True}, [1, 12, 23]),
        ({"do": [Step("a"), Step("b")], "at_least": 14}, [1, 25]),
    ],
)
def test_a_mode_cools_down_when_the_whole_of_it_is_done(inside, begins):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("ada", Machine(Mode("errand", cooldown=10, **inside), IDLE))
        given = play(ai, 27)
    assert ticks_of("a", given) == begins
    assert len(ticks_of("b", given)) == len(begins)


def test_a_goal_that_holds_already_does_not_spend_the_cooldown():
    rest = Mode("rest", goal=[energy > 50], planner=Goap([Action("nap", expects=[energy.set(100)])]), cooldown=20)
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", Machine(rest, IDLE))
        play(ai, 5)
        assert "Not rest: its goal" in npc.why()
        npc.observe(energy=10)
        assert play(ai, 1) == [(6, "ada", "nap")]


@pytest.mark.parametrize("duration", [None, 1])
@pytest.mark.parametrize("is_safe", [False, True])
def test_a_step_that_is_cooling_down_is_no_failure(duration, is_safe, tmp_path):
    steps = [Step("aim"), Action("blast", cooldown=20, duration=duration)]
    fight = Mode("fight", do=steps, loop=True, safe=is_safe, on=[On(GAVE_UP, do=lambda _: Step("curse"))])
    machine = Machine(fight) if is_safe else Machine(fight, IDLE)
    with open_runtime(tmp_path / "journal", workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", machine)
        given = play(ai, 10)
        assert (
            "in tick 23, as blast is cooling down" if is_safe else "blast is cooling down until tick 23"
        ) in npc.why()
        assert "failure" not in npc.why()
        given += play(ai, 15)
    assert ticks_of("blast", given) == [2, 24]
    assert ticks_of("aim", given)[:3] == [1, 3, 23]
    assert not ticks_of("curse", given)
    assert replay(tmp_path / "journal", machine).difference is None


def test_steps_that_wait_for_a_shared_cooldown_take_turns():
    steps = [Wait(at_most=30), Action("blast", cooldown=Cooldown(9, shared="world"))]
    machine = Machine(Mode("fight", do=steps, loop=True), IDLE)
    with open_runtime(workers="inline", strict=True) as ai:
        for name in ("ada", "bo"):
            ai.spawn(name, machine)
        assert [who for _, who, _ in play(ai, 40)] == ["ada", "bo", "ada", "bo"]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Action("blast", cooldown=-1), "action 'blast': a cooldown is a whole number of ticks, 0 or more"),
        (lambda: Mode("a", cooldown=2.5), "mode 'a': a cooldown is a whole number"),
        (lambda: Mode("a", at_least=-3), "at_least is a whole number"),
        (lambda: Mode("a", safe=True, cooldown=3), "it has no cooldown"),
        (lambda: Cooldown(3, shared="team"), 'shared by the "squad" or the "world"'),
        (lambda: latch(energy < 30, until=energy < 90), "29 meets both"),
        (lambda: Fact("hunger", 120, range=(0, 100)), "range"),
    ],
)
def test_a_mistake_is_refused(make, said):
    with pytest.raises(DefinitionError, match=said):
        make()


def shared_blast(name="blast", **options):
    return Action(name, cooldown=Cooldown(9, shared="world"), **options)


@pytest.mark.parametrize("steps", [[shared_blast()], [Step("aim"), shared_blast(), shared_blast("stomp")]])
def test_steps_that_are_in_line_for_a_shared_cooldown_give_way_until_their_turn(steps, tmp_path):
    machine = Machine(Mode("fight", do=steps, loop=True), Mode("patrol", do=[Action("pace", open_ended=True)]))
    with open_runtime(tmp_path / "journal", workers="inline", strict=True) as ai:
        npcs, game = [ai.spawn(name, machine) for name in ("ada", "bo", "cy")], ScriptedGame(ai)
        for name in ("aim", "blast", "stomp"):
            game.script(name)
        game.run(8)
        assert [npc.mode for npc in npcs] == ["patrol"] * 3
        assert "Not fight: it shares the cooldown of blast, and is in line for blast_turn" in npcs[2].why()
        game.run(72)
    blasts = [command.npc for _, command in game.orders if command.name == "blast"]
    assert blasts[:6] == ["ada", "bo", "cy"] * 2
    assert len(game.cancelled) <= len(blasts)  # a patrol is broken off only for a turn
    assert replay(tmp_path / "journal", machine).difference is None


def test_steps_that_have_lost_their_place_in_line_for_a_shared_cooldown_take_another():
    machine = Machine(Mode("fight", do=[shared_blast()], loop=True), IDLE)
    with open_runtime(workers="inline", strict=True) as ai:
        *_, last = [ai.spawn(name, machine) for name in ("ada", "bo", "cy", "di")]
        for order in (last.suspend, last.resume):
            play(ai, 3)
            order()
        assert "di" in [who for _, who, _ in play(ai, 60)]


@pytest.mark.parametrize("how", ["a wait", "a long walk", "a dearer way", "htn"])
def test_a_planner_does_not_keep_a_shared_cooldown_by_planning_for_its_end(how, tmp_path):
    near = Fact("near", False, owned=True)
    strong = shared_blast(requires=[near] * (how == "a long walk"), effects=[hits.add(1), near.set(False)])
    gloat = Action("gloat", requires=[hits > 0], effects=[hits.set(0)])
    more = [Action("walk", duration=20, effects=[near.set(True)]) if how == "a long walk" else Wait(at_most=30)]
    more += [Action("poke", effects=[hits.add(1)], cost=5)] * (how == "a dearer way")
    work = {"goal": [gloat], "planner": Goap([strong, gloat, *more])}
    if how == "htn":
        methods = {"hit": [lambda _: [("wait",), ("blast",)]]}
        work = {"tasks": [("hit",)], "planner": Htn.of([blast], methods, actions=[strong, *more])}
    machine = Machine(Mode("fight", loop=True, **work), IDLE)
    with open_runtime(tmp_path / "journal", workers="inline", strict=True) as ai:
        for name in ("ada", "bo"):
            ai.spawn(name, machine)
        game = ScriptedGame(ai)
        for name in ("blast", "gloat", "poke", "walk"):
            game.script(name, takes=20 if name == "walk" else 1)
        game.run(140)
    assert [command.npc for _, command in game.orders if command.name == "blast"][:4] == ["ada", "bo", "ada", "bo"]
    assert replay(tmp_path / "journal", machine).difference is None
