"""Answering a query on the game's thread, after a streak of stale candidates.

A fact that changes in every tick would make every plan stale on arrival. An answer that is worked out in place, on the
fresh snapshot, is adopted in the same tick. That is done only if it is sure to be quick.
"""

from collections import OrderedDict

from msgspec.structs import replace

from retinue.model.view import View
from retinue.planners.cache import PlanCache
from retinue.planners.results import Plan
from retinue.planners.solver import Answer
from retinue.runtime.logs import DecisionLogger
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.options import Planning
from retinue.state.crowd import Crowd
from retinue.state.mind import ModeInstance

SMALL_SEARCH = 200
"""In expansions."""
_QUICK_SECONDS = 0.005
"""A user's planner may not count its work, so in real time its last search must also have been this quick."""
_MOST_TIMED = 10_000


class Streaks:
    def __init__(self, crowd: Crowd, options: Planning, cache: PlanCache, logger: DecisionLogger) -> None:
        self._crowd, self._options, self._cache, self._logger = crowd, options, cache, logger
        self._seconds: OrderedDict[tuple[int, str], float] = OrderedDict()
        """How long the last search took, for the instances and modes that have lately had a stale candidate."""

    def note(self, job: Job, answer: Answer) -> None:
        if job.wanted and (active := job.mind.context_of(job.mode)) and active.stale:
            self._seconds[key := (job.mind.instance, job.mode)] = answer.seconds
            self._seconds.move_to_end(key)
            if len(self._seconds) > _MOST_TIMED:
                self._seconds.popitem(last=False)

    def answer_in_place(self, job: Job, active: ModeInstance) -> Answer | None:
        """By a small search, or else by playing the last plan through. With None, it must go to a worker."""
        # A fresh "no plan" would be forgiven in the next tick, and a hopeless goal never given up.
        if (answer := self._small_search(job)) is not None and isinstance(answer.candidate, Plan):
            return answer
        last = None if job.query.question else active.plan
        if last and (plan := job.solver.confirm(last, job.request.snapshot, self._crowd.statics)):
            return Answer(plan)
        if active.plan and active.stale == self._crowd.settings.stale_streak:
            self._warn(job, active)
        return None

    def _small_search(self, job: Job) -> Answer | None:
        seconds = self._seconds.get((job.mind.instance, job.mode), 0 if self._options.workers == "inline" else None)
        if job.solver.is_async or not (self._options.lockstep or (seconds is not None and seconds <= _QUICK_SECONDS)):
            return None if self._options.lockstep else self._cache.find(job.edition.solver, job.request)
        small = replace(job.request, budget=min(job.request.budget, SMALL_SEARCH))
        return self._cache.answer(job.edition.solver, small, self._crowd.statics)

    def _warn(self, job: Job, active: ModeInstance) -> None:
        facts = View(job.request.snapshot, self._crowd.statics)
        moved = [read for read in (active.plan and active.plan.reads) or () if read.moved(facts)]
        declared = [(read, job.solver.declared.get(read.fact)) for read in moved]
        restless = dict.fromkeys(str(read) for read, fact in declared if fact and not (fact.table or fact.places))
        if not restless:  # others got to its things or places first, which is no fault of the game's
            return
        names = " and ".join(list(restless)[:4])
        cause = "keeps changing; give it a grain" if len(restless) == 1 else "keep changing; give them grains"
        text = f"{active.stale} plans in a row for {job.mode} were stale, as {names} {cause}"
        self._logger.warn("restless", job.mind.npc, job.query.tick, text, job.mode, job.query.id)
