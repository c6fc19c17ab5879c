"""The strategic decider: which attacks to make, and each city's stance."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from retinue.agents.strategy.constants import Constants
from retinue.agents.strategy.formulas import advantage, effective_soldiers, has_odds, rations
from retinue.agents.strategy.realm import City, Context, Stance

Route = Literal["target first", "own city first"]


class Attack(NamedTuple):
    """A possible attack from one city on another, with the soldiers on each side."""

    source: str
    target: str
    ours: int
    theirs: int
    advantage: float
    route: Route

    def odds(self, constants: Constants) -> int:
        """Our soldiers as a percentage of theirs, at the least, for an attack by this route."""
        return constants.target_first_odds if self.route == "target first" else constants.own_city_first_odds


def can_expand(context: Context, constants: Constants) -> bool:
    """Whether the faction has the gold, food and soldiers to attack at all."""
    return all(context.total(stock) >= getattr(constants, f"expand_{stock}") for stock in ("gold", "food", "soldiers"))


def attack_candidates(context: Context, constants: Constants) -> list[Attack]:
    """Those of both routes, by descending advantage."""
    if not can_expand(context, constants):
        return []
    candidates = [*_target_first(context, constants), *_own_city_first(context, constants)]
    return sorted(candidates, key=lambda attack: (-attack.advantage, attack.source, attack.target))


def choose_attacks(candidates: Iterable[Attack], most: int, viable: Callable[[Attack], object] = bool) -> list[Attack]:
    """A candidate that clashes or is not viable takes no place from the next."""
    chosen: list[Attack] = []
    for attack in candidates:
        if len(chosen) >= most:
            break
        if all(attack.source != other.source and attack.target != other.target for other in chosen) and viable(attack):
            chosen.append(attack)
    return chosen


def stances(context: Context, attacks: Iterable[Attack], constants: Constants) -> dict[str, Stance]:
    """By city: "atk" where an attack starts, "def" if it is threatened and nobody attacks, or else "dev"."""
    sources = {attack.source for attack in attacks}

    def stance(city: City) -> Stance:
        if sources:
            return "atk" if city.name in sources else "dev"
        return (
            "def" if any(enemy.soldiers >= constants.threat_soldiers for enemy in context.enemies_of(city)) else "dev"
        )

    return {city.name: stance(city) for city in context.own}


def _target_first(context: Context, constants: Constants) -> Iterator[Attack]:
    strongest: dict[str, City] = {}
    for city in context.own:
        for enemy in context.enemies_of(city):
            if enemy.name not in strongest or city.soldiers > strongest[enemy.name].soldiers:
                strongest[enemy.name] = city
    for target, source in strongest.items():
        attack = _attack(context, source, context.cities[target], "target first", constants)
        if has_odds(attack.ours, attack.theirs, attack.odds(constants)):
            yield attack


def _own_city_first(context: Context, constants: Constants) -> Iterator[Attack]:
    for city in context.own:
        if enemies := context.enemies_of(city):
            attack = _attack(context, city, min(enemies, key=lambda enemy: enemy.soldiers), "own city first", constants)
            supplied = city.food >= rations(attack.ours, constants) and attack.ours >= constants.own_city_first_floor
            if supplied and has_odds(attack.ours, attack.theirs, attack.odds(constants)):
                yield attack


def _attack(context: Context, source: City, target: City, route: Route, constants: Constants) -> Attack:
    ours = effective_soldiers(source.soldiers, len(context.residents[source.name]), constants)
    return Attack(source.name, target.name, ours, target.soldiers, advantage(ours, target.soldiers), route)
