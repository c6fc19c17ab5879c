"""A faction's machine, and the facts that the game shares with all the factions."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from retinue import Context, Fact, Machine, Mode, Step
from retinue.agents.strategy import planner
from retinue.agents.strategy.pipeline import TurnPlan
from retinue.agents.strategy.planner import PHASES, StrategyPlanner, phase
from retinue.agents.strategy.realm import City, Hero, Task
from retinue.agents.strategy.realm import Context as FactionContext


def build_faction(strategist: StrategyPlanner | None = None) -> Machine:
    """Spawn it with `faction=name`. One plan lasts through the phases of a turn, so the two are parallel regions."""
    strategist = strategist or StrategyPlanner()

    def sit_out(context: Context) -> Iterable[Step]:
        nothing = TurnPlan([], [], [], [])
        return planner.steps_of(nothing, FactionContext("", (), ()), context.facts[phase], strategist.constants)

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
        planner.owner: {city.name: city.owner for city in cities},
        planner.posted: {hero.name: hero.city for hero in heroes},
        planner.job: jobs,
        planner.fought: fought,
        **{fact: {city.name: getattr(city, stock) for city in cities} for stock, fact in planner.stocks.items()},
    }
