"""One faction's whole plan, from the snapshot to the steps, as the map grows."""

from functools import partial

from measuring import Row, median_seconds

from retinue import Facts
from retinue.agents.strategy import StrategyPlanner, board_facts, realm_data
from retinue.planners import Query
from retinue.scenarios.strategy.campaign_file import even_campaign, load_campaign


def planning(cities):
    setup = load_campaign(even_campaign(factions=2, seed=0, columns=cities // 4))
    parts = setup.cities.values(), setup.heroes.values()
    facts = {fact.name: value for fact, value in board_facts("planning", *parts, {}, {}).items()}
    facts |= {"faction": "realm 1", "realm": realm_data(*parts, setup.tasks.values())}
    return partial(StrategyPlanner().plan, Query(Facts(facts)))


def measure():
    sizes = (20, 200, 2000)
    each = [seconds * 1e6 / size for size, seconds in zip(sizes, median_seconds(*map(planning, sizes)), strict=True)]
    for size, cost in zip(sizes[1:], each[1:], strict=True):
        yield Row(f"a faction's plan, for each of {size:,} cities", "µs", cost, each[0], "with 20 cities")
