"""The stages of a faction's planning. The last, confirming the plan, is the runtime's adoption of it."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from retinue.agents.strategy.armies import Move, WarPlan, dispatch_heroes, lacking_for, plan_war
from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.decider import (
    WAR_STOCKS,
    Attack,
    attacks_considered,
    can_expand,
    choose_attacks,
    clashes,
    ruled_out,
    stances,
)
from retinue.agents.strategy.domestic import Job, battle_priority, city_needs, match_heroes, task_priorities
from retinue.agents.strategy.realm import Context, Task

Reasons = list[dict[str, object]]


class TurnPlan(NamedTuple):
    """All that a faction means to do in one turn, and why."""

    moves: list[Move]
    jobs: list[Job]
    wars: list[WarPlan]
    reasons: Reasons


def plan_turn(
    context: Context,
    tasks: Sequence[Task],
    constants: Constants,
    *,
    fought: Sequence[tuple[str, str]] = (),
    wars_only: bool = False,
) -> TurnPlan:
    """Round data lives in this call alone, so it starts clear. `fought` lists the attacks already made this turn."""
    totals = {stock: context.total(stock) for stock in WAR_STOCKS}
    reasons: Reasons = [
        {"stage": "context", "cities": len(context.own), **totals, "can_expand": can_expand(context, constants)}
    ]
    moves = [] if wars_only else dispatch_heroes(context, constants)
    reasons += [{"stage": "dispatch", **move._asdict()} for move in moves]
    context = _after(context, moves)
    # War plans are drafted with the stances: a dropped attack must set none, and those who march get no other job.
    attacks = _attacks(context, tasks, constants, fought, reasons)
    wars = [war for attack in attacks if (war := plan_war(context, attack, constants, tasks))]
    marching = {hero for war in wars for hero, _ in war.armies}
    jobs = [] if wars_only else _jobs(context, attacks, marching, tasks, constants, reasons)
    reasons += [{"stage": "war", **war._asdict()} for war in wars]
    return TurnPlan(moves, jobs, wars, [{"tag": "AI", **row} for row in reasons])


def _after(context: Context, moves: list[Move]) -> Context:
    """The journey is a hero's job for the turn."""
    posted = {move.hero: move.target for move in moves}
    heroes = (hero._replace(city=posted[hero.name]) if hero.name in posted else hero for hero in context.heroes)
    return Context(context.faction, context.cities.values(), heroes, context.busy.union(posted)) if moves else context


def _attacks(
    context: Context, tasks: Sequence[Task], constants: Constants, fought: Sequence[tuple[str, str]], reasons: Reasons
) -> list[Attack]:
    """Like any task, the battle is out at priority 0. A game that lists no battle task puts no such bar on war."""
    if any(task.output is None for task in tasks):
        priority = battle_priority("atk", tasks)
        reasons.append({"stage": "battle task", "priority": priority})
        if priority <= 0:
            return []
    considered = attacks_considered(context, constants)
    possible = [attack for attack in considered if not ruled_out(context, attack, constants)]
    candidates = [attack for attack in possible if not any(clashes(attack, *battle) for battle in fought)]
    chosen = choose_attacks(
        candidates, constants.max_attacks - len(fought), lambda attack: plan_war(context, attack, constants)
    )
    reasons += [{"stage": "fought already", "source": source, "target": target} for source, target in fought]
    # Both routes may find one attack. It has one row, for the route by which it got further.
    shown: dict[tuple[str, str], Attack] = {}
    for attack in (*chosen, *candidates, *considered):
        if (attack.source, attack.target) not in fought:
            shown.setdefault((attack.source, attack.target), attack)
    for attack in shown.values():
        row = {"stage": "attack", **attack._asdict(), "advantage": round(attack.advantage, 2)}
        reasons.append(row | _verdict(attack, chosen, fought, context, constants))
    return chosen


def _verdict(
    attack: Attack, chosen: list[Attack], fought: Sequence[tuple[str, str]], context: Context, constants: Constants
) -> dict[str, object]:
    if attack in chosen:
        return {"chosen": True}
    if lacks := ruled_out(context, attack, constants) or lacking_for(context, attack, constants):
        return {"dropped": True, "lacks": lacks}
    for source, target in (*fought, *[(other.source, other.target) for other in chosen]):
        if clashes(attack, source, target):
            return {"passed over": True, "lacks": f"a free city or target: {source} attacks {target}"}
    return {"passed over": True, "lacks": f"a place among the turn's {constants.max_attacks} attacks"}


def _jobs(
    context: Context,
    attacks: list[Attack],
    marching: Container[str],
    tasks: Sequence[Task],
    constants: Constants,
    reasons: Reasons,
) -> list[Job]:
    jobs, purse = [], context.total("gold")
    for name, stance in stances(context, attacks, constants).items():
        city = context.cities[name]
        priorities = task_priorities(city, stance, tasks, purse, constants)
        matched = match_heroes(
            [hero for hero in context.available(city) if hero.name not in marching], priorities, purse, constants
        )
        purse -= sum(job.gold for job in matched)
        jobs += matched
        ranks = {task.name: priority for task, priority in priorities.items()}
        reasons.append(
            {"stage": "city", "city": name, "stance": stance, "needs": city_needs(city, constants), "priorities": ranks}
        )
        reasons += [
            {"stage": "job", "hero": job.hero, "task": job.task, "match": round(job.match, 1)} for job in matched
        ]
    return jobs
