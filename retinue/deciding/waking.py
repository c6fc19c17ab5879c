"""What an NPC watches, its alarms, and what must be considered again. Nothing else decides any of that.

It all follows from what a round reads and writes, so a new feature has no flag to remember:

- A fact that a round reads through `round.facts` wakes the NPC when it changes. So does a thing's field, or the answer
  to a search of a table.
- A fact that it reads only through a condition or a score wakes the NPC when the outcome changes (`guards.py`).
- A tick that it asks about, with `round.has_reached`, wakes the NPC when it comes.
- An entry that it writes has the round consider everything again, unless its kind is listed here as routine.
- Any other input wakes the NPC that it names.

Selecting modes is the costly part of a round. Its reads are noted apart, and it is skipped while they stand.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from retinue.deciding.bands import Band
from retinue.deciding.guards import GuardedView, Guards, Leeway
from retinue.deciding.table_watchers import NO_INTEREST, Interest, TableWatchers, answer_of
from retinue.machines.machine import Chart
from retinue.model.refs import Part, fact_of, value_at
from retinue.model.tables.table import Table
from retinue.model.tables.table_view import TableView
from retinue.model.values import Keyed, Value
from retinue.state.entries import claims, modes, orders, plans, steps, teams, trees
from retinue.state.inputs import Input, Shared
from retinue.state.mind import Mind, Signal
from retinue.state.store import Address, Olds, Store, scope_of

ROUTINE = frozenset(
    {modes.Heard, modes.Fired, modes.Asked, modes.Overruled, modes.Faulted, orders.Sent, claims.Retargeted}
    | {modes.Kept, trees.Ticked, trees.Entrusted}
    | {modes.Arrived, plans.Absorbed, plans.Refilled, plans.Reconsidered, plans.Upheld}
    | {plans.Scheduled, steps.Issued, steps.Repeated, steps.Finished, steps.Shown}
    | {steps.Cancelled, steps.Spared, steps.Closed, steps.Withdrawn, steps.Unreported}
    | {teams.Willing, teams.Invited, teams.Priced, teams.Readied, teams.IssuedInRole, teams.Unread}
)
"""These move no phase, and change nothing on which a part of the round that has already run could have relied."""
OF_CLAIMS = frozenset({claims.Claimed, claims.Released, claims.Unleased, claims.Queued, modes.Drew})
OF_WORK = frozenset({plans.Adopted, plans.Replaced, plans.Discarded, claims.Blocked})
OF_ENDINGS = frozenset({plans.Satisfied, plans.Dropped})
"""After these three sorts the round considers everything again, but its selection of modes may still stand."""
_BY_VALUE, _BY_GUARDS = "value", "guards"


class Selection(Struct, gc=False):
    """The active modes stand as they are while these facts keep these values, and until this tick."""

    facts: dict[str, Value]
    guards: Guards
    """The waker drops the selection when one breaks."""
    until: int | None = None
    rows: dict[Part, Value] | None = None
    """What it read from tables."""
    is_fixed: bool = False
    """Whether it rests on none of these, so that only the NPC's own entries and news can end it."""


@dataclass(eq=False, slots=True)
class Sleeper:
    """An NPC between two rounds."""

    mind: Mind
    chart: Chart
    watched: dict[Any, Any] = field(default_factory=dict)
    """The names of the facts that it relies on. Unlike a set, such a dict is nothing to the collector."""
    guards: Guards | None = None
    leeway: Leeway | None = None
    """It is made when first needed, since a busy NPC is woken before that."""
    next_look: int | None = None
    """The first tick in which a fact with a rate may be outside its band."""
    watched_shared: frozenset[tuple[str, object]] = frozenset()
    watched_rows: Mapping[str, Interest] = Keyed()
    selection: Selection | None = None
    alarm: int | None = None
    rings: int | None = None
    """The tick under which it is listed, no later than its alarm. Most alarms are put off long before they ring."""


