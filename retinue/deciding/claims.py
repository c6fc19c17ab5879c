"""A round's side of claims: taking them with a plan, letting them go, and waiting in line."""

from collections.abc import Iterable

from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.reads import Read
from retinue.model.values import Value
from retinue.planners.results import Plan, claims_of
from retinue.state.entries.claims import Queued, Released
from retinue.state.mind import EXECUTING, Place
from retinue.state.scopes import WORLD, scope_of, squad_scope


def places_of(round: Round, node: Node, plan: Plan) -> tuple[Place, ...]:
    claims = claims_of(plan, node.mode.actions)
    return tuple(dict.fromkeys(_place(round, claim.fact, claim.key) for claim in claims))


def taken_among(round: Round, places: Iterable[Place]) -> tuple[Place, ...]:
    return tuple(place for place in places if round.facts.read(place.fact, place.key))


def refused_among(round: Round, places: tuple[Place, ...]) -> tuple[Place, ...]:
    """Those that are taken, or that an earlier round of this tick has filled."""
    filled = round.actor.environment.shared.queues.filled_just_now(round.mind) if places else []
    if not set(filled).isdisjoint(places):
        declared = round.chart.facts
        round.filled = [p for p in filled if p.fact in declared and p.scope == scope_of(declared[p.fact], round.mind)]
        round.refresh_facts()
        round.wake_at(round.tick + 1)  # to see them as everyone else then does
    return taken_among(round, places)


def wait_for(round: Round, path: str, places: Iterable[Place]) -> None:
    """Join these queues, keeping the mode's turn and the queues that it is in. With no places, leave them all."""
    wait, places = round.mind.waits.get(path), tuple(places)
    if places and wait is not None:
        places = tuple(dict.fromkeys(wait.places + places))
    if places != (wait.places if wait else ()):
        round.emit(Queued(path, wait.since if wait else round.tick, places))


def blocking_places(round: Round, reads: Iterable[Read]) -> tuple[Place, ...]:
    """The taken places among what a failure depended on."""
    places = []
    for read in reads:
        if round.chart.facts[read.fact].places:
            keys = sorted(round.facts.read(read.fact), key=repr) if read.key is None else [read.key]
            places += [_place(round, read.fact, key) for key in keys]
    return taken_among(round, dict.fromkeys(places))


def let_go(round: Round) -> None:
    """Release the claims of plans whose last command has closed, and leave the queues that no mode needs."""
    mind = round.mind
    for holding in mind.holdings:
        active = mind.active.get(holding.mode)
        running = active is not None and active.phase is EXECUTING and active.tree == holding.tree
        closing = (command.mode == holding.mode and command.cancelled is not None for command in mind.commands.values())
        if not running and not any(closing):
            round.emit(Released(holding.mode, holding.tree))
    for path, wait in list(mind.waits.items()):
        budget = mind.failures.get(path)
        wanted = path in mind.active or (budget is not None and budget.shut_until is not None)
        in_reach = all(place.scope in (WORLD, squad_scope(mind.squad)) for place in wait.places)
        if not (wanted and in_reach) or mind.suspended is not None or mind.leaving is not None:
            wait_for(round, path, ())


def _place(round: Round, fact: str, key: Value) -> Place:
    declaration = round.chart.facts[fact]
    return Place(scope_of(declaration, round.mind), fact, key, declaration.places)
