"""How an NPC decides. Read this first.

An NPC sleeps until a fact that it watches changes, an alarm rings, or it has *news*: a receipt, an event, a planner's
answer or a directive. It then plays one *round*, which reads its mind and writes *entries*.

An entry is the only way in which a round changes a mind. It is applied as it is written, by the code that also recovers
a journal. The round's entries are its *record*, and no query or command leaves until that is committed.

A round goes in this order, which `play.py` spells out:

1. Receipts close their commands, and the game's directives are obeyed (`orders.py`).
2. Failure budgets are reviewed against the facts (`failures.py`), and so are plans for modes that had none
   (`eligibility.py`).
3. Running plans take in their effects, and goals are checked (`steps.py`). Nothing new starts yet.
4. Events and timers fire transitions (`transitions.py`), then conditions and scores select the modes (`modes.py`).
   Claims that are no longer needed are let go (`claims.py`).
5. The active modes ask for plans and judge candidates (`plans.py`), question running plans whose grounds have changed
   (`reconsidering.py`), and give commands (`steps.py`).

Parts 2 to 5 are a *pass*. Passes repeat until one changes nothing that it had relied on. So a round leaves the NPC at
rest: woken again with no news, it would write nothing. That is what lets it sleep on what the round read
(`waking.py`), and what lets recovery wake everyone without changing the story.

What several NPCs must decide together is left to `marshal.py`, which looks at the teams after a batch's rounds.

Each active mode with work to do is in one *phase*. It starts in READY, can exit from any, and otherwise moves only as
the table below allows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any, Protocol

from msgspec.structs import astuple

from retinue.deciding.guards import GuardedView
from retinue.deciding.shared import UNLIMITED, SharedFacts, Usage
from retinue.deciding.waking import HARMLESS, HARMLESS_WHEN, OF_CLAIMS, OF_ENDINGS, OF_WORK, ROUTINE, Sleeper, Watch
from retinue.machines.nodes import Node
from retinue.machines.outline import Outline
from retinue.model.actions import open_rules
from retinue.model.commands import Event, Outcome, stream_name
from retinue.model.effects import Effect, after, in_range
from retinue.model.errors import RetinueError, UsageError
from retinue.model.steps import Step
from retinue.model.text import traceback_of
from retinue.model.values import Keyed, Value, freeze, freeze_name
from retinue.model.view import View
from retinue.planners.results import Candidate
from retinue.state.crowd import Batch, Crowd
from retinue.state.entries import AnyEntry, Record
from retinue.state.entries.base import Entry
from retinue.state.entries.claims import Blocked
from retinue.state.entries.modes import Asked, Exited, Faulted, Wrote
from retinue.state.entries.plans import Adopted, Discarded, Dropped, Failed, Queried, Replaced, Satisfied, Waiting
from retinue.state.entries.steps import Cancelled, Closed, Finished, Issued, Spared, Withdrawn, command_id, run_of
from retinue.state.entries.teams import IssuedInRole, Unread
from retinue.state.entries.trees import Ticked
from retinue.state.mind import (
    BLOCKED,
    EXECUTING,
    PLANNING,
    READY,
    SATISFIED,
    WAITING,
    Arrival,
    Directive,
    Gone,
    Mind,
    ModeInstance,
    News,
    Phase,
    Signal,
)
from retinue.state.reservations import Reservations
from retinue.state.settings import Settings
from retinue.state.store import Store
from retinue.state.teams import ACTING
from retinue.trees.plan_tree import Forest, PlanTree
from retinue.trees.progress import Expected

Oracle = Callable[[Mind, str, tuple[Value, ...]], Value]
"""Answers a hook's question to the world."""


class TreeHost(Protocol):
    """Keeps users' own behaviour trees. A replay has the journal in its place."""

    def tick(self, round: "Round", node: Node, active: ModeInstance) -> Ticked | None:
        """Tick the mode's tree if that is due. None if nothing has come of it."""

    def stop(self, instance: int, path: str | None = None) -> None:
        """That of one mode, or all the NPC's."""


