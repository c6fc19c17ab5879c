"""Reading the TOML files that users write, and saying where in them a mistake is."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from retinue.model.errors import DefinitionError, suggest

MAX_FILE_BYTES = 4_000_000
T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Colour = Annotated[str, msgspec.Meta(pattern=r"^#[0-9a-fA-F]{6}\Z")]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a file's tables. A field that it does not know is a mistake."""


class NamedTable(Table, frozen=True):
    name: str


Named = TypeVar("Named", bound=NamedTable)


class Source(msgspec.Struct, frozen=True):
    name: str
    text: str

    @classmethod
    def read(cls, file: str | PathLike[str], errors: str = "strict") -> "Source":
        try:
            if Path(file).stat().st_size > MAX_FILE_BYTES:
                raise DefinitionError(f"{file}: it is over {MAX_FILE_BYTES:,} bytes")
            return cls(str(file), Path(file).read_text(encoding="utf-8-sig", errors=errors))
        except OSError as error:
            raise DefinitionError(f"{file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise DefinitionError(f"{file}: it is not UTF-8; save it in that encoding") from None

    @classmethod
    def shipped(cls, package: str, name: str) -> "Source":
        return cls(name, files(package).joinpath(name).read_text(encoding="utf-8"))

    def parse(self, kind: type[T]) -> T:
        """Field names may be in any letter case."""
        try:
            data = _lower_keys(tomllib.loads(self.text))
        except ValueError as error:
            raise DefinitionError(f"{self.name}: {error}{self._culprit(error)}") from None
        except RecursionError:
            raise DefinitionError(f"{self.name}: it is nested too deeply") from None
        try:
            return msgspec.convert(data, kind)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$")
            problem = (
                problem.replace("Object", "it", 1).replace("it missing", "it lacks the").replace("`object`", "a table")
            )
            raise DefinitionError(", ".join([self.name, *_place_words(path, data)]) + f": {problem}") from None

    def _culprit(self, error: Exception) -> str:
        """Names a character that looks like plain punctuation, such as a no-break space or a curly quote."""
        place = re.search(r"line (\d+), column (\d+)", str(error))
        char = self.text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
        return "" if char.isascii() else f"; the character there is {unicodedata.name(char, 'not plain text')}"

    def named(self, table: str, listed: Iterable[Named]) -> tuple["Names", list[tuple["Entry", Named]]]:
        """The names of a list of tables, which must differ, and each table with its entry."""
        names = Names()
        tables = [(self.entry(table, index, item.name), item) for index, item in enumerate(listed)]
        for entry, item in tables:
            names.add(item.name, entry)
        return names, tables

    def entry(self, table: str, index: int | None = None, name: str | None = None) -> "Entry":
        return Entry(f"{self.name}, {_entry_words(table, index, name)}")


@dataclass(frozen=True, slots=True)
class Entry:
    """One table of a file, for the checks that types cannot make."""

    place: str

    def mistake(self, field: str, problem: str) -> DefinitionError:
        return DefinitionError(f"{self.place}, field {field}: {problem}")

    def pick(self, field: str, name: str, known: "Names") -> str:
        """The name as it was declared."""
        if (found := known.find(name)) is None:
            raise self.mistake(field, f"there is no {name!r}. {suggest(name, known.declared.values())}")
        return found


class Names:
    """Names that match in any letter case, and in either way of encoding accents."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.declared = {_fold(name): name for name in names}

    def find(self, name: str) -> str | None:
        return self.declared.get(_fold(name))

    def add(self, name: str, entry: Entry) -> None:
        if not name.strip() or self.find(name) is not None:
            raise entry.mistake("name", f"{name!r} is empty, or the name of an earlier one")
        self.declared[_fold(name)] = name


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _lower_keys(data: Any) -> Any:
    if isinstance(data, list):
        return [_lower_keys(item) for item in data]
    if not isinstance(data, dict):
        return data
    lowered = {key.lower(): _lower_keys(value) for key, value in data.items()}
    if len(lowered) < len(data):
        twice = next(key for key in lowered if sum(other.lower() == key for other in data) > 1)
        raise ValueError(f"{twice} is given twice, in different letter case")
    return lowered


def _entry_words(table: str, index: int | None, name: object) -> str:
    return table + ("" if index is None else f" {index + 1}") + (f" ({name})" if isinstance(name, str) else "")


def _place_words(path: str, data: Any) -> list[str]:
    words = []
    for key, index in re.findall(r"\.(\w+)(?:\[(\d+)\])?", path):
        data = data[key][int(index)] if index else data[key]
        is_table = isinstance(data, dict)
        words.append(_entry_words(key, int(index) if index else None, data.get("name")) if is_table else f"field {key}")
    return words
