"""An HTN plan of format 2 keeps its notes, so it is explained and repaired from where it had got to.

The release that wrote format 2 made the journal, by running this file. It is never made again.
"""

import shutil
from pathlib import Path

import pytest

from retinue import Fact, Machine, Mode, Outcome, open_runtime
from retinue.inspector import why
from retinue.planners import Htn, Plan, tasks_of

JOURNAL = Path(__file__).with_name("formats") / "2" / "htn.db"
OWN_NOTES = ("[0]", ("my", "own"), (1, 2))


def walk(state, to):
    state.places["me"] = to
    return state


def pay(state):
    state.kit["purse"]["coins"] -= 3
    state.kit["purse"]["receipt"] = True
    return state


def ask_for(state, ware):
    return state


def shopping(state):
    if state.sunny and "receipt" not in state.kit["purse"] and state.kit["purse"]["coins"] == 4:
        return [("walk", "shop"), ("pay",), ("ask_for", state.wish), ("walk", state.places["me"])]
    return None


class OwnPlanner:
    def plan(self, query):
        return Plan(shopper.solve({}, [("ask_for", "alms")]).steps, decomposition=OWN_NOTES)


FACTS = [Fact("places", {"me": "home"}, owned=True), Fact("kit", {"purse": {"coins": 4}}, owned=True)]
FACTS += [Fact("sunny", True), Fact("wish", "rope"), Fact("fear", 0, grain=10)]
METHODS = {"errand": [lambda state: state.fear > 50 and [("walk", "cellar")], shopping]}
shopper = Htn.of([walk, pay, ask_for], METHODS, facts=FACTS)
MACHINES = {
    "ada": Machine(Mode("shop", tasks=[("errand",)], planner=shopper)),
    "bo": Machine(Mode("beg", tasks=[("anything",)], planner=OwnPlanner())),
}


def play(ai, failing=None):
    """The steps that are given from here on, each of which succeeds but for one."""
    given = []
    for _ in range(12):
        for command in [command for command in ai.tick() if command.npc == "ada"]:
            given += [] if command.cancel else [str(command)]
            fails = given == [failing]
            ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.FAILED if fails else Outcome.SUCCEEDED)
    return given


@pytest.fixture
def reopened(tmp_path):
    with open_runtime(shutil.copy(JOURNAL, tmp_path), resume=True, workers="inline", strict=True) as ai:
        for name, machine in MACHINES.items():
            ai.spawn(name, machine)
        yield ai


def test_its_tasks_are_shown(reopened, tmp_path):
    kinds = [(task.name, task.kind) for task in tasks_of(reopened.npcs["ada"].plan)]
    assert kinds == [("errand", "task"), ("walk", "done"), ("pay", "done"), ("ask_for", "step"), ("walk", "step")]
    assert "errand by shopping" in why(shutil.copy(JOURNAL, tmp_path / "other.db"), "ada")


def test_a_failed_step_is_tried_again_and_nothing_else(reopened):
    asking = "ada: ask_for('rope')"
    assert play(reopened, failing=asking) == [asking, asking, "ada: walk('home')"]


def test_its_method_is_still_shown_the_facts_on_which_it_was_chosen(reopened):
    reopened.npcs["ada"].observe(wish="nails")
    assert play(reopened)[-2:] == ["ada: ask_for('nails')", "ada: walk('home')"]
    assert reopened.npcs["ada"].facts["kit"]["purse"]["coins"] == 1


def test_another_planners_notes_stay_as_they_were(reopened):
    assert reopened.npcs["bo"].plan.decomposition == OWN_NOTES


def make():
    with open_runtime(JOURNAL, workers="inline", strict=True) as ai:
        ada, _ = (ai.spawn(name, machine) for name, machine in MACHINES.items())
        ada.observe(fear=3)
        for _ in range(6):
            for command in ai.tick():
                if command.name != "ask_for":
                    ai.report(command, Outcome.SUCCEEDED)
        ada.observe(sunny=False)
        for _ in range(4):
            ai.tick()


if __name__ == "__main__":
    make()
