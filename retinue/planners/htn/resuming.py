"""Going on from a plan that is running, has failed, or has come to a `Later`.

It is the ordinary search, in which each task of the old tree offers its methods in another order. A task that is begun
offers a method of higher priority only if a change from outside has let that in, then what is left of its own, and
then all of them. So backtracking repairs the innermost task first, and climbs only as far as it must.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from retinue.model.refs import fact_of, value_at
from retinue.planners.htn.achieve import Achieve, Pursuit, Reached
from retinue.planners.htn.confirming import Confirmed, Confirmer, subtasks_from
from retinue.planners.htn.decomposition import Kind, Node, Notes, describe
from retinue.planners.htn.history import History, Values, with_values_at
from retinue.planners.htn.language import Function, name_of
from retinue.planners.htn.later import Later, with_values
from retinue.planners.htn.operators import Outcome, bring_about
from retinue.planners.htn.recall import Done, are_alike, counterparts, finished_among, has_facts, matches, skippable
from retinue.planners.htn.recording_search import RecordingSearch
from retinue.planners.htn.search import (
    Ancestry,
    Branch,
    Directive,
    Search,
    Todo,
    Trace,
    actions_of,
    steps_in,
)
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.thawing import ListOrTuple, thaw
from retinue.planners.htn.workspace import Workspace


class Way:
    """Stands in for a method, with subtasks that are worked out already."""

    def __init__(self, method: Function, rank: int, subtasks: Sequence[Any], notes: Notes) -> None:
        self.__name__, self.rank, self.subtasks, self.notes = name_of(method), rank, subtasks, notes

    def __call__(self, *_: Any) -> Sequence[Any]:
        return self.subtasks


@dataclass(frozen=True, slots=True, eq=False)
class Recalled(Directive):
    """A task with its node in the old tree. With `only`, the rank of the one method to try."""

    item: Any
    node: Node
    resumption: "Resumption"
    only: int | None = None

    def follow(self, search: Search, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch | None:
        assert isinstance(search, RecordingSearch)
        item, node = self.item, self.node
        if isinstance(item, Later):
            if not node.is_reached:
                return item.follow(search, ancestry, todo, trace)
            task = self.resumption.on_arrival(item, node, search)
            return (replace(self, item=task), ancestry, todo), search.note(task, item, ancestry, trace)
        if node.notes.alias and matches(node, item) and node.is_exact:
            item = node.task
        is_same = describe(item)[0] == node.task
        is_guide = is_same and not search.domain.classic  # Pyhop's hooks must see each task that is not begun
        if node.method is None or not (node.is_begun or (is_guide and not search.holds(item))):
            search.budget_left += 1
            return (item, ancestry, todo), trace
        alias = node.notes.alias if is_same else None
        choice = _Choice(self.resumption, search, item, node, is_same, alias, todo, trace)
        if self.only is not None:
            ways = choice.anew(self.only)
        else:
            ways = choice.of_begun_task() if node.is_begun else choice.of_task_ahead()
        search.offer(_each_on(search.space, ways), item, ancestry, todo, trace)
        return None


class Resumption:
    """open_on: makes a logged workspace on some facts. `consulted` has those that the new plan's choice rests on.

    late: what methods have written for the old plan that none of the steps begun carries.
    """

    def __init__(self, root: Node, history: History, open_on: Callable[[Values], Workspace], late: Outcome) -> None:
        self._late = late
        self.root, self.history, self.open_on = root, history, open_on
        self.consulted: list[Workspace] = []
        self.confirmer = Confirmer(history, self.consult)
        self.seeks_better = True

    def consult(self, values: Values) -> Workspace:
        self.consulted.append(space := self.open_on(values))
        return space

    def run(self, search: RecordingSearch, tasks: Sequence[Any]) -> bool:
        """The mode's tasks are lined up like a method's, but a finished one is done again only as a last resort."""
        root = self.root
        tasks = self._without_own_changes(tasks)
        done = skippable(root, tasks, is_same_method=True)
        for skipped in range(done, -1, -1):
            search.space.undo(0)
            bring_about(self._late, search.space)
            if search.run(self.lined_up(root, tasks, done, skipped)) or search.budget_left < 0:
                break
        return search.is_found

    def lined_up(self, node: Node, subtasks: Sequence[Any], done: int, skipped: int) -> list[Any]:
        """Of the `done` subtasks, the first `skipped` are left out."""
        rest = zip(subtasks[done:], counterparts(node, subtasks, done), strict=True)
        return [
            *map(Done, node.children[:skipped]),
            *(
                item.task if isinstance(item, Later) and not has_facts(item) else item
                for item in subtasks[skipped:done]
            ),
            *(item if old is None or old.kind is Kind.STEP else Recalled(item, old, self) for item, old in rest),
        ]

    def on_arrival(self, later: Later, node: Node, search: Search) -> Any:
        if not node.is_begun:
            return with_values(later.task, search.space.facts)
        return with_values(later.task, self.consult(self.history.at_start_of(node, self.history.now)).facts)

    def _without_own_changes(self, tasks: Sequence[Any]) -> Sequence[Any]:
        """An argument keeps its old value if the new one is that of a fact which the plan itself has changed."""
        history, root = self.history, self.root
        if len(tasks) != len(root.children):
            return tasks
        before, now = history.at_start_of(root, history.now), history.expected
        own = [(value_at(at, before), value_at(at, now)) for at in history.premises if at not in history.moved]
        news = [value_at(at, history.now) for at in history.moved]

        def kept(old: Any, new: Any) -> Any:
            if (
                type(old) is not (tuple if type(new) is ListOrTuple else type(new))
                or (old, new) not in own
                or new in news
            ):
                return new
            return thaw(old, None) if type(new) is ListOrTuple else old

        return [
            tuple(map(kept, node.task, task)) if type(task) is tuple and len(task) == len(node.task) else task
            for node, task in zip(root.children, tasks, strict=True)
        ]


class _Choice:
    """The ways to refine one recalled task. Each is worked out when the search has come back to the task's state."""

    def __init__(
        self,
        resumption: Resumption,
        search: RecordingSearch,
        item: Any,
        node: Node,
        is_same: bool,
        alias: Any,
        todo: Todo,
        trace: Trace,
    ) -> None:
        self._resumption, self._history, self._search = resumption, resumption.history, search
        self._item, self._node, self._is_same, self._todo, self._trace = item, node, is_same, todo, trace
        self._methods, self._args, _ = search.domain.methods_of(item)
        self._notes = replace(node.notes, lapsed={}, alias=alias) if node.is_begun else Notes()

    def of_begun_task(self) -> Iterator[Function]:
        node, ranks = self._node, range(len(self._methods))
        tried = set()
        if self._is_same:
            is_free = self._resumption.seeks_better and not steps_in(self._trace)
            for rank in ranks[: node.rank] if is_free else ():
                if self._takes_over(rank):
                    tried.add(rank)
                    yield from self.anew(rank)
            confirmed = self._resumption.confirmer.begun(node, self._methods[node.rank], self._args)
            if confirmed is not None:
                yield from self._carrying_on(confirmed)
        for rank in ranks:
            if rank not in tried:
                yield from self.anew(rank)

    def of_task_ahead(self) -> Iterator[Function]:
        node, methods = self._node, self._methods
        is_free = self._resumption.seeks_better
        yield from methods[: node.rank] if is_free else ()
        subtasks = subtasks_from(method := methods[node.rank], self._search.space, self._args)
        if subtasks is not None and subtasks.writes:
            yield method
        elif subtasks is not None:
            yield from self._carrying_on(Confirmed(subtasks, {}))
            if isinstance(method, Achieve):
                yield method
        else:
            if self._is_on_course() and (
                confirmed := self._resumption.confirmer.lapsed(node, method, self._args, self._predicted())
            ):
                yield from self._carrying_on(confirmed)
            yield method  # it declines, which an explanation may want to say
        yield from methods[node.rank + 1 :]

    def anew(self, rank: int) -> Iterator[Function]:
        """The method on the present facts. Its first subtasks are skipped if they are done, and it cannot tell."""
        node, method, history = self._node, self._methods[rank], self._history
        present = subtasks_from(method, self._search.space, self._args)
        if present is not None and isinstance(method, Achieve):
            yield Way(method, rank, self._pursuing(present[0], rank, []), self._notes)
            return
        if present is not None and present.writes:  # none of its subtasks was done with what it writes now
            yield method
            return
        at_start = present
        if node.notes.undo and (present is not None or (rank == node.rank and not self._is_same)):
            space = self._resumption.consult(history.at_start_of(node, history.now))
            at_start = subtasks_from(method, space, self._args)
        if present is None:
            yield method
            if at_start is not None and at_start.writes:
                return
        elif at_start is None or not are_alike(present, at_start):
            yield Way(method, rank, present, Notes(alias=self._notes.alias))
            return
        if (subtasks := at_start if present is None else present) is not None and not isinstance(method, Achieve):
            done = skippable(node, subtasks, is_same_method=False)
            for skipped in range(done, -1, -1) if present is not None else [done] * bool(done):
                yield Way(method, rank, self._resumption.lined_up(node, subtasks, done, skipped), self._notes)

    def _carrying_on(self, confirmed: Confirmed) -> Iterator[Way]:
        node, (subtasks, lapsed) = self._node, confirmed
        method, notes = self._methods[node.rank], replace(self._notes, lapsed=lapsed)
        if not isinstance(method, Achieve):
            done = skippable(node, subtasks, is_same_method=True)
            for skipped in range(done, -1, -1) if not lapsed else [done]:
                yield Way(method, node.rank, self._resumption.lined_up(node, subtasks, done, skipped), notes)
            return
        pursuit, space = subtasks[0], self._search.space
        left = [child.task for child in node.children[finished_among(node) :]]
        is_ending = len(left) == 1 and self._search.goes_on_with(left[0])
        is_worthwhile = is_ending or (not pursuit.is_met(space) and pursuit.has_options_for(left, space))
        if is_worthwhile and (node.is_begun or self._is_on_course()):
            yield Way(method, node.rank, self._pursuing(pursuit, node.rank, left), notes)

    def _pursuing(self, pursuit: Pursuit, rank: int, left: list[Any]) -> list[Any]:
        """Of GOAP's finished steps only the jobs are remembered, as the state tells it the rest."""
        jobs, done = list(pursuit.jobs), []
        for child in self._node.children[: finished_among(self._node)] if rank == self._node.rank else ():
            if job := next((job for job in jobs if job.name == child.task[0]), None):
                jobs.remove(job)
                done.append(Done(child))
        if left and all(sum(task[0] == job.name for task in left) >= jobs.count(job) for job in jobs):
            return [*done, *left, Reached(pursuit.goal)]
        return [*done, replace(pursuit, jobs=tuple(jobs))]

    def _takes_over(self, rank: int) -> bool:
        """Whether a method of higher priority works now, and does not owe that to the plan's own steps alone."""
        history, node = self._history, self._node
        if subtasks_from(self._methods[rank], self._search.space, self._args) is None:
            return False
        consulted = self._resumption.consulted
        present = self._resumption.open_on(history.present)
        moved_tables = {read.fact for read in history.moved_things}
        if self._works(rank, present):
            if present.tables and not moved_tables.isdisjoint(present.tables.names_read()):
                return True
            if history.moved and not self._works(rank, self._resumption.open_on(history.expected)):
                return True
            # The plan's steps have let it in, but it may have a reason of its own as well.
            if self._works(rank, self._resumption.consult(history.at_start_of(node, history.now))) and (
                history.moved and not self._works(rank, self._resumption.open_on(history.as_chosen(node)))
            ):
                return True
        consulted.append(present)
        return False

    def _works(self, rank: int, space: Workspace) -> bool:
        resumption, outer = self._resumption, self._search
        trial = RecordingSearch(outer.domain, space, outer.avoid, outer.budget_left, outer.under_way)
        resumption.seeks_better = False
        is_found = trial.run([Recalled(self._item, self._node, resumption, rank)], self._todo)
        resumption.seeks_better, outer.budget_left = True, trial.budget_left
        return is_found

    def _is_on_course(self) -> bool:
        """Whether the steps before this task are those after which its method was chosen."""
        history = self._history
        old = history.steps[history.done : self._node.start]
        if steps_in(self._trace) != len(old):
            return False
        return [action[0] for action in actions_of(self._trace)] == [step.name for step in old]

    def _predicted(self) -> Values:
        writes = {place: stored(value) for place, value in self._search.space.writes().items()}
        now = self._history.present
        return with_values_at(now, {place: value for place, value in writes.items() if fact_of(place) in now})


def _each_on(space: Workspace, ways: Iterator[Function]) -> Iterator[Function]:
    mark = len(space.trail)

    def resumed() -> Iterator[Function]:
        for way in ways:
            yield way
            space.undo(mark)

    return resumed()
