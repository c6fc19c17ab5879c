"""The close-up of one NPC: its state at each tick in which something about it changed."""

from collections.abc import Sequence
from typing import Any

from retinue.deciding.shared import SharedFacts
from retinue.deciding.why import Explainer
from retinue.model.tables.table_view import TableView
from retinue.planners.task_tree import TaskTree
from retinue.state.crowd import Crowd
from retinue.state.entries import AnyEntry
from retinue.state.entries.plans import Discarded
from retinue.state.mind import Mind, Phase

_LONGEST_TEXT = 400
_STEPS_SHOWN = 40


class Texts:
    """The page holds each string once, and refers to it by number."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __call__(self, text: str) -> int:
        text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
        return self.numbers.setdefault(text, len(self.numbers))


class CloseUp:
    def __init__(self, texts: Texts) -> None:
        self.moments: list[dict[str, Any]] = []
        self.discards: list[dict[str, Any]] = []
        self._texts = texts
        self._facts: dict[str, Any] = {}
        self._trees: dict[str, TaskTree] = {}

    def capture(self, crowd: Crowd, shared: SharedFacts, mind: Mind, entries: Sequence[AnyEntry]) -> None:
        text, explainer = self._texts, Explainer(crowd, shared, mind, self._trees)
        facts = {name: value for name, value in explainer.facts.items() if not isinstance(value, TableView)}
        changed = [name for name, value in facts.items() if name not in self._facts or self._facts[name] != value]
        if not (changed or entries or not self.moments):
            return
        self._facts = facts
        self.moments.append(
            {
                "tick": crowd.tick,
                "machine": mind.machine,
                "modes": [text(mode) for mode in mind.active],
                "plans": self._plans(mind),
                "facts": [[text(name), text(repr(facts[name]))] for name in changed],
                "why": [text(line) for line in explainer.lines()],
                "did": [text(str(entry)) for entry in entries],
            }
        )
        for entry in entries:
            if isinstance(entry, Discarded):
                what = str(entry.plan) if entry.plan else f"the answer for {entry.mode}"
                self.discards.append(
                    {
                        "tick": crowd.tick,
                        "verdict": entry.verdict.value,
                        "plan": text(what),
                        "reason": text(entry.reason),
                    }
                )

    def _plans(self, mind: Mind) -> list[dict[str, Any]]:
        plans = []
        for mode, active in mind.active.items():
            if active.phase is not Phase.READY:
                steps = active.plan.steps if active.plan and active.phase is Phase.EXECUTING else ()
                first = max(active.index - _STEPS_SHOWN // 2, 0)
                shown = [self._texts(str(step)) for step in steps[first : first + _STEPS_SHOWN]]
                place = {"first": first, "current": active.index, "length": len(steps)}
                plans.append({"mode": self._texts(mode), "phase": active.phase.value, "steps": shown, **place})
        return plans
