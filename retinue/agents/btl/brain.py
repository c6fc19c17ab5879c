"""A unit's mind: its facts, the planner that makes the best candidate the steps of a turn, and its machine."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from retinue import Fact, Facts, Machine, Mode, Step
from retinue.agents.btl.board import Grid, Map, Situation
from retinue.agents.btl.decision import SUPPORT_RADIUS, Verdict, decide
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.units import Unit
from retinue.planners import Plan, Query

battle_map: Fact[Any] = Fact("map", "", shared="world")
cities = Fact("cities", {}, shared="world")
unit, nearby = Fact("unit", ()), Fact("nearby", ())
my_turn, tile, has_fired = Fact("my_turn", False), Fact("tile", 0), Fact("has_fired", False)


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
        winner, reasons = verdict.winner, list(_reasons(verdict, situation))
        if winner is None or query.facts[has_fired]:
            return Plan([Step("end_turn")], reasons=reasons)
        return Plan(list(steps_of(situation.unit.tile, winner.tile, winner.second)), reasons=reasons)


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


def build_unit(planner: BtlPlanner | None = None) -> Machine:
    """Its commands are `move(tile)`, `attack(tile)` and `end_turn`, which always comes, even if the planner fails."""
    return Machine(
        Mode("act", when=[my_turn], tasks=[("turn",)], planner=planner or BtlPlanner(), loop=True, reconsider=False),
        Mode("pass", when=[my_turn], do=[Step("end_turn")], loop=True),
        Mode("wait", safe=True),
    )


def turn_facts(unit: Unit, grid: Grid, units_by_tile: Mapping[int, Unit]) -> dict[str, object]:
    """The board around a unit as it is now. Only what is near goes in, so that a turn's cost is linear in units."""
    sight = max(unit.movement + max(unit.range, SUPPORT_RADIUS), unit.radius if unit.behaviour == 3 else 0)
    if sight**2 > len(units_by_tile):  # a radius may span the map, and then the units are fewer than the tiles
        nearby = [other for tile, other in sorted(units_by_tile.items()) if grid.distance(unit.tile, tile) <= sight]
    else:
        nearby = [units_by_tile[tile] for tile in sorted(grid.within(unit.tile, sight)) if tile in units_by_tile]
    return {"my_turn": True, "unit": unit, "tile": unit.tile, "has_fired": False, "nearby": nearby}
