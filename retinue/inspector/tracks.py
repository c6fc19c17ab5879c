"""Values through time, and values as text."""

from bisect import bisect_right
from itertools import islice
from operator import itemgetter
from typing import Any, TypeAlias

from retinue.model.values import Value

Track: TypeAlias = list[tuple[int, Any]]
"""Each value, with the tick from which it held."""

_LONGEST_TEXT = 50_000
_MOST_ITEMS = 5_000


def extend(track: Track, tick: int, value: object) -> None:
    """A tick may have several batches, and the last has the last word."""
    if track and track[-1][0] == tick:
        track.pop()
    if not track or track[-1][1] != value:
        track.append((tick, value))


def onward(track: Track, start: int, margin: int = 0) -> Track:
    """The values that held from that tick on, and so many before them."""
    return track[max(bisect_right(track, start, key=itemgetter(0)) - 1 - margin, 0) :]


def between(track: Track, start: int, end: int, margin: int = 0) -> Track:
    """The values that held in those ticks, and so many on either side."""
    return onward(track[: bisect_right(track, end, key=itemgetter(0)) + margin], start, margin)


def value_in_words(value: Value) -> str:
    """In full, unless it is vast. Then it says what is left out."""
    if isinstance(value, dict | tuple) and len(value) > _MOST_ITEMS:
        head = dict(islice(value.items(), _MOST_ITEMS)) if isinstance(value, dict) else value[:_MOST_ITEMS]
        return f"{_within_limit(repr(head))} and {len(value) - _MOST_ITEMS:,} more items"
    return _within_limit(repr(value))


def _within_limit(text: str) -> str:
    over = len(text) - _LONGEST_TEXT
    return text if over <= 0 else f"{text[:_LONGEST_TEXT]}… and {over:,} more characters"
