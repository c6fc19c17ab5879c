"""One search for an NPC, and the plan that comes of it, with its decomposition and premises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from retinue.model.actions import Action
from retinue.model.own_types import OwnTypes
from retinue.model.reads import Read, distinct, reads_by_value
from retinue.model.refs import Ref, fact_of
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.model.view import View, view_of
from retinue.planners.htn.decomposition import unpack, walk
from retinue.planners.htn.derivation import Replay
from retinue.planners.htn.explanation import explain
from retinue.planners.htn.history import History, with_declared_keys
from retinue.planners.htn.language import Domain
from retinue.planners.htn.operators import thawed_at
from retinue.planners.htn.premises import Lookahead, grounds_of
from retinue.planners.htn.recall import fits, mark_progress
from retinue.planners.htn.recording import Record
from retinue.planners.htn.recording_search import OpenStep, RecordingSearch
from retinue.planners.htn.resuming import Resumption
from retinue.planners.htn.starts import start_on
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.thawing import Thawed
from retinue.planners.htn.workspace import Workspace
from retinue.planners.protocol import Query
from retinue.planners.results import OutOfBudget, Plan, Progress, Result
from retinue.planners.simulation import without_settled


@dataclass(frozen=True)
class Setting:
    """What an `Htn` brings to each search. `shapes` are the defaults of the facts that need thawing."""

    domain: Domain
    actions: Mapping[str, Action]
    shapes: Mapping[str, Any]
    defaults: Mapping[str, Thawed]
    owned: frozenset[str]
    state_class: type
    own_types: OwnTypes = field(default_factory=OwnTypes)
    """For the arguments of stored steps, when their operators are run again."""

    def open_on(self, facts: View, logged: bool) -> Workspace:
        return start_on(facts, self.defaults, self.state_class, logged)


class Planning:
    def __init__(self, setting: Setting, query: Query) -> None:
        self._setting, self._query, self._facts = setting, query, view_of(query.facts)
        self._resumption = query.progress and self._resumption_of(query.progress)
        self._searches: list[RecordingSearch] = []
        self.spent = 0
        self.goes_on = False
        """Whether the plan begins with the step that is under way."""

    def search(self, tasks: Sequence[Any], budget: int) -> bool:
        """Whether there is a `plan`. If not, there is a `refusal`."""
        search, resumption = self._search(budget), self._resumption
        is_found = resumption.run(search, tasks) if resumption else search.run(tasks)
        self.spent = budget - search.budget_left
        if resumption and search.budget_left < 0:  # what is left of the old plan may well still work
            resumption.seeks_better = False
            is_found = resumption.run(self._search(3 * len([*walk(resumption.root)]) + 1), tasks)
        return is_found

    def refusal(self, tasks: Sequence[Any], budget: int) -> Result:
        search, reads = self._searches[-1], self._reads(self._refs_read(self._consulted()), {})
        if self.spent > budget:
            return OutOfBudget(budget, reads)
        refusal = explain(search.dead_end, tuple(tasks), search.domain, self._open_on(self._facts.untracked, False))
        return replace(refusal, reads=reads)

    def _resumption_of(self, progress: Progress) -> Resumption | None:
        if (tree := unpack(progress.plan)) is None or not fits(root := tree[0], self._setting.domain):
            return None
        history = History(progress, tree[1], self._facts, self._setting.actions)
        begun = mark_progress(root, history.done, history.under_way)
        if root.is_finished:
            return None
        history.bring_up_to_date(begun)
        late = root.notes.late if history.done + history.under_way <= 1 else {}
        late = {
            at: thawed_at(at, new, self._setting.shapes) for at, new in late.items() if fact_of(at) in history.present
        }
        root.notes.late = {}
        return Resumption(root, history, self._open_on, late)

    def _open_on(self, values: Mapping[str, Value], logged: bool = True) -> Workspace:
        values = with_declared_keys(values, self._facts.untracked, self._query.declared)
        return self._setting.open_on(self._facts.over(values), logged)

    def _search(self, budget: int) -> RecordingSearch:
        space = self._setting.open_on(self._facts, True)
        self._searches.append(
            RecordingSearch(self._setting.domain, space, self._query.avoid, budget, self._open_step())
        )
        return self._searches[-1]

    def _open_step(self) -> OpenStep | None:
        """It may have used up what it needed, so its operator is not asked again."""
        if not self._resumption or not (history := self._resumption.history).under_way:
            return None
        step, shapes = history.steps[history.done], self._setting.shapes
        outcome = {at: thawed_at(at, value, shapes) for at, value in history.outcome.items()}
        return OpenStep(step, outcome)

    def _consulted(self) -> list[Workspace]:
        """Those that were read before the latest search, or beside it."""
        if not self._resumption:
            return []
        return self._resumption.consulted + [earlier.space for earlier in self._searches[:-1]]

    def plan(self) -> Plan:
        search = self._searches[-1]
        facts, resumption, record = self._facts, self._resumption, Record(search)
        consulted, grounds, tables = self._consulted(), grounds_of(search, record.events), search.space.tables
        slots = [read for read in grounds if type(read) is not int] if tables else grounds
        refs_consulted = self._refs_read(consulted)
        refs = dict.fromkeys(search.space.refs_read(facts.untracked, slots) + refs_consulted)
        steps, ahead = self._steps(record, refs)
        self.goes_on = bool(steps) and search.goes_on_with(record.steps[0].item)
        if self.goes_on and search.under_way:
            steps[0] = search.under_way.step
        reads = self._reads(refs_consulted, refs)
        premises = reads_by_value(refs, facts, self._query.declared)
        start = {ref: facts.read(ref) for ref, read in zip(refs, premises, strict=True) if read.question is not ref}
        if tables:
            of_things = tables.reads_in(facts, [read for read in grounds if type(read) is int])
            of_things += [read for space in consulted + ahead if space.tables for read in space.tables.reads_in(facts)]
            premises += without_settled(of_things, steps, self._setting.actions, facts)
        if resumption and self.goes_on:
            start |= resumption.history.start
            resumption.root.notes.late = {place: stored(value) for place, value in search.late.items()}
        decomposition = record.packed(resumption.root.notes if resumption else None, start)
        return Plan(steps, len(steps), reads, (), distinct(premises), decomposition, search.deferred is not None)

    def _steps(self, record: Record, premises: dict[Ref, None]) -> tuple[list[Step], list[Workspace]]:
        """The plan's steps, and the workspaces on which it has looked ahead between them, for more premises."""
        search = self._searches[-1]
        replay = Replay(search.space, self._setting.owned)
        if not record.has_passed_over or len(record.steps) < 2:
            return [replay.step(event.item, event.how, event.run) for event in record.steps], []
        steps, lookahead = [], Lookahead(search, self._facts.untracked, premises)
        for event in record.events:
            lookahead.reach(event, replay)
            if event.run is not None:
                steps.append(replay.step(event.item, event.how, event.run))
        return steps, lookahead.spaces

    def _refs_read(self, spaces: list[Workspace]) -> list[Ref]:
        refs = []
        for space in spaces:
            refs += space.refs_read(self._facts.untracked)
        return refs

    def _reads(self, consulted: list[Ref], premises: dict[Ref, None]) -> tuple[Read, ...] | None:
        """The facts by value, as for any planner; the tables more narrowly. None if that is just what was seen.

        A premise that matters only to the plan's later states is no reason to call it stale.
        """
        facts, space = self._facts, self._searches[-1].space
        facts.seen.update(dict.fromkeys(space.refs_read(facts.untracked) + consulted))
        if not space.tables and facts.seen.keys() >= premises.keys():
            return None
        reads = reads_by_value(facts.seen, facts, self._query.declared)
        if not space.tables:
            return tuple(reads)
        spaces = [space, *self._consulted()]
        return distinct(reads + [read for each in spaces if each.tables for read in each.tables.reads_in(facts)])
