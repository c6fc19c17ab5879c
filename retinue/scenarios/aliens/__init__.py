"""An arena of rooms, a player and a pack of aliens. The game ends when the player or the last alien is dead."""

from collections.abc import Iterable, Set
from pathlib import Path

import msgspec

from retinue import Command, Machine, Runtime, UsageError
from retinue.agents.alien import PackState, load_rules
from retinue.agents.alien.formulas import TURN, squared_distance
from retinue.agents.alien.rules import read_rules
from retinue.datafiles import Source
from retinue.scenarios import Ending, Frame, Scenario, Verdict
from retinue.scenarios.aliens.arena import Arena, ArenaState, Marine
from retinue.scenarios.aliens.level import Level
from retinue.scenarios.aliens.picture import draw
from retinue.scenarios.aliens.player import CONTROLS, by_bot, by_keyboard, carry_out

MAX_ALIENS = 5000
_MOST_ROOMS = 150


class Aliens(Scenario):
    default_npcs = 17
    """Enough for one of each kind in the `amiga` rule set."""
    default_ticks = 15_000
    narrated_npcs = 60
    takes_file = True
    ticks_per_second = 50

    def __init__(self, seed: int, npcs: int, source: Source | None = None) -> None:
        super().__init__(seed, npcs)
        if npcs > MAX_ALIENS:
            raise UsageError(f"the arena holds {MAX_ALIENS:,} aliens at most")
        rules = load_rules(source)
        level = Level(min(6 + npcs // 16, _MOST_ROOMS), has_lava=any(kind.flies for kind in rules.aliens.values()))
        marine = Marine(level.points[0], rules.player.health, rules.player.shield)
        self.arena = Arena(level, rules, ArenaState(marine, PackState()), self.story.append)
        self._populate()

    @classmethod
    def source_text(cls, file: Path) -> str:
        return read_rules(file).text

    def _populate(self) -> None:
        """One of each boss, in the rooms from the last back, and troops in threes. The aliens of a room are a team."""
        rooms, kinds = self.arena.level.rooms, list(self.arena.rules.aliens.values())
        bosses = [kind for kind in kinds if kind.boss or kind.splits_into][: self.npcs - 1]
        troops = [kind for kind in kinds if not (kind.boss or kind.splits_into)] or kinds
        placed = [(kind, rooms - 1 - number % (rooms - 1)) for number, kind in enumerate(bosses)]
        troops.sort(key=lambda kind: self.chance(kind.name))
        for number in range(self.npcs - len(bosses)):
            placed.append((troops[number % len(troops)], 1 + number // 3 % (rooms - 2)))
        for number, (kind, room) in enumerate(placed):
            angle = 512 + int(self.chance(number, "angle") * 8) * TURN // 8
            self.arena.pack.add(kind.name, self._free_spot(room, number, kind.radius), angle, team=room)

    def _free_spot(self, room: int, number: int, radius: int) -> tuple[int, int]:
        left, top, width, height = self.arena.level.areas[room]
        kinds, bodies = self.arena.rules.aliens, self.arena.state.pack.bodies.values()
        others = [(body.at, kinds[body.kind].radius + radius + 40) for body in bodies if body.team == room]
        for attempt in range(30):
            across, down = (self.chance(number, attempt, axis) for axis in "xz")
            spot = left + 200 + int(across * (width - 400)), top + 200 + int(down * (height - 400))
            if all(squared_distance(spot, other) > gap**2 for other, gap in others):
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
        self.arena.obey(command)

    def step(self) -> Iterable[Ending]:
        arena, state = self.arena, self.arena.state
        endings = arena.pack.update()
        carry_out(arena, by_bot(arena) if state.keys is None else by_keyboard(arena, state.keys))
        arena.fly_shots()
        if self.over:
            health = state.marine.health
            self.story.append(f"the player wins with {health} health" if health else "the player is dead")
        return endings

    @property
    def over(self) -> bool:
        state = self.arena.state
        return not state.marine.health or not any(body.alive for body in state.pack.bodies.values())

    def verdict(self) -> Verdict:
        if not self.over:
            return Verdict("limit")
        return Verdict("victory", "player" if self.arena.state.marine.health else "aliens")

    def control(self, keys: Set[str]) -> None:
        state = self.arena.state
        if "b" in keys:
            state.keys = None
        elif state.keys is not None or keys & CONTROLS:
            state.keys = sorted(keys & CONTROLS)

    def frame(self, ai: Runtime) -> Frame:
        return draw(self.arena, ai)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.arena.state)

    def load(self, world: bytes) -> None:
        state = msgspec.msgpack.decode(world, type=ArenaState)
        self.arena = Arena(self.arena.level, self.arena.rules, state, self.story.append)
