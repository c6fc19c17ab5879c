"""Having each query planned on the game's data as it is now.

A solver has a new *edition* whenever something that it reaches has changed. The plan caches and the workers know only
editions, so neither can use what is out of date.

The game's thread looks for changes once in each batch of queries, and only for the planners that are asked. Where that
would hold up a frame, a thread of the pool looks instead, after the query has left and before it is planned. A planner
that runs on the game's own data needs a look only for the cache's sake, so there its editions last for one batch.
"""

import contextlib
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import ref

from retinue.model.errors import UsageError
from retinue.planners.results import Broken
from retinue.planners.solver import Answer, Solver
from retinue.runtime.workers.options import Planning
from retinue.runtime.workers.parcels import Parcel, pack, refusal
from retinue.runtime.workers.reach import Reach
from retinue.runtime.workers.watching import GivingWay, Own, Pace, Snapshots, TooLarge, Watch

T = TypeVar("T")
_MOST_IN_A_FRAME = 256_000
"""The bytes of data that the game's thread goes through for one planner."""
_MOST_VARIABLES_AGAIN = 200
"""To look at one is quick, but to find them all again after a change is not."""
_BATCHES_OF_REST = 30
_NEVER, _FOR_GOOD = -math.inf, math.inf


class Edition(NamedTuple):
    solver: Solver
    """A twin of the mode's own."""
    parcel: Parcel | None = None
    """None if it is planned on the game's own data."""
    fetch: Callable[[], Parcel | None] | None = None
    """In place of a parcel, for a thread of the pool to call."""


class _Survey(NamedTuple):
    edition: Edition
    watch: Watch
    learned: frozenset[str]
    is_partial: bool = False
    """If so, a change could go unseen, and the edition is used for no more than a batch."""


@dataclass(eq=False)
class _Series:
    """The editions of one solver."""

    solver: Solver
    mode: str
    edition: Edition
    batch: float = _NEVER
    """When the batch began that the edition is for."""
    survey: _Survey | None = None
    looked_aside: float = _NEVER
    is_too_large: bool = False
    rest: int = 0
    """For so many batches it is taken for too large, so that data which keeps changing is not gone through in each."""
    guesses_code: bool = True
    learned: frozenset[str] = frozenset()


class _Keeping(dict["Editions", _Series]):
    """It is kept in the solver. What a planner reaches may hold its machine, which a table here would keep alive."""

    def __reduce__(self) -> Any:
        return dict, ()


