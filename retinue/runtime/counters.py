"""Figures on how the runtime is doing, for a game's own overlay or metrics."""

from dataclasses import dataclass


@dataclass(slots=True)
class Counters:
    """How the runtime is doing, from `ai.counters`. Totals run from when it was opened, and times are in seconds."""

    awake: int = 0
    """NPCs that were woken in the last tick."""
    queue_depth: int = 0
    """Queries that are waiting for a worker."""
    plan_latency: float = 0
    """From a query's dispatch until its answer was taken up: a moving average."""
    queries: int = 0
    cache_hits: int = 0
    stale_candidates: int = 0
    commit_time: float = 0
    """Spent on storage in the last tick."""
