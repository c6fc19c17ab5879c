"""The stored state of a whole runtime, and how a committed batch moves it on."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import repeat
from operator import setitem
from typing import NamedTuple, Self

from msgspec import Struct, field

from retinue.machines.outline import Outline
from retinue.model.clock import NOW
from retinue.model.commands import Command, Event, NpcId
from retinue.model.packing import unpack
from retinue.model.rates import Drift, Rate
from retinue.model.values import Value
from retinue.planners.results import AnyPlan
from retinue.state.deltas import edited
from retinue.state.entries import AnyEntry, Record
from retinue.state.entries.modes import Arrived, Departed
from retinue.state.entries.orders import Sent
from retinue.state.entries.plans import Adopted, Discarded, Queried, Replaced, Verdict
from retinue.state.entries.steps import Cancelled, Issued, Withdrawn, awaits, issuer_of
from retinue.state.entries.teams import Disbanded, IssuedInRole
from retinue.state.inputs import (
    Defined,
    Forgotten,
    Input,
    Joined,
    Lapsed,
    Loaded,
    Observed,
    Offered,
    Opened,
    Parted,
    Pictured,
    Put,
    Registered,
    Reloaded,
    Removed,
    Renumbered,
    Reported,
    Retracted,
    Shared,
    Spawned,
    Stalled,
    Tabled,
    TimedOut,
    Told,
    Unloaded,
)
from retinue.state.mind import Arrival, Mind, OpenQuery, Signal, Trip
from retinue.state.moving import lose_teams, sit_out
from retinue.state.reservations import Reservations
from retinue.state.settings import Settings
from retinue.state.store import Store, npc_scope, squad_scope
from retinue.state.teams import Ending, Invitation

_MOST_WHILE_DORMANT = 1_000
"""How many of the events that others send it are kept for an NPC that may never return."""
_MOST_TRAVELLERS = 50_000
"""Of how many NPCs that came or went last it knows which bytes have been used."""
_MOST_AWAITED = 1_000
_MOST_FOLLOW_UPS = 64
"""An NPC that asks for plan after plan and never acts goes on in its next turn."""


class Batch(Struct, frozen=True, array_like=True, gc=False):
    """What one storage transaction commits. A tick has more than one only for plans that are answered within it."""

    tick: int
    second: bool
    position: int
    """That of the last record before this batch."""
    inputs: list[Input]
    records: list[Record]
    waves: list[list[int]] | None = None
    """Who decided, in what order, when a time budget had a say in that."""
    only: tuple[int, ...] | None = None
    """The instances whose turn the tick is, in order, if it is not everyone's."""
    shelf: list[AnyPlan] = []
    """Only in its stored form."""


class QueryRef(Struct, frozen=True, gc=False):
    instance: int
    mode: str


class Outgoing(Struct):
    """What a batch's records leave for others to do, gathered in one pass over them."""

    queries: list[QueryRef] = []
    adoptions: list[Adopted] = []
    arrivals: list[Arrival] = []
    """With `adoptions`, where the batch has plans."""
    told: list[int] = []
    """The instances that were sent an event."""
    changed: list[int] = []
    """Others whose minds the batch has changed with no record or input of theirs."""
    departed: list[int] = []
    withdrawn: set[str] = set()
    """Commands that the game is not to get after all."""
    stale: int = 0
    """How many candidates were discarded as stale."""
    troubled: bool = False
    """Whether any entry is an error or a warning."""


