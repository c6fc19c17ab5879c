"""What a planner can reach of the game's code and data.

It starts from the functions and objects that Retinue was given, and reads their code. A value that is only ever
followed by an attribute or a constant key, as `GAME` is in `GAME["costs"].sword`, counts for that one part alone. Any
other value is *loose*: it might get anywhere. All of a loose container counts. Of a loose object, class or module, its
special methods count, and the attributes that any of the code mentions. If the code works out names, they all do.

Whatever counts is in a `Slot`, such as a global or an attribute, or else in a `Snapshot` of a container.
"""

import builtins
import contextlib
import inspect
import pickle
import sys
import threading
from collections import ChainMap, defaultdict, deque
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from importlib.util import resolve_name
from operator import attrgetter, methodcaller
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple, is_typeddict

from retinue.model.conditions import Check
from retinue.model.kinds import is_own_class
from retinue.planners.protocol import Planner
from retinue.planners.solver import Solver
from retinue.runtime.workers.game_code import (
    CACHED,
    OURS,
    READ,
    UNREAD,
    Import,
    Usage,
    Use,
    is_code,
    is_retinues,
    lookup,
    package_of,
    usage_of,
)
from retinue.runtime.workers.watching import (
    ABSENT,
    ATOMS,
    CONTAINERS,
    SHORT,
    TYPE_NAMES,
    Memo,
    Own,
    Pace,
    Snapshot,
    Snapshots,
    Watch,
    dict_of,
    scan,
)

_SLOT_SIZE = 200
"""To find and copy one takes about as long as to pickle so many bytes."""
_ASKED_OF_A_PLANNER = ("plan", "cacheable", "step_names", "states_its_grounds", "with_values")
_BUILTINS = {"NotImplemented", "Ellipsis", "open"} | {
    name
    for name, value in vars(builtins).items()
    if getattr(value, "__module__", None) in ("builtins", "_sitebuiltins")
}
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_METHODS = (FunctionType, staticmethod, classmethod, property, cached_property, CACHED)
_FIELDS = (MemberDescriptorType, GetSetDescriptorType)
_WRITERS = {"append", "appendleft", "extend", "add", "update", "clear"}
_REFLECTORS = {"attrgetter", "methodcaller", "asdict", "astuple", "getmembers"}
_REFLECTING_FUNCTIONS = _REFLECTORS | {"getattr", "hasattr", "vars", "dir"}
_REFLECTING_ATTRIBUTES = _REFLECTORS | {"__dict__", "__getattribute__", "__match_args__", "format", "format_map"}
_NEEDING_THE_MODULE = {"import_module", "__import__", "multiprocessing", "ProcessPoolExecutor", "find_plan"}
"""Other processes find a function by its module's name, and GTPyhop plans on the domain that the module declared."""
_ACCESS_HOOKS = ("__getattr__", "__getattribute__", "__setattr__")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
"""A game object's constructor reaches half the game. So they count only for a class that the code itself can call."""
_ONLY_IF_MENTIONED = {"__annotations__", "__annotate_func__", "__annotations_cache__", "__orig_bases__"}
_NEVER_COPIED = {
    *("__module__", "__slots__", "__slotnames__", "__parameters__", "__type_params__", "_abc_impl"),
    *("__del__", "__init_subclass__", "__builtins__", "__loader__", "__spec__", "__path__"),
}


@dataclass(eq=False, slots=True)
class Slot:
    owner: Any
    """A dict, as for a module's globals, or a class, a function, a cell or an object."""
    key: Any
    value: Any
    via: "Slot | None"
    """Where the owner was first found."""
    holder: Any = None
    """Its `get` reads the slot."""
    is_watched: bool = False
    is_spelt_out: bool = False
    """Whether the code surely means this one, and not some other attribute of that name."""
    is_assigned: bool = False


class Fields:
    """Reads what is in no `__dict__`, as a cell's contents or one of `__slots__`."""

    __slots__ = ("_owner",)

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def get(self, key: str, default: object) -> object:
        try:
            return object.__getattribute__(self._owner, key)
        except (AttributeError, ValueError):
            return default


