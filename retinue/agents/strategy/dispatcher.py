"""The hero dispatcher: heroes go from the rear to the front."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.formulas import heroes_to_lead, role_of
from retinue.agents.strategy.realm import City, Context, Hero


class Move(NamedTuple):
    """A hero's journey from one city to another."""

    hero: str
    source: str
    target: str


def dispatch_heroes(context: Context, constants: Constants) -> list[Move]:
    """Spare combat heroes go to the front. Any others follow to a city that still has too few heroes to attack."""
    front = [city for city in context.own if context.enemies_of(city)]
    kept = {city.name: _heroes_kept(context, city, constants) for city in context.own}
    free = [hero for city in context.own for hero in context.available(city)]
    posted = Counter(hero.city for hero in context.heroes)
    moves: dict[str, Move] = {}

    def is_fighter(hero: Hero) -> bool:
        return role_of(hero, constants) == "combat"

    def fighters_lacking(city: City) -> int:
        return constants.frontline_heroes - sum(map(is_fighter, context.residents[city.name]))

    def leaders_lacking(city: City) -> int:
        return _heroes_to_attack(context, city, constants) - posted[city.name]

    def send(heroes: Iterable[Hero], lacking: Callable[[City], int]) -> None:
        # Filtered as they are drawn, so that one who cannot leave uses up no city's draw.
        spare = (hero for hero in heroes if hero.name not in moves and posted[hero.city] > kept[hero.city])
        for city in front:
            for hero in islice(spare, max(lacking(city), 0)):
                moves[hero.name] = Move(hero.name, hero.city, city.name)
                posted[hero.city] -= 1
                posted[city.name] += 1

    at_front = {city.name for city in front}
    send((hero for hero in free if hero.city not in at_front and is_fighter(hero)), fighters_lacking)
    send(sorted(free, key=lambda hero: (hero.city in at_front, -hero.leadership)), leaders_lacking)
    return list(moves.values())


def _heroes_kept(context: Context, city: City, constants: Constants) -> int:
    """At the front, enough to lead a full garrison and to staff one task besides."""
    if not context.enemies_of(city):
        return constants.rear_heroes
    leaders = max(heroes_to_lead(_full_garrison(city, constants), constants), constants.frontline_heroes)
    return leaders + constants.heroes_per_task


def _heroes_to_attack(context: Context, city: City, constants: Constants) -> int:
    """Enough to lead an army that has the odds, by either route, against the city's weakest enemy."""
    weakest = min(enemy.soldiers for enemy in context.enemies_of(city))
    odds = max(constants.target_first_odds, constants.own_city_first_odds)
    army = min(math.ceil(weakest * odds / 100), _full_garrison(city, constants))
    return heroes_to_lead(max(army, constants.least_army), constants)


def _full_garrison(city: City, constants: Constants) -> int:
    return max(city.soldiers, constants.cap_soldiers)
