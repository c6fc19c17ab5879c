"""The threads that take jobs to workers. No call from the game's thread waits for one."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from retinue.model.errors import RetinueError
from retinue.planners.brief import Answer
from retinue.runtime.workers.backlog import Backlog
from retinue.runtime.workers.jobs import MAX_ATTEMPTS, Job, given_up
from retinue.runtime.workers.kinds import Worker


@dataclass(eq=False, slots=True)
class _Lane:
    worker: Worker
    jobs: list[Job] = field(default_factory=list)
    since: float = 0
    started: threading.Event = field(default_factory=threading.Event)
    error: BaseException | None = None


class Pool:
    """`finished` fills with `(job, attempt, answer)`, and `notify` is called, from the pool's threads."""

    def __init__(self, make_worker: Callable[[], Worker], size: int, notify: Callable[[], None]) -> None:
        self.finished: deque[tuple[Job, int, Answer]] = deque()
        self._make_worker, self._size, self._notify = make_worker, size, notify
        self._changed = threading.Condition()
        self._backlog = Backlog()
        self._lanes: list[_Lane] = []

    def start(self) -> None:
        """Blocks until every worker is ready."""
        with self._changed:
            lanes = [self._open_lane() for _ in range(self._size)]
        for lane in lanes:
            lane.started.wait()
            if lane.error is not None:
                raise RetinueError(f'a planner worker could not start ({lane.error!r}); try workers="thread"')

    def submit(self, jobs: Iterable[Job]) -> None:
        with self._changed:
            for job in jobs:
                self._backlog.add(job)
            self._changed.notify_all()

    def __len__(self) -> int:
        return len(self._backlog)

    def replace_overdue(self, seconds: float) -> None:
        for lane in list(self._lanes):
            if lane.jobs and time.monotonic() - lane.since > seconds:
                self._lose(lane, f"it ran for over {seconds:g} seconds")

    def close(self) -> None:
        with self._changed:
            lanes, self._lanes = self._lanes, []
            self._changed.notify_all()
        for lane in lanes:
            lane.worker.stop()

    def _open_lane(self, predecessor: Worker | None = None) -> _Lane:
        lane = _Lane(self._make_worker())
        self._lanes.append(lane)
        threading.Thread(target=self._drive, args=(lane, predecessor), name="retinue planner", daemon=True).start()
        return lane

    def _drive(self, lane: _Lane, predecessor: Worker | None) -> None:
        try:
            if predecessor is not None:
                predecessor.stop()
            lane.worker.start()
        except Exception as error:
            lane.error = error  # its first jobs will be lost, which replaces it
        lane.started.set()
        while jobs := self._take(lane):
            attempts = [job.attempt for job in jobs]
            try:
                answers = lane.worker.run(jobs)
            except BaseException as error:  # a planner on a thread can even call sys.exit()
                self._lose(lane, "its worker died" if isinstance(error, EOFError | OSError) else repr(error))
                return
            with self._changed:
                # A thread that was given up on may still answer first.
                self.finished.extend(zip(jobs, attempts, answers, strict=False))
                self._backlog.put_back(lane.jobs[len(answers) :])
                lane.jobs = []
                self._changed.notify_all()
            self._notify()

    def _take(self, lane: _Lane) -> list[Job]:
        with self._changed:
            while lane in self._lanes:
                if jobs := self._backlog.take(min(lane.worker.batch_size, len(self._backlog) // self._size + 1)):
                    lane.since, lane.jobs = time.monotonic(), jobs
                    return jobs
                self._changed.wait()
        return []

    def _lose(self, lane: _Lane, cause: str) -> None:
        with self._changed:
            if lane not in self._lanes:
                return
            self._lanes.remove(lane)
            jobs, lane.jobs = lane.jobs, []
            self._backlog.put_back([job for job in jobs if job.attempt < MAX_ATTEMPTS])
            for job in jobs:
                if job.attempt >= MAX_ATTEMPTS:
                    self.finished.append((job, job.attempt, given_up(cause)))
                else:
                    job.attempt += 1
            self._open_lane(lane.worker)
            self._changed.notify_all()
        self._notify()
