"""Answering an urgent query on the game's thread, where the facts cannot change before the answer is judged.

That is done only for a planner that is quick, and only for so many queries in a tick.
"""

from weakref import ref

from msgspec.structs import replace

from retinue.planners.cache import PlanCache
from retinue.planners.results import OutOfBudget
from retinue.planners.solver import Answer, Solver
from retinue.runtime.workers.jobs import Job
from retinue.runtime.workers.options import Planning
from retinue.state.crowd import Crowd

SMALL_SEARCH = 200
"""In expansions."""
_SECONDS_IN_A_TICK = 0.004
_QUERIES_IN_A_TICK = 32
"""In lockstep, where the clock must have no say."""


class InPlace:
    def __init__(self, crowd: Crowd, options: Planning, cache: PlanCache) -> None:
        self._crowd, self._options, self._cache = crowd, options, cache
        self._seconds: dict[ref[Solver], float] = {}
        """How long each solver's searches take. A slow one is forgotten only by degrees."""
        self._tick, self._spent = 0, 0.0

    def note(self, job: Job, answer: Answer) -> None:
        before = self._seconds.get(ref(job.solver), 0)
        self._seconds[ref(job.solver, self._seconds.pop)] = max(answer.seconds, (before + answer.seconds) / 2)

    def answer(self, job: Job) -> Answer | None:
        """With None, it must go the usual way."""
        options = self._options
        if job.solver.is_async or (options.workers == "inline" and not options.lockstep):
            return None
        if self._tick != self._crowd.tick:
            self._tick, self._spent = self._crowd.tick, 0
        if options.lockstep:
            if options.plan_delay == 0 or self._spent >= _QUERIES_IN_A_TICK:
                return None
        elif self._spent + self._seconds.get(ref(job.solver), _SECONDS_IN_A_TICK) >= _SECONDS_IN_A_TICK:
            return self._cache.find(job.edition.solver, job.request)
        small = replace(job.request, budget=min(job.request.budget, SMALL_SEARCH))
        answer = self._cache.answer(job.edition.solver, small, self._crowd.statics)
        self._spent += 1 if options.lockstep else answer.seconds
        # What it blames may only have run out of the small budget.
        blames = getattr(answer.candidate, "blames", ())
        return None if blames or isinstance(answer.candidate, OutOfBudget) else answer
