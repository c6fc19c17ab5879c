"""A round's side of claims: taking them with a plan, letting them go, and waiting in line."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.expr import Search
from retinue.model.reads import Read
from retinue.model.refs import Free, Key, Used, fact_of, keys_of, store, users_key, value_at
from retinue.model.tables.table_view import claimed_in_all, unclaimed
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.results import Plan, claims_in_plan
from retinue.state.entries.claims import Claimed, Queued, Released, Unleased
from retinue.state.mind import EXECUTING, Holding, Lease, Place, Want
from retinue.state.scopes import scope_of, scopes_in_reach


class Claims(NamedTuple):
    places: tuple[Place, ...] = ()
    leases: tuple[Lease, ...] = ()


def claims_in(round: Round, node: Node, plan: Plan) -> tuple[Claims, Claims]:
    """Those that go with the plan, and those that last until the mode is left."""
    places: tuple[dict[Place, None], ...] = {}, {}
    leases: tuple[list[Lease], ...] = [], []
    for claim in claims_in_plan(plan, node.mode.actions):
        if isinstance(ref := claim.ref, Free):
            scope = scope_of(round.chart.facts[ref.fact], round.mind)
            leases[claim.lasting].append(Lease(scope, ref.fact, ref.thing, ref.field, claim.amount, claim.step))
        else:
            places[claim.lasting][_place(round, fact_of(ref), users_key(ref))] = None
    return Claims(tuple(places[False]), tuple(leases[False])), Claims(tuple(places[True]), tuple(leases[True]))


def take(round: Round, node: Node, tree: int, claims: tuple[Claims, Claims]) -> None:
    """A mode's new lasting claims replace its old ones, as when it moves to other cover."""
    for lasting, (places, leases) in enumerate(claims):
        if places or leases:
            for old in round.mind.holdings if lasting else ():
                if old.mode == node.path and old.lasts_for:
                    round.emit(Released(old.mode, old.tree, lasting=True))
            round.emit(Claimed(node.path, tree, places, leases, bool(lasting)))


def taken_among(round: Round, places: Iterable[Place]) -> tuple[Place, ...]:
    return tuple(place for place in places if round.facts.read(Key(place.fact, place.key)))


def refused_among(round: Round, node: Node, claims: tuple[Claims, Claims]) -> Claims | None:
    """Those that are taken, or that an earlier round of this tick has taken."""
    places, leases = claims[0].places + claims[1].places, claims[0].leases + claims[1].leases
    queues = round.actor.environment.shared.queues
    if places and queues.any_filled_just_now(round.mind, places):
        see_grants(round)
    wanted = (*leases, *_beside(round, node))
    refused = tuple(
        [lease for lease in leases if not _has_room(round, lease, wanted) or _jumps_line(round, node, lease)]
    )
    if refused or any(_has_just_moved(round, lease) for lease in leases):
        see_grants(round)
    return Claims(taken, refused) if (taken := taken_among(round, places)) or refused else None


def see_grants(round: Round) -> None:
    """From here on, the round sees what the earlier rounds of this tick have taken."""
    declared, filled = round.chart.facts, round.actor.environment.shared.queues.filled_just_now(round.mind)
    round.filled = [p for p in filled if p.fact in declared and p.scope == scope_of(declared[p.fact], round.mind)]
    round.sees_grants = True
    round.refresh_facts()
    if round.filled:
        round.wake_at(round.tick + 1)  # to see them as everyone else then does


def left_for(round: Round, node: Node) -> View:
    """The facts, with the amounts that the NPC's other regions hold counted as used. A table shows them as free."""
    values = dict(round.facts.untracked)
    for lease in _beside(round, node):
        if lease.field and lease.table in values:
            used = Used(lease.table, lease.thing, lease.field)
            store(values, used, value_at(used, values) + lease.amount)
    return round.facts.over(values)


def wait_for(round: Round, path: str, places: Iterable[Place], wants: tuple[Want, ...] = ()) -> None:
    """Join these queues, keeping the mode's turn and the places' queues that it is in. With none, leave them all."""
    wait, places = round.mind.waits.get(path), tuple(places)
    if places and wait is not None:
        places = tuple(dict.fromkeys(wait.places + places))
    if (places, wants, False) != ((wait.places, wait.wants, wait.served) if wait else ((), (), False)):
        round.emit(Queued(path, wait.since if wait else round.tick, places, wants))