class _CacheState:
    """Reads how often an `lru_cache` has been cleared, or the one result of a function that has no parameters."""

    def __init__(self, cached: Any) -> None:
        self._cached, self._misses, self._clears = cached, 0, 0
        function = cached.__wrapped__
        self._has_one_result = type(function) is FunctionType and not inspect.signature(function).parameters

    def get(self, key: str, default: object) -> object:
        info = self._cached.cache_info()
        if key == "result":
            return self._cached() if self._has_one_result and info.currsize else default
        self._misses, self._clears = info.misses, self._clears + (info.misses < self._misses)
        return self._clears


class Uncopyable(NamedTuple):
    thing: Any
    via: Slot | None
    why: str
    name: str
    is_needed: bool
    """False while the planner may well never touch it, as the sprite of a unit whose position it reads."""


class Reach:
    """Of one solver, as of a time after `since`.

    learned: the names that a worker has found the planner to use, though its code does not show that.
    guesses_code: whether a name that is worked out may be that of a function, as well as of data.
    """

    def __init__(
        self, solver: Solver, taken: Snapshots, since: float, learned: Collection[str], pace: Pace, guesses_code: bool
    ) -> None:
        self.slots: dict[tuple[int, Hashable], Slot] = {}
        self.shells: dict[int, Any] = {}
        """All that can have slots. Like the next few, it is by their ids."""
        self.scopes: dict[int, dict[Import, ModuleType]] = {}
        """The globals of each module, with what its functions import of the game."""
        self.snapshots: dict[int, Snapshot] = {}
        self.memos: set[int] = set()
        self.uncopyable: dict[int, Uncopyable] = {}
        self.submodules: defaultdict[str, set[str]] = defaultdict(set)
        """`import scipy` may not bring `scipy.spatial`."""
        self.is_reflective = False
        """Whether the code works out names, or calls a library that may ask its objects for anything."""
        self._taken, self._packages, self._since, self._pace = taken, taken.packages, since, pace
        self._learned, self._guesses_code = learned, guesses_code
        self._pending: deque[tuple[Any, Use, Slot | None]] = deque()
        self._met: dict[tuple[int, Hashable], object] = {}
        self._read: dict[int, Snapshot] = {}
        self._loose: dict[int, Any] = {}
        self._mentioned: defaultdict[str, dict[Hashable, Use]] = defaultdict(dict)
        self._having: defaultdict[str, list[tuple[Any, Slot | None]]] = defaultdict(list)
        """The loose things that have each attribute."""
        self._begin(solver)
        while self._pending:
            pace.spend()
            self._visit(*self._pending.popleft())
            if not self._pending and "__subclasses__" in self._mentioned:
                self._meet_subclasses()

    def left_out(self) -> Iterable[tuple[Any, str]]:
        """The attributes of the game's loose objects, classes and modules that do not count."""
        for name, owners in self._having.items():
            for owner, _ in owners:
                self._pace.spend()
                if id(owner) in self.shells and (id(owner), name) not in self.slots:
                    yield owner, name

    @property
    def has_hidden_data(self) -> bool:
        """Whether something that it reaches could change with no way of telling. A lock holds nothing."""
        return any(type(found.thing) not in _LOCKS for found in self.uncopyable.values())

    def watch(self) -> Watch:
        pace, is_leaf = self._pace.afresh(), self._packages.is_leaf
        variables, own, owners = [], [], {}
        for slot in self.slots.values():
            pace.spend()
            if slot.is_watched and slot.is_assigned:
                own.append(Own(partial(slot.holder.get, slot.key, ABSENT), slot.value, is_leaf, pace))
            elif slot.is_watched:
                variables.append((slot.holder, slot.key, slot.value))
            if slot.is_watched and type(slot.holder) is dict and slot.holder is not slot.owner:
                owners[id(slot.owner)] = slot.owner, type(slot.owner), slot.holder, None
        for at, owner in self._loose.items():
            pace.spend()
            if at in self.shells and type(owner) is not FunctionType and not _is_a_value(_class_of(owner)):
                owners[at] = owner, type(owner), dict_of(owner), len(dict_of(owner))  # type: ignore[assignment]
        size = _SLOT_SIZE * (len(variables) + len(own)) + sum(snapshot.size for snapshot in self._read.values())
        snapshots, small = [], []
        for at, snapshot in self._read.items():
            if at in self.memos:
                own.append(Memo(partial(snapshot.contents.__getitem__, 0), snapshot.contents[0], is_leaf, pace))
            elif snapshot.key:
                snapshots.append(snapshot)
            else:
                small += snapshot.contents
        if small:  # one look at them all is far quicker
            snapshots.append(self._taken.of(tuple(small), self._since, pace))
        return Watch(variables, list(owners.values()), snapshots, own, size)

    def _begin(self, solver: Solver) -> None:
        given, asked = self._held_by(solver), dict.fromkeys(_ASKED_OF_A_PLANNER, READ)
        self._packages.own(type(solver.planner).__module__)
        for thing in given:
            self._packages.own(_module_of_function(thing))
        self._mention(asked | dict.fromkeys(self._learned, READ))
        if not is_retinues(type(solver.planner)):
            self._meet(solver.planner, Use(defaultdict(Use, asked)), None)
        for thing in (*given, solver.tasks):
            self._meet(thing, READ, None)

    def _held_by(self, ours: object) -> list[Any]:
        """Retinue's own objects do not change, but they hold the game's."""
        found: list[Any] = []

        def is_leaf(part: Any) -> bool:
            if type(part) is Check:
                found.append(part.args)
            if not is_retinues(type(part)) or _is_of_a_runtime(part):
                found.append(part)
                return True
            return part is not ours and (id(part), READ.shape) in self._met

        scan(ours, self._packages, is_leaf, self._pace.afresh())
        return found

    def _meet(self, value: Any, use: Use, via: Slot | None) -> None:
        if type(value) not in ATOMS and value is not ABSENT and (key := (id(value), use.shape)) not in self._met:
            self._met[key] = value
            self._pending.append((value, use, via))

    def _slot(
        self, owner: Any, key: Any, use: Use, via: Slot | None, *, is_spelt_out: bool = True, holder: Any = None
    ) -> Slot:
        if (slot := self.slots.get((id(owner), key))) is None:
            holder = holder or _holder_of(owner, key)
            slot = self.slots[id(owner), key] = Slot(owner, key, holder.get(key, ABSENT), via, holder)
        if use.matters and not slot.is_watched and not _is_fixed(slot):
            slot.is_watched = True
            self._pace.spend(_SLOT_SIZE)
        slot.is_spelt_out |= is_spelt_out
        slot.is_assigned |= use.is_assigned
        self._meet(slot.value, use, slot)
        return slot

    def _visit(self, value: Any, use: Use, via: Slot | None) -> None:
        kind = type(value)
        if self._packages.is_plain(kind) and not is_code(value):
            self._visit_object(value, use, via)
        elif (is_code(value) or kind is CACHED) and self._packages.is_importable(value):
            self._visit_library(value, use)
        elif kind is FunctionType:
            self._visit_function(value, use, via)
        elif kind is CACHED:
            self._visit_cached(value, via)
        elif issubclass(kind, type):
            self._visit_class(value, use, via)
        elif issubclass(kind, ModuleType):
            self._visit_module(value, use, via)
        elif is_retinues(kind):
            self._visit_ours(value, use, via)
        elif kind is dict and use.is_by_keys:
            self.shells[id(value)] = value
            for key, inner in use.keys.items():
                self._slot(value, key, inner, via)
        elif (parts := _parts_of(value, use)) is not None:
            for part, inner in parts:
                self._meet(part, inner, via)
        elif not self._packages.name_of_singleton(value):
            self._visit_data(value, use, via)

    def _visit_library(self, code: Any, use: Use) -> None:
        is_module = isinstance(code, ModuleType)
        if (
            self._packages.is_third_party(code.__name__ if is_module else code.__module__)
            or code.__name__ in _REFLECTORS
        ):
            self._reflect()
        paths = [(code, use)] if is_module else []
        for module, inner in paths:
            for name, further in inner.attributes.items():
                if isinstance(found := vars(module).get(name), ModuleType) and self._packages.is_importable(found):
                    self.submodules[code.__name__].add(found.__name__)
                    paths.append((found, further))

    def _visit_function(self, function: Any, use: Use, via: Slot | None) -> None:
        usage, scope = usage_of(function.__code__), function.__globals__
        home = sys.modules.get(scope.get("__name__"))
        has_games_globals = home is None or vars(home) is not scope or not self._packages.is_importable(home)
        if has_games_globals and _needs_its_module(usage) and place_of(function):
            self._cannot_copy(function, READ, via, "it needs its module to have been run")
            return
        for name in use.attributes:
            if not _is_special(name):
                self._slot(function, name, use.attributes[name], via)
        if id(function) not in self.shells:
            self.shells[id(function)] = function
            self._mention(usage.attributes)
            if has_games_globals:
                self._visit_globals(scope, usage, via)
            self._visit_variables(function, usage, via)
            self._loosen(function, via)

    def _visit_variables(self, function: Any, usage: Usage, via: Slot | None) -> None:
        """Its closure and its defaults."""
        code, uses = function.__code__, defaultdict(Use, usage.variables, __class__=UNREAD)
        closure = Slot(function, "__closure__", function.__closure__ or (), via)
        for at, (name, cell) in enumerate(zip(code.co_freevars, closure.value, strict=True)):
            self.shells[id(cell)] = cell
            self._slot(cell, "cell_contents", uses[name], Slot(closure.value, at, cell, closure))
        if defaults := function.__defaults__:
            names = code.co_varnames[: code.co_argcount][-len(defaults) :]
            self._slot(function, "__defaults__", Use.by_keys({at: uses[name] for at, name in enumerate(names)}), via)
        if defaults := function.__kwdefaults__:
            self._slot(function, "__kwdefaults__", Use.by_keys({name: uses[name] for name in defaults}), via)

    def _visit_globals(self, scope: dict[str, Any], usage: Usage, via: Slot | None) -> None:
        self._add_scope(scope)
        for name, use in usage.globals.items():
            if name in scope:
                self._slot(scope, name, use, via)
            elif name not in _BUILTINS:  # gettext and some engines put names of their own there
                self._slot(scope, name, use, via, holder=ChainMap(scope, vars(builtins)))
        for statement, use in usage.imports:
            self._visit_import(scope, statement, use)
        if usage.globals.keys() & _REFLECTING_FUNCTIONS or usage.attributes.keys() & _REFLECTING_ATTRIBUTES:
            self._reflect()
        if usage.globals.keys() & {"globals", "eval", "exec"}:
            self._reflect()
            self._loosen(scope, via)
            for name in _attributes_of(scope):
                self._take(scope, name, READ, via)

    def _visit_import(self, scope: dict[str, Any], statement: Import, use: Use) -> None:
        try:
            name = resolve_name("." * statement.level + statement.name, scope.get("__package__"))
        except ImportError:
            return
        if (module := sys.modules.get(name)) is None:  # a worker is the first to import it, until the game does
            self._slot(sys.modules, name, READ, None)
            return
        given = module if statement.fromlist else sys.modules.get(name.partition(".")[0], module)
        self._meet(given, use, None)
        has_all = "__path__" not in vars(module) or vars(module).keys() >= set(statement.fromlist or ())
        if has_all and not self._packages.is_importable(given):
            self.scopes[id(scope)][statement] = given

    def _add_scope(self, scope: dict[str, Any]) -> None:
        self.shells[id(scope)] = scope
        self.scopes.setdefault(id(scope), {})

    def _visit_module(self, module: ModuleType, use: Use, via: Slot | None) -> None:
        self.shells[id(module)] = module
        self._add_scope(scope := vars(module))
        for name, inner in use.attributes.items():
            if name not in _NEVER_COPIED and self._slot(scope, name, inner, via).value is ABSENT:
                self._slot(scope, "__getattr__", READ, via)
        if use.is_read or "__dict__" in use.attributes:
            self._loosen(scope, via)

    def _visit_cached(self, cached: Any, via: Slot | None) -> None:
        self.shells[id(cached)] = cached
        self._meet(cached.__wrapped__, READ, via)
        for key in ("result", "clears"):
            self._slot(cached, key, READ, via)

    def _visit_class(self, cls: type, use: Use, via: Slot | None) -> None:
        if is_typeddict(cls):
            return
        if not self._packages.can_copy(cls):
            self._cannot_copy(cls, READ, via, f"it is a class made by {type(cls).__name__}")
            return
        if id(cls) not in self.shells:
            self.shells[id(cls)] = cls
            for base in (*cls.__bases__, type(cls)):
                if not self._packages.is_importable(base):
                    self._meet(base, UNREAD, via)
            self._loosen_class(type(cls), via, constructs=False)
            for name in _ACCESS_HOOKS:
                if name in vars(cls):
                    self._slot(cls, name, READ, via)
        for name, inner in use.attributes.items():
            self._visit_members(None, cls, name, inner, via)
            self._visit_members(cls, type(cls), name, inner, via)
        if not use.is_by_attributes or "__dict__" in use.attributes or issubclass(cls, Enum):
            self._loosen_class(cls, via, constructs=True)

    def _meet_subclasses(self) -> None:
        """The shells of each class's subclasses must be made in the order in which the game defined them."""
        classes: list[Any] = [cls for cls in self.shells.values() if isinstance(cls, type) and type not in cls.__mro__]
        for cls in sorted(classes, key=lambda cls: len(cls.__mro__)):
            for subclass in cls.__subclasses__():
                self._meet(subclass, READ, None)
                if id(subclass) in self.shells:
                    self.shells[id(subclass)] = self.shells.pop(id(subclass))

    def _visit_members(self, thing: object, cls: type, name: str, use: Use, via: Slot | None) -> None:
        """What the class and its bases have under that name, and what that does with the thing that it is got from."""
        for base in cls.__mro__:
            member = vars(base).get(name, ABSENT)
            if self._packages.is_importable(base):
                self._mention_by(member)
            elif name not in _NEVER_COPIED and type(member) not in _FIELDS:
                self._slot(base, name, use, via)
            if type(member) is classmethod:
                self._meet(cls, _receiver_of(member.__func__), via)
            elif member is not ABSENT:
                self._meet(thing, _receiver_of(member), via)

    def _visit_object(self, thing: Any, use: Use, via: Slot | None) -> None:
        cls, uses = type(thing), dict(use.attributes)
        self.shells[id(thing)] = thing
        self._meet(cls, uses.pop("__class__", UNREAD), via)
        for name in (*_ACCESS_HOOKS, "__call__") if use.is_read else _ACCESS_HOOKS:
            if type(getattr(cls, name, None)) is FunctionType:
                uses[name] = READ
        for name, inner in uses.items():
            if not _is_special(name) or name in dict_of(thing):
                self._slot(thing, name, inner, via)
            self._visit_members(thing, cls, name, inner, via)
        if not use.is_by_attributes or "__dict__" in uses or issubclass(cls, Enum):
            self._loosen(thing, via)
            self._loosen_class(cls, via, constructs=_is_a_value(cls))

    def _visit_ours(self, thing: Any, use: Use, via: Slot | None) -> None:
        if _is_of_a_runtime(thing):
            self._cannot_copy(thing, use, via, "it is part of a runtime")
            return
        try:
            held = self._held_by(thing)
        except Exception as error:
            self._cannot_copy(thing, use, via, str(error))
            return
        for found in held:
            self._meet(found, READ, via)

    def _visit_data(self, value: Any, use: Use, via: Slot | None) -> None:
        kind, at = type(value), id(value)
        is_librarys = self._packages.is_importable(kind)
        if at not in self.snapshots:
            try:
                self._check_it_is_not_only_named(value)
                self.snapshots[at] = self._taken.of(value, self._since, self._pace)
            except Exception as error:
                self._cannot_copy(value, use, via, str(error))
                return
            for found in self.snapshots[at].leaves:
                self._pace.spend()
                self._meet(found, READ, via)
            if kind in (attrgetter, methodcaller) or (
                hasattr(value, "__dict__") and self._packages.is_third_party(kind.__module__)
            ):
                self._reflect()
        is_container = is_librarys and issubclass(kind, CONTAINERS)
        is_filled = (use.is_filled or "setdefault" in use.attributes) and via is not None and via.is_spelt_out
        if is_filled and is_container and issubclass(kind, dict):
            self.memos.add(at)
        is_only_written = is_container and not use.is_read and use.attributes.keys() <= _WRITERS
        if any(inner.matters for inner in use.keys.values()) if is_only_written else use.matters:
            self._read[at] = self.snapshots[at]

    def _check_it_is_not_only_named(self, value: Any) -> None:
        """Its pickle would have a worker import the game's module, with nothing said."""
        if self._packages.is_games(getattr(value, "__module__", None) or "builtins"):
            is_named = False
            with contextlib.suppress(Exception):  # the snapshot may manage it
                is_named = isinstance(value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), str)
            if is_named:
                raise TypeError("it is pickled by its name")

    def _cannot_copy(self, thing: object, use: Use, via: Slot | None, why: str) -> None:
        name = str(via.key) if via else type(thing).__name__
        is_spelt_out = via is not None and via.value is thing and via.is_spelt_out and use.matters
        is_needed = is_spelt_out or is_code(thing) or name in self._learned
        if is_needed or id(thing) not in self.uncopyable:
            self.uncopyable[id(thing)] = Uncopyable(thing, via, why, name, is_needed)

    def _loosen_class(self, cls: type, via: Slot | None, *, constructs: bool) -> None:
        if self._packages.is_importable(cls) or not self._packages.can_copy(cls):
            return
        for base in cls.__mro__[:-1]:
            self._loosen(base, via)
            for name in _CONSTRUCTORS if constructs or "__init__" in self._learned else ():
                if name in vars(base):
                    self._take(base, name, READ, via)

    def _loosen(self, owner: Any, via: Slot | None) -> None:
        if id(owner) in self._loose:
            return
        self._loose[id(owner)] = owner
        for name, value in _attributes_of(owner).items():
            self._having[name].append((owner, via))
            if (use := _unspoken_use(owner, name, value)) is not None:
                self._take(owner, name, use, via)
            if self.is_reflective:
                self._guess(owner, name, via)
            for use in list(self._mentioned.get(name, {}).values()):
                self._take(owner, name, use, via)

    def _take(self, owner: Any, name: str, use: Use, via: Slot | None) -> None:
        """An attribute of something loose."""
        if isinstance(owner, type) and self._packages.is_importable(owner):
            self._mention_by(vars(owner).get(name))
        else:
            self._slot(owner, name, use, via, is_spelt_out=False)

    def _mention(self, attributes: Mapping[str, Use]) -> None:
        for name, use in attributes.items():
            if use.shape not in (uses := self._mentioned[name]) and name not in _CONSTRUCTORS:
                uses[use.shape] = use
                for owner, via in list(self._having.get(name, ())):
                    self._take(owner, name, use, via)

    def _mention_by(self, member: object) -> None:
        """A method of a library's base class may call the game's, and read its attributes."""
        for function in _functions_in(member):
            self._mention(usage_of(function.__code__).attributes)

    def _reflect(self) -> None:
        if not self.is_reflective:
            self.is_reflective = True
            for name, owners in list(self._having.items()):
                for owner, via in list(owners):
                    self._guess(owner, name, via)

    def _guess(self, owner: Any, name: str, via: Slot | None) -> None:
        value = dict_of(owner).get(name)
        if not _is_special(name) and (self._guesses_code or not (is_code(value) or type(value) in _METHODS)):
            self._take(owner, name, READ, via)


