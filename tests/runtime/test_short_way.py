"""A newcomer can follow a receipt to the next command, as docs/architecture.md does."""

import sys
from pathlib import Path

import pytest

import retinue
from retinue import Action, Fact, Machine, Mode, On, Outcome, open_runtime, read_log, replay
from retinue.journal.reader import Reader
from retinue.planners import Goap


async def test_it_takes_at_most_100_calls():
    wood, fire, package, calls = Fact("wood", False), Fact("fire", False), str(Path(retinue.__file__).parent), []
    actions = [Action("chop", effects=[wood.set(True)]), Action("light", requires=[wood], effects=[fire.set(True)])]

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(package):
            calls.append(frame.f_code.co_filename)

    async with open_runtime(workers="inline") as ai:
        npc = ai.spawn("ada", Machine(Mode("camp", goal=[fire], planner=Goap(actions))))
        [chop] = await ai.tick()
        npc.observe(wood=True)
        sys.setprofile(note)
        try:
            ai.report(chop, Outcome.SUCCEEDED)
            [light] = await ai.tick()
        finally:
            sys.setprofile(None)
    assert light.name == "light"
    assert 0 < len(calls) <= 100


@pytest.mark.parametrize(("note", "stored"), [("", 2), ("at last", 3)])
def test_a_receipt_is_stored_as_two_entries_and_the_log_tells_all_of_it(note, stored, tmp_path):
    wood = Fact("wood", False)
    machine = Machine(Mode("camp", do=[Action("chop", effects=[wood.set(True)]), Action("light")]))
    with open_runtime(file := tmp_path / "camp.db") as ai:
        npc = ai.spawn("ada", machine)
        [chop] = ai.tick()
        npc.observe(wood=True)
        ai.report(chop, Outcome.SUCCEEDED, note)
        [light] = ai.tick()
    with Reader.open(file) as reader:
        assert len([*reader.batches()][-1].records[0].entries) == stored
    closed, finished, issued, started = [*read_log(file)][-1].as_dict()["entries"]
    assert (closed["command"], closed["outcome"], closed["reason"]) == (chop.id, "succeeded", note)
    assert finished == {"kind": "finished", "text": "step 1 has had its effect", "mode": "camp", "index": 0}
    assert issued.keys() == {"kind", "text", "mode", "command", "sequence", "name", "args"}
    assert (issued["command"], started["command"], started["text"]) == (light.id, light.id, "expects only a receipt")
    assert replay(file, machine).difference is None


def test_events_for_which_no_mode_listens_are_logged_in_their_order_and_hide_no_other():
    machine = Machine(Mode("work", manual=True), Mode("idle", on=[On("bell", "work")]))
    with open_runtime() as ai:
        npc = ai.spawn("ada", machine)
        ai.tick()
        for events, mode in [(["rain", "wind"], "idle"), (["rain", "bell", "wind"], "work")]:
            for event in events:
                npc.send(event)
            ai.tick()
            heard = [entry.event.name for entry in ai.decided[0].entries if entry.kind == "heard"]
            assert (heard, npc.mode) == (events, mode)
