"""Drawing the colony."""

from collections.abc import Iterator

from retinue import Runtime
from retinue.scenarios import Box, Dot, Frame, Label, Line, Shape
from retinue.scenarios.colony.world import SIDE, World, corners_of_districts
from retinue.scenarios.maps import extent

_MODES = {
    "chop": "#8fd16a",
    "mine": "#b9c4d6",
    "haul": "#e0b070",
    "cook": "#f0963c",
    "build": "#58b7f0",
    "eat": "#f5e663",
    "sleep": "#b992f2",
    "muster": "#f0574f",
    "idle": "#777b84",
}
_THINGS = {
    "tree": ("#2f5d3a", 1.0),
    "rock": ("#565b66", 1.0),
    "bush": ("#7a3d5c", 0.7),
    "log": ("#8a6238", 0.5),
    "stone": ("#8d939e", 0.45),
    "meal": ("#c9bd55", 0.45),
    "pile": ("#6b4d2b", 1.5),
    "bed": ("#4d4166", 1.2),
    "stove": ("#8a4524", 1.2),
    "blueprint": ("#26506e", 1.4),
    "hut": ("#6f6553", 1.4),
}
_DOOR = 4


def draw(world: World, backdrop: list[Shape], ai: Runtime) -> Frame:
    shapes: list[Shape] = []
    for id, thing in world.things.items():
        (x, y), (colour, size) = thing.at, _THINGS[thing.kind]
        shapes.append(Box(round(x - size / 2, 2), round(y - size / 2, 2), size, size, colour, f"things[{id}]"))
        if thing.kind == "pile":
            shapes.append(Label(x, y, str(thing.amount), 1.2))
    for name, colonist in world.colonists.items():
        position = colonist.position(world.tick)
        if colonist.task is not None:
            shapes.append(Line(position, colonist.task.way[-1], "#39423b"))
        shapes.append(Dot(*position, 0.55, _MODES.get(ai.npcs[name].mode or "idle", ""), name))
    width, height = extent(corners_of_districts(len(world.colonists)), SIDE, SIDE)
    caption = (
        f"{len(world.colonists):,} colonists, {len(world.things):,} things, {sum(world.done.values()):,} jobs done"
    )
    return Frame(width, height, shapes, caption, _MODES, backdrop=backdrop)


def ground(colonists: int) -> Iterator[Shape]:
    corners, half = corners_of_districts(colonists), (SIDE - _DOOR) / 2
    yield from (Box(x, y, SIDE, SIDE, "#1d241f") for x, y in corners)
    for x, y in corners:
        if x:
            yield from (Box(x - 0.4, top, 0.8, half, "#8b8575") for top in (y, y + SIDE - half))
