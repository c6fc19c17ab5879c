"""How a unit decides: the eight groups of candidates, and which of them each behaviour tries.

The formulas here are confirmed from the original game. What is not known is in `Policy`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from heapq import nlargest
from typing import NamedTuple, TypeAlias

from retinue.agents.btl.board import Routes, Situation
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.units import STAYS_AT_SEA, Unit

Proposals: TypeAlias = Iterator[tuple[int, int | None, int]]
"""Each is `(tile, second tile or None, score)`, in an order that is fixed."""

SUPPORT_RADIUS = 6
SUPPORT_SCALES = (8, 1, 15, 20, 12)
"""By the friend's behaviour."""
_RUNNERS_UP = 3


class Group(IntEnum):
    """The groups of rules that propose candidates, by their numbers in the BTL format."""

    HOLD, MOVE, ATTACK, STRATEGIC, POSITION, STAGING, SCRIPT, SECOND_SCRIPT = range(0x1000, 0x9000, 0x1000)


_GENERAL = (Group.HOLD, Group.MOVE, Group.STRATEGIC, Group.ATTACK)
GROUPS_BY_BEHAVIOUR = (
    _GENERAL,
    _GENERAL[1:],
    _GENERAL,
    (Group.HOLD, Group.ATTACK, Group.STAGING, Group.SECOND_SCRIPT),
    (Group.POSITION,),
)


class Candidate(NamedTuple):
    """A tile on which to end the turn, with its score and the group that proposed it."""

    group: Group
    tile: int
    second: int | None
    """The tile to attack."""
    score: int


class Verdict(NamedTuple):
    """What `decide` chose, if anything, and what it was chosen over."""

    winner: Candidate | None
    best: dict[Group, list[Candidate]]
    """The best few of each group that was tried, in the order of trying."""


def decide(situation: Situation, policy: Policy, draw: Callable[[int], int]) -> Verdict:
    """Of equal scores the earliest wins: `max` and `nlargest` both keep the order of ties."""
    unit, proposer = situation.unit, Proposer(situation, policy, draw)
    best: dict[Group, list[Candidate]] = {}

    def try_group(group: Group) -> list[Candidate]:
        proposals = nlargest(_RUNNERS_UP, getattr(proposer, group.name.lower())(), key=lambda proposal: proposal[2])
        best[group] = [Candidate(group, *proposal) for proposal in proposals]
        return best[group]

    if unit.target is not None and (scripted := try_group(Group.SCRIPT)):
        return Verdict(scripted[0], best)
    candidates = [candidate for group in GROUPS_BY_BEHAVIOUR[unit.behaviour] for candidate in try_group(group)]
    return Verdict(max(candidates, key=lambda candidate: candidate.score, default=None), best)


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


def final_strategic_score(behaviour: int, score: int, draw: Callable[[int], int]) -> int:
    """`draw(n)` is uniform in 0 to n - 1. What the original does with a smaller score is unknown, so it is refused."""
    if behaviour not in (0, 1, 2) or score < (2 if behaviour == 0 else 1):
        raise ValueError(f"behaviour {behaviour} has no known rule for a strategic score of {score}")
    if behaviour == 0:
        return score // 2 + draw(score // 2)
    return score if behaviour == 1 else score // 4 + draw(score - score // 4)


def position_score(situation: Situation, tile: int, weight: Callable[[Unit], int]) -> int:
    cost = 0
    for other in situation.others:
        if (distance := situation.distance(tile, other.tile)) <= SUPPORT_RADIUS:
            if other.alliance == situation.unit.alliance:
                cost -= weight(other) * SUPPORT_SCALES[other.behaviour] // distance
            else:
                cost += weight(other) // distance
    return max(10_000 - cost, 0)
