"""Standard streams for a program with no console, such as one that pythonw runs."""

import contextlib
import io
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    """Stand in for those that are None, around a library that takes them for granted."""
    with contextlib.ExitStack() as redirections:
        if sys.stdout is None:
            redirections.enter_context(contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")))
        if sys.stderr is None:
            redirections.enter_context(contextlib.redirect_stderr(io.TextIOWrapper(io.BytesIO(), "ascii")))
        yield
