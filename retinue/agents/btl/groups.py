"""The eight candidate groups. Each yields `(tile, second tile or None, score)`, in an order that is fixed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from typing import TypeAlias

from retinue.agents.btl.formulas import final_strategic_score, position_score
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.situation import Situation
from retinue.agents.btl.terrain import Routes
from retinue.agents.btl.units import STAYS_AT_SEA, Unit

Proposals: TypeAlias = Iterator[tuple[int, int | None, int]]


class Group(IntEnum):
    """The groups of rules that propose candidates, by their numbers in the BTL format."""

    HOLD, MOVE, ATTACK, STRATEGIC, POSITION, STAGING, SCRIPT, SECOND_SCRIPT = range(0x1000, 0x9000, 0x1000)


class Proposer:
    """It has a method for each group, of the same name."""

    def __init__(self, situation: Situation, policy: Policy, draw: Callable[[int], int]) -> None:
        self._situation, self._policy, self._draw, self._unit = situation, policy, draw, situation.unit

    def hold(self) -> Proposals:
        yield self._unit.tile, None, self._policy.hold(self._situation)

    def move(self) -> Proposals:
        for tile in self._situation.landings:
            yield tile, None, self._policy.move(self._situation, tile)
            yield from self._attacks_from(tile)

    def attack(self) -> Proposals:
        if self._policy.may_attack_in_place(self._situation):
            yield from self._attacks_from(self._unit.tile)

    def strategic(self) -> Proposals:
        situation, unit, policy = self._situation, self._unit, self._policy
        routes = self._routes_to(list(self._anchors()))
        landings = [
            tile for tile in situation.landings if unit.behaviour != 2 or situation.distance(tile, unit.tile) == 1
        ]
        if (tile := self._furthest_along(routes, landings)) is not None:
            score = policy.strategic(situation, tile, routes[tile][0])
            yield tile, None, final_strategic_score(unit.behaviour, score, self._draw)

    def position(self) -> Proposals:
        for tile in (self._unit.tile, *self._situation.landings):
            yield tile, None, position_score(self._situation, tile, self._policy.weight)

    def staging(self) -> Proposals:
        situation, unit = self._situation, self._unit
        targets = {
            other.tile: other
            for other in situation.hostiles
            if situation.distance(unit.tile, other.tile) <= unit.radius
        }
        engagements = [
            (tile, target.tile, self._policy.attack(situation, tile, target))
            for target in targets.values()
            for tile in situation.landings
            if situation.distance(tile, target.tile) <= unit.range
        ]
        yield from engagements
        if targets and not engagements:
            yield from self._approach(targets)

    def script(self) -> Proposals:
        if (tile := self._toward(self._unit.target)) is not None:
            yield tile, None, self._policy.script(self._situation, tile)

    def second_script(self) -> Proposals:
        if (tile := self._toward(self._unit.second_target)) is not None:
            yield tile, None, self._policy.second_script(self._situation)

    def _approach(self, targets: Mapping[int, Unit]) -> Proposals:
        """Toward the nearest empty tile from which one of them is in range."""
        situation, unit, map = self._situation, self._unit, self._situation.map
        occupied = {other.tile for other in situation.others}
        ends = [(tile, at) for at in targets for tile in map.grid.within(at, unit.range) if tile not in occupied]
        routes = map.detours(unit, ends, {other.tile for other in situation.hostiles})
        if (tile := self._furthest_along(routes, situation.landings)) is not None:
            yield tile, None, self._policy.approach(situation, tile, targets[routes[tile][1]])

    def _anchors(self) -> Iterator[tuple[int, int]]:
        """Each hostile city with its handicap. For a unit that may not land, the nearest water stands for the city."""
        situation, unit = self._situation, self._unit
        is_seabound = unit.restriction == STAYS_AT_SEA and situation.map.terrain[unit.tile].sea
        for city in sorted(filter(situation.is_hostile_city, situation.cities)):
            handicap = self._policy.anchor_handicap(situation, city)
            if is_seabound:
                berth = situation.map.berth(unit.tile, city)
                yield berth, handicap + self._policy.berth_handicap(situation, berth, city)
            else:
                yield city, handicap

    def _attacks_from(self, tile: int) -> Proposals:
        for target in self._situation.targets_from(tile):
            yield tile, target.tile, self._policy.attack(self._situation, tile, target)

    def _toward(self, target: int | None) -> int | None:
        map = self._situation.map
        if target is None or not 0 <= target < len(map.terrain):
            return None
        return self._furthest_along(self._routes_to([(target, 0)]), self._situation.landings)

    def _routes_to(self, goals: list[tuple[int, int]]) -> Routes:
        """Round ground that is too heavy for the unit or, where there is no way round, as far as its edge."""
        map, unit = self._situation.map, self._unit
        routes = map.routes(goals, unit.restriction, unit.movement)
        return routes if unit.tile in routes else map.routes(goals, unit.restriction)

    def _furthest_along(self, routes: Routes, landings: Iterable[int]) -> int | None:
        """Of the landings that bring the unit closer to the goal that is best from where it stands."""
        if self._unit.tile not in routes:
            return None
        cost, goal = routes[self._unit.tile]
        closer = (tile for tile in landings if tile in routes and routes[tile][1] == goal and routes[tile][0] < cost)
        return min(closer, key=lambda tile: routes[tile][0], default=None)
