"""Planners on their way to workers, each with a copy of all that it reaches of the game's code and data."""

import pickle
from abc import ABCMeta
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from hashlib import sha256
from itertools import product
from operator import is_
from pkgutil import resolve_name
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, is_typeddict
from weakref import ref

from retinue.model.declarations import Declaration
from retinue.model.kinds import is_own_class
from retinue.planners.solver import Answer, Solver
from retinue.runtime.workers import copies
from retinue.runtime.workers.copies import Key
from retinue.runtime.workers.game_code import CACHED, Packages, is_code, is_retinues
from retinue.runtime.workers.reach import Fields, Place, Reach, Slot, Uncopyable, place_of
from retinue.runtime.workers.watching import ABSENT, ATOMS, SHORT, Pace, PacedFile, Pickler, Snapshot

MAX_SOLVERS = 1024
"""A worker that has this many is made to forget them."""


@dataclass(eq=False)
class Parcel:
    key: int
    blob: bytes
    bulky: tuple[Declaration, ...] = ()
    """Its tables and keyed facts. Taken places are not among them, as they are listed afresh for each query."""
    pieces: tuple[Snapshot, ...] = ()
    """The large data, which other parcels may have too."""
    kept: tuple[object, ...] = ()
    """For a thread: what cannot be copied, and so is shared with the game."""
    imports: tuple[str, ...] = ()
    """For a process: a sentence about each thing that it must import."""
    is_outdated: bool = False
    """Whether the game changed the data while it was packed."""
    learned: frozenset[str] = frozenset()
    may_lack: bool = False
    """Until it has first answered, if its code works out names and not all that those could mean is in it."""

    @cached_property
    def digest(self) -> str:
        """Its name among workers that other runtimes may use too."""
        return sha256(self.blob).hexdigest()


class Manifest:
    """What one worker's shelf holds."""

    def __init__(self) -> None:
        self._sent: dict[Key, ref[Parcel | Snapshot]] = {}

    def update(self, parcels: Iterable[Parcel]) -> tuple[dict[Key, bytes], list[Key]]:
        """What it lacks of these, and what it can drop."""
        needed: dict[Key, Parcel | Snapshot] = {}
        for parcel in set(parcels):
            needed |= {parcel.key: parcel} | {piece.key: piece for piece in parcel.pieces}
        if needed.keys() <= self._sent.keys():
            return {}, []
        dropped = [key for key, part in self._sent.items() if part() is None or len(self._sent) >= MAX_SOLVERS]
        for key in dropped:
            del self._sent[key]
        blobs = {key: part.blob for key, part in needed.items() if key not in self._sent}
        self._sent |= {key: ref(part) for key, part in needed.items()}
        return blobs, dropped


def refusal(key: int, answer: Answer) -> Parcel:
    """A parcel that gives this answer to every query."""
    return Parcel(key, pickle.dumps([[], answer]))


def pack(key: int, solver: Solver, reach: Reach, packages: Packages, pace: Pace, for_threads: bool) -> Parcel:
    try:
        return _Packer(reach, packages, pace.afresh(), for_threads, False).parcel(key, solver)
    except RuntimeError:  # the game has changed a container since the reach was found
        return _Packer(reach, packages, pace.afresh(), for_threads, True).parcel(key, solver)


class _Call:
    """It is unpickled as the result of the call."""

    __slots__ = ("args", "function")

    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self.function, self.args = function, args


