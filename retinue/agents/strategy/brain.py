"""A faction's mind: the facts of the board, the planner that makes a turn's plan into steps, and its machine."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from retinue import Context as HookContext
from retinue import Fact, Facts, Machine, Mode, Step
from retinue.agents.strategy.armies import WarPlan
from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.pipeline import TurnPlan, plan_turn
from retinue.agents.strategy.realm import STOCKS, City, Context, Hero, Task
from retinue.planners import Plan, Query

PHASES = ("none", "planning", "execution", "battle")

faction = Fact("faction", "")
phase = Fact("phase", "none", choices=PHASES, shared="world")
realm: Fact[Any] = Fact("realm", "", shared="world")
owner, posted, job, battles = (Fact(name, {}, shared="world") for name in ("owner", "posted", "job", "fought"))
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

    facts = (faction, phase, realm, owner, posted, job, battles, *stocks.values())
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
        already = query.facts[battles[context.faction]] or ()
        return plan_turn(context, tasks, self.constants, fought=already, wars_only=query.facts[phase] == "battle")


def build_faction(strategist: StrategyPlanner | None = None) -> Machine:
    """Spawn it with `faction=name`. One plan lasts through the phases of a turn, so the two are parallel regions."""
    strategist = strategist or StrategyPlanner()

    def sit_out(context: HookContext) -> Iterable[Step]:
        nothing = TurnPlan([], [], [], [])
        return steps_of(nothing, Context("", (), ()), context.facts[phase], strategist.constants)

    council = [  # a faction is bound by its plan for the turn, whatever the others do meanwhile
        Mode("plan", tasks=[("turn",)], planner=strategist, reconsider=False),
        Mode("sit out", do=sit_out, safe=True, reconsider=False),
    ]
    phases = [Mode(name, when=[phase == name]) for name in PHASES[1:]]
    regions = [Mode("phase", children=phases), Mode("council", children=council)]
    return Machine(Mode("turn", when=[phase != "none"], parallel=True, children=regions), Mode("none", safe=True))


def realm_data(cities: Iterable[City], heroes: Iterable[Hero], tasks: Iterable[Task]) -> dict[str, object]:
    """What never changes. Register it, and share the handle as `realm`."""
    roads = {city.name: city.roads for city in cities}
    return {"roads": roads, "heroes": {hero.name: hero[2:] for hero in heroes}, "tasks": list(tasks)}


def board_facts(
    now: str,
    cities: Collection[City],
    heroes: Iterable[Hero],
    jobs: Mapping[str, str],
    fought: Mapping[str, Sequence[tuple[str, str]]],
) -> dict[Fact, object]:
    """For `Runtime.share`. `jobs` is by hero and `fought` by faction, both for this turn alone."""
    return {
        phase: now,
        owner: {city.name: city.owner for city in cities},
        posted: {hero.name: hero.city for hero in heroes},
        job: jobs,
        battles: fought,
        **{fact: {city.name: getattr(city, stock) for city in cities} for stock, fact in stocks.items()},
    }
