"""War plans. A plan is only a value, so one that is dropped has cost nothing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.decider import Attack
from retinue.agents.strategy.domestic import battle_priorities, best_task, task_priorities
from retinue.agents.strategy.formulas import effective_soldiers, has_odds, rations, role_of
from retinue.agents.strategy.realm import City, Context, Hero, Task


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


def plan_war(context: Context, attack: Attack, constants: Constants, tasks: Sequence[Task] = ()) -> WarPlan | None:
    """None if the army that would really march is too small, cannot be fed, or lacks the odds.

    With `tasks`, the heroes whose best task is the battle are the first to join the combat heroes.
    """
    city, each, odds = context.cities[attack.source], constants.soldiers_per_hero, attack.odds(constants)
    ranked = sorted(context.available(city), key=lambda hero: -hero.leadership)
    fighters = [hero for hero in ranked if role_of(hero, constants) == "combat"]
    leaders = fighters or ranked[: constants.stand_in_heroes]
    strength = len(leaders) * each
    if fighters or not has_odds(strength, attack.theirs, odds):
        # The attack was chosen on the strength of all the city's heroes, so others join as far as the food goes.
        strength = max(strength, min(attack.ours, city.food * constants.soldiers_per_food))
        leaders += _readiest_first([hero for hero in ranked if hero not in leaders], context, city, tasks, constants)
    strength = min(strength, effective_soldiers(city.soldiers, len(context.residents[city.name]), constants))
    marching = sorted(leaders[: math.ceil(strength / each)], key=lambda hero: -hero.leadership)
    armies = tuple((hero.name, min(strength - place * each, each)) for place, hero in enumerate(marching))
    soldiers = min(strength, len(marching) * each)
    food = rations(soldiers, constants)
    if soldiers < constants.least_army or city.food < food or not has_odds(soldiers, attack.theirs, odds):
        return None
    return WarPlan(attack.source, attack.target, armies, food)


def _readiest_first(
    heroes: list[Hero], context: Context, city: City, tasks: Sequence[Task], constants: Constants
) -> list[Hero]:
    battles = battle_priorities("atk", tasks)
    priorities = task_priorities(city, "atk", tasks, context.total("gold"), constants) | battles
    return sorted(heroes, key=lambda hero: best_task(hero, priorities, constants) not in battles)
