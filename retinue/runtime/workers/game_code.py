"""Reading the game's code: which modules and classes are its own, and what a function does with its variables."""

import dis
import os
import re
import sys
from abc import ABCMeta
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, EnumType
from functools import cache, cached_property, lru_cache
from importlib.metadata import distributions
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, Protocol

import cloudpickle

OURS = ("retinue", "gtpyhop")
"""Their classes must be the very ones that a worker's planners test for."""
CACHED = type(cache(len))
_WRITTEN_IN_C = 1 << 8
"""Among a class's `__flags__`."""
_METACLASSES = (object, type, ABCMeta, EnumType, type(Protocol))
_PICKLING_HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
_GETS_A_KEY = re.compile("LOAD_METHOD (LOAD_CONST ){1,2}(PRE)?CALL ")
_IN_A_FORMAT = re.compile(r"\.(\w+)(?=[^{}\s]{0,80}\})")


def package_of(module: object) -> str:
    """The stand-in for Pyhop is no part of Retinue here, as it holds the game's current domain."""
    return "" if not isinstance(module, str) or module == "retinue.pyhop" else module.partition(".")[0]


def is_retinues(cls: type) -> bool:
    module = cls.__module__
    return type(module) is str and module.startswith("retinue.") and module != "retinue.pyhop"


def is_code(thing: object) -> bool:
    """Whether it is a function, a class or a module. `isinstance` would ask the thing itself."""
    return issubclass(type(thing), (FunctionType, type, ModuleType))


def lookup(module: str, qualname: str) -> Any:
    """What a name stands for in a module that has been imported, or None."""
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(name)
        found = found.__func__ if type(found) in (staticmethod, classmethod) else found
    return found


class Packages:
    """Tells the game's code, of which workers get copies, from the libraries', which they import."""

    def __init__(self) -> None:
        self._owned: frozenset[str] = frozenset()
        self._distribution_of, self._singletons_in = cache(_distribution_of), cache(_singletons_in)
        self._start_judging()

    def own(self, module: object) -> None:
        """It defines a function or a planner that Retinue was given. So it is the game's, even if it is installed."""
        if (package := package_of(module)) not in self._owned:
            self._owned |= {package}
            self._start_judging()

    def is_third_party(self, module: str) -> bool:
        """Such code may ask the game's objects for any attribute. NumPy asks only for special ones."""
        return not (self.is_games(module) or package_of(module) in (*OURS, "numpy") or _is_standard(module))

    def is_importable(self, code: Any) -> bool:
        """Whether a library has this function, class or module under its own name."""
        if isinstance(code, ModuleType):
            return not self.is_games(code.__name__) and sys.modules.get(code.__name__) is code
        if isinstance(code, type) and code.__flags__ & _WRITTEN_IN_C:
            return True
        return not self.is_games(code.__module__) and lookup(code.__module__, code.__qualname__) is code

    def can_copy(self, cls: type) -> bool:
        """A library's metaclass, such as msgspec's or pydantic's, builds what cannot be put together again."""
        metaclass: type = type(cls)
        return all(base in _METACLASSES or not self.is_importable(base) for base in metaclass.__mro__)

    def is_leaf(self, thing: object) -> bool:
        """Whether it is gone through on its own, and not pickled with a container that holds it."""
        if is_code(thing):
            return not self.is_importable(thing)
        return self.is_plain(kind := type(thing)) or kind is CACHED or is_retinues(kind)

    def name_of_singleton(self, thing: object) -> str | None:
        """Of an object that the standard library has one of, such as `dataclasses.MISSING` or `os.environ`."""
        name = self._singletons_in(module := type(thing).__module__).get(id(thing))
        return name if name and lookup(module, name) is thing else None

    def _start_judging(self) -> None:
        self.is_games: Callable[[str], bool] = cache(self._is_games)
        self.is_plain: Callable[[type], bool] = lru_cache(4096)(self._is_plain)

    def _is_plain(self, cls: type) -> bool:
        """Whether its objects are the game's own, and no more than their attributes."""
        if self.is_importable(cls) or not self.can_copy(cls):
            return cls in (object, SimpleNamespace)
        if issubclass(cls, Enum):
            return True
        hooks = {
            getattr(cls, name, None)
            for name in _PICKLING_HOOKS
            if getattr(cls, name, None) is not getattr(object, name, None)
        }
        has_own_pickle = any(
            package_of(getattr(hook, "__module__", None)) not in ("dataclasses", "retinue") for hook in hooks
        )
        return not (
            has_own_pickle or any("__new__" in vars(base) for base in cls.__mro__[:-1] if self.is_importable(base))
        )

    def _is_games(self, name: str) -> bool:
        package = package_of(name)
        if package in OURS or _is_standard(name):
            return False
        if package in ("", "__main__", *cloudpickle.list_registry_pickle_by_value()):
            return True
        module = sys.modules.get(name) or sys.modules.get(package)
        if module is not None and _is_compiled(module):
            return False
        if module is None or package in self._owned:
            return True
        if getattr(sys, "frozen", False):  # where libraries lie among the game's files, with no record of them
            return "__version__" not in vars(sys.modules.get(package, module))
        if not _is_installed(module):
            return True
        distribution, needs_retinue = self._distribution_of(package)
        installed = (owned for owned in self._owned - {*OURS} if _is_installed(sys.modules.get(owned)))
        return needs_retinue or any(self._distribution_of(owned)[0] == distribution for owned in installed)


