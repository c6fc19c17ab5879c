"""A village with too few beds, one well, and raiders. Each ward of twenty is a squad, with five beds and a store."""

from collections.abc import Iterator

import msgspec

from retinue import Command, Machine, Npc, Runtime
from retinue.scenarios import Ending, Frame, Scenario
from retinue.scenarios.village.brain import PRESSING, TRADES, build_villager
from retinue.scenarios.village.picture import buildings, draw
from retinue.scenarios.village.world import TICKS_PER_POINT, Land, Store, Villager, World, begin, finish

RAID_PERIOD, RAID_BEGINS, RAID_LASTS = 1500, 400, 80


class Village(Scenario):
    default_npcs = 200
    default_ticks = 1000
    ticks_per_second = 30

    def __init__(self, seed: int, npcs: int) -> None:
        super().__init__(seed, npcs)
        self.land = Land(npcs)
        villagers = {f"villager-{number + 1}": self._newborn(number) for number in range(npcs)}
        self.world = World(villagers, [Store() for _ in range(self.land.wards)])
        self._machine = build_villager(self.land.well_places)
        self._backdrop = list(buildings(self.land))
        self._changed: dict[str, None] = {}

    def _newborn(self, number: int) -> Villager:
        met = {need: -int(self.chance(number, need) * PRESSING * pace) for need, pace in TICKS_PER_POINT.items()}
        return Villager(number, self.land.spot(number, "cottage"), met)

    def machine_for(self, npc: str) -> Machine:
        return self._machine

    def cast(self, ai: Runtime) -> None:
        for name, villager in self.world.villagers.items():
            squad, trade = str(villager.ward), TRADES[villager.number % len(TRADES)]
            ai.spawn(name, self._machine, squad=squad, trade=trade).sense(self._feel, every=20)
        if self.world.tick == 0:
            self._changed = dict.fromkeys(self.world.villagers)

    def _feel(self, npc: Npc) -> dict[str, int]:
        return self.world.villagers[npc.id].needs(self.world.tick)

    def sense(self, ai: Runtime) -> None:
        """Needs creep up, so a sensor is enough for them. What an action changes is seen at once."""
        world, npcs = self.world, ai.npcs
        ai.share(raid=world.raid)
        for name in self._changed:
            villager = world.villagers[name]
            npcs[name].observe(
                villager.needs(world.tick), at=villager.at, load=villager.load, has_food=villager.has_food
            )
        for ward in sorted({world.villagers[name].ward for name in self._changed}):
            store = world.stores[ward]
            ai.share(squad=str(ward), bread_in_store=store.bread > 0, can_bake=store.can_bake)
        self._changed = {}

    def obey(self, command: Command) -> None:
        world, villager = self.world, self.world.villagers[command.npc]
        if not command.cancel:
            villager.task = begin(villager, command, self.land, world.tick)
            self._changed[command.npc] = None
        elif (task := villager.task) is not None:
            villager.position, task.heading, task.cancelled = villager.position_at(world.tick), None, True
            task.ends = world.tick + (4 if task.name == "sleep" else 1)
        if villager.task is not None:
            world.due.setdefault(villager.task.ends, []).append(command.npc)

    def step(self) -> Iterator[Ending]:
        world = self.world
        world.tick += 1
        if world.raid != (raid := 0 <= world.tick % RAID_PERIOD - RAID_BEGINS < RAID_LASTS):
            world.raid = raid
            self.story.append("raiders are at the gate" if raid else "the raiders have gone")
        for name in world.due.pop(world.tick, ()):
            villager = world.villagers[name]
            if (task := villager.task) is not None and task.ends == world.tick:
                villager.task, self._changed[name] = None, None
                yield finish(villager, task, world.stores[villager.ward], world.tick)

    def frame(self, ai: Runtime) -> Frame:
        return draw(self.world, self.land, self._backdrop, ai)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.world)

    def load(self, world: bytes) -> None:
        self.world = msgspec.msgpack.decode(world, type=World)
