"""Plan repair: going on from a plan that is running, has failed, or has come to a `Later`.

It is the ordinary search, in which each task of the old tree offers its methods in another order. A task that is begun
offers a method of higher priority only if a change from outside has let that in, then what is left of its own, and
then all of them. So backtracking repairs the innermost task first, and climbs only as far as it must.

A method that is asked again in mid-task sees the task's own effects. If those include taking a job off a list, it goes
on to the next job, and the one in hand is lost. That is allowed last, and never as a way round a step that has failed.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from retinue.model.own_types import OwnTypes
from retinue.model.refs import Ref, overlaps, value_at
from retinue.model.values import Value
from retinue.planners.htn.achieve import Achieve, Reached, Subgoal
from retinue.planners.htn.decomposition import NodeKind, Notes, TaskNode, are_alike, described, follows_facts
from retinue.planners.htn.domain import Function, Later, name_of, task_in
from retinue.planners.htn.history import History, Values, exactly, with_values_at
from retinue.planners.htn.operators import when_nudged
from retinue.planners.htn.search import (
    Among,
    Ancestry,
    Branch,
    Pseudotask,
    RecordingSearch,
    TaskSearch,
    Todo,
    Trace,
    actions_of,
    steps_in,
)
from retinue.planners.htn.values import NUMBERS, AnySequence, Thawer, Writes, stored, thaw
from retinue.planners.htn.workspace import Workspace, detached, with_values

_Opener: TypeAlias = Callable[[Values], Workspace]
_LATERS_PASSED = 16
"""A task that is tried from its start has to get as far as the step that failed, but may never end."""


class Tried(NamedTuple):
    """What a method returned, with what it wrote to the state. The two belong together."""

    subtasks: Sequence[Any]
    writes: Writes


def _ask(method: Function, space: Workspace, args: Sequence[Any]) -> Tried | None:
    """It leaves the workspace as it was. The facts may be of any time, so a method that raises has declined."""
    mark, tried = len(space.trail), None
    space.protect_mutables()
    with contextlib.suppress(Exception):
        if (returned := method(space.state, *args)) is not None and returned is not False:
            tried = Tried([*map(detached, returned)], space.writes(mark))
    space.undo(mark)
    return tried


class Refinement:
    """Stands in for a method, with subtasks that are worked out already, or with a function that gives them."""

    def __init__(self, method: Function, rank: int, subtasks: Sequence[Any] | Function, notes: Notes) -> None:
        self.__name__, self.rank, self.subtasks, self.notes = name_of(method), rank, subtasks, notes

    def __call__(self, *args: Any) -> Any:
        return self.subtasks(*args) if callable(self.subtasks) else self.subtasks


@dataclass(frozen=True, slots=True)
class Done(Pseudotask):
    """Stands for a subtask that is not done again."""

    node: TaskNode

    def follow(self, search: TaskSearch, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch:
        search.budget_left += 1
        return todo, search.note(self.node.task, self if self.node.is_past else None, ancestry, trace)


@dataclass(frozen=True, slots=True, eq=False)
class _OldTask(Pseudotask):
    """A task with its node in the old tree. With `only`, the rank of the one method to try."""

    item: Any
    node: TaskNode
    repair: "Repair"
    only: int | None = None

    def follow(self, search: RecordingSearch, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch | None:
        item, node, repair = self.item, self.node, self.repair
        if isinstance(item, Later) and node.is_reached:
            space = repair.consult(repair.history.at_start_of(node)) if node.is_begun else search.space
            task = with_values(item.task, space.facts)
            return (replace(self, item=task), ancestry, todo), search.note(task, item, ancestry, trace)
        if not isinstance(item, Later) and node.method is not None:
            item = node.task if node.notes.alias and node.matches(item) and node.is_exact else item
            # Pyhop's hooks must see each task that is not begun.
            if node.is_begun or (described(item) == node.task and not search.domain.classic and not search.holds(item)):
                choice = _Choice(repair, search, item, node, (todo, trace))
                methods = choice.of_begun_task() if node.is_begun else choice.of_task_ahead()
                search.offer(methods if self.only is None else choice.anew(self.only), item, ancestry, todo, trace)
                return None
        search.budget_left += 1
        return (item, ancestry, todo), trace


class Repair:
    """open_on: makes a logged workspace on some facts. `consulted` has those that the new plan's choice rests on."""

    def __init__(self, root: TaskNode, history: History, open_on: _Opener, thawer: Thawer) -> None:
        self.root, self.history, self.open_on, self.thawed = root, history, open_on, thawer.writes
        self.consulted: list[Workspace] = []
        self.seeks_better = True
        self.error: Exception | None = None
        """Of a method that was called in mid-task. The domain never promised to cope, so the search goes on."""

    def consult(self, values: Values) -> Workspace:
        self.consulted.append(space := self.open_on(values))
        return space

    def run(self, search: RecordingSearch, tasks: Sequence[Any], written: Writes) -> bool:
        """The mode's tasks are lined up like a method's. `written` is what methods wrote, and no finished step did."""
        tasks = self._without_own_changes(tasks)
        done = self.root.skippable(tasks, is_same_method=True)
        for skipped in range(done, -1, -1):
            if skipped == done - 1 and not self.works_from_start(self.root, tasks, search):
                break
            search.space.undo(0)
            search.space.bring_about(self.thawed(written))
            if (is_found := search.run(self.lined_up(self.root, tasks, done, skipped))) or search.budget_left < 0:
                return is_found
        return False

    def lined_up(self, node: TaskNode, subtasks: Sequence[Any], done: int, skipped: int) -> list[Any]:
        """Of the `done` subtasks, the first `skipped` are left out. Each of the rest takes over from its namesake."""
        items: list[Any] = [*map(Done, node.children[:skipped])]
        items += [item if follows_facts(item) else task_in(item) for item in subtasks[skipped:done]]
        left = node.children[done:][::-1] if done == node.finished else []
        for item in subtasks[done:]:
            old = left.pop() if left and left[-1].is_namesake(item) else None
            items.append(item if old is None or old.kind is NodeKind.STEP else _OldTask(item, old, self))
        return items

    def works_from_start(self, node: TaskNode, tasks: Sequence[Any], search: TaskSearch, strict: bool = False) -> bool:
        """From where the task began. Unless it is `strict`, only a step that is to be avoided counts against them."""
        if not (search.avoid or strict) or not node.notes.undo:
            return True
        space = self.consult(self.history.at_start_of(node))
        trial = TaskSearch(search.domain, space, search.avoid, search.budget_left)
        trial.laters_to_pass = _LATERS_PASSED * bool(search.avoid)
        return self.finds_plan(trial, search, tasks) or not (trial.has_avoided or strict)

    def finds_plan(self, trial: TaskSearch, outer: TaskSearch, tasks: Sequence[Any], then: Todo = None) -> bool:
        """By a search on other facts, at the cost of the outer one."""
        was_seeking, self.seeks_better, is_found = self.seeks_better, False, False
        with contextlib.suppress(Exception):
            is_found = trial.run(tasks, then)
        self.seeks_better, outer.budget_left = was_seeking, trial.budget_left
        return is_found

    def guarded(self, method: Function, state: Any, *args: Any) -> Any:
        try:
            return method(state, *args)
        except Exception as error:
            self.error = error

    def _without_own_changes(self, tasks: Sequence[Any]) -> Sequence[Any]:
        """An argument keeps its old value if the new one is that of a fact which the plan itself has changed."""
        history, root = self.history, self.root
        if len(tasks) != len(root.children):
            return tasks
        before, now = history.at_start_of(root), history.expected
        own = [(value_at(at, before), value_at(at, now)) for at in history.premises if at not in history.moved]
        news = [value_at(at, history.now) for at in history.moved]

        def kept(old: Any, new: Any) -> Any:
            is_list = type(new) is AnySequence
            is_own = type(old) is (tuple if is_list else type(new)) and (old, new) in own and new not in news
            return new if not is_own else thaw(old, None) if is_list else old

        return [
            tuple(map(kept, node.task, task)) if type(task) is tuple and len(task) == len(node.task) else task
            for node, task in zip(root.children, tasks, strict=True)
        ]


