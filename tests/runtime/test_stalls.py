"""A command that is never reported, or a `repeat` that gets nowhere, is named. Nothing else changes."""

import pytest

from retinue import Action, Check, Do, Fact, Machine, Mode, Outcome, Settings, Tree, open_runtime, replay
from retinue.inspector import why, write_report
from tests.inspector.kit import recorded

dead, hp, arrows, at = Fact("dead", False), Fact("hp", 1000), Fact("arrows", 1000), Fact("at", (0, 0))
FACTS = [dead, hp, arrows, at]


def doing(name, **rules):
    return Machine(Mode("work", do=[Action(name, **rules)]), facts=FACTS)


PORTER, ARCHER = doing("lift"), doing("shoot", effects=[dead.set(True)], repeat=True)


def opened(journal=None, stall_ticks=40, **options):
    return open_runtime(journal, workers="inline", strict=True, settings=Settings(stall_ticks=stall_ticks), **options)


def play(ai, ticks, each_tick=lambda now: None):
    """The game reports all but `lift`."""
    given = []
    for _ in range(ticks):
        each_tick(ai.now)
        for command in ai.tick():
            given.append((ai.now, command))
            if command.name != "lift":
                ai.report(command, Outcome.SUCCEEDED)
    return given


def test_a_stall_is_named_in_the_log_in_why_and_among_the_findings(tmp_path, caplog):
    said = {
        "porter": "the game has not reported on lift for 40 ticks or more",
        "archer": "shoot has repeated for 40 ticks or more, and has come no nearer to its effects",
    }
    with opened(file := tmp_path / "a.db") as ai:
        npcs = [ai.spawn("porter", PORTER), ai.spawn("archer", ARCHER)]
        play(ai, 40)
        assert not caplog.records
        play(ai, 20)
        assert {record.npc: record.text.partition(". If")[0] for record in caplog.records} == said
        for npc in npcs:
            assert f"It has stalled: {said[npc.id]}." in npc.why()
            assert why(file, npc.id) == npc.why()
    write_report(file, tmp_path / "a.html")
    findings = recorded(tmp_path / "a.html")["overview"]["findings"]
    assert {finding["npc"]: finding["text"] for finding in findings["stuck"]["worst"]} == said
    assert replay(file, {"porter": PORTER, "archer": ARCHER}.get).difference is None


def test_a_crowd_with_one_fault_has_one_warning_and_each_can_say_why(caplog):
    with opened() as ai:
        npcs = [ai.spawn(number, PORTER) for number in range(1000)]
        play(ai, 200)
        assert (len(caplog.records), all("It has stalled" in npc.why() for npc in npcs)) == (1, True)


def test_it_changes_no_decision():
    def game(stall_ticks):
        with opened(stall_ticks=stall_ticks) as ai:
            ai.spawn("porter", PORTER)
            archer = ai.spawn("archer", ARCHER)
            return play(ai, 100, lambda now: archer.observe(dead=now > 90)), list(ai.decisions())

    assert game(5) == game(10**9)


@pytest.mark.parametrize("rules", [{"time_limit": 500}, {"open_ended": True}])
def test_a_step_that_may_take_long_raises_no_alarm(rules, caplog):
    with opened() as ai:
        ai.spawn("porter", doing("lift", **rules))
        ai.spawn("archer", doing("shoot", effects=[dead.set(True)], repeat=True, **rules))
        play(ai, 200)
        assert not caplog.records
        assert not any("stalled" in npc.why() for npc in ai.npcs.values())


@pytest.mark.parametrize(
    ("rules", "facts_at", "stalls"),
    [
        ({"effects": [hp.set(0)]}, lambda now: {hp: 1000 - now // 25}, False),
        ({"effects": [hp.set(0)]}, lambda now: {hp: 1000 - now % 7}, True),
        ({"effects": [hp.set(0)]}, lambda now: {hp: 1000 + now}, True),
        ({"effects": [dead.set(True)]}, lambda now: {hp: 1000 - now}, True),
        ({"effects": [dead.set(True), hp.add(-1)]}, lambda now: {hp: 1000 - now}, False),
        ({"effects": [dead.set(True)], "expects": [hp.add(-1)]}, lambda now: {hp: 1000 - now}, False),
        ({"verify": [hp >= 5000]}, lambda now: {hp: 1000 + now}, False),
        ({"verify": [hp < arrows / 9]}, lambda now: {hp: 1000 - now}, False),
        ({"verify": [dead | (hp <= 0)]}, lambda now: {hp: 1000 + now}, True),
        ({"verify": [Check("down", lambda facts: facts[hp] < 0)]}, lambda now: {hp: 1000 - now}, False),
        ({"verify": [Check("down", lambda facts: facts[hp] < 0)]}, lambda now: {arrows: now}, True),
        ({"effects": [at.set((999, 0))]}, lambda now: {at: (now, 0)}, False),
    ],
)
def test_a_repeat_stalls_unless_it_comes_nearer_to_its_end(rules, facts_at, stalls, caplog):
    with opened() as ai:
        npc = ai.spawn("archer", doing("shoot", repeat=True, **rules))
        play(ai, 200, lambda now: npc.observe(facts_at(now)))
        assert (bool(caplog.records), "It has stalled" in npc.why()) == (stalls, stalls)


def test_a_stall_lasts_over_a_save_and_ends_with_a_report_or_with_progress():
    machines = {
        "porter": doing("lift", verify=[dead], repeat=True),
        "archer": doing("hit", verify=[hp <= 0], repeat=True),
    }
    with opened() as ai:
        for name, machine in machines.items():
            ai.spawn(name, machine)
        lift = play(ai, 60)[0][1]
        save = ai.save()
    with opened(save=save) as ai:
        porter, archer = (ai.spawn(name, machine) for name, machine in machines.items())
        play(ai, 12)
        assert ("stalled" in porter.why(), "stalled" in archer.why()) == (True, True)
        ai.report(lift, Outcome.SUCCEEDED)
        archer.observe(hp=999)
        play(ai, 1)
        assert "has not reported" not in porter.why()
        play(ai, 5)
        assert "stalled" not in archer.why()


def test_in_turns_it_counts_a_hundred_of_the_npcs_own(caplog):
    with open_runtime(workers="inline", turn_based=True) as ai:
        porter, bat = ai.spawn("porter", PORTER), ai.spawn("bat", Machine(Mode("idle")))
        for turn in range(120):
            assert turn > 100 or not caplog.records
            for npc in (porter, bat, bat, bat):
                ai.tick(only=npc)
        assert "has not reported on lift for 100 ticks" in caplog.text


@pytest.mark.parametrize("open_ended", [False, True])
def test_a_leaf_of_the_games_own_tree_stalls_as_a_step_does(open_ended, caplog):
    porter = Machine(Mode("work", do=Tree(lambda _: Do(Action("lift", open_ended=open_ended)))))
    with opened() as ai:
        ai.spawn("porter", porter)
        [(_, lift)] = play(ai, 10)
        save = ai.save()
    with opened(save=save) as ai:
        npc = ai.spawn("porter", porter)
        play(ai, 60)
        said = "It has stalled: the game has not reported on lift for 40 ticks or more."
        assert (len(caplog.records), said in npc.why()) == ((0, False) if open_ended else (1, True))
        ai.report(lift, Outcome.SUCCEEDED)
        ai.tick()
        assert "stalled" not in npc.why()
