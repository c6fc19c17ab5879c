"""Odd-q hex geometry: flat-topped, with odd columns half a row lower. A tile's id is y * width + x."""

from collections.abc import Iterator

# North, then clockwise. This order, through paths and ties, is part of the behaviour.
_STEPS = (
    ((0, -1), (1, -1), (1, 0), (0, 1), (-1, 0), (-1, -1)),
    ((0, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)),
)


class Grid:
    """Flat-topped hexes, with odd columns half a row lower. A tile's id is y * width + x."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.neighbours = [
            tuple((y + dy) * width + x + dx for dx, dy in _STEPS[x & 1] if 0 <= x + dx < width and 0 <= y + dy < height)
            for y in range(height)
            for x in range(width)
        ]

    def xy(self, tile: int) -> tuple[int, int]:
        """A tile's column and row."""
        return tile % self.width, tile // self.width

    def distance(self, a: int, b: int) -> int:
        """The steps between two tiles, whatever the terrain."""
        (ay, ax), (by, bx) = divmod(a, self.width), divmod(b, self.width)
        across, along = ax - bx, ay - (ax >> 1) - by + (bx >> 1)
        return max(abs(across), abs(along), abs(across + along))

    def within(self, tile: int, radius: int) -> Iterator[int]:
        """The tiles at most `radius` steps away, with `tile` itself."""
        y, x = divmod(tile, self.width)
        for column in range(max(x - radius, 0), min(x + radius + 1, self.width)):
            across, level = column - x, y - (x >> 1) + (column >> 1)
            top, bottom = level + max(-radius, -across - radius), level + min(radius, radius - across)
            yield from range(max(top, 0) * self.width + column, min(bottom + 1, self.height) * self.width, self.width)
