"""Reading PDDL through unified-planning, and saying where a file goes wrong."""

import re
import warnings
from os import PathLike
from typing import Any

from unified_planning.io import PDDLReader

from retinue import DefinitionError
from retinue.datafiles import Source
from retinue.pddl.problem import Problem
from retinue.pddl.translation import Translator, Unsupported

_SECTIONS = r":(durative-action|derived|process|event|constraints|task|method|htn)(?![\w-])"


def read_pddl(domain: str | PathLike[str], problem: str | PathLike[str]) -> Problem:
    """STRIPS with types, negative preconditions, equality and action costs. Names come out in lower case."""
    sources = [_without_comments(Source.read(file)) for file in (domain, problem)]
    for source in sources:
        if section := re.search(rf"\(\s*{_SECTIONS}", source.text, re.I):
            raise DefinitionError(f"{_place(source, section)}: :{section[1]} is not supported")
    _parse(sources[:1])  # alone first, so that an error is laid at the right file's door
    try:
        return Translator(_parse(sources)).translate()
    except Unsupported as error:
        source = sources[0] if error.section.startswith(":action") or error.section == ":functions" else sources[1]
        found = re.search(r"\s+".join(map(re.escape, error.section.split())) + r"(?![\w-])", source.text, re.I)
        raise DefinitionError(f"{_place(source, found)}, {error.section}: {error} is not supported") from None


def _without_comments(source: Source) -> Source:
    return Source(source.name, re.sub(";.*", "", source.text))


def _parse(sources: list[Source]) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # its own use of pyparsing
            return PDDLReader().parse_problem_string(*(source.text for source in sources))
    except RecursionError:
        raise DefinitionError(f"{sources[-1].name}: it is nested too deeply") from None
    except Exception as error:  # it raises pyparsing's errors, its own, and several of Python's
        raise DefinitionError(f"{sources[-1].name}: {' '.join(str(error).split()) or type(error).__name__}") from None


def _place(source: Source, found: re.Match[str] | None) -> str:
    return source.name if found is None else f"{source.name}, line {source.text.count(chr(10), 0, found.start()) + 1}"
