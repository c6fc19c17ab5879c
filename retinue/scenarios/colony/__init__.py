"""A colony of thousands of things, under a player whose orders keep changing.

The world says what has changed, and only that is told to the minds.
"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict

from retinue import Command, Machine, Runtime
from retinue.scenarios import Ending, Frame, Scenario
from retinue.scenarios.colony.brain import colonist, things
from retinue.scenarios.colony.picture import draw, ground
from retinue.scenarios.colony.world import Happenings, World


class Colony(Scenario):
    default_npcs = 50
    default_ticks = 3000

    def __init__(self, seed: int, npcs: int) -> None:
        super().__init__(seed, npcs)
        self._happenings = Happenings(npcs, self.chance)
        self.world = self._happenings.found()
        self._backdrop = list(ground(npcs))

    def machine_for(self, npc: str) -> Machine:
        return colonist

    def cast(self, ai: Runtime) -> None:
        for name in self.world.colonists:
            ai.spawn(name, colonist)

    def sense(self, ai: Runtime) -> None:
        world, npcs = self.world, ai.npcs
        if changed := world.changed_things:
            ai.put_many(things, {id: asdict(world.things[id]) for id in changed if id in world.things})
            known = ai.rows(things)
            ai.drop(things, *[id for id in changed if id not in world.things and id in known])
        for name, at in world.walkers.items():
            npcs[name].observe(here=at)
        for name in world.changed_colonists:
            one = world.colonists[name]
            needs = {"hungry": world.tick >= one.hungry_at, "tired": world.tick >= one.tired_at}
            npcs[name].observe(one.load | needs, here=one.at, priority=one.priority)
        for name in world.mustered:
            npcs[name].order("muster")
        world.forget_changes()

    def obey(self, command: Command) -> None:
        if command.cancel:
            self.world.cancel(command.npc)
        else:
            self.world.begin(command.npc, command.id, command.name, command.args[0] if command.args else None)

    def step(self) -> Iterator[Ending]:
        yield from self.world.advance()
        self.story += self._happenings.happen(self.world)

    def frame(self, ai: Runtime) -> Frame:
        return draw(self.world, self._backdrop, ai)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.world)

    def load(self, world: bytes) -> None:
        self.world = msgspec.msgpack.decode(world, type=World)
