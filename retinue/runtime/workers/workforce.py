"""The jobs that wait for a worker, and the threads that take them there. The game's thread waits for none."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from heapq import nsmallest

from retinue.model.errors import RetinueError
from retinue.planners.results import Broken
from retinue.planners.solver import Answer
from retinue.runtime.workers.jobs import MAX_ATTEMPTS, Job, Worker, given_up
from retinue.runtime.workers.launchers import Launcher
from retinue.runtime.workers.local import ExpressWorker, ProcessWorker, ThreadWorker
from retinue.runtime.workers.options import Planning
from retinue.runtime.workers.overtime import Stopwatch, unseen
from retinue.runtime.workers.remote import Bases, ExecutorWorker
from retinue.runtime.workers.replicas import IndexingWatch
from retinue.state.crowd import Crowd

_START_SECONDS = 120
_STUCK_SECONDS = 0.025
_MOST_APPETITE = 256
_URGENT_RUN = 4
"""After this many urgent jobs in a row, an ordinary one gets its turn."""
_LONGEST_TRY = 0.5
_GROWTH = 3
_EXPRESS_BATCH = 64
_LOOK_SECONDS = 0.01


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
            if job.goes_alone and jobs:
                self.put_back([job])
                break
            self._run = self._run + 1 if urgent else 0
            jobs.append(job)
            if job.goes_alone:
                break
        return jobs


@dataclass(eq=False, slots=True)
class _Lane:
    worker: Worker
    predecessor: Worker | None
    """The worker that it replaces, until that has been stopped."""
    jobs: list[Job] = field(default_factory=list)
    since: float = 0
    appetite: int = _MOST_APPETITE
    """How many jobs it takes at once. Packing those that it only hands back would hold the GIL for nothing."""
    stopwatch: Stopwatch = field(default_factory=partial(Stopwatch, unseen))
    """Started when it took the jobs."""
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
        self.submitted = 0
        """It grows whenever new jobs come."""
        self.closed = False

    def start(self) -> None:
        """Blocks until every worker is ready."""
        with self._changed:
            lanes = [] if self.closed else [self._open_lane() for _ in range(self._size)]
        for lane in lanes:
            if not lane.started.wait(_START_SECONDS) or lane.error is not None:
                cause = f"it took over {_START_SECONDS} seconds" if lane.error is None else repr(lane.error)
                raise RetinueError(f'a planner worker could not start ({cause}); try workers="thread"')

    def submit(self, jobs: Iterable[Job]) -> None:
        with self._changed:
            for job in jobs:
                self._backlog.add(job)
            self.submitted += 1
            self._changed.notify_all()

    def __len__(self) -> int:
        return len(self._backlog)

    def is_idle(self) -> bool:
        with self._changed:
            return not (self.finished or len(self._backlog) or self.running())

    def running(self) -> list[Job]:
        return [job for lane in list(self._lanes) for job in lane.jobs]

    def replace_overdue(self, seconds: float) -> list[Job]:
        """Returns the jobs that timed out."""
        overdue = []
        for lane in list(self._lanes):
            if (jobs := lane.jobs) and lane.stopwatch.read() > seconds:
                overdue += [job for job in jobs if job.needs_work]
                self._lose(lane, f"it ran for over {seconds:g} seconds")
        return overdue

    def outlast(self, seconds: float) -> dict[Job, float]:
        """For lockstep, where a search runs while it is needed. Returns those over the limit, with their times.

        A batch is tried again job by job, as nobody knows which of them is the slow one.
        """
        slow = {}
        for lane in list(self._lanes):
            if (jobs := lane.jobs) and (spent := lane.stopwatch.read()) > seconds:
                if len(jobs) == 1 and jobs[0].needs_work:
                    slow[jobs[0]] = spent
                else:
                    self._lose(lane, None)
        return slow

    def renew(self) -> None:
        """Replace every worker with a new one, which has imported nothing yet."""
        for lane in list(self._lanes):
            self._lose(lane, None)

    def await_work(self) -> bool:
        """Blocks until there is some. False once the pool has closed."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or len(self._backlog) or self.running())
        return not self.closed

    def held_up(self) -> tuple[list[Job], list[Job]]:
        """The jobs that are taking long, and those that wait behind them with no other worker to take them."""
        with self._changed:
            now = time.monotonic()
            stuck = [lane for lane in self._lanes if lane.jobs and now - lane.since > _STUCK_SECONDS]
            waiting = [job for lane in stuck if len(lane.jobs) > 1 for job in lane.jobs]
            if all(lane in stuck or not lane.started.is_set() for lane in self._lanes):
                waiting += self._backlog.waiting()
            return [lane.jobs[0] for lane in stuck], waiting

    def finish(self, jobs: list[Job], attempts: list[int], answers: list[Answer]) -> None:
        with self._changed:
            for job, attempt, answer in zip(jobs, attempts, answers, strict=False):
                if not job.answered:
                    job.answered = True
                    self.finished.append((job, attempt, answer))

    def close(self) -> None:
        with self._changed:
            lanes, self._lanes, self.closed = self._lanes, [], True
            workers = [worker for lane in lanes for worker in (lane.worker, lane.predecessor) if worker is not None]
            self._changed.notify_all()
        for worker in workers:
            worker.stop()

    def _open_lane(self, predecessor: Worker | None = None) -> _Lane:
        lane = _Lane(self._make_worker(), predecessor)
        self._lanes.append(lane)
        threading.Thread(target=self._drive, args=(lane,), name="retinue planner", daemon=True).start()
        return lane

    def _drive(self, lane: _Lane) -> None:
        try:
            if lane.predecessor is not None:
                lane.predecessor.stop()
                lane.predecessor = None
            lane.worker.start()
        except Exception as error:
            lane.error = error  # its first jobs will be lost, which replaces it
        lane.started.set()
        try:
            while self._run_batch(lane):
                pass
        except BaseException as error:  # a planner on a thread can even call sys.exit()
            self._lose(lane, "its worker died" if isinstance(error, EOFError | OSError) else repr(error))

    def _run_batch(self, lane: _Lane) -> bool:
        if not (jobs := self._take(lane)):
            return False
        attempts = [job.attempt for job in jobs]
        with lane.worker.overhead.running():
            for job in jobs:
                job.freshen()
        for answers, is_searching in lane.worker.run(jobs):
            with self._changed:
                self.finish(jobs, attempts, answers)  # a thread that was given up on may still answer first
                jobs, attempts, left = jobs[len(answers) :], attempts[len(answers) :], lane.jobs[len(answers) :]
                lane.jobs = left[:is_searching]
                self._backlog.put_back(left[is_searching:])
                lane.appetite = 2 * len(answers) + 2 if left[is_searching:] else min(2 * lane.appetite, _MOST_APPETITE)
                self._changed.notify_all()
            self._notify()
        return True

    def _take(self, lane: _Lane) -> list[Job]:
        with self._changed:
            while lane in self._lanes:
                if jobs := self._backlog.take(
                    min(lane.worker.batch_size, lane.appetite, len(self._backlog) // self._size + 1)
                ):
                    lane.stopwatch = Stopwatch(lane.worker.cpu_use, lane.worker.overhead.clock)
                    lane.since, lane.jobs = time.monotonic(), jobs
                    return jobs
                self._changed.wait()
        return []

    def _lose(self, lane: _Lane, cause: str | None) -> None:
        """With no cause, it is no fault of the jobs."""
        with self._changed:
            if lane not in self._lanes:
                return
            self._lanes.remove(lane)
            jobs, lane.jobs = lane.jobs, []
            for job in jobs:
                if cause is not None and job.attempt >= MAX_ATTEMPTS:
                    self.finish([job], [job.attempt], [given_up(cause)])
                else:
                    job.attempt, job.goes_alone = job.attempt + (cause is not None), True
                    self._backlog.add(job)  # behind those that have not had a try
            self._open_lane(lane.worker)
            self._changed.notify_all()
        self._notify()


class ExpressLane:
    """It keeps quick queries moving while every worker is held by a slow one.

    Nobody knows that a search is slow until it has run for a while. So one more process tries each waiting query for a
    few milliseconds, and when none is untried, for longer. What it gives up keeps its place in the backlog.
    """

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

    def _sample(self, jobs: list[Job]) -> bool:
        """False if the worker is lost."""
        for job in jobs:
            job.freshen()
        clock = self._worker.overhead.clock
        began, submitted = clock(), self._pool.submitted
        until = began + _GROWTH * jobs[0].sampled
        try:
            answers, gave_up = self._worker.sample(jobs, lambda: clock() > until or self._pool.submitted != submitted)
        except Exception:
            for job in jobs:
                job.sampled = math.inf
            return False
        if gave_up:
            jobs[len(answers)].sampled += clock() - began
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
        _EXPRESS_BATCH, eligible, key=lambda job: (job.sampled, job.solver in slow, not job.urgent, -job.dispatched)
    )
    return [job for job in jobs if not job.sampled and job.solver is jobs[0].solver] or jobs[:1]


