"""Who decides in a tick, and in what order. The live runtime and a replay both go through here."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from operator import attrgetter

from retinue.deciding.actor import Actor, Environment, Oracle
from retinue.deciding.capacity import UNLIMITED, Usage, limits_of, usage_of
from retinue.deciding.play import Errand, decide, run_in_place
from retinue.deciding.round import Round, begin_round
from retinue.deciding.shared import SharedFacts
from retinue.machines.chart import Chart
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.state.crowd import Batch, Crowd, Outgoing
from retinue.state.entries import Record
from retinue.state.entries.orders import Sent
from retinue.state.entries.steps import Issued
from retinue.state.inputs import Input, Joined, Lapsed, Observed, Opened, Parted, Removed, Shared, Spawned, Told
from retinue.state.mind import WAITING, Arrival, Mind, News

_CHUNK = 32
"""Under a time budget, how many rounds run between looks at the clock."""
_ABREAST = 64
"""How many rounds are played side by side. More gain nothing, and hold enough objects to set off the collector."""


class Scheduler:
    """A tick's rounds run in waves. Those of one wave cannot affect each other, so any order will do."""

    def __init__(self, crowd: Crowd, oracle: Oracle) -> None:
        self.crowd = crowd
        self.actors: dict[int, Actor] = {}
        self.shared = SharedFacts(crowd.shared, crowd.minds.values())
        self._environment = Environment(crowd.settings, crowd.seed, crowd.statics, self.shared, oracle)
        self.inputs: list[Input] = []
        """Those that have taken effect, and are in no batch yet."""
        self._records: list[Record] = []
        self._sharing: list[Actor] = []
        self._stirred: set[int] = set()
        self._overdue: dict[int, None] = {}
        """Those for whom the last tick had no time, in the order in which they are owed a round."""
        self._waves: list[list[int]] | None = None
        self._alarms: dict[int, set[int]] = {}
        self._no_chart = Chart()
        self._free: Usage | None = None
        self._has_claims = False
        self._reopen()

    def attach(self, instance: int, chart: Chart) -> Actor:
        mind = self.crowd.minds[instance]
        actor = self.actors[instance] = Actor(mind, chart)
        self._stirred.add(instance)
        self._has_claims |= chart.claims
        return actor

    def feed(self, item: Input) -> None:
        """An input takes effect at once, and is committed with the next batch."""
        if type(item) is Told:
            self.tell(self.crowd.minds[item.instance], item.news)
        elif type(item) is Observed:
            self.observe(self.crowd.minds[item.instance], item.changes)
        else:
            self._rearrange(item)

    def tell(self, mind: Mind, news: News) -> None:
        self.inputs.append(Told(mind.instance, news))
        mind.inbox.append(news)
        self._stirred.add(mind.instance)

    def observe(self, mind: Mind, changes: dict[str, Value]) -> None:
        self.inputs.append(Observed(mind.instance, changes))
        mind.facts.update(changes)
        if mind.instance not in self._stirred and (actor := self.actors.get(mind.instance)) is not None:
            for fact in changes:
                if fact in actor.watched:
                    self._stirred.add(mind.instance)

    def waves(self, tick: int, second: bool, has_time: Callable[[], bool] | None = None) -> Iterator[list[Actor]]:
        """The actors that have news. Each wave must have decided before the next is asked for."""
        late = bool(self._overdue) and not second
        due = self._begin(tick, second)
        size = len(due) if has_time is None or second else _CHUNK
        waves: list[list[Actor]] = []
        for start in range(0, len(due), size or 1):
            if start and has_time is not None and not has_time():
                self._overdue = dict.fromkeys(actor.mind.instance for actor in due[start:])
                break
            for wave in self._split(due[start : start + size]):
                waves.append(wave)
                yield wave
        if late or size < len(due):
            self._waves = [[actor.mind.instance for actor in wave] for wave in waves]

    def recorded_waves(self, batch: Batch) -> Iterator[list[Actor]]:
        """The waves of a batch that is being replayed. Where the clock had a say, the batch lists them."""
        if batch.waves is None:
            self._stirred.update(self._overdue)
            self._overdue = {}
            yield from self.waves(batch.tick, batch.second)
            return
        self._overdue = dict.fromkeys(actor.mind.instance for actor in self._begin(batch.tick, batch.second))
        for instances in batch.waves:
            wave = [self.actors[instance] for instance in instances if instance in self.actors]
            yield wave
            for instance in instances:
                self._overdue.pop(instance, None)

    def decide(self, wave: list[Actor]) -> Iterator[Errand]:
        """Each errand must be done before the next is asked for."""
        tick, environment = self.crowd.tick, self._environment
        # Under a limit, a wave is one actor.
        room = UNLIMITED if self._free is None or not wave else self._free.plus(usage_of(wave[0].mind))
        for start in range(0, len(wave), _ABREAST):
            rounds = [begin_round(actor, tick, room, environment) for actor in wave[start : start + _ABREAST]]
            self._sharing += [r.actor for r in rounds if r.chart.shared or r.mind.holdings or r.mind.waits]
            yield from decide(rounds)
            self._conclude(rounds)
        if room is not UNLIMITED:
            self._free = room.plus(usage_of(wave[0].mind), -1)

    def partings(self, crowd: Crowd) -> Iterator[Parted]:
        """Before the game stops: run the exit hooks of those about to leave, on copies, while it still can."""
        for instance, actor in self.actors.items():
            mind = crowd.minds.get(instance)
            if mind and mind.leaving is not None and mind.active and actor.chart is not self._no_chart:
                round = begin_round(Actor(deepcopy(mind), actor.chart), mind.leaving, UNLIMITED, self._environment)
                run_in_place(decide([round]))
                steps = tuple(Step(e.name, e.args) for e in round.entries if type(e) is Issued)
                yield Parted(instance, steps, tuple(e.event for e in round.entries if type(e) is Sent))

    def finish(self) -> tuple[Batch, Outgoing]:
        self._publish()
        crowd = self.crowd
        records = sorted(self._records, key=attrgetter("instance"))
        batch = Batch(crowd.tick, crowd.second, crowd.position, self.inputs, records, self._waves)
        self.inputs, self._records, self._waves = [], [], None
        outgoing = crowd.post(records)
        self._stirred.update(outgoing.told)
        for instance in outgoing.departed:
            self._dismiss(self.actors[instance])
        return batch, outgoing

    def _conclude(self, rounds: list[Round]) -> None:
        for round in rounds:
            actor, mind = round.actor, round.mind
            if round.entries:
                self._records.append(Record(mind.npc, mind.instance, round.number, tuple(round.entries)))
                if mind.holdings:
                    self.shared.queues.grant(mind)
            if round.alarm != actor.alarm:
                self._set_alarm(actor, round.alarm)

    def _set_alarm(self, actor: Actor, tick: int | None) -> None:
        if actor.alarm is not None and (sleepers := self._alarms.get(actor.alarm)) is not None:
            sleepers.discard(actor.mind.instance)
            if not sleepers:
                del self._alarms[actor.alarm]
        actor.alarm = tick
        if tick is not None:
            self._alarms.setdefault(tick, set()).add(actor.mind.instance)

    def _dismiss(self, actor: Actor) -> None:
        self._set_alarm(actor, None)
        self._leave_squad(actor.mind)
        del self.actors[actor.mind.instance]

    def _leave_squad(self, mind: Mind) -> None:
        self.shared.leave(mind)
        if (actor := self.actors.get(mind.instance)) is not None:
            self.shared.watch(mind, actor.chart.shared, ())

    def _rearrange(self, item: Input) -> None:
        self.inputs.append(item)
        mind = self.crowd.minds.get(getattr(item, "instance", 0))
        if mind is not None and type(item) is Joined:
            self._leave_squad(mind)
        used = usage_of(mind) if mind is not None and self._free is not None else None
        self.crowd.take(item)
        if mind is not None and used is not None and self._free is not None:  # it changes with a lapse, and a return
            self._free = self._free.plus(used).plus(usage_of(mind), -1)
        match item:
            case Removed() if item.instance not in self.actors:
                self.attach(item.instance, self._no_chart)
            case Spawned() | Removed():
                self._stirred.add(item.instance)
            case Joined():
                self.shared.join(self.crowd.minds[item.instance])
                self._stirred.add(item.instance)
            case Lapsed():
                self._stirred |= self.shared.update_claims(self.crowd.minds[item.instance])
            case Shared():
                for fact in item.changes:
                    self._stirred.update(self.shared.watchers(item.scope, fact))
            case Opened():
                self._reopen()

    def _begin(self, tick: int, second: bool) -> list[Actor]:
        self.crowd.begin(tick, second)
        actors, self._environment.events_due = self.actors, self.crowd.events_due
        overdue: dict[int, None] = {}
        if second:
            due = {item.instance for item in self.inputs if type(item) is Told and type(item.news) is Arrival}
            self._stirred -= due
        else:
            due, overdue, self._stirred, self._overdue = self._stirred, self._overdue, set(), {}
            due.update(at for at in self._alarms.pop(tick, ()) if at in actors and actors[at].alarm == tick)
        return [actors[instance] for instance in overdue | dict.fromkeys(sorted(due)) if instance in actors]

    def _split(self, actors: list[Actor]) -> list[list[Actor]]:
        """Those who may take capacity or a claim go last, and one at a time."""
        if self._free is None and not self._has_claims:
            return [actors]
        together, rivals = [], []
        for actor in actors:
            if self._free is not None or (actor.chart.claims and _may_claim(actor)):
                rivals.append([actor])
            else:
                together.append(actor)
        return [together, *rivals] if together else rivals

    def _publish(self) -> None:
        """Claims are made known after all the rounds, so that one more NPC awake, as after a load, changes nothing."""
        sharing, self._sharing = sorted(self._sharing, key=lambda actor: actor.mind.instance), []
        for actor in sharing:
            self.shared.watch(actor.mind, actor.chart.shared, actor.watched)
        for actor in sharing:
            self._stirred |= self.shared.update_claims(actor.mind)

    def _reopen(self) -> None:
        settings, minds = self.crowd.settings, self.crowd.minds
        self._environment.settings = settings
        self._free = _spare(limits_of(settings), minds.values()) if settings.limits_capacity else None
        self.actors.clear()
        for instance, mind in minds.items():
            if mind.leaving is not None:
                self.attach(instance, self._no_chart)


def _spare(free: Usage, minds: Iterable[Mind]) -> Usage:
    for mind in minds:
        free = free.plus(usage_of(mind), -1)
    return free


def _may_claim(actor: Actor) -> bool:
    mind = actor.mind
    return (
        actor.chart.claims_directly
        or any(type(news) is Arrival for news in mind.inbox)
        or any(active.phase is WAITING for active in mind.active.values())
    )
