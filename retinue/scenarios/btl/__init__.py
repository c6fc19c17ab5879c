"""A hex wargame. With `--npcs N` it is an even battle of N units, in place of the border war."""

from collections.abc import Iterable
from functools import cached_property

import msgspec

from retinue import Command, Machine, Runtime, UsageError
from retinue.agents.btl import build_unit, turn_facts
from retinue.datafiles import Source
from retinue.scenarios import Ending, Frame, Scenario, Shape, Verdict
from retinue.scenarios.btl.battle import Battle, BattleState
from retinue.scenarios.btl.battle_file import even_battle, load_battle
from retinue.scenarios.btl.picture import draw, ground
from retinue.scenarios.scenario import ending_of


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
        self.battle = Battle(
            setup, BattleState({unit.name: unit for unit in setup.units}, dict(setup.cities)), self.story.append
        )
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
        return ground(self.battle)

    def frame(self, ai: Runtime) -> Frame:
        return draw(self.battle, self._ground)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self.battle.state)

    def load(self, world: bytes) -> None:
        self.battle = Battle(self.battle.setup, msgspec.msgpack.decode(world, type=BattleState), self.story.append)
