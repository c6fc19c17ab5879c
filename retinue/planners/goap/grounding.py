"""Binding actions to their listed options, one fact's writers at a time. Targets stay open until the search."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from retinue.model.actions import Action, Rules
from retinue.model.binding import has_param
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.model.params import Param, table_of
from retinue.model.steps import Call, Step
from retinue.model.terms import Term
from retinue.model.values import Ref, Value
from retinue.planners.goap.jobs import Jobs
from retinue.planners.goap.schemas import Schema, isolated
from retinue.planners.goap.variables import Tables, operand_of, written_ref

MAX_GROUND_ACTIONS = 100_000


@dataclass(eq=False, slots=True)
class Ground:
    """An action with its arguments. `order` is that of declaration, which breaks ties."""

    action: Action
    step: Step
    rules: Rules
    order: tuple[int, int]
    schema: Schema | None = None
    """For one that has targets, or arithmetic in its cost."""

    @property
    def is_lifted(self) -> bool:
        return self.schema is not None and bool(self.schema.targets)


class Grounder:
    """Grounds lazily, so that an action which the goal never needs costs nothing."""

    def __init__(
        self,
        actions: Sequence[Action],
        options: Mapping[Param, tuple[Value, ...]],
        avoid: Iterable[Call],
        jobs: Jobs,
        tables: Tables,
    ) -> None:
        self.params: dict[Param, None] = {}
        self._actions, self._options = actions, options
        self.avoid, self.jobs, self.tables = list(avoid), jobs, tables
        self._count = 0
        self._waiting: dict[str, list[tuple[int, Action]]] = {}
        self._done: set[int] = set()
        self._writers: dict[str, dict[Ref, list[tuple[Ground, Effect]]]] = {}
        for index, action in enumerate(actions):
            job = jobs.effects.get(action.name)
            for name in (*action.writes, job.fact) if job else action.writes:
                self._waiting.setdefault(name, []).append((index, action))
        self.writable = frozenset(self._waiting)

    def writers(self, fact: str) -> dict[Ref, list[tuple[Ground, Effect]]]:
        """Every effect on `fact`, by the key that it writes."""
        for index, action in self._waiting.pop(fact, ()):
            if index not in self._done:
                self._done.add(index)
                self._ground(index, action)
        return self._writers.get(fact, {})

    def fields_written(self, table: str) -> list[Ref]:
        effects = [effect for action in self._actions for effect in action.rules(action.params).effects]
        return [written_ref(effect, self.tables) for effect in effects if effect.fact == table]

    def _ground(self, index: int, action: Action) -> None:
        listed = [param for param in action.params if table_of(param) is None]
        self.params.update(dict.fromkeys(listed))
        ranges = [self._options[param] if param in listed else (param,) for param in action.params]
        has_schema = len(listed) < len(ranges) or isinstance(action.cost, Term)
        self._count += math.prod(map(len, ranges))
        if self._count > MAX_GROUND_ACTIONS:
            raise UsageError(
                f"with the arguments of {action.name!r} there are over {MAX_GROUND_ACTIONS:,} ground actions; "
                "give its parameters fewer targets"
            )
        for position, args in enumerate(itertools.product(*ranges)):
            if (action.name, args) in self.avoid:
                continue
            schema = Schema(action, args, self.tables) if has_schema else None
            rules = self._for_search(action, schema.rules if schema else action.rules(args))
            ground = Ground(action, Step(action.name, args), rules, (index, position), schema)
            for effect in ground.rules.effects:
                by_ref = self._writers.setdefault(effect.fact, {})
                by_ref.setdefault(written_ref(effect, self.tables), []).append((ground, effect))

    def _for_search(self, action: Action, rules: Rules) -> Rules:
        job = self.jobs.effects.get(action.name)
        effects = (*map(self._as_searched, rules.effects), *([job] if job else ()))
        return rules if effects == rules.effects else replace(rules, effects=effects)

    def _as_searched(self, effect: Effect) -> Effect:
        """An operand that comes from a thing is a formula, so that nothing takes it for a constant or a plain fact."""
        if (
            effect.formula is None
            and effect.other not in self.tables
            and not has_param((effect.value, effect.other_key))
        ):
            return effect
        return Effect(
            effect.fact, effect.key, effect.op, None, None, None, isolated(operand_of(effect)), effect.expected
        )
