"""The game's side of replicas: working out what a worker lacks, and packing it without holding up the frame."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from retinue.model.tables.table import Table
from retinue.model.tables.table_view import TableView
from retinue.planners.solver import Request
from retinue.runtime.workers.jobs import Job, parcels_of
from retinue.runtime.workers.replicas import MAX_REPLICAS, Bulk, Gap, Update
from retinue.runtime.workers.watching import GivingWay
from retinue.state.crowd import Crowd
from retinue.state.key_edits import LARGE, edit_between, is_large
from retinue.state.scopes import WORLD, scope_of
from retinue.state.tables import Address

PIECE = 1000


class Cargo(NamedTuple):
    """A table or a large keyed fact in one of a batch's requests."""

    request: int
    address: Address
    value: Bulk
    owner: int
    """The NPC whose own it is, or 0."""
    view: TableView | None

    @property
    def is_replicated(self) -> bool:
        return size_of(self.value) >= LARGE


def size_of(value: Bulk) -> int:
    return value.size if isinstance(value, Table) else len(value)


def cargo_in(jobs: Sequence[Job]) -> Iterator[Cargo]:
    for at, (job, parcel) in enumerate(zip(jobs, parcels_of(jobs), strict=True)):
        for declaration in parcel.bulky:
            value = job.request.snapshot.get(declaration.name)
            view = value if isinstance(value, TableView) else None
            if view is not None or is_large(value):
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
        return not (scope == WORLD or scope in crowd.shared or crowd.tables.has_scope(scope))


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
            content = view.table if view is not None and not cargo.is_replicated else self._update(cargo)
            gaps.append(Gap(cargo.request, fact, content, (view.now, view.npc, view.held) if view else None))
            self._give_way()
        return requests, gaps

    def whole(self, cargo: Cargo) -> Update:
        layout = cargo.value.layout if isinstance(cargo.value, Table) else None
        return Update(cargo.address, *self._in_pieces(cargo.value.items()), True, layout)

    def _update(self, cargo: Cargo) -> Update:
        held, address, new = self._holdings.held.get(cargo.address), cargo.address, cargo.value
        old = held and held.value
        self._holdings.note(cargo)
        if old is new:
            return Update(address)
        if isinstance(old, Table) and isinstance(new, Table) and old.layout == new.layout:
            return Update(address, *self._in_pieces(old.changes_to(new).items()))
        if isinstance(old, dict) and isinstance(new, dict):
            edit = edit_between(address[1], old, new, self._give_way)
            if edit is not None and len(edit) <= PIECE:
                return Update(address, edit=edit)
        return self.whole(cargo)

    def _in_pieces(self, pairs: Iterable[tuple[Any, Any]]) -> tuple[list[tuple[Any, Any]], int]:
        """The last few pairs, and how many pieces went before them."""
        rest, sent = iter(pairs), 0
        while len(piece := list(islice(rest, PIECE))) == PIECE:
            self._send(pickle.dumps(piece))
            self._give_way()
            sent += 1
        return piece, sent
