"""A mode's pursuit of its goal: asking for a plan, judging the candidate, and acting on how the plan ends.

READY ──query──> PLANNING ──candidate──> EXECUTING ──goal holds──> SATISFIED
  ^                 │  └──> WAITING ──────┘   │                       │
  └─────────────────┴─────────┴───────────────┴───────────────────────┘
         stale, failed, or the goal has stopped holding
"""

from collections.abc import Iterable

from msgspec import Struct

from retinue.deciding.capacity import UNLIMITED, usage_of
from retinue.deciding.claims import look_again, places_of, refused_among, wait_for
from retinue.deciding.failures import fail
from retinue.deciding.round import Round
from retinue.deciding.steps import Execution
from retinue.machines.hooks import Context, outputs_of
from retinue.machines.nodes import Node
from retinue.machines.transitions import DONE
from retinue.model.actions import rules_of
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.reads import Read, reads_by_value, reads_of
from retinue.planners.results import Broken, Candidate, Plan
from retinue.planners.validation import storable_steps
from retinue.state.entries.claims import Blocked, Claimed
from retinue.state.entries.modes import Faulted
from retinue.state.entries.plans import Adopted, Discarded, Dropped, Queried, Satisfied, Verdict, Waiting
from retinue.state.mind import BLOCKED, EXECUTING, PLANNING, READY, SATISFIED, WAITING, ModeInstance, Place
from retinue.trees.lean import RUNNING, SUCCESS
from retinue.trees.plan_tree import StepLeaf


