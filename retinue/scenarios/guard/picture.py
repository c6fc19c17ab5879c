"""Drawing the guardhouses."""

import math
from collections.abc import Iterable, Iterator

from retinue.scenarios import Box, Dot, Frame, Label, Line, Shape
from retinue.scenarios.guard.world import COVER, CRATE, DOOR, LANDMARKS, PLAN, POSTS, House, cells
from retinue.scenarios.maps import extent, lay_out

_MOST_HOUSES = 64
_WIDTH, _HEIGHT = len(PLAN[0]) + 1, len(PLAN) + 1
_LEGEND = {"guard": "#58b7f0", "intruder": "#f0574f", "door": "#c58a3d", "cover": "#3f7050", "ammunition": "#8a8440"}


class Painter:
    def __init__(self, houses: int) -> None:
        shown = min(houses, _MOST_HOUSES)
        plots = lay_out(shown, _WIDTH, _HEIGHT, columns=math.ceil(math.sqrt(shown / 1.5)))
        self._size = extent(plots, _WIDTH, _HEIGHT)
        self._corners = [(left + 0.5, top + 0.5) for left, top in plots]
        self._caption = f"the first {shown} of {houses:,} houses" if shown < houses else ""
        self._backdrop = [shape for corner in self._corners for shape in _building(*corner)]

    def draw(self, houses: Iterable[House]) -> Frame:
        shapes = [
            shape for corner, house in zip(self._corners, houses, strict=False) for shape in _people(house, *corner)
        ]
        return Frame(*self._size, shapes, self._caption, _LEGEND, backdrop=self._backdrop)


def _building(left: float, top: float) -> Iterator[Shape]:
    yield Box(left, top, _WIDTH - 1, _HEIGHT - 1, "#24272c")
    for colour, marked in (("#565b66", cells("#")), (_LEGEND["cover"], COVER), (_LEGEND["ammunition"], [CRATE])):
        yield from (Box(left + x, top + y, 1, 1, colour) for x, y in marked)
    for post in POSTS:
        yield Label(left + LANDMARKS[post][0] + 0.5, top + LANDMARKS[post][1] + 0.5, post[-1], 0.5, "#7d828c")


def _people(house: House, left: float, top: float) -> Iterator[Shape]:
    def middle(cell: tuple[int, int]) -> tuple[float, float]:
        return left + cell[0] + 0.5, top + cell[1] + 0.5

    yield Box(left + DOOR[0] + 0.3, top + DOOR[1], 0.4, 0.15 if house.door_open else 1, _LEGEND["door"])
    x, y = middle(house.at)
    if (foe := house.intruder) is not None:
        if house.task is not None and house.task.name == "attack":
            yield Line((x, y), middle(foe.at), "#f5e08a")
        yield Dot(*middle(foe.at), 0.36, _LEGEND["intruder"] if foe.hp > 0 else "#6b3532")
    yield Dot(x, y, 0.36, _LEGEND["guard"], house.guard)
    yield Label(x, y - 0.65, f"{house.hp} hp, {house.ammo} shots", 0.3)
