"""Finding steps that have stalled: a command that is never reported, or a `repeat` that gets nowhere.

No decision rests on this, so the rounds know nothing of it. A few NPCs are looked at every few ticks, and each finding
is fed in as an input, which is how `why()` and the inspector learn of it. The same visits look for `scans`.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from retinue.deciding.round import Actor
from retinue.deciding.scheduler import Scheduler
from retinue.model.actions import Rules, rules_of
from retinue.model.effects import resolved
from retinue.model.expr import Compare, Condition, Op
from retinue.model.steps import Step
from retinue.model.values import Value, call_label
from retinue.model.view import View
from retinue.runtime.logs import DecisionLogger
from retinue.runtime.scans import scans_in
from retinue.state.entries.steps import has_receipt
from retinue.state.inputs import Stalled
from retinue.state.mind import Errand, Mind, ModeInstance, TreeRun
from retinue.trees.progress import Stall, StepRun

_LOOKS = 8
"""At each NPC within `stall_ticks`, unless the crowd is too large for that."""
_NPCS_AT_ONCE, _TICKS_APART = 64, 3
_ADVICE = "If that is as it should be, give the action {}open_ended=True. This is said once for each action"


class _Best(NamedTuple):
    """The nearest that a repeating step has come to its end."""

    run: StepRun
    age: int
    """That of the step when it last got anywhere."""
    gaps: list[Value]


class Stalls:
    def __init__(self, scheduler: Scheduler, logger: DecisionLogger) -> None:
        self._scheduler, self._crowd, self._logger = scheduler, scheduler.crowd, logger
        self._unvisited: list[int] = []
        self._best: dict[tuple[int, str], _Best] = {}
        self._last_best: dict[tuple[int, str], _Best] = {}
        """By instance and mode, from this pass over the crowd and from the one before."""
        self.due = 0

    def look(self, tick: int) -> None:
        actors, crowd, rest = self._scheduler.actors, self._crowd, self._crowd.settings.stall_ticks // _LOOKS
        if not self._unvisited:
            self._unvisited, self._last_best, self._best = list(reversed(actors)), self._best, {}
        visited = list(filter(None, map(actors.get, reversed(self._unvisited[-_NPCS_AT_ONCE:]))))
        for actor in {actor.chart: actor for actor in visited if actor.chart.advertised}.values():
            self._look_for_scans(actor, tick)
        for actor in visited:
            now = crowd.tick - (crowd.named_turns - actor.mind.turns_seen)  # less the turns that it has sat out since
            for mode, active in actor.mind.active.items():
                if active.run is not None and now - active.run.began >= rest:
                    self._look_at(actor, mode, active, now)
                elif active.tree_run is not None and active.running_tree is not None:
                    self._look_at_tree(actor, mode, active.running_tree, now)
        del self._unvisited[-_NPCS_AT_ONCE:]
        self.due = tick + (min(rest, _TICKS_APART) if self._unvisited else rest)

    def _look_for_scans(self, actor: Actor, tick: int) -> None:
        for node in actor.chart.advertised:
            with contextlib.suppress(Exception):  # a round reports a search that raises
                for text in scans_in(node, self._facts_of(actor)):
                    if self._logger.is_first(("scan", node.path)):
                        self._logger.warn("scan", actor.mind.npc, tick, text, node.path)

    def _facts_of(self, actor: Actor) -> View:
        values = self._crowd.facts_of(actor.mind) | self._scheduler.shared.view(actor.mind, actor.chart.shared)
        return View(values, self._crowd.statics, None, actor.chart.kinds)

    def _look_at(self, actor: Actor, mode: str, active: ModeInstance, now: int) -> None:
        assert active.plan is not None
        assert active.run is not None
        step, stall = active.plan.steps[active.index], None
        # A patch has taken the mode away, or a Check raises, which a round reports.
        with contextlib.suppress(Exception):
            stall = self._stall_of(actor, mode, step, active.run, now)
        self._note(actor.mind, mode, step.name, active.run, stall)

    def _look_at_tree(self, actor: Actor, mode: str, run: TreeRun, now: int) -> None:
        for errand in run.errands.values():
            if not errand.open_ended:
                self._note(actor.mind, mode, errand.name, errand, self._unreported(actor.mind, errand.command, now))

    def _note(self, mind: Mind, mode: str, name: str, work: StepRun | Errand, stall: Stall | None) -> None:
        if stall != work.stall:
            self._scheduler.feed(Stalled(mind.instance, mode, work.command, stall))
            if stall is not None and self._logger.is_first(("stalled", name, bool(stall.command))):
                advice = _ADVICE.format("a time_limit or " if type(work) is StepRun else "")
                self._logger.warn("stalled", mind.npc, self._crowd.tick + 1, f"{stall}. {advice}", mode)

    def _unreported(self, mind: Mind, command: str, now: int) -> Stall | None:
        given, limit = mind.commands.get(command), self._crowd.settings.stall_ticks
        if given is None or (ticks := now - given.issued) < limit or has_receipt(mind, command):
            return None
        return Stall(call_label(given.name, given.args), ticks - ticks % limit, command)

    def _stall_of(self, actor: Actor, mode: str, step: Step, run: StepRun, now: int) -> Stall | None:
        mind, limit = actor.mind, self._crowd.settings.stall_ticks
        rules = rules_of(step, actor.chart.nodes[mode].mode.actions)
        if rules.open_ended or rules.time_limit is not None:
            return None
        if (schedule := mind.active[mode].present_schedule) is not None and now < schedule.step_ends + limit:
            return None
        if unreported := self._unreported(mind, run.command, now):
            return unreported
        if rules.repeat and (ticks := self._ticks_in_vain(actor, mode, step, rules, run, now - run.began)) >= limit:
            return Stall(str(step), ticks - ticks % limit)
        return None

    def _ticks_in_vain(self, actor: Actor, mode: str, step: Step, rules: Rules, run: StepRun, age: int) -> int:
        """Since it last came nearer than ever before. So a number that only goes to and fro is no progress."""
        facts, key = self._facts_of(actor), (actor.mind.instance, mode)
        gaps = [_gap(leaf, facts.apart()) for aim in _aims(step, rules, run, facts) for leaf in aim.leaves()]
        if (best := self._last_best.get(key)) is None or best.run is not run or len(best.gaps) != len(gaps):
            best = _Best(run, age - (run.stall.ticks if run.stall and not run.stall.command else 0), gaps)
        elif (nearest := list(map(_nearer, gaps, best.gaps))) != best.gaps:
            best = _Best(run, age, nearest)
        self._best[key] = best
        return age - best.age


def _aims(step: Step, rules: Rules, run: StepRun, facts: View) -> Iterator[Condition]:
    """What is to prove the step, and a direction for each counter that it is expected to move."""
    yield from run.proofs
    yield from (condition.given(step.args) for condition in rules.verify or ())
    for change in resolved([effect for effect in rules.effects if effect.expected], facts, step.args):
        if change.op == "+=":
            yield Compare(change.ref, ">" if change.value > 0 else "<", 0)


def _gap(aim: Condition, facts: View) -> Value:
    """How far it is from holding, if it compares numbers. Otherwise, a list of the values that it reads."""
    aim = aim.spelt_out() if isinstance(aim, Compare) else aim
    if isinstance(aim, Op) and aim.name in ("<", "<=", "==", ">=", ">"):
        left, right = (side.evaluate(facts) for side in aim.parts)
        if {type(left), type(right)} <= {int, float}:
            return abs(left - right) if aim.name == "==" else left - right if "<" in aim.name else right - left
    aim.evaluate(facts)
    return [facts.read(ref) for ref in list(facts.seen)]


def _nearer(gap: Value, best: Value) -> Value:
    """Where there is no measure, any change may be progress."""
    return gap if isinstance(gap, list) or isinstance(best, list) else min(gap, best)
