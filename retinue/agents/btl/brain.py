"""A unit's machine, and what the game tells it when its turn comes."""

from collections.abc import Mapping

from retinue import Fact, Machine, Mode, Step
from retinue.agents.btl.formulas import SUPPORT_RADIUS
from retinue.agents.btl.hexes import Grid
from retinue.agents.btl.planner import BtlPlanner
from retinue.agents.btl.units import Unit

my_turn = Fact("my_turn", False)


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
