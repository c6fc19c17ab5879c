"""Binding actions to their listed options, one fact's writers at a time. Targets stay open until the search."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from retinue.model.actions import Action, Rules
from retinue.model.binding import bound, has_param
from retinue.model.effects import Effect, operand_of
from retinue.model.params import Param, table_of
from retinue.model.steps import Call, Step
from retinue.model.terms import Term
from retinue.model.values import Ref, Value, ref_of
from retinue.planners.goap.folding import Folder
from retinue.planners.goap.jobs import Jobs
from retinue.planners.goap.joining import Join, Row, too_many
from retinue.planners.goap.schemas import Schema, isolated
from retinue.planners.goap.templates import Template
from retinue.planners.goap.variables import Tables, written_ref


class Reach(NamedTuple):
    """For a large domain: the arguments with which each action could ever start, by its name."""

    arguments: Mapping[str, tuple[Row, ...]]
    folder: Folder
    join: Join


@dataclass(eq=False, slots=True)
class Ground:
    """An action with its arguments. `order` is that of declaration, which breaks ties."""

    action: Action
    step: Step
    rules: Rules
    order: tuple[int, int]
    schema: Schema | None = None
    """For one that has targets, or arithmetic in its cost."""
    cost: float | None = None
    """None when it depends on the state."""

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
        limit: int,
        reach: Reach | None = None,
    ) -> None:
        self.params: dict[Param, None] = {}
        self.reach, self._limit = reach, limit
        self._actions, self._options = actions, options
        self.avoid, self.jobs, self.tables = list(avoid), jobs, tables
        self.count = 0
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
        joined = self.reach.arguments.get(action.name) if self.reach else None
        self.count += math.prod(map(len, ranges)) if joined is None else len(joined)
        if self.count > self._limit:
            raise too_many(action, self._limit)
        rules_for = Template(action).rules if listed and not action.has_targets else action.rules
        for position, args in enumerate(itertools.product(*ranges) if joined is None else joined):
            if (action.name, args) in self.avoid:
                continue
            if (ground := self._bind(action, args, rules_for, (index, position))) is None:
                continue
            for effect in ground.rules.effects:
                is_plain = not action.has_targets and effect.fact not in self.tables
                ref = ref_of(effect.fact, effect.key) if is_plain else written_ref(effect, self.tables)
                self._writers.setdefault(effect.fact, {}).setdefault(ref, []).append((ground, effect))

    def _bind(
        self, action: Action, args: Row, rules_for: Callable[[Row], Rules], order: tuple[int, int]
    ) -> Ground | None:
        step, cost = Step(action.name, args), action.cost if isinstance(action.cost, int | float) else None
        if self.reach is None or action.has_targets:
            schema = Schema(action, args, self.tables) if action.has_targets or isinstance(action.cost, Term) else None
            rules = schema.rules if schema else rules_for(args)
            return Ground(action, step, self._for_search(action, rules), order, schema, cost)
        folder, rules, schema = self.reach.folder, rules_for(args), None
        if (requires := folder.conditions(rules.requires)) is None:
            return None
        if isinstance(action.cost, Term):
            binding = {param.name: arg for param, arg in zip(action.params, args, strict=True)}
            if folder.formula(bound(action.cost._formula, binding))[0] != "const":
                schema = Schema(action, args, self.tables)
            elif (cost := action.cost_in(folder.facts, args)) == math.inf:
                return None
        rules = replace(rules, requires=requires, effects=folder.effects(rules.effects))
        return Ground(action, step, self._for_search(action, rules), order, schema, cost)

    def _for_search(self, action: Action, rules: Rules) -> Rules:
        job = self.jobs.effects.get(action.name)
        if job is None and not action.has_targets and all(effect.has_fixed_operand for effect in rules.effects):
            return rules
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
