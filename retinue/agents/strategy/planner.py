"""The pipeline as a planner: its plan becomes steps, each with what it needs and what it must bring about."""

from collections.abc import Iterator
from typing import Any

from retinue import Fact, Facts, Step
from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.pipeline import TurnPlan, plan_turn
from retinue.agents.strategy.realm import STOCKS, City, Context, Hero, Task
from retinue.agents.strategy.war import WarPlan
from retinue.planners import Plan, Query

PHASES = ("none", "planning", "execution", "battle")

faction = Fact("faction", "")
phase = Fact("phase", "none", choices=PHASES, shared="world")
realm: Fact[Any] = Fact("realm", "", shared="world")
owner, posted, job, fought = (Fact(name, {}, shared="world") for name in ("owner", "posted", "job", "fought"))
stocks = {stock: Fact(stock, {}, shared="world") for stock in STOCKS}


def context_in(facts: Facts) -> Context:
    fixed, owners, postings = facts[realm], facts[owner], facts[posted]
    held = [facts[fact] for fact in stocks.values()]
    cities = (
        City(name, owners[name], roads, *(stock[name] for stock in held)) for name, roads in fixed["roads"].items()
    )
    heroes = (Hero(name, postings[name], *attributes) for name, attributes in fixed["heroes"].items())
    return Context(facts[faction], cities, heroes, facts[job])


def steps_of(plan: TurnPlan, context: Context, now: str, constants: Constants) -> Iterator[Step]:
    """`confirm` and `muster` end when every faction has got that far, and the next phase begins."""
    ours = context.faction
    if now == "planning":
        yield Step("confirm", effects=[phase.set("execution")])
    for hero, source, target in plan.moves:
        needs = [posted[hero] == source, ~job[hero], owner[target] == ours]
        yield Step("move_hero", (hero, target), needs, [posted[hero].set(target), job[hero].set("travel")])
    for hero, city, task, *_ in plan.jobs:
        yield Step("work", (hero, task), [posted[hero] == city, ~job[hero], owner[city] == ours], [job[hero].set(task)])
    if now != "battle":
        yield Step("muster", effects=[phase.set("battle")])
    yield from (_march(war, context, constants) for war in plan.wars)
    yield Step("end_turn")


def _march(war: WarPlan, context: Context, constants: Constants) -> Step:
    target, soldiers, food = context.cities[war.target], stocks["soldiers"], stocks["food"]
    odds = min(constants.target_first_odds, constants.own_city_first_odds)
    needs = [
        owner[war.source] == context.faction,
        owner[war.target] == target.owner,
        soldiers[war.source] >= war.soldiers,
        soldiers[war.target] <= max(100 * war.soldiers // max(odds, 1), target.soldiers),
        food[war.source] >= war.food,
        *(posted[hero] == war.source for hero, _ in war.armies),
    ]
    return Step("march", tuple(war), needs, [job[hero].set("war") for hero, _ in war.armies])


class StrategyPlanner:
    """Plans a faction's whole turn with `plan_turn`."""

    facts = (faction, phase, realm, owner, posted, job, fought, *stocks.values())
    step_names = frozenset({"confirm", "move_hero", "work", "muster", "march", "end_turn"})

    def __init__(self, constants: Constants | None = None) -> None:
        self.constants = constants or Constants()

    def plan(self, query: Query) -> Plan:
        """Asked again in the battle phase, after a plan was overtaken, it plans only the wars still open to it."""
        context = context_in(query.facts)
        turn = self.draft(query, context, [Task(*task) for task in query.facts[realm]["tasks"]])
        return Plan(list(steps_of(turn, context, query.facts[phase], self.constants)), reasons=turn.reasons)

    def draft(self, query: Query, context: Context, tasks: list[Task]) -> TurnPlan:
        """The turn before it becomes steps. Override it to change the strategy."""
        already = query.facts[fought[context.faction]] or ()
        return plan_turn(context, tasks, self.constants, fought=already, wars_only=query.facts[phase] == "battle")