class Workforce:
    """The pool for each kind of `workers=`, with what it needs around it."""

    def __init__(self, options: Planning, crowd: Crowd, launcher: Launcher, notify: Callable[[], None]) -> None:
        self._launcher = launcher
        needs = (crowd, options.plan_cache)
        make_worker: Callable[[], Worker] = partial(ThreadWorker, crowd.statics, options.plan_cache, IndexingWatch())
        if options.workers == "process":
            make_worker = partial(ProcessWorker, self._launcher, *needs)
        elif isinstance(options.workers, Executor):
            make_worker = partial(ExecutorWorker, options.workers, Bases(crowd), options.plan_cache)
        self.pool = Pool(make_worker, 0 if options.workers == "inline" else options.pool_size, notify)
        self._express: ExpressLane | None = None
        if options.workers == "process" and not options.lockstep:  # a lockstep tick waits for the slow ones anyway
            self._express = ExpressLane(self.pool, partial(ExpressWorker, self._launcher, *needs))

    def start(self) -> None:
        """Blocks until every worker is ready."""
        if self._express is not None:
            self._express.open()
        self.pool.start()
        if self._express is not None:
            self._express.started.wait(_START_SECONDS)

    def renew(self) -> None:
        if self._express is not None:
            self._express.is_outdated = True
        self.pool.renew()

    def close(self) -> None:
        self.pool.close()
        if self._express is not None:
            self._express.close()
        self._launcher.close()
