"""How a runtime gets its plans. None of this changes what a lockstep game decides, except `plan_delay`."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from retinue.model.errors import DefinitionError, suggest

WorkerKind: TypeAlias = Literal["inline", "thread", "process"]


def clock_of(turn_based: bool, lockstep: bool | None, plan_delay: int | None) -> tuple[bool, int]:
    """`lockstep` and `plan_delay`, with their defaults."""
    if type(turn_based) is not bool:
        raise DefinitionError(f"turn_based is True or False, not {turn_based!r}")
    if not turn_based:
        return bool(lockstep), 1 if plan_delay is None else plan_delay
    if lockstep is False or plan_delay:
        raise DefinitionError("a turn waits for its plans, so with turn_based=True leave lockstep and plan_delay out")
    return True, 0


@dataclass(frozen=True, slots=True)
class Planning:
    workers: WorkerKind | Executor
    worker_count: int | None
    lockstep: bool
    plan_delay: int
    plan_cache: int
    query_seconds: float
    tick_budget: float | None

    def __post_init__(self) -> None:
        kinds = get_args(WorkerKind)
        if not isinstance(self.workers, Executor) and self.workers not in kinds:
            raise DefinitionError(f"there are no {self.workers!r} workers. {suggest(self.workers, kinds)}")
        for name, least in (("worker_count", 1), ("plan_delay", 0), ("plan_cache", 0)):
            value = getattr(self, name)
            if (type(value) is not int or value < least) and (name, value) != ("worker_count", None):
                raise DefinitionError(f"{name} is a whole number, {least} or more, not {value!r}")
        if not self.query_seconds > 0:
            raise DefinitionError(f"query_seconds must be above 0, not {self.query_seconds!r}")
        if self.tick_budget is not None and (self.lockstep or not self.tick_budget > 0):
            raise DefinitionError(
                "tick_budget is seconds, above 0, and for real time: lockstep ignores the clock, and so do turns"
            )

    @property
    def pool_size(self) -> int:
        """Two at least, so that one slow search does not hold up every NPC; and a core is left for the game."""
        if isinstance(self.workers, Executor):  # so many batches are out at once
            return self.worker_count or 4
        return self.worker_count or (2 if self.workers == "thread" else max(2, min(4, (os.cpu_count() or 1) - 1)))
