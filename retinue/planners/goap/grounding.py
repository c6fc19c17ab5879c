"""Binding actions to the targets that an NPC knows, one fact's writers at a time."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from retinue.model.actions import Action, Rules
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.model.params import Param
from retinue.model.steps import Call, Step
from retinue.model.values import Ref, Value, ref_of

MAX_GROUND_ACTIONS = 100_000


@dataclass(eq=False, slots=True)
class Ground:
    """An action with its arguments. `order` is that of declaration, which breaks ties."""

    action: Action
    step: Step
    rules: Rules
    order: tuple[int, int]


class Grounder:
    """Grounds lazily, so that an action which the goal never needs costs nothing."""

    def __init__(
        self, actions: Sequence[Action], options: Mapping[Param, tuple[Value, ...]], avoid: Iterable[Call]
    ) -> None:
        self.params: dict[Param, None] = {}
        self._options = options
        self._avoid = list(avoid)
        self._count = 0
        self._waiting: dict[str, list[tuple[int, Action]]] = {}
        self._done: set[int] = set()
        self._writers: dict[str, dict[Ref, list[tuple[Ground, Effect]]]] = {}
        for index, action in enumerate(actions):
            for name in action.writes:
                self._waiting.setdefault(name, []).append((index, action))
        self.writable = frozenset(self._waiting)

    def writers(self, fact: str) -> dict[Ref, list[tuple[Ground, Effect]]]:
        """Every effect on `fact`, by the key that it writes."""
        for index, action in self._waiting.pop(fact, ()):
            if index not in self._done:
                self._done.add(index)
                self._ground(index, action)
        return self._writers.get(fact, {})

    def _ground(self, index: int, action: Action) -> None:
        self.params.update(dict.fromkeys(action.params))
        ranges = [self._options[param] for param in action.params]
        self._count += math.prod(map(len, ranges))
        if self._count > MAX_GROUND_ACTIONS:
            raise UsageError(
                f"with the arguments of {action.name!r} there are over {MAX_GROUND_ACTIONS:,} ground actions; "
                "give its parameters fewer targets"
            )
        for position, args in enumerate(itertools.product(*ranges)):
            if (action.name, args) in self._avoid:
                continue
            ground = Ground(action, Step(action.name, args), action.rules(args), (index, position))
            for effect in ground.rules.effects:
                by_ref = self._writers.setdefault(effect.fact, {})
                by_ref.setdefault(ref_of(effect.fact, effect.key), []).append((ground, effect))
