"""One search for an NPC, and the plan that comes of it: its steps, its decomposition and its premises."""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as but
from functools import partial, reduce
from operator import ior
from typing import Any, TypeAlias

from msgspec.structs import replace

from retinue.model.actions import Action
from retinue.model.declarations import ranges_in
from retinue.model.operators import Interval
from retinue.model.reads import Read, distinct, reads_by_value
from retinue.model.refs import Key, Path, Ref, fact_of, keys_of
from retinue.model.steps import Call, Step
from retinue.model.tables.table_view import TableView
from retinue.model.values import NUMBERS, Value
from retinue.model.view import View, view_of
from retinue.planners.htn.avoiding import Avoider
from retinue.planners.htn.decomposition import (
    Expansion,
    NodeKind,
    Notes,
    Refinement,
    describe,
    pack,
    rank_of,
    task_row,
    unpack,
)
from retinue.planners.htn.domain import Chance, Domain, Later, name_of, task_in
from retinue.planners.htn.explanation import explain
from retinue.planners.htn.history import History, exactly, looks_of
from retinue.planners.htn.operators import Derivation, OperatorRun, written_before
from retinue.planners.htn.predictions import PredictedTables
from retinue.planners.htn.repair import Done, Repair
from retinue.planners.htn.search import Among, RecordingSearch, TaskSearch, unstacked
from retinue.planners.htn.values import Thawer, Writes, differs, stored
from retinue.planners.htn.workspace import EVERY_KEY, EVERYTHING, Workspace, Written
from retinue.planners.protocol import Query
from retinue.planners.results import NoPlan, OutOfBudget, Plan, Progress, Result
from retinue.planners.simulation import without_settled

_LOOKING_AHEAD, _MORE_EACH_STEP = 64, 8
"""The expansions that a plan may spend on finding what could interrupt it later."""
_Ranked: TypeAlias = tuple[Expansion, int]
_TASK = NodeKind.TASK.value  # an enum's members are slow to look up and to multiply


@dataclass(frozen=True)
class Setting:
    """What an `Htn` brings to each search."""

    domain: Domain
    actions: Mapping[str, Action]
    thawer: Thawer
    owned: frozenset[str]
    state_class: type
    ranges: Mapping[str, Interval]
    chance: Chance

    def open_on(self, facts: View, is_logged: bool = True) -> Workspace:
        """With the facts as the domain expects them."""
        base, views, handles, shapes = dict(facts.untracked), {}, set(), self.thawer.shapes
        for name, value in facts.untracked.items():
            if type(value) is TableView:
                views[name] = base.pop(name)
            elif type(value) is str and (data := facts.resolve(value)) is not value:
                base[name] = data
                handles.add(name)
            elif name in shapes:
                base[name] = self.thawer.fact(name, value)
        tables = PredictedTables(views, facts.statics) if views else None
        return Workspace(base, tables, self.state_class, is_logged, facts.kinds, handles, self.ranges)


