"""War plans. A plan is only a value, so one that is dropped has cost nothing."""

from typing import NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.decider import Attack
from retinue.agents.strategy.formulas import has_odds, rations, role_of
from retinue.agents.strategy.realm import Context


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


def plan_war(context: Context, attack: Attack, constants: Constants) -> WarPlan | None:
    """None if the army that would really march is too small, cannot be fed, or lacks the odds."""
    city = context.cities[attack.source]
    ranked = sorted(context.available(city), key=lambda hero: -hero.leadership)
    leaders = [hero for hero in ranked if role_of(hero, constants) == "combat"] or ranked[: constants.stand_in_heroes]
    armies, left = [], city.soldiers
    for hero in leaders[: max(len(context.residents[city.name]) - 1, 0)]:  # one stays at home
        if share := min(left, constants.soldiers_per_hero):
            armies.append((hero.name, share))
            left -= share
    soldiers = city.soldiers - left
    food = rations(soldiers, constants)
    if (
        soldiers < constants.least_army
        or city.food < food
        or not has_odds(soldiers, attack.theirs, attack.odds(constants))
    ):
        return None
    return WarPlan(attack.source, attack.target, tuple(armies), food)
