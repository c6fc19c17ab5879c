"""`Npc`: the game's handle on one character."""

from collections.abc import Callable, Iterable, Mapping
from threading import get_ident
from typing import Any, NamedTuple, cast

from py_trees.behaviour import Behaviour

from retinue.deciding.steps import private_tree
from retinue.deciding.why import Explainer
from retinue.journal.writer import Writer
from retinue.machines.machine import Machine, chart_of
from retinue.model.actions import Action
from retinue.model.clock import CANNOT_BE_SET
from retinue.model.commands import Event, NpcId
from retinue.model.declarations import unknown_fact
from retinue.model.errors import UsageError
from retinue.model.rows import Rows, checked_id
from retinue.model.steps import Step
from retinue.model.tables.table_view import TableView
from retinue.model.tagged import Tagged
from retinue.model.things import Things
from retinue.model.values import Static, Value
from retinue.model.view import Declared, Facts, Operand, View
from retinue.planners.protocol import assign, name_of
from retinue.planners.results import Plan
from retinue.runtime.intake import Intake
from retinue.runtime.own_trees import OwnTrees
from retinue.runtime.performers import Performers
from retinue.runtime.sensors import Sensors
from retinue.runtime.sharing import as_edits, checked_squad, differs, draft_of
from retinue.runtime.tables import Fields, TableKeeper, one_row
from retinue.runtime.upkeep import Statics
from retinue.runtime.why_plan import why_plans
from retinue.state.deltas import is_same
from retinue.state.inputs import Joined, Observed
from retinue.state.mind import Directive, Mind, ModeInstance, News, Phase, Signal


class Services(NamedTuple):
    """The parts of the runtime that a handle uses."""

    intake: Intake
    sensors: Sensors
    performers: Performers
    statics: Statics
    tables: TableKeeper
    remove: Callable[[NpcId], None]
    journal: Writer


class _Known(View):
    __slots__ = ()

    def __getitem__(self, fact: str | Operand) -> Value:
        if not isinstance(
            fact, str | Declared
        ):  # a table's distance or a check needs the registered data, and not its name
            plain = {name: str(value) if type(value) is Static else value for name, value in self.untracked.items()}
            return fact._read(self.over(plain))
        value = super().__getitem__(fact)
        return Rows(self, value.rules.name) if type(value) is TableView else value

    def resolve(self, text: str) -> str:
        return text


