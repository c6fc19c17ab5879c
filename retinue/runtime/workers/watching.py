"""The game's data as it was, and finding out quickly whether it still is."""

import contextlib
import io
import marshal
import math
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import Field, dataclass
from functools import cached_property, partial
from itertools import chain, islice
from operator import is_
from pkgutil import resolve_name
from types import CodeType, MappingProxyType
from typing import Any, NewType, Self, TypeAlias, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary, ref

import cloudpickle

from retinue.runtime.workers import copies
from retinue.runtime.workers.game_code import Packages, is_code, is_retinues

ABSENT = object()
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
CONTAINERS = (list, dict, set, deque, tuple, frozenset)
TYPE_NAMES: tuple[type, ...] = (TypeVar, NewType)
SHORT = 32
"""Of a tuple or a list."""
_LARGE = 16_000
"""In bytes. Anything larger is sent apart from the planners that reach it, and they share it."""
_CHUNK = 4096
_CHUNK_OF_BYTES = 1 << 20
_MOST_INNER = 10_000
_SHORT_MEMO = 100
_TRIES = 5
_TURN_SECONDS = 0.001
_NO_ATTRIBUTES: Mapping[str, Any] = MappingProxyType({})

LeafTest: TypeAlias = Callable[[Any], bool]


class TooLarge(BaseException):
    """No handler of errors in the game's own `__reduce__` may catch it."""


class Pace:
    """Long work on data tells it of each step, with its size in bytes. It raises `TooLarge` past its limit."""

    def __init__(self, limit: float = math.inf) -> None:
        self.left = limit

    def afresh(self, limit: float = math.inf) -> Self:
        return type(self)(limit)

    def spend(self, size: int = 0) -> None:
        self.left -= size
        if self.left < 0:
            raise TooLarge


class GivingWay(Pace):
    """For a thread beside the game's, which would else wait 5 ms for the GIL each time that it had let go of it."""

    def __init__(self, limit: float = math.inf) -> None:
        super().__init__(limit)
        self._turn_ends = time.perf_counter() + _TURN_SECONDS

    def spend(self, size: int = 0) -> None:
        super().spend(size)
        if time.perf_counter() > self._turn_ends:
            time.sleep(1e-5)
            self._turn_ends = time.perf_counter() + _TURN_SECONDS


class PacedFile:
    """A pickler writes every 64 KB, which is the only time at which it can be paused."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._parts: list[bytes] = []

    def write(self, data: bytes | pickle.PickleBuffer) -> None:
        view = pickle.PickleBuffer(data).raw()
        for at in range(0, len(view), _CHUNK_OF_BYTES):
            self._pace.spend(len(part := view[at : at + _CHUNK_OF_BYTES]))
            self._take(part)

    def getvalue(self) -> bytes:
        return b"".join(self._parts)

    def _take(self, part: memoryview) -> None:
        self._parts.append(bytes(part))


class _Comparison(PacedFile):
    """It keeps nothing, and raises at the first difference."""

    def __init__(self, pace: Pace, expected: bytes) -> None:
        super().__init__(pace)
        self._expected, self._at = expected, 0

    def _take(self, part: memoryview) -> None:
        if not self._expected.startswith(part, self._at):
            raise ValueError
        self._at += len(part)


_File: TypeAlias = PacedFile | io.BytesIO


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It also knows what else of the standard library is common in a game's classes."""

    def __init__(self, file: _File, packages: Packages) -> None:
        super().__init__(file)
        self._packages = packages

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if is_retinues(kind) and not issubclass(kind, type):
            return thing.__reduce_ex__(pickle.HIGHEST_PROTOCOL)  # most are, and cloudpickle's table is slow to miss
        if is_code(thing):
            return super().reducer_override(thing)
        if kind is CodeType:  # cloudpickle would drop the name of its file, which a traceback needs
            return marshal.loads, (marshal.dumps(thing),)
        if issubclass(kind, tuple) and not (hasattr(thing, "__dict__") or self._packages.is_importable(kind)):
            return copies.object_shell, (tuple, kind, tuple(thing))  # its class may have no constructor yet
        if kind is cached_property:  # it has a lock
            return copies.cached_property_of, (thing.func, thing.attrname)
        if kind is ref:
            return ref, (set() if (target := thing()) is None else target,)
        if kind in (WeakKeyDictionary, WeakValueDictionary):
            return kind, (dict(thing),)
        if kind is Field:  # its type would bring in classes that no planner uses
            state = {name: getattr(thing, name) for name in thing.__slots__} | {"type": None}
            return copies.object_shell, (object, Field), (None, state)
        if kind in TYPE_NAMES:
            return kind, (thing.__name__,) if kind is TypeVar else (thing.__name__, object)
        if name := self._packages.name_of_singleton(thing):
            return resolve_name, (f"{kind.__module__}:{name}",)
        return NotImplemented


