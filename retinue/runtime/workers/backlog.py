"""The jobs that are waiting for a worker."""

from collections import deque

from retinue.runtime.workers.jobs import Job

_URGENT_RUN = 4
"""After this many urgent jobs in a row, an ordinary one gets its turn."""


class Backlog:
    """First come, first served, with urgent jobs ahead. A job whose query has closed is dropped unplanned.

    A mode has one open query at most, so the length stays within twice the number of modes that want a plan.
    """

    def __init__(self) -> None:
        self._urgent: deque[Job] = deque()
        self._ordinary: deque[Job] = deque()
        self._run = 0
        self._sweep_at = 64

    def __len__(self) -> int:
        return len(self._urgent) + len(self._ordinary)

    def waiting(self) -> list[Job]:
        return [*self._urgent, *self._ordinary]

    def add(self, job: Job) -> None:
        (self._urgent if job.urgent else self._ordinary).append(job)
        if len(self) >= self._sweep_at:
            self._urgent, self._ordinary = (
                deque(job for job in queue if job.needs_work) for queue in (self._urgent, self._ordinary)
            )
            self._sweep_at = max(64, 2 * len(self))

    def put_back(self, jobs: list[Job]) -> None:
        for job in reversed(jobs):
            (self._urgent if job.urgent else self._ordinary).appendleft(job)

    def take(self, most: int) -> list[Job]:
        jobs: list[Job] = []
        while len(jobs) < most and len(self):
            urgent = bool(self._urgent) and (self._run < _URGENT_RUN or not self._ordinary)
            if not (job := (self._urgent if urgent else self._ordinary).popleft()).needs_work:
                continue
            retried = job.attempt > 1  # it goes alone, so that it takes no others down with it
            if retried and jobs:
                self.put_back([job])
                break
            self._run = self._run + 1 if urgent else 0
            jobs.append(job)
            if retried:
                break
        return jobs
