"""The search as an NPC needs it, which keeps the tree of tasks and tells the methods' reads from the operators'."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from retinue.model.steps import Call, Step
from retinue.planners.htn.derivation import written_by_methods
from retinue.planners.htn.language import Domain, Function
from retinue.planners.htn.operators import Outcome, Run, bring_about, perform
from retinue.planners.htn.search import Ancestry, Event, Search, Trace, depth_of, steps_in
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.workspace import Workspace

_MOST_LOGGED = 400
"""After methods have made so many reads, telling them from the operators' costs more than the search itself."""


class OpenStep(NamedTuple):
    """A step that is under way, with what it will leave. That stands in for its operator if a plan starts with it."""

    step: Step
    outcome: Outcome


class RecordingSearch(Search):
    """On a logged workspace. Its trace has the whole tree of tasks, and it keeps track of who read and wrote what."""

    __slots__ = ("_ends", "_room", "events", "grounds", "late", "under_way")

    def __init__(
        self,
        domain: Domain,
        space: Workspace,
        avoid: tuple[Call, ...],
        budget: int,
        under_way: OpenStep | None = None,
    ) -> None:
        super().__init__(domain, space, avoid, budget)
        self.under_way, self._room = under_way, _MOST_LOGGED
        self._ends = [0]
        """The length of the trail at the start, and after each step."""
        self.late: Outcome = {}
        """What methods wrote before the step that is under way, and it does not carry."""
        self.events: list[Event] = []
        """Those that read anything, on any branch."""
        self.grounds: dict[Any, int] = {}
        """What else was read, each with the most steps that had been taken by then."""

    @property
    def has_logged_all(self) -> bool:
        return self._room >= 0

    def goes_on_with(self, action: Any) -> bool:
        return self.under_way is not None and (action[0], stored(action[1:])) == self.under_way.step.call

    def take(self, item: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        space, steps = self.space, trace.steps if trace else 0
        operator, args = self.domain.operators[item[0]], item[1:]
        since = self._ends[steps]
        run: Run | None
        prepared = space.written(since, True) if len(space.trail) > since or space.mutables else None
        if space.log:
            self.file_reads(trace)
        if self.under_way and not steps and self.goes_on_with(item):
            run = self._finish(self.under_way)
        elif (self.avoid and (item[0], tuple(args)) in self.avoid) or (
            run := perform(operator, args, space, prepared)
        ) is None:
            return None
        else:
            self._ends[steps + 1 :] = (len(space.trail),)
        reads = tuple(space.log)
        event = Event(item, trace, steps + 1, ancestry[3] if ancestry else 0, operator, reads, run)
        if reads:
            self.events.append(event)
            space.log.clear()
        return event

    def _finish(self, open_step: OpenStep) -> Run:
        """What methods have written now, and had not when the step began, is left for the next step to carry."""
        space, carried = self.space, written_by_methods(open_step.step)
        fresh = {at: new for at, new in space.writes().items() if at not in carried or carried[at] != stored(new)}
        mark = len(space.trail)
        space.protect_mutables()
        bring_about(open_step.outcome, space)
        run = Run(None, (), space.written(mark), (), open_step.outcome, None, space.tables and space.tables.apart())
        self._ends[1:] = (len(space.trail),)
        bring_about(fresh, space)
        self.late = fresh
        return run

    def add(self, item: Any, how: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        """An event that is no step, and has the reads in the log as its own."""
        event = Event(item, trace, steps_in(trace), depth_of(ancestry), how, tuple(self.space.log))
        self.events.append(event)
        self.space.log.clear()
        return event

    def note(self, item: Any, how: Any, ancestry: Ancestry, trace: Trace) -> Trace:
        if self.space.log:
            self.file_reads(trace)
        return Event(item, trace, trace.steps if trace else 0, ancestry[3] if ancestry else 0, how)

    def fail(self, item: Any, function: Function | None, args: Any, ancestry: Ancestry, trace: Trace) -> None:
        self.file_reads(trace)
        super().fail(item, function, args, ancestry, trace)

    def file_reads(self, trace: Trace) -> None:
        if log := self.space.log:
            self.rest_on(log, steps_in(trace))
            if 0 <= self._room < len(log):
                self.space.log_operators_only()
            self._room -= len(log)
            log.clear()

    def rest_on(self, reads: Iterable[Any], steps: int) -> None:
        grounds = self.grounds
        for read in reads:
            if grounds.get(read, -1) < steps:
                grounds[read] = steps