class _Scanner(Pickler):
    def __init__(self, file: _File, packages: Packages, is_leaf: LeafTest) -> None:
        super().__init__(file, packages)
        self._is_leaf = is_leaf
        self.leaves: list[Any] = []

    def reducer_override(self, thing: Any) -> Any:
        if thing is copies.leaf:
            return NotImplemented
        if not self._is_leaf(thing):
            return super().reducer_override(thing)
        self.leaves.append(thing)
        return copies.leaf, (len(self.leaves) - 1,)


def scan(
    root: object, packages: Packages, is_leaf: LeafTest, pace: Pace, *, is_flat: bool = False
) -> tuple[bytes, list[Any]]:
    """Its pickle, which has only numbers for the leaves, and those leaves."""

    def attempt(file: _File) -> tuple[bytes, list[Any]]:
        scanner = _Scanner(file, packages, is_leaf)
        scanner.fast = is_flat  # to grow its table of a million tuples, it would hold the GIL for a tenth of a second
        scanner.dump(root)
        return file.getvalue(), scanner.leaves

    for tried in range(_TRIES):
        with contextlib.suppress(RuntimeError):  # the game has resized a dict meanwhile, so it is given way no more
            return attempt(io.BytesIO() if tried else PacedFile(pace))
    return attempt(io.BytesIO())


class Snapshot:
    """Of a container or a library's object, down to its *leaves*: the game's own objects and code.

    It is compared by pickling it again, which misses nothing. A large one that has only containers is compared item by
    item instead, which is about ten times as quick.
    """

    def __init__(self, root: object, packages: Packages, is_leaf: LeafTest, pace: Pace) -> None:
        self.contents = [root]
        """What is pickled. A large one lists some of its parts too, so that `tile is WALL` holds of the copies."""
        self.key = ""
        """Only a large one has a name."""
        self._packages, self._is_leaf = packages, is_leaf
        self._looked, self._is_current = time.perf_counter(), True
        self._items: _Items | None = None
        try:
            self.blob, self.leaves = scan(self.contents, packages, is_leaf, pace.afresh(_LARGE))
        except TooLarge:
            items = _Items([root], is_leaf, pace)  # first, so that no edit can fall between the two unseen
            self.contents, self.key, self._items = items.inner, uuid.uuid4().hex, items if items.are_plain else None
            self.blob, self.leaves = scan(self.contents, packages, is_leaf, pace, is_flat=items.are_flat)
        else:
            pace.spend(len(self.blob))

    @property
    def size(self) -> int:
        """Of what can change."""
        return 0 if self._items and self._items.are_fixed else len(self.blob)

    def is_current(self, since: float, pace: Pace) -> bool:
        """By a look that began after that time. All the planners that reach it share one."""
        if self._is_current and self._looked <= since:
            began = time.perf_counter()
            if not (self._items.are_current(pace) if self._items else self._pickles_alike(pace)):
                self._is_current = False
            self._looked = began
        return self._is_current

    def _pickles_alike(self, pace: Pace) -> bool:
        scanner = _Scanner(_Comparison(pace, self.blob), self._packages, self._is_leaf)
        try:
            scanner.dump(self.contents)
        except Exception:
            return False
        return all(map(is_, scanner.leaves, self.leaves))


class Snapshots:
    """Takes them for all the planners of a runtime, which share the large ones."""

    def __init__(self) -> None:
        self.packages = Packages()
        self._large: dict[int, ref[Snapshot]] = {}

    def of(self, root: object, since: float, pace: Pace) -> Snapshot:
        """In a container, whatever cannot be pickled is a leaf. For anything else that cannot, it raises."""
        if (held := self._large.get(id(root))) and (snapshot := held()):
            pace.spend(snapshot.size)
            if snapshot.is_current(since, pace.afresh()):
                return snapshot
        try:
            snapshot = Snapshot(root, self.packages, self.packages.is_leaf, pace)
        except Exception:
            if not isinstance(root, CONTAINERS):
                raise
            snapshot = Snapshot(root, self.packages, self._is_leaf_or_unpicklable, pace)
        if snapshot.key:
            self._large[id(root)] = ref(snapshot, partial(self._large.pop, id(root)))
        return snapshot

    def _is_leaf_or_unpicklable(self, thing: object) -> bool:
        try:
            if not isinstance(thing, CONTAINERS):
                scan(thing, self.packages, self.packages.is_leaf, Pace())
        except Exception:
            return True
        return self.packages.is_leaf(thing)