class Watch(Struct, gc=False):
    """The base of a round: the record of its reads and writes."""

    actor: Sleeper
    mind: Mind
    chart: Chart
    tick: int
    facts: GuardedView
    signals: list[Signal] = []
    """The events that it has yet to hear."""
    alarm: int | None = None
    unsettled: bool = False
    """Whether this pass has changed something that it had already relied on."""

    def has_reached(self, tick: int) -> bool:
        """Whether that tick has come. If not, the NPC wakes when it does."""
        if self.tick >= tick:
            return True
        if self.alarm is None or tick < self.alarm:
            self.alarm = tick
        return False

    def wake_at(self, tick: int) -> None:
        """In the next tick, if that one has come already."""
        self.has_reached(max(tick, self.tick + 1))

    def has_selection_moved(self, selection: Selection) -> bool:
        if selection.until is not None and self.tick >= selection.until:
            return True
        values = self.facts.untracked
        for name, value in selection.facts.items():
            if values[name] is not value:
                return True
        return selection.rows is not None and self._have_moved(selection.rows)

    def _have_moved(self, rows: dict[Part, Value]) -> bool:
        tables = self.facts.untracked
        return any(answer_of(tables[ref.fact], ref) != answer for ref, answer in rows.items())

    def select(self, select_modes: Callable[[Any], None]) -> None:
        """Run the selection, and note what it rests on."""
        facts, seen, guards, alarm = self.facts, self.facts.seen, self.facts.guards, self.alarm
        selection = self.actor.selection = Selection({}, {})
        facts.seen, facts.guards, self.alarm = {}, selection.guards, None
        select_modes(self)
        for ref in facts.seen:
            name = ref if isinstance(ref, str) else ref.fact
            if type(value := facts.untracked[name]) is not TableView:
                selection.facts[name], seen[name] = value, None
            elif not isinstance(ref, str):
                selection.rows, seen[ref] = selection.rows or {}, None
                selection.rows[ref] = answer_of(value, ref)
        selection.is_fixed = not (facts.seen or facts.guards) and self.alarm is None
        facts.seen, facts.guards, selection.until = seen, guards, self.alarm
        if alarm is not None:
            self.wake_at(alarm)
        if self.signals:  # it has stopped for them, and is not complete
            self.unsettled, self.actor.selection = True, None


def _enters_plainly(round: Watch, entry: modes.Entered) -> bool:
    """Timers, overruled siblings, an order and a parent's score all depend on which modes are active."""
    chart = round.chart
    return not (chart.nodes[entry.mode].timed or entry.overruled or round.mind.order or chart.scores_parents)


def _exits_plainly(round: Watch, entry: modes.Exited) -> bool:
    return not (round.mind.active[entry.mode].overruled or round.mind.order or round.chart.scores_parents)


def _adopts_plainly(round: Watch, entry: plans.Adopted) -> bool:
    """A mode that was in line now leaves it."""
    return entry.mode not in round.mind.waits and not round.chart.counts_decisions


def _claims_plainly(round: Any, entry: claims.Claimed) -> bool:
    """What it takes looked free to it, and still does. Only its other modes, if they have work, see a difference."""
    mind, chart = round.mind, round.chart
    has_other_work = chart.has_regions or chart.roles or chart.turns or mind.failures or mind.planless or mind.waits
    return not (has_other_work or round.sees_grants or entry.lasting)


HARMLESS = frozenset({plans.Queried, plans.Waiting})
"""These are not routine, as they move a phase. But the round need not consider everything again after them."""
HARMLESS_WHEN: dict[type, Callable[[Watch, Any], bool]] = {
    modes.Entered: _enters_plainly,
    modes.Exited: _exits_plainly,
    plans.Adopted: _adopts_plainly,
    claims.Claimed: _claims_plainly,
    plans.Discarded: lambda round, entry: not entry.moves_phase,
}


