"""A newcomer can follow a receipt to the next command, as docs/architecture.md does."""

import sys
from pathlib import Path

import retinue
from retinue import Action, Fact, Machine, Mode, Outcome, open_runtime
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
