"""The city evaluator, the task priority calculator and the hero-task matcher."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.realm import STOCKS, City, Hero, Stance, Task


class Job(NamedTuple):
    """A hero's task for this turn, with its cost and the scores that chose it."""

    hero: str
    city: str
    task: str
    gold: int
    match: float
    priority: int


def city_needs(city: City, constants: Constants) -> dict[str, int]:
    """The priority, up to 100, of each stock that is below its alert level."""
    levels = ((stock, getattr(city, stock), getattr(constants, f"alert_{stock}")) for stock in STOCKS)
    return {stock: min((alert - value) * 100 // alert, 100) for stock, value, alert in levels if value < alert}


def task_priorities(
    city: City, stance: Stance, tasks: Iterable[Task], purse: int, constants: Constants
) -> dict[Task, int]:
    """The domestic tasks that are worth doing. A need lifts even one whose base is 0."""
    needs = city_needs(city, constants)
    priorities = {
        task: task.base(stance) + constants.need_weight * needs.get(task.output, 0) // 100
        for task in tasks
        if task.output and task.gold <= purse and getattr(city, task.output) < getattr(constants, f"cap_{task.output}")
    }
    return {task: priority for task, priority in priorities.items() if priority > 0}


def battle_priority(stance: Stance, tasks: Iterable[Task]) -> int:
    """The highest base priority of a battle task under this stance."""
    return max(battle_priorities(stance, tasks).values(), default=0)


def battle_priorities(stance: Stance, tasks: Iterable[Task]) -> dict[Task, int]:
    """The battle tasks that are worth doing, to set beside those of `task_priorities`."""
    return {task: task.base(stance) for task in tasks if task.output is None and task.base(stance) > 0}


def best_task(hero: Hero, priorities: Mapping[Task, int], constants: Constants) -> Task | None:
    """The task with the highest match plus weighted priority for this hero, whatever the other heroes do."""

    def rank(task: Task) -> tuple[float, str]:
        return -_task_value(match_score(hero, task, constants), priorities[task], constants), task.name

    return min(priorities, key=rank, default=None)


def match_heroes(heroes: Sequence[Hero], priorities: Mapping[Task, int], purse: int, constants: Constants) -> list[Job]:
    """The best pairings first. Each hero gets one job at most, and their costs together stay within the purse."""
    pairings = [(hero, task, match_score(hero, task, constants)) for hero in heroes for task in priorities]
    suited = {task for _, task, match in pairings if match >= constants.good_match}
    pairings.sort(key=lambda pair: (-_task_value(pair[2], priorities[pair[1]], constants), pair[0].name, pair[1].name))
    jobs: dict[str, Job] = {}
    staff: Counter[Task] = Counter()
    for hero, task, match in pairings:
        has_room = staff[task] < (constants.heroes_per_task if task in suited else 1)
        if hero.name not in jobs and has_room and task.gold <= purse:
            jobs[hero.name] = Job(hero.name, hero.city, task.name, task.gold, match, priorities[task])
            staff[task] += 1
            purse -= task.gold
    return list(jobs.values())


def match_score(hero: Hero, task: Task, constants: Constants) -> float:
    scores: list[int] = [getattr(hero, attribute) for attribute in task.attributes]
    return sum(scores) / len(scores) if scores else constants.plain_match


def _task_value(match: float, priority: int, constants: Constants) -> float:
    return match + constants.priority_weight * priority / 100
