"""A worker's copies of planners, with the game's code and data that they reach.

A copy is built in two steps, so that circles and long chains do no harm. First come empty *shells* of all its modules,
classes, functions and objects. Then they are given their contents. None of the game's modules is run for that.
"""

import builtins
import importlib.util
import io
import pickle
import sys
import traceback
import types
from abc import ABCMeta
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import Context
from functools import cached_property, lru_cache, partial
from typing import Any, Generic, NoReturn, TypeAlias, cast

from retinue.model.own_types import COPY
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.results import Broken
from retinue.planners.solver import Answer, Request, Solver

Key: TypeAlias = int | str
"""Of a planner's copy, or of a large piece of data that copies share."""


class Lacking(Broken, frozen=True):
    """The planner has touched something that was left out of its copy. It is asked again, with that."""

    names: tuple[str, ...] = ()


class _Touched(BaseException):
    pass


class LeftOut:
    """Stands, in a class, for an attribute that the planner's code does not mention."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> NoReturn:
        raise _Touched(self._name)


class NotCopied:
    """Stands for something that cannot be copied, and that the planner may well never touch."""

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "name", name)

    def _touch(self, *_: object, **__: object) -> NoReturn:
        raise _Touched(object.__getattribute__(self, "name"))

    __getattribute__ = __setattr__ = __call__ = __enter__ = __exit__ = __bool__ = __len__ = _touch
    __iter__ = __next__ = __contains__ = __getitem__ = __setitem__ = _touch


class Shelf:
    """What one worker has been sent."""

    def __init__(self) -> None:
        self.blobs: dict[Key, bytes] = {}
        self._copies: dict[Key, tuple[Solver | Answer, list[Any], Context]] = {}
        """With their shells, some of which may have only weak references to them."""
        self._pieces: dict[Key, list[Any]] = {}

    def update(self, blobs: Mapping[Key, bytes], dropped: Iterable[Key]) -> None:
        for key in dropped:
            del self.blobs[key]
            self._copies.pop(key, None)
            self._pieces.pop(key, None)
        self.blobs |= blobs

    def __contains__(self, key: Key) -> bool:
        """Whether it has been built."""
        return key in self._copies

    def __getitem__(self, key: Key) -> Solver | Answer:
        return self._copies[key][0]

    def build(self, key: Key, kept: Sequence[object] = ()) -> None:
        """`kept` is what a thread shares with the game."""
        if key in self._copies:
            return
        (context := Context()).run(COPY.set, object())
        try:
            shells, *_, solver = context.run(_Unpickler(self.blobs[key], kept, self._piece).load)
        except _Touched as touched:
            shells, solver = [], _lacking(touched.args)
        except Exception as error:
            why = f"a worker could not load the planner ({error!r}); make its modules importable, or use threads"
            shells, solver = [], Answer(Broken(why, traceback.format_exc()))
        self._copies[key] = solver, shells, context

    def spoil(self, key: Key) -> None:
        """It was stopped in mid-step, so it is built again when it is next needed."""
        del self._copies[key]
        self._pieces.clear()

    def answer(self, key: Key, request: Request, statics: Mapping[str, Value], cache: PlanCache) -> Answer:
        solver, shells, context = self._copies[key]
        try:
            answer = solver if isinstance(solver, Answer) else context.run(cache.answer, solver, request, statics)
        except _Touched as touched:
            return _lacking(touched.args)
        if type(answer.candidate) is Broken and NotCopied.__name__ in answer.candidate.why:  # C code has refused one
            return _lacking(object.__getattribute__(shell, "name") for shell in shells if type(shell) is NotCopied)
        return answer

    def _piece(self, source: str | bytes, leaves: list[Any]) -> list[Any]:
        """Copies share it, unless it has some of their own objects in it."""
        if isinstance(source, str) and source in self._pieces:
            return self._pieces[source]
        blob = self.blobs[source] if isinstance(source, str) else source
        contents: list[Any] = _Unpickler(blob, leaves, self._piece).load()
        if isinstance(source, str) and not leaves:
            self._pieces[source] = contents
        return contents


def _lacking(names: Iterable[str]) -> Answer:
    names = tuple(dict.fromkeys(names))
    return Answer(
        Lacking(f'the planner uses {", ".join(names)}, which its workers lack; try workers="thread"', names=names)
    )


class _Unpickler(pickle.Unpickler):
    def __init__(self, blob: bytes, leaves: Sequence[object], piece: Callable[..., object]) -> None:
        super().__init__(io.BytesIO(blob))
        self._given = {"leaf": leaves.__getitem__, "piece": piece}

    def find_class(self, module: str, name: str) -> Any:
        return (module == __name__ and self._given.get(name)) or super().find_class(module, name)


def leaf(at: int) -> NoReturn:
    """In a pickle, it stands for one of the objects that are given to the unpickler."""
    raise NotImplementedError


def piece(source: str | bytes, leaves: list[Any]) -> NoReturn:
    """In a pickle, it stands for another: one on the shelf, or these bytes."""
    raise NotImplementedError


def module_shell(names: dict[str, object], imports: dict[Any, Any] | None, left_out: list[str]) -> types.ModuleType:
    kind = type("module", (types.ModuleType,), {name: LeftOut(name) for name in left_out})
    module: types.ModuleType = (kind if left_out else types.ModuleType)("")
    own = vars(builtins) if imports is None else vars(builtins) | {"__import__": partial(_import, imports)}
    vars(module).update(names, __builtins__=own)
    return module


def _import(
    imports: dict[Any, Any], name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0
) -> Any:
    """For an `import` inside a function, which must not run the game's module."""
    return imports.get((name, tuple(names or ()) or None, level)) or __import__(name, scope, None, names, level)


