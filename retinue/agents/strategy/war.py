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
    war = _drafted(context, attack, constants, tasks)
    return None if _lacking(war, context, attack, constants) else war


def lacking_for(context: Context, attack: Attack, constants: Constants) -> str:
    """Why `plan_war` gives None, in words, or "" if it does not."""
    return _lacking(_drafted(context, attack, constants, ()), context, attack, constants)


def _drafted(context: Context, attack: Attack, constants: Constants, tasks: Sequence[Task]) -> WarPlan:
    armies = _muster(context, context.cities[attack.source], attack, tasks, constants)
    return WarPlan(attack.source, attack.target, armies, rations(sum(soldiers for _, soldiers in armies), constants))


def _lacking(war: WarPlan, context: Context, attack: Attack, constants: Constants) -> str:
    soldiers, odds, food = war.soldiers, attack.odds(constants), context.cities[war.source].food
    if soldiers < constants.least_army:
        return f"an army: {soldiers} can march, and it takes {constants.least_army}"
    if not has_odds(soldiers, attack.theirs, odds):
        return f"the odds: {soldiers} can march, and it takes {odds}% of {attack.theirs}"
    return f"food: {soldiers} soldiers take {war.food}, and {war.source} has {food}" if war.food > food else ""


def _muster(
    context: Context, city: City, attack: Attack, tasks: Sequence[Task], constants: Constants
) -> tuple[tuple[str, int], ...]:
    each = constants.soldiers_per_hero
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
    return tuple((hero.name, min(soldiers - place * each, each)) for place, hero in enumerate(marching))


def _readiest_first(
    heroes: list[Hero], context: Context, city: City, tasks: Sequence[Task], constants: Constants
) -> list[Hero]:
    battles = battle_priorities("atk", tasks)
    priorities = task_priorities(city, "atk", tasks, context.total("gold"), constants) | battles
    return sorted(heroes, key=lambda hero: best_task(hero, priorities, constants) not in battles)
