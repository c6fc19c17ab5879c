"""The game's side of replicas: working out what a worker lacks, and packing it without holding up the frame."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from retinue.model.tables.table import Table
from retinue.model.tables.table_view import TableView
from retinue.model.values import Keyed
from retinue.planners.solver import Request
from retinue.runtime.workers.jobs import Job, parcels_of
from retinue.runtime.workers.replicas import MAX_REPLICAS, Gap, Update
from retinue.runtime.workers.watching import GivingWay
from retinue.state.crowd import Crowd
from retinue.state.deltas import Bulk, Delta, delta_between, is_bulky
from retinue.state.store import WORLD, Address, scope_of

PIECE = 1000


class Cargo(NamedTuple):
    """A table or a large keyed fact in one of a batch's requests."""

    request: int
    address: Address
    value: Bulk
    owner: int
    """The NPC whose own it is, or 0."""
    view: TableView | None


def cargo_in(jobs: Sequence[Job]) -> Iterator[Cargo]:
    for at, (job, parcel) in enumerate(zip(jobs, parcels_of(jobs), strict=True)):
        for declaration in parcel.bulky:
            value = job.request.snapshot.get(declaration.name)
            view = value if isinstance(value, TableView) else None
            if view is not None or is_bulky(value):
                is_default = value is declaration.default  # which all have in common
                scope = WORLD if is_default else scope_of(declaration, job.mind)
                owner = 0 if is_default or declaration.shared in (WORLD, "squad") else job.mind.instance
                bulk: Any = value if view is None else view.table
                yield Cargo(at, (scope, declaration.name), bulk, owner, view)


class Holdings:
    """The version of each replica that the other side has, the least recently needed first."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self.held: dict[Address, Cargo] = {}

    def note(self, cargo: Cargo) -> None:
        self.held.pop(cargo.address, None)
        self.held[cargo.address] = cargo

    def sweep(self) -> list[Address]:
        """Forget those whose NPC or squad is gone, and any that are too many."""
        spare = len(self.held) - MAX_REPLICAS
        dropped = [address for at, (address, c) in enumerate(self.held.items()) if at < spare or self._is_gone(c)]
        for address in dropped:
            del self.held[address]
        return dropped

    def _is_gone(self, cargo: Cargo) -> bool:
        crowd, scope = self._crowd, cargo.address[0]
        if cargo.owner:
            return cargo.owner not in crowd.minds
        return not (scope == WORLD or crowd.store.has_scope(scope))


class Shipper:
    """Long lists of rows go ahead in pieces, through `send`."""

    def __init__(self, holdings: Holdings, send: Callable[[bytes], None]) -> None:
        self._holdings, self._send = holdings, send
        self._give_way = GivingWay().spend

    def pack(self, jobs: Sequence[Job], cargoes: Iterable[Cargo]) -> tuple[list[Request], list[Gap]]:
        requests, gaps = [job.request for job in jobs], []
        for cargo in cargoes:
            request, fact, view = requests[cargo.request], cargo.address[1], cargo.view
            snapshot = request.snapshot | {fact: None}
            requests[cargo.request] = replace(request, snapshot=snapshot)
            content = self._update(cargo) if is_bulky(cargo.value) else cargo.value
            gaps.append(
                Gap(cargo.request, fact, content, (view.now, view.npc, view.held, view.predicted) if view else None)
            )
            self._give_way()
        return requests, gaps

    def whole(self, cargo: Cargo) -> Update:
        empty = Table(cargo.value.layout) if isinstance(cargo.value, Table) else Keyed()
        changed, pieces = self._in_pieces(cargo.value.items())
        return Update(cargo.address, Delta(cargo.address[1], changed), pieces, empty)

    def _update(self, cargo: Cargo) -> Update:
        held, address = self._holdings.held.get(cargo.address), cargo.address
        self._holdings.note(cargo)
        if held is not None and held.value is cargo.value:
            return Update(address)
        delta = delta_between(address[1], held and held.value, cargo.value, self._give_way)
        if delta is None or len(delta) - len(delta.changed) > PIECE:
            return self.whole(cargo)
        changed, pieces = self._in_pieces(delta.changed)
        return Update(address, replace(delta, changed=changed), pieces)

    def _in_pieces(self, pairs: Iterable[tuple[Any, Any]]) -> tuple[tuple[tuple[Any, Any], ...], int]:
        """The last few pairs, and how many pieces went before them."""
        rest, sent = iter(pairs), 0
        while len(piece := tuple(islice(rest, PIECE))) == PIECE:
            self._send(pickle.dumps(piece))
            self._give_way()
            sent += 1
        return piece, sent
