"""The steps and methods that a search steers clear of, and when one may be tried again.

A failure is remembered as a call. That of a method is named after its task too, as in `travel > by_taxi('park')`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from retinue.model.steps import Call, aim_of
from retinue.planners.htn.decomposition import (
    Expansion,
    Refinement,
    TaskNode,
    Trace,
    described,
    lineage,
    rank_of,
    steps_in,
)
from retinue.planners.htn.domain import Domain, Function, name_of
from retinue.planners.htn.values import stored
from retinue.planners.protocol import Query

_FURTHEST = 32
"""A remedy is looked for among so many of the tasks around a step."""
_MOST_REMEMBERED = 16


def method_call(domain: Domain, task: Sequence[Any], rank: int) -> Call:
    """Of a task as it is described. A method goes by its number if its name would not tell it from the others."""
    names = list(map(name_of, domain.methods_named(task[0])))
    is_named = names[rank] != "<lambda>" and names.count(names[rank]) == 1
    return f"{task[0]} > {names[rank] if is_named else f'method {rank + 1}'}", tuple(task[1:])


class Avoider:
    """One search's.

    accepted: the aims that the old plan has taken on in spite of their failures.
    just_failed: the aim of the step at which it has stopped.
    """

    def __init__(
        self, domain: Domain, query: Query | None, accepted: Collection[Call] = (), just_failed: Call | None = None
    ) -> None:
        self._domain, self._query, self._accepted, self.just_failed = domain, query, accepted, just_failed
        self.calls = query.avoid if query else ()
        self._names = {name for name, _ in self.calls}
        self.endless: dict[Call, None] = {}
        """The aims of the methods that have run out of budget."""
        self.dead_ends: dict[TaskNode, Call] = {}
        """The old tasks whose methods have led to a `Later` that has no plan."""
        self.met: list[Call] = []
        """The aims that the search has turned back from, in order."""
        self.has_avoided = False
        """Whether the query asked for any of that."""
        self.passed: tuple[Call, ...] = ()
        """The aims for which the latest method's predecessors were passed over."""
        self.met_before = 0
        """How many had been met before its task."""

    def apart(self, barred: Iterable[Call] = ()) -> "Avoider":
        """For a trial beside the search, which is also to leave out these methods."""
        other = Avoider(self._domain, self._query, self._accepted, self.just_failed)
        other.endless = self.endless | dict.fromkeys(barred)
        return other

    def stops_step(self, action: Any, parent: Trace, trace: Trace) -> bool:
        return action[0] in self._names and self._stops((action[0], stored(action[1:])), parent, trace, {})

    def allowed(
        self, methods: Iterable[Function], item: Any, parent: Trace, trace: Trace, earlier: tuple[Call, ...] = ()
    ) -> Iterator[Function]:
        """earlier: what the task has passed over under earlier plans. It does not go back to those methods."""
        met_before, task = len(self.met), None
        for method in methods:
            if self._names or self.endless or earlier:
                task = task or described(item)
                call = method_call(self._domain, task, rank_of(method, item, self._domain))
                if (aim := aim_of(call)) in self.endless or (aim in earlier and aim not in self._accepted):
                    self.met.append(aim)
                    continue
                if self._stops(call, parent, trace, {task[0]: steps_in(trace)}):
                    continue
            met = self.met[met_before : met_before + _MOST_REMEMBERED]
            self.passed = tuple(dict.fromkeys([*earlier, *met]))[-_MOST_REMEMBERED:] if met else earlier
            self.met_before = met_before
            yield method

    def stopped_among(self, names: Collection[str], parent: Trace, trace: Trace) -> tuple[Call, ...]:
        """The steps that another planner is to avoid here."""
        return tuple([c for c in self.calls if c[0] in names and self._is_barred(c, parent, trace, {})])

    def turn_back(self, calls: Iterable[Call]) -> None:
        for call in calls:
            self.met.append(aim_of(call))
            self.has_avoided = True

    def _stops(self, call: Call, parent: Trace, trace: Trace, inner: dict[str, int]) -> bool:
        if is_barred := self._is_barred(call, parent, trace, inner):
            self.turn_back([call])
        return is_barred

    def _is_barred(self, call: Call, parent: Trace, trace: Trace, inner: dict[str, int]) -> bool:
        """Not after a remedy: where a method does something, and then takes up a task that it is already inside.

        inner: the steps that had been taken before each of the tasks further in, by name.
        """
        if self._query is None or not self._query.avoids(*call) or (aim := aim_of(call)) in self._accepted:
            return False
        has_past = False
        for task in islice(lineage(parent), _FURTHEST):
            has_past |= type(task.how) is Refinement and task.how.has_past and aim != self.just_failed
            if (steps := inner.get(name := described(task.item)[0])) is None:
                inner[name] = task.steps
            elif ((steps > task.steps or has_past) and aim in task.passed) or (
                steps > task.steps and self._is_first_try(call, task, trace)
            ):
                return False
        return True

    def _is_first_try(self, call: Call, task: Expansion, trace: Trace) -> bool:
        """Since the task began. Otherwise the task is a loop, and its earlier rounds are no remedy."""
        while trace is not None and trace.steps > task.steps:
            if type(trace.item) in (tuple, list) and trace.item[0] == call[0]:
                return False
            trace = trace.before
        return len(self.met) == task.met_before and not task.passed

    def blame_for_overrun(self, innermost: Trace, budget: int) -> bool:
        """The innermost method that has spent half the budget, or its outermost call if it recurses. False if none."""
        tasks = list(lineage(innermost))
        if (spender := next((task for task in tasks if task.budget_left >= budget // 2), None)) is None:
            return False
        outermost = next(task for task in reversed(tasks) if self._call_of(task)[0] == self._call_of(spender)[0])
        is_new = (call := aim_of(self._call_of(outermost))) not in self.endless
        self.endless[call] = None
        return is_new

    def _call_of(self, task: Expansion) -> Call:
        return method_call(self._domain, described(task.item), rank_of(task.how, task.item, self._domain))
