"""The sequence and its leaves: real py_trees behaviours, without the costly parts of their constructors."""

import uuid
from collections.abc import Sequence as Steps
from functools import cached_property
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.common import BlackBoxLevel, Status
from py_trees.composites import Sequence

from retinue.model.actions import Rules
from retinue.model.commands import Outcome
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.steps import Step
from retinue.trees.progress import Attempt, Driver


class _Silent:
    def debug(self, message: str) -> None:
        pass

    info = warning = error = debug


class _Lean:
    """What `Behaviour.__init__` would set, shared by the class or made on demand."""

    name: str
    blackboards: Any = ()
    blackbox_level = BlackBoxLevel.NOT_A_BLACKBOX
    logger: Any = _Silent()
    feedback_message = ""
    status = Status.INVALID

    @cached_property
    def id(self) -> uuid.UUID:
        return uuid.uuid4()  # only py_trees' displays and visitors ask for it

    @property
    def qualified_name(self) -> str:
        return f"{type(self).__qualname__}/{self.name}"

    def stop(self, new_status: Status = Status.INVALID) -> None:
        self.status = new_status


class StepLeaf(_Lean, Behaviour):  # type: ignore[override]
    """Checks the precondition, has the command issued, waits for its receipt, then checks the real effect."""

    parent: "PlanTree"
    children: Any = ()
    blameless = False
    """Set when the leaf fails only because a repeating action has run out of what it needs."""

    def __init__(self, step: Step, parent: "PlanTree") -> None:
        self.step = step
        self.parent = parent

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self.step)

    def tick(self) -> Any:
        self.status = self.update()
        yield self

    def update(self) -> Status:
        driver = self.parent.driver
        if driver is None:  # ticked by a visitor, outside a round
            return Status.RUNNING
        if (attempt := driver.attempt) is None:
            return self._start(driver) if driver.may_issue() else Status.RUNNING
        rules = driver.rules(self.step)
        if attempt.outcome is None:
            return self._watch(driver, rules, attempt)
        if attempt.outcome is not Outcome.SUCCEEDED:
            detail = f": {attempt.reason}" if attempt.reason else ""
            return self._fail(f"was reported as {attempt.outcome.value}{detail}")
        return self._reconcile(driver, rules, attempt)

    def _start(self, driver: Driver) -> Status:
        rules, unmet = driver.rules_to_start(self.step)
        if unmet is not None:
            return self._fail(f"needs {shortfall(unmet, driver.facts)}")
        driver.start(self.step, rules)
        assert driver.attempt is not None
        return self._watch(driver, rules, driver.attempt)

    def _watch(self, driver: Driver, rules: Rules, attempt: Attempt) -> Status:
        if rules.during and (broken := first_unmet(rules.during, driver.facts)) is not None:
            return self._fail(f"runs only while {shortfall(broken, driver.facts)}")
        if rules.time_limit is not None:
            if driver.tick >= attempt.began + rules.time_limit:
                return self._fail(f"ran out of its {rules.time_limit} ticks")
            driver.wake_at(attempt.began + rules.time_limit)
        return Status.RUNNING

    def _reconcile(self, driver: Driver, rules: Rules, attempt: Attempt) -> Status:
        missing = first_unmet(attempt.proofs if rules.verify is None else rules.verify, driver.facts)
        if missing is None:
            driver.finish(self.step)
            return Status.SUCCESS
        if driver.tick < attempt.closed + driver.effect_ticks:
            driver.wake_at(attempt.closed + driver.effect_ticks)
            return Status.RUNNING
        if not rules.repeat:
            return self._fail(f"was reported as a success without its effect {shortfall(missing, driver.facts)}")
        if (unmet := driver.rules_to_start(self.step)[1]) is not None:
            self.blameless = True
            return self._fail(f"cannot repeat: it needs {shortfall(unmet, driver.facts)}")
        status = self._watch(driver, rules, attempt)
        if status is Status.RUNNING and driver.may_issue():
            driver.repeat(self.step)
        return status

    def _fail(self, message: str) -> Status:
        self.feedback_message = message
        return Status.FAILURE


class PlanTree(_Lean, Sequence):  # type: ignore[override]
    """A sequence with memory, running at step `index`. The steps before it have succeeded."""

    memory = True
    parent = None
    driver: Driver | None = None
    current_child: StepLeaf

    def __init__(self, name: str, steps: Steps[Step], index: int = 0) -> None:
        leaves = [StepLeaf(step, self) for step in steps]
        for leaf in leaves[:index]:
            leaf.status = Status.SUCCESS
        self.name = name
        self.children = leaves  # type: ignore[assignment]
        self.current_child = leaves[index]
        self.status = self.current_child.status = Status.RUNNING

    def drive(self, driver: Driver) -> Status:
        self.driver = driver
        try:
            self.tick_once()
        finally:
            self.driver = None
        return self.status

    def dismantle(self) -> None:
        """Break the cycle between the sequence and its leaves, so that the collector has nothing to find."""
        self.children = []
        del self.current_child