def _is_standard(name: str) -> bool:
    """A game may have a module of its own under such a name as `code`."""
    if package_of(name) not in sys.stdlib_module_names:
        return False
    file, library = getattr(sys.modules.get(name), "__file__", None) or "", os.path.dirname(getattr(os, "__file__", ""))
    return getattr(sys, "frozen", False) or not file.endswith(".py") or file.startswith(library)


def _is_compiled(module: ModuleType) -> bool:
    return "__compiled__" in vars(module) or (vars(module).get("__file__") or "").endswith((".so", ".pyd"))


def _is_installed(module: ModuleType | None) -> bool:
    """Whether it lies where pip has put things."""
    names = vars(module) if module else {}
    path = Path(names.get("__file__") or next(iter(names.get("__path__", ())), ""))
    depth = names.get("__name__", "").count(".") + (path.stem == "__init__")
    return any(folder.name in ("site-packages", "dist-packages") for folder in path.parents) or (
        depth < len(path.parents) and any(path.parents[depth].glob("*.dist-info"))
    )


def _distribution_of(package: str) -> tuple[str | None, bool]:
    """Its name, and whether it depends on Retinue. `packages_distributions` takes ten times as long."""
    for distribution in distributions():
        files = "\n" + (distribution.read_text("RECORD") or "")
        if f"\n{package}/" in files or f"\n{package}.py," in files:
            return distribution.name, any(re.match(r"retinue(?![\w.-])", need) for need in distribution.requires or ())
    return None, False


def _singletons_in(module: str) -> dict[int, str]:
    names = vars(sys.modules[module]).copy() if _is_standard(module) and module in sys.modules else {}
    return {id(value): name for name, value in names.items() if name != "_"}


@dataclass(eq=False)
class Use:
    """What code does with a value. For `GAME["costs"].sword`, only that one number is read."""

    attributes: "defaultdict[str, Use]" = field(default_factory=lambda: defaultdict(Use))
    keys: "defaultdict[Hashable, Use]" = field(default_factory=lambda: defaultdict(Use))
    is_read: bool = False
    """Whether the value itself is used or handed on, so that any part of it may matter."""
    is_filled: bool = False
    """Whether the code stores entries in it under keys that it works out, as in a memo."""
    is_assigned: bool = False

    @classmethod
    def by_keys(cls, keys: Mapping[Any, "Use"]) -> "Use":
        return cls(keys=defaultdict(Use, keys))

    @property
    def is_by_keys(self) -> bool:
        """Whether the value is only ever followed by a constant key."""
        return bool(self.keys) and not (self.is_read or self.is_filled or self.attributes)

    @property
    def is_by_attributes(self) -> bool:
        return not (self.is_read or self.is_filled or self.keys)

    @property
    def matters(self) -> bool:
        """False for what is only written to, as by `calls += 1`."""
        return self.is_read or any(use.matters for use in (*self.attributes.values(), *self.keys.values()))

    @cached_property
    def shape(self) -> Hashable:
        """Equal for uses that are alike."""
        parts = (frozenset((key, use.shape) for key, use in uses.items()) for uses in (self.attributes, self.keys))
        return self.is_read, self.is_filled, self.is_assigned, *parts


READ, UNREAD = Use(is_read=True), Use()


class Import(NamedTuple):
    name: str
    fromlist: tuple[str, ...] | None
    level: int


class Usage:
    """Of one function, with those that are nested in it. Whatever it does not understand counts as a read."""

    def __init__(self, code: CodeType) -> None:
        self.globals: defaultdict[str, Use] = defaultdict(Use)
        self.variables: defaultdict[str, Use] = defaultdict(Use)
        self.imports: list[tuple[Import, Use]] = []
        self.attributes: defaultdict[str, Use] = defaultdict(Use)
        """Of any object at all, by their names."""
        self._read(code)
        self.receiver = self.variables[code.co_varnames[0]] if code.co_argcount else Use(is_read=True)
        """The use of `self`, if it is a method."""
        for name in self.variables if self.globals.keys() & {"locals", "eval", "exec"} else ():
            self.variables[name].is_read = True
        self.receiver.is_read |= "super" in self.globals

    def _read(self, code: CodeType) -> None:
        ops = list(_ops_in(code))
        updated = set()
        for at, (name, argument, _) in enumerate(ops):
            if name in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                updated.add(_follow(ops, at, self.globals[argument]))
            elif name in ("LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"):
                updated.add(_follow(ops, at, self.variables[argument]))
            elif name in ("LOAD_ATTR", "LOAD_METHOD") and (ops[at - 1].name, argument) == ("LOAD_CONST", "format"):
                pass  # it works out no names: those in a literal are read below
            elif name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM") and at not in updated:
                updated.add(_follow(ops, at, self.attributes[argument]))
            elif name in ("STORE_GLOBAL", "STORE_DEREF"):
                (self.globals if name == "STORE_GLOBAL" else self.variables)[argument].is_assigned = True
            elif name in ("STORE_ATTR", "DELETE_ATTR"):
                self.attributes.setdefault(argument, Use())
            elif name == "IMPORT_NAME":
                statement = Import(argument, ops[at - 1].argument, ops[at - 2].argument)
                self.imports.append((statement, self._of_import(ops, at)))
            elif name == "LOAD_CONST" and isinstance(argument, CodeType):
                self._read(argument)
            elif name == "LOAD_CONST" and isinstance(argument, str):
                for attribute in _IN_A_FORMAT.findall(argument):
                    self.attributes[attribute].is_read = True
            elif name == "MATCH_CLASS":
                for attribute in ("__match_args__", *ops[at - 1].argument):
                    self.attributes[attribute].is_read = True

    def _of_import(self, ops: list["_Op"], at: int) -> Use:
        """The use of what an import gives."""
        if ops[at + 1].name in ("STORE_FAST", "STORE_DEREF"):
            return self.variables[ops[at + 1].argument]
        use = Use(is_read=ops[at].name == "IMPORT_FROM" or ops[at + 1].name != "IMPORT_FROM")
        while not use.is_read and at + 1 < len(ops) and ops[at + 1].name == "IMPORT_FROM":
            use.attributes[ops[at + 1].argument] = self._of_import(ops, at + 1)
            at += 2
        return use