class Planning:
    """After `run`, `spent` has the expansions that it took."""

    def __init__(self, setting: Setting, query: Query) -> None:
        if (ranges := ranges_in(query.declared)) and ranges != setting.ranges:  # of facts that only the machine lists
            setting = but(setting, ranges=ranges)
        self._setting, self._query, self._facts = setting, query, view_of(query.facts)
        self._repair = query.progress and self._repair_of(query.progress)
        self._consulted = self._repair.consulted if self._repair else []
        """The workspaces that were read before the latest search, or beside it."""
        self.goes_on = False
        """Whether the plan begins with the step that is under way."""

    def run(self, tasks: Sequence[Any], budget: int, is_brief: bool = False) -> Result:
        """If it `is_brief`, no method gives way for want of budget, and nothing is explained."""
        search, repair = self._new_search(budget), self._repair
        try:
            is_found = self._search(search, tasks)
            self.spent = budget - search.budget_left
            if self.spent > budget and not is_brief:
                is_found = search.give_way(budget, partial(self._search, search, tasks))
        except Exception:
            if self._query.avoid:  # in a method that only this detour needs. It is asked again, with no step to avoid
                return NoPlan()
            raise
        if repair and search.budget_left < 0:  # what is left of the old plan may well still work
            repair.seeks_better = False
            self._consulted.append(search.space)
            is_found = self._search(search := self._new_search(3 * len([*repair.root.walk()]) + 1), tasks)
        if is_found:
            return self._plan(search)
        if repair and repair.error and not self._query.avoid:
            raise repair.error
        reads = self._reads(search.space, {})
        if self.spent > budget or is_brief:
            return OutOfBudget(budget, reads)
        return replace(explain(search, tuple(tasks)), reads=reads, blames=self._blames(search))

    def _repair_of(self, progress: Progress) -> Repair | None:
        setting, facts, query = self._setting, self._facts, self._query
        if (tree := unpack(progress.plan, setting.domain)) is None:
            return None
        root, history = tree[0], History(progress, *tree, facts, setting.actions)
        if root.is_finished:
            return None
        history.bring_up_to_date(root.open_tasks())
        seed = query.seed if setting.chance.generators else 0
        return Repair(
            root, history, lambda values: setting.open_on(facts.over(values)), setting.thawer, setting.chance, seed
        )

    def _new_search(self, budget: int) -> RecordingSearch:
        domain, query = self._setting.domain, self._query
        avoider = (
            self._repair.avoider(domain, query) if self._repair else Avoider(domain, query) if query.avoid else None
        )
        return RecordingSearch(domain, self._setting.open_on(self._facts), avoider, budget)

    def _search(self, search: RecordingSearch, tasks: Sequence[Any]) -> bool:
        if not (repair := self._repair):
            return search.run(tasks)
        history = repair.history
        written = repair.root.notes.pending if history.done + history.under_way <= 1 else {}
        if history.under_way:  # it may have used up what it needed, so its operator is not asked again
            search.under_way = history.steps[history.done], self._setting.thawer.writes(history.open_writes)
            written = written_before(history.steps[history.done]) | written
        return repair.run(search, tasks, history.still_declared(written))

    def _blames(self, search: RecordingSearch) -> tuple[Call, ...]:
        """Of the methods around a `Later` that has led nowhere, only the innermost, and only if that is news."""
        if (avoider := search.avoider) is None:
            return ()
        around = [node for node in self._repair.root.open_tasks() if node in avoider.dead_ends] if self._repair else []
        calls = [avoider.dead_ends[node] for node in around[-1:]]
        return *avoider.endless, *[call for call in calls if not self._query.avoids(*call)]

    def _plan(self, search: RecordingSearch) -> Plan:
        facts, space, repair, grounds = self._facts, search.space, self._repair, _grounds_of(search)
        refs = dict.fromkeys(space.refs_read([g for g in grounds if type(g) is tuple] if space.tables else grounds))
        for other in self._consulted:
            refs |= dict.fromkeys(other.refs_read())
        written = PlanWriter(search, self._setting.owned, ahead := _PassedOver(search, refs))
        live = {read: None for action in search.actions for read in action.run.for_arguments if read not in grounds}
        steps, reads = written.steps, self._reads(space, refs, live)
        premises = reads_by_value(refs, facts, self._query.declared)
        start = exactly([ref for ref in written.numbers if ref not in refs], facts.untracked)
        for ref, premise in zip(refs, premises, strict=True):
            if premise.question is not ref:  # it has a grain
                start |= exactly([ref], facts.untracked)
            elif premise.version is None and type(ref) is Key:
                start |= {there: None for there in exactly([ref], facts.untracked) if type(there) is Path}
        if space.tables:
            of_things = space.tables.reads_in(facts, [g for g in grounds if type(g) is not tuple])
            of_things += _reads_of_tables([*self._consulted, *ahead.spaces], facts)
            premises += without_settled(list(distinct(of_things)), steps, self._setting.actions, facts)
            handled = [done.item for done in search.expansions if done.run is not None or type(done.how) is Done]
            start |= looks_of(handled, facts.untracked)
        if repair:
            failed = (repair.just_failed,) if repair.just_failed else repair.root.notes.passed
            written.notes[-1] = but(repair.root.notes, pending={}, passed=failed)
            self.goes_on = bool(steps) and search.goes_on_with(search.actions[0].item)
        if repair and self.goes_on:
            changing = [ref for ref, new in repair.history.open_writes.items() if type(new) in NUMBERS]
            start = exactly(repair.history.still_declared(dict.fromkeys(changing)), facts.untracked) | start
            steps[0], start = repair.history.steps[repair.history.done], start | repair.history.start
            written.notes[-1].pending = {ref: stored(value) for ref, value in search.late.items()}
        made = written.packed(start), search.deferred is not None
        return Plan(steps, len(steps), reads, (), tuple(premises), *made, False, self._blames(search))

    def _reads(
        self, space: Workspace, premises: Mapping[Ref, None], live: Collection[Any] = ()
    ) -> tuple[Read, ...] | None:
        """The facts by value, as for any planner; the tables more narrowly. None if that is just what was seen.

        A premise that matters only to the plan's later states is no reason to call it stale. Nor is what was read
        only for `live` arguments.
        """
        facts, spaces = self._facts, [space, *self._consulted]
        for each in spaces:
            facts.seen.update(dict.fromkeys(each.refs_read()))
        if not (space.tables or live) and facts.seen.keys() >= premises.keys():
            return None
        unheeded = {*space.refs_read([slot for slot in live if type(slot) is tuple])} - premises.keys()
        if space.tables:
            space.tables.relied_on = {question: None for question in space.tables.relied_on if question not in live}
        reads = reads_by_value([ref for ref in facts.seen if ref not in unheeded], facts, self._query.declared)
        return distinct(reads + _reads_of_tables(spaces, facts)) if space.tables else tuple(reads)


