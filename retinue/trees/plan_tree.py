"""The sequence and its leaves.

They hold what follows from the steps alone. An NPC's progress comes with its driver, so many NPCs can run one tree.
"""

import weakref
from collections.abc import Sequence as Steps
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Sequence

from retinue.model.actions import Rules
from retinue.model.commands import Outcome
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.pages import PAGE
from retinue.model.steps import Step
from retinue.planners.results import LONGEST_UNPACKED
from retinue.trees.lean import FAILURE, RUNNING, SUCCESS, Lean
from retinue.trees.progress import Driver, StepRun
from retinue.trees.reconciliation import Expected, divide_effects

_SUCCEEDED = Outcome.SUCCEEDED


class StepLeaf(Lean, Behaviour):  # type: ignore[override]
    """Checks the precondition, has the command issued, waits for its receipt, then checks the real effect."""

    children: Any = ()
    blameless = False
    """Whether its last failure was only that a repeating action had run out of what it needs."""

    def __init__(self, step: Step, tree: "weakref.ref[PlanTree]") -> None:
        self.step = step
        self._tree = tree  # weak, so that an ended plan leaves no cycle for the collector
        self._rules: Rules | None = None
        self._expected: Expected | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self.step)

    @property
    def parent(self) -> "PlanTree | None":  # type: ignore[override]
        return self._tree()

    def tick(self) -> Any:
        self.status = self.update()
        yield self

    def update(self) -> Status:
        tree = self._tree()
        if tree is None or (driver := tree.driver) is None:  # ticked by a visitor, outside a round
            return RUNNING
        run = driver.progress.run
        if run is None and not driver.may_issue():
            return RUNNING
        if (rules := self._rules) is None:
            rules = self._rules = driver.rules(self.step)
        if run is None:
            return self._start(driver, rules)
        if run.outcome is _SUCCEEDED:
            return self._reconcile(driver, rules, run)
        if run.outcome is None:
            return self._watch(driver, rules)
        detail = f": {run.reason}" if run.reason else ""
        return self._fail(f"was reported as {run.outcome.value}{detail}")

    def _start(self, driver: Driver, rules: Rules) -> Status:
        if rules.requires and first_unmet(rules.requires, driver.facts) is not None:
            rules, unmet = driver.rules_to_start(self.step)
            if unmet is not None:
                return self._fail(f"needs {shortfall(unmet, driver.facts)}")
            expected = divide_effects(rules.effects, driver.facts, driver.declared)
        else:
            expected = self._expected or self._expect(driver, rules)
        driver.start(self.step, expected)
        return self._watch(driver, rules)

    def _expect(self, driver: Driver, rules: Rules) -> Expected:
        expected = divide_effects(rules.effects, driver.facts, driver.declared)
        if all(effect.is_constant for effect in rules.effects):
            self._expected = expected
        return expected

    def _watch(self, driver: Driver, rules: Rules) -> Status:
        if rules.during and (broken := first_unmet(rules.during, driver.facts)) is not None:
            return self._fail(f"runs only while {shortfall(broken, driver.facts)}")
        if rules.time_limit is not None:
            assert driver.progress.run is not None
            deadline = driver.progress.run.began + rules.time_limit
            if driver.tick >= deadline:
                return self._fail(f"ran out of its {rules.time_limit} ticks")
            driver.wake_at(deadline)
        return RUNNING

    def _reconcile(self, driver: Driver, rules: Rules, run: StepRun) -> Status:
        missing = first_unmet(run.proofs if rules.verify is None else rules.verify, driver.facts)
        if missing is None:
            driver.finish(run)
            return SUCCESS
        if driver.tick < run.closed + driver.effect_ticks:
            driver.wake_at(run.closed + driver.effect_ticks)
            return RUNNING
        if not rules.repeat:
            return self._fail(f"was reported as a success without its effect {shortfall(missing, driver.facts)}")
        if (unmet := driver.rules_to_start(self.step)[1]) is not None:
            return self._fail(f"cannot repeat: it needs {shortfall(unmet, driver.facts)}", blameless=True)
        status = self._watch(driver, rules)
        if status is RUNNING and driver.may_issue():
            driver.repeat(self.step)
        return status

    def _fail(self, message: str, blameless: bool = False) -> Status:
        self.feedback_message, self.blameless = message, blameless
        return FAILURE


def span_at(steps: Steps[Step], index: int) -> range:
    first = index - index % PAGE
    return range(first, min(first + PAGE, len(steps))) if len(steps) > LONGEST_UNPACKED else range(len(steps))


class PlanTree(Lean, Sequence):  # type: ignore[override]
    """A sequence with memory, running at step `index`. The steps before it have succeeded.

    A long plan has one for each page of steps in turn.
    """

    memory = True
    parent = None
    private = False
    """Set on a tree that one NPC runs alone, whose statuses are therefore that NPC's."""
    children: list[StepLeaf]  # type: ignore[assignment]
    current_child: StepLeaf

    def __init__(self, name: str, steps: Steps[Step], index: int = 0) -> None:
        itself = weakref.ref(self)
        self.name, self.steps = name, steps
        self.driver: Driver | None = None
        self.span = span = span_at(steps, index)
        self.children = [StepLeaf(step, itself) for step in steps[span.start : span.stop]]
        for leaf in self.children[: index - span.start]:
            leaf.status = SUCCESS
        self.current_child = self.children[index - span.start]
        self.status = self.current_child.status = RUNNING

    def drive(self, driver: Driver) -> Status:
        """Tick it from where the driver's NPC has got to."""
        progress = driver.progress
        self.driver = driver
        self.current_child = leaf = self.children[progress.index - self.span.start]
        try:
            if progress.run is None or progress.run.outcome is None:
                # Only a receipt can move the sequence on. Until then its status is its leaf's.
                self.status = leaf.status = leaf.update()
            else:
                self.status = RUNNING
                self.tick_once()
        finally:
            self.driver = None
        return self.status