class Npc:
    """The game's handle on one NPC, from `Runtime.spawn`. The NPC acts on what it is told in the next tick."""

    __slots__ = ("_chart", "_intake", "_mind", "_services", "id", "instance", "machine", "removed")

    def __init__(self, mind: Mind, machine: Machine, services: Services) -> None:
        self.id = mind.npc
        """The string or integer with which it was spawned."""
        self.instance = mind.instance
        """Tells apart NPCs that have had the same id. It begins the ids of this one's commands."""
        self.machine, self._chart = machine, chart_of(machine)
        self.removed = False
        """Whether it has been removed or unloaded."""
        self._mind, self._intake, self._services = mind, services.intake, services

    def observe(self, facts: Mapping[Any, object] | None = None, /, **named: object) -> None:
        """Set sensed facts: `observe(hp=80)`, or `observe({stock["wood"]: 3})` for one key. All are set, or none.

        A dict replaces a keyed fact whole.
        """
        given, intake = {**facts, **named} if named and facts else facts or named, self._intake
        if intake.free_for != get_ident() or self.removed:
            self._check_present()
            self._changes(given)  # a mistake is raised now, but what counts as a change depends on the held calls
            intake.when_free(self._observe_held, dict(given))
        elif changes := self._changes(given):
            if self._chart.keyed:
                self._take(changes)
            else:  # the same, in fewer calls
                intake.scheduler.observe(self._mind, changes)

    def put(self, things: Things, id: object, fields: Fields | None = None, /, **named: object) -> None:
        """As `Runtime.put`, in the table that this NPC knows: its own, its squad's or the world's."""
        self.put_many(things, one_row(id, fields, named))

    def change(self, things: Things, id: object, fields: Fields | None = None, /, **named: object) -> None:
        """Set some fields of a thing that is there."""
        self.change_many(things, one_row(id, fields, named))

    def drop(self, things: Things, /, *ids: object) -> None:
        """Remove things. Their claims are freed, and their holders told."""
        self._check_present()
        self._services.tables.write("drop", things, dict.fromkeys(map(checked_id, ids)), self._mind)

    def put_many(self, things: Things, rows: Mapping[Any, Fields], /, *, replacing: Iterable[object] = ()) -> None:
        """As `put`, for each id in `rows`. All are put, or none. Others among the ids in `replacing` are dropped."""
        self._check_present()
        self._services.tables.write("put", things, rows, self._mind, replacing)

    def change_many(self, things: Things, rows: Mapping[Any, Fields], /) -> None:
        """As `change`, for each id in `rows`. All are changed, or none."""
        self._check_present()
        self._services.tables.write("change", things, rows, self._mind)

    def sense(self, sensor: Callable[["Npc"], Mapping[Any, object] | None], *, every: int = 1) -> None:
        """Observe what `sensor(npc)` returns, every so many ticks. Different NPCs' turns fall in different ticks."""
        self._check_present()
        mind, now = self._mind, self._intake.scheduler.crowd.tick
        self._services.sensors.add(self, sensor, every, mind.carried is not None if mind.trip else mind.born >= now)

    def send(self, event: str, data: object = None) -> None:
        """Offer an event to the `On` transitions of the active modes."""
        self._tell(Signal(Event(event, data)))

    def suspend(self) -> None:
        """Cancel its commands and stop its timers. It keeps its modes, and decides nothing until `resume`."""
        self._tell(Directive("suspend"))

    def resume(self) -> None:
        """End a suspension. It decides afresh."""
        self._tell(Directive("resume"))

    def order(self, mode: str, /, *, ranked_below: str | None = None, **facts: object) -> None:
        """Put it in this mode, whatever it would choose, until the mode is done or given up. `facts` are observed.

        ranked_below: this mode, and those written before it, still interrupt. The order is taken up again afterwards.
        """
        path, below = self._chart.find(mode).path, "" if ranked_below is None else self._chart.find(ranked_below).path
        self.observe(facts)
        self._tell(Directive("order", path, below))

    def dismiss(self) -> None:
        """Withdraw the order."""
        self._tell(Directive("dismiss"))

    def join(self, squad: str) -> None:
        """Move it to another squad."""
        self._check_present()
        self._intake.feed(Joined(self.instance, checked_squad(squad)))

    def remove(self) -> None:
        """Exit its modes and cancel its commands in the next tick. Its id is free at once."""
        self._check_present()
        self._services.remove(self.id)

    def why(self) -> str:
        """What it is doing and why, and why not something else, in a few lines."""
        scheduler = self._intake.scheduler
        return Explainer(scheduler.crowd, scheduler.shared, self._mind).text(scheduler.crowd.tick)

    def why_plan(self, action: Action | Step | str | None = None) -> str:
        """What each step of its running GOAP plan costs and is for, and why the plan does not have `action`.

        It reads the journal back and searches again, so it is for debugging and not for every frame.
        """
        self._intake.check_open()
        reader = self._services.journal.reader()
        return why_plans(reader, self._intake.scheduler.crowd, self._mind, self._chart, action)

    @property
    def facts(self) -> Facts:
        """What it knows now: `facts["hp"]` or `facts[hp]`. A fact that names registered data gives the name."""
        facts = self._own_facts() | self._intake.scheduler.shared.view(self._mind, self._chart.shared)
        if statics := self._intake.scheduler.crowd.statics:
            handle = self._services.statics.handle
            facts |= {name: handle(value) for name, value in facts.items() if type(value) is str and value in statics}
        return _Known(facts, statics, None, self._chart.kinds)

    @property
    def squad(self) -> str:
        """The name of its squad; "" by default."""
        return self._mind.squad

    @property
    def claims(self) -> tuple[str, ...]:
        """The places and things that it holds, such as `("bed['attic']",)`."""
        return tuple(map(str, self._mind.claims()))

    @property
    def modes(self) -> tuple[str, ...]:
        """The paths of the active modes, outermost first, such as `("combat", "combat/engage")`."""
        return tuple(self._mind.active)

    @property
    def mode(self) -> str | None:
        """The path of the innermost active mode; with parallel regions, of the one entered last."""
        return next(reversed(self._mind.active), None)

    @property
    def phase(self) -> Phase:
        """How far `mode` has got with its work."""
        return self._innermost().phase

    @property
    def plans(self) -> dict[str, tuple[Step, ...]]:
        """What is left of each running plan, the current step first, by its mode's path."""
        return {
            path: tuple(active.plan.steps[active.index :])
            for path, active in self._mind.active.items()
            if active.plan is not None and active.phase is Phase.EXECUTING
        }

    @property
    def steps(self) -> tuple[Step, ...]:
        """What is left of the plan of `mode`."""
        return self.plans.get(self.mode or "", ())

    @property
    def plan(self) -> Plan | None:
        """The whole running plan of `mode`, with the steps that are done, for `tasks_of` and `draw_plan`."""
        active = self._innermost()
        return active.plan if active.phase is Phase.EXECUTING else None

    @property
    def tree(self) -> Behaviour | None:
        """The running plan of `mode` as a `Sequence`, or the root of its `Tree`, to display or visit with py_trees.

        Of a plan with over 1,000 steps, it holds only the 250 that the NPC has reached.
        """
        actor, active = self._intake.scheduler.actors.get(self.instance), self._innermost()
        if actor is None or active.phase is not Phase.EXECUTING:
            return None
        if active.runs_own_tree:
            return cast(OwnTrees, self._intake.scheduler.own_trees).root_of(self.instance, self.mode or "")
        tree = private_tree(actor, self.mode or "", active)
        performed = active.run and self._services.performers.trees.get(active.run.command)
        tree.children[active.index - tree.first].children = [performed.root] if performed else ()
        return tree

    def _run(self, machine: Machine) -> None:
        self.machine, self._chart = machine, chart_of(machine)

    def _tell(self, news: News) -> None:
        if self.removed:
            self._check_present()
        self._intake.when_free(self._intake.scheduler.tell, self._mind, news)

    def _own_facts(self) -> dict[str, Value]:
        """As the next tick will find them, which is also when a report counts."""
        return self._intake.scheduler.crowd.facts_of(self._mind, ahead=1)

    def _innermost(self) -> ModeInstance:
        return next(reversed(self._mind.active.values()), None) or ModeInstance(0, 0)

    def _observe_held(self, given: Mapping[Any, object]) -> None:
        if changes := self._changes(given):
            self._take(changes)

    def _take(self, changes: dict[str, Value]) -> None:
        if not changes.keys().isdisjoint(self._chart.keyed):
            self._intake.scheduler.feed(Observed(self.instance, *as_edits(changes, self._mind.facts)))
        else:
            self._intake.scheduler.observe(self._mind, changes)

    def _changes(self, given: Mapping[Any, object]) -> dict[str, Value]:
        mind, sensed = self._mind, self._chart.sensed
        known = self._own_facts() if mind.drifts and not mind.drifts.keys().isdisjoint(given) else mind.facts
        changes: dict[str, Value] = {}
        try:
            for fact, value in given.items():
                if fact not in sensed:
                    self._change_by_operand(changes, fact, value)
                elif (type(old := known[fact]) is type(value) or type(value) is dict) and old == value:
                    continue
                elif (new := sensed[fact].accept(value)) != old or (isinstance(new, Tagged) and not is_same(new, old)):
                    changes[fact] = new
        except UsageError as error:
            raise type(error)(f"{self.id}: {error}") from None
        return changes

    def _change_by_operand(self, changes: dict[str, Value], fact: Any, value: object) -> None:
        """For a `Fact`, or one key of it, in place of a name."""
        if (name := name_of(fact)) not in self._chart.sensed:
            raise self._not_sensed(name)
        old = (self._own_facts() if name in (self._mind.drifts or ()) else self._mind.facts)[name]
        changes.setdefault(name, draft_of(old))
        assign(changes, {fact: value}, self._chart.sensed)
        if not differs(changes[name], old):
            del changes[name]

    def _not_sensed(self, name: str) -> UsageError:
        if name in self._chart.facts and self._chart.facts[name].table:
            return UsageError(f"{name!r} is a table, so its things are set with put()")
        if name in self._chart.facts and name not in self._chart.personal:
            return UsageError(f"{name!r} is shared, so it is set with the runtime's share()")
        if name in self._chart.facts and self._chart.facts[name].is_clock:
            return UsageError(CANNOT_BE_SET)
        if name in self._chart.facts:
            return UsageError(f"{name!r} is owned, so only its steps and hooks write it; send an event instead")
        return unknown_fact(name, self._chart.facts)

    def _check_present(self) -> None:
        self._intake.check_thread()
        if self.removed:
            raise UsageError(f"{self.id} has been removed or unloaded")

    def __repr__(self) -> str:
        return f"<Npc {self.id!r} in {self.mode}>"
