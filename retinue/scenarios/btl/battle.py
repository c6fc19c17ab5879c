"""The rules of the game: turns, legal moves, combat, cities and the result."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from retinue.agents.btl import Unit, apply_event, start_turn
from retinue.agents.btl.units import EVENT_FIELDS
from retinue.scenarios.btl.battle_file import Setup
from retinue.scenarios.scenario import Ended

IDLE_TURNS = 5
"""So many turns with no progress make a stalemate. One does not, since a unit may hold by the luck of its draw."""


class Progress(Struct):
    """Tells a battle that is getting somewhere from one that stands still, or goes round in circles.

    It holds what has happened since the last wound or change of orders. To do any of that over again is no progress.
    """

    last_turn: int = 0
    """The last in which there was any."""
    captures: list[tuple[int, str]] = []
    """Each city that was taken, with the country that took it."""
    trodden: dict[str, list[int]] = {}
    """By unit: where it has ended its turns."""

    def note_change(self, turn: int) -> None:
        self.last_turn, self.captures, self.trodden = turn, [], {}

    def note_capture(self, turn: int, city: int, country: str) -> None:
        if (city, country) not in self.captures:
            self.captures.append((city, country))
            self.last_turn, self.trodden = turn, {}  # the way to the next city may lead back

    def note_position(self, turn: int, unit: str, tile: int) -> None:
        if tile not in (trodden := self.trodden.setdefault(unit, [])):
            trodden.append(tile)
            self.last_turn = turn

    def has_stalled(self, turn: int) -> bool:
        return turn - self.last_turn >= IDLE_TURNS


class BattleState(Struct):
    units: dict[str, Unit]
    cities: dict[int, str]
    turn: int = 0
    waiting: list[str] = []
    """Those who have yet to act in this turn, the acting unit last."""
    moved: bool = False
    fired: bool = False
    last_shot: tuple[int, int] | None = None
    result: str | None = None
    winner: int | None = None
    """The alliance that has won or, where the battle ended with no victory, is ahead on points."""
    ended: Ended | None = None
    progress: Progress = field(default_factory=Progress)


class Battle:
    """Units act one at a time: country by country, in the order of the file."""

    def __init__(self, setup: Setup, state: BattleState, tell: Callable[[str], None]) -> None:
        self.setup, self.state, self._tell = setup, state, tell
        self.by_tile = {unit.tile: unit for unit in state.units.values()}

    @property
    def acting(self) -> Unit | None:
        return self.state.units[self.state.waiting[-1]] if self.state.waiting else None

    @property
    def leaders(self) -> str:
        """The countries of the alliance that came out ahead."""
        countries = self.setup.countries
        return " and ".join(name for name in countries if countries[name].alliance == self.state.winner)

    def alliances_by_city(self) -> dict[int, int]:
        return {tile: self.setup.countries[owner].alliance for tile, owner in self.state.cities.items()}

    def begin_turn(self) -> None:
        state, setup = self.state, self.setup
        state.turn += 1
        for before in list(state.units.values()):
            self._put(unit := start_turn(before, setup.schedules.get(before.name, ())))
            if unit != before._replace(counter=unit.counter):
                state.progress.note_change(state.turn)
            if unit.behaviour != before.behaviour:
                self._say(f"{unit.name} goes from behaviour {before.behaviour} to {unit.behaviour}")
        for country, event in setup.events:
            if event.turn == state.turn:
                for unit in apply_event(state.units.values(), country, event.action, event.value):
                    self._put(unit)
                state.progress.note_change(state.turn)
                self._say(f"all of {country} gets {EVENT_FIELDS[event.action]} {event.value}")
        rank = {country: at for at, country in enumerate(setup.countries)}
        state.waiting = sorted(state.units, key=lambda name: rank[state.units[name].country])[::-1]

    def move(self, unit: Unit, tile: int) -> str | None:
        """Returns why it is illegal, if it is."""
        state = self.state
        around = self.setup.map.grid.within(unit.tile, unit.movement)
        hostile = {at for at in around if at in self.by_tile and self.by_tile[at].alliance != unit.alliance}
        if state.moved or state.fired or tile in self.by_tile or tile not in self.setup.map.reach(unit, hostile):
            return "it cannot move there"
        del self.by_tile[unit.tile]
        self._put(unit._replace(tile=tile))
        state.moved = True
        if tile in state.cities and self.setup.countries[state.cities[tile]].alliance != unit.alliance:
            self._say(f"{unit.name} takes the city at {list(self.setup.map.grid.xy(tile))} from {state.cities[tile]}")
            state.cities[tile] = unit.country
            state.progress.note_capture(state.turn, tile, unit.country)
        return None

    def attack(self, unit: Unit, tile: int, luck: float) -> str | None:
        """A survivor next to its attacker strikes back at half strength, but cannot kill."""
        target = self.by_tile.get(tile)
        distance = self.setup.map.grid.distance(unit.tile, tile)
        if self.state.fired or target is None or target.alliance == unit.alliance or distance > unit.range:
            return "it cannot attack there"
        self.state.fired, self.state.last_shot = True, (unit.tile, tile)
        if (survivor := self._wound(target, int(self._blow(unit, target) * (0.8 + 0.4 * luck)))) and distance == 1:
            self._wound(unit, min(self._blow(survivor, unit) // 2, unit.hp - 1))
        return None

    def end_turn(self, unit: Unit) -> None:
        state = self.state
        state.waiting.pop()
        state.moved = state.fired = False
        state.progress.note_position(state.turn, unit.name, unit.tile)
        self._wound(unit, self.setup.map.terrain[unit.tile].hazard)
        if not state.waiting:
            self._judge()
            if state.result is None:
                self.begin_turn()

    def _blow(self, attacker: Unit, target: Unit) -> int:
        strength = attacker.attack * (attacker.hp + attacker.max_hp) // (2 * attacker.max_hp)
        return strength * (100 - self.setup.map.terrain[target.tile].cover) // 100

    def _wound(self, unit: Unit, damage: int) -> Unit | None:
        if damage:
            self.state.progress.note_change(self.state.turn)
        if damage < unit.hp:
            return self._put(unit._replace(hp=unit.hp - damage))
        del self.state.units[unit.name], self.by_tile[unit.tile]
        if unit.name in self.state.waiting:
            self.state.waiting.remove(unit.name)
        self._say(f"{unit.name} of {unit.country} is destroyed")
        return None

    def _is_deadlocked(self) -> bool:
        """Whether nothing has happened of late, and no schedule or event is still to change that."""
        state, setup = self.state, self.setup
        if not state.progress.has_stalled(state.turn):
            return False
        countries = {unit.country for unit in state.units.values()}
        waits = [event.turn - state.turn for country, event in setup.events if country in countries]
        waits += [
            row.turn - unit.counter for unit in state.units.values() for row in setup.schedules.get(unit.name, ())
        ]
        return not any(0 < wait <= setup.turns - state.turn for wait in waits)

    def _judge(self) -> None:
        """An alliance with no city or no unit is out. If several are left, cities rank them, and then strength."""
        state, cities = self.state, Counter(self.alliances_by_city().values())
        strength: Counter[int] = Counter()
        for unit in state.units.values():
            strength[unit.alliance] += unit.hp
        standing = sorted(((cities[side], hp, side) for side, hp in strength.items() if cities[side]), reverse=True)
        if len(standing) == 1:
            state.ended = "victory"
        elif not standing or self._is_deadlocked():
            state.ended = "stalemate"
        elif state.turn >= self.setup.turns:
            state.ended = "limit"
        else:
            return
        if standing and (len(standing) == 1 or standing[0][:2] != standing[1][:2]):
            state.winner = standing[0][2]
        if state.ended == "victory":
            state.result = f"victory for {self.leaders}"
        else:
            cause = "stalemate" if state.ended == "stalemate" else "the turns have run out"
            state.result = f"{cause}, with {self.leaders or 'nobody'} ahead on points"
        self._say(state.result)

    def _put(self, unit: Unit) -> Unit:
        self.state.units[unit.name] = self.by_tile[unit.tile] = unit
        return unit

    def _say(self, news: str) -> None:
        self._tell(f"turn {self.state.turn}: {news}")
