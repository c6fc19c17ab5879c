"""Replicas for an executor, whose tasks may land on any worker. Each task says how its versions differ from a base."""

import threading
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from retinue.model.tables.table import Table
from retinue.runtime.workers.replicas import MAX_REPLICAS, Bulk, Gap, Replicas, Update
from retinue.runtime.workers.shipping import PIECE, Cargo, Holdings, size_of
from retinue.state.crowd import Crowd
from retinue.state.tables import Address

_DROPS_TOLD = 32


class Base(NamedTuple):
    number: int
    cargo: Cargo


class Bases:
    """The game's side, which all the lanes of a runtime share."""

    def __init__(self, crowd: Crowd) -> None:
        self.crowd, self.name = crowd, uuid.uuid4().hex
        self._lock = threading.Lock()
        self._holdings = Holdings(crowd)
        self._bases: dict[Address, Base] = {}
        self._rows_sent: dict[Address, int] = {}
        self._made = 0
        self._dropped: deque[int] = deque(maxlen=_DROPS_TOLD)

    def under(self, cargoes: Iterable[Cargo]) -> tuple[dict[Address, Base], list[int]]:
        """Their bases, and the numbers of those that went last. No one task reaches every worker with that news."""
        with self._lock:
            for address in self._holdings.sweep():
                self._dropped.append(self._bases.pop(address).number)
                del self._rows_sent[address]
            bases: dict[Address, Base] = {}
            for cargo in cargoes:
                if cargo.is_replicated and (address := cargo.address) not in bases:
                    # A new base is due when the differences have cost as much as it will.
                    if address not in self._bases or self._rows_sent[address] > size_of(cargo.value):
                        self._made += 1
                        self._bases[address], self._rows_sent[address] = Base(self._made, cargo), 0
                    bases[address] = self._bases[address]
                    self._holdings.note(bases[address].cargo)
            return bases, list(self._dropped)

    def charge(self, gaps: Iterable[Gap]) -> None:
        with self._lock:
            for gap in gaps:
                if isinstance(update := gap.content, Update) and update.address in self._rows_sent:
                    rows = len(update.pairs) + update.pieces * PIECE + len(update.edit or ())
                    self._rows_sent[update.address] += rows


class BasedReplicas(Replicas):
    """A worker's side."""

    def __init__(self) -> None:
        super().__init__()
        self._bases: dict[Address, tuple[int, Bulk]] = {}

    def take_base(self, number: int, update: Update) -> None:
        self._bases[update.address] = number, self.take(update)

    def lacks(self, numbers: Mapping[Address, int]) -> set[Address]:
        return {address for address, number in numbers.items() if self._bases.get(address, (0,))[0] != number}

    def rewind(self, addresses: Iterable[Address]) -> None:
        """To their bases. A table gets there by a further change, so that its indexes are kept."""
        for address in addresses:
            self._bases[address] = _, base = self._bases.pop(address)
            latest = self.latest[address]
            if isinstance(latest, Table) and isinstance(base, Table) and latest.layout == base.layout:
                base = latest.changed(changes) if (changes := latest.changes_to(base)) else latest
            self.latest[address] = base

    def forget(self, numbers: list[int]) -> None:
        spare = len(self._bases) - MAX_REPLICAS
        for at, (address, (number, _)) in enumerate(list(self._bases.items())):
            if at < spare or number in numbers:
                del self._bases[address], self.latest[address]
