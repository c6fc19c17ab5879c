"""The pool for each kind of `workers=`, with what it needs around it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial

from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.planners.cache import PlanCache
from retinue.planners.solver import Answer
from retinue.runtime.workers.copies import Shelf
from retinue.runtime.workers.express import ExpressLane
from retinue.runtime.workers.jobs import Job, Overhead, Worker
from retinue.runtime.workers.launchers import Launcher
from retinue.runtime.workers.options import Planning
from retinue.runtime.workers.parcels import Manifest
from retinue.runtime.workers.pool import START_SECONDS, Pool
from retinue.runtime.workers.processes import ExpressWorker, ProcessWorker
from retinue.runtime.workers.remote import Bases, ExecutorWorker
from retinue.runtime.workers.replicas import IndexingWatch
from retinue.state.crowd import Crowd


class ThreadWorker:
    """A thread cannot be stopped: it ends when its search has spent its budget. In lockstep it plans on a copy."""

    batch_size = 1

    def __init__(self, statics: Mapping[str, Value], cache_size: int, indexing: IndexingWatch) -> None:
        self._statics, self._indexing = statics, indexing
        self._cache = PlanCache(cache_size)
        self._shelf, self._manifest = Shelf(), Manifest()
        self.overhead = Overhead()

    def start(self) -> None:
        self._indexing.context = self.overhead.running

    def run(self, jobs: list[Job]) -> Iterator[tuple[list[Answer], bool]]:
        tables = [fact.table for job in jobs for fact in job.request.snapshot.values() if type(fact) is TableView]
        self._indexing.watch(tables)
        yield [self._answer(job) for job in jobs], False

    def _answer(self, job: Job) -> Answer:
        if (parcel := job.edition.parcel) is None:
            return self._cache.answer(job.edition.solver, job.request, self._statics)
        self._shelf.update(*self._manifest.update([parcel]))
        self._shelf.build(parcel.key, parcel.kept)
        cache = PlanCache(0) if parcel.kept else self._cache  # what it shares with the game may have changed
        return self._shelf.answer(parcel.key, job.request, self._statics, cache)

    def stop(self) -> None:
        pass


class Workforce:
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
            self._express.started.wait(START_SECONDS)

    def renew(self) -> None:
        if self._express is not None:
            self._express.is_outdated = True
        self.pool.renew()

    def close(self) -> None:
        self.pool.close()
        if self._express is not None:
            self._express.close()
        self._launcher.close()