def _reads_of_tables(spaces: Iterable[Workspace], facts: View) -> list[Read]:
    return [read for space in spaces if space.tables for read in space.tables.reads_in(facts)]


def _grounds_of(search: RecordingSearch) -> dict[Any, None]:
    """What methods read, what rejected branches read, and what went into a value that those read. As the log has it."""
    search.file_reads(search.trace)
    grounds, space, actions = search.grounds, search.space, search.actions
    if search.room_in_log < 0:  # then a method may have read anything that was read or written
        grounds[0] = reduce(ior, [action.run.written for action in actions], grounds[0] | space.reads)
    if search.room_in_log >= 0 or space.tables:
        final = set(search.expansions)
        for expansion in search.readers:
            if expansion not in final:
                grounds[expansion.steps] |= dict.fromkeys(expansion.reads)
        later: dict[Any, None] = reduce(ior, [grounds[steps] for steps in grounds if steps > len(actions)], {})
        for action in reversed(actions):
            later |= grounds[action.steps]
            if later and action.reads and _is_read(action.run.written, later):
                grounds[action.steps - 1] |= dict.fromkeys(action.reads)
    return reduce(ior, [grounds[steps] for steps in sorted(grounds)], {})


def _is_read(written: Written, reads: dict[Any, None]) -> bool:
    for slot, value in written.items():
        if slot in reads or (*slot[:-1], EVERY_KEY) in reads or (slot[0], EVERYTHING) in reads:
            return True
        if type(value) is dict and any(type(read) is tuple and read[0] == slot[0] for read in reads):
            return True
    return False


