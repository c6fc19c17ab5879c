"""The hero dispatcher: combat heroes go from the rear to the front."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.formulas import role_of
from retinue.agents.strategy.realm import Context, Hero


class Move(NamedTuple):
    """A hero's journey from one city to another."""

    hero: str
    source: str
    target: str


def dispatch_heroes(context: Context, constants: Constants) -> list[Move]:
    """Send spare combat heroes from the rear to the front-line cities that lack them."""
    spare, moves = _spare_heroes(context, constants), []
    for city in context.own:
        if context.enemies_of(city):
            fighters = sum(role_of(hero, constants) == "combat" for hero in context.residents[city.name])
            drawn = islice(spare, max(constants.frontline_heroes - fighters, 0))
            moves += [Move(hero.name, hero.city, city.name) for hero in drawn]
    return moves


def _spare_heroes(context: Context, constants: Constants) -> Iterator[Hero]:
    """Only those who can leave, so that one who cannot uses up no city's draw."""
    for city in context.own:
        if not context.enemies_of(city):
            fighters = [hero for hero in context.available(city) if role_of(hero, constants) == "combat"]
            yield from fighters[: max(len(context.residents[city.name]) - 1, 0)]
