"""Text: keeping users' own inert in a terminal and storable in a journal, and streams to write it to."""

import contextlib
import io
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping

_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(?<![\w.])(\d+(?:\.\d+)?(?:e[-+]\d+)?)(?!\w|\.\d)""")
_DIGITS_SHOWN, _DIGITS_OF_A_FLOAT = 4, 17


def printable(text: str) -> str:
    """One line, with control characters spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text)


def listed(words: Iterable[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    shown = list(words)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def traceback_of(error: BaseException) -> str:
    """In a form that can be stored, whatever the error's message holds."""
    return "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()


def row_in_words(row: Mapping[object, object]) -> str:
    """One row of a plan's reasons. A tag is for filtering logs, not for reading."""
    parts = (str(name) if value is True else f"{name} {value}" for name, value in row.items() if name != "tag")
    return ", ".join(parts)


def number_in_words(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"


def rounded(line: str) -> str:
    """With its long fractions cut short for reading, as far as numbers that differ still look different."""
    numbers = set(filter(None, _QUOTED_OR_NUMBER.findall(line)))
    for digits in range(_DIGITS_SHOWN, _DIGITS_OF_A_FLOAT + 1):
        short = {number: _shortened(number, digits) for number in numbers}
        if len(set(map(float, short.values()))) == len(set(map(float, numbers))):
            break
    return _QUOTED_OR_NUMBER.sub(lambda found: short.get(found[1], found[0]), line)


def _shortened(number: str, digits: int) -> str:
    if "e+0" in number:  # a large score, which was stored with three digits
        return f"{float(number):.0f}"
    whole, _, fraction = number.partition(".")
    return f"{float(number):.{max(digits, len(whole) + 1)}g}" if len(fraction) > _DIGITS_SHOWN else number


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    """Stand in for those that are None, around a library that takes them for granted."""
    with contextlib.ExitStack() as redirections:
        if sys.stdout is None:
            redirections.enter_context(contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")))
        if sys.stderr is None:
            redirections.enter_context(contextlib.redirect_stderr(io.TextIOWrapper(io.BytesIO(), "ascii")))
        yield