class _PassedOver:
    """Tries the methods that were passed over on the states that the steps lead to, for what they read there.

    `armed and sees_enemy` does not get as far as the enemy until a step has armed the NPC.
    What they read joins `premises`. `spaces` are those on which it has tried methods.
    """

    def __init__(self, search: TaskSearch, premises: dict[Ref, None]) -> None:
        self._search, self._premises, self._budget = search, premises, _LOOKING_AHEAD
        self._watched: dict[str, set[tuple[Value, ...]]] = {}
        """Of each fact, the outermost keys among the premises. No key stands for the whole."""
        self.spaces: list[Workspace] = []

    def try_after(self, run: OperatorRun, steps: int, tasks: list[_Ranked], derivation: Derivation) -> None:
        """`tasks` are those around the next step that have another method than their first, with its rank."""
        self._budget += _MORE_EACH_STEP
        tried: list[Any] = []
        for task, rank in reversed(tasks) if self._is_news(run) else ():
            if self._budget <= 0:
                break
            if task.steps == steps or any(not differs(task.item, other) for other in tried):  # it was on this state
                continue
            tried.append(task.item)
            domain, space = self._search.domain, derivation.workspace(run.tables_after)
            trial = TaskSearch(domain, space, self._search.avoider and self._search.avoider.apart(), self._budget)
            with contextlib.suppress(Exception):  # the domain never promised to cope with this state
                trial.run([Among(task.item, domain.methods_of(task.item)[0][:rank])])
            self._budget = trial.budget_left
            self.spaces.append(space)
            self._premises.update(refs := dict.fromkeys(space.refs_read()))
            self._watch(refs)

    def _is_news(self, run: OperatorRun) -> bool:
        """A method does as it did before, unless the step has written something that a method read."""
        if not self._watched:
            self._watch(self._premises)
        for slot in (*run.written, *(run.prepared or ())):
            if (watched := self._watched.get(slot[0])) and (len(slot) == 1 or () in watched or slot[1:2] in watched):
                return True
        return bool(run.ruled and run.tables_after)

    def _watch(self, refs: Iterable[Ref]) -> None:
        for ref in refs:
            self._watched.setdefault(fact_of(ref), set()).add(keys_of(ref)[:1])


class PlanWriter:
    """Writes down the steps and the tree of tasks that a search has chosen."""

    def __init__(self, search: RecordingSearch, owned: frozenset[str], ahead: _PassedOver | None = None) -> None:
        self.steps: list[Step] = []
        self.notes: dict[int, Notes] = {}
        self._rows: list[Any] = []
        self._search, self._derivation = search, Derivation(search.space, owned)
        steps, last, is_later = self.steps, None, False
        passed_over: list[_Ranked] = []
        left = search.prepared(search.trace) if owned and not search.deferred else None
        self.numbers, tables = self._derivation.numbers, search.first_tables
        for expansion in search.expansions:
            while passed_over and passed_over[-1][0].depth >= expansion.depth:
                passed_over.pop()
            if expansion.run is not None:
                if ahead and last and passed_over:
                    ahead.try_after(last, len(steps), passed_over, self._derivation)
                steps.append(self._derivation.step(expansion.item, expansion.how, last := expansion.run, tables))
                tables = last.tables_after
                self._rows.append(expansion.depth)
            elif rank := self._add_task(expansion, is_later):
                passed_over.append((expansion, rank))
            is_later = type(expansion.how) is Later
        for item, depth in unstacked(search.deferred):
            self._rows.append(task_row(depth, NodeKind.LATER, describe(task_in(item)), isinstance(item, Later)))
        if left and steps:
            steps[-1] = replace(steps[-1], effects=(*steps[-1].effects, *self._derivation.afterwards(left)))

    def packed(self, start: Writes) -> Value:
        return pack(self._rows, self.notes, start)

    def _add_task(self, expansion: Expansion, is_later: bool) -> int:
        """Returns how many methods come before its own."""
        item, how, depth, rows = expansion.item, expansion.how, expansion.depth, self._rows
        if callable(how):
            notes = how.notes if type(how) is Refinement else None
            rank = rank_of(how, item, self._search.domain)
            if expansion.passed:
                notes = but(Notes() if notes is None else notes, passed=expansion.passed)
            if expansion.given and (notes is None or notes.given is None):
                notes = but(Notes() if notes is None else notes, given=self._derivation.changes(expansion.given))
            if notes:
                self.notes[len(rows)] = notes
            rows.append(task_row(depth, _TASK, describe(item), is_later, name_of(how), rank))
            return rank
        if how is None:
            rows.append(task_row(depth, _TASK, describe(item), is_later))
        elif type(how) is Done:
            task, is_exact = describe(how.node.asked_as)
            rows.append(task_row(depth, NodeKind.DONE, (task, is_exact and how.node.is_exact), how.node.is_later))
        return 0