class Crowd(Struct, dict=True):
    seed: int
    game: str
    settings: Settings = Settings()
    tick: int = 0
    second: bool = True
    """Whether the last batch was not its tick's first. Only in a turn-based game can more follow it."""
    delivered: bool = True
    """Whether the game is known to have this tick's commands. A commit alone never says so."""
    position: int = 0
    spawned: int = 0
    plans: int = 0
    minds: dict[int, Mind] = {}
    instances: dict[NpcId, int] = {}
    """By id, for the NPCs that have not been removed."""
    store: Store = field(default_factory=Store)
    outlines: dict[str, Outline] = {}
    backdrop: bytes = b""
    statics: dict[str, Value] = {}
    outbox: list[Command] = []
    """This tick's commands, kept so that a resumed tick gives them again in the same order."""
    deserted: dict[str, None] = {}
    """The squads that an NPC has left since their facts were last shared. Those facts go with the last member."""
    events_sent: int = 0
    events_due: int = 0
    """How many events NPCs have sent each other in this tick, and in the one before."""
    turn_based: bool = False
    follow_ups: int = 0
    """How many batches this tick has had after its first."""
    only: tuple[int, ...] | None = None
    """As in the last batch."""
    named_turns: int = 0
    """How many ticks have been the turns of some NPCs only."""
    reloads: int = 0
    trips: dict[str, int] = {}
    """By traveller, latest last: the highest trip whose bytes are used up."""
    awaited: dict[str, str] = {}
    """The squads of the travellers that left last. What those squads share is kept for their return."""
    held_cancels: list[Command] = []
    """Of hooks' commands that were given in the same tick. The game gets the command now, and its cancel later."""
    shelf: list[AnyPlan] = []
    """Only in its stored form."""
    columns: dict[str, tuple[int, ...]] = {}
    """By fact: the instances of its last report in bulk."""
    offers: dict[str, Invitation] = {}
    """The game's own, by team, until they are done or withdrawn."""
    offered: int = 0

    @cached_property
    def reservations(self) -> Reservations:
        """Ask for it before changing what a mind holds, so that it knows what to let go."""
        return Reservations(self.store, self.minds, self.tick)

    @property
    def can_follow_up(self) -> bool:
        return self.follow_ups < _MOST_FOLLOW_UPS if self.turn_based else not self.second

    def has_turn(self, instance: int) -> bool:
        """One that has been removed will not be named again, so it leaves in anybody's turn."""
        if self.only is None or instance in self.only[(at := bisect_left(self.only, instance)) : at + 1]:
            return True
        return (mind := self.minds.get(instance)) is None or mind.leaving is not None

    def clock_of(self, mind: Mind) -> int:
        """The last tick, as the mind counts them until it catches up with the turns that it has sat out."""
        return self.tick - (self.named_turns - mind.turns_seen)

    def facts_of(self, mind: Mind, ahead: int = 0) -> dict[str, Value]:
        """Its own, as of the last tick or of one so far ahead. Do not change what it returns."""
        facts = mind.facts_at(self.clock_of(mind) + ahead)
        if mind.drifts and NOW in mind.drifts and mind.drifts[NOW].rate.is_clock:
            facts[NOW] = self.tick + ahead
        return facts

    def take(self, item: Input) -> None:
        match item:
            case Told():
                self.minds[item.instance].inbox.append(item.news)
            case Observed():
                mind = self.minds[item.instance]
                mind.facts.update(item.changes | edited(mind.facts, item.edits) if item.edits else item.changes)
                if mind.drifts:
                    mind.restart(item.changes, self.clock_of(mind) + 1)
            case Reported():
                self.take_column(Column.of(self, item.fact, item.instances), item.values())
            case Put():
                dropped = self.store.put(item, self.tick + 1)
                self.reservations.note_rows((item.scope, item.table), (thing for thing, _ in item.rows), dropped)
                self.deserted.pop(item.scope, None)
            case Tabled():
                self.store.declare(item.table, item.layout)
            case Spawned():
                mind = self.minds.setdefault(item.instance, Mind(item.npc, item.instance, self.tick, {}))
                if item.instance > self.spawned:
                    mind.turns_seen = self.named_turns
                self._give_facts(mind, dict(item.facts), self.outlines[item.machine].rates)
                mind.machine, mind.dormant = item.machine, False
                self.spawned = max(self.spawned, item.instance)
                self.instances[item.npc] = item.instance
            case Shared():
                self.store.share(item)
                self.deserted.pop(item.scope, None)
            case Joined():
                self._desert(self.minds[item.instance])
                self.minds[item.instance].squad = item.squad
            case Removed():
                mind = self.minds[item.instance]
                mind.leaving, mind.dormant = self.tick + 1, False
                del self.instances[mind.npc]
                self._desert(mind)
            case Unloaded():
                self._unload(self.minds[item.instance], item.trip)
            case Loaded():
                self._load(item.mind(), item.tables)
            case Renumbered():
                mind, renewed = self.minds[item.instance], unpack(item.packed, Mind)
                with self._following(mind):
                    for name in Mind.__struct_fields__:  # in place, as handles and actors hold the mind
                        setattr(mind, name, getattr(renewed, name))
            case Parted():
                mind = self.minds[item.instance]
                mind.parting_steps, mind.parting_events = item.steps, item.events
            case Lapsed():
                with self._following(mind := self.minds[item.instance]):
                    mind.holdings, mind.waits, mind.lapsed = (), {}, item.modes
                lose_teams(mind, "was dormant for too long")
            case Offered():
                self.offers[item.offer.team], self.offered = item.offer, item.offer.rank[2]
            case Retracted():
                self.offers.pop(item.team, None)
            case TimedOut():
                if (query := self.minds[item.instance].open_query(item.mode, item.query)) is not None:
                    query.timed_out = item.seconds
            case Stalled():
                for work in active.under_way if (active := self.minds[item.instance].active.get(item.mode)) else ():
                    if work.command == item.command:
                        work.stall = item.stall
            case Reloaded():
                self.reloads += 1
            case Forgotten():
                self._forget(item)
            case Registered():
                self.statics[item.handle] = item.data
            case Defined():
                self.outlines[item.key] = item.outline
            case Pictured():
                self.backdrop = self.backdrop if item.backdrop is None else item.backdrop
            case Opened():
                self._reopen(item)

    def take_column(self, column: "Column", values: Sequence[Value]) -> None:
        fact = column.fact
        self.columns[fact] = column.instances
        deque(map(setitem, column.facts, repeat(fact), values), 0)
        for _, mind in column.drifting:
            mind.restart([fact], self.clock_of(mind) + 1)

    def _give_facts(self, mind: Mind, facts: dict[str, Value], rates: dict[str, Rate]) -> None:
        """Where a patch has changed a rate, the old one holds until now."""
        if rates or mind.drifts:
            drifts, now = {}, self.clock_of(mind) + 1
            for name, drift in (mind.drifts or {}).items():
                if drift.rate == rates.get(name):
                    drifts[name] = drift
                elif name in facts and facts[name] == mind.facts[name]:
                    facts[name] = drift.rate.carry(facts[name], now - drift.since)
            if NOW in rates and rates[NOW].is_clock:
                facts[NOW], drifts[NOW] = 0, Drift(rates[NOW], 0)
            mind.drifts = {name: drifts.get(name) or Drift(rate, now) for name, rate in rates.items()} or None
        mind.facts = facts

    def _unload(self, mind: Mind, trip: Trip) -> None:
        """The mind is emptied, so that whatever follows it lets go of its claims, turns, capacity and queries."""
        with self._following(mind):
            mind.active, mind.planless, mind.commands, mind.holdings, mind.waits = {}, {}, {}, (), {}
        mind.gone, mind.dormant = True, False
        del self.minds[mind.instance], self.instances[mind.npc]
        self._desert(mind)
        self.store.forget(npc_scope(mind))
        self.store.pins.pop(mind.instance, None)
        if not self.delivered:  # the tick may be given again, and these commands have left with the NPC
            self.outbox = [command for command in self.outbox if issuer_of(command.id) != mind.instance]
        self._use_up(trip.traveller, trip.number - 1)
        if mind.squad:
            self.awaited[trip.traveller] = squad_scope(mind.squad)
            if len(self.awaited) > _MOST_AWAITED:
                del self.awaited[next(iter(self.awaited))]

    def _load(self, mind: Mind, tables: dict[str, Value]) -> None:
        with self._following(mind):
            self.minds[mind.instance], self.instances[mind.npc] = mind, mind.instance
            for name, rows in tables.items():
                self.store.bring((npc_scope(mind), name), rows)
        self.spawned = max(self.spawned, mind.instance)
        for mode, context in (mind.planless | mind.active).items():
            if context.query is not None:  # it is asked again, of this world
                self._pin(mind, mode, context.query)
        assert mind.trip is not None
        self._use_up(mind.trip.traveller, mind.trip.number)
        self.awaited.pop(mind.trip.traveller, None)

    def _use_up(self, traveller: str, trip: int) -> None:
        if trip:
            self.trips.pop(traveller, None)
            self.trips[traveller] = trip
            if len(self.trips) > _MOST_TRAVELLERS:
                del self.trips[next(iter(self.trips))]

    def _reopen(self, opened: Opened) -> None:
        for mind in self.minds.values():
            if not mind.dormant:
                mind.dormant, mind.dormant_since = mind.leaving is None, self.tick
        self.settings, self.turn_based = opened.settings, opened.turn_based

    def _desert(self, mind: Mind) -> None:
        if mind.squad and self.store.has_scope(scope := squad_scope(mind.squad)):
            self.deserted[scope] = None

    def _forget(self, forgotten: Forgotten) -> None:
        for scope in forgotten.squads:
            del self.deserted[scope]
            self.store.forget(scope)
        for handle in forgotten.statics:
            del self.statics[handle]
        for key in forgotten.outlines:
            del self.outlines[key]

    def begin(self, tick: int, second: bool, only: tuple[int, ...] | None = None) -> None:
        self.tick, self.second, self.delivered = tick, second, False
        self.follow_ups = self.follow_ups + 1 if second else 0
        if not second:
            if only is not None or self.only is not None:
                self._give_turn(only)
            self.outbox, self.events_due, self.events_sent = [], self.events_sent, 0
            if self.held_cancels:
                self._release_cancels()
            if self.store.layouts:
                self.reservations.begin_tick(tick)

    def _release_cancels(self) -> None:
        """Most such commands are over at once, and need none."""
        held, self.held_cancels = self.held_cancels, []
        for cancel in held:
            if (mind := self.minds.get(issuer_of(cancel.id))) is not None and awaits(mind, cancel.id):
                (self.outbox if self.has_turn(mind.instance) else self.held_cancels).append(cancel)

    def _give_turn(self, only: tuple[int, ...] | None) -> None:
        """A mind catches up when its turn comes, so a turn costs the same however many others wait."""
        for mind in self.minds.values() if only is None else filter(None, map(self.minds.get, only)):
            if (missed := self.named_turns - mind.turns_seen) and mind.leaving is None:
                sit_out(mind, missed)
                mind.turns_sat_out += missed
            mind.turns_seen = self.named_turns + (only is not None)
        self.named_turns += only is not None
        self.only = only

    def post(self, records: list[Record]) -> Outgoing:
        """What records do beyond their own minds. `reservations` has followed each of those already."""
        outgoing = Outgoing()
        self.reservations.settle()
        outgoing.changed, self.reservations.told = self.reservations.told, []
        self.position += len(records)
        if pins := self.store.pins:
            self.store.drop_closed_pins([self.minds[record.instance] for record in records if record.instance in pins])
        outbox = self.outbox
        for record in records:
            for entry in record.entries:
                if not entry.outward:
                    continue
                if type(entry) is Issued:
                    outbox.append(Command(entry.command, record.npc, entry.name, entry.args))
                elif type(entry) is Adopted or type(entry) is Replaced:
                    outgoing.adoptions.append(entry)
                else:
                    self._pass_on(self.minds[record.instance], entry, outgoing)
        self.plans += len(outgoing.adoptions)
        for instance in outgoing.departed:  # only now, as a late answer may follow a departure
            self.store.forget(npc_scope(self.minds.pop(instance)))
        if outgoing.withdrawn:
            self.outbox = [command for command in self.outbox if command.id not in outgoing.withdrawn]
        return outgoing

    def _pass_on(self, mind: Mind, entry: AnyEntry, outgoing: Outgoing) -> None:
        if type(entry) is Queried:
            if (query := mind.open_query(entry.mode, entry.query)) is not None:
                outgoing.queries.append(QueryRef(mind.instance, entry.mode))
                self._pin(mind, entry.mode, query)
        elif type(entry) is Cancelled:
            given = mind.commands.get(entry.command)
            team, role = given.part if given is not None and given.part else (None, None)
            cancel = Command(entry.command, mind.npc, entry.name, entry.args, True, team=team, role=role)
            (self.held_cancels if given is not None and given.issued == self.tick else self.outbox).append(cancel)
        elif type(entry) is Withdrawn:
            outgoing.withdrawn.add(entry.command)
        elif type(entry) is Discarded:
            outgoing.stale += entry.verdict is Verdict.STALE
        elif type(entry) is Sent:
            if instance := self.instances.get(entry.event.to):
                _post_event(self.minds[instance], entry.event)
                self.events_sent += 1
                outgoing.told.append(instance)
        elif type(entry) is IssuedInRole:
            self.outbox.append(
                Command(entry.command, mind.npc, entry.name, entry.args, team=entry.team, role=entry.role)
            )
        elif type(entry) is Disbanded:
            if entry.ending is Ending.SUCCEEDED:
                self.offers.pop(entry.team, None)
        elif type(entry) is Arrived:
            self._give_carried(mind, entry)
        elif type(entry) is Departed:
            outgoing.departed.append(mind.instance)
        else:  # the other outward entries are for the log
            outgoing.troubled = True

    def _pin(self, mind: Mind, mode: str, query: OpenQuery) -> None:
        if shared := self.outlines[mind.machine].shared:
            self.store.pin(mind, mode, query.id, shared)

    @contextmanager
    def _following(self, mind: Mind) -> Iterator[None]:
        reservations = self.reservations
        yield
        reservations.follow(mind)
        reservations.settle()

    def _give_carried(self, mind: Mind, arrived: Arrived) -> None:
        """Ahead of the round's own commands, and with no cancel for one that the game never had."""
        start, over = len(self.outbox), {receipt.command for receipt in arrived.receipts}
        while start and issuer_of(self.outbox[start - 1].id) == mind.instance:
            start -= 1
        opened = mind.commands
        carried = [Command(at, mind.npc, opened[at].name, opened[at].args, resumed=True) for at in arrived.commands]
        self.outbox[start:] = carried + [command for command in self.outbox[start:] if command.id not in over]


class Column(NamedTuple):
    """Where the values of a report in bulk go. It lasts until one of the NPCs leaves or is given a machine."""

    fact: str
    instances: tuple[int, ...]
    facts: list[dict[str, Value]]
    drifting: list[tuple[int, Mind]]
    """Those for whom the fact has a rate, with their positions."""

    @classmethod
    def of(cls, crowd: Crowd, fact: str, instances: tuple[int, ...] | None) -> Self:
        minds = list(map(crowd.minds.__getitem__, instances := instances or crowd.columns[fact]))
        drifting = [(at, mind) for at, mind in enumerate(minds) if mind.drifts and fact in mind.drifts]
        return cls(fact, instances, [mind.facts for mind in minds], drifting)


def _post_event(mind: Mind, event: Event) -> None:
    mind.inbox.append(Signal(event))
    if mind.dormant and len(mind.inbox) > _MOST_WHILE_DORMANT:
        del mind.inbox[
            next(at for at, news in enumerate(mind.inbox) if type(news) is Signal and news.event.sender is not None)
        ]
