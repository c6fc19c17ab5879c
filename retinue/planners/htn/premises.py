"""The reads on which the choice of a plan rests."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from retinue.model.refs import Ref, fact_of, keys_of
from retinue.model.values import Value
from retinue.planners.htn.derivation import Replay
from retinue.planners.htn.language import Function
from retinue.planners.htn.operators import Run
from retinue.planners.htn.recording_search import RecordingSearch
from retinue.planners.htn.search import (
    Ancestry,
    Directive,
    Event,
    Search,
    Todo,
    Trace,
)
from retinue.planners.htn.slots import ref_of
from retinue.planners.htn.tables import ABSENT, ATOMIC, EVERY_KEY, variable_in
from retinue.planners.htn.workspace import Workspace

_LOOKING_AHEAD = 64
"""The expansions that one plan may spend on finding what could interrupt it later."""


def grounds_of(search: RecordingSearch, events: list[Event]) -> dict[Any, int]:
    """What methods read, what rejected branches read, and what went into a value that those read. As the log has it."""
    search.file_reads(search.trace)
    if not search.has_logged_all:  # then a method may have read anything that was read or written
        space = search.space
        unlogged = dict.fromkeys(space.reads, 0)
        for table, key, _ in space.trail:
            if table is not space.tables and key is not ABSENT:
                unlogged[table.name, key] = 0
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


@dataclass(slots=True, eq=False)
class _Among(Directive):
    item: Any
    methods: Sequence[Function]

    def follow(self, search: Search, ancestry: Ancestry, todo: Todo, trace: Trace) -> None:
        search.offer(self.methods, self.item, ancestry, todo, trace)


class Lookahead:
    """Tries the methods that were passed over on the states that the steps lead to, for what they read there.

    `armed and sees_enemy` does not get as far as the enemy until a step has armed the NPC.
    What they read of `facts` joins `premises`. `spaces` are those on which it has tried methods.
    """

    __slots__ = ("_budget", "_facts", "_last", "_path", "_premises", "_search", "_watched", "spaces")

    def __init__(self, search: Search, facts: Mapping[str, Value], premises: dict[Ref, None]) -> None:
        self._search, self._facts, self._premises, self._budget = search, facts, premises, _LOOKING_AHEAD
        self._watched: dict[str, set[tuple[Value, ...]]] = {name: {()} for name in search.space.tables or ()}
        """Of each fact, the outermost keys among the premises. No key stands for the whole."""
        self._watch(premises)
        self._path: list[Event] = []
        self._last: Run | None = None
        self.spaces: list[Workspace] = []

    def reach(self, event: Event, replay: Replay) -> None:
        """Call it for each of the plan's events in turn, before `replay` goes past that."""
        path, last = self._path, self._last
        while path and path[-1].depth >= event.depth:
            path.pop()
        if event.rank:
            path.append(event)
        elif event.run is not None:
            if path and last and self._budget > 0 and self._is_news(last):
                for task in reversed(path):
                    if task.steps != event.steps - 1 and self._budget > 0:  # else it was decomposed on this very state
                        self._try(task, replay.workspace(last.tables_after))
            self._last = event.run

    def _is_news(self, run: Run) -> bool:
        """A method does as it did before, unless the step has written something that a method read."""
        for ref in (*map(ref_of, (*run.writes, *(run.prepared or ()))), *run.ruled):
            keys, watched = keys_of(ref)[:1], self._watched.get(fact_of(ref))
            if watched and (not keys or () in watched or keys in watched):
                return True
        return False

    def _watch(self, refs: Iterable[Ref]) -> None:
        for ref in refs:
            self._watched.setdefault(fact_of(ref), set()).add(keys_of(ref)[:1])

    def _try(self, task: Event, space: Workspace) -> None:
        domain = self._search.domain
        trial = Search(domain, space, self._search.avoid, self._budget)
        with contextlib.suppress(Exception):  # the domain never promised to cope with this state
            trial.run([_Among(task.item, domain.methods_of(task.item)[0][: task.rank])])
        self._budget = trial.budget_left
        self.spaces.append(space)
        self._premises.update(refs := dict.fromkeys(space.refs_read(self._facts)))
        self._watch(refs)
