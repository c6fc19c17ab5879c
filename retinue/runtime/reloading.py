"""Swapping NPCs' machines while the game runs. Either all take the new code, or none does."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from retinue.machines.machine import Chart, Machine, chart_of
from retinue.model.commands import unknown_npc
from retinue.model.conditions import first_unmet
from retinue.model.errors import UsageError
from retinue.model.view import View
from retinue.planners.protocol import snapshot_of
from retinue.planners.results import Broken
from retinue.planners.solver import Request
from retinue.runtime.npc import Npc
from retinue.runtime.sharing import Sharing
from retinue.runtime.tables import TableKeeper
from retinue.runtime.ticker import Ticker
from retinue.runtime.workers.in_place import SMALL_SEARCH
from retinue.state.inputs import Defined, Reloaded, Shared, Spawned, Told
from retinue.state.mind import Directive, Mind
from retinue.state.store import WORLD

NewCode: TypeAlias = Machine | Mapping[Any, Machine] | Callable[[Any], Machine | None] | None


class Reloader:
    def __init__(self, ticker: Ticker, npcs: Mapping[Any, Npc], sharing: Sharing, tables: TableKeeper) -> None:
        self._ticker, self._npcs, self._sharing, self._tables = ticker, npcs, sharing, tables
        self._scheduler = ticker.intake.scheduler

    def reload(self, code: NewCode) -> None:
        self._ticker.intake.check_open()
        if self._ticker.intake.busy:
            raise UsageError("code can be reloaded only between ticks")
        try:
            swaps = self._swaps(code)
            pairs = {(chart_of(npc.machine), chart_of(machine)): npc for npc, machine in reversed(swaps.items())}
            self._check_tables(swaps)
            for (_, new), npc in pairs.items():
                self._ticker.dispatcher.admit(new)
                self._try_out(new, self._scheduler.crowd.minds[npc.instance])
        except Exception as error:
            cause = str(error) if isinstance(error, UsageError) else repr(error)
            raise UsageError(f"nothing was reloaded, and the old code runs on: {cause}") from error
        self._ticker.dispatcher.forget_code()
        self._scheduler.feed(Reloaded())
        for old, new in pairs:
            self._introduce(old, new)
        for npc, machine in swaps.items():
            self._swap(npc, machine)

    def _swaps(self, code: NewCode) -> dict[Npc, Machine]:
        npcs = list(self._npcs.values())
        if code is None:
            return {npc: npc.machine for npc in npcs}
        if isinstance(code, Machine):
            if len({npc.machine for npc in npcs}) > 1:
                raise UsageError("the NPCs run different machines, so say which is which: reload({old: new})")
            return dict.fromkeys(npcs, code)
        if isinstance(code, Mapping):
            for key in code:
                if not isinstance(key, Machine) and key not in self._npcs:
                    raise unknown_npc(key, self._npcs)
            chosen = {npc: code.get(npc.id, code.get(npc.machine)) for npc in npcs}
        elif callable(code):
            chosen = {npc: code(npc.id) for npc in npcs}
        else:
            raise UsageError(f"reload takes a Machine, a dict or a function, not {code!r:.80}")
        for npc, machine in chosen.items():
            if not isinstance(machine, Machine | None):
                raise UsageError(f"the game gives {machine!r:.80} for {npc.id!r}, not a Machine")
        return {npc: machine for npc, machine in chosen.items() if machine is not None}

    def _check_tables(self, swaps: Mapping[Npc, Machine]) -> None:
        layouts: dict[str, object] = {}
        for chart in {chart_of(swaps.get(npc, npc.machine)) for npc in self._npcs.values()}:
            for rules in (declaration.table for declaration in chart.tables if declaration.table):
                if layouts.setdefault(rules.name, rules.layout) != rules.layout:
                    raise UsageError(f"the table {rules.name!r} has changed, so reload all the NPCs that use it")

    def _try_out(self, chart: Chart, mind: Mind) -> None:
        """A misspelt name in a function shows only when that is called. These calls change nothing."""
        crowd = self._scheduler.crowd
        if any(d.table and crowd.store.layouts.get(d.name, d.table.layout) != d.table.layout for d in chart.tables):
            return  # the rows do not have the new fields yet
        facts = View(
            self._facts_for(mind, chart, warns=False) | self._scheduler.shared.view(mind, chart.shared),
            crowd.statics,
            None,
            chart.kinds,
        )
        for node in filter(None, map(chart.nodes.get, mind.active)):
            for rival in node.siblings[: node.rank + 1]:
                if first_unmet(rival.mode.when, facts) is None and rival.mode.scoring is not None:
                    rival.mode.scoring.evaluate(facts)
            if node.solver and not node.solver.is_async and getattr(node.mode.planner, "cacheable", False):
                answer = node.solver.answer(Request(dict(facts.untracked), SMALL_SEARCH), crowd.statics).candidate
                if isinstance(answer, Broken) and answer.raised:
                    raise UsageError(f"in {node.path}, {answer.why}\n{answer.traceback}".rstrip())

    def _introduce(self, old: Chart, new: Chart) -> None:
        if new.key not in self._scheduler.crowd.outlines:
            self._scheduler.feed(Defined(new.key, new.outline))
        self._sharing.forget(declaration.name for declaration in new.shared_facts)
        self._sharing.learn(new)
        self._tables.forget(declaration.name for declaration in new.tables)
        self._tables.learn(new.tables, new.own_types)
        tunables = (d for d in new.shared_facts if d.tunable and d.name in old.facts)
        if retuned := tuple(d.name for d in tunables if d.default != old.facts[d.name].default):
            self._scheduler.feed(Shared(WORLD, {}, unset=retuned))  # or an earlier share() would hide the edit

    def _swap(self, npc: Npc, machine: Machine) -> None:
        chart, mind = chart_of(machine), self._scheduler.crowd.minds[npc.instance]
        self._ticker.patcher.renew_mind(mind, facts := self._facts_for(mind, chart), chart)
        self._scheduler.feed(Spawned(mind.instance, mind.npc, chart.key, facts))
        self._scheduler.attach(mind.instance, chart)
        self._scheduler.feed(Told(mind.instance, Directive("reload")))
        npc._run(machine)

    def _facts_for(self, mind: Mind, chart: Chart, warns: bool = True) -> dict[str, Any]:
        return self._ticker.patcher.facts_for(mind, snapshot_of({}, chart.personal), chart, warns)