@dataclass(slots=True)
class Environment:
    settings: Settings
    seed: int
    statics: Mapping[str, Value]
    shared: SharedFacts
    store: Store
    reservations: Reservations
    oracle: Oracle
    outlines: Mapping[str, Outline]
    own_trees: TreeHost
    has_teams: bool = False
    forest: Forest = field(default_factory=Forest)
    events_due: int = 0
    turn_based: bool = False
    retargets_left: float = 0
    """How many more plans this batch may give other targets."""
    still_running: dict[tuple[Node, int], Step] = field(default_factory=dict)
    """By id, the stored steps that this batch has found to fit their modes. A crowd shares most of its steps."""


@dataclass(eq=False, slots=True)
class Actor(Sleeper):
    """Everything but `mind` can be worked out again from it, so nothing else is stored."""

    environment: Environment = field(kw_only=True)
    unchecked: bool = True
    """Until its first round, the mind may be from before a patch to the machine."""
    trees: dict[str, PlanTree] = field(default_factory=dict)
    """By mode, for the plans that are running."""
    error: Exception | None = None
    stood: dict[str, Value] = field(default_factory=dict)
    """By mode: where it was when that mode's offers last lost. This tells whether it is walking."""
    board: Any = None
    """The blackboard of its own behaviour trees, which is the `TreeHost`'s to make."""

    def stream(self, name: str) -> Random:
        """One of the NPC's own, from its start."""
        mind = self.mind
        return Random(f"{stream_name(mind.seed_in(self.environment.seed), mind.npc, mind.born)}/{name}")


_JUDGED: dict[type[Entry], Phase] = {Adopted: EXECUTING, Waiting: WAITING, Satisfied: SATISFIED, Discarded: READY}
"""What can come of a candidate: it runs, it waits for capacity, the goal holds already, or it is stale."""

PHASES: dict[Phase, dict[type[Entry], Phase]] = {
    # A mode with `do=` has its steps at hand, so it judges them at once, and it alone can be blocked by a claim.
    READY: {Queried: PLANNING, **_JUDGED, Blocked: BLOCKED, Failed: READY},
    PLANNING: {**_JUDGED, Dropped: READY, Failed: READY},
    WAITING: {**_JUDGED, Blocked: BLOCKED, Dropped: READY, Failed: READY},
    BLOCKED: {Dropped: READY, Failed: READY},
    # A plan that is questioned runs on while the planner thinks.
    EXECUTING: {
        Queried: EXECUTING,
        Discarded: EXECUTING,
        Replaced: EXECUTING,
        Satisfied: SATISFIED,
        Dropped: READY,
        Failed: READY,
    },
    SATISFIED: {Dropped: READY, Failed: READY},
}
_RUNS_ON = (Queried, Discarded)
"""Any other event in that table ends a plan that is running."""


class IllegalPhaseChange(RetinueError):
    """A mistake in Retinue, or a damaged journal."""


def move_phase(mind: Mind, entry: Any) -> None:
    if (active := mind.active.get(entry.mode)) is None or type(entry) is Exited:  # a mode can fail to be entered
        return
    if (phase := PHASES[active.phase].get(type(entry))) is None:
        raise IllegalPhaseChange(f"{mind.npc}: {entry.mode} is {active.phase.name}, where `{entry.kind}` cannot happen")
    active.phase = phase


def apply_batch(crowd: Crowd, batch: Batch) -> None:
    """Recovery. A live tick takes the same steps, with its rounds writing the records."""
    for item in batch.inputs:
        crowd.take(item)
    crowd.begin(batch.tick, batch.second, batch.only)
    apply_records(crowd, batch.records)


def apply_records(crowd: Crowd, records: list[Record]) -> None:
    reservations = crowd.reservations
    for record in records:
        mind = crowd.minds[record.instance]
        mind.round = record.round
        if mind.inbox and Unread() not in record.entries[-1:]:
            mind.inbox.clear()
        for entry in record.entries:
            if entry.moves_phase:
                move_phase(mind, entry)
            entry.apply(mind, crowd.tick)
        reservations.follow(mind)
    crowd.post(records)


