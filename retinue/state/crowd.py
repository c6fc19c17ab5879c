"""The stored state of a whole runtime, and how a committed batch moves it on."""

from msgspec import Struct, field

from retinue.machines.outline import Outline
from retinue.model.commands import Command, Event
from retinue.model.npc_ids import NpcId
from retinue.model.values import Value
from retinue.state.entries import AnyEntry, Record
from retinue.state.entries.modes import Departed
from retinue.state.entries.orders import Sent
from retinue.state.entries.plans import Adopted, Discarded, Queried, Replaced, Verdict
from retinue.state.entries.steps import Cancelled, Issued
from retinue.state.inputs import (
    Defined,
    Forgotten,
    Input,
    Joined,
    Lapsed,
    Observed,
    Opened,
    Parted,
    Pictured,
    Put,
    Registered,
    Reloaded,
    Removed,
    Shared,
    Spawned,
    Tabled,
    TimedOut,
    Told,
)
from retinue.state.key_edits import edited
from retinue.state.mind import Mind, Signal
from retinue.state.pinned_facts import PinnedFacts
from retinue.state.scopes import WORLD, npc_scope, scope_for, squad_scope
from retinue.state.settings import Settings
from retinue.state.tables import Tables

_MOST_WHILE_DORMANT = 1_000
"""How many of the events that others send it are kept for an NPC that may never return."""


class Batch(Struct, frozen=True, array_like=True, gc=False):
    """What one storage transaction commits. A tick has a second only for plans that are answered within it."""

    tick: int
    second: bool
    position: int
    """That of the last record before this batch."""
    inputs: list[Input]
    records: list[Record]
    waves: list[list[int]] | None = None
    """Who decided, in what order, when a time budget had a say in that."""


class QueryRef(Struct, frozen=True, gc=False):
    instance: int
    mode: str


class Outgoing(Struct):
    """What a batch's records leave for others to do, gathered in one pass over them."""

    queries: list[QueryRef] = []
    told: list[int] = []
    """The instances that were sent an event."""
    changed: list[int] = []
    """Others whose minds the batch has changed with no record or input of theirs."""
    departed: list[int] = []
    stale: int = 0
    """How many candidates were discarded as stale."""
    troubled: bool = False
    """Whether any entry is an error or a warning."""


