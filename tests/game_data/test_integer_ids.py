"""Integers as the ids of NPCs."""

import json
from random import Random

import numpy as np
import pytest

from retinue import Action, Event, Ledger, Machine, Mode, On, Resource, Step, UsageError, open_runtime, read_log, replay
from retinue.inspector import why, write_report
from retinue.planners import Plan
from tests.inspector.kit import recorded
from tests.kit import python

roller = Machine(Mode("roll", do=lambda ctx: [Step("roll", (ctx.npc, ctx.random.random()))]))


def test_an_integer_and_its_digits_are_two_npcs_with_streams_of_their_own():
    class Dice:
        def plan(self, query):
            return Plan((Step("roll", (query.seed,)),), 1)

    for machine in (roller, Machine(Mode("roll", tasks=["roll"], planner=Dice()))):
        with open_runtime(workers="inline", lockstep=True, seed=3) as ai:
            for npc in (7, "7", np.int64(0)):
                ai.spawn(npc, machine)
            commands = ai.tick() + ai.tick()
            assert [(type(c.npc), c.npc) for c in commands] == [(int, 7), (str, "7"), (int, 0)]
            assert len({command.args[-1] for command in commands}) == 3
            assert ai.npcs[np.int32(7)].why().startswith("7, at tick")


def test_a_string_keeps_the_stream_that_it_was_released_with():
    with open_runtime(workers="inline", seed=3) as ai:
        ai.spawn("7", Machine(Mode("roll", on_enter=lambda ctx: Step("roll", (ctx.npc, ctx.random.random())))))
        assert ai.tick()[0].args == ("7", Random("3/7/0/1").random())


@pytest.mark.parametrize("bad", [True, 1.0, None, (1, 2), "", 2**70, object()])
def test_other_ids_are_refused(bad):
    with open_runtime(workers="inline") as ai, pytest.raises(UsageError, match="an NPC's id"):
        ai.spawn(bad, roller)


def test_npc_0_sends_and_receives():
    answer = On("hail", do=lambda ctx: Step("greet", (ctx.event.sender,)))
    machine = Machine(Mode("idle", on=[On("call", do=lambda ctx: Event("hail", to=ctx.event.data)), answer]))
    with open_runtime(workers="inline", strict=True) as ai:
        zero, other = ai.spawn(0, machine), ai.spawn("0", machine)
        zero.send("call", "0")
        other.send("call", np.int8(0))
        assert [(c.npc, c.args) for c in ai.tick() + ai.tick()] == [(0, ("0",)), ("0", (0,))]
        assert "from 0" in " ".join(str(entry) for d in ai.decisions("0") for entry in d.entries)


def test_why_names_the_integer_that_holds_a_place():
    sleeper = Machine(Mode("sleep", do=[Action("lie", claims=[Resource("bed")])]))
    with open_runtime(workers="inline") as ai:
        ai.spawn(1, sleeper), ai.spawn(2, sleeper)
        ai.tick(), ai.tick()
        assert "held by 1" in ai.npcs[2].why()


def test_they_come_back_from_a_journal_a_save_and_a_ledger(tmp_path):
    file = tmp_path / "ai.db"
    with open_runtime(file, workers="inline") as ai:
        ai.spawn(0, roller), ai.spawn("0", roller)
        ledger = Ledger(ai.report)
        assert len(ledger.admit(ai.tick())) == 2
        save, lines = ai.save(), ledger.save()
    for start in ({"save": save}, {"journal": file, "resume": True}):
        with open_runtime(workers="inline", **start) as ai:
            assert ai.dormant == (0, "0")
            with pytest.raises(UsageError, match="no NPC 5"):
                ai.remove(5)
            ai.spawn(0, roller)
            again = ai.tick()
            assert [(c.npc, c.redelivered) for c in again] == [(0, True)]
            assert Ledger(ai.report, lines).admit(again) == []
    assert {decision.npc for decision in read_log(file, 0)} == {0}
    assert replay(file, {0: roller, "0": roller}).difference is None
    assert why(file, 0).startswith("0, at tick")
    write_report(file, tmp_path / "page.html", npcs=[0])
    assert recorded(tmp_path / "page.html")["roster"] == ["0", '"0"']


def test_the_command_line_takes_digits_for_the_npc_that_is_there(tmp_path):
    with open_runtime(tmp_path / "ai.db", workers="inline") as ai:
        for npc in (7, "7", "8"):
            ai.spawn(npc, roller)
        ai.tick()
    for word, npc in (("7", 7), ('"7"', "7"), ("8", "8")):
        done = python("-m", "retinue", "log", "ai.db", "--npc", word, "--json", cwd=tmp_path)
        assert [json.loads(line)["npc"] for line in done.stdout.splitlines()] == [npc]
    assert "roll(7, " in python("-m", "retinue", "why", "ai.db", "7", cwd=tmp_path).stdout
