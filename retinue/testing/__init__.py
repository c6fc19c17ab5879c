"""Tools for testing machines and planners."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar, overload

import trio
import trio.testing

from retinue import Command, Ledger, Outcome, Runtime, SyncRuntime
from retinue.planners import Query
from retinue.planners.results import Result
from retinue.runtime.loops.kinds import run_plainly
from retinue.testing.planner_contract import PlannerContract

__all__ = ["HeldPlanner", "PlannerContract", "ScriptedGame"]

Changes: TypeAlias = Mapping[Any, object] | Callable[[Command, Mapping[str, Any]], Mapping[Any, object]]
R = TypeVar("R", Runtime, SyncRuntime)


@dataclass(frozen=True, slots=True)
class _Script:
    takes: int | None = None
    sets: Changes | None = None
    outcome: Outcome = Outcome.SUCCEEDED
    cleanup: int | None = 1


class ScriptedGame(Generic[R]):
    """Stands in for a game in tests, and plays actions as scripted. One with no script runs until `finish` ends it."""

    def __init__(self, ai: R) -> None:
        self.ai: R = ai
        self.orders: list[tuple[int, Command]] = []
        """Every command, with its tick."""
        self.running: dict[str, Command] = {}
        self._ledger = Ledger(ai.report)
        self._scripts: dict[str, _Script] = {}
        self._due: dict[str, int] = {}

    def script(
        self,
        action: str,
        sets: Changes | None = None,
        *,
        takes: int | None = 1,
        outcome: Outcome = Outcome.SUCCEEDED,
        cleanup: int | None = 1,
    ) -> None:
        """After `takes` ticks, observe `sets` and report `outcome`. A cancel takes `cleanup` ticks. None is never.

        `sets` maps facts to values, or is a function of the command and the NPC's facts that returns such a map.
        """
        self._scripts[action] = _Script(takes, sets, outcome, cleanup)

    @property
    def started(self) -> list[str]:
        """The names of the actions that it was told to start, in order."""
        return [command.name for _, command in self.orders if not command.cancel]

    @property
    def cancelled(self) -> list[str]:
        """The names of the actions that it was told to cancel, in order."""
        return [command.name for _, command in self.orders if command.cancel]

    @overload
    def run(self: "ScriptedGame[Runtime]", ticks: int = 1) -> Coroutine[Any, Any, None]: ...
    @overload
    def run(self: "ScriptedGame[SyncRuntime]", ticks: int = 1) -> None: ...
    def run(self, ticks: int = 1) -> Coroutine[Any, Any, None] | None:
        """Tick the runtime so many times, and play the scripts. Await it if the runtime's `tick` is awaited."""
        if not isinstance(self.ai, SyncRuntime):
            return self._run_async(self.ai, ticks)
        for _ in range(ticks):
            self._play(self.ai.tick())
            run_plainly(trio.testing.wait_all_tasks_blocked)
        return None

    def finish(self, action: str, outcome: Outcome = Outcome.SUCCEEDED, reason: str = "") -> Command:
        """Report on the oldest running command of this name."""
        command = next(command for command in self.running.values() if command.name == action)
        self._report(command, outcome, reason)
        return command

    async def _run_async(self, ai: Runtime, ticks: int) -> None:
        for _ in range(ticks):
            self._play(await ai.tick())
            await trio.testing.wait_all_tasks_blocked()  # so that async planners keep step with the ticks

    def _play(self, commands: list[Command]) -> None:
        for command in self._ledger.admit(commands):
            self._obey(command)
        for command_id in [command_id for command_id, due in self._due.items() if due <= self.ai.now + 1]:
            self._end(self.running[command_id])

    def _obey(self, command: Command) -> None:
        self.orders.append((self.ai.now, command))
        self.running[command.id] = command
        script = self._scripts.get(command.name, _Script())
        self._due.pop(command.id, None)
        if (ticks := script.cleanup if command.cancel else script.takes) is not None:
            self._due[command.id] = self.ai.now + ticks

    def _end(self, command: Command) -> None:
        if command.cancel:
            self._report(command, Outcome.CANCELLED)
            return
        script = self._scripts[command.name]
        if script.sets is not None and (npc := self.ai.npcs.get(command.npc)) is not None:
            npc.observe(script.sets(command, npc.facts) if callable(script.sets) else script.sets)
        self._report(command, script.outcome)

    def _report(self, command: Command, outcome: Outcome, reason: str = "") -> None:
        del self.running[command.id]
        self._due.pop(command.id, None)
        self._ledger.report(command, outcome, reason)


class HeldPlanner:
    """Wraps a planner and keeps its answers until `release`, to test what happens to a late plan.

    Use it on the real-time clock, since a lockstep tick would wait for it.
    """

    cacheable = False

    def __init__(self, planner: Any, *, holding: bool = True) -> None:
        self.planner = planner
        self.holding = holding
        self.queries: list[Query] = []
        self._released = trio.Event()

    async def plan(self, query: Query) -> Result:
        """Note the query, wait for `release` if it is holding, then ask the wrapped planner."""
        self.queries.append(query)
        if self.holding:
            await self._released.wait()
        result: Result = self.planner.plan(query)
        return result

    def release(self, *, keep_holding: bool = False) -> Any:
        """Let the waiting answers go. They arrive in the next tick. Await it in an async test."""
        releasing = partial(self._release, keep_holding)
        return releasing() if trio.lowlevel.in_trio_task() else run_plainly(releasing)

    async def _release(self, keep_holding: bool) -> None:
        await trio.testing.wait_all_tasks_blocked()
        released, self._released = self._released, trio.Event()
        self.holding = keep_holding
        released.set()
        await trio.testing.wait_all_tasks_blocked()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.planner, name)
