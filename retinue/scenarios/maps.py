"""What the scenarios' maps have in common: plots that are laid out in rows, and the shortest ways through them."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

Point: TypeAlias = tuple[float, float]
Length = TypeVar("Length", int, float)
Place = TypeVar("Place")


def lay_out(plots: int, width: Length, height: Length, columns: int | None = None) -> list[tuple[Length, Length]]:
    """The top left corner of each plot, row by row. By default there are about as many rows as columns."""
    columns = columns or math.ceil(math.sqrt(plots))
    return [(plot % columns * width, plot // columns * height) for plot in range(plots)]


def extent(corners: Sequence[Point], width: float, height: float) -> Point:
    """The size of a map that has a plot at each of these corners."""
    return max(x for x, _ in corners) + width, max(y for _, y in corners) + height


def breadth_first(start: Place, neighbours: Callable[[Place], Iterable[Place]]) -> Iterator[tuple[Place, Place]]:
    """Each other place that can be reached, nearest first, with the one before it on a shortest way from `start`."""
    reached, frontier = {start}, deque([start])
    while frontier:
        for place in neighbours(previous := frontier.popleft()):
            if place not in reached:
                reached.add(place)
                frontier.append(place)
                yield place, previous