class Place(NamedTuple):
    """Where a module that is imported afresh has something."""

    module: str
    file: str
    steps: tuple[Any, ...]


def place_of(owner: Any) -> Place | None:
    """Of a function or a class, or of a module's globals."""
    if type(owner) is dict:
        scope, steps = owner, ()
    elif lookup(owner.__module__, owner.__qualname__) is owner:
        scope, steps = vars(sys.modules[owner.__module__]), tuple(owner.__qualname__.split("."))
    else:
        return None
    name, file = scope.get("__name__"), scope.get("__file__")
    return Place(name, file, steps) if name and file and name not in ("__main__", "__mp_main__") else None


def _unspoken_use(owner: Any, name: str, value: object) -> Use | None:
    """What Python or Retinue may do with an attribute of something loose, though none of the code mentions it."""
    cls, is_class, is_method = _class_of(owner), isinstance(owner, type), type(value) in _METHODS
    if name in _ONLY_IF_MENTIONED or (is_class and name in _CONSTRUCTORS) or type(owner) is dict:
        return READ if name == "__getattr__" else None
    if _is_special(name):
        return READ if is_method or not is_class else UNREAD
    if cls is SimpleNamespace or (_is_a_value(cls) and not is_class):
        return READ
    extends_ours = any(package_of(base.__module__) in OURS and base is not Planner for base in cls.__mro__)
    return UNREAD if extends_ours or cls is FunctionType or (_is_a_value(cls) and not is_method) else None


