"""Raising armies: heroes go from the rear to the front, and there they lead the soldiers of a war plan.

A plan is only a value, so one that is dropped has cost nothing.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.decider import Attack, effective_soldiers, has_odds, rations
from retinue.agents.strategy.domestic import battle_priorities, best_task, task_priorities
from retinue.agents.strategy.realm import City, Context, Hero, Task


class Move(NamedTuple):
    """A hero's journey from one city to another."""

    hero: str
    source: str
    target: str


class WarPlan(NamedTuple):
    """An army's march from one city on another, and the food that it takes."""

    source: str
    target: str
    armies: tuple[tuple[str, int], ...]
    """Each hero, with their soldiers."""
    food: int

    @property
    def soldiers(self) -> int:
        """The size of the whole army."""
        return sum(soldiers for _, soldiers in self.armies)


def role_of(hero: Hero, constants: Constants) -> Literal["combat", "domestic", "balanced"]:
    """What a hero's attributes suit them for."""
    combat = hero.strength + hero.leadership + hero.intelligence
    domestic = hero.intelligence + hero.politics + hero.charm
    if combat >= constants.role_score and 100 * combat > constants.role_margin * domestic:
        return "combat"
    if domestic >= constants.role_score and 100 * domestic > constants.role_margin * combat:
        return "domestic"
    return "balanced"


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


def _heroes_to_lead(soldiers: int, constants: Constants) -> int:
    """How many heroes a city needs for this many of its soldiers to be effective."""
    return 1 + math.ceil(soldiers / constants.soldiers_per_hero)


def _heroes_kept(context: Context, city: City, constants: Constants) -> int:
    """At the front, enough to lead a full garrison and to staff one task besides."""
    if not context.enemies_of(city):
        return constants.rear_heroes
    leaders = max(_heroes_to_lead(_full_garrison(city, constants), constants), constants.frontline_heroes)
    return leaders + constants.heroes_per_task


def _heroes_to_attack(context: Context, city: City, constants: Constants) -> int:
    """Enough to lead an army that has the odds, by either route, against the city's weakest enemy."""
    weakest = min(enemy.soldiers for enemy in context.enemies_of(city))
    odds = max(constants.target_first_odds, constants.own_city_first_odds)
    army = min(math.ceil(weakest * odds / 100), _full_garrison(city, constants))
    return _heroes_to_lead(max(army, constants.least_army), constants)


def _full_garrison(city: City, constants: Constants) -> int:
    return max(city.soldiers, constants.cap_soldiers)


def plan_war(context: Context, attack: Attack, constants: Constants, tasks: Sequence[Task] = ()) -> WarPlan | None:
    """None if the army that would really march is too small, cannot be fed, or lacks the odds.

    With `tasks`, the heroes whose best task is the battle are the first to join the combat heroes.
    """
    war = _drafted(context, attack, constants, tasks)
    return None if _lacking(war, context, attack, constants) else war


def lacking_for(context: Context, attack: Attack, constants: Constants) -> str:
    """Why `plan_war` gives None, in words, or "" if it does not."""
    return _lacking(_drafted(context, attack, constants, ()), context, attack, constants)


def _lacking(war: WarPlan, context: Context, attack: Attack, constants: Constants) -> str:
    soldiers, odds, food = war.soldiers, attack.odds(constants), context.cities[war.source].food
    if soldiers < constants.least_army:
        return f"an army: {soldiers} can march, and it takes {constants.least_army}"
    if not has_odds(soldiers, attack.theirs, odds):
        return f"the odds: {soldiers} can march, and it takes {odds}% of {attack.theirs}"
    return f"food: {soldiers} soldiers take {war.food}, and {war.source} has {food}" if war.food > food else ""


def _drafted(context: Context, attack: Attack, constants: Constants, tasks: Sequence[Task]) -> WarPlan:
    city, each = context.cities[attack.source], constants.soldiers_per_hero
    ranked = sorted(context.available(city), key=lambda hero: -hero.leadership)
    fighters = [hero for hero in ranked if role_of(hero, constants) == "combat"]
    leaders = fighters or ranked[: constants.stand_in_heroes]
    soldiers = len(leaders) * each
    if fighters or not has_odds(soldiers, attack.theirs, attack.odds(constants)):
        # The attack was chosen on what all the city's heroes could lead, so others join, as far as the food goes.
        soldiers = max(soldiers, min(attack.ours, city.food * constants.soldiers_per_food))
        called = set(leaders)
        leaders += _readiest_first([hero for hero in ranked if hero not in called], context, city, tasks, constants)
    soldiers = min(soldiers, effective_soldiers(city.soldiers, len(context.residents[city.name]), constants))
    marching = sorted(leaders[: math.ceil(soldiers / each)], key=lambda hero: -hero.leadership)
    armies = tuple((hero.name, min(soldiers - place * each, each)) for place, hero in enumerate(marching))
    return WarPlan(attack.source, attack.target, armies, rations(sum(count for _, count in armies), constants))


def _readiest_first(
    heroes: list[Hero], context: Context, city: City, tasks: Sequence[Task], constants: Constants
) -> list[Hero]:
    battles = battle_priorities("atk", tasks)
    priorities = task_priorities(city, "atk", tasks, context.total("gold"), constants) | battles
    return sorted(heroes, key=lambda hero: best_task(hero, priorities, constants) not in battles)
