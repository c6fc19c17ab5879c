"""Why an NPC is doing what it does, and why not something else. It needs only stored data."""

from collections.abc import Iterator

from retinue.deciding.shared import SharedFacts
from retinue.machines.outline import ModeOutline
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.errors import UsageError
from retinue.model.text import printable, row_in_words
from retinue.model.values import call_label
from retinue.model.view import View
from retinue.planners.results import Plan
from retinue.planners.task_tree import TaskTree
from retinue.state.crowd import Crowd
from retinue.state.mind import Mind, ModeInstance, Phase, Place

_STEPS_AHEAD = 4
_PLACES_SHOWN = _TASKS_SHOWN = 6
_REASONS_SHOWN = 40


class Explainer:
    def __init__(self, crowd: Crowd, shared: SharedFacts, mind: Mind, trees: dict[str, TaskTree] | None = None) -> None:
        """`trees` keeps each mode's decomposition, for a caller that asks at tick after tick."""
        self._trees = {} if trees is None else trees
        self._mind, self._outline = mind, crowd.outlines[mind.machine]
        self._minds, self._queues = crowd.minds, shared.queues
        self.facts = mind.facts | shared.view(mind, [shared.declaration() for shared in self._outline.shared])

    def text(self, tick: int) -> str:
        return "\n".join(map(printable, [f"{self._mind.npc}, at tick {tick}", *self.lines()]))

    def lines(self) -> list[str]:
        """Indented as the modes are nested."""
        return [*self._standing(), *self._level("", ""), *self._hindsight()]

    def _standing(self) -> Iterator[str]:
        mind = self._mind
        if mind.dormant:
            yield "It is dormant: the game has not spawned it again."
        if mind.lapsed:
            yield f"What it held has lapsed, so it will plan again for {', '.join(mind.lapsed)}."
        if mind.leaving is not None:
            yield "It has been removed."
        if mind.suspended is not None:
            yield f"It has been suspended since tick {mind.suspended}."
        if mind.order is not None and mind.order not in mind.active and mind.order_below:
            yield f"It will take up its order to {mind.order} again, which ranks below {mind.order_below}."
        if not mind.active:
            yield "It is in no mode."

    def _level(self, parent: str, indent: str, parallel: bool = False) -> Iterator[str]:
        siblings, active = self._outline.children_of(parent), self._mind.active
        winner = next((mode for mode in siblings if mode.path in active), None)
        for at, mode in enumerate(siblings):
            if mode.path in active:
                yield from self._active(mode, active[mode.path], indent)
            elif parallel or winner is None:
                yield f"{indent}Not {mode.name}: {self._why_not(mode, None)}."
            elif at < siblings.index(winner) or (mode.scored and winner.scored):
                yield f"{indent}Not {mode.name}: {self._why_not(mode, winner)}."

    def _active(self, mode: ModeOutline, active: ModeInstance, indent: str) -> Iterator[str]:
        yield f"{indent}In {mode.name} since tick {active.since}: {active.reason}."
        inner = f"{indent}  "
        if mode.work:
            yield f"{inner}{mode.work[0].upper()}{mode.work[1:]}."
            yield from (inner + line for line in self._pursuit(mode, active))
        if (budget := self._mind.failures.get(mode.path)) is not None and budget.paused_until is not None:
            yield f"{inner}It tries again in tick {budget.paused_until}, after {budget.reason}."
        yield from self._level(mode.path, inner, mode.parallel)
        if not mode.work and mode.transitions and not self._outline.children_of(mode.path):
            yield f"{inner}Waiting to move on: {'; '.join(dict.fromkeys(trigger for trigger, _ in mode.transitions))}."

    def _pursuit(self, mode: ModeOutline, active: ModeInstance) -> Iterator[str]:
        mind = self._mind
        if active.phase is Phase.SATISFIED:
            yield "That is done."
        elif active.phase is Phase.PLANNING and active.query is not None:
            stale = f", after {active.stale} stale in a row" if active.stale else ""
            yield f"Waiting for a plan, asked for in tick {active.query.tick}{stale}."
            if seconds := active.query.timed_out:
                yield f"Its search timed out after {seconds:g} seconds, and is being tried again."
        elif active.phase is Phase.WAITING:
            yield f"Waiting, until tick {active.deadline}, for capacity to run {active.plan}."
        elif active.phase is Phase.EXECUTING and active.plan is not None:
            steps, now = active.plan.steps, active.index
            first, last = max(now - 2, 0), now + _STEPS_AHEAD + 1
            shown = [f"[{step}]" if at == now else str(step) for at, step in enumerate(steps[first:last], first)]
            shown = ["..."] * (first > 0) + shown + ["..."] * (last < len(steps))
            yield f"Plan, at step {now + 1} of {len(steps)}: {', '.join(shown)}."
            if way := self._tree(mode, active.plan).way_to(now, _TASKS_SHOWN):
                yield f"That step is part of {' > '.join(way)}."
            if active.query is not None and (question := active.query.question) is not None:
                yield f"It asked for another plan in tick {active.query.tick}, as {question.reason}."
            yield f"Waiting for {self._awaited(active)}."
        elif active.phase is Phase.READY and (finishing := self._unwanted()):
            yield f"Waiting for {finishing}."
        if places := [name for held in mind.holdings if held.mode == mode.path for name in held.names]:
            yield f"It holds {', '.join(places)}."
        if queue := self._queue(mode):
            yield f"It is {queue}."

    def _tree(self, mode: ModeOutline, plan: Plan) -> TaskTree:
        if mode.path not in self._trees or self._trees[mode.path].plan is not plan:
            self._trees[mode.path] = TaskTree(plan)
        return self._trees[mode.path]

    def _awaited(self, active: ModeInstance) -> str:
        if (run := active.run) is None:
            return self._unwanted() or ("the planner's answer" if active.query else "its turn to go on")
        if run.outcome is None:
            return f"the game to report on command {run.command}; the step began in tick {run.began}"
        unmet = first_unmet(run.proofs, facts := View(self.facts))
        return "the step's own proof of success" if unmet is None else f"the effect {shortfall(unmet, facts)}"

    def _unwanted(self) -> str:
        commands = self._mind.commands.values()
        if closing := [call_label(given.name, given.args) for given in commands if given.cancelled is not None]:
            return f"the game to close the cancelled {', '.join(closing)}"
        spared = [call_label(given.name, given.args) for given in commands if given.spared_until]
        return f"the uninterruptible {', '.join(spared)} to finish" if spared else ""

    def _queue(self, mode: ModeOutline) -> str:
        if (wait := self._mind.waits.get(mode.path)) is None:
            return ""
        places = wait.places[:_PLACES_SHOWN]
        awaited = ", ".join(map(str, (*places, *wait.wants[:_PLACES_SHOWN])))
        return "; ".join([f"in line for {awaited} since tick {wait.since}", *self._rivals(places)])

    def _rivals(self, places: tuple[Place, ...]) -> Iterator[str]:
        for place in places:
            for verb, instances in zip(("held by", "kept for"), self._queues.in_front_at(place), strict=True):
                if others := [self._minds[at] for at in instances[:_PLACES_SHOWN] if at != self._mind.instance]:
                    names = (f"{other.npc}{' (dormant)' * other.dormant}" for other in others)
                    yield f"{place} is {verb} {', '.join(names)}"

    def _why_not(self, mode: ModeOutline, winner: ModeOutline | None) -> str:
        mind = self._mind
        budget, chosen = mind.failures.get(mode.path), mind.active[winner.path] if winner else None
        if budget is not None and budget.shut_until is not None:
            queue = self._queue(mode)
            return f"given up until tick {budget.shut_until}, after {budget.reason}" + (
                f"; it is {queue}" if queue else ""
            )
        if (outside := mind.planless.get(mode.path)) is not None and outside.query is not None:
            return (
                f"it had no plan, and interrupts nothing until it has one; it asked again in tick {outside.query.tick}"
            )
        if mode.manual:
            return "only a transition or an order enters it"
        try:
            if (unmet := first_unmet(mode.when, facts := View(self.facts))) is not None:
                return f"it needs {shortfall(unmet, facts)}"
        except (TypeError, ArithmeticError, UsageError):
            return f"{mode.conditions} cannot be worked out from the facts"
        if winner is not None and mind.order is not None and f"{mind.order}/".startswith(f"{winner.path}/"):
            return f"the order to {mind.order} outranks it"
        if winner is not None and chosen is not None and mode.path in chosen.overruled:
            return f"a transition to {winner.name} overruled it"
        if mode.checks:
            return f"it needs {' and '.join(mode.checks)}" + (", and the best score" if mode.scored else "")
        if mode.scored and winner is not None and winner.scored and chosen is not None:
            then = (chosen.scores or {}).get(mode.path, 0)
            return f"it scored {then:.3g} against {chosen.score:.3g} then, and has not outbid {winner.name} since"
        if mode.scored:
            return (
                "its score is not above 0, or none of its children is eligible"
                if self._inner(mode)
                else "its score is not above 0"
            )
        return self._inner(mode) or "it is eligible, and the NPC has yet to decide on that"

    def _inner(self, mode: ModeOutline) -> str:
        children = self._outline.children_of(mode.path)
        return "; ".join(f"not {child.name}, as {self._why_not(child, None)}" for child in children)

    def _hindsight(self) -> Iterator[str]:
        mind = self._mind
        if mind.last_reload:
            yield f"Its code was last reloaded in tick {mind.last_reload}."
        if mind.last_failure is not None:
            tick, mode, reason = mind.last_failure
            yield f"Last failure, in tick {tick} in {mode}: {reason}."
        if mind.last_reconsidered is not None:
            tick, mode, reason = mind.last_reconsidered
            yield f"It last reconsidered a plan in tick {tick}, for {mode}: {reason}."
        if mind.last_reasoned is not None:
            tick, plan = mind.last_reasoned
            yield (
                f"The reasons for {plan}, adopted in tick {tick}:"
                if len(str(plan)) < 90
                else f"The reasons for its plan of tick {tick}:"
            )
            yield from (f"  {row_in_words(row)}" for row in plan.reasons[:_REASONS_SHOWN])
            if len(plan.reasons) > _REASONS_SHOWN:
                yield f"  and {len(plan.reasons) - _REASONS_SHOWN} more, which the log has"