def _is_special(name: object) -> bool:
    """Python asks for `__eq__` by itself, and `enum` for `_value_`."""
    return isinstance(name, str) and len(name) > 2 and name[0] == name[-1] == "_"


def _is_fixed(slot: Slot) -> bool:
    owner = slot.owner
    if isinstance(owner, type):
        return _is_special(slot.key) or (isinstance(slot.value, Enum) and type(slot.value) is owner)
    return isinstance(owner, Enum) and _is_special(slot.key)


def _class_of(owner: object) -> type:
    return owner if isinstance(owner, type) else type(owner)


def _is_a_value(cls: type) -> bool:
    """Retinue builds these from facts, and takes them apart again."""
    return is_own_class(cls) and getattr(getattr(cls, "__dataclass_params__", None), "frozen", True)


def _is_of_a_runtime(thing: object) -> bool:
    return type(thing).__module__.startswith("retinue.runtime.")


def _module_of_function(thing: Any) -> object:
    """None if it is not called as a function is."""
    thing = thing.func if type(thing) is partial else thing
    is_callable_object = callable(thing) and type(type(thing).__call__) is FunctionType and not is_code(thing)
    return thing.__module__ if type(thing) in (FunctionType, MethodType, CACHED) or is_callable_object else None


def _needs_its_module(usage: Usage) -> bool:
    by_sys = "sys" in usage.globals and "modules" in usage.globals["sys"].attributes
    return by_sys or not _NEEDING_THE_MODULE.isdisjoint([*usage.globals, *usage.attributes])


