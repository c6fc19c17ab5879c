"""A faction's strategist for a turn-based game of cities and heroes. Every piece is a function that stands alone."""

from retinue.agents.strategy.armies import Move, WarPlan, dispatch_heroes, plan_war, role_of
from retinue.agents.strategy.brain import StrategyPlanner, board_facts, build_faction, realm_data
from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.decider import Attack, attack_candidates, can_expand, choose_attacks, stances
from retinue.agents.strategy.domestic import Job, battle_priority, best_task, city_needs, match_heroes, task_priorities
from retinue.agents.strategy.pipeline import TurnPlan, plan_turn
from retinue.agents.strategy.realm import City, Context, Hero, Task

__all__ = [
    "Attack",
    "City",
    "Constants",
    "Context",
    "Hero",
    "Job",
    "Move",
    "StrategyPlanner",
    "Task",
    "TurnPlan",
    "WarPlan",
    "attack_candidates",
    "battle_priority",
    "best_task",
    "board_facts",
    "build_faction",
    "can_expand",
    "choose_attacks",
    "city_needs",
    "dispatch_heroes",
    "match_heroes",
    "plan_turn",
    "plan_war",
    "realm_data",
    "role_of",
    "stances",
    "task_priorities",
]
