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
from retinue.runtime.workers.replicas import MAX_REPLICAS, LeftOut, Update
from retinue.runtime.workers.watching import GivingWay
from retinue.state.crowd import Crowd
from retinue.state.deltas import Bulk, Delta, delta_between, is_bulky
from retinue.state.store import WORLD, Address, scope_of

PIECE = 1000


class Replica(NamedTuple):
    """A table or a large keyed fact in one of a batch's requests."""

    request: int
    address: Address
    value: Bulk
    owner: int
    """The NPC whose own it is, or 0."""
    view: TableView | None


def replicas_in(jobs: Sequence[Job]) -> Iterator[Replica]:
    for at, (job, parcel) in enumerate(zip(jobs, parcels_of(jobs), strict=True)):
        for declaration in parcel.bulky:
            value = job.request.snapshot.get(declaration.name)
            view = value if isinstance(value, TableView) else None
            if view is not None or is_bulky(value):
                is_default = value is declaration.default  # which all have in common
                scope = WORLD if is_default else scope_of(declaration, job.mind)
                owner = 0 if is_default or declaration.shared in (WORLD, "squad") else job.mind.instance
                bulk: Any = value if view is None else view.table
                yield Replica(at, (scope, declaration.name), bulk, owner, view)


class Holdings:
    """The version of each replica that the other side has, the least recently needed first."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self.held: dict[Address, Replica] = {}

    def note(self, replica: Replica) -> None:
        self.held.pop(replica.address, None)
        self.held[replica.address] = replica

    def sweep(self) -> list[Address]:
        """Forget those whose NPC or squad is gone, and any that are too many."""
        spare = len(self.held) - MAX_REPLICAS
        dropped = [address for at, (address, c) in enumerate(self.held.items()) if at < spare or self._is_gone(c)]
        for address in dropped:
            del self.held[address]
        return dropped

    def _is_gone(self, replica: Replica) -> bool:
        crowd, scope = self._crowd, replica.address[0]
        if replica.owner:
            return replica.owner not in crowd.minds
        return not (scope == WORLD or crowd.store.has_scope(scope))


class Shipper:
    """Long lists of rows go ahead in pieces, through `send`."""

    def __init__(self, holdings: Holdings, send: Callable[[bytes], None]) -> None:
        self._holdings, self._send = holdings, send
        self._give_way = GivingWay().spend

    def pack(self, jobs: Sequence[Job], replicas: Iterable[Replica]) -> tuple[list[Request], list[LeftOut]]:
        requests, left_out = [job.request for job in jobs], []
        for replica in replicas:
            request, fact, view = requests[replica.request], replica.address[1], replica.view
            snapshot = request.snapshot | {fact: None}
            requests[replica.request] = replace(request, snapshot=snapshot)
            content = self._update(replica) if is_bulky(replica.value) else replica.value
            left_out.append(
                LeftOut(
                    replica.request, fact, content, (view.now, view.npc, view.held, view.predicted) if view else None
                )
            )
            self._give_way()
        return requests, left_out

    def whole(self, replica: Replica) -> Update:
        empty = Table(replica.value.layout) if isinstance(replica.value, Table) else Keyed()
        changed, pieces = self._in_pieces(replica.value.items())
        return Update(replica.address, Delta(replica.address[1], changed), pieces, empty)

    def _update(self, replica: Replica) -> Update:
        held, address = self._holdings.held.get(replica.address), replica.address
        self._holdings.note(replica)
        if held is not None and held.value is replica.value:
            return Update(address)
        delta = delta_between(address[1], held and held.value, replica.value, self._give_way)
        if delta is None or len(delta) - len(delta.changed) > PIECE:
            return self.whole(replica)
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
