"""A planner that keeps its answers until a test lets them go."""

from functools import partial
from typing import Any

import trio
import trio.testing

from retinue.planners import Query
from retinue.planners.results import Result
from retinue.runtime.loops.kinds import run_plainly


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