class Round(Watch):
    """One decision of one NPC: the pen with which the parts above write its record."""

    actor: Actor
    settings: Settings = Settings()
    turn_based: bool = False
    room: Usage = UNLIMITED
    news: tuple[News, ...] = ()
    """All that was waiting. It is spent only if the round writes something."""
    entries: list[AnyEntry] = []
    arrivals: tuple[Arrival, ...] = ()
    directions: Sequence[Directive | Signal] = ()
    """The game's directives, if there are any, with the events that came between them.

    These start as tuples, since each list that a round makes brings the next collection nearer.
    """
    is_closing: bool = False
    """Whether it may have to wait for the game to close a command."""
    sees_grants: bool = False
    """Whether it sees the claims of this tick's earlier rounds, as one that is taking claims must."""
    gone: tuple[Gone, ...] = ()
    plannable: tuple[str, ...] = ()
    """The modes, not active, for which `arrivals` hold a good plan."""
    unheard: Sequence[tuple[Signal, list[Node]]] = ()
    """The events among its news that a mode yet to be entered may still take, each with the modes that have."""
    heard_by: int = 0
    """The last mode instance that has had its chance of them."""
    events_raised: int = 0
    events_sent: int = 0
    recipients: set[str] | None = None
    surveys: dict[Node, tuple[Any, Any]] | None = None
    """Each mode's last survey of its table, after what that rests on."""
    _random: Random | None = None
    _stream: str = ""
    _shared: dict[str, Value] | None = None
    _shared_with: object = None
    """The holdings with which it saw those. Nothing else that a round does changes them."""

    def emit(self, entry: AnyEntry) -> None:
        self.entries.append(entry)
        if type(entry) in ROUTINE:
            entry.apply(self.mind, self.tick)
            return
        mind, kind = self.mind, type(entry)
        unsettles = kind not in HARMLESS and not (kind in HARMLESS_WHEN and HARMLESS_WHEN[kind](self, entry))
        if unsettles and self.actor.selection is not None and not self._keeps_selection(kind):
            self.actor.selection = None
        if entry.moves_phase:
            if kind is not Exited:
                move_phase(mind, entry)
            if (trees := self.actor.trees) and entry.mode in trees and kind not in _RUNS_ON:  # type: ignore[union-attr]
                trees.pop(entry.mode).interrupt(mind.active[entry.mode].index)  # type: ignore[union-attr]
        entry.apply(mind, self.tick)
        if unsettles:
            self.unsettled = True
            if self.chart.shared or mind.drifts:
                self.refresh_facts()

    def _keeps_selection(self, kind: type) -> bool:
        """Work bears on the choice of modes only through scores, roles, orders, setbacks and capacity."""
        if kind in OF_CLAIMS:
            return True
        mind, chart = self.mind, self.chart
        if kind in OF_WORK:
            is_about_work = not (chart.counts_decisions or chart.joining)
        else:
            is_about_work = kind in OF_ENDINGS and not chart.minds_endings
        return is_about_work and mind.order is None and not (mind.failures or mind.planless) and self.room is UNLIMITED

    def refresh_facts(self, anew: bool = False) -> None:
        """Lay the shared facts, and the places that are taken for this NPC, beside its own as they are now."""
        mind, chart, shared = self.mind, self.chart, self.actor.environment.shared
        if self._shared is None or anew or (chart.shared_facts and self._shared_with is not mind.holdings):
            self._shared = shared.view(mind, chart.shared, self.sees_grants) if chart.shared else {}
            self._shared_with = mind.holdings
        self.facts.untracked = mind.facts_at(self.tick) | self._shared

    def snapshot(self) -> dict[str, Value]:
        """What a query's record holds. The order of taken places must not depend on when they were taken."""
        snapshot = self.mind.facts_at(self.tick).copy()
        for declaration in self.chart.shared:
            if declaration.places:
                taken = self.facts.untracked[declaration.name]
                snapshot[declaration.name] = Keyed(dict.fromkeys(sorted(taken, key=repr), True))
        return snapshot

    def has_done_its_work(self, node: Node) -> bool:
        return bool(work := self.work_inside(node)) and all(work)

    def work_inside(self, node: Node) -> list[bool]:
        """For each active mode with work, in this one or below it: whether that work is done.

        A parallel mode that counts its regions answers for all of them.
        """
        if (active := self.mind.active.get(node.path)) is None:
            return []
        if node.mode.works:
            return [active.phase is SATISFIED]
        if node.mode.quorum:
            return [active.has_quorum]
        return [is_done for child in node.children for is_done in self.work_inside(child)]

    def was_sent_into(self, node: Node) -> bool:
        """Whether an order or a transition keeps it in that mode, so that it would not come back by its own choice."""
        active, order = self.mind.active, self.mind.order
        entered = [step for step in node.lineage if step.path in active]
        return any(step.path == order or step.mode.manual or active[step.path].overruled for step in entered)

    def issue(self, step: Step, mode: str, expected: Expected | None = None) -> str:
        mind = self.mind
        sequence = mind.last_command[1] + 1 if mind.last_command[0] == mind.round else 0
        command = command_id(mind.instance, mind.round, sequence)
        issued = Issued(mode, command, sequence, step.name, step.args, expected)
        self.emit(self._in_role(issued) if mind.seats else issued)
        return command

    def finish(self, mode: str, index: int, command: str) -> None:
        """The step has had its effect. Straight after a plain receipt, one entry takes the place of both."""
        last, avoided = self.entries[-1] if self.entries else None, self.mind.avoided
        if type(last) is Closed and last.command == command and not last.reason:
            self.entries[-1] = entry = Finished(mode, index, command, last.name)
            entry.apply(self.mind, self.tick)
        else:
            self.emit(Finished(mode, index))
        if avoided and avoided != self.mind.avoided:  # a score may count that thing again
            self.unsettled, self.actor.selection = True, None

    def _in_role(self, issued: Issued) -> Issued:
        """The steps by which a member gets ready are its own."""
        seat = (self.mind.seats or {}).get(issued.mode.rpartition("/")[0])
        if seat is None or seat.stage is not ACTING:
            return issued
        return IssuedInRole(*astuple(issued), seat.offer.team, seat.role)  # type: ignore[call-arg]

    def cancel(self, command: str, at_once: bool = False) -> None:
        """An uninterruptible step is spared until its time limit, unless `at_once`."""
        if (given := self.mind.commands.get(command)) is None or given.cancelled is not None:
            return
        self.is_closing = True
        until = (
            0 if at_once or not self.chart.spares_steps else given.spared_until or self.uninterruptible_until(command)
        )
        if until <= self.tick and given.issued == self.tick and run_of(self.mind, command) is not None:
            self.emit(Withdrawn(command, given.name, Outcome.CANCELLED, ""))
        elif until <= self.tick:
            self.emit(Cancelled(command, given.name, given.args))
        elif given.spared_until is None:
            self.emit(Spared(command, given.name, until))

    def cancel_step(self, active: ModeInstance, at_once: bool = False) -> None:
        if active.run is not None:
            self.cancel(active.run.command, at_once)
        elif active.tree_run is not None:
            for errand in active.tree_run.errands.values():
                self.cancel(errand.command)
            [path] = [path for path, other in self.mind.active.items() if other is active]
            self.actor.environment.own_trees.stop(self.mind.instance, path)

    def uninterruptible_until(self, command: str) -> int:
        """0 for any other command."""
        given = self.mind.commands.get(command)
        action = given and (node := self.chart.nodes.get(given.mode)) and node.mode.actions.get(given.name)
        if given and action and action.uninterruptible and (run := run_of(self.mind, command)) is not None:
            return run.began + (open_rules(action, given.args).time_limit or 0)
        return 0

    def commands_in_the_way(self, node: Node) -> list[str]:
        """A replacement waits until the game has closed what is no longer wanted, unless that is another region's."""
        nodes, in_the_way = self.chart.nodes, []
        for command, given in self.mind.commands.items():
            if given.cancelled is not None and self.settings.wait_for_cancels is False:
                continue
            if given.is_unwanted and not (
                self.chart.has_regions and given.mode in nodes and nodes[given.mode].runs_beside(node)
            ):
                in_the_way.append(command)
        return in_the_way

    def awaits_a_plan(self, node: Node) -> bool:
        """In turns the answer comes within the tick, and a command that is given before it might only be cancelled."""
        outside = [context for path, context in self.mind.planless.items() if path not in self.plannable]
        return any(context.query is not None for context in (self.mind.active[node.path], *outside))

    def arrival_for(self, context: ModeInstance) -> Arrival | None:
        query = context.query.id if context.query else None
        for arrival in self.arrivals:
            if arrival.query == query:
                return arrival
        return None

    def consume(self, arrival: Arrival) -> Candidate:
        arrivals = self.arrivals
        self.arrivals = () if len(arrivals) == 1 else tuple([other for other in arrivals if other is not arrival])
        return arrival.candidate

    def write(self, effects: Iterable[Effect]) -> None:
        """In order, each seeing those before it; and all or none."""
        for entry in self.entries_for(effects):
            self.emit(entry)

    def entries_for(self, effects: Iterable[Effect]) -> list[Wrote]:
        facts: View = self.facts
        entries = []
        for effect in effects:
            declaration = self.chart.facts[effect.fact]
            if not declaration.owned:
                raise UsageError(f"the game senses {effect.fact!r}; to write it, declare it with owned=True")
            if (change := in_range(effect, declaration).on(facts)) is not None:
                entries.append(Wrote(change.ref, declaration.accept(change.result(facts), change.ref)))
                facts = after([change], facts)
        return entries

    def announce(self, node: Node, event: str, data: Value = None) -> None:
        """Raise one of a mode's own events, if it or a mode around it listens."""
        listener: Node | None = node
        while listener is not None and event not in listener.on_event:
            listener = listener.parent
        if listener is not None and node.role is None:
            self.signals.append(Signal(Event(event, data), node.path))

    def fault(self, mode: str, where: str, error: Exception) -> None:
        self.actor.error = self.actor.error or error
        self.emit(Faulted(mode, where, repr(error), traceback_of(error)))

    @property
    def random(self) -> Random:
        """Seeded by the NPC and its round number, which is all the state that the stream needs."""
        if self._random is None:
            self._random = self.actor.stream(self._stream or str(self.mind.round))
        return self._random

    def decision_of(self, path: str) -> int:
        """The number of the one that the mode is making, or is carrying out."""
        active = self.mind.active.get(path)
        return self.mind.decisions.get(path, 0) - (active is not None and active.phase is EXECUTING)

    @contextmanager
    def drawing_for(self, path: str) -> Iterator[None]:
        """A mode's own hook must not change its mind by chance when it runs again."""
        own, self._random, self._stream = self._random, None, f"{path}/{self.decision_of(path)}"
        try:
            yield
        finally:
            self._random, self._stream = own, ""

    def ask_world(self, question: str, args: tuple[object, ...]) -> Value:
        if not isinstance(question, str):
            raise UsageError(f"ask() takes the name of one of the world's methods, not {question!r}")
        question, frozen = freeze_name(question), freeze(args)
        try:
            answer = freeze(self.actor.environment.oracle(self.mind, question, frozen))
        except Exception as error:
            self.emit(Asked(question, frozen, None, failed=True))
            raise UsageError(f"the world could not answer {question!r}") from error
        self.emit(Asked(question, frozen, answer))
        return answer


def begin_rounds(actors: Iterable[Actor], tick: int, environment: Environment, room: Usage) -> list[Round]:
    settings, statics, turn_based, rounds = environment.settings, environment.statics, environment.turn_based, []
    for actor in actors:
        mind, chart = actor.mind, actor.chart
        facts = GuardedView(mind.facts, statics, None, chart.kinds)
        facts.contested, facts.guards = chart.contested, {}
        news = tuple(mind.inbox)
        round = Round(actor, mind, chart, tick, facts, [], None, False, settings, turn_based, room, news, [])
        mind.inbox.clear()  # a new list would outlive the tick, which brings the next full collection nearer
        mind.round += 1
        if chart.shared or mind.drifts:
            round.refresh_facts()
        rounds.append(round)
    return rounds


def records_of(rounds: Iterable[Round]) -> list[Record]:
    """A round that has written nothing has not happened."""
    records = []
    for round in rounds:
        mind = round.mind
        if round.entries:
            records.append(Record(mind.npc, mind.instance, mind.round, tuple(round.entries)))
        else:
            mind.round -= 1
            mind.inbox += round.news
    return records
