"""Hex-war units in a game of your own. The game has the board and the rules; Retinue picks each unit's move.

Two raiders march on a town, whose guard comes out to meet whoever is within five hexes.
"""

from itertools import cycle

from retinue import Outcome, open_runtime
from retinue.agents.btl import Map, Terrain, Unit, build_unit, turn_facts

RAIDERS, TOWNSFOLK = 1, 2
TOWN = 23
field = Map(["....f.......", "..f..^^.....", ".......f...."], {".": Terrain(1), "f": Terrain(2), "^": Terrain(0)})
units = {
    "axes": Unit("axes", "North", RAIDERS, tile=0, hp=100, max_hp=100, attack=30, movement=3, behaviour=1),
    "bows": Unit("bows", "North", RAIDERS, tile=24, hp=60, max_hp=60, attack=20, movement=2, range=2),
    "guard": Unit("guard", "Town", TOWNSFOLK, TOWN, hp=120, max_hp=120, attack=30, movement=2, behaviour=3, radius=5),
}


def board():
    return {unit.tile: unit for unit in units.values()}


def carry_out(command, npc):
    unit = units[npc.id]
    if command.name == "move":
        units[unit.name] = unit._replace(tile=command.args[0])
        npc.observe(tile=command.args[0])
        print(f"{unit.name}: to {field.grid.xy(command.args[0])}")
    elif command.name == "attack":
        target = board()[command.args[0]]
        units[target.name] = target._replace(hp=target.hp - unit.attack)
        npc.observe(has_fired=True)
        print(f"{unit.name}: hits {target.name}")
        if target.hp <= unit.attack:
            del units[target.name]
    elif command.name == "end_turn":
        npc.observe(my_turn=False)


def play_turn(ai, npc):
    npc.observe(turn_facts(units[npc.id], field.grid, board()))
    while True:
        for command in ai.tick(only=npc):
            carry_out(command, npc)
            ai.report(command, Outcome.SUCCEEDED)
            if command.name == "end_turn":
                return


def winner():
    raiders = [unit for unit in units.values() if unit.alliance == RAIDERS]
    if not raiders:
        return "the town holds"
    return "the raiders take the town" if any(unit.tile == TOWN for unit in raiders) else None


if __name__ == "__main__":
    with open_runtime(turn_based=True, workers="inline") as ai:
        machine = build_unit()
        npcs = [ai.spawn(name, machine) for name in units]
        ai.share(map=ai.register(field.data), cities={TOWN: TOWNSFOLK})
        for npc in cycle(npcs):
            if winner():
                break
            if npc.id in units:
                play_turn(ai, npc)
        print(winner())
