"""Writing down the tree of tasks that a search has chosen."""

from typing import Any

from retinue.model.values import Value
from retinue.planners.htn.decomposition import Kind, Notes, describe, pack, task_row
from retinue.planners.htn.language import Multigoal, name_of
from retinue.planners.htn.later import Later
from retinue.planners.htn.recall import Done
from retinue.planners.htn.recording_search import RecordingSearch
from retinue.planners.htn.resuming import Recalled, Way
from retinue.planners.htn.search import Directive, Event, Todo, depth_of, events_of
from retinue.planners.htn.slots import Place


class Record:
    """choices: each action, and each task with the rank of its method."""

    def __init__(self, search: RecordingSearch) -> None:
        self.events = events_of(search.trace)
        self.steps = [event for event in self.events if event.run is not None]
        self.choices: list[tuple[Event, int]] = []
        self._rows: list[Any] = []
        self._notes: dict[int, Notes] = {}
        is_later = False
        for event in self.events:
            how, rank = event.how, 0
            if event.run is not None:
                self._rows.append(event.depth)
            elif how is None:
                self._rows.append(task_row(event.depth, Kind.TASK, *describe(event.item), is_later))
            elif type(how) is Done:
                task, is_exact = describe(how.node.notes.alias or how.node.task)
                is_exact &= how.node.is_exact
                self._rows.append(task_row(event.depth, Kind.DONE, task, is_exact, how.node.is_later))
            elif not isinstance(how, Directive):
                rank = how.rank if type(how) is Way else search.domain.methods_of(event.item)[0].index(how)
                if type(how) is Way:
                    self._notes[len(self._rows)] = how.notes
                self._rows.append(task_row(event.depth, Kind.TASK, *describe(event.item), is_later, name_of(how), rank))
            self.choices.append((event, rank))
            is_later = type(how) is Later
        self._defer(search.deferred)

    def packed(self, root: Notes | None, start: dict[Place, Value]) -> Value:
        return pack(self._rows, self._notes if root is None else {-1: root, **self._notes}, start)

    def _defer(self, todo: Todo) -> None:
        while todo is not None:
            item, ancestry, todo = todo
            item = item.item if isinstance(item, Recalled) else item
            task = item.task if isinstance(item, Later) else item
            if isinstance(task, tuple | list | Multigoal):
                self._rows.append(task_row(depth_of(ancestry), Kind.DEFERRED, *describe(task), task is not item))