class Editions:
    def __init__(self, options: Planning) -> None:
        self._options, self._is_remote = options, options.workers not in ("inline", "thread")
        self._snapshots, self._keys, self._lock = Snapshots(), itertools.count(), threading.Lock()
        self._batch: float | None = None
        self._searched: set[_Series] = set()
        # A weak reference's callback is one of C's here. Ctrl-C would be lost if it struck in one of Python's.
        self._series: set[ref[_Series]] = set()
        self._own: set[ref[Own]] = set()
        self._said: set[str] = set()
        self.notices: deque[tuple[str, str]] = deque()
        """Warnings for the game's thread to log, each after its mode."""

    def admit(self, solver: Solver, mode: str) -> None:
        """Find out now, and not in some later tick, if a planner cannot reach its workers."""
        if self._is_remote and not solver.is_async and self not in _keeping_of(solver):
            series = _Series(solver, mode, Edition(solver))
            try:
                series.survey = self._survey(series, _NEVER, self._pace_in_frame(solver))
            except TooLarge:
                series.is_too_large = True
            except Exception as error:
                raise UsageError(_cannot_be_sent(series, error)) from error
            self._keep(series)

    def current(self, solver: Solver, mode: str, is_in_tick: bool) -> Edition:
        """For a query of the batch that is leaving."""
        series = _keeping_of(solver).get(self) or self._keep(_Series(solver, mode, Edition(solver)))
        if series.batch != _FOR_GOOD and series.batch != self._batch:
            self._batch = self._batch or time.perf_counter()
            for own in series.survey.watch.own if series.survey and is_in_tick else ():
                own.accept_writes()
            series.edition, series.batch = self._edition(series, self._batch)
        return series.edition

    def note_search(self, solver: Solver) -> None:
        """It has run on the game's thread, since its look in this batch."""
        if (series := _keeping_of(solver)[self]).batch != _FOR_GOOD and not series.is_too_large:
            self._searched.add(series)

    def end_batch(self) -> None:
        """Whatever has changed during it, the planners have changed themselves. That calls for no new edition."""
        self._batch = None
        while self._searched:
            if (before := (series := self._searched.pop()).survey) is not None:
                with contextlib.suppress(TooLarge):
                    after = self._renewed(series, time.perf_counter(), Pace(_MOST_IN_A_FRAME))
                    series.survey = after._replace(edition=before.edition)

    @property
    def has_own_data(self) -> bool:
        """Whether any planner's code writes to what it reads. Checks and costs also run in the rounds of a tick."""
        return bool(self._own)

    def begin_tick(self) -> None:
        for own in _alive(self._own):
            own.begin_tick()

    def accept_writes(self) -> None:
        for own in _alive(self._own):
            own.accept_writes()

    def learn(self, solver: Solver, names: Iterable[str]) -> None:
        """A worker has found that the planner uses these too."""
        if (series := _keeping_of(solver).get(self)) is not None:
            series.learned, series.batch = series.learned.union(names), _NEVER

    def forget(self) -> None:
        """After a reload, and at the end."""
        for series in _alive(self._series):
            _keeping_of(series.solver).pop(self, None)
        self._snapshots = Snapshots()

    def _keep(self, series: _Series) -> _Series:
        _keeping_of(series.solver)[self] = series
        self._series.add(ref(series, self._series.discard))
        return series

    def _edition(self, series: _Series, batch: float) -> tuple[Edition, float]:
        """With the batch that it is for."""
        solver, is_copied = series.solver, self._is_copied(series.solver)
        if not (is_copied or (self._options.plan_cache and getattr(solver.planner, "cacheable", False))):
            return Edition(solver), _FOR_GOOD
        if series.rest:
            series.rest -= 1
        elif not series.is_too_large:
            try:
                survey = self._renewed(series, batch, self._pace_in_frame(solver))
            except TooLarge:
                series.is_too_large = not series.rest
            else:
                if survey.is_partial:
                    return Edition(replace(solver), survey.edition.parcel), batch
                return survey.edition, batch if survey.watch else _FOR_GOOD
        return Edition(replace(solver), None, partial(self._fetch, series, batch) if is_copied else None), batch

    def _fetch(self, series: _Series, batch: float) -> Parcel | None:
        with self._lock:
            survey = series.survey
            if survey is None or series.looked_aside <= batch or survey.learned != series.learned:
                series.looked_aside = time.perf_counter()
                survey = self._renewed(series, batch, GivingWay())
                series.is_too_large = survey.watch.size > _MOST_IN_A_FRAME
            return survey.edition.parcel

    def _renewed(self, series: _Series, since: float, pace: Pace) -> _Survey:
        if (survey := series.survey) is not None:
            if survey.learned == series.learned and survey.watch.is_current(since, pace.afresh(pace.left)):
                return survey
            if pace.left < math.inf and len(survey.watch.variables) > _MOST_VARIABLES_AGAIN:
                series.survey, series.rest = None, 0 if self._is_copied(series.solver) else _BATCHES_OF_REST
                raise TooLarge
        try:
            survey = self._survey(series, since, pace)
        except Exception as error:
            answer = Answer(Broken(_cannot_be_sent(series, error)))
            parcel = refusal(next(self._keys), answer) if self._is_remote else None
            survey = _Survey(Edition(replace(series.solver), parcel), Watch(is_outdated=True), series.learned)
        series.survey = survey
        return survey

    def _survey(self, series: _Series, since: float, pace: Pace) -> _Survey:
        solver, learned, parcel = replace(series.solver), series.learned, None
        reach = self._reach(series, partial(Reach, solver, self._snapshots, since, learned), pace)
        watch, has_unknown_code = reach.watch(), reach.is_reflective and not series.guesses_code
        if self._is_copied(solver) and (self._is_remote or watch):
            parcel = pack(next(self._keys), solver, reach, self._snapshots.packages, pace, not self._is_remote)
            parcel.learned, parcel.may_lack, watch.is_outdated = learned, has_unknown_code, parcel.is_outdated
            self._say(series.mode, parcel.imports)
        self._own.update([ref(own, self._own.discard) for own in watch.own])
        is_partial = (has_unknown_code and parcel is None) or (reach.has_hidden_data and not self._is_remote)
        return _Survey(Edition(solver, parcel), watch, learned, is_partial)

    def _reach(self, series: _Series, find: Callable[[Pace, bool], Reach], pace: Pace) -> Reach:
        """With every function that a worked-out name could mean, unless that brings in the whole game."""
        if series.guesses_code:
            with contextlib.suppress(TooLarge):
                reach = find(pace.afresh(_MOST_IN_A_FRAME), True)
                if not (reach.is_reflective and any(found.is_needed for found in reach.uncopyable.values())):
                    return reach
            series.guesses_code = False
        return find(pace, False)

    def _say(self, mode: str, imports: Iterable[str]) -> None:
        for text in imports:
            if text not in self._said:
                self._said.add(text)
                self.notices.append((mode, f"the planner of {mode} {text}"))

    def _is_copied(self, solver: Solver) -> bool:
        """A lockstep thread would else see what the game does after the query's tick, or not, by chance."""
        is_for_threads = self._options.workers == "thread" and self._options.lockstep
        return (self._is_remote or is_for_threads) and not solver.is_async

    def _pace_in_frame(self, solver: Solver) -> Pace:
        """A lockstep copy must be made in its tick, however long that takes."""
        return Pace() if self._options.lockstep and self._is_copied(solver) else Pace(_MOST_IN_A_FRAME)


def _alive(references: set[ref[T]]) -> list[T]:
    return [thing for held in list(references) if (thing := held()) is not None]


def _keeping_of(solver: Solver) -> _Keeping:
    if (keeping := vars(solver).get("_editions")) is None:
        keeping = vars(solver)["_editions"] = _Keeping()
    return keeping


def _cannot_be_sent(series: _Series, error: Exception) -> str:
    planner = type(series.solver.planner).__name__
    return (
        f"the {planner} planner of mode {series.mode!r} cannot be sent to a worker process ({error}). "
        'Keep locks, files and sockets out of it, or open the runtime with workers="thread"'
    )
