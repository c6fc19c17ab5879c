"""The sequence and its leaves.

They hold only what follows from the steps. An NPC's progress is stored in its mind and comes with each tick, so many
NPCs can run one tree.
"""

import uuid
import weakref
from collections.abc import Mapping
from collections.abc import Sequence as Steps
from functools import cached_property, partial
from operator import attrgetter
from typing import Any
from weakref import ref

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Client
from py_trees.common import BlackBoxLevel, Status
from py_trees.composites import Sequence

from retinue.machines.modes import Mode
from retinue.machines.nodes import Node
from retinue.model.actions import Rules, rules_of
from retinue.model.commands import Outcome
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect, resolved
from retinue.model.expr import Compare, Condition
from retinue.model.operators import Interval
from retinue.model.rates import net_of_rates
from retinue.model.steps import PAGE, Step
from retinue.model.view import View
from retinue.planners.results import LONGEST_UNPACKED, Plan
from retinue.planners.simulation import Moment
from retinue.trees.progress import Counters, Expected, Running, StepRun, TreeTick
from retinue.trees.regression import Regression, joined, premises_of, regressions_from

# Python 3.11 takes longer to look a member up than to call a function.
INVALID, RUNNING, SUCCESS, FAILURE = Status.INVALID, Status.RUNNING, Status.SUCCESS, Status.FAILURE
_SUCCEEDED = Outcome.SUCCEEDED
_GROUNDS_AT_ONCE = 3
_NEAR_AN_END = 0.1
"""As a share of a fact's range."""


class _Silent:
    debug = info = warning = error = len  # the cheapest thing that takes a message


class _Lean:
    """What `Behaviour.__init__` would set, shared by the class or made on demand, since that constructor is costly."""

    name: str
    blackbox_level = BlackBoxLevel.NOT_A_BLACKBOX
    logger: Any = _Silent()
    feedback_message = ""

    @cached_property
    def id(self) -> uuid.UUID:
        return uuid.uuid4()

    @cached_property
    def blackboards(self) -> list[Client]:
        return []

    @property
    def qualified_name(self) -> str:
        return f"{type(self).__qualname__}/{self.name}"

    @property
    def iterator(self: Any) -> Any:
        yield from self.tick()

    def stop(self: Any, new_status: Status = INVALID) -> None:
        """As py_trees' own, but it keeps no iterator, which would be a cycle for the collector."""
        self.terminate(new_status)
        self.status = new_status


