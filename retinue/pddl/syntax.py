"""A PDDL file as nested lists of words, each of which knows its place."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import TypeAlias

from retinue import DefinitionError
from retinue.datafiles import Source

MAX_NESTING = 50
_TOKEN = re.compile(r";.*|[()\n]|\??[^\s();?]+|\?")


class Word(str):
    __slots__ = ("place",)
    place: str


class Form(list["Node"]):
    """What stands between two brackets."""

    __slots__ = ("place",)
    place: str

    @property
    def head(self) -> str:
        return self[0] if self and isinstance(self[0], Word) else ""

    def operands(self, count: int) -> "list[Node]":
        if len(self) != count + 1:
            raise mistake(
                self, f"`{self.head}` takes {count} argument{'s' * (count != 1)}, and here it has {len(self) - 1}"
            )
        return self[1:]


Node: TypeAlias = Word | Form
Typed: TypeAlias = list[tuple[Word, tuple[Word, ...]]]
"""Names, each with the types that it may have. With none, it is any object."""


def mistake(node: Node, problem: str) -> DefinitionError:
    return DefinitionError(f"{node.place}: {problem}")


def unsupported(node: Node, feature: str) -> DefinitionError:
    return mistake(node, f"{feature} is not supported")


def form(node: Node, role: str) -> Form:
    if not isinstance(node, Form):
        raise mistake(node, f"{role} stands in brackets, and {node!r} does not")
    return node


def word(node: Node, role: str) -> Word:
    if not isinstance(node, Word):
        raise mistake(node, f"there is a bracket where {role} should be")
    return node


def read_definition(file: str | PathLike[str], kind: str) -> Form:
    """The `(define (KIND name) ...)` of a file, in lower case. Its comments may be in any encoding."""
    top = _parse(Source.read(file, errors="replace"))
    found = [node for node in top if not (isinstance(node, Form) and node.head == "in-package")]
    if not found or not isinstance(found[0], Form) or found[0].head != "define" or len(found[0]) < 2:
        raise mistake(found[0] if found else top, f"a PDDL {kind} begins with (define ({kind} NAME)")
    if (title := form(found[0][1], "its title")).head != kind:
        raise mistake(
            title, f"this is a {title.head or 'nameless definition'}, and a {kind} was expected; the domain comes first"
        )
    if len(found) > 1:
        raise mistake(found[1], "this stands after the end of the definition; is there a `)` too many before it?")
    return found[0]


def _parse(source: Source) -> Form:
    open_forms, line = [Form()], 1
    place = open_forms[0].place = f"{source.name}, line 1"
    for token in _TOKEN.findall(unicodedata.normalize("NFC", source.text).lower()):
        if token == "\n":
            place = f"{source.name}, line {(line := line + 1)}"
        elif token == ")":
            if len(open_forms) == 1:
                raise DefinitionError(f"{place}: this `)` closes nothing")
            open_forms.pop()
        elif token[0] != ";":
            node = Form() if token == "(" else Word(token)
            node.place = place
            open_forms[-1].append(node)
            if isinstance(node, Form):
                open_forms.append(node)
            elif "\ufffd" in token:
                raise mistake(node, "it is not UTF-8; save it in that encoding")
            if len(open_forms) > MAX_NESTING + 1:
                raise mistake(node, f"brackets may be nested {MAX_NESTING} deep at most")
    if len(open_forms) > 1:
        raise mistake(open_forms[-1], "this `(` is never closed")
    return open_forms[0]


def typed_list(nodes: Sequence[Node]) -> Typed:
    """`a b - t c - (either u v) d`."""
    typed: Typed = []
    waiting: list[Word] = []
    parts = _with_dashes_apart(nodes)
    for node in parts:
        if node != "-":
            waiting.append(name := word(node, "a name"))
            if not (
                name[0].isalnum() or name[0] in "?_"
            ):  # a long dash would pass for an object, and so would its type
                raise mistake(name, f"a name cannot begin with {unicodedata.name(name[0], 'that character')}")
        elif (kind := next(parts, None)) is None:
            raise mistake(node, "a type should follow the `-`")
        else:
            kinds = kind[1:] if isinstance(kind, Form) and kind.head == "either" else [kind]
            typed += [(name, tuple(word(each, "a type") for each in kinds)) for name in waiting]
            waiting = []
    return typed + [(name, ()) for name in waiting]


def _with_dashes_apart(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        for text in ("-", node[1:]) if isinstance(node, Word) and node[0] == "-" and node != "-" else ():
            part = Word(text)
            part.place = node.place
            yield part
        if isinstance(node, Form) or node[0] != "-" or node == "-":
            yield node