class _Items:
    """What some nested containers held."""

    def __init__(self, values: Iterable[object], is_leaf: LeafTest, pace: Pace) -> None:
        self._is_leaf = is_leaf
        self._rows: list[tuple[list[Any], list[Any]]] = []
        """Lists of numbers or strings, with their copies. `==` on those is far quicker than any other test."""
        self._views: list[Collection[Any]] = []
        self._lengths: list[int] = []
        self._chunks: list[list[Any]] = [[]]
        """The items of all the views, one after another."""
        self.inner: list[object] = []
        """The first of the containers and the libraries' objects."""
        self.are_plain = True
        """False if something among them could change unseen."""
        self.are_flat = True
        """Whether they are one container of atoms, or of tuples of those."""
        self.add(values, pace)

    @property
    def are_fixed(self) -> bool:
        return not (self._rows or self._views)

    def add(self, values: Iterable[object], pace: Pace) -> None:
        pending, seen = [[value for value in values if type(value) not in ATOMS]], set()
        while pending:
            for value in pending.pop():
                pace.spend()
                self.are_flat &= not self.inner and type(value) in CONTAINERS
                if id(value) in seen or self._is_leaf(value):
                    continue
                if len(self.inner) < _MOST_INNER:
                    self.inner.append(value)
                if isinstance(value, tuple | frozenset):
                    pending += _nested_in(_chunks_of(value, pace), pace)
                elif isinstance(value, CONTAINERS):
                    seen.add(id(value))
                    pending += self._note(value, pace)
                if not isinstance(value, CONTAINERS) or getattr(type(value), "__slots__", None):
                    self.are_plain = False
                elif type(value).__dictoffset__:
                    pending.append([dict_of(value)])

    def are_current(self, pace: Pace) -> bool:
        with contextlib.suppress(Exception):  # one was resized meanwhile, or a row now holds an array
            for row, copy in self._rows:
                pace.spend()
                if row != copy:
                    return False
            lengths, items = map(len, self._views), chain.from_iterable(self._views)
            for at in range(0, len(self._lengths), _CHUNK):
                pace.spend()
                if list(islice(lengths, _CHUNK)) != self._lengths[at : at + _CHUNK]:
                    return False
            return all(_are_identical(chunk, items, len(chunk), pace) for chunk in self._chunks)
        return False

    def _note(self, container: Any, pace: Pace) -> list[list[Any]]:
        """Returns the items that are to be gone through in their turn."""
        if type(container) is list and SHORT < len(container) <= _CHUNK and _are_atoms(copy := container.copy()):
            self._rows.append((container, copy))
            pace.spend(len(copy))
            return []
        nested: list[list[Any]] = []
        for view in (container, container.values()) if isinstance(container, dict) else (container,):
            chunks = _chunks_of(view, pace)
            self._views.append(view)
            self._lengths.append(sum(map(len, chunks)))
            nested += _nested_in(chunks, pace)
            if len(chunks) == 1 and len(self._chunks[-1]) < _CHUNK:
                self._chunks[-1] += chunks[0]
            else:
                self._chunks += chunks
        return nested


class Own:
    """A variable that the planner's own code assigns. What is put there during a tick is no change."""

    def __init__(self, read: Callable[[], Any], value: Any, is_leaf: LeafTest, pace: Pace) -> None:
        self._read, self._is_leaf, self._was_current = read, is_leaf, True
        self._take(value, pace)

    def begin_tick(self) -> None:
        self._was_current = self._is_alike(Pace())

    def accept_writes(self) -> None:
        if self._was_current and not self._is_alike(Pace()):
            self._take(self._read(), Pace())

    def is_current(self, pace: Pace) -> bool:
        return self._is_alike(pace) and self._inside.are_current(pace)

    def _take(self, value: Any, pace: Pace) -> None:
        self._value, self._inside = value, _Items([value], self._is_leaf, pace)

    def _is_alike(self, pace: Pace) -> bool:
        return _is_same(self._value, self._read())