class Waker:
    """Who is owed a round, across the crowd."""

    def __init__(self, sleepers: Mapping[int, Sleeper], store: Store) -> None:
        self._sleepers, self._store = sleepers, store
        self.woken: set[int] = set()
        self.unsure: set[int] = set()
        """Those whose facts may have left their bands. They are for `lookout.py`."""
        self._alarms: defaultdict[int, set[int]] = defaultdict(set)
        self.looks: dict[int, set[int]] = {}
        """By tick: those that a rate may have taken so far."""
        self._watchers: dict[Address, dict[Any, set[int]]] = {}
        """Of shared facts, by how they watch: `_BY_VALUE`, by a ref and its band, or until then `_BY_GUARDS`."""
        self._table_watchers: dict[Address, TableWatchers] = {}
        self._tables: Mapping[Address, Table] = {}
        self.wake, self.wake_all = self.woken.add, self.woken.update

    def note_input(self, item: Input) -> None:
        if type(item) is Shared:
            for fact in (*item.changes, *item.unset, *(edit.fact for edit in item.edits)):
                self.note_shared(item.scope, fact)
        elif (sleeper := self._sleepers.get(getattr(item, "instance", 0))) is not None:
            self.unsettle(sleeper)

    def note_observed(self, instance: int, facts: Collection[str]) -> None:
        if (sleeper := self._sleepers.get(instance)) is not None:
            if sleeper.watched and not sleeper.watched.keys().isdisjoint(facts):
                self.wake(instance)
            if sleeper.guards:
                self.unsure.add(instance)

    def note_shared(self, scope: str, fact: str) -> None:
        values = self._store.facts.get(scope, {})
        for how, instances in self._watchers.get((scope, fact), {}).items():
            if how is _BY_VALUE:
                self.wake_all(instances)
            elif how is _BY_GUARDS or fact not in values or not Band(*how[1]).admits(value_at(how[0], values)):
                self.unsure |= instances

    def look_again(self, sleeper: Sleeper, tick: int | None) -> None:
        if tick != sleeper.next_look:
            _strike_off(self.looks, sleeper.next_look, sleeper)
            sleeper.next_look = tick
            if tick is not None:
                self.looks.setdefault(tick, set()).add(sleeper.mind.instance)

    def unsettle(self, sleeper: Sleeper) -> None:
        sleeper.selection = sleeper.guards = None
        self.wake(sleeper.mind.instance)

    def note_tables(self, tables: Mapping[Address, Table], changed: Olds, tick: int) -> None:
        """At the start of a tick."""
        self._tables = tables
        for address in changed.keys() & self._table_watchers.keys():
            self.wake_all(self._table_watchers[address].moved_by(tables[address], changed[address], tick))

    def take_due(self, tick: int) -> set[int]:
        self.ring(tick)
        due = self.woken.copy()
        self.woken.clear()
        return due

    def ring(self, tick: int) -> None:
        for instance in self._alarms.pop(tick, ()):
            (sleeper := self._sleepers[instance]).rings = None
            if sleeper.alarm == tick:
                self.wake(instance)
            elif sleeper.alarm is not None:
                self._list_under(sleeper.alarm, sleeper)

    def take_early(self, instances: set[int]) -> None:
        """Only these are to decide now. The others keep what they are owed."""
        self.woken.difference_update(instances)

    def put_to_sleep(self, rounds: Iterable[Watch]) -> None:
        for round in rounds:
            sleeper, facts = round.actor, round.facts
            watched, guards = facts.seen, facts.guards
            if round.chart.tables:
                self._watch_rows(sleeper, self._rows_read(round), facts.untracked)
            if not watched.keys() <= facts.untracked.keys():  # some are parts of facts
                watched = dict.fromkeys(map(fact_of, watched))
            if (selection := sleeper.selection) is not None and not selection.is_fixed:
                watched |= selection.facts  # type: ignore[arg-type]  # only the keys count
                guards |= selection.guards
                if selection.until is not None:
                    round.wake_at(selection.until)
            sleeper.watched, sleeper.guards = watched, guards or None
            if round.mind.drifts and any(map(round.mind.is_moving, watched, repeat(round.tick))):
                round.wake_at(round.tick + 1)
            sleeper.alarm = alarm = round.alarm
            if alarm is not None and (sleeper.rings is None or alarm < sleeper.rings):
                self._list_under(alarm, sleeper)
            if round.chart.shared_names:
                self.watch_shared(sleeper)
            if sleeper.leeway is not None or round.mind.drifts:
                self._mind_the_bands(round)

    def _mind_the_bands(self, round: Watch) -> None:
        """Where not every change is told, they must be fitted to the new guards before the NPC is left to sleep."""
        sleeper, mind, leeway = round.actor, round.mind, round.actor.leeway
        if mind.drifts or sleeper.watched_shared or (leeway and leeway.is_seated_for(sleeper.guards or {})):
            self.unsure.add(mind.instance)
        if leeway and not sleeper.watched.keys().isdisjoint(leeway.seats):
            leeway.pin(sleeper.watched, mind.facts_at(round.tick))

    def forget(self, instance: int) -> None:
        """Before it leaves the game or its squad."""
        if (sleeper := self._sleepers.get(instance)) is not None:
            sleeper.watched, sleeper.guards, sleeper.selection, sleeper.leeway = {}, None, None, None
            self.watch_shared(sleeper)
            self._watch_rows(sleeper, {}, {})
            _strike_off(self._alarms, sleeper.rings, sleeper)
            sleeper.alarm = sleeper.rings = None
            self.look_again(sleeper, None)
            self.unsure.discard(instance)

    def watch_shared(self, sleeper: Sleeper) -> None:
        shared = sleeper.chart.shared_names
        now: set[tuple[str, Any]] = {(name, _BY_VALUE) for name in shared.intersection(sleeper.watched)}
        guarded = [name for guard in sleeper.guards for name in guard.names & shared] if sleeper.guards else []
        if guarded and (leeway := sleeper.leeway) and leeway.guards == sleeper.guards:
            bands = dict.fromkeys(guarded, Band()) | leeway.bands
            now |= {(fact_of(ref), (ref, astuple(band))) for ref, band in bands.items() if fact_of(ref) in guarded}
        else:
            now |= {(name, _BY_GUARDS) for name in guarded}
        if now != (before := sleeper.watched_shared):
            sleeper.watched_shared = frozenset(now)
            for name, how in now ^ before:
                address = scope_of(sleeper.chart.facts[name], sleeper.mind), name
                watchers = self._watchers.setdefault(address, {})
                if (name, how) in now:
                    watchers.setdefault(how, set()).add(sleeper.mind.instance)
                    continue
                _strike_off(watchers, how, sleeper)
                if not watchers:
                    del self._watchers[address]

    def _rows_read(self, round: Watch) -> dict[str, Interest]:
        selection, values, interests = round.actor.selection, round.facts.untracked, dict[str, Interest]()
        for ref in chain(round.facts.seen, (selection and selection.rows) or ()):
            if isinstance(ref, str) or type(view := values[name := ref.fact]) is not TableView:
                continue
            if (interest := interests.get(name)) is None:
                interest = interests[name] = Interest((scope_of(round.chart.facts[name], round.mind), name))
            if (tick := interest.note(ref, view, round.mind, self._tables.get(interest.address))) is not None:
                round.wake_at(tick)
        return interests

    def _watch_rows(self, sleeper: Sleeper, interests: dict[str, Interest], views: Mapping[str, Value]) -> None:
        before, sleeper.watched_rows, instance = sleeper.watched_rows, interests, sleeper.mind.instance
        for name, interest in interests.items():
            if (watchers := self._table_watchers.get(address := interest.address)) is None:
                table = self._tables.get(address) or Table(views[name].rules.layout)
                watchers = self._table_watchers[address] = TableWatchers(table, views[name].rules)
            watchers.add(instance, interest, before.get(name, NO_INTEREST), views[name])
        for name, old in before.items():
            (watchers := self._table_watchers[old.address]).discard(instance, old, interests.get(name, NO_INTEREST))
            if watchers.is_idle:
                del self._table_watchers[old.address]

    def _list_under(self, tick: int, sleeper: Sleeper) -> None:
        if sleeper.rings is not None:
            _strike_off(self._alarms, sleeper.rings, sleeper)
        sleeper.rings = tick
        self._alarms[tick].add(sleeper.mind.instance)


def _strike_off(lists: dict[Any, set[int]], key: object, sleeper: Sleeper) -> None:
    if (listed := lists.get(key)) is not None:
        listed.discard(sleeper.mind.instance)
        if not listed:
            del lists[key]
