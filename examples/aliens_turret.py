"""Aliens in a game of your own: a turret on an open field holds off three waves."""

import math

from retinue import open_runtime
from retinue.agents.alien import Pack, Player, load_rules

TURRET = (0, 0)
WAVES = {1: ["Red Alien"] * 4, 300: ["Guard", "Red Alien", "Red Alien"], 600: ["'Ard Guard", "Guard", "Red Alien"]}


class Field:
    """The game's `World`. With no walls, one control point serves, and everything is in sight."""

    points, routes = [TURRET], [[0]]

    def __init__(self):
        self.tick, self.health = 0, 100
        self.incoming = []  # the tick at which each projectile arrives, and its damage

    def player(self):
        return Player(at=TURRET, angle=0, velocity=(0, 0), darkness=0)

    def point_at(self, at):
        return 0

    def may_see(self, at, other):
        return True

    def sees(self, at, other):
        return True

    def slide(self, at, move, margin):
        return at[0] + move[0], at[1] + move[1]

    def hurt_player(self, damage, source):
        self.health -= damage

    def spawn_projectile(self, bullet, start, aim):
        self.incoming.append((self.tick + math.dist(start, aim) / bullet.speed, bullet.damage))

    def step(self):
        self.tick += 1
        self.health -= sum(damage for arrival, damage in self.incoming if arrival <= self.tick)
        self.incoming = [(arrival, damage) for arrival, damage in self.incoming if arrival > self.tick]


def living(pack):
    """The distance and id of each living alien."""
    return [(math.dist(body.at, TURRET), name) for name, body in pack.state.bodies.items() if body.alive]


field = Field()
pack = Pack(load_rules(), field)

with open_runtime(workers="inline") as ai:
    while field.health > 0 and (field.tick < max(WAVES) or living(pack)):
        field.step()
        for number, kind in enumerate(WAVES.get(field.tick, [])):
            pack.add(kind, at=(round(900 * math.sin(number)), round(900 * math.cos(number))))
        if field.tick % 6 == 0 and living(pack):
            pack.hit(min(living(pack))[1], damage=1)

        pack.sense(ai)
        for command in ai.tick():
            pack.obey(command)
            if command.name == "die" and not command.cancel:
                print(f"tick {field.tick}: {command.npc} dies")
        for ending in pack.update():
            ai.report(*ending)

print(f"the turret holds, with {field.health} health of 100" if field.health > 0 else "the turret falls")
