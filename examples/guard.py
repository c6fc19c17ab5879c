"""A guard in a tiny game: it closes in on an intruder, is wounded, and runs for cover."""

import trio

from retinue import Action, Fact, Machine, Mode, Outcome, open_runtime
from retinue.planners import Goap

hp, ammo = Fact("hp", 100), Fact("ammo", 0)
enemy_seen, enemy_down = Fact("enemy_seen", False), Fact("enemy_down", False)
in_range, in_cover = Fact("in_range", False), Fact("in_cover", False)

soldier = Goap([
    Action("reload", effects=[ammo.set(6)]),
    Action("approach", effects=[in_range.set(True)], cost=2),
    Action("attack", requires=[in_range, ammo > 0], effects=[enemy_down.set(True), ammo.add(-1)], repeat=True),
    Action("take_cover", requires=[ammo > 0, ~in_cover], effects=[in_cover.set(True)]),
])  # fmt: skip

guard = Machine(
    Mode("combat", when=[enemy_seen], children=[
        Mode("retreat", when=[hp < 30], goal=[in_cover], planner=soldier),
        Mode("engage", goal=[enemy_down], planner=soldier),
    ]),
    Mode("idle", safe=True),
)  # fmt: skip


async def play(game):
    async with open_runtime(journal="ai.db", resume=False) as ai:  # a new game on each run
        npc = ai.spawn("guard-1", guard)
        while game.running:
            npc.observe(**game.senses())  # hp=80, enemy_seen=True, ...
            for command in await ai.tick():  # orders to start, and orders to cancel
                game.obey(command)
            for command, outcome in await game.next_frame():
                ai.report(command, outcome)  # the ones that ended in this frame


class Game:
    """Every action takes five frames. The intruder takes eight hits to bring down, and returns each one."""

    def __init__(self):
        self.frame, self.hp, self.ammo, self.enemy_hp = 0, 100, 0, 8
        self.in_range = self.in_cover = False
        self.due = {}  # command id -> (command, the frame in which it ends)

    @property
    def running(self):
        return not self.in_cover and self.frame < 600

    def senses(self):
        return {
            "hp": self.hp,
            "ammo": self.ammo,
            "enemy_seen": self.frame >= 10,
            "enemy_down": self.enemy_hp <= 0,
            "in_range": self.in_range,
            "in_cover": self.in_cover,
        }

    def obey(self, command):
        print(f"frame {self.frame:3}  hp {self.hp:3}  {command}")
        self.due[command.id] = (command, self.frame + (1 if command.cancel else 5))

    async def next_frame(self):
        await trio.sleep(1 / 60)
        self.frame += 1
        ended = [command for command, frame in self.due.values() if frame <= self.frame]
        return [(command, self.finish(command)) for command in ended]

    def finish(self, command):
        del self.due[command.id]
        if command.cancel:
            return Outcome.CANCELLED
        match command.name:
            case "reload":
                self.ammo = 6
            case "approach":
                self.in_range = True
            case "attack":
                self.ammo, self.enemy_hp, self.hp = self.ammo - 1, self.enemy_hp - 1, self.hp - 12
            case "take_cover":
                self.in_cover = True
        return Outcome.SUCCEEDED


if __name__ == "__main__":
    trio.run(play, Game())
