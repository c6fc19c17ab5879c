"""A PDDL domain drives an NPC, with Fast Downward as its planner. Needs the extra `fast-downward`."""

from pathlib import Path

from retinue import Facts, Machine, Mode, Outcome, Phase, open_runtime, predict
from retinue.pddl import Engine, read_pddl

house = read_pddl(Path(__file__).with_name("house") / "domain.pddl", Path(__file__).with_name("house") / "problem.pddl")
actions = {action.name: action for action in house.actions}
planner = Engine("fast-downward-opt", house.actions, facts=house.facts.values(), seconds=30)
porter = Machine(Mode("fetch", goal=house.goal, planner=planner))

if __name__ == "__main__":
    with open_runtime(lockstep=True, strict=True) as ai:
        npc = ai.spawn("porter", porter)
        while npc.phase is not Phase.SATISFIED:
            for command in ai.tick():
                print(command)
                # This game does just what the domain says that an action does.
                npc.observe(predict(actions[command.name].rules(command.args).effects, Facts(npc.facts)))
                ai.report(command, Outcome.SUCCEEDED)
