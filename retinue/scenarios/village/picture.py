"""Drawing the village."""

import math
from collections.abc import Iterator

from retinue import Runtime
from retinue.scenarios import Box, Dot, Frame, Label, Shape
from retinue.scenarios.maps import Point
from retinue.scenarios.village.brain import BEDS_PER_WARD
from retinue.scenarios.village.world import PLOT, SITES, Land, Villager, World

_GROUND = {"cottage": "#4a4038", "hall": "#454a58", "field": "#57532c", "store": "#54422f", "woods": "#27432f"}
_MODES = {"work": "#e9dfc4", "eat": "#f0963c", "drink": "#58b7f0", "sleep": "#b992f2", "shelter": "#f0574f"}


def draw(world: World, land: Land, backdrop: list[Shape], ai: Runtime) -> Frame:
    x, y, width, _ = SITES["store"]
    shapes: list[Shape] = [
        Label(left + x + width / 2, top + y - 0.8, f"{store.bread} bread", 1.25, "#9aa08f")
        for (left, top), store in zip(land.plots, world.stores, strict=True)
    ]
    for name, villager in world.villagers.items():
        colour = _MODES.get(next(iter(ai.npcs[name].modes), ""), "#8b8f98")
        shapes.append(Dot(*_position(villager, land, world.tick), 0.5, colour, name))
    beds = land.wards * BEDS_PER_WARD
    caption = f"{len(world.villagers):,} villagers, {beds:,} beds, {land.well_places} places at the well"
    return Frame(
        land.width, land.height, shapes, f"RAID!  {caption}" if world.raid else caption, _MODES, backdrop=backdrop
    )


def buildings(land: Land) -> Iterator[Shape]:
    for ward, (left, top) in enumerate(land.plots):
        yield Box(left + 0.3, top + 0.3, PLOT[0] - 0.6, PLOT[1] - 0.6, "#222a24")
        for site, (x, y, width, height) in SITES.items():
            yield Box(left + x, top + y, width, height, _GROUND[site])
            if site != "store":
                yield Label(left + x + width / 2, top + y - 0.8, site, 1.25, "#9aa08f")
        for bed in range(BEDS_PER_WARD):
            x, y = land.bed(ward, bed)
            yield Box(x - 0.75, y - 1.2, 1.5, 2.4, "#2b2521", f"bed[{bed}] of squad {ward}")
    yield Box(land.square[0] + 0.3, land.square[1] + 0.3, PLOT[0] - 0.6, PLOT[1] - 0.6, "#2c2e30")
    yield Dot(*land.well, 1.7, "#23506e", thing="well")
    yield Label(*land.well, "well", 1.25)


def _position(villager: Villager, land: Land, tick: int) -> Point:
    task = villager.task
    if task is not None and task.name == "sleep":
        return land.bed(villager.ward, int(task.args[0]))
    x, y = villager.position_at(tick)
    if task is not None and task.name == "drink":
        share = 2.3 / math.dist((x, y), land.well)
        return land.well[0] + (x - land.well[0]) * share, land.well[1] + (y - land.well[1]) * share
    return x, y
