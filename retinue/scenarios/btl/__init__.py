"""A hex wargame. With `--npcs N` it is an even battle of N units, in place of the border war."""

import math
from collections.abc import Iterable
from functools import cached_property

import msgspec

from retinue import Command, Machine, Runtime, UsageError
from retinue.agents.btl import Grid, build_unit, turn_facts
from retinue.datafiles import Source
from retinue.scenarios import Box, Dot, Ending, Frame, Label, Line, Polygon, Scenario, Shape, Verdict
from retinue.scenarios.btl.battle import Battle, BattleState
from retinue.scenarios.btl.battle_file import even_battle, load_battle
from retinue.scenarios.scenario import ending_of

_ROW = math.sqrt(3)
_CORNERS = [(math.cos(corner * math.pi / 3), math.sin(corner * math.pi / 3)) for corner in range(6)]


class Btl(Scenario):
    default_npcs = 0
    default_ticks = 10_000_000
    narrated_npcs = 100
    takes_file = True
    ticks_per_second = 15

    def __init__(self, seed: int, npcs: int, source: Source | None = None) -> None:
        if npcs and source:
            raise UsageError("a battle's file lists its units, so leave --npcs out")
        setup = load_battle(
            source or (even_battle(npcs, seed) if npcs else Source.shipped(__package__, "border_war.toml"))
        )
        super().__init__(seed, len(setup.units))
        state = BattleState({unit.name: unit for unit in setup.units}, dict(setup.cities))
        self.battle = Battle(setup, state, self.story.append)
        self._machine = build_unit()
        self._endings: list[Ending] = []
        self._last_shown: tuple[int, str] | None = None
        self._shared_cities: dict[int, str] = {}

    def machine_for(self, npc: str) -> Machine:
        return self._machine

    def cast(self, ai: Runtime) -> None:
        for name in self.battle.state.units:
            ai.spawn(name, self.machine_for(name))
        ai.share(map=ai.register(self.battle.setup.map.data))
        if self.battle.state.turn == 0:
            self.battle.begin_turn()

    def sense(self, ai: Runtime) -> None:
        """A unit is shown the board once, as the units before it left it; after that, only what it has done."""
        battle, state = self.battle, self.battle.state
        if len(ai.npcs) > len(state.units):
            for name in [name for name in ai.npcs if name not in state.units]:
                ai.remove(name)
        if (unit := battle.acting) is None:
            return
        if self._last_shown != (state.turn, unit.name):
            if self._last_shown is not None and self._last_shown[1] in state.units:
                ai.npcs[self._last_shown[1]].observe(my_turn=False, nearby=())
            if self._shared_cities != state.cities and not state.moved:
                self._shared_cities = dict(state.cities)
                ai.share(cities=battle.alliances_by_city())
            if not state.moved and not state.fired:
                ai.npcs[unit.name].observe(turn_facts(unit, battle.setup.map.grid, battle.by_tile))
            self._last_shown = (state.turn, unit.name)
        ai.npcs[unit.name].observe(tile=unit.tile, has_fired=state.fired)

    def obey(self, command: Command) -> None:
        battle, unit, refusal = self.battle, self.battle.acting, None
        if command.cancel:
            return
        if unit is None or unit.name != command.npc:
            refusal = "it is not its turn"
        elif command.name == "move":
            refusal = battle.move(unit, command.args[0])
        elif command.name == "attack":
            refusal = battle.attack(unit, command.args[0], self.chance(battle.state.turn, unit.name))
        else:
            battle.end_turn(unit)
        self._endings.append(ending_of(command.id, refusal))

    def step(self) -> Iterable[Ending]:
        endings, self._endings = self._endings, []
        return endings

    @property
    def over(self) -> bool:
        return self.battle.state.result is not None

    def verdict(self) -> Verdict:
        ended = self.battle.state.ended or "limit"
        return Verdict(ended, self.battle.leaders if ended == "victory" else None)

    @cached_property
    def _ground(self) -> list[Shape]:
        setup = self.battle.setup
        return [_hexagon(setup.map.grid, tile, 0.96, colour) for tile, colour in enumerate(setup.colours)]

    def frame(self, ai: Runtime) -> Frame:
        """A unit shows its behaviour, over a bar for its hit points."""
        setup, state, acting = self.battle.setup, self.battle.state, self.battle.acting
        grid = setup.map.grid
        shapes: list[Shape] = []
        for tile, owner in state.cities.items():
            shapes += [_hexagon(grid, tile, 0.96, setup.countries[owner].colour), _hexagon(grid, tile, 0.78, "#d9d2bd")]
        if state.last_shot is not None:
            shapes.append(Line(_centre(grid, state.last_shot[0]), _centre(grid, state.last_shot[1]), "#f5e08a"))
        for unit in state.units.values():
            x, y = _centre(grid, unit.tile)
            shapes += [
                Dot(x, y, 0.64, "#ffffff" if unit is acting else "#15171a"),
                Dot(x, y, 0.55, setup.countries[unit.country].colour, unit.name),
                Label(x, y, str(unit.behaviour), 0.62, "#15171a"),
                Box(x - 0.5, y + 0.62, unit.hp / unit.max_hp, 0.12, "#7fd06a"),
            ]
        caption = f"turn {state.turn}: {state.result or (acting.country if acting else '')}"
        legend = {name: country.colour for name, country in list(setup.countries.items())[:6]}
        return Frame(1.5 * grid.width + 1, _ROW * (grid.height + 0.7), shapes, caption, legend, backdrop=self._ground)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.battle.state)

    def load(self, world: bytes) -> None:
        self.battle = Battle(self.battle.setup, msgspec.msgpack.decode(world, type=BattleState), self.story.append)


def _centre(grid: Grid, tile: int) -> tuple[float, float]:
    x, y = grid.xy(tile)
    return 1.25 + 1.5 * x, _ROW * (y + 0.6 + x % 2 / 2)


def _hexagon(grid: Grid, tile: int, size: float, colour: str) -> Polygon:
    x, y = _centre(grid, tile)
    return Polygon(tuple((round(x + size * dx, 2), round(y + size * dy, 2)) for dx, dy in _CORNERS), colour)
