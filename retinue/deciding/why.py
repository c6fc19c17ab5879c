"""Why an NPC is doing what it does, and why not something else. It needs only stored data."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from retinue.deciding.shared import SharedFacts
from retinue.deciding.why_teams import about_seat, why_no_role
from retinue.machines.outline import ModeOutline
from retinue.model.clock import NOW
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.errors import UsageError
from retinue.model.expr import Search
from retinue.model.rates import NEVER, net_of_rates
from retinue.model.text import printable, rounded, row_in_words
from retinue.model.values import Value, call_label
from retinue.model.view import View
from retinue.planners.results import Plan
from retinue.planners.task_tree import TaskTree
from retinue.state.crowd import Crowd
from retinue.state.mind import Avoidance, Mind, ModeInstance, Phase, Reservation, TreeRun

_STEPS_AHEAD = 4
_PLACES_SHOWN = _TASKS_SHOWN = 6
_REASONS_SHOWN = 40


class Explainer:
    """It can be asked again as the game goes on, for as long as the mind keeps its machine."""

    def __init__(self, crowd: Crowd, shared: SharedFacts, mind: Mind) -> None:
        self._mind, self._outline = mind, crowd.outlines[mind.machine]
        self._crowd, self._shared = crowd, shared
        self._declared = [fact.declaration() for fact in self._outline.shared]
        self._children = cache(self._outline.children_of)
        self._trees: dict[str, TaskTree] = {}
        self.facts = View({})
        """Those behind the last `lines`. It has `seen` the ones on which they rest."""

    def text(self, tick: int) -> str:
        lines = [*self.lines(), *map(rounded, self._reasons())]
        return "\n".join(map(printable, [f"{self._mind.npc}, at tick {tick}", *lines]))

    def lines(self) -> list[str]:
        """What it is doing comes first, and then what it is not. They are indented as the modes are nested."""
        mind = self._mind
        self.facts = View(self._crowd.facts_of(mind) | self.shared_facts())
        if mind.leaving is not None and not mind.active:
            return [f"It was removed in tick {mind.leaving}.", *self._parting()]
        doing = [*self._standing(), *self._winners("", ""), *self._belongings()]
        return list(map(rounded, [*doing, *self._losers("", ""), *self._hindsight()]))

    def shared_facts(self) -> dict[str, Value]:
        return self._shared.view(self._mind, self._declared)

    def queues(self) -> list[str]:
        """Each line that it is in, and who is in front."""
        return [self._queue(path) for path in self._mind.waits]

    def avoided(self) -> list[Avoidance]:
        """A cooldown ends with no decision to mark it."""
        return [avoidance for avoidance in self._mind.avoided if avoidance.until > self._crowd.tick]

    def tree(self, path: str, plan: Plan) -> TaskTree:
        if path not in self._trees or self._trees[path].plan is not plan:
            self._trees[path] = TaskTree(plan)
        return self._trees[path]

    def _parting(self) -> Iterator[str]:
        if not self._mind.gone:
            if closing := self._unwanted():
                yield f"Waiting for {closing}."
            yield from self._belongings()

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
        if mind.order is not None and mind.order not in mind.active and mind.suspended is not None:
            yield f"Its order to {mind.order} waits until it is resumed."
        elif mind.order is not None and mind.order not in mind.active and mind.order_below:
            yield f"It will take up its order to {mind.order} again, which ranks below {mind.order_below}."
        if not mind.active:
            yield "It is in no mode."

    def _belongings(self) -> Iterator[str]:
        """Its claims and turns outlast the modes that they are for."""
        mind = self._mind
        for held in mind.holdings:
            if held.is_a_turn:
                yield f"It holds {held.claims[0]}, for a cooldown that others share."
        for path in dict.fromkeys(holding.mode for holding in mind.holdings if holding.mode not in mind.active):
            if names := self._held_for(path):
                yield f"It holds {names} from {path}, until the game closes that mode's command."
        for path in mind.waits:
            if path not in mind.active and not self._awaits_its_hour(path):
                yield f"For {path}, it is {self._queue(path)}."
        for path, seat in (mind.seats or {}).items():
            for mode in (mode for mode in self._outline.modes if mode.path == path and path not in mind.active):
                yield from about_seat(self._crowd, mode, seat)
        if mind.squad:
            yield f"It is in the squad {mind.squad!r}."

    def _awaits_its_hour(self, path: str) -> bool:
        """It is then in line only to hear of a new thing, which might be on time."""
        budget, requests = self._mind.failures.get(path), self._mind.waits[path].requests
        is_untimely = budget is not None and any(read.ref == NOW and read.op for read in budget.reads)
        return is_untimely and all(isinstance(request.ref, Search) for request in requests)

    def _winners(self, parent: str, indent: str) -> Iterator[str]:
        for mode in self._children(parent):
            if (active := self._mind.active.get(mode.path)) is not None:
                yield from self._active(mode, active, indent)

    def _losers(self, parent: str, indent: str, parallel: bool = False) -> Iterator[str]:
        """The modes that would have come before the active one."""
        siblings, active = self._children(parent), self._mind.active
        winner = None if parallel else next((mode for mode in siblings if mode.path in active), None)
        rank = len(siblings) if winner is None else siblings.index(winner)
        for at, mode in enumerate(siblings):
            if mode.path not in active and (
                at < rank or mode.joins or (winner is not None and mode.scored and winner.scored)
            ):
                yield f"{indent}Not {mode.name}: {self._why_not(mode, winner)}."

    def _active(self, mode: ModeOutline, active: ModeInstance, indent: str) -> Iterator[str]:
        yield f"{indent}In {mode.name} since tick {active.since}: {active.reason}."
        inner = f"{indent}  "
        if (until := active.since + mode.at_least) > self._crowd.clock_of(self._mind) and mode.at_least:
            yield f"{inner}It stays until tick {until} at least."
        if mode.work:
            yield f"{inner}{mode.work[0].upper()}{mode.work[1:]}."
            yield from (inner + line for line in self._pursuit(mode, active))
        if (budget := self._mind.failures.get(mode.path)) is not None and budget.paused_until is not None:
            since = "as" if budget.is_postponed else "after"
            yield f"{inner}It tries again in tick {budget.paused_until}, {since} {budget.reason}."
        if names := self._held_for(mode.path):
            yield f"{inner}It holds {names}."
        if mode.path in self._mind.waits:
            yield f"{inner}It is {self._queue(mode.path)}."
        if mode.quorum:
            so_far = f"Regions done: {', '.join(active.regions_done) or 'none'}"
            yield f"{inner}{so_far}. {'That is enough' if active.has_quorum else f'It needs {mode.quorum}'}."
        if kept := Counter(signal.event.name for signal in self._mind.deferred if mode.path in signal.deferred_by):
            events = (name if times == 1 else f"{name} ({times} times)" for name, times in kept.items())
            yield f"{inner}Deferred until it is left: {', '.join(events)}."
        if mode.roles:
            yield from (inner + line for line in self._in_team(mode))
            return
        yield from self._winners(mode.path, inner)
        yield from self._losers(mode.path, inner, mode.parallel)
        triggers = dict.fromkeys(trigger for trigger, _ in mode.transitions if not trigger.startswith("defer "))
        if not mode.work and triggers and not self._children(mode.path):
            if mode.path == self._mind.order:
                yield f"{inner}The order keeps it here, whatever its transitions say."
            else:
                yield f"{inner}Waiting to move on: {'; '.join(triggers)}."

    def _in_team(self, mode: ModeOutline) -> Iterator[str]:
        if (seat := (self._mind.seats or {}).get(mode.path)) is not None:
            yield from about_seat(self._crowd, mode, seat)
        for inner in self._children(mode.path):
            if (active := self._mind.active.get(inner.path)) is not None:
                yield f"In {inner.name} since tick {active.since}: {inner.work}."
                yield from (f"  {line}" for line in self._pursuit(inner, active))

    def _pursuit(self, mode: ModeOutline, active: ModeInstance) -> Iterator[str]:
        if active.phase is Phase.SATISFIED:
            yield "That is done."
        elif active.phase is Phase.PLANNING and active.query is not None:
            stale = f", after {active.stale} stale in a row" if active.stale else ""
            yield f"Waiting for a plan, asked for in tick {active.query.tick}{stale}."
            if seconds := active.query.timed_out:
                yield f"Its search timed out after {seconds:g} seconds, and is being tried again."
        elif active.phase is Phase.WAITING:
            yield f"Waiting, until tick {active.deadline}, for capacity to run {active.plan}."
        elif active.runs_own_tree:
            yield from self._own_tree(active.running_tree)
        elif active.phase is Phase.EXECUTING and active.plan is not None:
            steps, now = active.plan.steps, active.index
            first, last = max(now - 2, 0), now + _STEPS_AHEAD + 1
            shown = [f"[{step}]" if at == now else str(step) for at, step in enumerate(steps[first:last], first)]
            shown = ["..."] * (first > 0) + shown + ["..."] * (last < len(steps))
            yield f"Plan, at step {now + 1} of {len(steps)}: {', '.join(shown)}."
            if way := self.tree(mode.path, active.plan).way_to(now, _TASKS_SHOWN):
                yield f"That step is part of {' > '.join(way)}."
            if active.query is not None and (question := active.query.question) is not None:
                yield f"It asked for another plan in tick {active.query.tick}, as {question.reason}."
            yield from self._expectation(active)
            if active.run is not None or not self._mind.seats or not self._is_with_team(mode):
                yield f"Waiting for {self._awaited(active)}."
        elif active.phase is Phase.BLOCKED and mode.path not in self._mind.waits:
            yield "Waiting for a thing that its steps claim."
        elif active.phase is Phase.READY and (finishing := self._unwanted()):
            yield f"Waiting for {finishing}."
        for work in active.under_way:
            if work.stall and work.stall.command in ("", *self._mind.commands):
                yield f"It has stalled: {work.stall}."

    def _expectation(self, active: ModeInstance) -> Iterator[str]:
        if (schedule := active.present_schedule) is None or (ends := schedule.plan_ends or NEVER) >= NEVER:
            return
        if (over := self._crowd.clock_of(self._mind) - schedule.step_ends) > 0:
            yield f"The step was to end in tick {schedule.step_ends}, which puts the plan's end at {ends + over}."
        else:
            yield f"It expects the step to end in tick {schedule.step_ends}, and the plan in tick {ends}."

    def _own_tree(self, run: TreeRun | None) -> Iterator[str]:
        yield f"Its tree is at {' and '.join(run.place.leaves)}." if run else "Its tree starts again in the next tick."
        for errand in run.errands.values() if run else ():
            if errand.command in self._mind.commands:
                yield f"Waiting for the game to report on {call_label(errand.name, errand.args)} ({errand.command})."
            elif errand.outcome is None:
                yield f"Waiting for {self._unwanted() or 'its turn'}, to give {call_label(errand.name, errand.args)}."

    def _is_with_team(self, mode: ModeOutline) -> bool:
        seats = self._mind.seats or {}
        return mode.path in seats or (mode.parent in seats and seats[mode.parent].cue is not None)

    def _held_for(self, path: str) -> str:
        holdings = [held for held in self._mind.holdings if held.mode == path and not held.is_a_turn]
        return ", ".join(str(claim) for held in holdings for claim in held.claims)

    def _awaited(self, active: ModeInstance) -> str:
        if (run := active.run) is None:
            if (schedule := active.present_schedule) is not None:
                return f"tick {schedule.step_ends}"
            return self._unwanted() or ("the planner's answer" if active.query else "its turn to go on")
        if run.outcome is None:
            return f"the game to report on command {run.command}; the step began in tick {run.began}"
        ticks = self._crowd.clock_of(self._mind) - run.began
        unmet = first_unmet(net_of_rates(run.proofs, self._mind.drifts, ticks, self.facts), self.facts)
        return "the step's own proof of success" if unmet is None else f"the effect {shortfall(unmet, self.facts)}"

    def _unwanted(self) -> str:
        commands = self._mind.commands.values()
        if closing := [call_label(given.name, given.args) for given in commands if given.cancelled is not None]:
            return f"the game to close the cancelled {', '.join(closing)}"
        spared = [call_label(given.name, given.args) for given in commands if given.spared_until]
        return f"the uninterruptible {', '.join(spared)} to finish" if spared else ""

    def _queue(self, path: str) -> str:
        wait = self._mind.waits[path]
        requests = _widest(wait.requests[:_PLACES_SHOWN])
        awaited = ", ".join(map(str, requests))
        return "; ".join([f"in line for {awaited} since tick {wait.since}", *self._rivals(requests)])

    def _rivals(self, requests: tuple[Reservation, ...]) -> Iterator[str]:
        for place in requests:
            in_front = self._crowd.reservations.in_front_at(place.spot)
            for verb, instances in zip(("held by", "kept for"), in_front, strict=True):
                if others := [self._crowd.minds[at] for at in instances[:_PLACES_SHOWN] if at != self._mind.instance]:
                    names = (f"{other.npc}{' (dormant)' * other.dormant}" for other in others)
                    more = f" and {len(instances) - _PLACES_SHOWN} more" * (len(instances) > _PLACES_SHOWN)
                    yield f"{place} is {verb} {', '.join(names)}{more}"

    def _bar_to(self, mode: ModeOutline) -> str:
        """What keeps it out, whatever its rivals are."""
        mind = self._mind
        budget = mind.failures.get(mode.path)
        if budget is not None and budget.shut_until is not None:
            if budget.is_postponed and mode.path in mind.waits:
                return f"{budget.reason}, and is {self._queue(mode.path)}"
            if budget.is_postponed:
                return budget.reason + f" until tick {budget.shut_until}" * (budget.shut_until < NEVER)
            return f"given up until tick {budget.shut_until} at the latest, after {budget.reason}"
        if (outside := mind.planless.get(mode.path)) is not None and outside.query is not None:
            return (
                f"it had no plan, and interrupts nothing until it has one; it asked again in tick {outside.query.tick}"
            )
        if mode.cooldown and (left := self.facts.read(mode.cooldown)) > 0:
            return f"its cooldown lasts until tick {self._crowd.tick + left}"
        if mode.turn and self.facts.read(mode.turn):
            return "it shares a cooldown with another NPC, which is in it or was lately"
        if mode.manual:
            return "only a transition or an order enters it"
        try:
            if (unmet := first_unmet(mode.when[mode.joins :], self.facts)) is not None:  # the first is to have a role
                return f"it needs {shortfall(unmet, self.facts)}"
        except (TypeError, ArithmeticError, UsageError):
            return f"{mode.conditions} cannot be worked out from the facts"
        return ""

    def _why_not(self, mode: ModeOutline, winner: ModeOutline | None) -> str:
        mind = self._mind
        chosen = mind.active[winner.path] if winner else None
        if bar := self._bar_to(mode):
            return bar
        if mode.joins:
            return why_no_role(self._crowd, mind, mode, self.facts)
        if winner is not None and mind.order is not None and f"{mind.order}/".startswith(f"{winner.path}/"):
            return f"the order to {mind.order} outranks it"
        if winner is not None and chosen is not None and mode.path in chosen.overruled:
            return f"a transition to {winner.name} overruled it"
        if mode.has_goal and not ((mode.when and not mode.cooldown) or mode.checks or mode.scored):
            return "its goal is met"
        if mode.checks:
            return f"it needs {' and '.join(mode.checks)}" + (", and the best score" if mode.scored else "")
        if mode.scored and self._is_barred_inside(mode):
            return self._inner(mode)
        if mode.scored and winner is not None and winner.scored and chosen is not None:
            if (then := (chosen.scores or {}).get(mode.path)) is None:
                return f"it was not eligible when {winner.name} was chosen, and has not outbid it since"
            return f"it scored {then:.3g} against {chosen.score:.3g} then, and has not outbid {winner.name} since"
        if mode.scored and mode.has_goal and mode.cooldown:
            return "its goal is met, or its score is not above 0"
        if mode.scored:
            return (
                "its score is not above 0, or none of its children is eligible"
                if self._inner(mode)
                else "its score is not above 0"
            )
        return self._inner(mode) or "it is eligible, and the NPC has yet to decide on that"

    def _is_barred_inside(self, mode: ModeOutline) -> bool:
        """Whether it has children, and can be seen to have none that is eligible."""
        children = self._children(mode.path)
        return bool(children) and all(self._bar_to(child) or self._is_barred_inside(child) for child in children)

    def _inner(self, mode: ModeOutline) -> str:
        children = self._children(mode.path)
        return "; ".join(f"not {child.name}, as {self._why_not(child, None)}" for child in children)

    def _hindsight(self) -> Iterator[str]:
        mind = self._mind
        if avoided := self.avoided():
            shown = ", ".join(f"{avoidance} until tick {avoidance.until}" for avoidance in avoided[-_PLACES_SHOWN:])
            more = f", and {len(avoided) - _PLACES_SHOWN} more" * (len(avoided) > _PLACES_SHOWN)
            yield f"Where there is another way, it avoids {shown}{more}."
        for fact in sorted(mind.draws.keys() & mind.facts.keys()):
            yield f"It last drew {mind.draws[fact].in_words(fact, mind.facts[fact])}."
        if mind.last_reload:
            yield f"Its code was last reloaded in tick {mind.last_reload}."
        if mind.last_failure is not None:
            tick, mode, reason = mind.last_failure
            yield f"Last failure, in tick {tick} in {mode}: {reason}."
        if mind.last_breakup is not None:
            tick, joint, reason = mind.last_breakup
            yield f"It last left a team in tick {tick}, with {joint} not done: {reason}."
        if mind.last_reconsidered is not None:
            tick, mode, reason = mind.last_reconsidered
            yield f"It last reconsidered a plan in tick {tick}, for {mode}: {reason}."

    def _reasons(self) -> Iterator[str]:
        if self._mind.last_reasoned is not None and self._mind.leaving is None:
            tick, plan = self._mind.last_reasoned
            yield (
                f"The reasons for {plan}, adopted in tick {tick}:"
                if len(str(plan)) < 90
                else f"The reasons for its plan of tick {tick}:"
            )
            yield from (f"  {row_in_words(row)}" for row in plan.reasons[:_REASONS_SHOWN])
            if len(plan.reasons) > _REASONS_SHOWN:
                yield f"  and {len(plan.reasons) - _REASONS_SHOWN} more, which the log has"


def _widest(requests: tuple[Reservation, ...]) -> tuple[Reservation, ...]:
    """Without a search that only narrows another, such as to the things at the NPC's own feet."""
    filters = {r: {r.ref.fact, r.ref.radius, *r.ref.where} for r in requests if isinstance(r.ref, Search)}
    return tuple([r for r in requests if r not in filters or not any(wider < filters[r] for wider in filters.values())])