class StepLeaf(_Lean, Behaviour):  # type: ignore[override]
    """Checks the precondition, has the command issued, waits for its receipt, then checks the real effect."""

    children: Any = ()

    def __init__(self, step: Step, tree: "weakref.ref[PlanTree]") -> None:
        self.step, self.status = step, INVALID
        self.grounds: Regression | None = None
        """While these hold, the plan's premises stand and its later steps work. None if it is not so plain."""
        self.grounds_of: Plan | None = None
        """The plan whose premises those are, which is the last to have used these steps."""
        self._tree = tree  # weak, so that an ended plan leaves no cycle for the collector
        self._rules: Rules | None = None
        self._expected: Expected | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self.step)

    @property
    def parent(self) -> "PlanTree | None":  # type: ignore[override]
        return self._tree()

    @property
    def rules(self) -> Rules:
        if self._rules is None:
            self._rules = rules_of(self.step, self._tree().mode.actions)  # type: ignore[union-attr]
        return self._rules

    def tick(self) -> Any:
        """The lifecycle of py_trees' own, without its logging or the cost of a generator."""
        if self.status is not RUNNING:
            self.initialise()
        if (status := self.update()) is not RUNNING:
            self.terminate(status)
        self.status = status
        return iter((self,))

    def update(self) -> Status:
        tree = self._tree()
        # The game may tick it outside a round. And the next step waits for the owned effects of one that has finished.
        if tree is None or (tick := tree.under_way) is None or tick.finished:
            return RUNNING
        run, rules = tick.run, self._rules or self.rules
        if run.outcome is _SUCCEEDED:
            proofs = (
                net_of_rates(run.proofs, tick.drifts, tick.now - run.began, tick.facts) if tick.drifts else run.proofs
            )
            missing = first_unmet(proofs if rules.verify is None else rules.verify, tick.facts, self.step.args)
            if missing is None or (rules.verify is None and self._has_kept_up(rules, run, tick.facts)):
                tick.finished = True
                return SUCCESS
            return self._wait_for(missing, tree, tick, rules)
        if run.outcome is None:
            return self._watch(tick, rules, run)
        return self._fail(tick, f"was reported as {run.outcome.value}{f': {run.reason}' if run.reason else ''}")

    def start(self, tree: "PlanTree", facts: View) -> Expected | None:
        """What its command is to bring about. With None it has failed, and `feedback_message` says why."""
        rules = self._rules or self.rules
        if rules.requires and first_unmet(rules.requires, facts, self.step.args) is not None:
            rules, unmet = self._revised(tree, facts)
            if unmet is not None:
                self.feedback_message = f"needs {shortfall(unmet, facts)}"
                self.stop(FAILURE)
                tree.stop(FAILURE)
                return None
        return (rules is self._rules and self._expected) or self._expect(rules, facts, tree.declared)

    def _expect(self, rules: Rules, facts: View, declared: Mapping[str, Declaration]) -> Expected:
        """An assignment is proved by its value, and an increment by any movement in its direction."""
        args, proofs, writes, checked, counted, is_constant = self.step.args, [], [], [], [], True
        for effect in rules.effects:
            # Others move a shared counter too, so there the receipt is the proof.
            if effect.op == "+=" and (effect.expected or declared[effect.fact].shared):
                counted.append(effect)
            elif not effect.expected:
                checked.append(effect)
                is_constant = is_constant and (effect.is_constant or effect.given(args).is_constant)
        for change in resolved(checked, facts, args):
            if (declaration := declared[change.fact]).owned:
                writes.append(change)
            elif change.op == "=":
                proofs.append(Compare(change.ref, "==", change.value))
            elif change.value:
                ends = declaration.range_at(change.ref)
                proofs.append(_proof_of_increment(change, facts.read(change.ref) or 0, ends))
        counters: Counters = ()
        if counted:
            unseen = facts.apart()
            counters = tuple([(change.ref, unseen.read(change.ref) or 0) for change in resolved(counted, unseen, args)])
        expected = tuple(proofs), tuple(writes), False, counters
        if is_constant and not counted and rules is self._rules:
            self._expected = expected
        return expected

    def _watch(self, tick: TreeTick, rules: Rules, run: StepRun) -> Status:
        if rules.during and (broken := first_unmet(rules.during, tick.facts, self.step.args)) is not None:
            return self._fail(tick, f"runs only while {shortfall(broken, tick.facts)}")
        if rules.time_limit is not None:
            if tick.now >= run.began + rules.time_limit:
                return self._fail(tick, f"ran out of its {rules.time_limit} ticks")
            tick.due = run.began + rules.time_limit
        return RUNNING

    def _wait_for(self, missing: Condition, tree: "PlanTree", tick: TreeTick, rules: Rules) -> Status:
        """It was reported a success, and this effect has yet to show."""
        facts, run = tick.facts, tick.run
        if tick.now < run.closed + tick.effect_ticks:
            tick.due = run.closed + tick.effect_ticks
            return RUNNING
        if not rules.repeat:
            return self._fail(tick, f"was reported as a success without its effect {shortfall(missing, facts)}")
        if (unmet := self._revised(tree, facts)[1]) is not None:
            tick.blameless = True
            return self._fail(tick, f"cannot repeat: it needs {shortfall(unmet, facts)}")
        status = self._watch(tick, rules, run)
        tick.repeats = status is RUNNING and tick.may_issue
        return status

    def _has_kept_up(self, rules: Rules, run: StepRun, facts: View) -> bool:
        """`here.set(quarry.at)` is also proved by where the quarry has got to."""
        assigned = [
            effect.given(self.step.args) for effect in rules.effects if effect.op == "=" and effect.formula is not None
        ]
        copies = [e for e in assigned if not (e.is_constant or e.is_conditional or e.ref in e.reads)]
        by_now = {change.ref: change.value for change in resolved(copies, facts)} if copies else {}
        return bool(by_now) and all(
            facts.answer(proof) or (proof.ref in by_now and facts.read(proof.ref) == by_now[proof.ref])
            for proof in run.proofs
        )

    def _revised(self, tree: "PlanTree", facts: View) -> tuple[Rules, Condition | None]:
        moment = Moment(self.step, facts, tree.mode.actions, getattr(tree.mode.planner, "revise", None))
        unmet = moment.unmet()
        return moment.rules, unmet

    def _fail(self, tick: TreeTick, message: str) -> Status:
        self.feedback_message = message
        return FAILURE


def _proof_of_increment(change: Effect, start: float, ends: Interval | None) -> Compare:
    """A need that is full cannot rise, and may have drifted by the time of the report. So near its end is enough."""
    if ends is not None:
        low, high = ends
        near = min(abs(change.value), (high - low) * _NEAR_AN_END)
        start = min(start, high - near) if change.value > 0 else max(start, low + near)
    return Compare(change.ref, ">" if change.value > 0 else "<", start)


def span_at(steps: Steps[Step], index: int) -> range:
    first = index - index % PAGE
    return range(first, min(first + PAGE, len(steps))) if len(steps) > LONGEST_UNPACKED else range(len(steps))


