"""Who decides in a tick, and in what order. The live runtime and a replay both go through here."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from operator import attrgetter

from retinue.agents.agent import Agent, Oracle, Surroundings
from retinue.agents.capacity import UNLIMITED, Usage, limits_of, usage_of
from retinue.agents.commons import Commons
from retinue.agents.crowd import Aftermath, Batch, Crowd
from retinue.agents.decision import Errand, decide, run_in_place
from retinue.agents.inputs import Input, Joined, Lapsed, Observed, Opened, Parted, Removed, Shared, Spawned, Told
from retinue.agents.machine import Machine
from retinue.agents.mind import WAITING, Arrival, Mind, News
from retinue.agents.records import Record
from retinue.agents.records.acting import Issued
from retinue.agents.records.directing import Sent
from retinue.agents.round import Round, begin_round
from retinue.model.steps import Step
from retinue.model.values import Value

_CHUNK = 32
"""Under a time budget, how many rounds run between looks at the clock."""
_ABREAST = 64
"""How many rounds are played side by side. More gain nothing, and hold enough objects to set off the collector."""


class Stage:
    """A tick's rounds run in waves. Those of one wave cannot affect each other, so any order will do."""

    def __init__(self, crowd: Crowd, oracle: Oracle) -> None:
        self.crowd = crowd
        self.agents: dict[int, Agent] = {}
        self.commons = Commons(crowd.shared, crowd.minds.values())
        self._surroundings = Surroundings(crowd.settings, crowd.seed, crowd.statics, self.commons, oracle)
        self.inputs: list[Input] = []
        """Those that have taken effect, and are in no batch yet."""
        self._records: list[Record] = []
        self._sharing: list[Agent] = []
        self._stirred: set[int] = set()
        self._overdue: dict[int, None] = {}
        """Those for whom the last tick had no time, in the order in which they are owed a round."""
        self._waves: list[list[int]] | None = None
        self._alarms: dict[int, set[int]] = {}
        self._no_machine = Machine()
        self._free: Usage | None = None
        self._has_claims = False
        self._reopen()

    def attach(self, instance: int, machine: Machine) -> Agent:
        mind = self.crowd.minds[instance]
        agent = self.agents[instance] = Agent(mind, machine)
        self._stirred.add(instance)
        self._has_claims |= machine.claims
        return agent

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
        if mind.instance not in self._stirred and (agent := self.agents.get(mind.instance)) is not None:
            for fact in changes:
                if fact in agent.watched:
                    self._stirred.add(mind.instance)

    def waves(self, tick: int, second: bool, has_time: Callable[[], bool] | None = None) -> Iterator[list[Agent]]:
        """The agents that have news. Each wave must have decided before the next is asked for."""
        late = bool(self._overdue) and not second
        due = self._begin(tick, second)
        size = len(due) if has_time is None or second else _CHUNK
        waves: list[list[Agent]] = []
        for start in range(0, len(due), size or 1):
            if start and has_time is not None and not has_time():
                self._overdue = dict.fromkeys(agent.mind.instance for agent in due[start:])
                break
            for wave in self._split(due[start : start + size]):
                waves.append(wave)
                yield wave
        if late or size < len(due):
            self._waves = [[agent.mind.instance for agent in wave] for wave in waves]

    def recorded_waves(self, batch: Batch) -> Iterator[list[Agent]]:
        """The waves of a batch that is being replayed. Where the clock had a say, the batch lists them."""
        if batch.waves is None:
            self._stirred.update(self._overdue)
            self._overdue = {}
            yield from self.waves(batch.tick, batch.second)
            return
        self._overdue = dict.fromkeys(agent.mind.instance for agent in self._begin(batch.tick, batch.second))
        for instances in batch.waves:
            wave = [self.agents[instance] for instance in instances if instance in self.agents]
            yield wave
            for instance in instances:
                self._overdue.pop(instance, None)

    def decide(self, wave: list[Agent]) -> Iterator[Errand]:
        """Each errand must be done before the next is asked for."""
        tick, surroundings = self.crowd.tick, self._surroundings
        # Under a limit, a wave is one agent.
        room = UNLIMITED if self._free is None or not wave else self._free.plus(usage_of(wave[0].mind))
        for start in range(0, len(wave), _ABREAST):
            rounds = [begin_round(agent, tick, room, surroundings) for agent in wave[start : start + _ABREAST]]
            self._sharing += [r.agent for r in rounds if r.machine.shared or r.mind.holdings or r.mind.waits]
            yield from decide(rounds)
            self._conclude(rounds)
        if room is not UNLIMITED:
            self._free = room.plus(usage_of(wave[0].mind), -1)

    def partings(self, crowd: Crowd) -> Iterator[Parted]:
        """Before the game stops: run the exit hooks of those about to leave, on copies, while it still can."""
        for instance, agent in self.agents.items():
            mind = crowd.minds.get(instance)
            if mind and mind.leaving is not None and mind.active and agent.machine is not self._no_machine:
                round = begin_round(Agent(deepcopy(mind), agent.machine), mind.leaving, UNLIMITED, self._surroundings)
                run_in_place(decide([round]))
                steps = tuple(Step(e.name, e.args) for e in round.entries if type(e) is Issued)
                yield Parted(instance, steps, tuple(e.event for e in round.entries if type(e) is Sent))

    def finish(self) -> tuple[Batch, Aftermath]:
        self._publish()
        crowd = self.crowd
        records = sorted(self._records, key=attrgetter("instance"))
        batch = Batch(crowd.tick, crowd.second, crowd.position, self.inputs, records, self._waves)
        self.inputs, self._records, self._waves = [], [], None
        aftermath = crowd.post(records)
        self._stirred.update(aftermath.told)
        for instance in aftermath.departed:
            self._dismiss(self.agents[instance])
        return batch, aftermath

    def _conclude(self, rounds: list[Round]) -> None:
        for round in rounds:
            agent, mind = round.agent, round.mind
            if round.entries:
                self._records.append(Record(mind.npc, mind.instance, round.number, tuple(round.entries)))
                if mind.holdings:
                    self.commons.board.grant(mind)
            if round.alarm != agent.alarm:
                self._set_alarm(agent, round.alarm)

    def _set_alarm(self, agent: Agent, tick: int | None) -> None:
        if agent.alarm is not None and (sleepers := self._alarms.get(agent.alarm)) is not None:
            sleepers.discard(agent.mind.instance)
            if not sleepers:
                del self._alarms[agent.alarm]
        agent.alarm = tick
        if tick is not None:
            self._alarms.setdefault(tick, set()).add(agent.mind.instance)

    def _dismiss(self, agent: Agent) -> None:
        self._set_alarm(agent, None)
        self._leave_squad(agent.mind)
        del self.agents[agent.mind.instance]

    def _leave_squad(self, mind: Mind) -> None:
        self.commons.leave(mind)
        if (agent := self.agents.get(mind.instance)) is not None:
            self.commons.watch(mind, agent.machine.shared, ())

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
            case Removed() if item.instance not in self.agents:
                self.attach(item.instance, self._no_machine)
            case Spawned() | Removed():
                self._stirred.add(item.instance)
            case Joined():
                self.commons.join(self.crowd.minds[item.instance])
                self._stirred.add(item.instance)
            case Lapsed():
                self._stirred |= self.commons.update_claims(self.crowd.minds[item.instance])
            case Shared():
                for fact in item.changes:
                    self._stirred.update(self.commons.watchers(item.scope, fact))
            case Opened():
                self._reopen()

    def _begin(self, tick: int, second: bool) -> list[Agent]:
        self.crowd.begin(tick, second)
        agents, self._surroundings.events_due = self.agents, self.crowd.events_due
        overdue: dict[int, None] = {}
        if second:
            due = {item.instance for item in self.inputs if type(item) is Told and type(item.news) is Arrival}
            self._stirred -= due
        else:
            due, overdue, self._stirred, self._overdue = self._stirred, self._overdue, set(), {}
            due.update(at for at in self._alarms.pop(tick, ()) if at in agents and agents[at].alarm == tick)
        return [agents[instance] for instance in overdue | dict.fromkeys(sorted(due)) if instance in agents]

    def _split(self, agents: list[Agent]) -> list[list[Agent]]:
        """Those who may take capacity or a claim go last, and one at a time."""
        if self._free is None and not self._has_claims:
            return [agents]
        together, rivals = [], []
        for agent in agents:
            if self._free is not None or (agent.machine.claims and _may_claim(agent)):
                rivals.append([agent])
            else:
                together.append(agent)
        return [together, *rivals] if together else rivals

    def _publish(self) -> None:
        """Claims are made known after all the rounds, so that one more NPC awake, as after a load, changes nothing."""
        sharing, self._sharing = sorted(self._sharing, key=lambda agent: agent.mind.instance), []
        for agent in sharing:
            self.commons.watch(agent.mind, agent.machine.shared, agent.watched)
        for agent in sharing:
            self._stirred |= self.commons.update_claims(agent.mind)

    def _reopen(self) -> None:
        settings, minds = self.crowd.settings, self.crowd.minds
        self._surroundings.settings = settings
        self._free = _spare(limits_of(settings), minds.values()) if settings.limits_capacity else None
        self.agents.clear()
        for instance, mind in minds.items():
            if mind.leaving is not None:
                self.attach(instance, self._no_machine)


def _spare(free: Usage, minds: Iterable[Mind]) -> Usage:
    for mind in minds:
        free = free.plus(usage_of(mind), -1)
    return free


def _may_claim(agent: Agent) -> bool:
    mind = agent.mind
    return (
        agent.machine.claims_directly
        or any(type(news) is Arrival for news in mind.inbox)
        or any(active.phase is WAITING for active in mind.active.values())
    )