class _Packer(Pickler):
    """With `from_snapshots`, it takes each container as the reach saw it, and so no two have anything in common."""

    def __init__(self, reach: Reach, packages: Packages, pace: Pace, for_threads: bool, from_snapshots: bool) -> None:
        self._file = PacedFile(pace)
        super().__init__(self._file, packages)
        self._reach, self._pace, self._for_threads, self._from_snapshots = reach, pace, for_threads, from_snapshots
        self._stand_ins: dict[int, _Call] = {}
        """By the id of the game's own thing: what is pickled in its place."""
        self._shells = dict(reach.shells)
        """Those that are copied slot by slot."""
        self._modules: dict[int, _Call] = {}
        self._last_fillings: list[_Call] = []
        self._pieces: list[Snapshot] = []
        self._kept: list[object] = []
        self._imports: list[str] = []
        self._replace_uncopyable()
        self._replace_snapshots()
        self._replace_dicts(self._mark_left_out())

    def parcel(self, key: int, solver: Solver) -> Parcel:
        untouched = [call for call in self._stand_ins.values() if call.function is copies.NotCopied]
        shells = sorted(self._shells.values(), key=lambda shell: not isinstance(shell, type))
        self.dump([[*map(self._copy_of, shells), *untouched], *self._registrations(), *self._fillings(), solver])
        bulky = tuple(d for d in solver.declared.values() if d.table or (d.keyed and not d.places))
        pieces, kept, imports = tuple(self._pieces), tuple(self._kept), tuple(self._imports)
        return Parcel(key, self._file.getvalue(), bulky, pieces, kept, imports, self._from_snapshots)

    def reducer_override(self, thing: Any) -> Any:
        kind, at = type(thing), id(thing)
        if kind is _Call:
            self._pace.spend()
            return thing.function, thing.args
        if at in self._stand_ins:
            return copies.same, (self._stand_ins[at],)
        if at in self._shells:
            return self._shell_of(thing)
        if is_retinues(kind):
            return super().reducer_override(thing)
        if is_typeddict(thing):
            return copies.same, (dict,)
        if kind is partial:
            keywords = {name: self._all_of(value) for name, value in thing.keywords.items()}
            return copies.partial_of, (thing.func, list(map(self._all_of, thing.args)), keywords, vars(thing))
        if issubclass(kind, ModuleType) and (submodules := self._reach.submodules.get(thing.__name__)):
            return copies.library, (thing.__name__, sorted(submodules))
        if not (self._from_snapshots or at in self._reach.uncopyable) and self._packages.is_leaf(thing):
            raise RuntimeError("the reach does not have it")
        return super().reducer_override(thing)

    def _replace(self, thing: object, stand_in: _Call) -> None:
        self._stand_ins[id(thing)] = stand_in
        self._shells.pop(id(thing), None)

    def _replace_uncopyable(self) -> None:
        uncopyable = self._reach.uncopyable.values()
        for found in uncopyable:
            if self._for_threads:
                self._use_original(found.thing, None)
            elif found.is_needed:
                self._import_for(found)
            else:
                self._stand_ins.setdefault(id(found.thing), _Call(copies.NotCopied, found.name))
        # Code that is not copied must know the enums and records of its module when it meets them.
        homes = {found.thing.__module__ for found in uncopyable if is_code(found.thing)}
        for cls in self._reach.shells.values() if homes else ():
            if is_own_class(cls) and cls.__module__ in homes and ((place := place_of(cls)) or self._for_threads):
                self._use_original(cls, place)
                for name, member in cls.__members__.items() if issubclass(cls, Enum) else ():
                    self._replace(member, _Call(getattr, cls, name))

    def _use_original(self, thing: object, place: Place | None) -> None:
        if place is None or self._for_threads:
            self._replace(thing, _Call(copies.leaf, len(self._kept)))
            self._kept.append(thing)
        else:
            self._replace(thing, _Call(copies.imported, *place))

    def _import_for(self, found: Uncopyable) -> None:
        """The thing, or else the nearest that holds it, if a fresh import has a name for that."""
        thing, slot = found.thing, found.via
        place = place_of(thing) if is_code(thing) else None
        while place is None and slot is not None:
            thing, place, slot = slot.value, self._place_of(slot), slot.via
        if place is None:
            if not isinstance(found.thing, type):  # cloudpickle may yet manage a class
                raise TypeError(found.why)
            return
        self._use_original(thing, place)
        name = ".".join([place.module, *map(str, place.steps)])
        self._imports.append(
            f"reaches {name}, which cannot be copied ({found.why}). So each worker imports {place.module} afresh, "
            "and uses the one that it finds there"
        )

    def _place_of(self, slot: Slot) -> Place | None:
        owner, via, is_scope = slot.owner, slot.via, id(slot.owner) in self._reach.scopes
        place = place_of(owner) if is_scope or is_code(owner) else None
        if place is None and via is not None and via.value is owner:
            place = self._place_of(via)
        return place and place._replace(steps=(*place.steps, slot.key))

    def _replace_snapshots(self) -> None:
        """A worker fills a memo from the data of its time, so no two editions share one."""
        for at, snapshot in self._reach.snapshots.items():
            if at not in self._reach.scopes:
                self._shells.pop(at, None)  # some of the code reads all of it
            is_shared = snapshot.key and at not in self._reach.memos
            if at not in self._stand_ins and (is_shared or self._from_snapshots):
                self._pieces += [snapshot] if is_shared else []
                contents = _Call(copies.piece, snapshot.key if is_shared else snapshot.blob, snapshot.leaves)
                for place, part in enumerate(snapshot.contents):
                    if id(part) not in self._stand_ins and id(part) not in self._reach.scopes:
                        self._replace(part, _Call(list.__getitem__, contents, place))

    def _mark_left_out(self) -> defaultdict[int, dict[str, None]]:
        """Returns the names by class and by module."""
        left_out: defaultdict[int, dict[str, None]] = defaultdict(dict)
        for owner, name in self._reach.left_out():
            if not name.endswith("__") or name == "__init__":
                left_out[id(owner if isinstance(owner, type | dict) else type(owner))][name] = None
        for at, names in left_out.items():
            if isinstance(cls := self._shells.get(at), type):
                unused = [name for name in names if (at, name) not in self._reach.slots]
                self._last_fillings += [_Call(copies.fill, cls, name, copies.LeftOut(name)) for name in unused]
        return left_out

    def _replace_dicts(self, left_out: defaultdict[int, dict[str, None]]) -> None:
        for at, shell in self._shells.items():
            if (imports := self._reach.scopes.get(at)) is not None:
                names = {name: shell[name] for name in ("__name__", "__package__", "__file__") if name in shell}
                table = _Call(dict) if imports else None
                self._last_fillings += [_Call(copies.fill, table, tuple(key), to) for key, to in imports.items()]
                self._modules[at] = _Call(copies.module_shell, names, table, list(left_out[at]))
                self._stand_ins[at] = _Call(vars, self._modules[at])
            elif type(shell) is dict:
                self._stand_ins[at] = _Call(dict)

    def _fillings(self) -> Iterator[_Call]:
        """In an order in which an object has all that its hash is made of before it becomes a key."""
        ranks: defaultdict[int, list[_Call]] = defaultdict(list)
        for slot in reversed(self._reach.slots.values()):
            self._pace.spend()
            if slot.value is not ABSENT and id(slot.owner) in self._shells:
                fill = object.__setattr__ if type(slot.holder) is Fields else copies.fill
                ranks[self._rank(slot.value)].append(
                    _Call(fill, self._copy_of(slot.owner), slot.key, self._copy_of(slot.value))
                )
        for rank in sorted(ranks):
            yield from ranks[rank]
        yield from self._last_fillings

    def _registrations(self) -> list[_Call]:
        """An abstract class does not tell which classes were registered with it."""
        classes = [shell for shell in self._shells.values() if isinstance(shell, type)]
        return [
            _Call(ABCMeta.register, base, cls)
            for base, cls in product([base for base in classes if type(base) is ABCMeta], classes)
            if base not in cls.__mro__ and cls not in base.__mro__ and issubclass(cls, base)
        ]

    def _rank(self, value: object) -> int:
        kind = type(value)
        if kind in ATOMS or id(value) in self._shells or (hasattr(kind, "__get__") and kind is not partial):
            return 0
        if issubclass(kind, tuple) and len(value) <= SHORT:  # type: ignore[arg-type]
            return max([1, *map(self._rank, value)])  # type: ignore[call-overload]
        return 3 if kind.__hash__ is None else 4 if kind.__hash__ is object.__hash__ else 2

    def _copy_of(self, value: Any) -> Any:
        """The pickler does not ask `reducer_override` about the containers that are built in."""
        if type(value) is tuple and len(value) <= SHORT and id(value) not in self._stand_ins:
            parts = tuple(map(self._copy_of, value))
            return value if all(map(is_, parts, value)) else parts
        return self._stand_ins.get(id(value), value)

    def _all_of(self, value: object) -> Any:
        return value if id(value) in self._shells else self._stand_ins.get(id(value), value)

    def _shell_of(self, thing: Any) -> Any:
        kind = type(thing)
        if issubclass(kind, ModuleType):
            return copies.same, (self._modules[id(vars(thing))],)
        if issubclass(kind, type):
            body = {name: vars(thing)[name] for name in ("__module__", "__slots__") if name in vars(thing)}
            body |= {"__retinue_copy__": _Call(copies.this_copy)} if is_own_class(thing) else {}
            return copies.class_shell, (kind, thing.__qualname__, thing.__bases__, body)
        if kind is FunctionType:
            names = {name: getattr(thing, name) for name in ("__name__", "__qualname__", "__module__", "__doc__")}
            scope = self._stand_ins.get(id(thing.__globals__))
            scope = scope or _Call(resolve_name, thing.__globals__["__name__"] + ":__dict__")
            return copies.function_shell, (thing.__code__, scope, thing.__closure__, names)
        if kind is CellType:
            return CellType, ()
        if kind is CACHED:
            has_result = self._reach.slots[id(thing), "result"].value is not ABSENT
            return copies.cache_shell, (thing.__wrapped__, thing.cache_parameters(), has_result)
        base: Any = next(
            base for base in (str, int, float, bytes, tuple, SimpleNamespace, object) if issubclass(kind, base)
        )
        value = base.__getnewargs__(thing) if hasattr(base, "__getnewargs__") else ()
        return copies.object_shell, (base, kind, *value)
