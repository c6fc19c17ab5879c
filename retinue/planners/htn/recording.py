"""Writing down the tree of tasks that a search has chosen."""

from typing import Any

from retinue.model.refs import Ref
from retinue.model.values import Value
from retinue.planners.htn.decomposition import Kind, Notes, describe, pack, task_row
from retinue.planners.htn.language import Multigoal, name_of
from retinue.planners.htn.later import Later
from retinue.planners.htn.recall import Done
from retinue.planners.htn.recording_search import RecordingSearch
from retinue.planners.htn.resuming import Recalled, Way
from retinue.planners.htn.search import Event, Todo, depth_of, events_of

_TASK = Kind.TASK.value  # an enum's members are slow to look up and to multiply


class Record:
    """has_passed_over: whether any task has another method than its first."""

    def __init__(self, search: RecordingSearch) -> None:
        self.events = events_of(search.trace)
        self.steps: list[Event] = []
        self.has_passed_over = False
        self._rows: list[Any] = []
        self._notes: dict[int, Notes] = {}
        rows, methods_of, is_later = self._rows, search.domain.methods_of, False
        for event in self.events:
            item, how = event.item, event.how
            if event.run is not None:
                self.steps.append(event)
                rows.append(event.depth)
            elif callable(how):
                if type(how) is Way:
                    event.rank, self._notes[len(rows)] = how.rank, how.notes
                else:
                    event.rank = methods_of(item)[0].index(how)
                if event.rank:
                    self.has_passed_over = True
                rows.append(task_row(event.depth, _TASK, describe(item), is_later, name_of(how), event.rank))
            elif how is None:
                rows.append(task_row(event.depth, _TASK, describe(item), is_later))
            elif type(how) is Done:
                task, is_exact = describe(how.node.notes.alias or how.node.task)
                rows.append(task_row(event.depth, Kind.DONE, (task, is_exact and how.node.is_exact), how.node.is_later))
            is_later = type(how) is Later
        self._defer(search.deferred)

    def packed(self, root: Notes | None, start: dict[Ref, Value]) -> Value:
        return pack(self._rows, self._notes if root is None else {-1: root, **self._notes}, start)

    def _defer(self, todo: Todo) -> None:
        while todo is not None:
            item, ancestry, todo = todo
            item = item.item if isinstance(item, Recalled) else item
            task = item.task if isinstance(item, Later) else item
            if isinstance(task, tuple | list | Multigoal):
                self._rows.append(task_row(depth_of(ancestry), Kind.DEFERRED, describe(task), task is not item))
