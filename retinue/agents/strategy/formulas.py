"""The strategist's arithmetic."""

import math
from typing import Literal

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.realm import Hero, Task


def role_of(hero: Hero, constants: Constants) -> Literal["combat", "domestic", "balanced"]:
    """What a hero's attributes suit them for."""
    combat = hero.strength + hero.leadership + hero.intelligence
    domestic = hero.intelligence + hero.politics + hero.charm
    if combat >= constants.role_score and 100 * combat > constants.role_margin * domestic:
        return "combat"
    if domestic >= constants.role_score and 100 * domestic > constants.role_margin * combat:
        return "domestic"
    return "balanced"


def effective_soldiers(soldiers: int, heroes: int, constants: Constants) -> int:
    return max(min(soldiers, (heroes - 1) * constants.soldiers_per_hero), 0)


def heroes_to_lead(soldiers: int, constants: Constants) -> int:
    """How many heroes a city needs for this many of its soldiers to be effective."""
    return 1 + math.ceil(soldiers / constants.soldiers_per_hero)


def advantage(ours: int, theirs: int) -> float:
    return ours / max(1, theirs)


def has_odds(ours: int, theirs: int, percent: int) -> bool:
    return 100 * ours >= percent * theirs


def rations(soldiers: int, constants: Constants) -> int:
    return soldiers // constants.soldiers_per_food


def need_priority(value: int, alert: int) -> int:
    return min((alert - value) * 100 // alert, 100)


def adjusted_priority(base: int, need: int, constants: Constants) -> int:
    return base + constants.need_weight * need // 100


def match_score(hero: Hero, task: Task, constants: Constants) -> float:
    scores: list[int] = [getattr(hero, attribute) for attribute in task.attributes]
    return sum(scores) / len(scores) if scores else constants.plain_match


def task_value(match: float, priority: int, constants: Constants) -> float:
    return match + constants.priority_weight * priority / 100