def _holder_of(owner: Any, key: Any) -> Any:
    kind = type(owner)
    if kind is CACHED:
        return _CacheState(owner)
    is_field = not issubclass(kind, (dict, type)) and any(type(vars(base).get(key)) in _FIELDS for base in kind.__mro__)
    return Fields(owner) if is_field else dict_of(owner)


def _attributes_of(owner: Any) -> dict[str, Any]:
    found = dict(dict_of(owner))
    for base in type(owner).__mro__:
        if "__slots__" in vars(base):
            names = [name for name, member in vars(base).items() if type(member) is MemberDescriptorType]
            found |= {name: Fields(owner).get(name, ABSENT) for name in names}
    return {name: value for name, value in found.items() if name not in _NEVER_COPIED and type(value) not in _FIELDS}


def _functions_in(member: Any) -> list[FunctionType]:
    """Those that a member of a class calls with the object."""
    parts = [member.fget, member.fset, member.fdel] if isinstance(member, property) else [member]
    return [part for part in parts if type(part) is FunctionType]


def _receiver_of(member: Any) -> Use:
    """What a member of a class does with the object that it is got from."""
    if len(functions := _functions_in(member)) == 1:
        return usage_of(functions[0].__code__).receiver
    return READ if hasattr(type(member), "__get__") and type(member) not in (staticmethod, *_FIELDS) else UNREAD


def _parts_of(wrapper: Any, use: Use) -> list[tuple[Any, Use]] | None:
    """Of what cannot change, and holds only a few other things."""
    kind = type(wrapper)
    if kind is MethodType:
        return [(wrapper.__func__, READ), (wrapper.__self__, _receiver_of(wrapper.__func__))]
    if kind is tuple and len(wrapper) <= SHORT:
        is_exact = use.is_by_keys and use.keys.keys() <= set(range(len(wrapper)))
        return [(part, use.keys.get(at, UNREAD) if is_exact else READ) for at, part in enumerate(wrapper)]
    if kind is partial:
        parts = [wrapper.func, *wrapper.args, *wrapper.keywords.values(), *vars(wrapper).values()]
    elif kind in (staticmethod, classmethod):
        parts = [wrapper.__func__]
    elif kind is property:
        parts = [wrapper.fget, wrapper.fset, wrapper.fdel]
    elif kind is cached_property:
        parts = [wrapper.func]
    elif kind in TYPE_NAMES or (
        kind is BuiltinFunctionType and (wrapper.__self__ is None or is_code(wrapper.__self__))
    ):
        parts = []
    else:
        return None
    return [(part, READ) for part in parts]
