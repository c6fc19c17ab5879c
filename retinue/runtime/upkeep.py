"""Letting go of what nothing alive uses. Each finding is fed in as an input, so recovery and replay only follow it."""

from retinue.deciding.scheduler import Scheduler
from retinue.runtime.logs import DecisionLogger
from retinue.runtime.statics import LOOK_EVERY, Statics
from retinue.state.crowd import Crowd
from retinue.state.inputs import Forgotten, Lapsed
from retinue.state.mind import READY, SATISFIED, Mind


class Upkeep:
    def __init__(self, scheduler: Scheduler, statics: Statics, logger: DecisionLogger) -> None:
        self._scheduler, self._statics, self._logger = scheduler, statics, logger
        dormant = [mind for mind in scheduler.crowd.minds.values() if mind.dormant and not mind.lapsed]
        self._dormant = sorted(dormant, key=lambda mind: (-mind.dormant_since, -mind.instance))
        self._most_outlines = 0
        self.due = self.rearrangements = 0
        """There is nothing to find before that tick, unless the scheduler's count passes this one."""
        scheduler.shared.emptied.update(scheduler.crowd.deserted)

    def before_tick(self, tick: int) -> None:
        crowd, shared = self._scheduler.crowd, self._scheduler.shared
        while self._dormant and tick - self._dormant[-1].dormant_since > crowd.settings.dormant_ticks:
            if (mind := self._dormant.pop()).dormant:
                self._lapse(mind, tick)
        awaited = shared.emptied.intersection(crowd.awaited.values()) if shared.emptied else set()
        squads = tuple(sorted(s for s in shared.emptied - awaited if s in crowd.deserted and s not in shared.members))
        shared.emptied = awaited
        outlines = self._unused_outlines(crowd) if len(crowd.outlines) > self._most_outlines else ()
        statics = self._statics.unused(crowd) if crowd.statics and self._statics.is_due(tick) else ()
        if squads or statics or outlines:
            self._scheduler.feed(Forgotten(squads, statics, outlines))
        self.rearrangements, self.due = self._scheduler.rearrangements, tick + LOOK_EVERY - tick % LOOK_EVERY
        if self._dormant:
            self.due = min(self.due, self._dormant[-1].dormant_since + crowd.settings.dormant_ticks + 1)

    def unused(self, crowd: Crowd) -> Forgotten:
        """What a save can leave out."""
        return Forgotten((), self._statics.unused(crowd), self._unused_outlines(crowd))

    def _unused_outlines(self, crowd: Crowd) -> tuple[str, ...]:
        used = {mind.machine for mind in crowd.minds.values()}
        self._most_outlines = 2 * len(used) + len(crowd.minds) // 100  # so that this pass is rare beside the spawns
        return tuple(key for key in crowd.outlines if key not in used)

    def _lapse(self, mind: Mind, tick: int) -> None:
        claiming = {holding.mode for holding in mind.holdings} | mind.waits.keys()
        is_limited = self._scheduler.crowd.settings.limits_capacity
        modes = tuple(
            path
            for path, active in mind.active.items()
            if (active.phase is not READY and is_limited)
            or (active.phase not in (READY, SATISFIED) and path in claiming)
        )
        if claiming or modes:
            self._scheduler.feed(Lapsed(mind.instance, modes))
            text = f"has been dormant since tick {mind.dormant_since}, so what it held lapses; spawn it or remove it"
            self._logger.warn("lapsed", mind.npc, tick, text)
