"""Keeping users' text inert in a terminal, and storable in a journal."""

import traceback


def printable(text: str) -> str:
    """One line, with control characters spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text)


def traceback_of(error: BaseException) -> str:
    """In a form that can be stored, whatever the error's message holds."""
    return "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()