class _Choice:
    """The ways to refine one task of the old tree."""

    def __init__(self, repair: Repair, search: RecordingSearch, item: Any, node: TaskNode, branch: Branch) -> None:
        self._repair, self._history, self._search = repair, repair.history, search
        self._item, self._node, (self._todo, self._trace) = item, node, branch
        self._methods, self._args, _ = search.domain.methods_of(item)
        self._method, self._is_same = self._methods[node.rank], described(item) == node.task
        alias, given = node.notes.alias if self._is_same else None, node.notes.given or {}
        self._notes = replace(node.notes, lapsed={}, alias=alias, given=given) if node.is_begun else Notes()
        self._last_resorts: list[Refinement] = []

    def of_begun_task(self) -> Iterator[Function]:
        ranks = list(range(len(self._methods)))
        if self._is_same:
            for rank in ranks[: self._node.rank] if self._repair.seeks_better and not steps_in(self._trace) else ():
                if self._takes_over(rank):
                    ranks.remove(rank)
                    yield from self.anew(rank, is_urged=True)
            yield from self._confirmed()
        for rank in ranks:
            if self._works_from_start(rank):
                yield from self.anew(rank, is_urged=False)
        yield from () if self._search.avoid else self._last_resorts

    def of_task_ahead(self) -> Iterator[Function]:
        method, rank = self._method, self._node.rank
        yield from self._methods[:rank] if self._repair.seeks_better else ()
        self._search.space.bring_about(self._repair.thawed(taken_back := self._node.notes.pending))
        tried = self._ask(method, self._search.space)
        if tried is None and self._is_on_course():
            writes = {ref: stored(new) for ref, new in self._search.space.writes().items()}
            yield from self._lapsed(with_values_at(self._history.present, self._history.still_declared(writes)))
        elif tried and not tried.writes:
            yield from self._carrying_on(tried.subtasks, {})
        if tried is None or tried.writes or isinstance(method, Achieve):
            yield Refinement(method, rank, method, Notes(pending=taken_back))  # an explanation may say that it declines
        yield from self._methods[rank + 1 :]

    def anew(self, rank: int, is_urged: bool = True) -> Iterator[Function]:
        """The method on the present facts. Its first subtasks are skipped if they are done, and it cannot tell."""
        node, method, history, space = self._node, self._methods[rank], self._history, self._search.space
        mark, present = len(space.trail), self._ask(method, space)
        taken_back: Writes = {}
        if rank == node.rank and (present is None or present.writes):
            taken_back = self._writes_taken_back(node.open_tasks() if present else [node])
            space.bring_about(self._repair.thawed(taken_back))
        if (self._ask(method, space) if taken_back else present and present.writes) and not isinstance(method, Achieve):
            yield Refinement(method, rank, method, Notes(pending=taken_back))  # nothing was done with what it writes
            return
        space.undo(mark)
        if present is None:
            yield Refinement(method, rank, partial(self._repair.guarded, method), Notes())
        if isinstance(method, Achieve):
            yield from [self._pursuing(rank, present.subtasks[0], [], self._notes)] if present else ()
            return
        at_start = present
        if (node.notes.undo or history.start) and (present or (rank == node.rank and not self._is_same)):
            at_start = self._ask(method, self._repair.consult(history.at_start_of(node)))
        subtasks = () if at_start is None or at_start.writes else at_start.subtasks
        done = node.skippable(subtasks)
        if present and at_start and are_alike(present.subtasks, at_start.subtasks):
            yield from self._lined_up(rank, present.subtasks, node.skippable(present.subtasks), self._notes)
            return
        is_undisturbed = not any(_clash(moved, own) for moved in history.moved for own in node.notes.undo)
        goes_on = done > 0 and (present is None or (done == node.finished and is_undisturbed))
        if goes_on and (rank != node.rank or not self._is_same):
            yield Refinement(method, rank, self._repair.lined_up(node, subtasks, done, done), self._notes)
        if present:
            afresh = Refinement(method, rank, present.subtasks, Notes(alias=self._notes.alias))
            names = {child.asked_as[:1] for child in node.children}
            has_nothing_new = at_start is None and all(described(item)[:1] in names for item in present.subtasks)
            if not is_urged and self._is_same and is_undisturbed and (goes_on or has_nothing_new):
                self._last_resorts.append(afresh)
            else:
                yield afresh

    def _ask(self, method: Function, space: Workspace) -> Tried | None:
        return _ask(method, space, self._args)

    def _works_from_start(self, rank: int, strict: bool = False) -> bool:
        task = Among(self._item, [self._methods[rank]])
        return self._repair.works_from_start(self._node, [task], self._search, strict)

    def _lined_up(self, rank: int, subtasks: Sequence[Any], done: int, notes: Notes) -> Iterator[Refinement]:
        """First with all skipped that is done, and then with more and more of it done again."""
        method = self._methods[rank]
        for skipped in range(done, -1, -1) if not notes.lapsed else [done]:
            if skipped == done - 1 and rank == self._node.rank:
                now = self._ask(method, self._search.space)
                if not self._works_from_start(rank, now is not None and not are_alike(now.subtasks, subtasks)):
                    return
            yield Refinement(method, rank, self._repair.lined_up(self._node, subtasks, done, skipped), notes)

    def _writes_taken_back(self, starting_again: list[TaskNode]) -> Writes:
        """So that what their methods write counts once."""
        writes: Writes = {}
        for node in starting_again:
            method, then = self._search.domain.methods_named(node.task[0])[node.rank], self._history.as_chosen(node)
            args = self._args if node is self._node and not node.is_exact else node.task[1:]
            tried = _ask(method, self._repair.open_on(then), args)
            for ref, new in tried.writes.items() if tried else ():
                old, now = value_at(ref, then), writes.get(ref, self._search.space.facts.read(ref))
                if NUMBERS.issuperset(map(type, (old, new, now))):
                    writes[ref] = now - (new - old) if now != old else old
                else:
                    writes.setdefault(ref, old)
        return writes

    def _confirmed(self) -> Iterator[Refinement]:
        """The chosen method is shown the changes from outside, but not the effects of its own subtasks."""
        node, history = self._node, self._history
        space = self._repair.consult(values := history.at_start_of(node))
        if (tried := self._ask(self._method, space)) is None:
            yield from self._lapsed(values)
            return
        is_unmoved = node.is_exact and not node.notes.lapsed and not self._has_read_news(space)
        if tried.writes and not is_unmoved:  # the steps have used what it wrote, so that must stand
            before = self._ask(self._method, self._repair.consult(history.as_chosen(node)))
            if before is None or before.writes != tried.writes:
                return
            is_unmoved = are_alike(before.subtasks, tried.subtasks)
        if is_unmoved and (kept := self._stored_subtasks()) is not None:
            subtasks = _as_written(kept, tried.subtasks)
        else:
            subtasks = _with_spent_things(node, tried.subtasks)
        if space.tables and not are_alike(subtasks, tried.subtasks):  # it found things that the plan does not use
            space.tables.relied_on.clear()
        yield from self._carrying_on(subtasks, {})

    def _lapsed(self, present: Values) -> Iterator[Refinement]:
        """For a method that no longer applies. It is shown each change, one by one, unless that makes it decline.

        There is no way on if the change that stops it is to a fact from which a remaining argument came.
        """
        node, values, lapsed, shown = self._node, self._history.as_chosen(self._node), dict[Ref, Value](), set[Ref]()
        tried = self._ask(self._method, space := self._repair.consult(values))
        if tried is None or tried.writes:  # the old facts are not to be had: it went by a table, or by no fact at all
            if (kept := self._stored_subtasks()) is not None and (tried is None or node.is_begun):
                lost = (part for premise in self._history.moved_things for part in _parts(premise.version))
                if set(self._arguments_left(kept)).isdisjoint(lost):
                    yield from self._carrying_on(OwnTypes().revive(tuple(kept)), node.notes.lapsed)
            return

        def arguments_with(ref: Ref, value: Value) -> list[Value] | None:
            other = self._ask(self._method, self._repair.consult(with_values_at(values, {ref: value})))
            return other and self._arguments_left(other.subtasks)

        def news() -> Iterator[Ref]:
            return (at for at in space.refs_read() if at not in shown and value_at(at, values) != value_at(at, present))

        while ref := next(news(), None):
            shown.add(ref)
            old, new = value_at(ref, values), value_at(ref, present)
            changed = with_values_at(values, exactly([ref], present))
            if other := self._ask(self._method, trial := self._repair.consult(changed)):
                values, space, tried = changed, trial, other
            elif _gave_one_of(self._arguments_left(tried.subtasks), old, new, partial(arguments_with, ref)):
                return
            else:
                lapsed |= exactly([ref], values)
        yield from self._carrying_on(_with_spent_things(node, tried.subtasks), lapsed)

    def _stored_subtasks(self) -> list[Any] | None:
        """If those that are left can be had that way."""
        children = self._node.children
        if isinstance(self._method, Achieve) or not all(child.is_exact or child.is_finished for child in children):
            return None
        return [Later(child.asked_as) if child.is_later else child.asked_as for child in children]

    def _arguments_left(self, subtasks: Sequence[Any]) -> list[Value]:
        return [part for item in subtasks[self._node.finished :] for part in _parts(described(item)[1:])]

    def _has_read_news(self, space: Workspace) -> bool:
        if space.tables and space.tables.has_relied_on_any_of(self._history.moved_things):
            return True
        return any(_clash(moved, ref) for ref in space.refs_read() for moved in self._history.moved)

    def _carrying_on(self, subtasks: Sequence[Any], lapsed: Writes) -> Iterator[Refinement]:
        node, notes, space = self._node, replace(self._notes, lapsed=lapsed), self._search.space
        if not isinstance(self._method, Achieve):
            yield from self._lined_up(node.rank, subtasks, node.skippable(subtasks, is_same_method=True), notes)
            return
        subgoal, left = subtasks[0], [child.task for child in node.children[node.finished :]]
        is_ending = len(left) == 1 and self._search.goes_on_with(left[0])
        is_worthwhile = is_ending or (not subgoal.is_met(space) and subgoal.has_options_for(left, space))
        if is_worthwhile and (node.is_begun or self._is_on_course()):
            yield self._pursuing(node.rank, subgoal, left, notes)

    def _pursuing(self, rank: int, subgoal: Subgoal, left: list[Any], notes: Notes) -> Refinement:
        """Of GOAP's finished steps only the jobs are remembered, as the state tells it the rest."""
        done, jobs = subgoal.jobs_done(self._node.children[: self._node.finished] if rank == self._node.rank else ())
        is_enough = left and all(sum(task[0] == job.name for task in left) >= jobs.count(job) for job in jobs)
        rest = [*left, Reached(subgoal.goal)] if is_enough else [replace(subgoal, jobs=jobs)]
        return Refinement(self._methods[rank], rank, [*map(Done, done), *rest], notes)

    def _takes_over(self, rank: int) -> bool:
        """Whether a method of higher priority works now, and does not owe that to the plan's own steps alone."""
        repair, history, search = self._repair, self._history, self._search
        if self._ask(self._methods[rank], search.space) is None:
            return False

        def works(space: Workspace) -> bool:
            trial = RecordingSearch(search.domain, space, search.avoid, search.budget_left)
            trial.under_way = search.under_way
            return repair.finds_plan(trial, search, [_OldTask(self._item, self._node, repair, rank)], self._todo)

        if works(present := repair.open_on(history.present)):
            if present.tables and present.tables.has_relied_on_any_of(history.moved_things):
                return True
            if history.moved and not works(repair.open_on(history.expected)):
                return True
            # The plan's steps have let it in, but it may have a reason of its own as well.
            at_start, as_chosen = history.at_start_of(self._node), history.as_chosen(self._node)
            if works(repair.consult(at_start)) and history.moved and not works(repair.open_on(as_chosen)):
                return True
        repair.consulted.append(present)
        return False

    def _is_on_course(self) -> bool:
        """Whether the steps before this task are those after which its method was chosen."""
        old = self._history.steps[self._history.done : self._node.start]
        return steps_in(self._trace) == len(old) and [a[0] for a in actions_of(self._trace)] == [s.name for s in old]


