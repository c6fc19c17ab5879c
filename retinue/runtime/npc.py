"""`Npc`: the game's handle on one character."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from py_trees.composites import Sequence

from retinue.agents.execution import tree_of
from retinue.agents.inputs import Observed, Told
from retinue.agents.machine import Machine
from retinue.agents.mind import Active, Mind, Phase, Signal
from retinue.model.commands import Event
from retinue.model.declarations import unknown_fact
from retinue.model.errors import UsageError
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.planners.snapshots import assign
from retinue.runtime.intake import Intake


class Npc:
    """Made by `Runtime.spawn`. What it is told is acted on in the next tick."""

    __slots__ = ("_intake", "_mind", "_remove", "id", "machine", "removed")

    def __init__(self, mind: Mind, machine: Machine, intake: Intake, remove: Callable[[str], None]) -> None:
        self.id = mind.npc
        self.machine = machine
        self.removed = False
        self._mind, self._intake, self._remove = mind, intake, remove

    def observe(self, facts: Mapping[Any, object] | None = None, /, **named: object) -> None:
        """Set sensed facts: `observe(hp=80)`, or `observe({stock["wood"]: 3})` for one key. All are set, or none."""
        self._check_present()
        if self._intake.busy:
            given = {**(facts or {}), **named}
            self._changes(given)
            self._intake.when_free(lambda: self._observe(given))
        else:
            self._observe({**facts, **named} if facts else named)

    def send(self, event: str, data: object = None) -> None:
        """Offer an event to the `On` transitions of the active modes."""
        self._check_present()
        self._intake.feed(Told(self._mind.instance, Signal(Event(event, data))))

    def remove(self) -> None:
        """Exit its modes and cancel its commands in the next tick. Its id is free at once."""
        self._check_present()
        self._remove(self.id)

    @property
    def facts(self) -> Mapping[str, Value]:
        return MappingProxyType({k: MappingProxyType(v) if type(v) is dict else v for k, v in self._mind.facts.items()})

    @property
    def modes(self) -> tuple[str, ...]:
        """The paths of the active modes, outermost first, such as `("combat", "combat/engage")`."""
        return tuple(self._mind.active)

    @property
    def mode(self) -> str | None:
        """The path of the innermost active mode."""
        return next(reversed(self._mind.active), None)

    @property
    def phase(self) -> Phase:
        return self._innermost().phase

    @property
    def steps(self) -> tuple[Step, ...]:
        """What is left of the running plan, the current step first."""
        active = self._innermost()
        return tuple(active.plan.steps[active.index :]) if active.plan and active.phase is Phase.EXECUTING else ()

    @property
    def tree(self) -> Sequence | None:
        """The running plan, for py_trees' display functions and visitors."""
        agent, active = self._intake.stage.agents.get(self._mind.instance), self._innermost()
        return tree_of(agent, self.mode or "", active) if agent and active.phase is Phase.EXECUTING else None

    def _innermost(self) -> Active:
        return next(reversed(self._mind.active.values()), None) or Active(0, 0)

    def _observe(self, given: Mapping[Any, object]) -> None:
        if changes := self._changes(given):
            self._intake.feed(Observed(self._mind.instance, changes))

    def _changes(self, given: Mapping[Any, object]) -> dict[str, Value]:
        known, sensed = self._mind.facts, self.machine.sensed
        changes: dict[str, Value] = {}
        try:
            for fact, value in given.items():
                name = fact if type(fact) is str else getattr(fact, "name", fact)
                if name not in sensed:
                    raise self._not_sensed(name)
                old = known[name]
                if name is not fact:
                    changes.setdefault(name, old)
                    assign(changes, {fact: value}, sensed)
                elif type(old) is type(value) and old == value:
                    continue
                else:
                    changes[name] = sensed[name].accept(value)
                if changes[name] == old:
                    del changes[name]
        except UsageError as error:
            raise type(error)(f"{self.id}: {error}") from None
        return changes

    def _not_sensed(self, name: str) -> UsageError:
        if name in self.machine.facts:
            return UsageError(f"{name!r} is owned, so only its steps and hooks write it; send an event instead")
        return unknown_fact(name, self.machine.facts)

    def _check_present(self) -> None:
        if self.removed:
            raise UsageError(f"{self.id} has been removed")

    def __repr__(self) -> str:
        return f"<Npc {self.id!r} in {self.mode}>"
