"""The guardhouse: two rooms and a door, with routes and lines of sight."""

from collections import deque
from functools import cache
from typing import TypeAlias

Cell: TypeAlias = tuple[int, int]

PLAN = (
    "###################",
    "#2...1...#......c.#",
    "#..##....#..#.....#",
    "#..##...c#..#...V.#",
    "#.3......D........#",
    "#.....4..#....##..#",
    "#A.......#.c..##.E#",
    "###################",
)


def cells(marks: str) -> list[Cell]:
    return [(x, y) for y, row in enumerate(PLAN) for x, mark in enumerate(row) if mark in marks]


[DOOR], [CRATE], [ENTRANCE], [VAULT] = map(cells, "DAEV")
COVER = tuple(cells("c"))
POSTS = tuple(f"post {mark}" for mark in "1234")
LANDMARKS = {"crate": CRATE} | {post: cells(post[-1])[0] for post in POSTS}
BEHIND_DOOR = (DOOR[0] + 1, DOOR[1])


def distance(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def is_west(cell: Cell) -> bool:
    return cell[0] < DOOR[0]


def is_clear(cell: Cell, door_open: bool) -> bool:
    return PLAN[cell[1]][cell[0]] != "#" and (door_open or cell != DOOR)


def sees(a: Cell, b: Cell, door_open: bool) -> bool:
    span = 2 * distance(a, b) or 1
    line = ((round(a[0] + (b[0] - a[0]) * i / span), round(a[1] + (b[1] - a[1]) * i / span)) for i in range(span))
    return all(is_clear(cell, door_open) for cell in line)


def next_cell(start: Cell, goal: Cell, door_open: bool) -> Cell | None:
    """The next step along a shortest path, if there is one."""
    return _flood(goal, door_open).get(start)


@cache
def _flood(goal: Cell, door_open: bool) -> dict[Cell, Cell]:
    toward, frontier = {goal: goal}, deque([goal])
    while frontier:
        x, y = cell = frontier.popleft()
        for neighbour in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            if neighbour not in toward and is_clear(neighbour, door_open):
                toward[neighbour] = cell
                frontier.append(neighbour)
    return toward
