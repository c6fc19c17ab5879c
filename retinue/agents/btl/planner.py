"""The candidate scorer as a planner: its winner becomes the steps of a turn."""

from collections.abc import Iterator
from random import Random
from typing import Any

from retinue import Fact, Facts, Step
from retinue.agents.btl.decision import Verdict, decide
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.situation import Situation
from retinue.agents.btl.terrain import Map
from retinue.agents.btl.units import Unit
from retinue.planners import Plan, Query

battle_map: Fact[Any] = Fact("map", "", shared="world")
cities = Fact("cities", {}, shared="world")
unit, nearby = Fact("unit", ()), Fact("nearby", ())
tile, has_fired = Fact("tile", 0), Fact("has_fired", False)


def situation_in(facts: Facts, map: Map) -> Situation:
    """The situation that a unit's facts describe."""
    me = Unit(*facts[unit])._replace(tile=facts[tile])
    return Situation(map, me, (Unit(*other) for other in facts[nearby]), facts[cities])


def steps_of(start: int, end: int, second: int | None) -> Iterator[Step]:
    if end != start:
        yield Step("move", (end,), requires=[tile == start], effects=[tile.set(end)])
    if second is not None:
        yield Step("attack", (second,), requires=[tile == end, ~has_fired], effects=[has_fired.set(True)])
    yield Step("end_turn")


class BtlPlanner:
    """Plans one unit's turn from the candidate with the best score."""

    facts = (battle_map, cities, unit, nearby, tile, has_fired)
    step_names = frozenset({"move", "attack", "end_turn"})

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self._maps: dict[object, Map] = {}

    def situation(self, query: Query) -> Situation:
        """The map is built once, and keeps the long-range routes that it has found."""
        if (map := self._maps.get(data := query.facts[battle_map])) is None:
            map = Map(**data)
            self._maps = {data: map}
        return situation_in(query.facts, map)

    def plan(self, query: Query) -> Plan:
        """A move and an attack, where the winner has them, then `end_turn`. The scores are its reasons."""
        situation = self.situation(query)
        verdict = decide(situation, self.policy, lambda sides: Random(query.seed).randrange(sides))
        start, winner = situation.unit.tile, verdict.winner
        if winner is None or query.facts[has_fired]:
            return Plan([Step("end_turn")], reasons=list(_reasons(verdict, situation)))
        return Plan(list(steps_of(start, winner.tile, winner.second)), reasons=list(_reasons(verdict, situation)))


def _reasons(verdict: Verdict, situation: Situation) -> Iterator[dict[str, object]]:
    xy = situation.map.grid.xy
    yield {"behaviour": situation.unit.behaviour, "at": xy(situation.unit.tile)}
    for group, candidates in verdict.best.items():
        name = f"{group:#x} {group.name.lower()}"
        if not candidates:
            yield {"group": name, "candidates": 0}
        for candidate in candidates:
            attack = {} if candidate.second is None else {"attack": xy(candidate.second)}
            chosen = {"chosen": True} if candidate is verdict.winner else {}
            yield {"group": name, "tile": xy(candidate.tile), **attack, "score": candidate.score, **chosen}
