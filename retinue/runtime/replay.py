"""Deciding a journal's rounds again from its recorded inputs, and finding the first that comes out differently."""

from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from os import PathLike
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from retinue.deciding.play import run_in_place
from retinue.deciding.round import Round
from retinue.deciding.scheduler import Scheduler
from retinue.journal.codec import FORMAT
from retinue.journal.migrate import close_old_formats
from retinue.journal.reader import Reader
from retinue.machines.machine import Chart, Machine, chart_of
from retinue.machines.nodes import Node
from retinue.model.commands import NpcId
from retinue.model.errors import UsageError
from retinue.model.values import Value
from retinue.state.crowd import Batch, Crowd
from retinue.state.entries import AnyEntry, Record
from retinue.state.entries.base import Entry
from retinue.state.entries.modes import Asked, Faulted
from retinue.state.entries.plans import Queried
from retinue.state.entries.trees import Ticked
from retinue.state.inputs import Reloaded, Spawned
from retinue.state.mind import Mind, ModeInstance

Machines: TypeAlias = Machine | Mapping[str, Machine] | Callable[[str], Machine]


class Difference(NamedTuple):
    """The first entry that came out otherwise than it was recorded."""

    tick: int
    npc: NpcId
    round: int
    recorded: Entry | None
    replayed: Entry | None
    by_older_release: bool = False
    """Whether an older release wrote that entry. A replay goes by the present rules, which may be the cause."""

    def __str__(self) -> str:
        show = repr if str(self.recorded) == str(self.replayed) else str
        recorded, replayed = ("nothing" if entry is None else f"`{show(entry)}`" for entry in self[3:5])
        said = f"tick {self.tick}, {self.npc}, round {self.round}: the journal has {recorded}; now it is {replayed}"
        return said + ". An older release of Retinue wrote it, by rules that may have changed" * self.by_older_release


class Replayed(NamedTuple):
    """How far a replay got. `difference` is None if every decision came out the same.

    reloads: the ticks from which the game ran new code, up to the journal's end.
    """

    first_tick: int
    last_tick: int
    decisions: int
    difference: Difference | None
    reloads: tuple[int, ...] = ()


def replay(file: str | PathLike[str], machines: Machines, *reloaded: Machines) -> Replayed:
    """Make a journal's decisions again, and find the first that differs. No planner, world or `Tree` is called.

    machines: one machine for all the NPCs, or a dict or a function from ids to machines.
    reloaded: the same for each reload in turn. The last one given serves for any after it.
    """
    with Reader.open(file) as reader:
        if (start := reader.checkpoint(latest=False)) is None:
            return Replayed(0, 0, 0, None)
        crowd, serial = start
        first_tick, first_position = crowd.tick + 1, crowd.position
        replayer = _Replayer([machines, *reloaded], crowd)
        scheduler = Scheduler(crowd, replayer.answer, replayer)
        for mind in crowd.minds.values():
            if serial and not mind.dormant:
                scheduler.attach(mind.instance, replayer.chart_for(mind.npc))
        reloads, stop, last_format = list[int](), None, FORMAT
        for batch, written_in in reader.batches_with_formats(serial):
            if last_format < FORMAT == written_in:
                close_old_formats(crowd)
            last_format = written_in
            reloads += [batch.tick for item in batch.inputs if type(item) is Reloaded]
            if stop is None and (difference := replayer.play(scheduler, batch, written_in < FORMAT)):
                stop = batch.tick, batch.position - first_position, difference
        last_tick, decisions, found = stop or (crowd.tick, crowd.position - first_position, None)
        return Replayed(first_tick, last_tick, decisions, found, tuple(reloads))


def chart_for(source: Machines, npc: NpcId) -> Chart:
    machine = source.get(npc) if isinstance(source, Mapping) else source(npc) if callable(source) else source
    if not isinstance(machine, Machine):
        raise UsageError(f"the game gives {machine!r} for {npc!r}, not a Machine")
    return chart_of(machine)


class _Replayer:
    def __init__(self, versions: list[Machines], crowd: Crowd) -> None:
        self._versions, self._crowd = versions, crowd
        self._answers: dict[int, Iterator[Asked]] = {}
        self._entries: dict[int, tuple[AnyEntry, ...]] = {}

    def chart_for(self, npc: NpcId) -> Chart:
        return chart_for(self._versions[min(self._crowd.reloads, len(self._versions) - 1)], npc)

    def answer(self, mind: Mind, question: str, args: tuple[Value, ...]) -> Value:
        asked = next(self._answers[mind.instance])
        if asked.failed or (asked.question, asked.args) != (question, args):
            raise LookupError("the journal has no answer to this")
        return asked.answer

    def tick(self, round: Round, node: Node, active: ModeInstance) -> Ticked | None:
        """What came of the mode's own tree, if the recorded round has that at this point."""
        for entry in self._entries.get(round.mind.instance, ())[len(round.entries) :][:1]:
            if type(entry) is Ticked and entry.mode == node.path:
                return entry
        return None

    def stop(self, instance: int, path: str | None = None) -> None:
        """A replay builds no trees."""

    def play(self, scheduler: Scheduler, batch: Batch, is_old: bool) -> Difference | None:
        self._answers = {at: _questions(record) for at, record in _by_instance(batch).items()}
        self._entries = {record.instance: record.entries for record in batch.records}
        for item in batch.inputs:
            scheduler.feed(item)
            if isinstance(item, Spawned):
                scheduler.attach(item.instance, self.chart_for(item.npc))
        run_in_place(scheduler.decide_as_recorded(batch))
        return _first_difference(batch, scheduler.finish()[0], is_old)


def _by_instance(batch: Batch) -> dict[int, Record]:
    """A member of a team can have several rounds in a batch, which are taken as one."""
    records: dict[int, Record] = {}
    for record in batch.records:
        first = records.get(record.instance)
        records[record.instance] = replace(first, entries=first.entries + record.entries) if first else record
    return records


def _questions(record: Record) -> Iterator[Asked]:
    return (entry for entry in record.entries if isinstance(entry, Asked))


def _first_difference(recorded: Batch, replayed: Batch, is_old: bool) -> Difference | None:
    if recorded.records == replayed.records:
        return None
    before, now = _by_instance(recorded), _by_instance(replayed)
    for instance in sorted(before | now):
        record = before.get(instance) or now[instance]
        sides = (side[instance].spelt_out() if instance in side else [] for side in (before, now))
        for old, new in zip_longest(*sides):
            if _essence(old, is_old) != _essence(new, is_old):
                return Difference(recorded.tick, record.npc, record.round, old, new, is_old)
    return None


def _essence(entry: Entry | None, is_old: bool) -> Entry | None:
    """An error's text holds paths and addresses, which are no part of the decision. Old releases numbered none."""
    if is_old and isinstance(entry, Queried):
        return replace(entry, decision=0)
    return replace(entry, error="", traceback="") if isinstance(entry, Faulted) else entry
