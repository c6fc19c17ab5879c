"""A guard, a door and an intruder. Each guard has a house, and an intruder, of his own."""

import math
from collections.abc import Iterator
from functools import partial

import msgspec

from retinue import Command, Machine, Runtime
from retinue.scenarios import Box, Dot, Ending, Frame, Label, Line, Scenario, Shape
from retinue.scenarios.guard.brain import build_guard
from retinue.scenarios.guard.world import COVER, CRATE, DOOR, LANDMARKS, PLAN, POSTS, House, Scene, Task, cells, is_west
from retinue.scenarios.maps import extent, lay_out

_MOST_HOUSES_SHOWN = 64
_WIDTH, _HEIGHT = len(PLAN[0]) + 1, len(PLAN) + 1
_LEGEND = {"guard": "#58b7f0", "intruder": "#f0574f", "door": "#c58a3d", "cover": "#3f7050", "ammunition": "#8a8440"}


class Guard(Scenario):
    default_ticks = 240
    ticks_per_second = 30

    def __init__(self, seed: int, npcs: int) -> None:
        super().__init__(seed, npcs)
        self.tick = 0
        names = [f"guard-{number}" for number in range(1, npcs + 1)]
        self.houses = {name: House(name, 5 + int(self.chance(name, "break-in") * 30)) for name in names}
        self._machine = build_guard()
        self._landmark_at = {cell: name for name, cell in LANDMARKS.items()}
        shown = min(npcs, _MOST_HOUSES_SHOWN)
        self._plots = lay_out(shown, _WIDTH, _HEIGHT, columns=math.ceil(math.sqrt(shown / 1.5)))
        self._backdrop = [shape for left, top in self._plots for shape in _building(left + 0.5, top + 0.5)]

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
            yield from Scene(house, self.tick, partial(self.chance, house.guard, self.tick), self.story.append).play()

    def frame(self, ai: Runtime) -> Frame:
        shown = list(zip(self.houses.values(), self._plots, strict=False))
        shapes = [shape for house, (left, top) in shown for shape in _people(house, left + 0.5, top + 0.5)]
        caption = f"the first {len(shown)} of {self.npcs:,} houses" if len(shown) < self.npcs else ""
        return Frame(*extent(self._plots, _WIDTH, _HEIGHT), shapes, caption, _LEGEND, backdrop=self._backdrop)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode((self.tick, self.houses))

    def load(self, world: bytes) -> None:
        self.tick, self.houses = msgspec.msgpack.decode(world, type=tuple[int, dict[str, House]])


def _building(left: float, top: float) -> Iterator[Shape]:
    yield Box(left, top, _WIDTH - 1, _HEIGHT - 1, "#24272c")
    for colour, marked in (("#565b66", cells("#")), (_LEGEND["cover"], COVER), (_LEGEND["ammunition"], [CRATE])):
        yield from (Box(left + x, top + y, 1, 1, colour) for x, y in marked)
    for post in POSTS:
        yield Label(left + LANDMARKS[post][0] + 0.5, top + LANDMARKS[post][1] + 0.5, post[-1], 0.5, "#7d828c")


def _people(house: House, left: float, top: float) -> Iterator[Shape]:
    def middle(cell: tuple[int, int]) -> tuple[float, float]:
        return left + cell[0] + 0.5, top + cell[1] + 0.5

    yield Box(left + DOOR[0] + 0.3, top + DOOR[1], 0.4, 0.15 if house.door_open else 1, _LEGEND["door"])
    x, y = middle(house.at)
    if (foe := house.intruder) is not None:
        if house.task is not None and house.task.name == "attack":
            yield Line((x, y), middle(foe.at), "#f5e08a")
        yield Dot(*middle(foe.at), 0.36, _LEGEND["intruder"] if foe.hp > 0 else "#6b3532")
    yield Dot(x, y, 0.36, _LEGEND["guard"], house.guard)
    yield Label(x, y - 0.65, f"{house.hp} hp, {house.ammo} shots", 0.3)
