"""The reads on which the choice of a plan rests."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from retinue.planners.htn.derivation import Replay
from retinue.planners.htn.language import Function
from retinue.planners.htn.recording_search import RecordingSearch
from retinue.planners.htn.search import (
    Ancestry,
    Directive,
    Event,
    Search,
    Todo,
    Trace,
)
from retinue.planners.htn.tables import ABSENT, ATOMIC, EVERY_KEY, variable_in
from retinue.planners.htn.workspace import Workspace

_LOOKING_AHEAD = 64
"""The expansions that one plan may spend on finding what could interrupt it later."""


def grounds_of(search: RecordingSearch, events: list[Event]) -> dict[Any, int]:
    """What methods read, what rejected branches read, and what went into a value that those read. As the log has it."""
    search.file_reads(search.trace)
    if not search.has_logged_all:  # then a method may have read anything that was read or written
        space = search.space
        written = [(table.name, key) for table, key, _ in space.trail if table is not space.tables]
        unlogged = dict.fromkeys([*space.reads, *(slot for slot in written if slot[1] is not ABSENT)], 0)
        search.grounds = unlogged | search.grounds
        if not space.tables:
            return search.grounds
    if not search.events:
        return search.grounds
    final = set(map(id, events))
    for event in search.events:
        if id(event) not in final:
            search.rest_on(event.reads, event.steps)
    grounds = search.grounds
    for event in reversed(events) if grounds else ():
        if event.reads and event.run is not None and _is_read_later(event, grounds):
            search.rest_on(event.reads, event.steps - 1)
    return grounds


def _is_read_later(event: Event, grounds: dict[Any, int]) -> bool:
    """Whether something that the step wrote is among the grounds from then on."""
    steps = event.steps
    for (name, key), value in event.run.writes.items():
        variable = variable_in(name, key)
        for read in ((name, key), (name, EVERY_KEY), (variable, None)):
            if grounds.get(read, -1) >= steps:
                return True
        if type(value) not in ATOMIC and isinstance(value, dict):
            later = (read for read, then in grounds.items() if then >= steps and type(read) is not int)
            if any(variable_in(*read) == variable for read in later):
                return True
    return False


@dataclass(frozen=True, slots=True, eq=False)
class _Among(Directive):
    item: Any
    methods: Sequence[Function]

    def follow(self, search: Search, ancestry: Ancestry, todo: Todo, trace: Trace) -> None:
        search.offer(self.methods, self.item, ancestry, todo, trace)


def looking_ahead(search: Search, events: list[Event], watched: set[str]) -> Iterator[Workspace]:
    """Try the methods that were passed over on the states that the steps lead to, for what they read there.

    `armed and sees_enemy` does not get as far as the enemy until a step has armed the NPC.
    events: those of the plan, with their ranks. watched: the facts among the premises.
    """
    space, budget, is_news = search.space, _LOOKING_AHEAD, False
    replay, tables = Replay(space, ()), None
    path: list[Event] = []
    for event in events:
        while path and path[-1].depth >= event.depth:
            path.pop()
        if (run := event.run) is None:
            if event.rank:
                path.append(event)
            continue
        for task in reversed(path) if is_news else ():
            if task.steps == event.steps - 1:
                continue  # it was decomposed on this very state
            trial = Search(search.domain, replay.workspace(tables), search.avoid, budget)
            with contextlib.suppress(Exception):  # the domain never promised to cope with this state
                trial.run([_Among(task.item, search.domain.methods_of(task.item)[0][: task.rank])])
            yield trial.space
            if (budget := trial.budget_left) <= 0:
                return
            watched.update([variable_in(*slot) for slot in trial.space.reads])
        is_news = not watched.isdisjoint([*replay.skip(run), *(fact for fact, _ in run.ruled)])
        tables = run.tables_after
