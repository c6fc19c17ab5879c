"""Writes the API reference from the docstrings, to the file that is named. `make docs` runs it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import griffe

PACKAGES = [
    "retinue",
    "retinue.planners",
    "retinue.testing",
    "retinue.inspector",
    "retinue.scenarios",
    "retinue.pddl",
    "retinue.pyhop",
    "retinue.agents.alien",
    "retinue.agents.btl",
    "retinue.agents.strategy",
]
HANDED_OUT = {"Context", "Declaration", "Matches", "Npc", "Pick", "Rows", "Runtime", "SyncRuntime", "Term", "Thing"}
"""Classes of `retinue` that users are given and never construct, so that their constructors are left out."""
INTRODUCTION = """# API reference

Every public name, with its docstring. The [glossary](glossary.md) explains the words. `make docs` writes this page, so
to change it, edit the docstrings."""
WIDTH = 110

Definition = griffe.Object | griffe.Alias


def prose(found: Definition) -> str:
    """The docstring as Markdown. After its first line, `option: meaning` becomes an item of a list."""
    text = found.docstring.value if found.docstring else ""
    return re.sub(r"(?<=\n)([a-z_]+(?:, [a-z_]+)*(?:\(.*?\))?): ", r"- `\1`: ", text)


def declaration(found: Definition) -> str:
    if found.is_function:
        return "async " * ("async" in found.labels) + found.signature(return_type=True)
    return f"{found.name}: {found.annotation}" if found.annotation else found.name


def code_block(line: str) -> str:
    if len(line) > WIDTH:
        line = re.sub(r"(?<=[(,]) ?(?=\*{0,2}\w+: |[*/],)", "\n    ", line)
    return f"```py\n{line}\n```"


def is_shown(member: Definition, cls: Definition) -> bool:
    """An attribute with no docstring is the class's own business, unless it is a declared field or an enum's member."""
    is_field = not member.inherited and (member.annotation or "__init__" not in cls.all_members)
    return not member.name.startswith("_") and bool(member.is_function or member.docstring or is_field)


def members(cls: Definition, listed_under: dict[str, str]) -> Iterator[str]:
    """An inherited member is described once, and only named after that."""
    repeated: dict[str, list[str]] = {}
    for member in (member for member in cls.all_members.values() if is_shown(member, cls)):
        first = listed_under.setdefault(member.canonical_path, cls.name)
        if first != cls.name and member.inherited:
            repeated.setdefault(first, []).append(f"`{member.name}`")
        else:
            text = re.sub(r"\n(?=.)", "\n  ", prose(member))
            yield f"- `{declaration(member)}`" + (f"<br>\n  {text}" if text else "")
    for first, names in repeated.items():
        yield f"- As in `{first}`: {', '.join(names)}"


def entry(found: Definition, package: str, listed_under: dict[str, str]) -> Iterator[str]:
    yield f"### {found.name}"
    if found.is_function:
        yield code_block(declaration(found))
    elif found.is_attribute:
        yield code_block(f"{found.name} = {found.value}")
    elif "__init__" in found.all_members and not (package == "retinue" and found.name in HANDED_OUT):
        yield code_block(found.all_members["__init__"].signature(name=found.name, return_type=False))
    yield prose(found)
    if found.is_class and (listed := "\n".join(members(found, listed_under))):
        yield f"Members:\n\n{listed}"


def page() -> Iterator[str]:
    root = griffe.load("retinue", search_paths=[Path(__file__).parent.parent], allow_inspection=False)
    yield INTRODUCTION
    yield "\n".join(f"- [{package}](#{package.replace('.', '')})" for package in PACKAGES)
    for package in PACKAGES:
        module, listed_under = root.modules_collection[package], {}
        yield from (f"## {package}", prose(module))
        for name in sorted(map(str, module.exports), key=str.lower):
            yield from entry(module[name], package, listed_under)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n\n".join(filter(None, page())) + "\n", encoding="utf-8")
