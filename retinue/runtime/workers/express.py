"""The express lane, which keeps quick queries moving while every worker is held by a slow one.

Nobody knows that a search is slow until it has run for a while. So one more process tries each waiting query for a few
milliseconds, and when none is untried, for longer. What it gives up keeps its place in the backlog.
"""

import math
import threading
import time
from collections.abc import Callable
from heapq import nsmallest

from retinue.planners.results import Broken
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.pool import Pool
from retinue.runtime.workers.processes import ExpressWorker

_LONGEST_TRY = 0.5
_GROWTH = 3
_BATCH = 64
_LOOK_SECONDS = 0.01


class ExpressLane:
    def __init__(self, pool: Pool, make_worker: Callable[[], ExpressWorker]) -> None:
        self._pool, self._make_worker = pool, make_worker
        self._worker = make_worker()
        self.started = threading.Event()
        self.is_outdated = False
        """Set when the game's code has changed since the worker started."""

    def open(self) -> None:
        threading.Thread(target=self._drive, name="retinue express lane", daemon=True).start()

    def close(self) -> None:
        """After the pool has closed."""
        self._worker.stop()

    def _drive(self) -> None:
        try:
            while not self._pool.closed:
                self.is_outdated = False
                self._worker.start()
                self.started.set()
                while self._pool.await_work():
                    if not (jobs := _likeliest_to_be_quick(*self._pool.held_up())):
                        time.sleep(_LOOK_SECONDS)
                    elif self.is_outdated or not self._sample(jobs):
                        break
                self._worker.stop()
                self._worker = self._make_worker()
        except Exception:  # the ordinary workers will fail to start too, and that is reported
            pass
        finally:
            self._worker.stop()
            self.started.set()

    def _clock(self) -> float:
        """It stands still while the worker loads a planner or takes in a large table."""
        return time.monotonic() - self._worker.overhead.seconds

    def _sample(self, jobs: list[Job]) -> bool:
        """False if the worker is lost."""
        for job in jobs:
            job.freshen()
        began, submitted = self._clock(), self._pool.submitted
        until = began + _GROWTH * jobs[0].sampled
        try:
            answers, gave_up = self._worker.sample(
                jobs, lambda: self._clock() > until or self._pool.submitted != submitted
            )
        except Exception:
            for job in jobs:
                job.sampled = math.inf
            return False
        if gave_up:
            jobs[len(answers)].sampled += self._clock() - began
        for job, answer in zip(jobs, answers, strict=False):
            if isinstance(answer.candidate, Broken):  # it may be the doing of a search that was stopped here
                job.sampled = math.inf
            else:
                self._pool.finish([job], [job.attempt], [answer])
        return True


def _likeliest_to_be_quick(running: list[Job], waiting: list[Job]) -> list[Job]:
    """The untried first. Among them, those whose planner has not been slow, and then the newest."""
    slow = {job.solver for job in running} | {job.solver for job in waiting if job.sampled}
    eligible = (job for job in waiting if job.sampled < _LONGEST_TRY and job.needs_work)
    jobs = nsmallest(
        _BATCH, eligible, key=lambda job: (job.sampled, job.solver in slow, not job.urgent, -job.dispatched)
    )
    return [job for job in jobs if not job.sampled and job.solver is jobs[0].solver] or jobs[:1]
