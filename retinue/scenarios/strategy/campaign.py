"""The rules of the game: the economy, sieges and conquest. Each order returns why it is refused, if it is."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from retinue.agents.strategy import City, Hero, WarPlan
from retinue.agents.strategy.decider import rations
from retinue.agents.strategy.domestic import match_score
from retinue.scenarios.scenario import Ended
from retinue.scenarios.strategy.campaign_file import Setup

_YIELDS = {"gold": 100, "food": 300, "soldiers": 250, "wall": 25, "happiness": 8}
"""What a job brings, for a match of 100."""
_HARVEST, _TAX, _MOUTHS_PER_FOOD = 120, 30, 20


class CampaignState(Struct):
    cities: dict[str, City]
    heroes: dict[str, Hero]
    turn: int = 0
    phase: str = "none"
    waiting: dict[str, str] = {}
    """By faction: the command with which it waits for the next phase."""
    jobs: dict[str, str] = {}
    fought: dict[str, list[tuple[str, str]]] = {}
    accounts: dict[str, int] = {}
    """What has been gained and lost of each stock, such as "food gained", since the start."""
    result: str | None = None
    winner: str | None = None
    """The conqueror or, where the game ended with none, the faction with the most cities."""
    ended: Ended | None = None


class Campaign:
    def __init__(self, setup: Setup, state: CampaignState, tell: Callable[[str], None]) -> None:
        self.setup, self.state, self._tell = setup, state, tell

    def holdings(self) -> Counter[str]:
        return Counter(city.owner for city in self.state.cities.values() if city.owner is not None)

    def move_hero(self, faction: str, hero: str, target: str) -> str | None:
        if not self._is_free(faction, hero) or self.state.cities[target].owner != faction:
            return "the hero or the city is not to be had"
        self._post(hero, target)
        self.state.jobs[hero] = "travel"
        return None

    def work(self, faction: str, name: str, task_name: str) -> str | None:
        """The cost comes from the hero's city, and what that lacks from the faction's others."""
        hero, task, constants = self.state.heroes[name], self.setup.tasks[task_name], self.setup.constants
        purses = [self.state.cities[hero.city]]
        if purses[0].gold < task.gold:
            purses += [city for city in self.state.cities.values() if city.owner == faction and city.name != hero.city]
        if not self._is_free(faction, name) or task.output is None or sum(city.gold for city in purses) < task.gold:
            return "the hero or the gold is not to be had"
        owed = task.gold
        for city in purses:
            self._add(city.name, "gold", -(paid := min(owed, city.gold)))
            owed -= paid
        self._produce(hero.city, task.output, int(_YIELDS[task.output] * match_score(hero, task, constants) / 100))
        self.state.jobs[name] = task.name
        return None

    def march(self, faction: str, war: WarPlan, luck: float) -> str | None:
        state = self.state
        source, target = state.cities[war.source], state.cities[war.target]
        leaders = [hero for hero, _ in war.armies]
        if not all(self._is_free(faction, hero) and state.heroes[hero].city == source.name for hero in leaders):
            return f"its heroes are no longer free in {source.name}"
        if target.owner == faction or target.name not in source.roads:
            return f"{target.name} is no enemy next to it"
        if (
            not 0 < war.soldiers <= source.soldiers
            or not rations(war.soldiers, self.setup.constants) <= war.food <= source.food
        ):
            return f"{source.name} no longer has the soldiers or the food"
        state.jobs |= dict.fromkeys(leaders, "war")
        state.fought.setdefault(faction, []).append((source.name, target.name))
        self._add(source.name, "soldiers", -war.soldiers)
        self._consume(source.name, "food", war.food)
        self._besiege(faction, war, luck)
        return None

    def end_turn(self) -> None:
        state = self.state
        for name, city in list(state.cities.items()):
            self._produce(name, "gold", _TAX * city.happiness // 100)
            self._produce(name, "food", _HARVEST)
            appetite, larder = city.soldiers // _MOUTHS_PER_FOOD, state.cities[name].food
            self._consume(name, "food", min(appetite, larder))
            self._consume(name, "soldiers", city.soldiers // 10 if appetite > larder else 0)
        state.jobs, state.fought = {}, {}
        self._judge()

    def _judge(self) -> None:
        state = self.state
        (leader, most), *others = self.holdings().most_common()
        if not others:
            state.ended, state.winner, state.result = "victory", leader, f"victory for {leader}, with {most} cities"
        elif not self._has_a_front() or state.turn >= self.setup.turns:
            state.ended = "limit" if self._has_a_front() else "stalemate"
            state.winner = leader if most > others[0][1] else None
            cause = "the turns have run out" if state.ended == "limit" else "stalemate, with no road to an enemy"
            state.result = f"{cause}; {f'{leader} leads, with {most} cities' if state.winner else 'nobody leads'}"
        if state.result:
            self._say(state.result)

    def _has_a_front(self) -> bool:
        cities = self.state.cities
        return any(cities[other].owner != city.owner for city in cities.values() for other in city.roads)

    def _besiege(self, faction: str, war: WarPlan, luck: float) -> None:
        state, target = self.state, self.state.cities[war.target]
        defenders = [hero for hero in state.heroes.values() if hero.city == target.name]
        assault = (0.85 + 0.3 * luck) * sum(count * (60 + state.heroes[hero].leadership) for hero, count in war.armies)
        command = max((hero.leadership for hero in defenders), default=0)
        defence = target.soldiers * (60 + command / 2) * (1 + target.wall / 1000)
        won = assault > defence
        lost = int(war.soldiers * min(0.3 * defence / assault, 0.6))
        self._consume(
            target.name, "soldiers", target.soldiers if won else int(target.soldiers * 0.4 * assault / defence)
        )
        self._add(target.name, "wall", -target.wall // 3)
        self._add(war.target if won else war.source, "soldiers", war.soldiers)
        self._consume(war.target if won else war.source, "soldiers", lost)
        self._say(f"{faction} {'takes' if won else 'fails to take'} {target.name} from {target.owner or 'its people'}")
        if won:
            self._conquer(faction, war, defenders)

    def _conquer(self, faction: str, war: WarPlan, defenders: list[Hero]) -> None:
        """The defenders flee to a neighbouring city of their own. With none, they serve the conqueror."""
        cities = self.state.cities
        target = cities[war.target]
        refuge = next(
            (name for name in target.roads if target.owner and cities[name].owner == target.owner), target.name
        )
        for hero in defenders:
            self._post(hero.name, refuge)
            self.state.jobs.setdefault(hero.name, "defeat")
        for name, _ in war.armies:
            self._post(name, target.name)
        cities[target.name] = target._replace(owner=faction, happiness=target.happiness // 2)
        if target.owner is not None and target.owner not in self.holdings():
            self._say(f"{target.owner} has fallen")

    def _is_free(self, faction: str, hero: str) -> bool:
        return hero not in self.state.jobs and self.state.cities[self.state.heroes[hero].city].owner == faction

    def _post(self, hero: str, city: str) -> None:
        self.state.heroes[hero] = self.state.heroes[hero]._replace(city=city)

    def _add(self, name: str, stock: str, amount: int) -> None:
        city = self.state.cities[name]
        self.state.cities[name] = city._replace(**{stock: getattr(city, stock) + amount})

    def _produce(self, name: str, stock: str, amount: int) -> None:
        room = getattr(self.setup.constants, f"cap_{stock}") - getattr(self.state.cities[name], stock)
        self._book(name, stock, "gained", max(min(amount, room), 0))

    def _consume(self, name: str, stock: str, amount: int) -> None:
        self._book(name, stock, "lost", amount)

    def _book(self, name: str, stock: str, side: str, amount: int) -> None:
        self._add(name, stock, amount if side == "gained" else -amount)
        self.state.accounts[f"{stock} {side}"] = self.state.accounts.get(f"{stock} {side}", 0) + amount

    def _say(self, news: str) -> None:
        self._tell(f"turn {self.state.turn}: {news}")