def this_copy() -> object:
    return COPY.get()


def class_shell(metaclass: type, qualname: str, bases: tuple[type, ...], body: dict[str, Any]) -> type:
    body, name = body | {"__qualname__": qualname}, qualname.rpartition(".")[2]
    if any(Generic in base.__mro__ for base in bases):
        body |= {"__orig_bases__": (), "__class_getitem__": classmethod(types.GenericAlias)}
    cls: Any = types.new_class(name, bases, {"metaclass": metaclass}, lambda namespace: namespace.update(body))
    if issubclass(metaclass, ABCMeta):  # its objects are made before it has its methods
        cls.__abstractmethods__ = frozenset()
    return cast("type", cls)


def object_shell(base: type, cls: type, *value: object) -> object:
    return base.__new__(cls, *value)


def function_shell(code: types.CodeType, scope: dict[str, Any], cells: Any, names: dict[str, object]) -> object:
    function = types.FunctionType(code, scope, closure=cells)
    for name, value in names.items():
        setattr(function, name, value)
    return function


def cache_shell(function: Callable[..., object], options: dict[str, Any], has_result: bool) -> object:
    """A cached function with no parameters is a singleton, whose one result the game may have edited."""
    cached: object = lru_cache(**options)((lambda: vars(cached)["result"]) if has_result else function)
    return cached


def cached_property_of(function: Callable[..., object], name: str) -> object:
    (made := cached_property(function)).attrname = name
    return made


def partial_of(function: Callable[..., object], args: list[Any], keywords: dict[str, Any], names: Any) -> object:
    vars(made := partial(function, *args, **keywords)).update(names)
    return made


def fill(owner: Any, key: Any, value: object) -> None:
    """Past whatever the game's classes do about assignments."""
    if type(owner) is dict:
        owner[key] = value
    elif isinstance(owner, type):
        type.__setattr__(owner, key, value)
    else:
        object.__getattribute__(owner, "__dict__")[sys.intern(key)] = value


def imported(module: str, file: str, steps: Iterable[Any]) -> object:
    """What one of the game's modules has there, once it has been run."""
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError:  # pytest and the command line import files that are on no path
        if (spec := importlib.util.spec_from_file_location(module, file)) is None or spec.loader is None:
            raise
        found = sys.modules[module] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(found)
        except BaseException:
            del sys.modules[module]
            raise
    for step in steps:
        found = found[step] if isinstance(found, dict | tuple) else getattr(found, step)
    return found


def same(thing: object) -> object:
    return thing


def library(module: str, submodules: list[str]) -> types.ModuleType:
    for name in submodules:
        importlib.import_module(name)
    return importlib.import_module(module)