class PlanTree(_Lean, Sequence):  # type: ignore[override]
    """A sequence with memory. A long plan has one for each page of steps in turn."""

    memory = True
    is_timed = False
    """If so, only a simulation can tell whether its later steps work."""
    parent = None
    children: list[StepLeaf]  # type: ignore[assignment]

    def __init__(
        self, name: str, mode: Mode, declared: Mapping[str, Declaration], steps: Steps[Step], index: int
    ) -> None:
        itself = weakref.ref(self)
        self.name, self.mode, self.declared, self.steps = name, mode, declared, steps
        self.span, self.status, self.current_child = span_at(steps, index), INVALID, None
        self.first = self.span.start
        """The index in the plan of its first leaf."""
        self.under_way: TreeTick | None = None
        self.private = False
        """Set on a tree that one NPC runs alone. Only such a tree's statuses mean anything between ticks."""
        self.children = [StepLeaf(step, itself) for step in steps[self.first : self.span.stop]]
        self.has_live_arguments = any(map(attrgetter("step.live"), self.children))
        self._regressions: dict[int, Regression | None] = {}

    def make_private(self, index: int) -> None:
        """Show the steps before `index` as done, and that one as running."""
        self.private, self.current_child = True, self.children[index - self.first]
        for leaf in self.children[: index - self.first]:
            leaf.status = SUCCESS
        self.status = self.current_child.status = RUNNING

    def begin(self) -> None:
        """An NPC is about to start its first step."""
        self.initialise()
        self.children[0].initialise()

    def tick_from(self, index: int, tick: TreeTick) -> Status:
        """Tick it from the step that an NPC has under way."""
        self.current_child = leaf = self.children[index - self.first]
        self.under_way = tick
        try:
            if tick.run.outcome is None:  # only a receipt can move the sequence on, so its tick is its leaf's
                if (status := leaf.update()) is not RUNNING:
                    leaf.stop(status)
                    self.stop(status)
                return status
            self.status = leaf.status = RUNNING
            if not self.private and leaf is not self.children[-1]:  # another NPC may have left it running
                self.children[index - self.first + 1].status = INVALID
            for _ in self.tick():
                pass
            return self.status
        finally:
            self.under_way = None

    def is_undisturbed(self, running: Running, facts: View) -> bool:
        """The quick look that most rounds need: whether the premises stand, and the later steps plainly work."""
        leaf = self.children[running.index - self.first]
        if leaf.grounds_of is not running.plan:
            self._look_ahead(running.plan, running.index)
        if (grounds := leaf.grounds) is None or running.reads or running.query is not None:
            return False
        if grounds.others:
            return grounds.holds(facts)
        facts.seen |= grounds.equal  # as `holds` does, without the call
        return grounds.equal.items() <= facts.untracked.items()

    def _look_ahead(self, plan: Plan, index: int) -> None:
        premises = premises_of(plan) if self.mode.reconsider else None
        for at, leaf in enumerate(self.children[index - self.first :][:_GROUNDS_AT_ONCE], index):
            needs = premises and self.regression_at(at)
            leaf.grounds = premises and needs and joined(needs, premises) if self.mode.reconsider else Regression()
            leaf.grounds_of = plan

    def regression_at(self, index: int) -> Regression | None:
        if self.is_timed:
            return None
        if index not in self._regressions:
            self._regressions |= regressions_from(self.steps, index, self.mode.goal, self.mode.actions)
        return self._regressions[index]

    def interrupt(self, index: int) -> None:
        """An NPC drops the plan at that step."""
        leaf = self.children[index - self.first]
        if self.private:
            self.stop(INVALID)
        else:  # its other leaves are at rest
            leaf.terminate(INVALID)
            self.terminate(INVALID)

    def stop(self, new_status: Status = INVALID) -> None:
        if new_status is INVALID:
            self.current_child = None
            for leaf in self.children:
                if leaf.status is not INVALID:
                    leaf.stop(INVALID)
        super().stop(new_status)


class Forest:
    """A tree stands for as long as some NPC holds it. It holds its steps, so their id stays theirs."""

    def __init__(self) -> None:
        self._trees: dict[tuple[Node, int, int], ref[PlanTree]] = {}
        """Not a `WeakValueDictionary`, in whose callback a Ctrl-C would be lost."""

    def tree_for(self, node: Node, declared: Mapping[str, Declaration], steps: Steps[Step], index: int) -> PlanTree:
        held = self._trees.get(key := (node, id(steps), index // PAGE if len(steps) > LONGEST_UNPACKED else 0))
        if held is None or (tree := held()) is None:
            tree = PlanTree(node.path, node.mode, declared, steps, index)
            tree.is_timed = node.is_timed
            self._trees[key] = ref(tree, partial(self._trees.pop, key))
        return tree
