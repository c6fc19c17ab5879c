"""What the page says of a plan: its steps and tasks, its planner's reasons, and what each step is for."""

import contextlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from retinue.deciding.why import Explainer
from retinue.inspector.names import value_in_words
from retinue.inspector.playback import Playback
from retinue.inspector.tracks import Track, extend
from retinue.machines.machine import Chart
from retinue.machines.outline import ModeOutline
from retinue.model.clock import CLOCK, NOW
from retinue.model.commands import NpcId
from retinue.model.declarations import kinds_in
from retinue.model.errors import UsageError
from retinue.model.expr import Condition, negated
from retinue.model.rates import NEVER
from retinue.model.text import number_in_words
from retinue.model.timing import ticks_until
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.results import Plan
from retinue.planners.task_tree import caption_of
from retinue.runtime.why_plan import Situation, uses_goap, when_asked, when_retargeted, why_steps
from retinue.state.crowd import Crowd
from retinue.state.entries import Record
from retinue.state.entries.claims import Retargeted
from retinue.state.entries.plans import Adopted, Queried
from retinue.state.mind import EXECUTING, Mind, ModeInstance, Phase, Schedule

Reason: TypeAlias = Mapping[Value, Value]
_Test: TypeAlias = tuple[Condition, int, int]
"""A condition, the tick in which the plan needs it, and the waiting until then, which a delay would shorten."""

_ROWS_SHOWN = 100
_REASONS_SHOWN = 500
_TARGET_FIELDS = ("step", "target", "chosen", "considered")
"""Those of the rows that `Goap` gives."""
_VERDICTS = ("chosen", "dropped", "passed over")


def plan_view(path: str, active: ModeInstance, explainer: Explainer) -> dict[str, Any]:
    """Its steps, under their tasks and methods if an HTN made it. Of a long plan, it has the current page.

    A row is its depth, its words, its kind, and the range of its steps.
    """
    view: dict[str, Any] = {"mode": path, "phase": active.phase.value, "rows": []}
    if (plan := active.plan) is None or active.phase not in (Phase.EXECUTING, Phase.WAITING):
        return view
    if tasks := explainer.tree(path, plan).tasks:
        current = max(bisect_right(tasks, active.index, key=lambda task: task.steps.start) - 1, 0)
        first = current - current % _ROWS_SHOWN
        page = tasks[first : first + _ROWS_SHOWN]
        rows = [(task.depth, caption_of(task), task.kind, task.steps.start, task.steps.stop) for task in page]
    else:
        first = active.index - active.index % _ROWS_SHOWN
        steps = enumerate(plan.steps[first : first + _ROWS_SHOWN], first)
        rows = [(0, [str(step)], "step", at, at + 1) for at, step in steps]
    left_out = {"before": first, "after": (len(tasks) or len(plan.steps)) - first - len(rows)}
    return view | {"rows": rows, "cost": number_in_words(plan.cost) if plan.cost else "", **left_out}


def times_view(mode: ModeOutline | None, active: ModeInstance, facts: View, sat_out: int) -> dict[str, Any] | None:
    """When its step began, when that and the plan were then expected to end, and its tightest deadline.

    `sat_out` is the number of others' turns for which the mind's times have yet to be moved on.
    """
    if (schedule := active.present_schedule) is None or active.phase is not EXECUTING or schedule.step_ends >= NEVER:
        return None
    ends = schedule.plan_ends if (schedule.plan_ends or NEVER) < NEVER else None
    began = None if active.run is None else active.run.began
    ticks = {"asked": active.decided, "began": began, "stepEnds": schedule.step_ends, "planEnds": ends}
    tests = _tests_ahead(mode, active, schedule) if mode else ()
    deadline = _deadline(((need, tick + sat_out, waited) for need, tick, waited in tests), facts)
    return {name: None if tick is None else tick + sat_out for name, tick in ticks.items()} | {"deadline": deadline}


def _tests_ahead(mode: ModeOutline, active: ModeInstance, schedule: Schedule) -> Iterator[_Test]:
    assert active.plan is not None
    tick, waited = schedule.step_ends, 0
    for at, ticks in enumerate((0, *schedule.later)):
        step = active.plan.steps[active.index + at]
        if step.name in mode.hours:
            hours = mode.hours[step.name].given(step.args)
            yield from ((need, tick, waited) for need in hours.requires if at)
            yield from ((need, tick + ticks - 1, waited) for need in hours.during if ticks or not at)
            waited += ticks * hours.is_a_wait
        tick += ticks
    yield from ((need, tick, waited) for need in mode.deadlines)


def _deadline(tests: Iterable[_Test], facts: View) -> tuple[int, int, str] | None:
    """Of the conditions that will hold in time, the tightest: the ticks to spare, its last good tick and its words."""
    kinds, lapses = kinds_in({NOW: CLOCK}), []
    for condition, tick, waited in tests:
        with contextlib.suppress(TypeError, ArithmeticError, UsageError):
            then = View({**facts.untracked, NOW: tick}, {}, None, kinds)
            if tick < NEVER and (ticks := ticks_until([negated(condition)], then)):
                lapses.append((waited + ticks - 1, tick + ticks - 1, str(condition)))
    return min(lapses, default=None)


