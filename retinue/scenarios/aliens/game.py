"""The `aliens` scenario. It ends when the player or the last alien is dead."""

from collections.abc import Iterable, Set

import msgspec

from retinue import Command, Machine, Runtime, UsageError
from retinue.agents.alien import PackState, load_rules
from retinue.agents.alien.formulas import TURN, squared_distance
from retinue.datafiles import Source
from retinue.model.frames import Frame
from retinue.scenarios.aliens import player
from retinue.scenarios.aliens.arena import Arena, ArenaState, Marine
from retinue.scenarios.aliens.level import Level
from retinue.scenarios.aliens.picture import picture
from retinue.scenarios.scenario import Ending, Scenario

MAX_ALIENS = 5000
_MOST_ROOMS = 150


class Aliens(Scenario):
    default_npcs = 13
    default_ticks = 15_000
    narrated_npcs = 60
    takes_file = True
    ticks_per_second = 50

    def __init__(self, seed: int, npcs: int, source: Source | None = None) -> None:
        super().__init__(seed, npcs)
        if npcs > MAX_ALIENS:
            raise UsageError(f"the arena holds {MAX_ALIENS:,} aliens at most")
        level = Level(min(6 + npcs // 16, _MOST_ROOMS))
        self.arena = Arena(
            level, load_rules(source), ArenaState(Marine(level.points[0]), PackState()), self.story.append
        )
        self._populate()

    def _populate(self) -> None:
        """Each kind that splits is a boss, with one in the last room. Each other room is a team."""
        level, kinds = self.arena.level, self.arena.rules.aliens.values()
        bosses = [kind for kind in kinds if kind.splits_into][: self.npcs - 1]
        troops = [kind for kind in kinds if not kind.splits_into] or list(kinds)
        for number in range(self.npcs):
            is_boss = number < len(bosses)
            kind = bosses[number] if is_boss else troops[number % len(troops)]
            room = level.rooms - 1 if is_boss else 1 + number // 3 % (level.rooms - 2)
            angle = 512 + int(self.chance(number, "angle") * 8) * TURN // 8
            self.arena.pack.add(kind.name, self._free_spot(room, number), angle, team=room)

    def _free_spot(self, room: int, number: int) -> tuple[int, int]:
        left, top, width, height = self.arena.level.areas[room]
        others = [body.at for body in self.arena.state.pack.bodies.values() if body.team == room]
        for attempt in range(30):
            across, down = (self.chance(number, attempt, axis) for axis in "xz")
            spot = left + 200 + int(across * (width - 400)), top + 200 + int(down * (height - 400))
            if all(squared_distance(spot, other) > 120**2 for other in others):
                break
        return spot

    def machine_for(self, npc: str) -> Machine:
        return self.arena.pack.machine_for(npc)

    def cast(self, ai: Runtime) -> None:
        """The pack spawns its aliens as it senses for them."""

    def sense(self, ai: Runtime) -> None:
        self.arena.pack.sense(ai)

    def obey(self, command: Command) -> None:
        if command.name == "die" and not command.cancel:
            children = self.arena.rules.aliens[self.arena.state.pack.bodies[command.npc].kind].splits_into
            self.story.append(f"{command.npc} dies" + (f", and splits into {len(children)}" if children else ""))
        self.arena.pack.obey(command)

    def step(self) -> Iterable[Ending]:
        arena, state = self.arena, self.arena.state
        endings = arena.pack.update()
        player.carry_out(arena, player.by_bot(arena) if state.keys is None else player.by_keyboard(arena, state.keys))
        arena.fly_shots()
        if self.over:
            health = state.marine.health
            self.story.append(f"the player wins with {health} health" if health else "the player is dead")
        return endings

    @property
    def over(self) -> bool:
        return not self.arena.state.marine.health or not self.arena.state.pack.bodies

    def control(self, keys: Set[str]) -> None:
        state = self.arena.state
        if "b" in keys:
            state.keys = None
        elif state.keys is not None or keys & player.CONTROLS:
            state.keys = sorted(keys & player.CONTROLS)

    def frame(self, ai: Runtime) -> Frame:
        return picture(self.arena, ai)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.arena.state)

    def load(self, world: bytes) -> None:
        state = msgspec.msgpack.decode(world, type=ArenaState)
        self.arena = Arena(self.arena.level, self.arena.rules, state, self.story.append)