usage_of = lru_cache(4096)(Usage)


class _Op(NamedTuple):
    name: str
    argument: Any
    effect: int | None
    """On the height of the stack. None for a jump."""


def _ops_in(code: CodeType) -> Iterator[_Op]:
    """Under the same names in every version of Python."""
    for instruction in dis.get_instructions(code):
        name, argument, opcode = instruction.opname, instruction.argval, instruction.opcode
        effect = None if opcode in dis.hasjrel else dis.stack_effect(opcode, instruction.arg)
        if "_FAST" in name:
            names = argument if isinstance(argument, tuple) else (argument,)
            for verb, variable in zip(re.findall("LOAD|STORE|DELETE", name), names, strict=False):
                is_closure = verb == "LOAD" and variable in code.co_cellvars + code.co_freevars
                yield _Op("LOAD_CLOSURE" if is_closure else f"{verb}_FAST", variable, 1 if verb == "LOAD" else -1)
        elif name == "LOAD_SMALL_INT":
            yield _Op("LOAD_CONST", argument, effect)
        elif name == "LOAD_ATTR" and effect:
            yield _Op("LOAD_METHOD", argument, effect)
        elif name == "BINARY_OP" and instruction.argrepr == "[]":
            yield _Op("BINARY_SUBSCR", None, effect)
        elif name not in ("EXTENDED_ARG", "NOP"):
            yield _Op(name, argument, effect)


def _follow(ops: list[_Op], start: int, use: Use) -> int | None:
    """Note what becomes of the value that is loaded there. For `a.b += 1`, it returns where `b` is loaded."""
    at = start + 1
    while True:
        name, argument, _ = ops[at]
        if (
            name == "LOAD_METHOD"
            and argument == "get"
            and _GETS_A_KEY.match("".join(f"{op.name} " for op in ops[at : at + 4]))
        ):
            use.keys[ops[at + 1].argument].is_read = True
            return None
        if name in ("LOAD_ATTR", "LOAD_METHOD"):
            use, at = use.attributes[argument], at + 1
        elif name == "LOAD_CONST" and ops[at + 1].name == "BINARY_SUBSCR" and not isinstance(argument, slice):
            use, at = use.keys[argument], at + 2
        else:
            break
    end, height = _last_use(ops, at)
    ending = ops[end - 1].name, ops[end].name, height
    if name == "STORE_ATTR" or (name == "COPY" and ending == ("SWAP", "STORE_ATTR", 0)):
        use.attributes[ops[end].argument].is_assigned = True
        return at + 1 if name == "COPY" else None
    # `a[b] += c` ends with a swap, and takes one item fewer than `a[b] = c` from beneath `a`. A key falls further.
    if ending[1:] == ("STORE_SUBSCR", 0 if ending[0] == "SWAP" else -1):
        if name == "LOAD_CONST" and ops[at + 1].name in ("COPY", "STORE_SUBSCR") and not isinstance(argument, slice):
            use.keys[argument].is_assigned = True
        else:
            use.is_filled = True
    else:
        is_same_variable = ops[end][:2] == (ops[start].name.replace("LOAD", "STORE"), ops[start].argument)
        feeds_itself = at == start + 1 and ending[0] == "BINARY_OP" and is_same_variable
        use.is_read |= not feeds_itself or ops[start].name not in ("LOAD_GLOBAL", "LOAD_DEREF")
    return None


def _last_use(ops: list[_Op], at: int) -> tuple[int, int | None]:
    """Where the value on top of the stack is used up, and how far the stack has fallen there. None at a jump."""
    height = 1
    for end in range(at, len(ops)):
        if (effect := ops[end].effect) is None:
            break
        if (height := height + effect) <= 0:
            return end, height
    return end, None
