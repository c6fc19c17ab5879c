"""A fact that changes in every tick neither stops an NPC nor gives it a stale argument."""

import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Param, Step, open_runtime, replay
from retinue.planners import Goap, Htn, OutOfBudget, Plan

door, doors, out = Fact("door", 0), Fact("doors", (0,)), Fact("out", False)


class ToTheDoor:
    facts = [door]

    def __init__(self, expansions=1):
        self.expansions = expansions

    def plan(self, query):
        return (
            Plan([Step("go", (query.facts[door],))]) if query.budget >= self.expansions else OutOfBudget(query.budget)
        )


def go(state, to):
    return state


def leaving(kind):
    if kind == "goap":
        return {"goal": [out], "planner": Goap([Action("go", params=[Param("to", doors)], effects=[out.set(True)])])}
    htn = Htn.of([go], {"leave": [lambda state: [("go", state.door)]]}, facts=[door])
    return {"tasks": [("leave",)], "loop": True, "planner": htn if kind == "htn" else ToTheDoor(kind)}


def commands_given(machine, journal=None):
    given = []
    with open_runtime(journal, lockstep=True, workers="thread", strict=True) as ai:
        npc = ai.spawn("a", machine)
        for tick in range(1, 13):
            npc.observe(door=tick, doors=[tick])
            for command in ai.tick():
                given.append((tick, *command.args))
                ai.report(command, Outcome.SUCCEEDED)
    return given


@pytest.mark.parametrize("kind", ["goap", "htn", 200])
def test_with_a_small_search_it_acts_on_the_present_value(kind, tmp_path):
    machine = Machine(Mode("leave", **leaving(kind)), facts=[door, doors])
    given = commands_given(machine, tmp_path / "a.db")
    assert given[0] == (2, 2)
    assert all(tick == argument for tick, argument in given)
    assert replay(tmp_path / "a.db", machine).difference is None


def test_with_a_large_search_it_does_not_act_and_one_warning_names_the_fact(caplog):
    assert commands_given(Machine(Mode("leave", **leaving(201)), facts=[doors])) == []
    [warning] = caplog.messages
    assert "door has changed each time" in warning
