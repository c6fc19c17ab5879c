"""Jobs as goals: each gets a fact of the search's own, which its action sets or counts up."""

from collections import Counter
from collections.abc import Iterable

from retinue.model.actions import Action
from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect
from retinue.model.values import Value
from retinue.model.view import View


class _Tally(Effect, frozen=True):
    """It stops at what is wanted, so that doing a job again and again makes no new states."""

    wanted: int = 0

    def result(self, facts: View) -> Value:
        return min(facts.read(self.fact) + 1, self.wanted)


class Jobs:
    def __init__(self, tasks: Iterable[Action]) -> None:
        self.names = [task.name for task in tasks]
        self.effects: dict[str, Effect] = {}
        """By the action's name."""
        self.goal: tuple[Condition, ...] = ()
        for name, wanted in Counter(self.names).items():
            fact = f"{name} (times done)"
            once = Effect(fact, None, "=", 1)
            self.effects[name] = once if wanted == 1 else _Tally(fact, None, "+=", 1, wanted=wanted)
            self.goal += (Compare(fact, None, ">=", wanted),)
        self.facts = {effect.fact: 0 for effect in self.effects.values()}
