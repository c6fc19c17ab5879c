"""The stored state of a whole runtime, and how a committed batch moves it on."""

from collections.abc import Iterable

from msgspec import Struct

from retinue.agents.inputs import Input, Observed, Opened, Registered, Removed, Spawned, Told
from retinue.agents.mind import Mind
from retinue.agents.records import Record
from retinue.agents.records.acting import Cancelled, Issued
from retinue.agents.records.planning import Adopted
from retinue.agents.settings import Settings
from retinue.model.commands import Command
from retinue.model.values import Value


class Batch(Struct, frozen=True, array_like=True, gc=False):
    """What one storage transaction commits. A tick has a second only for plans that are answered within it."""

    tick: int
    second: bool
    position: int
    """That of the last record before this batch."""
    inputs: list[Input]
    records: list[Record]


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
    statics: dict[str, Value] = {}
    outbox: list[Command] = []
    """This tick's commands, kept so that a resumed tick gives them again in the same order."""

    def apply(self, batch: Batch) -> None:
        """Recovery. A live runtime makes the same four calls, with its rounds writing the records."""
        for item in batch.inputs:
            self.take(item)
        self.begin(batch.tick, batch.second)
        for record in batch.records:
            record.apply(self.minds[record.instance], batch.tick)
        self.post(batch.records)

    def take(self, item: Input) -> None:
        match item:
            case Observed():
                self.minds[item.instance].facts.update(item.changes)
            case Told():
                self.minds[item.instance].inbox.append(item.news)
            case Spawned():
                mind = self.minds.setdefault(item.instance, Mind(item.npc, item.instance, self.tick, {}))
                mind.facts, mind.dormant = dict(item.facts), False
                self.spawned = max(self.spawned, item.instance)
            case Removed():
                mind = self.minds[item.instance]
                mind.leaving, mind.dormant = self.tick + 1, False
            case Registered():
                self.statics[item.handle] = item.data
            case Opened():
                self.settings = item.settings
                for mind in self.minds.values():
                    mind.dormant = mind.leaving is None

    def begin(self, tick: int, second: bool) -> None:
        self.tick, self.second, self.delivered = tick, second, False
        if not second:
            self.outbox = []

    def post(self, records: Iterable[Record]) -> None:
        """What records do beyond their own minds."""
        for record in records:
            self.position += 1
            for entry in record.entries:
                if type(entry) is Issued or type(entry) is Cancelled:
                    cancel = type(entry) is Cancelled
                    self.outbox.append(Command(entry.command, record.npc, entry.name, entry.args, cancel))
                elif type(entry) is Adopted:
                    self.plans += 1
            if self.minds[record.instance].gone:
                del self.minds[record.instance]