class Memo(Own):
    """A dict in which the planner's own code stores entries. Of a long one, only new entries count as that code's."""

    def begin_tick(self) -> None:
        self._length = len(self._read())
        self._was_current = self._length <= _SHORT_MEMO and self._is_alike(Pace())

    def accept_writes(self) -> None:
        memo = self._read()
        if self._was_current and self._length <= _SHORT_MEMO:
            super().accept_writes()
        elif (grown := len(memo) - self._length) > 0:
            with contextlib.suppress(RuntimeError):  # a planner's thread is at it too
                added = list(islice(reversed(memo.items()), grown))
                self._value.update(reversed(added))
                self._inside.add([value for _, value in added], Pace())
        self._length = len(memo)

    def _take(self, value: Any, pace: Pace) -> None:
        self._value, self._length = dict(value), len(value)
        self._inside = _Items(self._value.values(), self._is_leaf, pace)

    def _is_alike(self, pace: Pace) -> bool:
        old, new = self._value, self._read()
        with contextlib.suppress(RuntimeError):  # it was resized meanwhile
            if len(old) == len(new):
                return _are_identical(chain(old, old.values()), chain(new, new.values()), 2 * len(old), pace)
        return False


@dataclass(eq=False)
class Watch:
    """All that could change what one planner answers."""

    variables: Sequence[tuple[Any, Any, Any]] = ()
    """Each a holder that has `get`, a key, and the value."""
    owners: Sequence[tuple[Any, type, Mapping[str, Any], int | None]] = ()
    """Each an object, its class, its `__dict__`, and its number of attributes if a new one would matter."""
    snapshots: Sequence[Snapshot] = ()
    own: Sequence[Own] = ()
    size: int = 0
    is_outdated: bool = False

    def __bool__(self) -> bool:
        return bool(self.variables or self.owners or self.snapshots or self.own or self.is_outdated)

    def is_current(self, since: float, pace: Pace) -> bool:
        for at in range(0, max(len(self.variables), len(self.owners)), _CHUNK // 4):
            pace.spend()
            for holder, key, old in self.variables[at : at + _CHUNK // 4]:
                if (new := holder.get(key, ABSENT)) is not old and not _is_same(old, new):
                    return False
            for owner, cls, attributes, count in self.owners[at : at + _CHUNK // 4]:
                now = attributes if isinstance(owner, type) else dict_of(owner)
                if type(owner) is not cls or now is not attributes or count not in (None, len(now)):
                    return False
        return (
            not self.is_outdated
            and all(snapshot.is_current(since, pace) for snapshot in self.snapshots)
            and all(own.is_current(pace) for own in self.own)
        )


def dict_of(owner: Any) -> Mapping[str, Any]:
    """Past whatever the game's class does about attributes."""
    if type(owner) is dict:
        return owner
    try:
        return vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")
    except AttributeError:
        return _NO_ATTRIBUTES


def _is_same(old: Any, new: Any) -> bool:
    """Python's own equality would take 1, 1.0 and True for the same value."""
    if old is new or type(old) is not type(new):
        return old is new
    if type(old) is tuple:
        return len(old) == len(new) <= SHORT and all(map(_is_same, old, new))
    return type(old) in ATOMS and bool(old == new)


def _are_identical(old: Iterable[object], new: Iterable[object], count: int, pace: Pace) -> bool:
    verdicts = map(is_, old, new)
    for _ in range(0, count, _CHUNK):
        pace.spend()
        if not all(islice(verdicts, _CHUNK)):
            return False
    return True


def _are_atoms(values: Iterable[object]) -> bool:
    return ATOMS.issuperset(map(type, values))


def _nested_in(chunks: Iterable[list[Any]], pace: Pace) -> Iterator[list[Any]]:
    for chunk in chunks:
        pace.spend()
        kinds = set(map(type, chunk))
        if kinds == {tuple} and _are_atoms(chain.from_iterable(chunk)):  # as the positions that are a map's keys
            continue
        if not kinds <= ATOMS:
            yield [item for item in dict(zip(map(id, chunk), chunk, strict=True)).values() if type(item) not in ATOMS]


def _chunks_of(view: Iterable[Any], pace: Pace) -> list[list[Any]]:
    chunks, items = [], iter(view)
    try:
        while chunk := list(islice(items, _CHUNK)):
            chunks.append(chunk)
            pace.spend(len(chunk))
    except RuntimeError:  # the game has resized it meanwhile
        return _chunks_of(list(view), pace)
    return chunks
