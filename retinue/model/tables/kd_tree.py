"""A k-d tree that is never changed: an insertion or a removal copies one path, and shares the rest.

It needs no cell size, so it suits any scale, clusters, and 2D or 3D alike. With no coordinates it is sorted by id.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count, repeat
from operator import itemgetter, sub
from typing import Any, TypeAlias

from msgspec import Struct

Point: TypeAlias = tuple[float, ...]
Entry: TypeAlias = tuple[Any, ...]
"""A thing's rank, which breaks ties, its id, its position, and then each coordinate."""
Found: TypeAlias = tuple[float, Any, Any, Any]
"""How far away a thing is, its rank, its id and its position."""

_LEAF = 16
_LOPSIDED = 0.85
_BY_RANK, _POSITION = itemgetter(0), itemgetter(2)
_BY_AXIS = [itemgetter(3 + axis, 0) for axis in range(3)]


class Tree(Struct, gc=False):
    size: int
    low: Point
    high: Point
    entries: Sequence[Entry] = ()
    key: Any = None
    split: Any = None
    left: Any = None
    right: Any = None
    """A leaf has entries. A branch has on its right those whose key is `split` or more."""
    axis: int = 0
    """Along which it is split, if there are coordinates."""


_END = Tree(0, (), ())


def build(entries: list[Entry]) -> Tree:
    axes = list(zip(*map(_POSITION, entries[:: len(entries) // 32 + 1]), strict=True))
    low, high = tuple(map(min, axes)), tuple(map(max, axes))
    if len(entries) <= _LEAF:
        return Tree(len(entries), low, high, tuple(entries))
    spans = list(map(sub, high, low))  # of a sample, which is enough to choose an axis
    axis = spans.index(max(spans)) if spans else 0
    key = _BY_AXIS[axis] if spans else _BY_RANK
    entries, half = sorted(entries, key=key), len(entries) // 2
    left, right = build(entries[:half]), build(entries[half:])
    low, high = tuple(map(min, left.low, right.low)), tuple(map(max, left.high, right.high))
    return Tree(len(entries), low, high, (), key, key(entries[half]), left, right, axis)


def inserted(tree: Tree | None, entry: Entry) -> Tree:
    if tree is None or (tree.key is None and tree.size >= _LEAF):
        return build([*(tree.entries if tree else ()), entry])
    size, key, left, right = tree.size + 1, tree.key, tree.left, tree.right
    if key is None:
        low, high = tuple(map(min, tree.low, entry[2])), tuple(map(max, tree.high, entry[2]))
        return Tree(size, low, high, (*tree.entries, entry))
    if key(entry) < tree.split:
        before = left
        left = after = inserted(left, entry)
    else:
        before = right
        right = after = inserted(right, entry)
    if size > 4 * _LEAF and after.size > _LOPSIDED * size:
        return build([*_entries(left), *_entries(right)])
    low = tree.low if after.low == before.low else tuple(map(min, tree.low, after.low))
    high = tree.high if after.high == before.high else tuple(map(max, tree.high, after.high))
    return Tree(size, low, high, (), key, tree.split, left, right, tree.axis)


def removed(tree: Tree, entry: Entry) -> Tree | None:
    """The bounds stay as they were, which is only less tight."""
    size, key, left, right = tree.size - 1, tree.key, tree.left, tree.right
    if key is None:
        others = tuple([other for other in tree.entries if other[1] != entry[1]])
        return Tree(size, tree.low, tree.high, others) if size else None
    if key(entry) < tree.split:
        left = removed(left, entry)
    else:
        right = removed(right, entry)
    if left is None or right is None:
        return left or right  # type: ignore[no-any-return]
    return Tree(size, tree.low, tree.high, (), key, tree.split, left, right, tree.axis)


def in_order(tree: Tree) -> Iterator[Found]:
    """For a tree with no coordinates, in the form that `nearest_first` gives."""
    stack = [tree]
    while stack:
        if (tree := stack.pop()).key is None:
            yield from [(0.0, entry[0], entry[1], entry[2]) for entry in sorted(tree.entries, key=_BY_RANK)]
        else:
            stack += tree.right, tree.left


def nearest_first(trees: Iterable[Tree], origin: Point, radius: float) -> Iterator[Found]:
    """The things within the radius."""
    boxes: list[tuple[float, int, Tree]] = list(zip(repeat(0.0), count(), trees))
    """After the least that it can be away, each has a number. That is negative once its own bounds have told."""
    found: list[tuple[float, Entry]] = []
    pushed, dist = len(boxes), math.dist
    while True:
        gap, number, tree = heappop(boxes) if boxes else (math.inf, 0, _END)
        while found and found[0][0] < gap:
            away, entry = heappop(found)
            yield away, entry[0], entry[1], entry[2]
        if gap > radius or tree is _END:
            return
        if number >= 0:
            corner, low, high = list(origin), tree.low, tree.high
            for axis, at in enumerate(origin):
                if at < low[axis]:
                    corner[axis] = low[axis]
                elif at > high[axis]:
                    corner[axis] = high[axis]
            if gap < (true_gap := dist(origin, corner)):
                heappush(boxes, (true_gap, -1 - number, tree))
                continue
        while tree.key is not None:  # the far side is at least as far as the plane between them
            pushed += 1
            if (beyond := origin[tree.axis] - tree.split[0]) < 0:
                heappush(boxes, (gap if gap > -beyond else -beyond, pushed, tree.right))
                tree = tree.left
            else:
                heappush(boxes, (gap if gap > beyond else beyond, pushed, tree.left))
                tree = tree.right
        for entry in tree.entries:
            if (away := dist(origin, entry[2])) <= radius:
                heappush(found, (away, entry))


def _entries(tree: Tree) -> Sequence[Entry]:
    return tree.entries if tree.key is None else [*_entries(tree.left), *_entries(tree.right)]