def _clash(one: Ref, other: Ref) -> bool:
    return overlaps(one, other) or overlaps(other, one)


def _gave_one_of(arguments: list[Value], old: Value, new: Value, rerun: Callable[[Value], list[Value] | None]) -> bool:
    """Whether a fact did, which has gone from `old` to `new`."""
    if type(old) is bool or not arguments:
        return False
    if type(old) in NUMBERS and (others := when_nudged(old, rerun)) is not None:
        return others != arguments
    return new is None or any(part in arguments for part in _parts(old) if part not in _parts(new))


def _as_written(kept: list[Any], fresh: Sequence[Any]) -> Sequence[Any]:
    """The stored subtasks count, as a method may pick at random. Where the new ones are alike, they have the types."""

    def better(old: Any, new: Any) -> Any:
        compared = slice(1 if follows_facts(new) else None)  # it must go on following its facts
        return new if described(new)[compared] == described(old)[compared] else old

    return list(map(better, kept, fresh)) if len(kept) == len(fresh) else kept


def _with_spent_things(node: TaskNode, subtasks: Sequence[Any]) -> Sequence[Any]:
    """A method that is run again picks another thing for one that the plan has used up. That is no change of mind."""
    if not node.notes.spent or len(subtasks) != len(node.children):
        return subtasks
    pairs = [
        list(zip(child.task, item, strict=True)) if type(item) is tuple and len(item) == len(child.task) else []
        for child, item in zip(node.children, subtasks, strict=True)
    ]
    begun = [pair for child, parts in zip(node.children, pairs, strict=True) if child.is_begun for pair in parts[1:]]
    return [
        tuple([old if old in node.notes.spent and (old, new) in begun else new for old, new in parts]) or item
        for item, parts in zip(subtasks, pairs, strict=True)
    ]


def _parts(value: Value) -> Iterator[Value]:
    """The numbers and strings in it."""
    if isinstance(value, tuple | Mapping):
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from _parts(part)
    elif value is not None and type(value) is not bool:
        yield value
