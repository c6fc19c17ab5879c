"""The search as an NPC needs it, which keeps the tree of tasks and tells the methods' reads from the operators'."""

from collections.abc import Iterable
from typing import Any, cast

from retinue.model.steps import Call
from retinue.planners.htn.language import Domain, Function
from retinue.planners.htn.search import Ancestry, Event, Search, Trace, depth_of, steps_in
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.workspace import Workspace

_MOST_LOGGED = 400
"""After methods have made so many reads, telling them from the operators' costs more than the search itself."""


class RecordingSearch(Search):
    """On a logged workspace. Its trace has the whole tree of tasks, and it keeps track of who read what.

    under_way: a call that has begun, with what stands in for its operator if a plan starts with it.
    """

    __slots__ = ("_room", "events", "grounds", "under_way")

    def __init__(
        self,
        domain: Domain,
        space: Workspace,
        avoid: tuple[Call, ...],
        budget: int,
        under_way: tuple[Call, Function] | None = None,
    ) -> None:
        super().__init__(domain, space, avoid, budget)
        self.under_way, self._room = under_way, _MOST_LOGGED
        self.events: list[Event] = []
        """Those that read anything, on any branch."""
        self.grounds: dict[Any, int] = {}
        """What else was read, each with the most steps that had been taken by then."""

    @property
    def has_logged_all(self) -> bool:
        return self._room >= 0

    def goes_on_with(self, action: Any) -> bool:
        return self.under_way is not None and (action[0], stored(action[1:])) == self.under_way[0]

    def take(self, item: Any, ancestry: Ancestry, trace: Any) -> Trace:
        self.file_reads(trace)
        space, steps, operator = self.space, steps_in(trace), self.domain.operators[item[0]]
        mark = len(space.trail)
        if self.under_way and not steps and self.goes_on_with(item):
            self.under_way[1](space.state)
        elif super().take(item, ancestry, trace) is None:
            return None
        return self.add(item, operator, ancestry, trace, slice(mark, len(space.trail)))

    def add(self, item: Any, how: Any, ancestry: Ancestry, trace: Any, trail: slice | None = None) -> Trace:
        """An event that has the reads in the log as its own. With a `trail`, it is a step."""
        steps = steps_in(trace) + (trail is not None)
        event = Event(item, trace, steps, depth_of(ancestry), how, tuple(self.space.log), trail)
        if event.reads:
            self.events.append(event)
            self.space.log.clear()
        return cast(Trace, event)

    def note(self, item: Any, how: Any, ancestry: Ancestry, trace: Any) -> Any:
        self.file_reads(trace)
        return Event(item, trace, steps_in(trace), depth_of(ancestry), how)

    def fail(self, item: Any, function: Function | None, args: Any, ancestry: Ancestry, trace: Trace) -> None:
        self.file_reads(trace)
        super().fail(item, function, args, ancestry, trace)

    def file_reads(self, trace: Trace) -> None:
        if log := self.space.log:
            self.rest_on(log, steps_in(trace))
            if 0 <= self._room < len(log):
                self.space.stop_logging()
            self._room -= len(log)
            log.clear()

    def rest_on(self, reads: Iterable[Any], steps: int) -> None:
        grounds = self.grounds
        for read in reads:
            if grounds.get(read, -1) < steps:
                grounds[read] = steps
