"""Text: keeping users' own inert in a terminal and storable in a journal, and streams to write it to."""

import contextlib
import io
import sys
import traceback
from collections.abc import Iterator, Mapping


def printable(text: str) -> str:
    """One line, with control characters spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text)


def traceback_of(error: BaseException) -> str:
    """In a form that can be stored, whatever the error's message holds."""
    return "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()


def row_in_words(row: Mapping[object, object]) -> str:
    """One row of a plan's reasons. A tag is for filtering logs, not for reading."""
    parts = (str(name) if value is True else f"{name} {value}" for name, value in row.items() if name != "tag")
    return ", ".join(parts)


def number_in_words(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    """Stand in for those that are None, around a library that takes them for granted."""
    with contextlib.ExitStack() as redirections:
        if sys.stdout is None:
            redirections.enter_context(contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")))
        if sys.stderr is None:
            redirections.enter_context(contextlib.redirect_stderr(io.TextIOWrapper(io.BytesIO(), "ascii")))
        yield