class Pursuit(Struct):
    round: Round
    node: Node
    active: ModeInstance
    advancing: bool
    """False before the round's transitions, and True after them."""

    def settle(self) -> None:
        """Take in the step's effects, then look at the goal. Nothing new starts."""
        active, round = self.active, self.round
        if active.phase is EXECUTING:
            if self.node.watchful or (active.run is not None and active.run.outcome is not None):
                self._run_tree()
        elif active.phase is BLOCKED:
            if moved := self._changes(active.reads or ()):
                round.emit(Dropped(self.node.path, moved))
        elif active.phase is SATISFIED:
            if (lapsed := first_unmet(self.node.mode.goal, round.facts)) is not None:
                self._lapse(f"it wants {shortfall(lapsed, round.facts)}")
            elif moved := self._changes(active.reads or ()):
                self._lapse(moved)

    def advance(self) -> None:
        """Ask, adopt, and give the next command."""
        active = self.active
        if active.phase is not EXECUTING:
            self.round.actor.trees.pop(self.node.path, None)
            self._seek_plan()
        if active.phase is EXECUTING and (active.run is None or active.run.outcome is not None):
            self._run_tree()

    def contain(self, error: Exception) -> None:
        self._cancel_step()
        self.round.fault(self.node.path, "its goal or steps", error)
        fail(self.round, self.node, f"its goal or steps raised {type(error).__name__}", shut=True)

    def _seek_plan(self) -> None:
        active, mode = self.active, self.node.mode
        if active.phase is SATISFIED and mode.loop and active.reads is None:
            self._lapse("it loops")
        if active.phase is READY:
            self._ask() if mode.planner is not None else self._act_directly()
        elif active.phase is PLANNING:
            self._take_arrival()
        elif active.phase is WAITING:
            self._try_again()

    def _ask(self) -> None:
        round, active, mind = self.round, self.active, self.round.mind
        budget = mind.failures.get(self.node.path)
        avoid = budget.avoid if budget else ()
        urgent = active.stale >= round.settings.stale_streak
        round.emit(Queried(self.node.path, mind.queries + 1, active.generation + 1, round.snapshot(), avoid, urgent))

    def _act_directly(self) -> None:
        round, mode = self.round, self.node.mode
        if mode.script is None:
            self._judge(self.node.fixed_plan)
            return
        declared = round.chart.facts
        context = Context(round, round.mind.npc, self.node.path)
        context.facts = round.facts.apart()
        steps = storable_steps(outputs_of(mode.script, context), declared, mode.actions)
        for step in steps:
            rules_of(step, mode.actions)  # wrong arguments are the hook's fault, so they raise here
        self._judge(Plan(steps, 0, tuple(reads_by_value(context.facts.seen, round.facts, declared))))

    def _take_arrival(self) -> None:
        arrivals = self.round.arrivals
        for at, arrival in enumerate(arrivals):
            if arrival.query == self._query:
                self.round.arrivals = arrivals[:at] + arrivals[at + 1 :]
                self._judge(arrival.candidate)
                return

    def _try_again(self) -> None:
        assert self.active.plan is not None
        if self.round.tick > self.active.deadline:
            self._reject(self.active.plan)
        else:
            self._judge(self.active.plan)

    def _judge(self, candidate: Candidate) -> None:
        round, active, path = self.round, self.active, self.node.path
        reads = candidate.reads or ()
        plan = candidate if isinstance(candidate, Plan) else None
        moved = self._changes(reads)
        if isinstance(candidate, Broken):
            round.emit(Faulted(path, "the planner", candidate.why, candidate.traceback))
        if self._goal_holds():
            self._satisfy()
        elif plan and self.node.claims and (taken := refused_among(round, places_of(round, self.node, plan))):
            self._wait_in_line(plan, taken)
        elif moved and (plan or active.stale < round.settings.stale_streak):
            round.emit(Discarded(path, self._query, Verdict.STALE, moved, plan))
            round.unsettled = True
        elif plan is None:
            # A fact that never stands still must not keep a hopeless goal from spending its budget.
            steady = [read for read in reads if not read.moved(round.facts)]
            verdict = Verdict.INVALID if isinstance(candidate, Broken) else Verdict.NO_PLAN
            self._refuse(verdict, str(candidate), steady)
        elif plan.steps:
            self._install(plan)
        elif self.node.mode.goal:
            self._refuse(Verdict.INVALID, "the plan is empty, but the goal does not hold", self._causes(plan))
        else:
            self._satisfy(reads if self.node.mode.loop else None)

    def _wait_in_line(self, plan: Plan, taken: tuple[Place, ...]) -> None:
        """A refused claim is stale input. With no planner to find another way, the mode waits for the place."""
        round, path = self.round, self.node.path
        wait_for(round, path, taken)
        if self.node.mode.planner is None:
            claims = [Read(place.fact, place.key, "is", False, False) for place in taken]
            round.emit(Blocked(path, (*self._causes(plan), *claims)))
        else:
            round.emit(Discarded(path, self._query, Verdict.STALE, f"{taken[0]} is taken", plan))
        round.unsettled = True

    def _install(self, plan: Plan) -> None:
        round, active, path = self.round, self.active, self.node.path
        waiting = active.phase is WAITING
        if waiting and active.last_try == round.tick:
            round.wake_at(round.tick + 1)
            return
        if round.room is UNLIMITED or self._fits():
            round.emit(Adopted(path, self._query, round.mind.trees + 1, plan))
            if self.node.claims:
                if places := places_of(round, self.node, plan):
                    round.emit(Claimed(path, active.tree, places))
                look_again(round)
            return
        deadline = active.deadline if waiting else round.tick + round.settings.capacity_wait
        if round.tick >= deadline:
            self._reject(plan)
            return
        round.emit(Waiting(path, self._query, deadline, active.tries + 1 if waiting else 0, None if waiting else plan))
        round.wake_at(round.tick + 1)

    def _fits(self) -> bool:
        needed, room = usage_of(self.round.mind, new_trees=1), self.round.room
        return needed.trees <= room.trees and needed.commands <= room.commands

    def _reject(self, plan: Plan) -> None:
        self._refuse(Verdict.REJECTED, "no capacity came free by the deadline", plan.reads or ())

    def _refuse(self, verdict: Verdict, reason: str, reads: Iterable[Read]) -> None:
        self.round.emit(Discarded(self.node.path, self._query, verdict, reason))
        fail(self.round, self.node, reason, reads)

    def _run_tree(self) -> None:
        round, node, active = self.round, self.node, self.active
        assert active.plan is not None
        if (tree := round.actor.trees.get(node.path)) is None:
            tree = round.environment.forest.tree_for(node, node.path, active.plan.steps, active.index)
            round.actor.trees[node.path] = tree
        status = tree.drive(Execution(round, node, active, round.facts, self.advancing))
        if status is SUCCESS and active.index < len(active.plan.steps):  # the next page of a long plan
            del round.actor.trees[node.path]
            self._run_tree()
            return
        goal = node.mode.goal
        if self._goal_holds() if goal else status is SUCCESS:
            self._cancel_step()
            self._satisfy()
        elif status is SUCCESS:
            unmet = next(condition for condition in goal if not condition.holds(round.facts))
            reason = f"the plan ended short of the goal {shortfall(unmet, round.facts)}"
            fail(round, node, reason, self._causes(active.plan))
        elif status is not RUNNING:
            self._step_failed(tree.current_child)

    def _step_failed(self, leaf: StepLeaf) -> None:
        round, node = self.round, self.node
        reason = f"{leaf.step} {leaf.feedback_message}"
        self._cancel_step()
        if leaf.blameless:
            round.emit(Dropped(node.path, reason))
            round.unsettled = True
            return
        assert self.active.plan is not None
        needs = reads_of(rules_of(leaf.step, node.mode.actions).requires, round.facts, round.chart.facts)
        tried = leaf.step if self.active.run is not None else None
        fail(round, node, reason, self._causes(self.active.plan) + needs, step=tried)

    def _satisfy(self, reads: tuple[Read, ...] | None = None) -> None:
        self.round.emit(Satisfied(self.node.path, reads))
        self.round.actor.course = None
        self.round.announce(self.node, DONE)
        self.round.unsettled |= self.advancing

    def _lapse(self, reason: str) -> None:
        self.round.emit(Dropped(self.node.path, reason))
        self.round.actor.course = None

    def _cancel_step(self) -> None:
        if self.active.run is not None:
            self.round.cancel(self.active.run.command)

    def _goal_holds(self) -> bool:
        goal = self.node.mode.goal
        return bool(goal) and first_unmet(goal, self.round.facts) is None

    def _causes(self, plan: Plan) -> list[Read]:
        return [
            *(plan.reads or ()),
            *reads_of(self.node.mode.goal, self.round.facts, self.round.chart.facts),
        ]

    def _changes(self, reads: Iterable[Read]) -> str | None:
        facts = self.round.facts
        if not (moved := [read for read in reads if read.moved(facts)]):
            return None
        names = list(dict.fromkeys(map(str, moved)))[:4]
        return f"{' and '.join(names)} {'has' if len(names) == 1 else 'have'} changed"

    @property
    def _query(self) -> int:
        return self.active.query.id if self.active.query else 0