def reasons_view(tick: int, plan: Plan) -> dict[str, Any]:
    """A planner's reasons as tables, with the winners marked and what each loser lacked.

    Rows that begin with the same field share a table. If that field is `stage`, each stage has its own. A row with
    `chosen=True` is a winner. A loser's `lacks` says why it lost; without one, its `score` is set against the winner's.
    """
    groups: dict[tuple[str, str], list[Reason]] = defaultdict(list)
    for row in plan.reasons[:_REASONS_SHOWN]:
        fields = {name: value for name, value in row.items() if name != "tag"}
        first = next(iter(fields), "")
        groups[str(first), str(fields.pop("stage")) if first == "stage" else ""].append(fields)
    tables = [_table(stage, rows) for (_, stage), rows in groups.items()]
    return {
        "tick": tick,
        "tables": sorted(tables, key=lambda table: not table["contest"]),
        "more": max(len(plan.reasons) - _REASONS_SHOWN, 0),
    }


def _table(stage: str, rows: list[Reason]) -> dict[str, Any]:
    """In a contest, a row's flags and what it lacks make up its verdict. Otherwise they are columns like any other."""
    winners = [row for row in rows if row.get("chosen") is True]
    is_contest = bool(winners) or any("lacks" in row for row in rows)
    fields = [(name, value) for row in rows for name, value in row.items()]
    columns = list(dict.fromkeys(name for name, value in fields if not (is_contest and _is_verdict(name, value))))
    return {
        "title": "targets considered" if tuple(columns) == _TARGET_FIELDS else stage,
        "contest": is_contest,
        "columns": list(map(str, columns)),
        "rows": [
            {
                "cells": [_cell(row[name]) if name in row else "" for name in columns],
                "chosen": row.get("chosen") is True,
                "verdict": _verdict(row, winners) if is_contest else "",
            }
            for row in rows
        ],
    }


def _is_verdict(name: Value, value: Value) -> bool:
    return name == "lacks" or (name == "chosen" and value is False) or (value is True and name in _VERDICTS)


def _verdict(row: Reason, winners: list[Reason]) -> str:
    if row.get("chosen") is True:
        return "chosen"
    word = next((name for name in _VERDICTS if row.get(name) is True), "")
    cause = f"lacks {row['lacks']}" if row.get("lacks") else _margin(row, winners)
    return ": ".join(filter(None, [word, cause]))


def _margin(row: Reason, winners: list[Reason]) -> str:
    scores = [winner["score"] for winner in winners if type(winner.get("score")) in (int, float)]
    if not scores or type(score := row.get("score")) not in (int, float):
        return ""
    gap = min(scores) - score
    return f"scored {abs(gap):g} {'less' if gap > 0 else 'more'}" if gap else "scored the same"


def _cell(value: Value) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items()) or "none"
    return value if isinstance(value, str) else value_in_words(value)


class Purposes:
    """Why each of an NPC's GOAP plans is as it is, worked out ahead for a page that cannot ask later."""

    def __init__(self, npc: NpcId, chart: Chart, playback: Playback, start: int) -> None:
        self.track: Track = []
        """The lines on all the plans that are running, from the tick `start`."""
        self._npc, self._chart, self._playback, self._start = npc, chart, playback, start
        self._asked: dict[str, Situation] = {}
        self._origins: dict[str, Situation | None] = {}
        self._lines: dict[tuple[str, int], list[str]] = {}

    def look(self, records: list[Record]) -> None:
        """After each batch."""
        crowd, mind = self._playback.crowd, self._playback.mind_of(self._npc)
        if mind is None or not self._chart.outline.matches(crowd.outlines.get(mind.machine)):
            extend(self.track, crowd.tick, [])
            return
        for record in records:
            if record.instance == mind.instance:
                self._note_origins(record, crowd, mind)
        if crowd.tick >= self._start:
            running = [(path, active.tree) for path, active in mind.active.items() if active.phase is EXECUTING]
            plans = [plan for plan in running if self._uses_goap(plan[0])]
            self._lines = {plan: self._lines.get(plan) or self._explain(crowd, mind, plan[0]) for plan in plans}
            extend(self.track, crowd.tick, [line for lines in self._lines.values() for line in lines])

    def _note_origins(self, record: Record, crowd: Crowd, mind: Mind) -> None:
        retargeted = {entry.mode for entry in record.entries if isinstance(entry, Retargeted)}
        for entry in record.entries:
            if isinstance(entry, Queried | Adopted) and self._uses_goap(path := entry.mode):
                if isinstance(entry, Adopted):
                    found = when_retargeted(crowd, mind, self._chart, path) if path in retargeted else None
                    self._origins[path] = found or self._asked.pop(path, None)
                elif query := mind.open_query(path, entry.query):
                    self._asked[path] = when_asked(crowd, mind, self._chart, path, query)

    def _uses_goap(self, path: str) -> bool:
        return path in self._chart.nodes and uses_goap(self._chart.nodes[path].mode.planner)

    def _explain(self, crowd: Crowd, mind: Mind, path: str) -> list[str]:
        try:
            words, *lines = why_steps(crowd, mind, self._chart, path, self._origins.get(path))
        except UsageError as error:  # the actions have changed since, though the modes have not
            return [f"In {path}: {error}."]
        return [f"In {path}. {words}", *lines]