class Crowd(Struct):
    seed: int
    game: str
    settings: Settings = Settings()
    tick: int = 0
    second: bool = True
    """Whether the last batch was its tick's second, so that no more can follow."""
    delivered: bool = True
    """Whether the game is known to have this tick's commands. A commit alone never says so."""
    position: int = 0
    spawned: int = 0
    plans: int = 0
    minds: dict[int, Mind] = {}
    instances: dict[NpcId, int] = {}
    """By id, for the NPCs that have not been removed."""
    shared: dict[str, dict[str, Value]] = {}
    """By scope. Each dict is replaced, never changed, so that open queries can keep it."""
    outlines: dict[str, Outline] = {}
    backdrop: bytes = b""
    statics: dict[str, Value] = {}
    outbox: list[Command] = []
    """This tick's commands, kept so that a resumed tick gives them again in the same order."""
    format: int = 1
    """That of the runtime that last opened it."""
    deserted: dict[str, None] = {}
    """The squads that an NPC has left since their facts were last shared. Those facts go with the last member."""
    events_sent: int = 0
    events_due: int = 0
    """How many events NPCs have sent each other in this tick, and in the one before."""
    tables: Tables = field(default_factory=Tables)
    pinned: PinnedFacts = field(default_factory=PinnedFacts)
    reloads: int = 0

    def take(self, item: Input) -> None:
        match item:
            case Told():
                self.minds[item.instance].inbox.append(item.news)
            case Observed():
                facts = self.minds[item.instance].facts
                facts.update(item.changes | edited(facts, item.edits) if item.edits else item.changes)
            case Put():
                self.tables.put(item, self.tick + 1, self.minds)
                self.deserted.pop(item.scope, None)
            case Tabled():
                self.tables.declare(item.table, item.layout)
            case Spawned():
                mind = self.minds.setdefault(item.instance, Mind(item.npc, item.instance, self.tick, {}))
                mind.facts, mind.machine, mind.dormant = dict(item.facts), item.machine, False
                self.spawned = max(self.spawned, item.instance)
                self.instances[item.npc] = item.instance
            case Shared():
                facts = self.shared.get(item.scope, {})
                self.shared[item.scope] = facts | item.changes | edited(facts, item.edits)
                self.deserted.pop(item.scope, None)
            case Joined():
                self._desert(self.minds[item.instance])
                self.minds[item.instance].squad = item.squad
            case Removed():
                mind = self.minds[item.instance]
                mind.leaving, mind.dormant = self.tick + 1, False
                del self.instances[mind.npc]
                self._desert(mind)
            case Parted():
                mind = self.minds[item.instance]
                mind.parting_steps, mind.parting_events = item.steps, item.events
            case Lapsed():
                mind = self.minds[item.instance]
                mind.holdings, mind.waits, mind.lapsed = (), {}, item.modes
                self.tables.follow(mind)
            case TimedOut():
                if (query := self.minds[item.instance].open_query(item.mode, item.query)) is not None:
                    query.timed_out = item.seconds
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

    def _reopen(self, opened: Opened) -> None:
        for mind in self.minds.values():
            if not mind.dormant or self.format == 1:
                mind.dormant, mind.dormant_since = mind.leaving is None, self.tick
            if self.format == 1:  # it never settled an interrupted step, and the game has long played on without
                mind.interrupted = tuple(step for step in mind.interrupted if step.run.command in mind.commands)
        self.settings, self.format = opened.settings, opened.format

    def _desert(self, mind: Mind) -> None:
        if mind.squad and ((scope := squad_scope(mind.squad)) in self.shared or self.tables.has_scope(scope)):
            self.deserted[scope] = None

    def _forget(self, forgotten: Forgotten) -> None:
        for scope in forgotten.squads:
            del self.deserted[scope]
            self.shared.pop(scope, None)
            self.tables.forget(scope)
        for handle in forgotten.statics:
            del self.statics[handle]
        for key in forgotten.outlines:
            del self.outlines[key]

    def begin(self, tick: int, second: bool) -> None:
        self.tick, self.second, self.delivered = tick, second, False
        if not second:
            self.outbox, self.events_due, self.events_sent = [], self.events_sent, 0
            if self.tables.layouts:
                self.tables.begin_tick(tick, self.minds)
        elif self.tables.layouts:
            self.tables.lines_of(self.minds)  # a tick that is resumed half way needs them too

    def post(self, records: list[Record]) -> Outgoing:
        """What records do beyond their own minds. `tables.follow` has seen each of those already."""
        outgoing = Outgoing()
        outgoing.changed, self.tables.told = self.tables.told, []
        self.position += len(records)
        if self.pinned.pins:
            self.pinned.follow([record.instance for record in records], self.minds)
        for record in records:
            mind = self.minds[record.instance]  # a late answer may follow its departure
            for entry in record.entries:
                if entry.outward:
                    if type(entry) is Issued:
                        self.outbox.append(Command(entry.command, record.npc, entry.name, entry.args))
                    elif type(entry) is Adopted or type(entry) is Replaced:
                        self.plans += 1
                    else:
                        self._pass_on(mind, entry, outgoing)
        return outgoing

    def _pass_on(self, mind: Mind, entry: AnyEntry, outgoing: Outgoing) -> None:
        if type(entry) is Queried:
            if (query := mind.open_query(entry.mode, entry.query)) is not None:
                outgoing.queries.append(QueryRef(mind.instance, entry.mode))
                if self.tables.layouts:
                    tables = [shared for shared in self.outlines[mind.machine].shared if shared.layout]
                    self.tables.pin(
                        mind, entry.mode, entry.query, [(scope_for(t.shared, mind), t.name) for t in tables]
                    )
                if self.shared:
                    scopes = (self.shared.get(WORLD, {}), self.shared.get(squad_scope(mind.squad), {}))
                    self.pinned.pin(mind.instance, entry.mode, query, scopes)
        elif type(entry) is Cancelled:
            self.outbox.append(Command(entry.command, mind.npc, entry.name, entry.args, cancel=True))
        elif type(entry) is Discarded:
            outgoing.stale += entry.verdict is Verdict.STALE
        elif type(entry) is Sent:
            if instance := self.instances.get(entry.event.to):
                _post_event(self.minds[instance], entry.event)
                self.events_sent += 1
                outgoing.told.append(instance)
        elif type(entry) is Departed:
            del self.minds[mind.instance]
            self.tables.forget(npc_scope(mind))
            outgoing.departed.append(mind.instance)
        else:  # the other outward entries are for the log
            outgoing.troubled = True


def _post_event(mind: Mind, event: Event) -> None:
    mind.inbox.append(Signal(event))
    if mind.dormant and len(mind.inbox) > _MOST_WHILE_DORMANT:
        del mind.inbox[
            next(at for at, news in enumerate(mind.inbox) if type(news) is Signal and news.event.sender is not None)
        ]