def want_in(round: Round, read: Read) -> Want | None:
    """What a planner was short of, if this is its search for things that are free."""
    if not isinstance(search := read.ref, Search) or search.need is None or search.fact not in round.chart.facts:
        return None
    origin = None if search.radius is None else search.origin
    counting = replace(search, counts=True, origin=origin, score=None, limit=None)
    return Want(scope_of(round.chart.facts[search.fact], round.mind), counting)


def blocking_places(round: Round, reads: Iterable[Read]) -> tuple[Place, ...]:
    """The taken places among what a failure depended on."""
    places = []
    for ref in (ref for read in reads for ref in read.refs if round.chart.facts[fact_of(ref)].places):
        keys = keys_of(ref)[:1] or sorted(round.facts.read(fact_of(ref)), key=repr)
        places += [_place(round, fact_of(ref), key) for key in keys]
    return taken_among(round, dict.fromkeys(places))


def let_go(round: Round) -> None:
    """Release the claims that are no longer needed, and leave the queues that no mode needs."""
    mind = round.mind
    is_stopped = mind.suspended is not None or mind.leaving is not None
    for holding in mind.holdings:
        active = mind.active.get(holding.mode)
        running = active is not None and active.phase is EXECUTING and active.tree == holding.tree
        lasts = active is not None and active.instance == holding.lasts_for and not is_stopped
        if not (running or lasts):
            if not any(c.mode == holding.mode and c.is_unwanted for c in mind.commands.values()):
                round.emit(Released(holding.mode, holding.tree, bool(holding.lasts_for)))
        elif active is not None and not holding.lasts_for and (spent := _spent(holding, active.index)):
            round.emit(Unleased(holding.tree, spent, "its step is done"))
    for path, wait in list(mind.waits.items()):
        failures = mind.failures.get(path)
        is_asking = path in mind.planless and mind.planless[path].query and path not in round.plannable
        wanted = path in mind.active or is_asking or (failures is not None and failures.shut_until is not None)
        scopes = scopes_in_reach(mind)
        in_reach = all(place.scope in scopes for place in wait.places) and all(w.scope in scopes for w in wait.wants)
        if not (wanted and in_reach) or is_stopped:
            wait_for(round, path, ())


def _spent(holding: Holding, index: int) -> tuple[Lease, ...]:
    """The game has taken these amounts off their fields by now, so they would count twice."""
    return tuple([lease for lease in holding.leases if lease.field and lease.step < index]) if holding.leases else ()


def _beside(round: Round, node: Node) -> list[Lease]:
    """What the NPC's other regions hold."""
    return [lease for holding in round.mind.holdings if holding.mode != node.path for lease in holding.leases]


def _has_just_moved(round: Round, lease: Lease) -> bool:
    """Whether this tick has changed the thing's claims. One that was just let go must not look taken to its taker."""
    current = round.actor.environment.tables.current[lease.scope, lease.table]
    return current.get(lease.thing) is not round.facts.untracked[lease.table].table.get(lease.thing)


def _jumps_line(round: Round, node: Node, lease: Lease) -> bool:
    """A job that loops would otherwise take its thing back for ever."""
    tables, address = round.actor.environment.tables, (lease.scope, lease.table)
    return bool(node.solver) and tables.owes_a_turn(round.mind.instance, address, lease.thing, round.tick)


def _has_room(round: Round, lease: Lease, wanted: tuple[Lease, ...]) -> bool:
    table = round.actor.environment.tables.current.get((lease.scope, lease.table))
    if table is None or (row := table.get(lease.thing)) is None:
        return False
    left = unclaimed(row, lease.field, table.layout, round.mind.instance)
    if not lease.field:
        return left > 0
    same = (lease.table, lease.thing, lease.field)
    return left >= claimed_in_all([other.amount for other in wanted if (other.table, other.thing, other.field) == same])


def _place(round: Round, fact: str, key: Value) -> Place:
    declaration = round.chart.facts[fact]
    return Place(scope_of(declaration, round.mind), fact, key, declaration.places)
