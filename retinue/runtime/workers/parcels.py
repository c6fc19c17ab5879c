"""Planners on their way to other processes."""

import io
import itertools
import marshal
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from retinue.model.declarations import Declaration
from retinue.model.errors import UsageError
from retinue.planners.solver import Solver

MAX_SOLVERS = 1024
"""A worker that has this many is made to forget them."""


@dataclass
class Parcel:
    key: int
    blob: bytes
    bulky: tuple[Declaration, ...]
    """Its tables and keyed facts. Taken places are not among them, as they are listed afresh for each query."""

    @cached_property
    def digest(self) -> str:
        """Its name among workers that other runtimes may use too."""
        return sha256(self.blob).hexdigest()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, CodeType):  # cloudpickle would drop the name of its file, which a traceback needs
            return marshal.loads, (marshal.dumps(obj),)
        return super().reducer_override(obj)


class Parcels:
    """Each solver, pickled once with its lambdas and closures."""

    def __init__(self) -> None:
        self._packed: WeakKeyDictionary[Solver, Parcel] = WeakKeyDictionary()
        self._keys = itertools.count()

    def clear(self) -> None:
        """What they close over may have changed."""
        self._packed = WeakKeyDictionary()

    def pack(self, solver: Solver, mode: str) -> Parcel:
        if (parcel := self._packed.get(solver)) is None:
            try:
                _Pickler(blob := io.BytesIO()).dump(solver)
            except Exception as error:
                raise UsageError(
                    f"the {type(solver.planner).__name__} planner of mode {mode!r} cannot be sent to a worker process "
                    f'({error}). Keep locks, files and sockets out of it, or open the runtime with workers="thread"'
                ) from error
            bulky = tuple(d for d in solver.declared.values() if d.table or (d.keyed and not d.places))
            parcel = self._packed[solver] = Parcel(next(self._keys), blob.getvalue(), bulky)
        return parcel
