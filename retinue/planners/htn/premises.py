"""The reads on which the choice of a plan rests."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from retinue.model.actions import Action, rules_of
from retinue.model.steps import Step
from retinue.model.view import View
from retinue.planners.htn.history import Values, outcome_of, with_values_at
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
        search.rest_on([*space.reads, *(slot for slot in written if slot[1] is not ABSENT)], 0)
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


def looking_ahead(
    search: Search,
    choices: list[tuple[Event, int]],
    steps: Sequence[Step],
    facts: View,
    watched: set[str],
    actions: Mapping[str, Action],
    open_on: Callable[[Values], Workspace],
) -> Iterator[Workspace]:
    """Try the methods that were passed over on the states that the steps lead to, for what they read there.

    `armed and sees_enemy` does not get as far as the enemy until a step has armed the NPC.
    choices: each task and action of the plan, with the rank of its method. watched: the facts among the premises.
    """
    values, budget, is_news = dict(facts.untracked), _LOOKING_AHEAD, False
    path: list[tuple[Event, int]] = []
    for event, rank in choices:
        while path and path[-1][0].depth >= event.depth:
            path.pop()
        if event.run is None:
            path += [(event, rank)] * bool(rank)
            continue
        for task, passed_over in reversed(path) if is_news else ():
            if task.steps == event.steps - 1:
                continue  # it was decomposed on this very state
            trial = Search(search.domain, open_on(values), search.avoid, budget)
            with contextlib.suppress(Exception):  # the domain never promised to cope with this state
                trial.run([_Among(task.item, search.domain.methods_of(task.item)[0][:passed_over])])
            yield trial.space
            if (budget := trial.budget_left) <= 0:
                return
            watched |= {ref if isinstance(ref, str) else ref[0] for ref in trial.space.refs_read(values)}
        outcome = outcome_of(rules_of(steps[event.steps - 1], actions).effects, View(values, facts.statics))
        values = with_values_at(values, {place: value for place, value in outcome.items() if place[0] in values})
        is_news = any(name in watched for name, _ in outcome)
