"""Cities, heroes and tasks, and one faction's view of them. Names are the stable ids that break every tie."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

Stance: TypeAlias = Literal["dev", "atk", "def"]
STOCKS = ("gold", "food", "wall", "soldiers", "happiness")
ATTRIBUTES = ("strength", "leadership", "intelligence", "politics", "charm")


class City(NamedTuple):
    """A city, the cities that its roads lead to, and its stocks."""

    name: str
    owner: str | None
    roads: tuple[str, ...] = ()
    gold: int = 0
    food: int = 0
    wall: int = 0
    soldiers: int = 0
    happiness: int = 0


class Hero(NamedTuple):
    """A hero, the city where they are posted, and their attributes."""

    name: str
    city: str
    strength: int = 0
    leadership: int = 0
    intelligence: int = 0
    politics: int = 0
    charm: int = 0


class Task(NamedTuple):
    """Work for a hero: the attributes that suit it, its cost in gold, and its base priority in each stance."""

    name: str
    output: str | None
    """One of a city's stocks, or None for the battle task."""
    attributes: tuple[str, ...]
    gold: int
    dev: int
    atk: int
    defend: int

    def base(self, stance: Stance) -> int:
        """Its priority under this stance, before any need lifts it."""
        return {"dev": self.dev, "atk": self.atk, "def": self.defend}[stance]


class Context:
    """A faction's cities and the heroes in them. Those named in `busy` have had their job this turn."""

    def __init__(self, faction: str, cities: Iterable[City], heroes: Iterable[Hero], busy: Iterable[str] = ()) -> None:
        self.faction = faction
        self.cities = {city.name: city for city in cities}
        self.own = sorted((city for city in self.cities.values() if city.owner == faction), key=lambda city: city.name)
        self.busy = frozenset(busy)
        self._totals: dict[str, int] = {}
        self.residents: dict[str, list[Hero]] = {city.name: [] for city in self.own}
        self.heroes = sorted(hero for hero in heroes if hero.city in self.residents)
        for hero in self.heroes:
            self.residents[hero.city].append(hero)

    def available(self, city: City) -> list[Hero]:
        """The heroes in a city who have had no job this turn."""
        return [hero for hero in self.residents[city.name] if hero.name not in self.busy]

    def enemies_of(self, city: City) -> list[City]:
        """The cities one road away that are not this faction's, by name."""
        return [other for name in sorted(city.roads) if (other := self.cities[name]).owner != self.faction]

    def total(self, stock: str) -> int:
        """The sum of one stock over the faction's cities."""
        if stock not in self._totals:
            self._totals[stock] = sum(getattr(city, stock) for city in self.own)
        return self._totals[stock]
