"""Who decides in a tick, and in what order. The live runtime and a replay both go through here."""

from collections.abc import Iterable

from retinue.agents.agent import Agent, Oracle, Surroundings
from retinue.agents.capacity import UNLIMITED, Usage, limits_of, usage_of
from retinue.agents.crowd import Batch, Crowd
from retinue.agents.decision import decide
from retinue.agents.inputs import Input, Observed, Opened, Registered, Removed, Told
from retinue.agents.machine import Machine
from retinue.agents.mind import Arrival, Mind
from retinue.agents.records import Record


class Stage:
    def __init__(self, crowd: Crowd, oracle: Oracle) -> None:
        self.crowd = crowd
        self.agents: dict[int, Agent] = {}
        self._surroundings = Surroundings(crowd.settings, crowd.seed, crowd.statics, oracle)
        self._inputs: list[Input] = []
        self._records: list[Record] = []
        self._stirred: set[int] = set()
        self._alarms: dict[int, list[int]] = {}
        self._no_machine = Machine()
        self._free: Usage | None = None
        self._reopen()

    def attach(self, instance: int, machine: Machine) -> Agent:
        mind = self.crowd.minds[instance]
        agent = self.agents[instance] = Agent(mind, machine)
        self._stirred.add(instance)
        return agent

    def feed(self, item: Input) -> None:
        """An input takes effect at once, and is committed with the next batch."""
        self._inputs.append(item)
        self.crowd.take(item)
        if type(item) is Observed:
            agent = self.agents.get(item.instance)
            if agent is not None and not item.changes.keys().isdisjoint(agent.watched):
                self._stirred.add(item.instance)
        elif isinstance(item, Opened):
            self._reopen()
        elif isinstance(item, Removed) and item.instance not in self.agents:
            self.attach(item.instance, self._no_machine)
        elif not isinstance(item, Registered):
            self._stirred.add(item.instance)

    def begin(self, tick: int, second: bool) -> list[Agent]:
        """The agents that have news, in the order in which their records commit."""
        self.crowd.begin(tick, second)
        agents = self.agents
        if second:
            due = {item.instance for item in self._inputs if type(item) is Told and type(item.news) is Arrival}
            self._stirred -= due
        else:
            due, self._stirred = self._stirred, set()
            due.update(at for at in self._alarms.pop(tick, ()) if at in agents and agents[at].alarm == tick)
        return [agents[instance] for instance in sorted(due) if instance in agents]

    @property
    def contended(self) -> bool:
        """Whether one round can affect the next, so that they must run in the order given."""
        return self._free is not None

    def decide(self, agent: Agent) -> None:
        mind, alarm = agent.mind, agent.alarm
        room = UNLIMITED if self._free is None else self._free.plus(usage_of(mind))
        record = decide(agent, self.crowd.tick, room, self._surroundings)
        if record is not None:
            self._records.append(record)
        if self._free is not None:
            self._free = room.plus(usage_of(mind), -1)
        if agent.alarm is not None and agent.alarm != alarm:
            self._alarms.setdefault(agent.alarm, []).append(mind.instance)

    def finish(self) -> Batch:
        crowd = self.crowd
        records = sorted(self._records, key=lambda record: record.instance)
        batch = Batch(crowd.tick, crowd.second, crowd.position, self._inputs, records)
        self._inputs, self._records = [], []
        crowd.post(records)
        for record in records:
            if record.instance not in crowd.minds:
                del self.agents[record.instance]
        return batch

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
