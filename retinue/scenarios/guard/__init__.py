"""A guard, a door and an intruder. Each guard has a house, and an intruder, of his own."""

from collections.abc import Iterator
from functools import partial

import msgspec

from retinue import Command, Machine, Runtime
from retinue.scenarios import Ending, Frame, Scenario
from retinue.scenarios.guard.brain import build_guard
from retinue.scenarios.guard.picture import Painter
from retinue.scenarios.guard.world import COVER, LANDMARKS, House, Scene, Task, is_west, play_intruder
from retinue.scenarios.scenario import ending_of


class Guard(Scenario):
    default_ticks = 240
    ticks_per_second = 30

    def __init__(self, seed: int, npcs: int) -> None:
        super().__init__(seed, npcs)
        self.tick = 0
        names = [f"guard-{number}" for number in range(1, npcs + 1)]
        self.houses = {name: House(name, 5 + int(self.chance(name, "break-in") * 30)) for name in names}
        self._machine = build_guard()
        self._painter = Painter(npcs)
        self._landmark_at = {cell: name for name, cell in LANDMARKS.items()}

    def machine_for(self, npc: str) -> Machine:
        return self._machine

    def cast(self, ai: Runtime) -> None:
        for guard in self.houses:
            ai.spawn(guard, self._machine)

    def sense(self, ai: Runtime) -> None:
        npcs = ai.npcs
        for guard, house in self.houses.items():
            foe = house.intruder
            npcs[guard].observe(
                at=self._landmark_at.get(house.at),
                hp=house.hp,
                ammo=house.ammo,
                magazines=house.magazines,
                door_open=house.door_open,
                in_cover=house.at in COVER,
                enemy_seen=house.alert,
                enemy_down=foe is not None and foe.hp <= 0,
                in_range=house.in_range,
                same_room=foe is not None and is_west(foe.at) == is_west(house.at),
            )

    def obey(self, command: Command) -> None:
        house = self.houses[command.npc]
        if not command.cancel:
            house.task = Task(command.id, command.name, command.args)
        elif house.task is not None:
            house.task.cancelled = True

    def step(self) -> Iterator[Ending]:
        self.tick += 1
        for house in self.houses.values():
            scene = Scene(house, self.tick, partial(self.chance, house.guard, self.tick), self.story.append)
            if (task := house.task) is not None:
                task.worked += 1
                trouble = None if task.cancelled else getattr(scene, task.name)(task)
                if task.cancelled or trouble is not None:
                    house.task = None
                    yield ending_of(task.command, trouble, cancelled=task.cancelled)
            play_intruder(scene)

    def frame(self, ai: Runtime) -> Frame:
        return self._painter.draw(self.houses.values())

    def dump(self) -> bytes:
        return msgspec.msgpack.encode((self.tick, self.houses))

    def load(self, world: bytes) -> None:
        self.tick, self.houses = msgspec.msgpack.decode(world, type=tuple[int, dict[str, House]])
